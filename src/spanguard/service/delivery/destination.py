"""One destination: masks records for it, makes single attempts, and keeps account of what comes of them."""

import contextlib
import logging
import time
from collections.abc import Sequence

from spanguard import metrics
from spanguard.config.transport import ExporterSettings
from spanguard.masking.masker import safe_error
from spanguard.model.telemetry import Signal, Tenant
from spanguard.otlp.record import VIA_HEADER, Record
from spanguard.otlp.sender import BROKEN_REPLY, Answer
from spanguard.otlp.senders import open_sender
from spanguard.queue.base import QueueUnavailableError
from spanguard.queue.side_store import Entry, SideStore, State
from spanguard.service.delivery.answers import TAKEN, Handling, handling_of, may_lack_signal
from spanguard.service.delivery.mask_pool import MaskPool
from spanguard.service.delivery.state import MAX_SERVER_DELAY_SECONDS, AttemptResult, DestinationState, FlowState

log = logging.getLogger(__name__)

# When an entry of the side store is tried again.
_FIRST_RETRY_SECONDS = 0.25
_LONGEST_RETRY_SECONDS: dict[State, float] = {"deferred": 60, "suspect": 30, "refused": 3600}
_CROWDED_RETRY_SECONDS = 1
_BUSY_FLOW_SECONDS = 3
_MASK_AGAIN_SECONDS = 600


def cause_of(answer: Answer, settings: ExporterSettings, tenant: Tenant = ()) -> str:
    if not answer.detail.strip():
        return answer.code
    values = [word for _, value in tenant for word in (value, value.rpartition(" ")[2])]
    return f"{answer.code}: {safe_error(answer.detail, [*settings.secrets(), *values])}"


