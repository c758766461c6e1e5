"""The limits of the side store: whose senders must wait, and what may give way."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from spanguard.config.settings import Settings
from spanguard.model.telemetry import Signal, Tenant
from spanguard.queue.base import QueueUnavailableError
from spanguard.queue.disk import room_on_disk
from spanguard.queue.side_store import Entry, Flow, SideStore, Total
from spanguard.service.delivery.destination import Destination

log = logging.getLogger(__name__)

_CROWDED_FROM = 0.25  # of a flow's share
_PROBE_SECONDS = 2


@dataclass
class _Excess:
    """A flow that holds more than its share."""

    least: int  # its senders are refused while it holds more than this, so that one which drains refuses nobody
    probe_at: float = 0.0
    probes_up_to: int = 0


class Allowance:
    """The quota of each flow that waits in the side store, out of the queue's capacity. Thread-safe.

    A flow may hold half of what is still free, so no number of failing tenants takes all from the others.
    """

    def __init__(self, settings: Settings, store: SideStore) -> None:
        self._settings = settings
        self._store = store
        self._lock = threading.Lock()
        self.destinations: Mapping[str, Destination] = {}
        self.totals: Sequence[Total] = ()
        self._waiting_bytes = 0
        self._held: Counter[Flow] | None = None
        self._excesses: dict[Flow, _Excess] = {}
        self._refused: dict[tuple[Signal, Tenant], tuple[_Excess, int]] = {}  # with what the flow holds

    def admits(self, signal: Signal, tenant: Tenant) -> bool:
        """Whether a sender's request may be queued.

        Where they are refused, one gets in now and then: only data that is taken shows that the rest is at fault.
        """
        if (refused := self._refused.get((signal, tenant))) is None:
            return True
        excess, size = refused
        if size >= excess.probes_up_to or time.monotonic() < excess.probe_at:
            return False
        excess.probe_at = time.monotonic() + _PROBE_SECONDS
        return True

    def waiting_bytes(self) -> int:
        """What must be kept, and so counts against the queue's capacity."""
        return self._waiting_bytes

    def is_removed(self, flow: Flow) -> bool:
        exporter = self._settings.exporters.get(flow.destination)
        return exporter is None or flow.signal not in exporter.signals

    def store(self, destination: str, entries: Sequence[Entry]) -> None:
        if self._waiting_bytes > self._settings.queue.max_size:
            raise QueueUnavailableError("deferred data has reached queue.max_size")
        self._store.store(destination, entries)
        self._share_out()

    def _share_out(self) -> None:
        with self._lock:
            self.totals = self._store.totals()
            held: Counter[Flow] = Counter()
            for total in self.totals:
                if total.state != "refused" and not self.is_removed(total.flow):
                    held[total.flow] += total.size
            before = held if self._held is None else self._held
            self._held, self._waiting_bytes = held, held.total()
            share = min(self._settings.queue.max_size - held.total(), room_on_disk(self._settings.data_dir)) // 2
            for flow in before | held:
                if destination := self.destinations.get(flow.destination):
                    destination.state.flow(flow.signal, flow.tenant).is_crowded = held[flow] > _CROWDED_FROM * share
            over = {flow: self._reason_to_give_way(flow) for flow, size in held.items() if size > share}
            self._excesses = {
                flow: self._excesses.get(flow) or _Excess(before[flow]) for flow, reason in over.items() if not reason
            }
            self._refuse_growing(held, share)
            for flow, reason in over.items():
                if reason:
                    self._give_way(flow, held[flow] - share, reason)

    def _refuse_growing(self, held: Counter[Flow], share: int) -> None:
        refused = {}
        for flow, excess in self._excesses.items():
            if held[flow] <= excess.least:
                self._excesses[flow] = _Excess(held[flow])
                continue
            if not excess.probes_up_to:
                excess.probe_at, excess.probes_up_to = time.monotonic() + _PROBE_SECONDS, held[flow] + share // 4
            refused[flow.signal, flow.tenant] = excess, held[flow]
        self._refused = refused

    def _reason_to_give_way(self, flow: Flow) -> str:
        if self._settings.exporters[flow.destination].best_effort:
            return "best_effort"
        destination = self.destinations.get(flow.destination)
        return "unsupported_signal" if destination and destination.is_unsupported(flow.signal) else ""

    def _give_way(self, flow: Flow, size: int, reason: str) -> None:
        log.warning("the oldest %s for '%s' are dropped to make room (%s)", flow.signal, flow.destination, reason)
        self._store.drop_oldest(flow, size, reason)

    def enforce(self, queue_bytes: int, disk_refuses_senders: bool) -> None:
        """Applies the caps. `queue_bytes` is what the queue itself holds."""
        self._share_out()
        limits = self._settings.queue
        refused = sum(total.size for total in self.totals if total.state == "refused")
        if refused and self._store.expire_refused(
            time.time() - limits.rejected_max_age, refused - limits.rejected_max_size
        ):
            log.warning("data that a destination refused is past its age or size cap, and is dropped")
        for name in {total.flow.destination for total in self.totals}:
            self._make_room_from(name, queue_bytes, disk_refuses_senders)
        for _ in range(16):
            if not self._store.shrink():
                break

    def _make_room_from(self, destination: str, queue_bytes: int, disk_refuses_senders: bool) -> None:
        """Each removed destination is counted by itself, since in the queue they shared one copy."""
        kept = [total for total in self.totals if total.flow.destination == destination and total.state != "refused"]
        removed = [total for total in kept if self.is_removed(total.flow)]
        excess = (
            queue_bytes + self._waiting_bytes + sum(total.size for total in removed) - self._settings.queue.max_size
        )
        if disk_refuses_senders:
            excess = max(excess, -room_on_disk(self._settings.data_dir))
        for total in removed:
            if excess > 0:
                self._give_way(total.flow, min(excess, total.size), "destination_removed")
                excess -= total.size
