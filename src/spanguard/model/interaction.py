"""One LLM call, tool call, retrieval or agent run, whatever dialect it came in."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from itertools import count
from typing import Any, Literal, get_args

from msgspec import Struct

from spanguard.model.messages import Message as Message
from spanguard.model.messages import ToolCall as ToolCall
from spanguard.model.messages import ToolResult as ToolResult
from spanguard.model.messages import (
    calls_in,
    new_turn_start,
    pair_calls,
    pair_results,
    results_in,
    texts_of,
    with_tool_names,
)
from spanguard.model.passages import Passage as Passage
from spanguard.model.passages import Side as Side
from spanguard.model.passages import Target as Target
from spanguard.model.passages import passages_of
from spanguard.model.telemetry import Tenant

Kind = Literal["llm", "tool", "retriever", "agent", "trace"]
TARGETS: tuple[Target, ...] = get_args(Target)


class ToolDefinition(Struct, gc=False):
    """A tool that was offered to the model."""

    name: str
    text: str  # its name, description and schema


class SpanRef(Struct, gc=False):
    """The span that an interaction was read from."""

    trace_id: bytes
    span_id: bytes
    parent_id: bytes = b""
    name: str = ""
    start_ns: int = 0
    end_ns: int = 0
    trace_state: bytes = b""
    flags: int = 0
    resource: bytes = b""  # a serialized Resource
    resource_schema_url: bytes = b""
    arrival_ns: int = 0  # when the proxy received it
    # Only log events told of it. Its ids are made up, unless it has a parent: the span in which they happened.
    from_log: bool = False


class Interaction(Struct, kw_only=True):
    """What guards judge.

    A tool span has its call in `output` and its result in a last `output` message of role `tool`.
    A retriever span has its query in `input` and what it found in `documents`.
    """

    kind: Kind = "llm"
    input: Sequence[Message] = ()  # in the order sent, system messages included
    output: Sequence[Message] = ()
    documents: Sequence[str] = ()
    tool_definitions: Sequence[ToolDefinition] = ()
    missing: tuple[Side, ...] = ()  # sides that the call had but the telemetry lacks
    partial: bool = False  # some text was cut short or dropped
    unreadable: bool = False  # the reader failed, so `missing` is no sign that the library records nothing
    failed: bool = False  # the call ended in an error

    model: str = ""
    response_model: str = ""
    provider: str = ""
    response_id: str = ""
    input_tokens: int | None = None  # cached, cache-write and audio tokens included
    output_tokens: int | None = None  # reasoning and audio tokens included
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_1h_tokens: int | None = None  # those of the writes that are kept for an hour
    audio_input_tokens: int | None = None  # those that were not cached
    audio_output_tokens: int | None = None
    conversation_id: str = ""
    user_id: str = ""
    prompt_key: str = ""
    prompt_version: str = ""

    service: str = ""
    service_version: str = ""
    dialect: str = ""
    is_inline: bool = False  # an HTTP check, whose summary span stands for the check itself
    # Not a call, but content that no call's verdict covers, such as a tool result that went to no model.
    # It gets a verdict only if a guard objects.
    is_supplement: bool = False
    judged_in: Sequence[str] = ()  # of a supplement that repeats a call: the services whose policies have had it
    library: str = ""  # the instrumentation scope's name
    tenant: Tenant = ()
    span: SpanRef | None = None  # None for inline checks and dataset rows
    attributes: Mapping[str, Any] | None = None  # the span's over the resource's, decoded on use

    # The trace's GenAI spans up to and with this one, by start time. For kind `trace` it is the trajectory.
    steps: Sequence["Interaction"] = ()
    # Evaluator inputs given outright by a caller or a dataset row, such as `reference`.
    fields: Mapping[str, str] | None = None

    @property
    def is_run(self) -> bool:
        """Whether it stands for all its steps."""
        return self.kind in ("agent", "trace")

    def key(self) -> bytes:
        """What its results are named after. It is the same whenever the same telemetry is read."""
        ids = self.span.trace_id + self.span.span_id if self.span else b""
        if not self.is_supplement:
            return ids
        return ids + blake2b("\n".join(each.text for each in self.passages()).encode(), digest_size=8).digest()

    def new_turn_start(self) -> int:
        """The index in `input` at which the new turn begins. All up to the last assistant message is history."""
        return new_turn_start(self.input)

    def new_turn(self) -> Sequence[Message]:
        """The messages of `input` that no earlier call was sent."""
        return self.input[self.new_turn_start() :]

    def passages(self) -> list[Passage]:
        """Every non-empty text."""
        sent = self.input
        if self._continues() and not all(result.name for result in results_in(sent)):
            asked = calls_in(_output_of(self.earlier_steps(), "llm"))
            last = [Message("assistant", tool_calls=asked[-len(results_in(sent)) :])]
            sent = with_tool_names([*last, *sent], {call.id: call.name for call in asked if call.id})[1:]
        found = passages_of(sent, self.output, new_turn_start(sent), self.tenant)
        for index, document in enumerate(self.documents):
            if document:
                found.append(Passage("document", document, index))
        for index, tool in enumerate(self.tool_definitions):
            found.append(Passage("tool_definition", tool.text, index, tool=tool.name))
        return found

    def earlier_steps(self) -> Sequence["Interaction"]:
        """The steps that started before this one. For an agent run or a trace, all its steps."""
        if self.is_run or self.span is None:
            return self.steps
        for index in reversed(range(len(self.steps))):
            if self.steps[index].span == self.span:
                return self.steps[:index]
        return [step for step in self.steps if step.span and step.span.start_ns < self.span.start_ns]

    def conversation(self) -> list[Message]:
        """Every message so far, once and in order, with each tool result named.

        What an app did not resend comes from `steps`. For an LLM call it ends with `input` and `output`.
        """
        if self.kind == "llm":
            earlier = _conversation_of(self.earlier_steps(), self) if self._continues() else []
            return with_tool_names([*earlier, *self.input, *self.output])
        steps = [*self.earlier_steps(), *([self] if self.kind == "tool" else [])]
        messages = _conversation_of(steps, None)
        if self.kind != "tool" and not any(step.kind == "llm" for step in steps):
            own = [m for m in self.output if not (messages and (m.tool_calls or m.tool_results))]
            messages = [*self.input, *messages, *own]
        return with_tool_names(messages)

    def only_in_steps(self) -> "Interaction":
        """What its steps hold and it does not repeat in the same role, as one call without history."""
        own = {(message.role, text) for message in (*self.input, *self.output) for text in texts_of(message)}
        messages: list[Message] = []
        later = self.input
        for step in reversed(self.steps):
            # A later call most often repeats it.
            if step.input != self.input[: len(step.input)] and step.input != later[: len(step.input)]:
                messages += (later := step.input)
            messages += step.output
        lacking = [
            message for message in messages if any((message.role, text) not in own for text in texts_of(message))
        ]
        return Interaction(
            input=[message for message in lacking if message.role != "assistant"],
            output=[message for message in lacking if message.role == "assistant"],
            documents=list(dict.fromkeys(document for step in self.steps for document in step.documents)),
            tenant=self.tenant,
        )

    def tool_calls(self) -> list[ToolCall]:
        """The tool calls made so far, in order, each once though history, an LLM span and a tool span show it.

        For an LLM call or a tool run, those of its own `output` come last.
        """
        steps, own = self.earlier_steps(), calls_in(self.output)
        made = _calls_made(steps, own if self.kind == "tool" else ())
        if self.is_run:
            shown = pair_calls(own, made, by_name=True)
            own = [call for index, call in enumerate(own) if index not in shown]
        latest = next((step for step in (self, *reversed(steps)) if step.kind == "llm"), self)
        # From the end, as an equal call in an earlier trace is only in the history.
        history = calls_in(latest.input)[::-1]
        shown = pair_calls(history, made[::-1])
        return [*reversed([call for index, call in enumerate(history) if index not in shown]), *made, *own]

    def own_tool_calls(self) -> list[ToolCall]:
        """Those that it is judged for: its output's, or all of a run's."""
        return self.tool_calls() if self.is_run else calls_in(self.output)

    def _continues(self) -> bool:
        """Whether it is an LLM call whose earlier turns, if it has any, are only in the trace."""
        return self.kind == "llm" and len(self.steps) > 1 and not self.new_turn_start()


def _output_of(steps: Sequence[Interaction], kind: Kind) -> list[Message]:
    return [message for step in steps if step.kind == kind for message in step.output]


def _calls_made(steps: Sequence[Interaction], running: Sequence[ToolCall]) -> list[ToolCall]:
    """What the steps' models asked for and what else their tools ran, up to the call that is `running`."""
    asked, ran = calls_in(_output_of(steps, "llm")), calls_in(_output_of(steps, "tool"))
    pairs = pair_calls([*ran, *running], asked, by_name=True)
    if (place := pairs.get(len(ran))) is not None:
        left_out = set(range(place, len(asked))) - {pairs.get(index) for index in range(len(ran))}
    else:
        left_out = set()
    recorded = {other: ran[index] for index, other in pairs.items() if index < len(ran)}
    made: list[ToolCall] = []
    asked_at, ran_at = count(), count()
    for step in steps:
        for call in calls_in(step.output):
            if step.kind == "llm" and (index := next(asked_at)) not in left_out:
                made.append(call if call.arguments else recorded.get(index, call))
            elif step.kind == "tool" and next(ran_at) not in pairs:
                made.append(call)
    return made


