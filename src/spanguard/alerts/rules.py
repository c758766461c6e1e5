"""When each alert's webhook is called. What is still to be told is in the store, so it outlasts a restart."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from spanguard.alerts.webhooks import WebhookRequest, message
from spanguard.common.json_type import Json
from spanguard.config.console import AlertSettings
from spanguard.store.records import SEVERITY_RANKS, NewFinding, WaitingFindings
from spanguard.store.store import Store

log = logging.getLogger(__name__)

_SCOPE = ("service", "policy", "guard")
_SHOWN = (*_SCOPE, "evaluator", "status", "severity", "type", "target", "tool", "evidence", "trace_id")
_LOOK_EVERY = 5.0  # at failure rates, and at findings that a mute holds back
_FIRST_RETRY, _LAST_RETRY = 2.0, 300.0


@dataclass
class _Progress:
    """One alert's message on its way, and when it may try the next."""

    next_try: float = 0.0
    failures: int = 0
    request: WebhookRequest | None = None
    told: Sequence[WaitingFindings] = ()  # what `request` carries


class Alerter:
    """The sender of all alerts. One thread at a time calls its methods."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._progress: dict[str, _Progress] = {}
        self._alerts: Mapping[str, AlertSettings] | None = None

    def route(self, alerts: Mapping[str, AlertSettings], found: Sequence[NewFinding]) -> None:
        """Adds each new finding to the backlogs of the alerts that must tell of it."""
        now = time.time()
        mutes = self._store.alerts.mutes(now) if alerts and found else []
        for name, alert in alerts.items():
            if alert.failure_rate is None:
                grave = SEVERITY_RANKS[SEVERITY_RANKS.index(alert.severity) :]
                for each in found:
                    if each.item.severity in grave and each.mark != "false_alarm":
                        subject = {"service": each.service, "policy": each.item.policy, "guard": each.item.guard}
                        if _watches(alert, subject) and not _is_muted(mutes, subject):
                            self._store.alerts.add_to_backlog(name, each, now)

    def tick(self, alerts: Mapping[str, AlertSettings], console_url: str, now: float) -> None:
        """Starts what is due and collects what has ended. It never waits for a webhook."""
        if alerts != self._alerts:  # at the start and after a reload
            self._store.alerts.keep_backlogs([name for name, alert in alerts.items() if alert.failure_rate is None])
            self._progress = {name: progress for name, progress in self._progress.items() if name in alerts}
            self._alerts = alerts
        for name, alert in alerts.items():
            progress = self._progress.setdefault(name, _Progress())
            if progress.request:
                self._collect(name, progress, progress.request, now)
            elif now >= progress.next_try and now >= (self._store.alerts.state(name).sent_at or 0) + alert.min_interval:
                if alert.failure_rate is None:
                    groups = self._backlog(name, alert, progress, now)
                else:
                    groups = self._high_rates(alert, alert.failure_rate, now)
                    progress.told, progress.next_try = (), now + _LOOK_EVERY
                if groups:
                    progress.request = WebhookRequest(alert, message(name, alert, groups, console_url, now))
                    progress.request.start()

    def close(self) -> None:
        """Gives messages on their way a moment, so that the next start does not send them again."""
        for name, progress in self._progress.items():
            if progress.request:
                progress.request.join(1.0)
                self._collect(name, progress, progress.request, time.time())

    def _backlog(self, name: str, alert: AlertSettings, progress: _Progress, now: float) -> list[Json]:
        """What is due. Findings that were waiting when a mute began go on waiting until it ends."""
        waiting = self._store.alerts.backlog(name)
        if withdrawn := [each for each in waiting if not each.example]:
            self._store.alerts.drop_from_backlog(name, withdrawn)
        mutes = self._store.alerts.mutes(now) if waiting else []
        due = [(each, each.example) for each in waiting if each.example and not _is_muted(mutes, each.example)]
        if waiting and not due:
            progress.next_try = now + _LOOK_EVERY
        if not due or now < min(each.since for each, _ in due) + alert.group_wait:
            return []
        progress.told = [each for each, _ in due]
        return [
            {key: example[key] for key in _SHOWN}
            | {"count": each.count, "finding": example["id"], "since": each.first_at}
            for each, example in due
        ]

    def _high_rates(self, alert: AlertSettings, limit: float, now: float) -> list[Json]:
        mutes = self._store.alerts.mutes(now)
        return [
            group | {"failure_rate": group["failed"] / group["checks"]}
            for group in self._store.alerts.recent_failures(now - alert.window - 60)
            if group["checks"] >= alert.min_checks and group["failed"] / group["checks"] >= limit
            if _watches(alert, group) and not _is_muted(mutes, group)
        ]

    def _collect(self, name: str, progress: _Progress, request: WebhookRequest, now: float) -> None:
        if request.is_alive():
            return
        self._store.alerts.record_attempt(name, progress.told, request.problem, now)
        progress.request = None
        progress.failures = progress.failures + 1 if request.problem else 0
        if request.problem:
            wait = max(min(_FIRST_RETRY * 2 ** min(progress.failures - 1, 10), _LAST_RETRY), request.retry_after)
            progress.next_try = now + wait
            log.warning("Alert %s was not delivered: %s; trying again in %.0f s", name, request.problem, wait)


def alert_states(store: Store, alerts: Mapping[str, AlertSettings], now: float) -> list[Json]:
    """Each alert's trigger and how its webhook fares. The URL is left out, as it is a credential."""
    mutes = store.alerts.mutes(now)
    states = []
    for name, alert in alerts.items():
        state, backlog = store.alerts.state(name), store.alerts.backlog(name)
        states.append(
            {
                "name": name,
                **alert.model_dump(exclude={"webhook", "headers"}),
                "sent_at": state.sent_at and int(state.sent_at),
                "problem": state.problem,
                "waiting": sum(each.count for each in backlog),
                "held_by_mute": sum(each.count for each in backlog if each.example and _is_muted(mutes, each.example)),
            }
        )
    return states


def _watches(alert: AlertSettings, subject: Json) -> bool:
    return all(fnmatchcase(subject[name], getattr(alert, name)) for name in _SCOPE)


def _is_muted(mutes: Sequence[Json], subject: Json) -> bool:
    return any(all(mute[name] in ("", subject[name]) for name in _SCOPE) for mute in mutes)
