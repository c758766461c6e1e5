"""One guarded call: what is read before and after it, what is masked, and what the caller gets if it is blocked."""

import contextvars
import inspect
import logging
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from spanguard.common.user_code import wait_for
from spanguard.guards.decision import CheckResult, GuardError, ViolationError
from spanguard.guards.policy import Policy
from spanguard.inline.checks import evaluate_async
from spanguard.inline.masks import Masks, UnmaskableError
from spanguard.inline.spans import report
from spanguard.inline.values import Mapper
from spanguard.model.interaction import Interaction
from spanguard.model.verdict import Match, Outcome, Verdict

if TYPE_CHECKING:
    from spanguard.inline.incremental import IncrementalStream

log = logging.getLogger("spanguard")

OnFailure = str | Callable[[CheckResult], Any]


@dataclass(frozen=True)
class Rules:
    """A policy, and how an app enforces it."""

    policy: Policy
    on_failure: OnFailure | None = None
    mapper: Mapper | None = None
    restore: bool = False

    @property
    def stops_violations(self) -> bool:
        return self.on_failure not in ("log", "ignore")

    def fallback(self, blocked: CheckResult) -> Any:
        """What to give in the place of a blocked call's result, unless that is to raise."""
        value = self._chosen(blocked)
        return wait_for(value) if inspect.isawaitable(value) else value

    async def afallback(self, blocked: CheckResult) -> Any:
        value = self._chosen(blocked)
        return await value if inspect.isawaitable(value) else value

    def _chosen(self, blocked: CheckResult) -> Any:
        chosen, alternate = self.on_failure, self.policy.settings.alternate_response
        if callable(chosen):
            value = chosen(blocked)
            if isinstance(chosen, type) and isinstance(value, BaseException):
                raise value
            return value
        if chosen not in (None, "raise", "log", "ignore"):
            return blocked.response if chosen == "refusal" else chosen
        if chosen != "raise" and alternate is not None:
            return alternate
        raise (ViolationError if blocked.violated and self.stops_violations else GuardError)(blocked)


class GuardedCall(AbstractContextManager[Any]):
    """One call under a policy. Each check gives the result that stops the call, or else masks what may go on.

    As a context manager, it sees to it that a call which raises is reported too.
    """

    def __init__(self, rules: Rules, call: Interaction) -> None:
        self.rules, self.policy = rules, rules.policy
        self.call = call
        self.verdict: Verdict | None = None
        self.output: Any = None
        self.is_stream = False  # whether the caller expects chunks
        self.live: IncrementalStream | None = None  # if set, `output` becomes the chunks that it still holds
        self.masks = Masks(any_object=rules.mapper is not None)
        self._context = contextvars.copy_context()
        self._is_reported = False
        self._logged: list[str] = []

    def __exit__(self, error: object, *_: object) -> None:
        if error:
            self._report()

    @abstractmethod
    def _with_result(self, call: Interaction, result: Any) -> Interaction: ...

    @abstractmethod
    def _mask_input(self) -> None: ...

    def _mask_output(self) -> None:
        self.output = self.masks.restored(self.masks.masked(self.output, partial(self._with_result, Interaction())))

    def returned(self, result: Any) -> None:
        """Takes the result to check."""
        self.output, self.call = result, self._with_result(self.call, result)

    def ended(self, live: "IncrementalStream", whole: Any = None) -> None:
        """Takes a stream to check. `whole` is the result, if the stream ended with it."""
        streamed = live.messages()
        output = self._with_result(Interaction(), whole).output if whole else ()
        self.live, self.is_stream, self.call = live, True, replace(self.call, output=output or streamed)

    def check_input(self) -> CheckResult | None:
        return self._judge_input(self.policy.evaluate(self.call))

    async def acheck_input(self) -> CheckResult | None:
        return self._judge_input(await evaluate_async(self.policy, self.call))

    def check_output(self) -> CheckResult | None:
        return self._judge_output(self.policy.evaluate(self.call, on_input=self.verdict))

    async def acheck_output(self) -> CheckResult | None:
        return self._judge_output(await evaluate_async(self.policy, self.call, self.verdict))

    def add_masks(self, matches: Sequence[Match], outcome: Outcome) -> None:
        # What is let through when it is new is not masked as history either.
        if matches and (self.rules.stops_violations or any(it.settings.mask for it in self.policy.guards)):
            self.masks.add(matches, outcome.interaction)

    def _report(self) -> None:
        """Sends the last verdict as result spans, once, under the span that made the call."""
        if self.verdict and not self._is_reported:
            self._is_reported = True
            self._context.run(report, self.verdict, self.call, self.policy.build.results)

    def _judge_input(self, outcome: Outcome) -> CheckResult | None:
        verdict = self.verdict = outcome.verdicts[0]
        is_open = verdict.would_block and _needs_output(self.policy, verdict)
        blocked = None if is_open else self._blocked(verdict)
        if blocked is None:
            self.add_masks(outcome.to_mask, outcome)
            if self.rules.restore and self.masks:
                self.masks.allow_restoring(_users_own(self.policy, outcome))
            blocked = self._refused_by(self._mask_input, verdict) if self.masks else None
        if blocked is not None:
            self._report()
        return blocked

    def _judge_output(self, outcome: Outcome) -> CheckResult | None:
        verdict = self.verdict = outcome.verdicts[0]
        self._is_reported = False  # a framework may have retried a call that raised
        if (blocked := self._blocked(verdict)) is None:
            self.add_masks(outcome.to_mask, outcome)
            blocked = self._refused_by(self._release_output, verdict)
        self._report()
        return blocked

    def _release_output(self) -> None:
        if self.live:
            self.output = self.live.rest()
        elif self.masks:
            self._mask_output()

    def _refused_by(self, masking: Callable[[], None], verdict: Verdict) -> CheckResult | None:
        try:
            masking()
        except UnmaskableError as error:
            blocked = CheckResult.refused(self.policy, verdict, str(error), self.output)
            self.verdict = blocked.verdict
            return blocked
        return None

    def _blocked(self, verdict: Verdict) -> CheckResult | None:
        if not verdict.would_block or self.rules.on_failure == "ignore":
            return None
        result = CheckResult.of(self.policy, verdict, self.output)
        if self.rules.on_failure != "log":
            return result
        if result.problems != self._logged:
            self._logged = result.problems
            log.warning("%s", result)
        # It is violations that "log" lets through. A guard that gave no answer still follows the policy.
        return result if self.policy.unsure(verdict.guards) else None


def _users_own(policy: Policy, outcome: Outcome) -> list[Match]:
    """What the user typed, but for what a blocking guard refused in an earlier turn."""
    refused = {
        finding.type
        for guard, verdict in zip(policy.guards, outcome.verdicts[0].guards, strict=True)
        if guard.settings.blocks and not guard.settings.mask
        for finding in verdict.findings
        if finding.in_history
    }
    return [match for match in outcome.to_mask if match.passage.target == "input" and match.type not in refused]


def _needs_output(policy: Policy, on_input: Verdict) -> bool:
    """Under `fail_when: all`, a guard that is still to read the output can pass the whole policy."""
    guards = list(zip(policy.guards, on_input.guards, strict=True))
    return (
        policy.settings.fail_when == "all"
        and not policy.unsure(on_input.guards)
        and not any(each.status == "FAILED" and each.blocks and guard.settings.high_risk for guard, each in guards)
        and any(each.status == "SKIPPED" and not guard.reads_only_input for guard, each in guards)
    )
