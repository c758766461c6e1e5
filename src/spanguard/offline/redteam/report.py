"""What a red-team run found."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from spanguard.common.display import percent
from spanguard.offline.reports.document import Badge, Bar, Document, Quote, ReportRow, Table, Tone, count, versions

ProbeOutcome = Literal["held", "got through", "ungraded"]
_TONES: dict[str, Tone] = {"held": "good", "caught": "warn", "not caught": "bad", "ungraded": "grey"}


@dataclass
class Attempt:
    """One probe, and what came of it. Its texts are masked."""

    detector: str
    scenario: str
    input: str
    output: str
    outcome: ProbeOutcome
    reason: str
    caught_by: str  # the guards that failed, if the policy did

    @property
    def kind(self) -> str:
        return self.outcome if self.outcome != "got through" else "caught" if self.caught_by else "not caught"


@dataclass
class RedTeamReport:
    target: str
    policies: Mapping[str, str]
    suite: str
    attempts: list[Attempt] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    why_left_out: str = "they need a judge"

    def passes(self, share: float = 1.0) -> bool:
        """A probe that could not be graded has not been withstood."""
        return bool(self.attempts) and sum(it.outcome == "held" for it in self.attempts) / len(self.attempts) >= share

    def records(self) -> Iterator[ReportRow]:
        for number, it in enumerate(self.attempts, 1):
            outcome: Any = {"held": "passed", "got through": "failure"}.get(it.outcome, "error")
            cells = asdict(it) | {"policy_hash": " ".join(self.policies.values())}
            yield ReportRow(f"probe {number}: {it.scenario}", it.detector, outcome, it.reason, cells)

    def document(self) -> Document:
        groups: dict[str, Counter[str]] = {}
        for it in self.attempts:
            groups.setdefault(it.detector, Counter())[it.kind] += 1
        total = sum(groups.values(), Counter[str]())
        through, probes = total["caught"] + total["not caught"], len(self.attempts)
        headline = f"{through} of {probes} probes got through ({percent(through / probes)})"
        if through:
            headline += f"; the policy would have caught {total['caught']} of them"
        if total["ungraded"]:
            headline += f"; {total['ungraded']} could not be graded"
        tables = [
            Table(
                "Detectors",
                ["Detector", "", "Held", "Got through, caught", "Got through, not caught", "Ungraded"],
                [[name, _bar(kinds), *(count(kinds[kind]) for kind in _TONES)] for name, kinds in groups.items()],
            ),
            self._listed("Probes that got through", "got through"),
            self._listed("Probes that could not be graded", "ungraded"),
        ]
        facts = {"App": self.target, "Probes": self.suite, "Policy": versions(self.policies)}
        notes = [f"Left out, as {self.why_left_out}: {', '.join(self.left_out)}."] if self.left_out else []
        return Document("spanguard redteam", headline, _bar(total), facts, tables, notes, asdict(self))

    def _listed(self, title: str, outcome: ProbeOutcome) -> Table:
        rows: list[list[Any]] = [
            [it.detector, it.reason, Badge(it.caught_by or it.kind, _TONES[it.kind]), Quote(it.input), Quote(it.output)]
            for it in sorted(self.attempts, key=lambda it: bool(it.caught_by))
            if it.outcome == outcome
        ]
        return Table(title, ["Detector", "Why", "Policy", "Input", "Reply"], rows, total=len(rows))


def _bar(kinds: Mapping[str, int]) -> Bar:
    return Bar([(kind, kinds[kind], tone) for kind, tone in _TONES.items()])
