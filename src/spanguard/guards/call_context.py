"""What the guards that run on one call share."""

from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from spanguard.detectors.supplied import Supplied
from spanguard.guards.prefilter import WRITTEN_BY_MODEL, Prefilter
from spanguard.masking.redactor import Redactor
from spanguard.model.interaction import Interaction, Message, Passage
from spanguard.model.verdict import Match


class CallContext:
    """A call with its passages, the prefilter's choice among them, and the matches so far."""

    def __init__(self, call: Interaction, prefilter: Prefilter) -> None:
        self.call = call
        self.passages: Sequence[Passage] = call.passages()
        self.candidates, self._bits = prefilter.candidates(call, self.passages)
        self._is_whole = not (call.missing or call.partial or call.fields)  # the passages are all there is to it
        self.matches: dict[object, Sequence[Match]] = {}  # by each evaluator that has run

    def has_nothing_for(self, bits: int) -> bool:
        """Whether the prefilter knows these scanners, and has left them nothing to read."""
        return self._is_whole and bits != 0 and not self._bits & bits

    @cached_property
    def uses_tools(self) -> bool:
        """Whether the conversation offers, calls or hears from a tool."""
        read: Sequence[Message] = ()
        for each in (self.call, *reversed(self.call.steps)):
            if each.kind == "tool" or each.tool_definitions or _shows_tools(each.output):
                return True
            if each.input != read[: len(each.input)]:  # a later call most often repeats it
                if _shows_tools(each.input):
                    return True
                read = max(read, each.input, key=len)
        return False

    @cached_property
    def supplied(self) -> Supplied:
        """The values in all texts of the conversation that the model did not write."""
        steps = (replace(step, input=step.new_turn()) for step in self.call.steps)  # each repeats those before it
        passages = (*self.passages, *(passage for step in steps for passage in step.passages()))
        texts = [passage.text for passage in passages if passage.target not in WRITTEN_BY_MODEL]
        return Supplied(texts, Redactor(self.call).hits, self.call.tenant)


def _shows_tools(messages: Sequence[Message]) -> bool:
    return any(each.tool_calls or each.tool_results or each.role == "tool" for each in messages)
