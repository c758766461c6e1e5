"""All policies of one config."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import get_args

from msgspec import structs

from spanguard.common.errors import UsageError, located
from spanguard.config.policies import MAX_NAME_LENGTH, GuardSettings, PolicySettings
from spanguard.config.settings import Settings
from spanguard.evaluators.base import Environment
from spanguard.guards.build_context import BuildContext
from spanguard.guards.fingerprints import Fingerprinter, load_key
from spanguard.guards.matching import sample_point
from spanguard.guards.policy import Policy
from spanguard.guards.prefilter import Prefilter
from spanguard.guards.runner import Plan, run_plans
from spanguard.masking.redactor import Redactor
from spanguard.model.interaction import Interaction, Kind
from spanguard.model.verdict import Lane, Outcome

_CRASHED = "SetAside"  # the error type that users' queries and stored findings know


class PolicySet:
    """The policies of a config. With `lane="fast"`, no slow evaluator is built and no user's code is imported."""

    def __init__(
        self,
        settings: Settings,
        fingerprint_key: bytes | None = None,
        *,
        lane: Lane | None = None,
        count_placeholders: bool = False,
    ) -> None:
        environment = Environment(
            judges=settings.judges,
            base_dir=settings.base_dir,
            prices=settings.prices,
            count_placeholders=count_placeholders,
        )
        fingerprinter = Fingerprinter(fingerprint_key or load_key(settings))
        self._build = BuildContext(environment, fingerprinter, settings.results, lane != "fast", settings.unconcealing)
        with located(settings.source):
            if not all(0 < len(name) <= MAX_NAME_LENGTH for name in settings.policies):
                raise UsageError(f"policies: a name has 1 to {MAX_NAME_LENGTH} characters")
            self.policies: Mapping[str, Policy] = {
                name: Policy(name, policy, self._build) for name, policy in settings.policies.items()
            }
        self._build.prefilter.compile()
        active = [policy for policy in self.policies.values() if policy.guards]
        self.kinds: set[Kind] = {kind for policy in active for kind in policy.kinds}
        self.has_slow = any(policy.lane == "slow" for policy in active)
        timeouts = [guard.timeout for policy in active for guard in policy.guards if guard.is_interruptible]
        self.user_code_timeout = max(timeouts, default=0.0)  # the longest, or 0 if none is loaded
        self._by_kind = {kind: [policy for policy in active if kind in policy.kinds] for kind in get_args(Kind)}
        # Where no policy of a kind matches or samples, every call of that kind gets the same ones.
        self._always = {
            (kind, each_lane): _plan(policies, each_lane, 0.0)
            for kind, policies in self._by_kind.items()
            for each_lane in (None, *get_args(Lane))
            if not any(policy.matches or policy.samples for policy in policies)
        }

    def evaluate(
        self, interactions: Iterable[Interaction], *, lane: Lane | None = None, shed_before_ns: int = 0
    ) -> list[Outcome]:
        """Matches, samples and runs the lane's policies. The lane's guards skip calls that arrived too long ago."""
        outcomes = run_plans(self._planned(interactions, lane, shed_before_ns), self._build)
        reported = [_reported(outcome) if outcome.interaction.is_supplement else outcome for outcome in outcomes]
        return list(filter(None, reported))

    def evaluate_with(self, work: Iterable[tuple[Interaction, Sequence[Policy]]]) -> list[Outcome]:
        """Runs on each call the policies given with it, whatever they match and sample."""
        return run_plans(((call, Plan(policies, policies)) for call, policies in work), self._build)

    def matching(self, call: Interaction) -> list[Policy]:
        return [policy for policy in self._by_kind[call.kind] if policy.matches is None or policy.matches(call)]

    def undecided(self, interactions: Iterable[Interaction], *, lane: Lane | None, message: str) -> list[Outcome]:
        """ERROR verdicts for calls that must not be run again, such as ones that crashed a worker."""
        return [
            Outcome(call, [it.undecided(message, _CRASHED) for it in plan.policies], Redactor(), (), plan.unchecked)
            for call, plan in self._planned(interactions, lane)
        ]

    def guard_alone(self, guard: GuardSettings, where: str, *, load: bool = True) -> Policy:
        """A policy of one further guard, which shares this set's models, judges and budgets."""
        build = replace(self._build, load_slow=load, prefilter=Prefilter())
        policy = Policy(guard.label, PolicySettings(guards=[guard]), build, where)
        build.prefilter.compile()
        return policy

    def unconcealing(self) -> frozenset[str]:
        """The slow evaluators that are built here and conceal no matches."""
        built = [each for policy in self.policies.values() for guard in policy.guards for each in guard.evaluators]
        slow = {each.slug for each in built if each.evaluator.lane == "slow"}
        return frozenset(slow - {each.slug for each in built if each.evaluator.conceals})

    def close(self) -> None:
        """Lets idle threads end. It does not wait, and checks that are under way still finish."""
        self._build.close()

    def _planned(
        self, interactions: Iterable[Interaction], lane: Lane | None, shed_before_ns: int = 0
    ) -> list[tuple[Interaction, Plan]]:
        """The calls that this lane reports on. The fast lane also counts LLM calls that no policy runs on."""
        planned = []
        for call in interactions:
            if (plan := self._always.get((call.kind, lane))) is None:
                matching = self.matching(call)
                plan = _plan(matching, lane, sample_point(call) if any(it.samples for it in matching) else 0.0)
            if call.judged_in:
                had = [it for name in call.judged_in for it in self.matching(structs.replace(call, service=name))]
                plan = structs.replace(plan, policies=[it for it in plan.policies if it not in had])
            if call.span and call.span.arrival_ns < shed_before_ns:
                plan = structs.replace(plan, shed=lane or "fast")
            if plan.policies or (lane != "slow" and call.kind == "llm"):
                planned.append((call, plan))
        return planned


def _plan(matching: Sequence[Policy], lane: Lane | None, point: float) -> Plan:
    sampled = [policy for policy in matching if point < policy.settings.sample]
    if not sampled:
        return Plan((), (), "sampled_out" if matching else "no_policy")
    return Plan([policy for policy in sampled if lane in (None, policy.lane)], matching, sample_point=point)


def _reported(supplement: Outcome) -> Outcome | None:
    """A supplement is no call, so it has verdicts only if it failed or could not be checked. Its tokens count."""
    call = supplement.interaction
    if any(each.status in ("FAILED", "ERROR") or each.skip_reason == "overload" for each in supplement.verdicts):
        return supplement
    return Outcome(call, (), supplement.redactor) if call.input_tokens or call.output_tokens else None
