"""The runner, the one driver of policies: first all guards match, then one redactor makes their findings."""

from collections.abc import Iterable, Sequence
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from spanguard.guards.assessment import Assessment, skipped
from spanguard.guards.build_context import BuildContext
from spanguard.guards.call_context import CallContext
from spanguard.guards.evidence import Evidence
from spanguard.guards.guard import Guard, Pending
from spanguard.guards.prefilter import Prefilter
from spanguard.masking.redactor import Redactor
from spanguard.model.interaction import Interaction
from spanguard.model.verdict import GuardVerdict, Lane, Match, Outcome, Verdict

if TYPE_CHECKING:
    from spanguard.guards.policy import Policy

_NO_SCANNERS = Prefilter()


class Plan(Struct, frozen=True):
    """What is to be done with a call."""

    policies: Sequence["Policy"]  # to run
    matching: Sequence["Policy"]  # all that apply to it in either lane, since what their guards match is hidden
    unchecked: Literal["", "no_policy", "sampled_out"] = ""
    sample_point: float = -1.0  # guards whose rate is above it run
    shed: Lane | None = None  # the quickest lane whose work is left out
    on_input: Verdict | None = None  # the one policy's verdict from before the call had output


def run_plans(work: Iterable[tuple[Interaction, Plan]], build: BuildContext, *, evidence: bool = True) -> list[Outcome]:
    """An outcome for each call. Without `evidence`, verdicts have no findings and are unmasked, so must not be shown.

    All calls are taken one guard at a time. Slow guards then overlap even where they run in order, and a fast guard's
    code and automata stay in the CPU's cache.
    """
    outcomes: list[Outcome] = []
    unsettled: list[tuple[Outcome, CallContext, Plan, list[_PolicyRun]]] = []
    active: list[_PolicyRun] = []
    for call, plan in work:
        if not plan.policies:
            outcomes.append(Outcome(call, (), Redactor(call), unchecked=plan.unchecked))
            continue
        since = perf_counter()
        context = CallContext(call, _NO_SCANNERS if plan.shed == "fast" else build.prefilter)
        spent_ms = (perf_counter() - since) * 1000
        passed = [it.passed(spent_ms) for it in plan.policies if it.finds_nothing(context, plan.sample_point)]
        outcomes.append(outcome := Outcome(call, passed, Redactor(call, partial(_concealed, plan, context))))
        if plan.shed or len(passed) < len(plan.policies):
            runs = [_PolicyRun(policy, context, plan, spent_ms) for policy in plan.policies]
            unsettled.append((outcome, context, plan, runs))
            active += runs
    while active:
        active = [run for run in active if run.advance()]
    for outcome, context, plan, runs in unsettled:
        outcome.redactor = _redactor(context, plan, build)
        maker = Evidence(context.passages, outcome.redactor, build.fingerprinter) if evidence else None
        outcome.verdicts = [run.verdict(maker) for run in runs]
        outcome.to_mask = [match for run in runs for match in run.to_mask()]
    return outcomes


def _redactor(context: CallContext, plan: Plan, build: BuildContext) -> Redactor:
    """A call may repeat a value that only the words of another step give away."""
    call, matches = context.call, partial(_concealed, plan, context)
    has_steps = call.steps and (call.is_supplement or call.earlier_steps())
    redactor = Redactor(call, matches, partial(_of_steps, call, plan, build) if has_steps else None)
    redactor.is_complete = not _has_unknown_matches(context, plan)
    if call.is_supplement and plan.shed != "fast" and (steps := redactor.of_steps):  # it is a part of one of them
        redactor = redactor.also(steps.matches)
        redactor.is_complete &= steps.is_complete
    return redactor


def _of_steps(call: Interaction, plan: Plan, build: BuildContext) -> Redactor:
    return _redactor(CallContext(call.only_in_steps(), build.prefilter), plan, build)


def _concealed(plan: Plan, context: CallContext) -> list[Match]:
    """A guard may have been skipped, have read only the new turn, or belong to the other lane."""
    if plan.shed == "fast":
        return []
    return [match for policy in plan.matching for each in policy.concealing for match in each.concealed(context)]


def _has_unknown_matches(context: CallContext, plan: Plan) -> bool:
    """Nothing waits for a slow guard merely to learn what to hide."""
    return any(
        plan.sample_point < min(policy.settings.sample, guard.settings.sample) and guard.has_unknown_matches(context)
        for policy in plan.matching
        for guard in policy.slow_guards
    )


class _PolicyRun:
    """One policy's guards on one call."""

    def __init__(self, policy: "Policy", context: CallContext, plan: Plan, spent_ms: float) -> None:
        self._policy, self._context, self._plan, self._spent_ms = policy, context, plan, spent_ms
        self._started: list[Pending] = []
        self._assessments: list[Assessment] = []

    def advance(self) -> bool:
        """Starts the next guard, or waits for those that were started. False when all have ended."""
        policy, started = self._policy, self._started
        guards, position = policy.guards, len(started)
        if policy.in_order or position == len(guards):
            self._assessments += [guards[at].finish(started[at]) for at in range(len(self._assessments), position)]
        if position == len(guards):
            return False
        since, guard, plan = perf_counter(), guards[position], self._plan
        if policy.in_order and position and self._stops_after(guards[position - 1], self._assessments[-1].verdict):
            started += [Assessment(skipped(it.settings, "earlier_failure", unread=False)) for it in guards[position:]]
        elif plan.sample_point >= guard.settings.sample:
            started.append(Assessment(skipped(guard.settings, "sampled_out", unread=False)))
        elif plan.on_input and _still_holds(plan.on_input.guards[position], guard):
            started.append(Assessment(plan.on_input.guards[position]))
        else:
            started.append(guard.begin(self._context, shed=plan.shed))
        self._spent_ms += (perf_counter() - since) * 1000
        return True

    def to_mask(self) -> list[Match]:
        return [match for each in self._assessments for match in each.to_mask]

    def verdict(self, evidence: Evidence | None) -> Verdict:
        policy, assessments = self._policy, self._assessments
        if assessments and all(each.clean for each in assessments):
            return policy.passed(self._spent_ms, [each.verdict for each in assessments])
        verdicts = [
            evidence.verdict(each, high_risk=guard.settings.high_risk) if evidence else each.verdict
            for guard, each in zip(policy.guards, assessments, strict=True)
        ]
        durations = [verdict.duration_ms for verdict in verdicts]
        waited_ms = sum(durations) if policy.in_order else max(durations, default=0)
        return policy.add_up(verdicts, max(self._spent_ms, waited_ms), has_masks=bool(self.to_mask()))

    def _stops_after(self, guard: Guard, verdict: GuardVerdict) -> bool:
        # A guard that only watches or masks must not keep one that blocks from running.
        is_blocking = verdict.status == "FAILED" and verdict.blocks and not verdict.masks
        return is_blocking and (guard.settings.high_risk or self._policy.settings.fail_when == "any")


def _still_holds(verdict: GuardVerdict, guard: Guard) -> bool:
    """Whether a slow guard's verdict on the input can be kept. A result can bring the context that it lacked."""
    if guard.lane == "fast" or guard.settings.mask or any(each.evaluator.conceals for each in guard.evaluators):
        return False
    return guard.reads_only_input and verdict.status != "SKIPPED" and not verdict.partial
