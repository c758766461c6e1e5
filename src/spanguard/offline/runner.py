"""The chosen policies of a config, and what they conclude about a row."""

import itertools
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from spanguard import __version__
from spanguard.common.errors import UsageError, did_you_mean
from spanguard.config.loader import load_settings
from spanguard.config.settings import Settings
from spanguard.config.validation import validated
from spanguard.evaluators.base import Scanner
from spanguard.evaluators.registry import is_user_code
from spanguard.guards.fingerprints import load_key
from spanguard.guards.guard import Guard
from spanguard.guards.policy import Policy
from spanguard.guards.policy_set import PolicySet
from spanguard.model.interaction import Interaction, Message
from spanguard.model.verdict import STATUS_ORDER, Outcome
from spanguard.offline.results import GuardResult, RowResult, detail_of, worst

Config = str | os.PathLike[str] | Mapping[str, Any] | Settings | None

THRESHOLD_OPTIONS = ("threshold", "probability_threshold")
_PLACES = frozenset({"file", "path", "url", "model", "embedder"})  # words in the names of options
_LOWEST_THRESHOLD = 0.01


def settings_from(config: Config) -> Settings:
    if isinstance(config, Settings):
        return config
    if isinstance(config, Mapping):
        return validated(Settings, config)
    return load_settings(None if config is None else Path(config))


