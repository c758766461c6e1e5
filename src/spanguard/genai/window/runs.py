"""An agent's run or a whole trace as one interaction, made from its steps."""

from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from spanguard.genai.window.coverage import differences
from spanguard.genai.window.step import Step
from spanguard.genai.window.trace import MAX_STEPS, Trace, start_of
from spanguard.genai.window.twins import TOKEN_COUNTS, may_be_layers
from spanguard.model.interaction import Interaction, Kind, Message, SpanRef, ToolDefinition
from spanguard.model.messages import calls_in

_MOST_RUNS = 8  # the spans of one run end one after the other
_NAME_KEYS = ("gen_ai.agent.name", "agent.name")


def runs_of_agent(agent: Step, trace: Trace) -> list[Interaction]:
    """Its run, unless that was judged on another span, as when a framework wraps its own agent span."""
    run, earlier = _run_of(agent, trace), trace.agent_runs[-_MOST_RUNS:]
    trace.agent_runs = [*earlier, (agent, run)]
    for other, judged in earlier:
        is_same = run.service == judged.service and may_be_layers(agent, other) and _work(run) == _work(judged)
        if is_same and not differences(agent.call, judged) and _names(run) <= _names(judged):
            return []
    return [run]


def _work(run: Interaction) -> list[SpanRef | None]:
    return [step.span for step in run.steps if step.kind != "agent"]


def _names(run: Interaction) -> set[str]:
    """Policies may match on them."""
    return {str(name) for key in _NAME_KEYS if run.attributes and (name := run.attributes.get(key))}


def _run_of(agent: Step, trace: Trace) -> Interaction:
    """Agents may work side by side. Time alone tells an agent's steps only where other spans hide their parents."""
    run = trace.in_context(agent)
    run.partial |= len(run.steps) == MAX_STEPS and start_of(run.steps[0]) > agent.span.start_ns
    during = [each for each in run.steps if start_of(each) >= agent.span.start_ns]
    spans = (trace.steps.get(each.span.span_id) if each.span else None for each in during)
    own = [each.call for each in spans if each and agent in (each, *trace.ancestors(each))]
    run.steps = own if any(each.kind == "llm" for each in own) else during
    return _with_work(run)


def runs_of_trace(trace: Trace, kinds: Collection[Kind]) -> Iterator[Interaction]:
    """The whole trace on its outermost span, also as an agent's run where a framework has no span for those."""
    if not (steps := trace.trajectory[:]):
        return
    root = _outermost([step for step in trace.steps.values() if step.state == "returned" and step.kind != "span"])
    if "agent" in kinds and root.kind == "chain":
        is_around_all = all(root.span.start_ns <= start_of(step) <= root.span.end_ns for step in steps)
        has_tools = any(step.tool_definitions or calls_in(step.output) for step in steps)
        if is_around_all and has_tools and all(step.kind != "agent" for step in steps):
            # Its own content is read only for trace policies, which must not change this verdict.
            bare = replace(trace.in_context(root), input=(), output=(), documents=(), partial=False, steps=steps)
            yield _with_work(replace(bare, missing=("input", "output")))
    if "trace" in kinds:
        yield _whole_run(root, steps)


def _outermost(steps: Sequence[Step]) -> Step:
    ids = {step.span.span_id for step in steps}
    return max(
        steps, key=lambda s: (not s.span.parent_id, s.span.parent_id not in ids, s.span.end_ns, -s.span.start_ns)
    )


def _with_work(agent: Interaction) -> Interaction:
    """Adds what its `steps` did. Few frameworks record tool calls on an agent's span, and some record nothing."""
    calls = [step for step in agent.steps if step.kind == "llm"]
    for side, call in zip(("input", "output"), calls[:1] + calls[-1:], strict=False):
        if side in agent.missing and side not in call.missing:
            setattr(agent, side, call.input if side == "input" else _answers(call))
            agent.missing = tuple(other for other in agent.missing if other != side)
            agent.partial |= call.partial
    if not calls_in(agent.output):
        agent.output = [*_tool_messages(agent.steps), *agent.output]
        agent.partial |= any(call.partial or call.missing for call in calls) and not agent.missing
    agent.tool_definitions = _offered(calls) or agent.tool_definitions
    return agent


def _whole_run(root: Step, steps: list[Interaction]) -> Interaction:
    calls = [step for step in steps if step.kind == "llm"]
    wrapper = [root.call] if root.kind in ("agent", "chain") else []
    asking = next((call for call in wrapper + calls if "input" not in call.missing), None)
    answering = next((call for call in wrapper + calls[-1:] if call.output), None)
    failed = root.call.failed
    return replace(
        root.interaction(steps),
        kind="trace",
        input=_with_system(asking, calls) if asking else (),
        output=[*_tool_messages(steps), *_answers(answering)],
        documents=list(dict.fromkeys(text for step in steps for text in step.documents)),
        missing=(*(() if asking else ("input",)), *(() if answering or failed else ("output",))),
        partial=any(step.partial for step in steps) or any(call.missing for call in calls),
        model=root.call.model or (calls[-1].model if calls else ""),
        conversation_id=next((call.conversation_id for call in (root.call, *steps) if call.conversation_id), ""),
        user_id=next((call.user_id for call in (root.call, *steps) if call.user_id), ""),
        tool_definitions=_offered(calls),
        **{field: _total([getattr(call, field) for call in calls]) for field in TOKEN_COUNTS},
    )


def _offered(calls: list[Interaction]) -> list[ToolDefinition]:
    return list({tool.text: tool for call in calls for tool in call.tool_definitions}.values())


def _with_system(asking: Interaction, calls: list[Interaction]) -> list[Message]:
    if not calls or any(message.role == "system" for message in asking.input):
        return list(asking.input)
    return [*(message for message in calls[0].input if message.role == "system"), *asking.input]


def _tool_messages(steps: Sequence[Interaction]) -> list[Message]:
    """The tool calls and results of the trace itself, without those that came as history."""
    messages = Interaction(kind="trace", steps=steps).conversation()
    first = next((step for step in steps if step.kind == "llm"), None)
    history = first.input[: first.new_turn_start()] if first else ()
    earlier = sum(1 for message in history if message.tool_calls or message.tool_results)
    return [
        Message(m.role, tool_calls=m.tool_calls, tool_results=m.tool_results)
        for m in messages
        if m.tool_calls or m.tool_results
    ][earlier:]


def _answers(call: Interaction | None) -> list[Message]:
    return [Message(message.role, message.text) for message in call.output if message.text] if call else []


def _total(counts: list[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
