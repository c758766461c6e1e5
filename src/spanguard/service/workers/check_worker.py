"""The worker process that runs slow policies for the server's routes, each check in a thread."""

import io
import pickle
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from spanguard.api.lone_guards import LoneGuard, policy_builder
from spanguard.common.errors import NotFoundError, UsageError
from spanguard.common.user_code import is_loop_blocked
from spanguard.config.settings import Settings
from spanguard.evaluators.registry import is_user_code
from spanguard.guards.policy import Policy
from spanguard.guards.policy_set import PolicySet
from spanguard.model.verdict import Match, Verdict

HEARTBEAT_SECONDS = 0.2


class CheckJob(Struct):
    """One check, as it is sent to the worker."""

    id: int
    policy: str
    guard: LoneGuard | None  # to run in the place of the policy
    call: bytes  # a pickled Interaction
    shed: bool  # leave out the slow guards


class CheckReport(Struct):
    """What came of a check: a verdict, or the problem for which it could not be run."""

    id: int
    verdict: Verdict | None = None
    concealed: Sequence[Match] = ()
    to_mask: Sequence[Match] = ()
    problem: UsageError | None = None
    is_blocked: bool = False  # an async guard holds the event loop, and the checks that had begun on it

    @property
    def timed_out(self) -> bool:
        return self.verdict is not None and any(guard.error_type == "TimeoutError" for guard in self.verdict.guards)


class _PlainPickler(pickle.Pickler):
    """A guard may give a text of its own class, such as an enum, which the server must not import."""

    def reducer_override(self, value: Any) -> Any:
        return (str, (str.__str__(value),)) if isinstance(value, str) else NotImplemented


class CheckWorker:
    """All policies, built."""

    # A pickled CheckReport, or the id of a check that has started, or None as a heartbeat.
    report: Callable[[bytes | int | None], None]

    def __init__(self, settings: Settings, key: bytes) -> None:
        self._key = key
        self._building = threading.Lock()
        self._load(settings)

    def reload(self, settings: Settings) -> None:
        """Checks that are under way finish with the old policies."""
        previous = self._policies
        self._load(settings)
        previous.close()

    def _load(self, settings: Settings) -> None:
        policies = self._policies = PolicySet(settings, self._key)
        for index, guard in enumerate(settings.api.evaluators):
            if is_user_code(guard.evaluator):  # others are checked by the server, and built when they are asked for
                policies.guard_alone(guard, f"api.evaluators[{index}]")
        self._guard_alone = policy_builder(settings, policies, load=True)

    def start_heartbeat(self) -> None:
        """The beats stop while a guard holds the interpreter lock, which is how the server finds that out."""

        def beat() -> None:
            while True:
                self.report(None)
                time.sleep(HEARTBEAT_SECONDS)

        threading.Thread(target=beat, name="heartbeat", daemon=True).start()

    def begin(self, job: CheckJob) -> None:
        threading.Thread(target=self._run, args=(job,), name="check", daemon=True).start()

    def _run(self, job: CheckJob) -> None:
        self.report(job.id)
        try:
            outcome = self._policy(job).evaluate(pickle.loads(job.call), shed="slow" if job.shed else None)
        except UsageError as error:
            report = CheckReport(job.id, problem=error)
        else:
            report = CheckReport(job.id, outcome.verdicts[0], outcome.redactor.matches, outcome.to_mask)
            report.is_blocked = report.timed_out and is_loop_blocked()
        _PlainPickler(pickled := io.BytesIO()).dump(report)
        self.report(pickled.getvalue())

    def _policy(self, job: CheckJob) -> Policy:
        if job.guard:
            with self._building:
                return self._guard_alone(job.guard)
        if job.policy not in self._policies.policies:
            raise NotFoundError(f"the policy '{job.policy}' has just been removed")
        return self._policies.policies[job.policy]
