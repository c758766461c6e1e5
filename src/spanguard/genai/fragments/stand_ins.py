"""Spans in the GenAI conventions that stand in for fragments and lone events, so that one reader reads all."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from hashlib import blake2b
from typing import Any

from msgspec import Struct

from spanguard.genai.dialects.events import CALL_DETAILS, log_event
from spanguard.genai.dialects.registry import parse_whole
from spanguard.genai.fragments.fragment import Fragment, value_at
from spanguard.genai.fragments.grouping import Group
from spanguard.genai.shapes.json_text import as_json, parse
from spanguard.genai.spans import Origin, by_key, parse_log, parse_span
from spanguard.genai.usage import fill_usage
from spanguard.genai.window.step import Step, read_step
from spanguard.model.telemetry import Tenant
from spanguard.otlp.schema import LENIENT, STATUS_ERROR

_Span, _AnyValue = LENIENT["Span"], LENIENT["AnyValue"]
_OPERATION, _INPUT, _OUTPUT = "gen_ai.operation.name", "gen_ai.input.messages", "gen_ai.output.messages"


class LastPrompt(Struct):
    """What a session's next calls take over from its last prompt."""

    trace_id: bytes = b""
    was_read: bool = False


def _made_up_id(seed: bytes, size: int) -> bytes:
    """The same for the same telemetry, so that a replay gives no second verdict."""
    return blake2b(seed, digest_size=size).digest()


def _read(span: Any, attributes: Mapping[str, Any], origin: Origin, tenant: Tenant, arrival_ns: int) -> Step | None:
    for key, value in attributes.items():
        value = _AnyValue(string_value=value.encode()) if isinstance(value, str) else value
        span.attributes.add(key=key.encode()).value.ParseFromString(value.SerializeToString())
    step = read_step(parse_whole(span.SerializeToString(), origin), tenant, arrival_ns)
    if step:
        step.is_final = True
    return step


def steps_of_events(
    records: Sequence[bytes], origin: Origin, tenant: Tenant, arrival_ns: int, position: Hashable
) -> Iterator[Step]:
    """The calls in GenAI events that have no span. Each ends with its answer."""
    held: list[tuple[bytes, Any]] = []
    for number, raw in enumerate(records, 1):
        held.append((raw, record := parse_log(raw)))
        event = log_event(record)
        is_end = not event.has_content() or event.has_output() or (event.name == CALL_DETAILS and not record.span_id)
        if is_end or number == len(records):
            if step := _step_of_events(held, origin, tenant, arrival_ns):
                step.position = position
                yield step
            held = []


def _step_of_events(events: list[tuple[bytes, Any]], origin: Origin, tenant: Tenant, arrival_ns: int) -> Step | None:
    seed, last = origin.resource + b"".join(raw for raw, _ in events), events[-1][1]
    times = [record.time_unix_nano or record.observed_time_unix_nano or arrival_ns for _, record in events]
    span = _Span(
        trace_id=last.trace_id if any(last.trace_id) else _made_up_id(seed, 16),
        span_id=_made_up_id(seed, 8),
        parent_span_id=last.span_id if any(last.span_id) else b"",
        name=b"chat",
        start_time_unix_nano=min(times),
        end_time_unix_nano=max(times),
    )
    attributes: dict[str, Any] = {_OPERATION: "chat"}
    for _, record in events:
        attributes |= by_key(record.attributes)
    if step := _read(span, attributes, origin, tenant, arrival_ns):
        step.span.from_log = True
        if step.call.missing:
            step.join([raw for raw, _ in events])
    return step


def steps_of_group(group: Group, last_prompt: LastPrompt) -> list[Step]:
    """The group's model call, and a step for each tool run and for the prompt's span. Updates `last_prompt`."""
    fragments = list(group.fragments())
    if group.prompts or not last_prompt.trace_id:
        first = (group.prompts or fragments)[0]
        last_prompt.trace_id = next((each.trace_id for each in fragments if each.trace_id), _made_up_id(first.raw, 16))
    runs = [_run(run) for run in group.tools]
    steps = [_step(run, attributes, last_prompt) for run, attributes in zip(group.tools, runs, strict=True)]
    if group.prompts and (prompt := group.prompts[0]).is_span:
        steps.append(agent_step(prompt, last_prompt))
    if group.has("step"):
        [whole] = group.call
        main = read_step(parse_whole(whole.raw, whole.origin), whole.tenant, whole.arrival_ns)
    else:
        main = _call_step(group, runs, last_prompt)
    found = [step for step in (main, *steps) if step]
    oldest = min(fragments, key=lambda each: each.arrival_ns)
    has_own_traces = fragments[0].reporter.traces_each_call
    for step in found:
        step.position, step.turn_id = oldest.position, last_prompt.trace_id if has_own_traces else b""
    return found


def agent_step(prompt: Fragment, last_prompt: LastPrompt) -> Step | None:
    """The span of a prompt lasts for the whole of the agent's work on it."""
    return _step([prompt], {_OPERATION: "invoke_agent", _INPUT: _json([_text("user", prompt.text)])}, last_prompt)


