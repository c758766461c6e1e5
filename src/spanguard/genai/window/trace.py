"""What is known of one trace, and the context that it gives to each of its spans."""

from bisect import bisect_right, insort
from collections.abc import Iterator
from itertools import islice
from operator import attrgetter
from typing import Self

from isal.isal_zlib import crc32
from msgspec.structs import replace

from spanguard.genai.dialects import spring_ai
from spanguard.genai.dialects.registry import without_content
from spanguard.genai.window.offered_tools import OfferedTools
from spanguard.genai.window.retrievals import Retrievals
from spanguard.genai.window.step import Step
from spanguard.genai.window.tool_runs import ToolRuns
from spanguard.genai.window.twins import TOKEN_COUNTS, TwinIndex
from spanguard.model.interaction import Interaction, Kind
from spanguard.model.outline import TraceSpan, outline_of
from spanguard.model.telemetry import Tenant

TraceKey = tuple[Tenant, bytes]

# Each call gets only so much of what came before it, or a trace with thousands of calls would cost their square.
MAX_STEPS = 256
_MOST_ANCESTORS = _MOST_SIBLINGS = 16
# Their libraries put no content in log records as well, and their hundreds of attributes are slow to go through.
_WITHOUT_LOGS = ("openinference", "openllmetry")
start_of = attrgetter("span.start_ns")


