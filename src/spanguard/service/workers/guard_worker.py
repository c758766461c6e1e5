"""A lane's work inside its worker process: records in, result records out."""

import functools
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

from msgspec import Struct

from spanguard.config.settings import Settings
from spanguard.genai.markers import may_hold_genai
from spanguard.genai.window.assembly import Assembler
from spanguard.genai.window.needs import Needs
from spanguard.guards.policy_set import PolicySet
from spanguard.model.interaction import Interaction, SpanRef
from spanguard.model.verdict import Lane, Outcome
from spanguard.otlp.batches import split
from spanguard.otlp.compression import unpack
from spanguard.otlp.record import Record
from spanguard.otlp.schema import SHALLOW, item_headers
from spanguard.service.workers.publishing import Publication, Publisher
from spanguard.service.workers.watchdog import exit_if_frozen
from spanguard.store.batches.outlines import Outliner

# Deaths at one step before it is blamed. One could be a coincidence, such as a kill from outside.
DEATHS_TO_BLAME = 2
_SLOW_CALLS_AT_ONCE = 128
_STOPS_WORKERS = "this span stopped a worker repeatedly, so it is not evaluated"


class Work(Struct):
    records: Sequence[Record]
    now_ns: int = 0  # set when the lane has caught up, so that waits end by the clock
    shed: bool = False
    release_oldest: bool = False
    flush: bool = False
    # Set after repeated deaths: each step is then reported before it is taken, and skipped once it is to blame.
    deaths: Mapping[Hashable, int] | None = None


class Progress(Struct):
    publication: Publication
    held: set[Hashable]
    waiting: set[Hashable]
    next_deadline_ns: int | None


class GuardWorker:
    """One lane's assembler and policies, in a worker process."""

    report: Callable[[Hashable], None]

    def __init__(self, settings: Settings, key: bytes, lane: Lane, shard: tuple[int, int]) -> None:
        self._key = key
        self._lane = lane
        self._policies = PolicySet(settings, key, lane=lane)
        self._publisher = Publisher(settings, key, lane)
        self._max_lag_ns = int(settings.workers.slow_max_lag * 1e9)
        self._needs = Needs(self._policies.kinds, outlines=settings.store.enabled)
        self._new_assembler = functools.partial(Assembler, settings.assembly, self._needs, shard)
        self.forget()

    def forget(self) -> None:
        """Drops all open windows, before their records are read again."""
        self._assembler = self._new_assembler()
        self._outliner = Outliner(self._assembler.outlines, self._key)
        self._concluded_arrivals: set[int] = set()

    def reload(self, settings: Settings) -> None:
        previous, self._policies = self._policies, PolicySet(settings, self._key, lane=self._lane)
        previous.close()
        self._publisher = Publisher(settings, self._key, self._lane)
        self._needs.kinds = self._policies.kinds

    def unconcealing(self) -> frozenset[str]:
        return self._policies.unconcealing()

    def work(self, work: Work) -> Progress:
        assembler = self._assembler
        outcomes: list[Outcome] = []
        for record in work.records:
            if record.concluded:
                self._concluded_arrivals.add(record.arrival_ns)
        ready: list[Interaction] = []
        for record in work.records:
            if work.deaths is None:
                ready += self._add(record, unpack(record.packed))
            else:
                ready += self._add_span_by_span(record, work.deaths, outcomes)
        if work.now_ns:
            ready += assembler.advance(work.now_ns)
        if work.release_oldest:
            ready += assembler.release_oldest()
        held = assembler.held_positions()
        if work.flush:
            ready += assembler.flush()
        if self._concluded_arrivals:
            ready = [each for each in ready if not (each.span and each.span.arrival_ns in self._concluded_arrivals)]
        outcomes += self._evaluate(ready, work)
        publication = self._publisher.prepare(outcomes, self._outliner)
        return Progress(publication, held, assembler.waiting_positions(), assembler.next_deadline_ns())

    def _add(self, record: Record, body: bytes) -> list[Interaction]:
        return self._assembler.add(
            record.signal, body, tenant=record.tenant, arrival_ns=record.arrival_ns, position=record.position
        )

    def _add_span_by_span(
        self, record: Record, deaths: Mapping[Hashable, int], outcomes: list[Outcome]
    ) -> Iterator[Interaction]:
        body = unpack(record.packed)
        if self._may_take((record.position,), deaths):
            yield from self._add(record, body)
            return
        for index, (alone, _) in enumerate(split(record.signal, body, max_items=1)):
            if self._may_take((record.position, index), deaths):
                yield from self._add(record, alone)
            elif record.signal == "traces" and may_hold_genai("traces", alone):
                outcomes += self._policies.undecided([_unread(record, alone)], lane=self._lane, message=_STOPS_WORKERS)

    def _may_take(self, step: Hashable, deaths: Mapping[Hashable, int]) -> bool:
        self.report(step)
        return deaths.get(step, 0) < DEATHS_TO_BLAME

    def _evaluate(self, ready: Sequence[Interaction], work: Work) -> Iterator[Outcome]:
        at_once = 1 if work.deaths is not None else _SLOW_CALLS_AT_ONCE if self._lane == "slow" else len(ready)
        for start in range(0, len(ready), at_once or 1):
            some = ready[start : start + at_once]
            span = some[0].span
            if work.deaths is not None and span and not self._may_take((span.trace_id, span.span_id), work.deaths):
                yield from self._policies.undecided(some, lane=self._lane, message=_STOPS_WORKERS)
                continue
            too_old_ns = time.time_ns() - self._max_lag_ns if self._lane == "slow" else 0
            shed_before_ns = 2**63 if work.shed else too_old_ns
            with exit_if_frozen(self._policies.user_code_timeout):
                outcomes = self._policies.evaluate(some, lane=self._lane, shed_before_ns=shed_before_ns)
            yield from outcomes


def _unread(record: Record, alone: bytes) -> Interaction:
    """A call known only by its span's ids and times, as its attributes cannot be parsed safely."""
    resource = SHALLOW.requests["traces"].FromString(alone).resources[0]
    span = item_headers()["Span"].FromString(resource.scopes[0].items[0])
    reference = SpanRef(
        span.trace_id,
        span.span_id,
        start_ns=span.start_time_unix_nano,
        end_ns=span.end_time_unix_nano,
        trace_state=span.trace_state,
        flags=span.flags,
        resource=resource.resource,
        arrival_ns=record.arrival_ns,
    )
    return Interaction(missing=("input", "output"), partial=True, tenant=record.tenant, span=reference)
