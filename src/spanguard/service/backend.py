"""What the console and the check routes see of the running proxy."""

import logging
import queue
import secrets
import threading
import time
from concurrent.futures import Future
from contextlib import suppress

from spanguard import metrics
from spanguard.api.lone_guards import LoneGuard
from spanguard.config.address import Address
from spanguard.config.settings import Settings
from spanguard.evaluators.registry import is_user_code
from spanguard.guards.fingerprints import load_key
from spanguard.guards.policy import Policy
from spanguard.guards.policy_set import PolicySet
from spanguard.model.health import Health
from spanguard.model.interaction import Interaction
from spanguard.model.verdict import Outcome
from spanguard.queue.base import QueueUnavailableError, is_over_capacity
from spanguard.service.monitoring import record_counts
from spanguard.service.pipeline import Pipeline, Role
from spanguard.service.workers.check_pool import CheckPool
from spanguard.service.workers.publishing import Publisher

log = logging.getLogger(__name__)

_RELOADED = ("policies", "results", "judges", "prices", "alerts")
_MAX_UNPUBLISHED_CHECKS = 2000


class ProxyState:
    """The running proxy's settings, policies and pipeline."""

    def __init__(self, settings: Settings, role: Role, addresses: dict[str, Address]) -> None:
        self.settings = settings
        self.addresses = addresses
        self.console_token = _console_token(settings)
        self._key = load_key(settings, create=True)
        # The pipeline comes first, so that its workers load while this process does.
        self.pipeline = Pipeline(
            settings, self._key, role, f"http://{addresses['console']}" if "console" in addresses else ""
        )
        self.policies = PolicySet(settings, self._key, lane="fast")
        self._check_pool = CheckPool(settings, self._key)
        if "http" in addresses and any(is_user_code(guard.evaluator) for guard in settings.api.evaluators):
            self._check_pool.start()  # only a worker can find out whether that code loads
        self._publisher = Publisher(settings, self._key, None)
        self._unpublished: queue.Queue[Outcome] = queue.Queue(_MAX_UNPUBLISHED_CHECKS)
        threading.Thread(target=self._keep_publishing, name="checks", daemon=True).start()

    def health(self) -> Health:
        return self.pipeline.health()

    def reload(self, written: Settings) -> list[str]:
        """Takes the policies of `written`. Returns the other keys that differ, which need a restart."""
        settings = self.settings.model_copy(update={key: getattr(written, key) for key in _RELOADED})
        policies = PolicySet(settings, self._key, lane="fast")
        self.pipeline.reload(settings, policies.has_slow)
        self._check_pool.reload(settings)
        self.settings, self.policies, self._publisher = settings, policies, Publisher(settings, self._key, None)
        return [key for key in Settings.model_fields if getattr(settings, key) != getattr(written, key)]

    def run_slow(self, policy: Policy, call: Interaction, guard: LoneGuard | None = None) -> Future[Outcome]:
        """Runs a slow policy in a worker. This process builds no slow evaluator."""
        return self._check_pool.submit(policy, call, guard)

    def publish(self, outcome: Outcome) -> None:
        """Reports an inline check as the lanes report spans. Its caller has the verdict and does not wait."""
        try:
            self._unpublished.put_nowait(outcome)
        except queue.Full:
            metrics.DROPPED.labels("checks", "traces", "overload").inc()

    def publish_pending(self, *taken: Outcome) -> None:
        outcomes = list(taken)
        with suppress(queue.Empty):
            for _ in range(_MAX_UNPUBLISHED_CHECKS):
                outcomes.append(self._unpublished.get_nowait())
        publication = self._publisher.prepare(outcomes)
        record_counts(publication.counts, "inline")
        try:
            if is_over_capacity(self.pipeline.queue):
                raise QueueUnavailableError("the queue is full")
            self.pipeline.queue.append(publication.records)
        except QueueUnavailableError as error:
            log.warning("inline checks are answered but not reported: %s", error)
            metrics.DROPPED.labels("checks", "traces", "overload").inc(len(outcomes))

    def _keep_publishing(self) -> None:
        while True:
            try:
                self.publish_pending(self._unpublished.get())
            except Exception:
                log.exception("inline checks could not be reported")
            time.sleep(0.05)


def _console_token(settings: Settings) -> str | None:
    if settings.console.token:
        return settings.console.token.get_secret_value()
    listen = settings.console.listen
    return secrets.token_urlsafe(24) if listen and not listen.is_loopback else None