class Trace:
    """The spans of one trace that are in the window."""

    def __init__(self, key: TraceKey) -> None:
        self.key = key
        self.arrived_ns = 0  # when its latest span or log came
        self.held_since_ns = 0  # since when it keeps records in the queue
        self.steps: dict[bytes, Step] = {}  # by span id
        self.trajectory: list[Interaction] = []  # by start time
        self.size = 0
        self.waiting = 0  # how many of its calls wait for content
        self.outlined: int | None = None  # how many of its steps the store was given, once it asks for them
        self.twins = TwinIndex()
        self.agent_runs: list[tuple[Step, Interaction]] = []  # the latest
        self._latest_call: Interaction | None = None
        self._retrievals = Retrievals()
        self._tools = ToolRuns()
        self._offered = OfferedTools()
        self._agents: list[Step] = []  # whose content no call has shown
        self._has_ids = False
        self._roots = 0  # a root ends last, unless the app has several in one trace

    @classmethod
    def of_call(cls, key: TraceKey, step: Step) -> Self:
        """The trace of a single call that has been judged."""
        trace = cls(key)
        trace.add(step)
        trace.show(step)
        trace._latest_call = step.call
        return trace

    def add(self, step: Step) -> bool:
        """False if this very span is here already."""
        key, step.checksum = step.span.span_id, crc32(step.raw)
        if key in self.steps and self.steps[key].checksum != step.checksum:
            key += step.checksum.to_bytes(4)
        if key in self.steps:
            return False
        self.steps[key] = step
        self.twins.add(step)
        if step.call.tool_definitions and step.kind != "llm":
            self._offered.are_on_other_spans = True
        self.size += step.size
        if not step.span.parent_id:
            self._roots += 1
        self._has_ids = self._has_ids or bool(step.call.user_id or step.call.conversation_id)
        return True

    def show(self, step: Step) -> None:
        """Makes the step a part of the trajectory."""
        if step.kind == "llm" and step.call.library == spring_ai.SCOPE:
            spring_ai.keep_own_tokens(step.call, self._steps_until(step))
        insort(self.trajectory, step.call, key=start_of)
        if step.kind != "llm" and step.call.tool_definitions:
            self._offered.add_span(step)
        if step.kind == "llm":
            if step.call.tool_definitions or self._offered.are_on_other_spans:
                self._offered.add_call(step, self.ancestors(step))
            for request in self._tools.add_call(step, self._call_around):
                self.trajectory.remove(request.call)
        elif step.kind == "agent" and not step.is_final and self._unshown(step):
            self._agents.append(step)
        elif step.kind == "tool" and not step.is_final:  # one made from events is in its call's output
            self._tools.add_tool(step)
        elif step.kind == "retriever" and step.call.documents:
            self._retrievals.add(step)

    def slim(self, step: Step, *, keeps_raw: bool) -> None:
        """Frees what a step no longer needs after its verdict, so that a long run takes the room of its new texts."""
        if len(self.steps) > 1:  # the first shares nothing
            # Policies match what is judged later, such as a late log record, on the span's attributes.
            lacks_input = step.kind == "llm" and (step.joins or not step.call.input)
            if not (keeps_raw or lacks_input or step.kind in ("tool", "retriever", "agent")):
                may_get_logs = step.kind == "llm" and step.call.dialect not in _WITHOUT_LOGS
                step.raw = without_content(step.raw) if may_get_logs else b""
            self.size -= step.size
            step.slim(self._latest_call)
            self.size += step.size
        if step.kind == "llm" and step.state == "returned":
            self._latest_call = step.call

    def has_uncarried(self) -> bool:
        return bool(self._retrievals.pending or self._tools.pending or self._agents or self._offered.pending)

    def is_open(self) -> bool:
        """Whether a later call is expected, which will need what is here."""
        return self._tools.awaits_results or bool(self._retrievals.given) or self.has_uncarried()

    def in_context(self, step: Step) -> Interaction:
        """A copy of a shown step's interaction, with the trace's documents and steps."""
        call = step.interaction(self._steps_until(step))
        for ancestor in self.ancestors(step) if self._has_ids else ():
            call.user_id = call.user_id or ancestor.call.user_id
            call.conversation_id = call.conversation_id or ancestor.call.conversation_id
        if (self._retrievals.pending or self._retrievals.given) and step.kind in ("llm", "agent"):
            retrieved = self._retrievals.documents_until(step.span.end_ns, is_call=step.kind == "llm")
            call.documents = list(dict.fromkeys([*retrieved, *call.documents]))
        return call

    def supplement(self, step: Step, content: Interaction, now_ns: int, kind: Kind = "llm") -> Interaction:
        """Content of this span that no verdict covers. Tokens are counted with calls alone."""
        parts = {name: getattr(content, name) for name in ("input", "output", "documents", "tool_definitions")}
        call = replace(step.interaction(self._steps_until(step)), **parts, **dict.fromkeys(TOKEN_COUNTS))
        return replace(call, kind=kind, missing=(), is_supplement=True, span=replace(step.span, arrival_ns=now_ns))

    def _steps_until(self, step: Step) -> list[Interaction]:
        end = bisect_right(self.trajectory, max(step.span.start_ns, step.span.end_ns), key=start_of)
        return self.trajectory[max(0, end - MAX_STEPS) : end]

    def call_in(self, parent: Step) -> Interaction | None:
        """The last LLM call among its children, if that is one of the trace's latest steps."""
        calls = (each for each in reversed(self.trajectory[-_MOST_SIBLINGS:]) if each.kind == "llm")
        return next((each for each in calls if each.span and each.span.parent_id == parent.span.span_id), None)

    def _call_around(self, step: Step) -> Step | None:
        return next((each.kept or each for each in self.ancestors(step) if each.kind == "llm"), None)

    def _unshown(self, agent: Step) -> Interaction | None:
        """An agent's task and answer, if no span within it has any content."""
        within = [step for step in self._steps_until(agent) if start_of(step) >= agent.span.start_ns]
        inner = [step for step in within if step.kind in ("llm", "agent") and step.span != agent.span]
        if any(step.input or step.output for step in inner) or not (agent.call.input or agent.call.output):
            return None
        return Interaction(input=agent.call.input, output=agent.call.output)

    def ancestors(self, step: Step) -> Iterator[Step]:
        for _ in range(_MOST_ANCESTORS):
            if (parent := self.steps.get(step.span.parent_id)) is None:
                return
            yield (step := parent)

    def take_uncarried(self, *, is_closing: bool) -> list[tuple[Step, Interaction]]:
        """The tool results, documents and agents' texts that no call has carried, once their run is over."""

        def is_over(step: Step) -> bool:
            around = step, *self.ancestors(step)
            return is_closing or self._roots == 1 or any(each.kind == "agent" for each in around)

        left = self._tools.take_left(is_over) + self._offered.take_left(is_over)
        agents, self._agents = self._agents, []
        left += [(agent, content) for agent in agents if (content := self._unshown(agent))]
        return left + self._retrievals.take_left(is_over, self._tools.has_read)

    def take_outline(self) -> list[TraceSpan]:
        """The spans that have come since the last time."""
        spans = [outline_of(step.call, step.kind) for step in islice(self.steps.values(), self.outlined or 0, None)]
        self.outlined = len(self.steps)
        return spans
