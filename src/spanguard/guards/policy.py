"""A policy: its guards, and what their verdicts add up to."""

import hashlib
import json
import operator
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial, reduce
from types import CodeType, FunctionType

from spanguard.config.policies import PolicySettings
from spanguard.guards.assessment import errored
from spanguard.guards.build_context import BuildContext
from spanguard.guards.call_context import CallContext
from spanguard.guards.guard import Guard
from spanguard.guards.matching import matcher
from spanguard.guards.runner import Plan, run_plans
from spanguard.model.interaction import Interaction, Kind
from spanguard.model.verdict import SEVERITY_ORDER, GuardVerdict, Lane, Outcome, Status, Verdict

_QUICK_SCAN, _QUICK_PARSE = 16 << 10, 1 << 10


class Policy:
    """Named guards, with the rules by which they fail or block together."""

    def __init__(self, name: str, settings: PolicySettings, build: BuildContext, where: str = "") -> None:
        self.name = name
        self.settings = settings
        self.build = build
        self.guards = [
            Guard(guard, build, where or f"policies.{name}.guards[{index}]")
            for index, guard in enumerate(settings.guards)
            if guard.enabled
        ]
        self.slow_guards = [guard for guard in self.guards if guard.lane == "slow"]
        self.lane: Lane = "slow" if self.slow_guards else "fast"
        self.uses_threads = any(guard.uses_threads for guard in self.guards)
        self.in_order = settings.run == "in_order"
        self.kinds: frozenset[Kind] = frozenset(settings.match.kind or ["llm"])
        self.matches = matcher(settings.match)
        self._least_sample = min((guard.settings.sample for guard in self.guards), default=1.0)
        self.samples = min(settings.sample, self._least_sample) < 1
        evaluators = [each for guard in self.guards for each in guard.evaluators]
        self.concealing = [each for each in evaluators if each.evaluator.conceals]
        described = [settings.model_dump(exclude_defaults=True), [guard.evaluator_versions for guard in self.guards]]
        self.version = hashlib.sha256(json.dumps(described, default=_described).encode()).hexdigest()[:12]

        self._high_risk = {guard.name for guard in self.guards if guard.settings.high_risk}
        self._bits = reduce(operator.or_, (guard.bit for guard in self.guards), 0)
        self._quick_size = _QUICK_SCAN if all(guard.bit for guard in self.guards) else _QUICK_PARSE
        clean = [guard.clean.verdict for guard in self.guards if guard.clean]
        self._clean = tuple(clean) if len(clean) == len(self.guards) else ()

    def evaluate(self, call: Interaction, *, shed: Lane | None = None, on_input: Verdict | None = None) -> Outcome:
        """Runs the guards on a call, whatever the policy matches and samples. It blocks, and is thread-safe.

        `on_input` is the verdict from before the call had output. Slow guards that read no output keep their part.
        """
        return run_plans([(call, Plan([self], [self], shed=shed, on_input=on_input))], self.build)[0]

    def preview(self, call: Interaction, on_input: Verdict | None) -> Outcome:
        """What the fast guards make of an unfinished call. It has no evidence, and is not for showing."""
        return run_plans([(call, Plan([self], [self], shed="slow", on_input=on_input))], self.build, evidence=False)[0]

    def run(self, call: Interaction) -> Verdict:
        """The verdict of `evaluate`."""
        return self.evaluate(call).verdicts[0]

    def undecided(self, message: str, error_type: str) -> Verdict:
        """An ERROR verdict for a call that the policy could not be run on. `message` must not quote the call."""
        return self.add_up([errored(guard.settings, error_type, message).verdict for guard in self.guards], 0.0)

    def is_quick(self, size: int) -> bool:
        """Whether this much text can be evaluated on an event loop without holding it up."""
        return not self.uses_threads and size <= self._quick_size

    def finds_nothing(self, context: CallContext, sample_point: float) -> bool:
        """Whether the prefilter leaves no guard anything to do."""
        return bool(self._clean) and sample_point < self._least_sample and context.has_nothing_for(self._bits)

    def passed(self, duration_ms: float, guards: Sequence[GuardVerdict] = ()) -> Verdict:
        """The verdict on a call in which no guard found anything."""
        return Verdict(
            policy=self.name,
            version=self.version,
            status="PASSED",
            guards=self._clean or guards,
            duration_ms=duration_ms,
            clean=True,
        )

    def add_up(self, verdicts: Sequence[GuardVerdict], duration_ms: float, *, has_masks: bool = False) -> Verdict:
        statuses = {verdict.status for verdict in verdicts}
        unread = [verdict for verdict in verdicts if verdict.unread]
        failed = "FAILED" in statuses and self._fails(verdicts)
        status: Status = "PASSED"
        if failed:
            status = "FAILED"
        elif "ERROR" in statuses:
            status = "ERROR"
        elif unread or statuses <= {"SKIPPED"}:
            status = "SKIPPED"
        would_block = status != "PASSED" and (self.violated(verdicts) or self.unsure(verdicts))
        reasons = [verdict.skip_reason for verdict in unread or verdicts] or ["no_guards"]
        return Verdict(
            policy=self.name,
            version=self.version,
            status=status,
            guards=verdicts,
            duration_ms=duration_ms,
            severity=max((each.severity for each in verdicts), key=SEVERITY_ORDER.__getitem__) if failed else None,
            skip_reason=reasons[0] if status == "SKIPPED" else "",
            partial=any(verdict.partial for verdict in verdicts),
            would_block=would_block,
            would_mask=has_masks and not would_block,
        )

    def violated(self, verdicts: Sequence[GuardVerdict]) -> bool:
        """Whether the policy fails, and would also fail without the guards that only watch or mask."""
        return self._fails(verdicts) and self._fails([it for it in verdicts if it.blocks and not it.masks])

    def unsure(self, verdicts: Sequence[GuardVerdict]) -> bool:
        """Whether a blocking guard gave no answer, and `on_error` or `on_skip` says to block for that."""
        on_error, on_skip = self.settings.on_error, self.settings.on_skip
        return any(
            on_error == "block"
            if verdict.status == "ERROR"
            else verdict.unread and (on_skip == "block" if on_skip else verdict.skip_reason == "overload")
            for verdict in verdicts
            if verdict.blocks
        )

    def _fails(self, verdicts: Sequence[GuardVerdict]) -> bool:
        failed = {verdict.name for verdict in verdicts if verdict.status == "FAILED"}
        if self.settings.fail_when == "any" or not failed:
            return bool(failed)
        return not failed.isdisjoint(self._high_risk) or all(verdict.status != "PASSED" for verdict in verdicts)


def _described(value: object) -> object:
    """A value that JSON cannot hold, as it is in every process. Functions differ by code and bound values."""
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, value.co_consts]
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if isinstance(value, partial):
        return [value.func, _constants([*value.args, *value.keywords.values()])]
    if isinstance(value, FunctionType):
        bound = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        with suppress(ValueError):  # an enclosing variable that has no value yet
            bound += [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__qualname__, value.__code__, _constants(bound)]
    if callable(value):
        return [getattr(value, "__qualname__", type(value).__qualname__), getattr(value, "__code__", None)]
    return repr(value)


def _constants(values: Iterable[object]) -> list[object]:
    """Other objects may change while a guard runs, or show their address."""
    return [
        _constants(each) if isinstance(each, tuple) else each
        for each in values
        if isinstance(each, str | int | float | tuple | re.Pattern)
    ]
