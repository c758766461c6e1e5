"""A guard: its evaluators, and the threads and time limit under which they run."""

from functools import partial

from msgspec.structs import replace

from spanguard.common.errors import located
from spanguard.config.policies import Condition, EvaluatorSettings, GuardSettings
from spanguard.config.validation import validated
from spanguard.evaluators.registry import find_evaluator, is_user_code
from spanguard.guards.assessment import Assessment, errored, skipped
from spanguard.guards.bound_evaluator import BoundEvaluator
from spanguard.guards.build_context import BuildContext
from spanguard.guards.call_context import CallContext
from spanguard.guards.condition import effective_condition
from spanguard.guards.pool import Job, Pool
from spanguard.model.verdict import Lane

DEFAULT_TIMEOUT = 30.0

Pending = Assessment | Job[Assessment]


class Guard:
    """One evaluator, and perhaps a second that decides its uncertain cases."""

    def __init__(self, settings: GuardSettings, build: BuildContext, where: str) -> None:
        self.settings = settings
        self.name = settings.label
        self._lanes: set[Lane] = set()
        self._conceals_elsewhere = False  # an evaluator that is not built here may conceal its matches
        self.evaluator_versions: list[int] = []
        self.condition = effective_condition(settings.pass_when, Condition(field="pass", is_true=True))
        self._limits = [judge.timeout for judge in build.environment.judges.values()]
        self._first = self._bind(settings, build, where)
        self._second = self._bind(settings.escalate, build, f"{where}.escalate") if settings.escalate else None
        self.lane: Lane = "slow" if "slow" in self._lanes else "fast"
        self.evaluators = [each for each in (self._first, self._second) if each]  # those that are built
        self.reads_only_input = all(each.reads_only_input for each in self.evaluators)
        self.uses_threads = self.lane == "slow" or settings.timeout is not None
        # Longer than the limits of judges and remote evaluators, whose own errors say more.
        self.timeout = settings.timeout or max([DEFAULT_TIMEOUT, *(limit + 5 for limit in self._limits if limit)])
        self.is_interruptible = any(each.evaluator.interruptible for each in self.evaluators)
        self._pool: Pool[Assessment] = Pool(
            self.name, settings.concurrency, self.timeout, interrupt=self.is_interruptible
        )
        build.pools.add(self._pool)
        first = self._first
        self.bit = first.bit if first else 0
        # Fast evaluators take time in step with the text, so they need no thread unless given a limit.
        is_fast = first is not None and first.evaluator.lane == "fast"
        self._starts_directly = is_fast and (settings.timeout is None or self.lane == "slow")
        # The assessment of a whole call in which the prefilter saw nothing for this guard.
        self.clean = first.clean if first and first.bit else None
        if self.clean and self._is_uncertain(self.clean):
            self.clean = None

    def _bind(self, settings: EvaluatorSettings, build: BuildContext, where: str) -> BoundEvaluator | None:
        """Checks an evaluator's options and builds it, unless it is slow and this process runs no slow one."""
        if is_user_code(settings.evaluator) and not build.load_slow:
            self._lanes.add("slow")
            self._conceals_elsewhere |= settings.slug not in build.unconcealing
            return None
        with located(f"{where}.evaluator"):
            type = find_evaluator(settings.evaluator, build.environment.base_dir)
        options = validated(type.Options, settings.options, f"{where}.options")
        self.evaluator_versions.append(type.version)
        self._limits.append(getattr(options, "timeout", 0))
        is_built = build.load_slow or type.lane_for(options) == "fast"
        bound = BoundEvaluator(type, options, settings, self.settings, build, where) if is_built else None
        self._lanes.add(bound.evaluator.lane if bound else "slow")
        self._conceals_elsewhere |= type.conceals and not is_built
        if isinstance(settings, GuardSettings):
            self.condition = bound.condition if bound else effective_condition(settings.pass_when, type.pass_when)
        return bound

    def begin(self, context: CallContext, *, shed: Lane | None = None) -> Pending:
        """Starts to assess a call. `shed` names the quickest lane whose work is left out."""
        if shed == "fast":
            return self._shed()
        if self.clean and context.has_nothing_for(self.bit):
            return self.clean
        if self._starts_directly:
            found = _assess(self._first, context)
            if not self._is_uncertain(found):
                return found
            if not self.uses_threads:
                return self._escalate(context, found)
            return (
                _undecided(found, self._shed()) if shed else self._pool.submit(partial(self._escalate, context, found))
            )
        return self._shed() if shed and self.lane == "slow" else self._pool.submit(partial(self._decide, context))

    def finish(self, pending: Pending) -> Assessment:
        if isinstance(pending, Assessment):
            return pending
        try:
            return self._pool.wait(pending)
        except TimeoutError as error:
            found = errored(self.settings, "TimeoutError", str(error))
            found.verdict.duration_ms = self.timeout * 1000 if pending.started else 0.0
            return found

    def has_unknown_matches(self, context: CallContext) -> bool:
        """Whether it may conceal a value of the call that the redactor cannot be told of."""
        return self._conceals_elsewhere or any(each.has_unknown_matches(context) for each in self.evaluators)

    def _shed(self) -> Assessment:
        return Assessment(skipped(self.settings, "overload"))

    def _decide(self, context: CallContext) -> Assessment:
        found = _assess(self._first, context)
        return self._escalate(context, found) if self._is_uncertain(found) else found

    def _is_uncertain(self, found: Assessment) -> bool:
        escalate, score = self.settings.escalate, found.verdict.score
        return escalate is not None and score is not None and escalate.between[0] <= score <= escalate.between[1]

    def _escalate(self, context: CallContext, first: Assessment) -> Assessment:
        second = _assess(self._second, context)
        if second.verdict.status in ("SKIPPED", "ERROR"):
            return _undecided(first, second)
        # A judge fails a whole text. The first evaluator's places say more.
        is_placed = not second.failing or any(match.end for match in second.failing)
        return replace(
            second,
            verdict=replace(second.verdict, duration_ms=first.verdict.duration_ms + second.verdict.duration_ms),
            failing=second.failing if is_placed else first.uncertain or second.failing,
            noted=second.noted or first.noted,
            in_history=first.in_history,
            to_mask=[*(match for match in first.to_mask if match.passage.history), *second.to_mask],
            conceals=first.conceals or second.conceals,
            clean=False,
        )


def _assess(evaluator: BoundEvaluator | None, context: CallContext) -> Assessment:
    assert evaluator, "slow guards run only in a process that loads them"
    return evaluator.assess(context)


def _undecided(first: Assessment, second: Assessment) -> Assessment:
    """Without the second opinion, a failure stands and a pass does not."""
    if first.verdict.status == "FAILED":
        return replace(first, verdict=replace(first.verdict, partial=True, cut_short=True))
    verdict = replace(second.verdict, unread=second.verdict.status != "ERROR")
    return replace(first, verdict=verdict, may_quote=second.may_quote, clean=False)
