"""Log records that wait for their span, or for the rest of its content."""

from collections.abc import Hashable, Sequence

from msgspec import Struct

from spanguard.config.assembly import AssemblySettings
from spanguard.genai.fragments.stand_ins import steps_of_events
from spanguard.genai.requests import SpanLog
from spanguard.genai.spans import Origin
from spanguard.genai.window.expiring_map import Entry, ExpiringMap
from spanguard.genai.window.positions import Positions
from spanguard.genai.window.step import Step
from spanguard.genai.window.trace import TraceKey

SpanKey = tuple[TraceKey, bytes]
_OVERHEAD = 700  # bytes of Python objects
_RECORD_OVERHEAD = 100


class Logs(Struct, eq=False):
    """The log records of one span."""

    origin: Origin
    size: int = _OVERHEAD
    records: list[bytes] = []
    seen: set[bytes] = set()
    has_answer: bool = False


class WaitingLogs(ExpiringMap[SpanKey, Logs]):
    """All spans' records. A call may take long to answer, but once it has, its span is soon overdue."""

    def __init__(self, settings: AssemblySettings, needed: Positions) -> None:
        super().__init__(asked=settings.keep, answered=settings.overdue)
        self._needed = needed
        self._joined: dict[Hashable, set[Hashable]] = {}  # their positions, by the position of their spans

    def add(self, key: SpanKey, records: Sequence[SpanLog], now_ns: int, position: Hashable) -> Logs:
        """Equal records in one request are separate messages. In another request they are a resend."""
        logs = self.get(key) or Logs(records[0].origin)
        fresh = [record.raw for record in records if record.raw not in logs.seen]
        logs.records += fresh
        logs.seen.update(fresh)
        logs.size += sum(map(len, fresh)) + _RECORD_OVERHEAD * len(fresh)
        logs.has_answer |= any(record.has_output for record in records)
        self._needed.hold(logs, position)
        self.put(key, logs, "answered" if logs.has_answer else "asked", now_ns, logs.size)
        return logs

    def hand_over(self, key: SpanKey, span_position: Hashable) -> None:
        """Forgets the logs of a span that is complete. A replay needs them for as long as it needs the span."""
        if logs := self.get(key):
            self.remove(key)
            self._joined.setdefault(span_position, set()).update(self._needed.release(logs))

    def positions_joined_to(self, held: set[Hashable]) -> set[Hashable]:
        self._joined = {position: logs for position, logs in self._joined.items() if position in held}
        return set().union(*self._joined.values())

    def give_up(self, entry: Entry[SpanKey, Logs]) -> list[Step]:
        """Logs whose span has not come are evaluated as the calls that they tell of."""
        ((tenant, _), _), logs = entry.key, entry.item
        self.remove(entry.key)
        return list(steps_of_events(logs.records, logs.origin, tenant, entry.since_ns, self._needed.release(logs)[0]))