class Destination:
    """A place that gets telemetry. Thread-safe."""

    def __init__(self, name: str, settings: ExporterSettings, identity: str, store: SideStore, masks: MaskPool) -> None:
        self.name = name
        self.settings = settings
        self.state = DestinationState(name)
        self._identity = identity
        self._store = store
        self._masks = masks
        self._sender = open_sender(settings)
        self._headers = {header: value.get_secret_value() for header, value in settings.headers.items()}
        self._traits: set[str] = set()
        with contextlib.suppress(QueueUnavailableError):
            self._traits = store.traits(name)

    def masked(self, records: Sequence[Record]) -> tuple[list[Record], list[Entry]]:
        """The records as they may be sent, and entries for the parts that cannot be masked."""
        if not (records and self.settings.withholds):
            return list(records), []
        masked, failed = self._masks.mask(self.name, records)
        cause, due = "it stopped the mask worker repeatedly", time.time() + _MASK_AGAIN_SECONDS
        return masked, [Entry(record, cause, "suspect", due) for record in failed]

    def attempt(self, records: Sequence[Record]) -> AttemptResult:
        """Sends records of one signal, tenant and route as one request."""
        first, sent_at = records[0], time.time()
        forwarded = {name: value for name, value in first.tenant if name in self.settings.forward_headers}
        headers = self._headers | forwarded | {VIA_HEADER: f"{first.via},{self._identity}".lstrip(",")}
        try:
            answer = self._sender.send(first.signal, [record.packed for record in records], headers)
        except Exception as error:
            log.exception("a request to '%s' failed", self.name)
            answer = Answer(BROKEN_REPLY, type(error).__name__)
        flow = self.state.flow(first.signal, first.tenant)
        cause = cause_of(answer, self.settings, first.tenant)
        result = AttemptResult(handling_of(answer), cause, min(answer.delay, MAX_SERVER_DELAY_SECONDS))
        if result.handling == TAKEN:
            self.state.taken(flow, sent_at)
            self._count_taken(first.signal, sum([record.items for record in records]), answer, result.cause)
        elif not result.handling.blames_data:
            metrics.RETRIES.labels(self.name).inc()
        return result

    def _count_taken(self, signal: Signal, items: int, answer: Answer, cause: str) -> None:
        self._remember(signal)
        dropped = max(0, min(answer.rejected, items))
        metrics.DELIVERED.labels(self.name, signal).inc(items - dropped)
        if dropped:
            metrics.DROPPED.labels(self.name, signal, "partial_success").inc(dropped)
            self.state.last_refusal = f"a partial success ({cause})"
        if dropped or answer.detail:
            self.state.report(signal, "partial", f"answered {signal} with a partial success ({cause})")

    def _remember(self, trait: str) -> None:
        if trait not in self._traits:
            self._traits.add(trait)
            self._store.set_trait(self.name, trait)

    def note_failure(self, flow: FlowState, result: AttemptResult) -> None:
        """For a failure that no request is blamed for."""
        self.state.failing(flow, result)
        signal, grace_ends = flow.signal, flow.failing_since + self.settings.unsupported_after
        # An ingress with nothing behind it answers 404 too, but it takes nothing else meanwhile.
        if may_lack_signal(result.handling, signal) and self.state.taken_at > grace_ends and signal not in self._traits:
            self._remember(f"no {signal}")
            advice = f"they give way once they fill their share of the queue; leave {signal} out of its `signals`"
            self.state.report(signal, "unsupported", f"does not take {signal} ({result.cause}), so {advice}")

    def is_unsupported(self, signal: Signal) -> bool:
        """Whether it has never taken this signal, and has had no route for it through the whole grace period."""
        return f"no {signal}" in self._traits and signal not in self._traits

    def is_strike(self, before: Entry, result: AttemptResult) -> bool:
        """Whether this failure points at the entry, since other data was taken after its previous one."""
        taken_at = self.state.flow(before.record.signal, before.record.tenant).taken_at
        return result.handling.may_refuse and 0 < before.tried_at < taken_at

    def after_failing_alone(
        self, before: Entry, record: Record, result: AttemptResult, *, in_every_part: bool = False
    ) -> Entry:
        """What the side store keeps of a request, or a part of it, that has now failed by itself."""
        handling, flow = result.handling, self.state.flow(record.signal, record.tenant)
        is_strike = self.is_strike(before, result)
        strikes = before.strikes + 1 if is_strike else before.strikes
        if before.reason != handling.reason:  # this may be the start of a spell in which everything is refused
            strikes = int(min(strikes, max(0, handling.strikes_to_refuse - 2)))
        state: State = "suspect"
        if is_strike and strikes >= handling.strikes_to_refuse and (handling.blames_data or not flow.is_erratic):
            state = "refused"
        elif before.state == "deferred" and not (handling.blames_data or in_every_part):
            state = "deferred"
        if before.state == "deferred" and state != "deferred":
            metrics.REJECTED.labels(self.name, record.signal).inc(record.items)
            self.state.last_refusal = result.cause
            advice = "they are kept aside; see `spanguard queue`"
            self.state.report(record.signal, handling.reason, f"refused {record.signal} ({result.cause}); {advice}")
        after = Entry(record, result.cause, state, None, time.time(), strikes, before.since, handling.reason)
        if not (handling.blames_data and state == "refused"):
            after.due = after.tried_at + max(result.delay, _pause_after(after, handling, flow, is_strike))
        return after


def _pause_after(entry: Entry, handling: Handling, flow: FlowState, is_strike: bool) -> float:
    longest = _LONGEST_RETRY_SECONDS[entry.state]
    if flow.is_crowded and entry.state != "refused" and not (handling.is_rate_limit or flow.is_erratic):
        longest = _CROWDED_RETRY_SECONDS  # what is at fault must show before it has filled the share of all senders
    if handling.blames_data:  # another try tells more only after other data has been taken
        return 1 if flow.taken_at > entry.tried_at - _BUSY_FLOW_SECONDS else longest
    return min(_FIRST_RETRY_SECONDS * 2.0 ** min(entry.strikes, 20), longest) if is_strike else 0
