"""Sends the side store's entries again, out of the way of fresh data."""

import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from spanguard.queue.base import QueueUnavailableError
from spanguard.queue.side_store import Entry, Flow, SideStore
from spanguard.service.delivery.answers import TAKEN
from spanguard.service.delivery.backoff import Backoff
from spanguard.service.delivery.destination import Destination
from spanguard.service.delivery.retry import Retry
from spanguard.service.delivery.state import FlowState

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_FLOWS_AT_ONCE = 16
_TURN_SECONDS = 2
_MAX_MERGED = 4096
_MAX_APART = 16


@dataclass
class _Pace:
    """How fast one flow's entries are sent."""

    backoff: Backoff = field(default_factory=Backoff)
    merged: int = 1  # entries in the next request
    apart: int = 1  # or, while that is 1, entries that are sent at once as requests of their own
    is_running: bool = False
    turn_at: float = 0.0


class Retrier(threading.Thread):
    """The thread for one destination's entries: merged while they are taken, side by side while at fault."""

    def __init__(self, destination: Destination, store: SideStore) -> None:
        super().__init__(name=f"retry-{destination.name}", daemon=True)
        self._destination = destination
        self._store = store
        self._senders = ThreadPoolExecutor(_FLOWS_AT_ONCE + _MAX_APART, self.name)
        self._paces: dict[Flow, _Pace] = {}

    @property
    def is_busy(self) -> bool:
        """Whether it is sending, or is about to, where the destination has not been failing."""
        return any(pace.is_running or not pace.backoff.failures for pace in list(self._paces.values()))

    def run(self) -> None:
        while True:
            try:
                self._start_flows()
            except QueueUnavailableError as error:
                log.warning("%s", error)
            except Exception:
                log.exception("data for '%s' could not be sent again", self._destination.name)
            time.sleep(_POLL_SECONDS if self._paces else 2 * _POLL_SECONDS)

    def _start_flows(self) -> None:
        signals = self._destination.settings.signals
        running = {flow: pace for flow, pace in self._paces.items() if pace.is_running}
        due = [flow for flow in self._store.due_flows(self._destination.name) if flow.signal in signals]
        self._paces = {flow: self._paces.get(flow) or _Pace() for flow in due} | running
        ready = [(flow, pace) for flow, pace in self._paces.items() if flow not in running and self._may_go(flow, pace)]
        for flow, pace in sorted(ready, key=lambda each: each[1].turn_at)[: _FLOWS_AT_ONCE - len(running)]:
            pace.is_running, pace.turn_at = True, time.monotonic()
            threading.Thread(target=self._take_turn, args=(flow, pace), daemon=True).start()

    def _state(self, flow: Flow) -> FlowState:
        return self._destination.state.flow(flow.signal, flow.tenant)

    def _may_go(self, flow: Flow, pace: _Pace) -> bool:
        if self._state(flow).taken_at > pace.backoff.failed_at:
            pace.backoff.reset()
        return not (pace.backoff.seconds_left() or self._state(flow).seconds_held())

    def _take_turn(self, flow: Flow, pace: _Pace) -> None:
        try:
            ends_at = pace.turn_at + _TURN_SECONDS
            while self._may_go(flow, pace) and (len(self._paces) <= _FLOWS_AT_ONCE or time.monotonic() < ends_at):
                configured = self._destination.settings.max_batch_size
                max_bytes = self._state(flow).batch_size(configured) if pace.merged > 1 else configured
                if not (entries := self._store.due(flow, max_bytes, max(pace.merged, pace.apart))):
                    break
                if pace.merged > 1 and len(entries) > 1:
                    self._send_merged(flow, entries, pace)
                else:
                    self._send_apart(flow, entries, pace)
        except QueueUnavailableError as error:
            log.warning("%s", error)
            pace.backoff.fail()
        except Exception:
            log.exception("data for '%s' could not be sent again", flow.destination)
            pace.backoff.fail()
        finally:
            pace.is_running = False

    def _send_merged(self, flow: Flow, entries: Sequence[Entry], pace: _Pace) -> None:
        records, unmaskable = self._destination.masked([entry.record for entry in entries])
        if records and (result := self._destination.attempt(records)).handling != TAKEN:
            pace.merged = max(1, len(entries) // 4)
            if not result.handling.blames_data:
                self._state(flow).hold(result.delay)
                pace.backoff.fail()
            return
        if any(entry.tried_at for entry in entries):
            self._state(flow).relented_at = time.time()
        self._store.store(flow.destination, unmaskable, replacing=entries)
        pace.merged = min(_MAX_MERGED, 2 * len(entries))

    def _send_apart(self, flow: Flow, entries: Sequence[Entry], pace: _Pace) -> None:
        retries = [Retry(self._destination, entry) for entry in entries]
        # The pool's threads would keep `spanguard queue retry` from ending while a destination hangs.
        run_each = self._senders.map if len(retries) > 1 else map
        left = [entry for each in run_each(Retry.run, retries) for entry in each]
        self._store.store(flow.destination, left, replacing=entries)
        if any(retry.destination_failed for retry in retries):
            pace.backoff.fail()
            pace.merged, pace.apart = 1, max(1, pace.apart // 2)
        elif left:
            pace.merged, pace.apart = 1, min(_MAX_APART, 2 * pace.apart)
        else:
            pace.merged, pace.apart = 2 * len(entries), 1
