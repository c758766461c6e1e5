"""An evaluator bound to a guard's inputs, condition and rules."""

import math
import time
from collections.abc import Sequence

from msgspec.structs import replace

from spanguard.common.errors import located
from spanguard.common.user_code import message_of
from spanguard.config.policies import EvaluatorSettings, GuardSettings
from spanguard.config.section import Section
from spanguard.evaluators.base import Evaluation, Evaluator, Scanner, Skip, Subject
from spanguard.guards.assessment import Assessment, errored, skipped
from spanguard.guards.build_context import BuildContext
from spanguard.guards.call_context import CallContext
from spanguard.guards.condition import PassTest, UnusableResult, effective_condition
from spanguard.guards.finding_rules import FindingRules
from spanguard.guards.inputs import Inputs, Resolved
from spanguard.model.interaction import Interaction, Passage
from spanguard.model.verdict import GuardVerdict, Match


class BoundEvaluator:
    """Assesses calls with one evaluator. It may be called from several threads."""

    def __init__(
        self,
        type: type[Evaluator],
        options: Section,
        settings: EvaluatorSettings,
        guard: GuardSettings,
        build: BuildContext,
        where: str,
    ) -> None:
        with located(where):
            evaluator = self.evaluator = type(options, build.environment)
        self.slug = settings.slug
        self._guard = guard
        self._results = build.results
        self._prefilter = build.prefilter
        self._rules = FindingRules(guard, build.fingerprinter.of)
        self._history_fails = self._reads_history = guard.history == "fail"
        self.condition = effective_condition(settings.pass_when, evaluator.pass_when)
        with located(f"{where}.pass_when"):
            self._test = PassTest(self.condition, evaluator.Result)
        with located(f"{where}.fields"):
            self.inputs = Inputs(evaluator.inputs, settings.fields, settings.targets or evaluator.targets)
        self.reads_only_input = bool(self.inputs.read) and self.inputs.read.isdisjoint(("output", "tool_call"))
        self.bit = 0  # marks the passages that the prefilter chooses for it
        # What it says of a whole call in which nothing is found, if that is known beforehand.
        self.clean: Assessment | None = None
        self._masks_history = guard.mask
        if isinstance(evaluator, Scanner):
            self._prepare_scans(evaluator, (type, repr(options)) if evaluator.cacheable else self)

    def _prepare_scans(self, scanner: Scanner, key: object) -> None:
        self._masks_history |= scanner.masks_history and self._guard.blocks
        # What a slow scanner conceals must be hidden in later calls too, if the cache makes that cheap.
        is_worth_it = scanner.lane == "fast" or self._masks_history or (scanner.conceals and scanner.cacheable)
        self._reads_history |= scanner.reads_history and is_worth_it
        if self.inputs.reads_only_targets:
            self.bit = self._prefilter.add(key, scanner, self.inputs.targets, reads_history=self._reads_history)
        if not (self._results.include_input and self._results.detail == "full"):
            verdict = self._verdict(scanner.conclude(()))
            self.clean = Assessment(verdict, clean=True) if verdict.status == "PASSED" else None

    def assess(self, context: CallContext) -> Assessment:
        """The evaluator's result on a call. An error becomes an ERROR verdict."""
        started = time.perf_counter()
        call, evaluator = context.call, self.evaluator
        try:
            found = self._scan(evaluator, context) if isinstance(evaluator, Scanner) else self._evaluate(context)
            if call.missing and found.verdict.status != "FAILED" and self.inputs.lacks_content(call):
                found = replace(found, verdict=skipped(self._guard, _why_missing(call)), clean=False)
        except Skip as skip:
            if self.inputs.lacks_content(call):
                found = Assessment(skipped(self._guard, _why_missing(call)))
            else:
                verdict = skipped(self._guard, skip.reason, unread=skip.unread)
                found = Assessment(verdict, may_quote=evaluator.lane == "slow")
        except BaseException as error:
            if evaluator.lane == "fast" and isinstance(error, KeyboardInterrupt):
                raise
            found = errored(self._guard, type(error).__name__, message_of(error))
        if not found.clean:
            found.conceals = evaluator.conceals
            found.verdict.partial |= call.partial and found.verdict.skip_reason == "no_content"
            found.verdict.duration_ms = (time.perf_counter() - started) * 1000
        return found

    def concealed(self, context: CallContext) -> Sequence[Match]:
        """What it has matched in a call, and if it is fast, what it would match in the texts that it has not read."""
        found = context.matches.get(self, ())
        if self.evaluator.lane == "slow" or self._has_read_all(context):
            return found
        return [*found, *self._matches(context)]

    def has_unknown_matches(self, context: CallContext) -> bool:
        """Whether `concealed` may lack some, because it is slow and has not read all of the call."""
        return self.evaluator.conceals and self.evaluator.lane == "slow" and not self._has_read_all(context)

    def _has_read_all(self, context: CallContext) -> bool:
        has_run = self in context.matches or context.has_nothing_for(self.bit)
        return has_run and (self._reads_history or not context.call.new_turn_start())

    def _matches(self, context: CallContext) -> Sequence[Match]:
        """All that the evaluator finds in a call, history included, whatever the guard makes of it."""
        evaluator = self.evaluator
        if isinstance(evaluator, Scanner):
            return self._scanned(evaluator, context)
        resolved = self.inputs.resolve(context, with_history=True)
        try:
            return () if resolved.absent else evaluator.evaluate(_subject(resolved, context)).matches
        except Skip:
            return ()

    def _scanned(self, scanner: Scanner, context: CallContext) -> list[Match]:
        call, bit, with_history = context.call, self.bit, self._reads_history
        if not bit or call.fields:
            passages = [each for each in self.inputs.passages(context) if with_history or not each.history]
            return [match for passage in passages for match in scanner.scan(passage, call)]
        found: list[Match] = []
        for passage, state in context.candidates:
            if state.bits & bit and (with_history or not passage.history):
                if (matches := state.matches.get(bit)) is None:
                    matches = scanner.scan(passage, call)
                    if scanner.cacheable:
                        self._prefilter.remember(call.tenant, passage, state, bit, matches)
                elif matches[0].passage != passage:  # the same text in another place, as when it becomes history
                    matches = state.matches[bit] = [_moved(match, passage) for match in matches]
                found += matches
        return found

    def _scan(self, scanner: Scanner, context: CallContext) -> Assessment:
        call = context.call
        if not self.bit or call.fields:
            has_only_fields = call.fields and not (call.input or call.output or call.documents)
            if (has_only_fields or not self.bit) and not self.inputs.passages(context):
                return self._without(context, self.inputs.resolve(context, with_history=self._history_fails).absent)
        matches = self._scanned(scanner, context)
        context.matches[self] = matches
        counted, noted = self._rules.sort(matches, context) if matches else ((), ())
        old: Sequence[Match] = ()
        if counted and not self._history_fails:
            old = [match for match in counted if match.passage.history]
            counted = [match for match in counted if not match.passage.history]
        if self.clean and not counted and not call.partial:
            if not (old or noted):
                return self.clean
            found = Assessment(replace(self.clean.verdict))
        else:
            found = self._assessment(scanner.conclude(counted), context, counted, None)
        found.noted, found.in_history = self._failing(scanner, noted), self._failing(scanner, old)
        if self._masks_history:
            found.to_mask = [*found.in_history, *found.to_mask]
        return found

    def _failing(self, scanner: Scanner, matches: Sequence[Match]) -> Sequence[Match]:
        """Those of the matches that would fail the guard if they counted."""
        if not matches:
            return ()
        evaluation = scanner.conclude(matches)
        passes = self._test.passes(evaluation.result.model_dump(mode="json", by_alias=True))
        return () if passes else evaluation.matches or matches

    def _evaluate(self, context: CallContext) -> Assessment:
        resolved = self.inputs.resolve(context, with_history=self._history_fails)
        if resolved.absent:
            return self._without(context, resolved.absent)
        evaluation = self.evaluator.evaluate(_subject(resolved, context))
        context.matches[self] = evaluation.matches
        found = self._assessment(evaluation, context, (), resolved)
        found.verdict.partial |= resolved.partial
        if self._masks_history and not self._history_fails and self.evaluator.lane == "fast":
            old = [match for match in self._matches(context) if match.passage.history]
            found.to_mask = [*self._rules.sort(old, context)[0], *found.to_mask]
        return found

    def _without(self, context: CallContext, absent: Sequence[str]) -> Assessment:
        context.matches[self] = ()
        reason = f"missing_field:{','.join(absent)}"
        return Assessment(skipped(self._guard, reason, unread=self.inputs.are_expected(absent)))

    def _verdict(self, evaluation: Evaluation) -> GuardVerdict:
        result = evaluation.result.model_dump(mode="json", by_alias=True)
        score = next((float(each) for each in (self._test.number(result), evaluation.score) if each is not None), None)
        if score is not None and not math.isfinite(score):
            raise UnusableResult("the score is not a finite number")
        return GuardVerdict(
            name=self._guard.label,
            evaluator=self.slug,
            status="PASSED" if self._test.passes(result) else "FAILED",
            result=result,
            score=score,
            score_floor=self.evaluator.score_floor,
            explanation=evaluation.explanation,
            partial=evaluation.partial,
            cut_short=evaluation.partial,
            blocks=self._guard.blocks,
        )

    def _assessment(
        self, evaluation: Evaluation, context: CallContext, scanned: Sequence[Match], resolved: Resolved | None
    ) -> Assessment:
        verdict = self._verdict(evaluation)
        verdict.partial |= context.call.partial
        found = Assessment(verdict, uncertain=evaluation.matches or scanned)
        if verdict.status == "FAILED":
            if evaluation.matches:
                found.failing, found.noted = self._rules.sort(evaluation.matches, context)
            else:
                # Any of the texts may be the cause, so rules must cover them all. The last stands for the rest.
                failing, noted = self._rules.sort(self._whole_texts(context, scanned, resolved), context)
                found.failing, found.noted = failing[-1:], () if failing else noted[-1:]
            if not found.failing:
                verdict.status = "PASSED"
            elif self._guard.mask and all(match.end > match.start for match in found.failing):
                verdict.masks, found.to_mask = True, found.failing
        if self._results.include_input and (found.failing or self._results.detail == "full"):
            verdict.input = (resolved or self.inputs.resolve(context, with_history=self._history_fails)).values
        # A fast evaluator that sees nothing gives only figures, and one that conceals what it scans only types.
        names_types = resolved is None and self.evaluator.conceals and not any(it.sources for it in scanned)
        has_seen = bool(found.failing or found.noted or evaluation.matches) and not names_types
        found.may_quote = has_seen or self.evaluator.lane == "slow" or verdict.input is not None
        return found

    def _whole_texts(self, context: CallContext, scanned: Sequence[Match], resolved: Resolved | None) -> list[Match]:
        """Matches of no length for the texts that were read, for a failure that has no one place."""
        if resolved:
            passages, text = resolved.passages, next(iter(resolved.values.values()), "")
        else:
            read = [each for each in self.inputs.passages(context) if self._history_fails or not each.history]
            passages, text = [match.passage for match in scanned[:1]] or read, ""
        return [Match(passage, 0, 0, self.slug) for passage in passages or [Passage(self.inputs.main_target, text)]]


def _moved(match: Match, passage: Passage) -> Match:
    """A cached match in another place. Its sources are other spellings of the same text, and so move with it."""
    sources = [_moved(source, replace(passage, text=source.passage.text)) for source in match.sources]
    return replace(match, passage=passage, sources=sources or match.sources)


def _subject(resolved: Resolved, context: CallContext) -> Subject:
    return Subject(resolved.values, resolved.passages, context.call)


def _why_missing(call: Interaction) -> str:
    return "unreadable" if call.unreadable else "no_content"
