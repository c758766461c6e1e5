"""Gets records to one destination: masks, batches, retries, and keeps aside what it refuses for good."""

import logging
import random
from collections.abc import Iterable, Iterator, Sequence

import tenacity

from spanguard import metrics
from spanguard.config.transport import ExporterSettings
from spanguard.detectors.masker import mask_text
from spanguard.model.telemetry import Signal, Tenant
from spanguard.otlp.batches import split, with_valid_text
from spanguard.otlp.compression import unpack
from spanguard.otlp.errors import PermanentError, RetryableError
from spanguard.otlp.record import VIA_HEADER, Record
from spanguard.otlp.sender import open_sender
from spanguard.queue.rejected import RejectedStore
from spanguard.service.masking import MaskPool

log = logging.getLogger(__name__)

_MAX_BACKOFF_SECONDS = 5.0
_MAX_SERVER_DELAY_SECONDS = 300.0
# Halving finds one bad span among 10,000 in 14 refusals. A destination that refuses every part gets no more.
_MAX_HALVINGS = 64


def _pause(attempt: tenacity.RetryCallState) -> float:
    error = attempt.outcome and attempt.outcome.exception()
    backoff = min(_MAX_BACKOFF_SECONDS, 0.1 * 2.0 ** min(attempt.attempt_number, 10)) * random.uniform(0.5, 1)
    asked = error.delay if isinstance(error, RetryableError) else None
    return max(backoff, min(asked or 0, _MAX_SERVER_DELAY_SECONDS))


