"""What a step is judged as once it is complete: a call, a supplement to its twin, or nothing."""

from collections.abc import Collection

from msgspec.structs import replace

from spanguard.genai.window import hosted_tools
from spanguard.genai.window.coverage import differences
from spanguard.genai.window.runs import runs_of_agent
from spanguard.genai.window.step import Step
from spanguard.genai.window.trace import Trace
from spanguard.genai.window.twins import absorb
from spanguard.model.interaction import Interaction, Kind
from spanguard.model.markers import JUDGE_MARKER


def complete(step: Step, trace: Trace, kinds: Collection[Kind], now_ns: int) -> list[Interaction]:
    """Ends the step's wait, and returns what there is to judge of it for policies of kind `llm` or these `kinds`."""
    if step.state == "twin":
        return _of_twin_in_other_trace(step, trace, now_ns)
    is_wanted = step.kind == "llm" or step.kind in kinds
    if keeper := trace.twins.keeper_for(step):
        return _of_twin(step, keeper, trace, now_ns, is_wanted=is_wanted)
    if step.kind == "llm" and _is_from_judge(step.call):
        step.state = "judge"
        return []
    step.state = "returned"
    if step.kind in ("chain", "span"):
        child = trace.call_in(step) if step.call.library == hosted_tools.SCOPE else None
        more = hosted_tools.hosted_work(step, child) if child else None
        return [trace.supplement(step, more, now_ns)] if more else []
    trace.show(step)
    if not is_wanted:
        return []
    return runs_of_agent(step, trace) if step.kind == "agent" else [trace.in_context(step)]


def _of_twin(step: Step, keeper: Step, trace: Trace, now_ns: int, *, is_wanted: bool) -> list[Interaction]:
    """Gives the keeper what its twin knows, and returns what the keeper's verdict does not cover."""
    was_billed = keeper.call.input_tokens is not None or keeper.call.output_tokens is not None
    judged = replace(keeper.call) if keeper.state == "returned" else keeper.call
    more = absorb(keeper.call, step.call)
    if not is_wanted or _is_from_judge(judged):
        return []
    found = []
    if step.call.service not in (services := (judged.service, *keeper.twin_services)):
        keeper.twin_services += (step.call.service,)
        found.append(replace(trace.supplement(step, judged, now_ns, judged.kind), judged_in=services))
    if keeper.state != "returned":
        return found
    if more:
        found.append(trace.supplement(step, more, now_ns, step.call.kind))
    if step.kind == "llm" and not was_billed and (keeper.call.input_tokens or keeper.call.output_tokens):
        found.append(_bill_of(keeper.call))
    return found


def _of_twin_in_other_trace(step: Step, trace: Trace, now_ns: int) -> list[Interaction]:
    judged, step.judged_as = step.judged_as, None
    if judged is None or _is_from_judge(judged) or not (more := differences(step.call, judged)):
        return []
    # That call is counted in its own trace. Here it only tells what to hide.
    steps = [replace(judged, span=step.span, is_supplement=True)]
    return [replace(trace.supplement(step, more, now_ns), steps=steps)]


def is_single_call(step: Step) -> bool:
    """Whether the first step of a trace is a whole call, after which no other is expected."""
    call = step.call
    asks_for_tools = call.output and call.output[-1].tool_calls
    return step.kind == "llm" and not asks_for_tools and step.is_complete() and not _is_from_judge(call)


def _bill_of(call: Interaction) -> Interaction:
    """The tokens of a call that had its verdict without them."""
    return replace(call, input=(), output=(), documents=(), tool_definitions=(), missing=(), is_supplement=True)


def _is_from_judge(call: Interaction) -> bool:
    return bool(call.input) and call.input[0].role == "system" and call.input[0].text.startswith(JUDGE_MARKER)
