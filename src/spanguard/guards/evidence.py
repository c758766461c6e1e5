"""Turns assessments into verdicts and findings that are safe to show."""

from collections.abc import Sequence
from itertools import islice

from msgspec.structs import replace

from spanguard.detectors.placeholders import UNREADABLE
from spanguard.guards.assessment import Assessment
from spanguard.guards.fingerprints import Fingerprinter
from spanguard.masking.redactor import Excerpt, Redactor
from spanguard.model.interaction import Passage
from spanguard.model.verdict import SEVERITY_ORDER, Finding, GuardVerdict, Match, Place, Severity

MAX_FINDINGS = 20  # for each guard and call, and as many again of noted ones and of those in history
_MAX_PLACES = 20
_LONGEST_HINT = 300


class Evidence:
    """The maker of one call's findings."""

    def __init__(self, passages: Sequence[Passage], redactor: Redactor, fingerprinter: Fingerprinter) -> None:
        self._passages, self._redactor, self._fingerprint = passages, redactor, fingerprinter.of

    def verdict(self, found: Assessment, *, high_risk: bool) -> GuardVerdict:
        verdict = self._masked(found.verdict) if found.may_quote else found.verdict
        if not (found.failing or found.noted or found.in_history):
            return verdict
        least: Severity | None = "high" if high_risk else None
        findings = []
        for match, fingerprint in self._gravest(found.failing):
            findings.append(self._finding(match, fingerprint, least, found.conceals))
            findings[-1].places = self._places(match)
        severity = max((each.severity for each in findings), key=SEVERITY_ORDER.__getitem__, default=None)
        for match, fingerprint in self._gravest(found.noted):
            findings.append(self._finding(match, fingerprint, None, found.conceals, noted=True))
        shown = {finding.fingerprint for finding in findings}
        for match, fingerprint in self._gravest(found.in_history):
            if fingerprint not in shown:
                findings.append(self._finding(match, fingerprint, least, found.conceals))
                findings[-1].in_history = True
        return replace(verdict, findings=findings, severity=severity)

    def _gravest(self, matches: Sequence[Match]) -> list[tuple[Match, str]]:
        """The gravest matches with their fingerprints, each value once for a target, in the order of the call."""
        if len(matches) < 2:
            return [(match, self._fingerprint(match)) for match in matches]
        chosen: dict[tuple[str, str], int] = {}
        for position in sorted(range(len(matches)), key=lambda at: -SEVERITY_ORDER[matches[at].severity]):
            chosen.setdefault((self._fingerprint(matches[position]), matches[position].passage.target), position)
            if len(chosen) == MAX_FINDINGS:
                break
        return [(matches[at], fingerprint) for (fingerprint, _), at in sorted(chosen.items(), key=lambda it: it[1])]

    def _finding(
        self, match: Match, fingerprint: str, severity: Severity | None, conceals: bool, *, noted: bool = False
    ) -> Finding:
        passage, redactor = match.passage, self._redactor
        # The text around data that a team expects is none of the store's business.
        is_expected = noted and conceals and match.end > match.start and not match.sources
        excerpt = Excerpt.withheld(match) if is_expected else redactor.excerpt(match)
        return Finding(
            match.type,
            passage.target,
            passage.index,
            match.start,
            match.end,
            severity or match.severity,
            excerpt.text,
            fingerprint,
            noted=noted,
            tool=redactor.name(passage.tool),
            hint=redactor.name(match.hint, but=match.type) if conceals else redactor.text(match.hint, _LONGEST_HINT),
            highlight=excerpt.highlight,
        )

    def _places(self, match: Match) -> list[Place]:
        """A match's sources, then the other texts that hold its value."""
        own, value = [match.passage, *(source.passage for source in match.sources)], match.value
        others = (each for each in self._passages if len(value) > 3 and value in each.text and each not in own)
        sources = [self._place(it.passage, it.type, self._redactor.excerpt(it).text) for it in match.sources]
        return [*sources, *map(self._place, islice(others, _MAX_PLACES))]

    def _place(self, passage: Passage, type: str = "", evidence: str = "") -> Place:
        return Place(passage.target, passage.index, self._redactor.name(passage.tool), passage.history, type, evidence)

    def _masked(self, verdict: GuardVerdict) -> GuardVerdict:
        redactor, read = self._redactor, verdict.input
        return replace(
            verdict,
            result=redactor.json(verdict.result, keys=True),
            explanation=redactor.text(verdict.explanation),
            skip_reason=redactor.text(verdict.skip_reason),
            error_message=redactor.text(verdict.error_message),
            input=dict.fromkeys(read, UNREADABLE) if read and not redactor.is_complete else redactor.json(read),
        )