def _halves(batch: Sequence[Record]) -> list[Sequence[Record]]:
    if len(batch) > 1:
        return [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
    return [[part] for part in _parts(batch[0], batch[0].size * 3 // 5)]


def _parts(record: Record, max_bytes: int) -> list[Record]:
    return [record.with_body(*part) for part in split(record.signal, unpack(record.packed), max_bytes)]


def _items(batch: Iterable[Record]) -> int:
    return sum([record.items for record in batch])


class Destination:
    """Thread-safe. Methods return when each item is delivered, kept aside or counted as dropped."""

    def __init__(
        self, name: str, settings: ExporterSettings, identity: str, rejected: RejectedStore, masks: MaskPool
    ) -> None:
        self.name = name
        self.settings = settings
        self._identity = identity
        self._rejected = rejected
        self._masks = masks
        self._sender = open_sender(settings)
        self._headers = {header: value.get_secret_value() for header, value in settings.headers.items()}
        self._max_batch_size = int(settings.max_batch_size)
        self._taken_signals: set[Signal] = {"traces"}
        self._problems: dict[Signal, str] = {}
        self._reported: set[tuple[Signal, str]] = set()

    @property
    def problem(self) -> str:
        return next(iter(self._problems.copy().values()), "")

    def deliver(self, records: Sequence[Record]) -> None:
        groups: dict[tuple[Signal, Tenant, str], list[Record]] = {}
        for record in self._masked(records) if self.settings.mask else records:
            groups.setdefault((record.signal, record.tenant, record.via), []).append(record)
        for group in groups.values():
            for batch in self._batches(group):
                self._deliver_batch(batch)

    def _masked(self, records: Sequence[Record]) -> list[Record]:
        masked = self._masks.mask(self.name, records)
        if masked is not None:
            return masked
        if _items(records) > 1:
            return [record for half in _halves(records) for record in self._masked(half)]
        self._keep_aside(records, PermanentError("masking failed", "it stopped the worker repeatedly", "other"))
        return []

    def _batches(self, records: Iterable[Record]) -> Iterator[list[Record]]:
        batch: list[Record] = []
        size = 0
        for record in records:
            for part in [record] if record.size <= self._max_batch_size else _parts(record, self._max_batch_size):
                if batch and size + part.size > self._max_batch_size:
                    yield batch
                    batch, size = [], 0
                batch.append(part)
                size += part.size
        if batch:
            yield batch

    def _deliver_batch(self, whole: Sequence[Record]) -> None:
        pending, halvings, too_large = [whole], 0, 0
        while pending:
            batch = pending.pop()
            try:
                self._send_until_answered(batch)
            except PermanentError as error:
                signal, size = batch[0].signal, sum([record.size for record in batch])
                if error.blame == "signal" and signal not in self._taken_signals:
                    self._report(signal, error.code, f"does not take {signal} ({error.code}), so they are dropped")
                    metrics.DROPPED.labels(self.name, signal, "unsupported_signal").inc(_items(batch))
                elif error.blame != "size" and (mended := _mended(batch)):
                    pending.append(mended)
                elif error.blame in ("size", "data") and _items(batch) > 1 and halvings < _MAX_HALVINGS:
                    halvings += 1
                    too_large = size if error.blame == "size" else too_large
                    pending += reversed(_halves(batch))
                else:
                    too_large = 0
                    self._keep_aside(batch, error)
            else:
                if too_large:
                    # A part passed where the whole did not, so the destination's limit is below ours.
                    self._max_batch_size = min(self._max_batch_size, max(too_large // 2, 16 << 10))
                    halvings = too_large = 0

    def _send_until_answered(self, batch: Sequence[Record]) -> None:
        first = batch[0]
        forwarded = {name: value for name, value in first.tenant if name in self.settings.forward_headers}
        headers = self._headers | forwarded | {VIA_HEADER: f"{first.via},{self._identity}".lstrip(",")}

        def note_failure(attempt: tenacity.RetryCallState) -> None:
            cause = safe_cause(str(attempt.outcome and attempt.outcome.exception()), self.settings, first.tenant)
            if not self._problems:
                log.warning("destination '%s' is failing (%s); its data stays queued", self.name, cause)
            self._problems[first.signal] = cause
            metrics.RETRIES.labels(self.name).inc()

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(RetryableError), wait=_pause, before_sleep=note_failure
        )
        try:
            receipt = retrying(self._sender.send, first.signal, [record.packed for record in batch], headers)
        finally:
            was_failing = self._problems.pop(first.signal, None)
        if was_failing and not self._problems:
            log.info("destination '%s' takes data again", self.name)
        self._taken_signals.add(first.signal)
        dropped = max(0, min(receipt.rejected, _items(batch)))
        metrics.DELIVERED.labels(self.name, first.signal).inc(_items(batch) - dropped)
        if dropped:
            metrics.DROPPED.labels(self.name, first.signal, "partial_success").inc(dropped)
        if dropped or receipt.message:
            cause = safe_cause(receipt.message, self.settings, first.tenant)
            self._report(first.signal, "partial", f"answered {first.signal} with a partial success: {cause}")

    def _keep_aside(self, batch: Sequence[Record], error: PermanentError) -> None:
        first = batch[0]
        cause = safe_cause(str(error), self.settings, first.tenant)
        joined = first.with_body(b"".join([unpack(record.packed) for record in batch]), _items(batch))
        self._rejected.keep(self.name, joined, cause)
        if error.blame in ("signal", "other"):
            self._problems[first.signal] = cause
        advice = "they are kept aside for `spanguard queue retry`"
        self._report(first.signal, error.code, f"refused {first.signal} ({cause}); {advice}")

    def _report(self, signal: Signal, code: str, message: str) -> None:
        if (signal, code) not in self._reported:
            self._reported.add((signal, code))
            log.warning("destination '%s' %s", self.name, message)


def safe_cause(text: str, settings: ExporterSettings, tenant: Tenant = ()) -> str:
    """A destination's words without the credentials or telemetry that it may have quoted."""
    for secret in sorted([*settings.secrets(), *(value for _, value in tenant)], key=len, reverse=True):
        if len(secret) >= 4:
            text = text.replace(secret, "[masked]")
    return " ".join(mask_text(text[:4000]).split())[:300]


def _mended(batch: Sequence[Record]) -> list[Record] | None:
    """The batch with its invalid UTF-8 replaced, if it has any. Some servers fail a whole request on it."""
    body = b"".join([unpack(record.packed) for record in batch])
    mended = with_valid_text(batch[0].signal, body)
    return None if mended is body else [batch[0].with_body(mended, _items(batch))]
