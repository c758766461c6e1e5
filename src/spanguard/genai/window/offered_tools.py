"""Tool definitions that only the span of an agent or a tool shows, and the LLM call with which each is evaluated."""

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile

from spanguard.genai.window.step import Step
from spanguard.model.interaction import Interaction, ToolDefinition


class OfferedTools:
    """A trace's definitions that no call has listed yet."""

    def __init__(self) -> None:
        self.pending: dict[str, tuple[Step, ToolDefinition]] = {}  # by name
        self.are_on_other_spans = False  # than those of LLM calls
        self._names: set[str] = set()  # of those that were evaluated
        self._latest: Sequence[ToolDefinition] = ()

    def add_span(self, step: Step) -> None:
        for tool in step.call.tool_definitions:
            if not self._was_evaluated(tool):
                self.pending.setdefault(tool.name, (step, tool))

    def add_call(self, step: Step, ancestors: Iterable[Step]) -> None:
        """A call that lists no tools was offered those of its agent, and those that ran before it."""
        call = step.call
        if not call.tool_definitions:
            agents = (each for each in takewhile(lambda each: each.kind != "tool", ancestors) if each.kind == "agent")
            of_agent = next((agent.call.tool_definitions for agent in agents), ())
            ran = {name: tool for name, (_, tool) in self.pending.items()}
            call.tool_definitions = tuple((ran | {tool.name: tool for tool in of_agent}).values())
        if call.tool_definitions != self._latest:
            self._latest = call.tool_definitions
            self._names.update(tool.name for tool in self._latest)
        if self.pending:
            self.pending = {name: each for name, each in self.pending.items() if not self._was_evaluated(each[1])}

    def take_left(self, is_over: Callable[[Step], bool]) -> list[tuple[Step, Interaction]]:
        if not any(is_over(step) for step, _ in self.pending.values()):
            return []
        by_span: dict[Step, list[ToolDefinition]] = {}
        for step, tool in self.pending.values():
            by_span.setdefault(step, []).append(tool)
        self._names.update(self.pending)
        self.pending = {}
        return [(step, Interaction(tool_definitions=tools)) for step, tools in by_span.items()]

    def _was_evaluated(self, tool: ToolDefinition) -> bool:
        """A framework may put its server's name in front of a tool's."""
        described = tool.text.removeprefix(tool.name).strip()
        return tool.name in self._names or any(described in known.text for known in self._latest)
