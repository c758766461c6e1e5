"""Retrieved documents, and the LLM calls with which each is evaluated."""

from bisect import bisect_right, insort
from collections.abc import Callable
from itertools import accumulate
from operator import attrgetter

from spanguard.genai.window.step import Step
from spanguard.model.interaction import Interaction

# Each call gets only so many earlier ones, or a trace with thousands of calls would cost their square.
_MOST_EARLIER_DOCUMENTS = 64
_MOST_EARLIER_CHARACTERS = 256_000
_end = attrgetter("span.end_ns")


class Retrievals:
    """A trace's documents. Each goes to the first call that ends after its retrieval, and the latest ones to all."""

    def __init__(self) -> None:
        self.pending: list[Step] = []  # whose documents no call has been given, by end time
        self.given: list[tuple[int, str]] = []  # the latest of the other documents, with when they were found

    def add(self, step: Step) -> None:
        insort(self.pending, step, key=_end)

    def documents_until(self, end_ns: int, *, is_call: bool) -> list[str]:
        count = bisect_right(self.pending, end_ns, key=_end)
        retrievals = self.pending[0 if is_call else max(0, count - _MOST_EARLIER_DOCUMENTS) : count]
        fresh = [(step.span.end_ns, text) for step in retrievals for text in step.call.documents]
        known = [*self.given, *fresh]
        if is_call and fresh:
            del self.pending[:count]
            latest = known[-_MOST_EARLIER_DOCUMENTS:]
            sizes = list(accumulate(len(text) for _, text in reversed(latest)))
            self.given = latest[len(latest) - bisect_right(sizes, _MOST_EARLIER_CHARACTERS) :]
        return [text for found_ns, text in known if found_ns <= end_ns]

    def take_left(
        self, is_over: Callable[[Step], bool], has_read: Callable[[str], bool]
    ) -> list[tuple[Step, Interaction]]:
        """The documents that no call will carry, once the last retrieval's run is over."""
        if not (self.pending and is_over(self.pending[-1])):
            return []
        unread = [(step, [text for text in step.call.documents if not has_read(text)]) for step in self.pending]
        self.documents_until(self.pending[-1].span.end_ns, is_call=True)
        return [(step, Interaction(documents=documents)) for step, documents in unread if documents]