def _conversation_of(steps: Sequence[Interaction], following: Interaction | None) -> list[Message]:
    """The new messages of each LLM call, and what tool spans add to them and to the call that is `following`."""
    turns: list[Sequence[Message]] = []
    for step in steps:
        if step.kind == "llm":
            turns.append([*(step.new_turn() if turns else step.input), *step.output])
    later = [*following.input, *following.output] if following else []
    said = with_tool_names([*(message for turn in turns for message in turn), *later])
    ran = _output_of(steps, "tool")
    asked = pair_calls(calls_in(ran), calls_in(_output_of(steps, "llm")), by_name=True)
    # From the end, as the first call's history may hold results of earlier traces.
    results = results_in(ran)
    carried = {len(results) - 1 - index for index in pair_results(results[::-1], results_in(said)[::-1])}
    prompts = {message.text for message in later if message.role == "system"}
    messages: list[Message] = []
    next_turn, call_at, result_at = iter(turns), count(), count()
    for step in steps:
        if step.kind == "llm":
            turn = next(next_turn)
            messages += [message for message in turn if message.role != "system" or message.text not in prompts]
            prompts.update(message.text for message in turn if message.role == "system")
        elif step.kind == "tool":
            if new_calls := [call for call in calls_in(step.output) if next(call_at) not in asked]:
                messages.append(Message("assistant", tool_calls=new_calls))
            if new_results := [result for result in results_in(step.output) if next(result_at) not in carried]:
                messages.append(Message("tool", tool_results=new_results))
    return messages
