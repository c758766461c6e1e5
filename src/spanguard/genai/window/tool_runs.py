"""Tool results that only a tool's own span shows, and the LLM call with which each is evaluated."""

from collections.abc import Callable, Sequence

from spanguard.genai.window.coverage import Coverage
from spanguard.genai.window.step import Step
from spanguard.model.interaction import Interaction, Message
from spanguard.model.messages import ToolCall, calls_in, pair_calls, results_in, with_tool_names

# Each call looks at only so many, or a trace with thousands of tools and calls would cost their product.
_MOST_PENDING = 256
_MOST_CALLS = 8
_LONGEST_STUB = 100


class ToolRuns:
    """A trace's tool spans whose results no LLM call has carried yet."""

    def __init__(self) -> None:
        self.pending: list[Step] = []
        self.awaits_results = False  # the latest call asked for tools
        self._calls: tuple[Step, ...] = ()  # the latest

    def add_tool(self, tool: Step) -> None:
        """Its span may come after that of the call which carried its result."""
        later = (call for call in self._calls if call.span.end_ns >= tool.span.start_ns)
        if not any(_carries(call.call, Coverage(_new_content(call.call)), tool) for call in later):
            self.pending.append(tool)

    def add_call(self, step: Step, call_around: Callable[[Step], Step | None]) -> list[Step]:
        """Adds to the call what belongs to it, and returns the tool spans that only record what it asked for.

        `call_around` gives the LLM call among a tool span's ancestors.
        """
        call, inside = step.call, self._take_inside(step, call_around) if self.pending else []
        self._calls = (*self._calls[1 - _MOST_CALLS :], step)
        if inside:
            # A library that calls functions by itself shows only the first request and the last answer.
            call.output = [*(message for tool in inside for message in tool.call.output), *call.output]
        self.awaits_results = bool(call.output and call.output[-1].tool_calls)
        if not inside or "output" not in call.missing:
            return []
        if requests := [tool for tool in inside if tool.call.missing == ("output",)]:
            call.missing = tuple(side for side in call.missing if side != "output")
        return requests

    def _take_inside(self, step: Step, call_around: Callable[[Step], Step | None]) -> list[Step]:
        """The runs that are part of the call. Those that it carries are dropped, and those meant for it are added."""
        call, coverage = step.call, Coverage(_new_content(step.call))
        inside, waiting = [], []
        for tool in self.pending[-_MOST_PENDING:]:
            around = call_around(tool)
            if around is step and not _asks(call.output, tool):
                inside.append(tool)
            elif tool.span.start_ns > step.span.end_ns:
                waiting.append(tool)
            elif _carries(call, coverage, tool):
                pass
            elif around and around.state == "waiting":
                waiting.append(tool)
            elif tool.span.end_ns <= step.span.start_ns and self._goes_to(call, tool):
                start, part = len(call.input) - _prefill_length(call), self._unread_part(tool)
                if part.tool_calls or part.tool_results:
                    call.input = [*call.input[:start], part, *call.input[start:]]
            else:
                waiting.append(tool)
        self.pending[-_MOST_PENDING:] = waiting
        return inside

    def take_left(self, is_over: Callable[[Step], bool]) -> list[tuple[Step, Interaction]]:
        """What no call will carry, of the tools for which `is_over` says so."""
        over = [tool for tool in self.pending if is_over(tool) or self._was_answered_after(tool)]
        taken = set(over)
        self.pending = [tool for tool in self.pending if tool not in taken]
        parts = ((tool, self._unread_part(tool)) for tool in over)
        return [(tool, Interaction(input=[part])) for tool, part in parts if part.tool_calls or part.tool_results]

    def has_read(self, text: str) -> bool:
        return any(Coverage([*step.call.input, *step.call.output]).has_text(text) for step in self._calls[-1:])

    def _was_answered_after(self, tool: Step) -> bool:
        return not self.awaits_results and any(step.span.start_ns >= tool.span.end_ns for step in self._calls[-1:])

    def _goes_to(self, call: Interaction, tool: Step) -> bool:
        """Another agent's call may come between a tool and the call that gets its result."""
        start, name = call.new_turn_start(), "".join(each.name for each in _call_of(tool))
        if not self._was_asked_for(tool) or _asks(call.input[max(0, start - _MOST_CALLS) : start], tool):
            return True
        # A library may record only that there was a result, as in `[tool-result: search]`.
        return any(name == sent.name or name in sent.text[:_LONGEST_STUB] for sent in results_in(call.input[start:]))

    def _was_asked_for(self, tool: Step) -> bool:
        return any(_asks(step.call.output, tool) for step in self._calls)

    def _unread_part(self, tool: Step) -> Message:
        """A model's own arguments were read with its answer, and a tool such as `final_answer` only returns them."""
        said = Coverage(message for step in self._calls for message in step.call.output)
        calls = [call for call in calls_in(tool.call.output) if not said.has_data(call.arguments)]
        results = [result for result in results_in(tool.call.output) if not said.has_data(result.text)]
        return Message("tool", tool_calls=calls, tool_results=results)


def _call_of(tool: Step) -> list[ToolCall]:
    return calls_in(tool.call.output)[:1]


def _asks(messages: Sequence[Message], tool: Step) -> bool:
    return bool(pair_calls(_call_of(tool), calls_in(messages), by_name=True))


def _new_content(call: Interaction) -> list[Message]:
    hosted = [Message("tool", tool_results=message.tool_results) for message in call.output if message.tool_results]
    return [*call.input[:1], *call.new_turn(), *hosted]


def _carries(call: Interaction, coverage: Coverage, tool: Step) -> bool:
    results = results_in(tool.call.output)
    if not results or "input" in call.missing:
        return False
    if coverage.has_data(results[0].text):
        return True
    # The span may hold a framework's whole object, of which the model was sent the text.
    name, whole = results[0].name, Coverage(tool.call.output)
    new = results_in(with_tool_names(call.input[max(0, call.new_turn_start() - _MOST_CALLS) :]))
    if any(sent.name == name and sent.text and whole.has_text(sent.text) for sent in new):
        return True
    # A call whose span was lost or still waits may have carried it first.
    return any(sent.text == results[0].text for sent in results_in(call.input))


def _prefill_length(call: Interaction) -> int:
    return next((count for count, message in enumerate(reversed(call.input)) if message.role != "assistant"), 0)