def _call_step(group: Group, runs: list[dict[str, Any]], last_prompt: LastPrompt) -> Step | None:
    attributes = _merged([*group.prompts, *group.call]) | {_OPERATION: "chat"}
    if not group.call and runs:
        attributes = {key: value for key, value in runs[0].items() if "tool" not in key} | attributes
    recorded = {*attributes, *(key for each in group.call if each.is_span for key in parse_span(each.raw)[1])}
    if _INPUT not in recorded and group.prompts:
        attributes[_INPUT] = _json([_text("user", group.prompts[0].text)])
    # A whole request holds the earlier tool runs, and a whole response the next ones.
    has_bodies = _INPUT in recorded and _OUTPUT in recorded
    if runs and _OUTPUT in recorded and not has_bodies:
        attributes[_OUTPUT] = _json([parse(str(value_at(attributes, _OUTPUT)))[0], *_tool_messages(runs)])
    elif _OUTPUT not in recorded:
        answers = dict.fromkeys(each.text for each in group.call if each.text)
        if messages := [*(_text("assistant", text) for text in answers), *_tool_messages(runs)]:
            attributes[_OUTPUT] = _json(messages)
    # Fragments whose model call has not come get a verdict of their own, on a span of theirs if they have one.
    own = group.call or group.prompts or group.tools[0]
    if (step := _step(own, attributes, last_prompt, on_span=bool(group.call))) is None:
        return None
    call = step.call
    counts = [each.counts for each in group.call if each.counts]
    if counts:
        fill_usage(call, counts[-1])
    if group.prompts:
        last_prompt.was_read = "input" not in call.missing
    elif last_prompt.was_read and _INPUT not in recorded:
        call.missing = tuple(side for side in call.missing if side != "input")  # all that is new was evaluated before
    lacks_results = not has_bodies and any("gen_ai.tool.call.result" not in run for run in runs)
    if not (group.call or (group.prompts and runs)):  # nothing shows a model call that is not counted elsewhere
        call.is_supplement, call.missing = True, ()
    call.partial |= lacks_results or any(each.partial for each in group.fragments())
    return step


def _step(
    fragments: list[Fragment], attributes: dict[str, Any], last_prompt: LastPrompt, on_span: bool = True
) -> Step | None:
    first = next((each for each in fragments if each.is_span), fragments[0])
    if first.is_span and on_span:
        span = _Span.FromString(first.raw)
    else:
        inside = next((each for each in fragments if each.span_id and each.trace_id), None)
        span = _Span(
            trace_id=inside.trace_id if inside else last_prompt.trace_id,
            span_id=_made_up_id(first.raw + attributes[_OPERATION].encode(), 8),
            parent_span_id=inside.span_id if inside else b"",
            name=attributes[_OPERATION].encode(),
            start_time_unix_nano=min(each.start_ns or each.arrival_ns for each in fragments),
            end_time_unix_nano=max(each.end_ns or each.arrival_ns for each in fragments),
        )
    if any(each.failed for each in fragments):
        span.status.code = STATUS_ERROR
    known = {"gen_ai.provider.name": first.reporter.provider}
    if "gen_ai.response.id" not in first.reporter.conversation:
        known["gen_ai.conversation.id"] = first.conversation
    attributes = {key: value for key, value in known.items() if value} | attributes
    if step := _read(span, attributes, first.origin, first.tenant, max(each.arrival_ns for each in fragments)):
        step.span.from_log = not first.is_span
        step.call.dialect, step.position = first.reporter.name, first.position
    return step


def _merged(fragments: Sequence[Fragment]) -> dict[str, Any]:
    """Events win over spans, whose content is the shorter."""
    ordered = sorted(fragments, key=lambda each: not each.is_span)
    merged: dict[str, Any] = {}
    for each in ordered:
        merged |= {key: value for key, value in each.attributes.items() if value != "" or key not in merged}
    return merged


def _run(fragments: list[Fragment]) -> dict[str, Any]:
    attributes = _merged(fragments) | {_OPERATION: "execute_tool", "gen_ai.tool.call.id": fragments[0].key}
    if results := [each.text for each in fragments if each.text is not None]:
        attributes["gen_ai.tool.call.result"] = "\n".join(dict.fromkeys(results))
    return attributes


def _tool_messages(runs: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for run in runs:
        named = {"id": run["gen_ai.tool.call.id"], "name": value_at(run, "gen_ai.tool.name")}
        arguments = value_at(run, "gen_ai.tool.call.arguments")
        yield {"role": "assistant", "parts": [{"type": "tool_call", **named, "arguments": arguments}]}
        if (result := run.get("gen_ai.tool.call.result")) is not None:
            yield {"role": "tool", "parts": [{"type": "tool_call_response", **named, "response": result}]}


def _text(role: str, text: str | None) -> dict[str, Any]:
    return {"role": role, "parts": [{"type": "text", "content": "[redacted]" if text is None else text}]}


def _json(messages: list[Any]) -> str:
    return as_json(messages).decode()