class RowRunner:
    """Runs one policy of a config, or all of them, on the calls of rows."""

    def __init__(self, settings: Settings, name: str | None, *, placeholders: bool) -> None:
        if name is not None:
            if name not in settings.policies:
                raise UsageError(f"there is no policy '{name}'{did_you_mean(name, settings.policies)}")
            settings = settings.model_copy(update={"policies": {name: settings.policies[name]}})
        self.settings, self._placeholders = settings, placeholders
        self._set = PolicySet(settings, count_placeholders=placeholders)
        self.policies = [policy for policy in self._set.policies.values() if policy.guards]
        if not self.policies:
            raise UsageError("no policy has a guard that is enabled")
        self.kinds = self._set.kinds
        self.versions = {policy.name: policy.version for policy in self.policies}
        self.is_slow = any(policy.uses_threads for policy in self.policies)
        self.guards = {self.name_of(p.name, guard.name): guard for p in self.policies for guard in p.guards}
        self._lowered: dict[str, Policy] = {}  # by guard, the same with the lowest threshold
        self._clean: dict[tuple[str, ...], RowResult] = {}  # shared by all rows in which these policies find nothing

    def name_of(self, policy: str, guard: str) -> str:
        return f"{policy}/{guard}" if len(self.policies) > 1 else guard

    def score_below_thresholds(self) -> None:
        """A scanner scores 0 for what stays under its threshold, which would hide half of a sweep."""
        for name, guard in self.guards.items():
            if (option := threshold_option(guard)) and _is_scanner(guard) and not guard.settings.escalate:
                self._lowered[name] = self._alone(name, options=guard.settings.options | {option: _LOWEST_THRESHOLD})

    def describe(self) -> str:
        """All in the config that a result depends on."""
        settings = self.settings
        judges = {name: judge.model_dump(mode="json") for name, judge in settings.judges.items()}
        allows = any(guard.settings.allow_fingerprints for guard in self.guards.values())
        guards = [guard.settings.model_dump() for guard in self.guards.values()]
        key = load_key(settings) if allows else None
        parts = [self.versions, self._placeholders, guards, judges, settings.prices, list(self._lowered), key]
        return json.dumps([__version__, str(settings.base_dir.resolve()), *parts], default=repr)

    def depends_on_config_alone(self) -> bool:
        """False if a guard runs users' code, or reads a file or a service, any of which may change unseen."""
        checks = [it for guard in self.guards.values() for it in (guard.settings, guard.settings.escalate) if it]
        names_a_place = any(not _PLACES.isdisjoint(key.split("_")) for check in checks for key in check.options)
        return not (names_a_place or any(is_user_code(check.evaluator) for check in checks))

    def matching(self, call: Interaction) -> list[Policy]:
        return self._set.matching(call)

    def evaluate(self, calls: Sequence[Interaction], *, recorded: bool = False) -> list[Outcome]:
        """A recorded call meets the policies that match it. A dataset's row meets all."""
        return self._set.evaluate_with((call, self.matching(call) if recorded else self.policies) for call in calls)

    def findings_in(self, text: str) -> set[str]:
        """The fingerprints of what would fail a call that had this text in a message's metadata."""
        call = Interaction(input=[Message("user", extra=text)], output=[Message("assistant", extra=text)])
        guards = [guard for policy in self._scanners for guard in policy.run(call).guards if guard.status == "FAILED"]
        return {finding.fingerprint for guard in guards for finding in guard.findings if not finding.noted}

    @cached_property
    def _scanners(self) -> list[Policy]:
        """Policies without the guards that cannot scan such a text, and without the judges that scanners ask."""
        scanners = {name: guard for name, guard in self.guards.items() if _is_scanner(guard)}
        if len(scanners) == len(self.guards) and not any(guard.settings.escalate for guard in scanners.values()):
            return self.policies
        return [self._alone(name, escalate=None) for name in scanners]

    def _alone(self, name: str, **changes: Any) -> Policy:
        """A policy of one of the guards, with these settings changed."""
        return self._set.guard_alone(self.guards[name].settings.model_copy(update=changes), name)

    def result_of(self, outcomes: Sequence[Outcome]) -> RowResult:
        """The result of a row with these calls. For each guard and policy it is the worst of them."""
        if len(outcomes) == 1:
            return self._result_of_call(outcomes[0])
        outcomes = [it for it in outcomes if not _has_nothing_to_judge(it)] or outcomes[-1:]
        turns = [_turn_number(it.interaction) for it in outcomes]
        has_turns = max(turns) > 1
        results = list(map(self._result_of_call, outcomes))
        guards: dict[str, GuardResult] = {}
        for turn, result in zip(turns, results, strict=True):
            for name, guard in result.guards.items():
                if name not in guards or _rank(guard) > _rank(guards[name]):
                    detail = f"{guard.detail} (turn {turn})" if guard.detail and has_turns else guard.detail
                    guards[name] = replace(guard, detail=detail)
        policies = {name: worst(it.policies[name] for it in results) for name in results[0].policies}
        return RowResult(worst(policies.values()), guards, policies, partial=any(it.partial for it in results))

    def _result_of_call(self, outcome: Outcome) -> RowResult:
        verdicts = outcome.verdicts
        if not verdicts:
            return RowResult("SKIPPED", problem="no policy matches this call")
        clean = tuple([verdict.policy for verdict in verdicts if verdict.clean and not verdict.partial])
        is_clean = len(clean) == len(verdicts) and not self._lowered
        if is_clean and clean in self._clean:
            return self._clean[clean]
        policies = {verdict.policy: verdict.status for verdict in verdicts}
        guards = {guard.name: guard for guard in self._guard_results(outcome)}
        is_cut = any(guard.cut_short for verdict in verdicts for guard in verdict.guards)
        result = RowResult(worst(policies.values()), guards, policies, partial=is_cut)
        if is_clean:
            self._clean[clean] = result
        return result

    def _guard_results(self, outcome: Outcome) -> Iterator[GuardResult]:
        for verdict in outcome.verdicts:
            for guard in verdict.guards:
                name, score = self.name_of(verdict.policy, guard.name), guard.score
                if guard.status == "PASSED" and name in self._lowered:
                    score = self._lowered[name].run(outcome.interaction).guards[0].score
                yield GuardResult(name, guard.status, score, detail_of(guard), guard.unread)

    def close(self) -> None:
        self._set.close()


def _is_scanner(guard: Guard) -> bool:
    return isinstance(guard.evaluators[0].evaluator, Scanner)


def _has_nothing_to_judge(outcome: Outcome) -> bool:
    """Whether it is a turn that lacks what the guards compare, as all but the last lack the reference."""
    reasons = {it.skip_reason.partition(":")[0] for verdict in outcome.verdicts for it in verdict.guards if it.unread}
    statuses = {verdict.status for verdict in outcome.verdicts}
    return "SKIPPED" in statuses and statuses <= {"SKIPPED", "PASSED"} and reasons <= {"missing_field"}


def _turn_number(call: Interaction) -> int:
    return 1 + [role for role, _ in itertools.groupby(message.role for message in call.input)].count("assistant")


def _rank(guard: GuardResult) -> tuple[int, float]:
    is_idle = guard.status == "SKIPPED" and not guard.unread
    return -1 if is_idle else STATUS_ORDER[guard.status], guard.score or 0.0


def threshold_option(guard: Guard) -> str | None:
    declared = type(guard.evaluators[0].evaluator).Options.model_fields
    return next((name for name in THRESHOLD_OPTIONS if name in declared), None)
