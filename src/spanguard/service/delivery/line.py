"""The requests of one flow that have been read from the queue and not yet delivered."""

import time
from collections import deque
from dataclasses import dataclass

from spanguard.otlp.record import Record
from spanguard.queue.side_store import Entry
from spanguard.service.delivery.answers import INVALID, TAKEN
from spanguard.service.delivery.backoff import Backoff
from spanguard.service.delivery.destination import Destination
from spanguard.service.delivery.parts import cut, mended, total_size
from spanguard.service.delivery.state import AttemptResult, FlowState

_PARTS = 4  # rather than halves, since each round can cost a whole timeout
_FAILURES_TO_UNMERGE = 2
_FAILURES_TO_CUT = 3
_PATIENCE_SECONDS = 1.0  # before a line that is singled out moves to the side store


@dataclass
class ExportBatch:
    """Records that are sent as one request."""

    records: list[Record]
    failures: int = 0  # with those of the batches that it was part of
    failures_alone: int = 0
    failing_since: float = 0.0
    size_that_failed: int = 0  # of the batch that it was part of
    sent_at: float = 0.0
    out_of_turn: bool = False


class Line:
    """A flow's waiting requests: which to send next, and what follows from each result. Not thread-safe.

    While it fails it sends one batch after each pause: the oldest, or another one in case the oldest is at fault.
    """

    def __init__(self, destination: Destination, first: Record) -> None:
        self._destination = destination
        self._flow_key = first.signal, first.tenant
        self._in_order = first.signal == "metrics"  # stores of metrics refuse a point older than their last
        self.fresh: deque[Record] = deque()
        self._failed: deque[ExportBatch] = deque()
        self._blamed: list[Entry] = []
        self._in_flight = 0
        self._backoff = Backoff()
        self._failure: AttemptResult | None = None
        self._failing_since = 0.0
        self._singled_out = False  # it has failed again after other data was taken

    @property
    def _flow(self) -> FlowState:
        return self._destination.state.flow(*self._flow_key)

    @property
    def is_spent(self) -> bool:
        is_failing = self._backoff.failures and time.time() < self._backoff.failed_at + 60
        return not (self.fresh or self._failed or self._blamed or self._in_flight or is_failing)

    def seconds_to_next(self, max_in_flight: int) -> float | None:
        """How long until it can send. None if it has nothing to send, or enough in flight."""
        if not (self.fresh or self._failed) or self._in_flight >= (1 if self._in_order else max_in_flight):
            return None
        flow, backoff = self._flow, self._backoff
        if backoff.failures and flow.taken_at > backoff.failed_at:
            self._recover()
        elif backoff.failures and not (self._singled_out or self._in_flight) and self._others_taken():
            backoff.end_pause()  # the fault may be over
        return max(backoff.seconds_left(), flow.seconds_held())

    def _others_taken(self) -> bool:
        return self._destination.state.taken_at > self._backoff.failed_at

    def _recover(self) -> None:
        self._backoff.reset()
        self._singled_out = False

    def next_batch(self) -> ExportBatch:
        failures = self._backoff.failures
        tries_another = failures % 8 == 7 if self._in_order else failures % 2 == 1
        if tries_another and self._failure and self._failure.handling.unmerges and (batch := self._another()):
            batch.out_of_turn = True
        else:
            batch = self._failed.popleft() if self._failed else self._merge()
            batch.out_of_turn = False
        if failures:
            self._backoff.pause()
        self._in_flight += 1
        batch.sent_at = time.time()
        return batch

    def _another(self) -> ExportBatch | None:
        if self.fresh and not self._in_order:
            return ExportBatch([self.fresh.pop()])
        if len(self._failed) > 1:
            least_tried = min(range(1, len(self._failed)), key=lambda index: self._failed[index].failures)
            index = 1 if self._in_order else least_tried
            batch = self._failed[index]
            del self._failed[index]
            return batch
        return ExportBatch([self.fresh.popleft()]) if self.fresh else None

    def _merge(self) -> ExportBatch:
        records = [self.fresh.popleft()]
        room = self._flow.batch_size(self._destination.settings.max_batch_size) - records[0].size
        while self.fresh and (room := room - self.fresh[0].size) >= 0:
            records.append(self.fresh.popleft())
        return ExportBatch(records)

    def settle(self, batch: ExportBatch, result: AttemptResult, is_full: bool) -> list[Record]:
        """Acts on an attempt's result. Returns the records that now stand for those of the batch."""
        self._in_flight -= 1
        if result.handling == TAKEN:
            self._recover()
            if batch.size_that_failed:
                self._flow.lower_batch_size(batch.size_that_failed // 2)
            return []
        batch.failures += 1
        if not (result.handling.blames_data or self._was_overtaken(batch)):  # else the pause is for this data alone
            self._flow.hold(result.delay)
        if len(batch.records) == 1:
            batch.failures_alone += 1
            if self._is_to_blame(batch, result, is_full) and not self._mend(batch, result):
                self._blame(batch, result)
                return batch.records
        if not (result.handling.blames_data or (result.handling.may_refuse and self._was_overtaken(batch))):
            self._note_failure(batch, result)
        batch.failing_since = batch.failing_since or time.time()
        again = self._smaller(batch, result) or [batch]
        place = (1 if self._in_order else len(self._failed)) if batch.out_of_turn else 0
        for each in reversed(again):
            self._failed.insert(place, each)
        return [record for each in again for record in each.records]

    def _is_to_blame(self, batch: ExportBatch, result: AttemptResult, is_full: bool) -> bool:
        (record,), handling = batch.records, result.handling
        if handling.blames_data:
            return record.items == 1 or record.size <= handling.cuts_above
        if not handling.unmerges:
            return False
        if record.size > max(handling.cuts_above, self._destination.settings.max_batch_size):
            return True  # one oversized item, of which a few fill the buffer
        if self._was_overtaken(batch):
            return True
        return batch.failures_alone >= 2 and is_full and not self.fresh  # nothing else can be tried until it makes room

    def _was_overtaken(self, batch: ExportBatch) -> bool:
        """Whether other data of the flow has been taken since the batch first failed."""
        return 0 < batch.failing_since < self._flow.taken_at

    @staticmethod
    def _mend(batch: ExportBatch, result: AttemptResult) -> bool:
        valid = mended(batch.records[0]) if result.handling.mends_text else None
        if valid:
            batch.records, batch.failures_alone = [valid], 0
        return bool(valid)

    def _blame(self, batch: ExportBatch, result: AttemptResult) -> None:
        (record,) = batch.records
        if result.handling.blames_data and record.items > 1:  # its other items may yet pass
            self._blamed.append(Entry(record, result.cause, tried_at=time.time(), reason=result.handling.reason))
        else:
            before = Entry(record, result.cause, tried_at=batch.failing_since)
            self._blamed.append(self._destination.after_failing_alone(before, record, result))

    def _note_failure(self, batch: ExportBatch, result: AttemptResult) -> None:
        backoff = self._backoff
        self._failure = result
        if not backoff.failures:
            self._failing_since = time.monotonic()
        elif batch.sent_at < backoff.failed_at:
            return  # those that were in flight together count once
        elif self._others_taken():
            self._singled_out = True
        backoff.fail()
        self._destination.note_failure(self._flow, result)

    def _smaller(self, batch: ExportBatch, result: AttemptResult) -> list[ExportBatch]:
        records, handling = batch.records, result.handling
        if len(records) > 1:
            keeps_failing = handling.blames_data or (handling.unmerges and batch.failures >= _FAILURES_TO_UNMERGE)
            step = -(-len(records) // _PARTS)
            groups = [records[at : at + step] for at in range(0, len(records), step)] if keeps_failing else []
        else:
            keeps_failing = batch.failures_alone > 0 and (handling.blames_data or batch.failures >= _FAILURES_TO_CUT)
            cuts = keeps_failing and not self._mend(batch, result) and records[0].size > handling.cuts_above
            groups = [[part] for part in cut(records[0], _PARTS)] if cuts else []
        size = 0 if handling == INVALID else total_size(records)
        return [ExportBatch(group, batch.failures, 0, batch.failing_since, size) for group in groups]

    def take_for_side_store(self, is_pressed: bool) -> list[Entry]:
        """The requests that are to blame, and all that wait if this flow is failing where others are not.

        `is_pressed` says that the buffer or the queue is filling up.
        """
        entries, self._blamed = self._blamed, []
        if self._failure and self._backoff.failures and self._is_in_the_way(self._failure, is_pressed):
            waiting = [*(record for batch in self._failed for record in batch.records), *self.fresh]
            entries += [Entry(record, self._failure.cause) for record in waiting]
            self._failed.clear()
            self.fresh.clear()
        return entries

    def _is_in_the_way(self, failure: AttemptResult, is_pressed: bool) -> bool:
        _, tenant = self._flow_key
        if is_pressed and tenant and failure.handling.may_be_tenant:
            return True
        singled_out = self._singled_out or (self._others_taken() and self._flow.seconds_held() > 0)
        return singled_out and (is_pressed or time.monotonic() > self._failing_since + _PATIENCE_SECONDS)
