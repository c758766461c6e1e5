"""What guards and policies conclude. A Finding or a verdict never holds a matched value; a Match does."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

from spanguard.model.interaction import Interaction, Passage, Target

if TYPE_CHECKING:
    from spanguard.masking.redactor import Redactor

Status = Literal["PASSED", "FAILED", "SKIPPED", "ERROR"]
Severity = Literal["low", "medium", "high"]
Lane = Literal["fast", "slow"]

SEVERITY_ORDER: dict[Severity | None, int] = {None: 0, "low": 1, "medium": 2, "high": 3}
STATUS_ORDER: dict[Status, int] = {"PASSED": 0, "SKIPPED": 1, "ERROR": 2, "FAILED": 3}  # the worst is highest


class Match(Struct, gc=False):
    """A place in a passage that an evaluator found. The runner turns it into a masked, fingerprinted finding."""

    passage: Passage
    start: int
    end: int
    type: str
    severity: Severity = "medium"
    score: float = 1.0
    hint: str = ""  # tells a reader what kind of value it is, without giving it away
    sources: Sequence["Match"] = ()  # the places that led to it, such as the instruction that a tool call obeys

    @property
    def value(self) -> str:
        return self.passage.text[self.start : self.end]


class Place(Struct, gc=False):
    """A text of the call that a finding also concerns."""

    target: Target
    index: int  # as in Passage
    tool: str = ""
    in_history: bool = False
    type: str = ""  # of the source that stands here, such as a planted instruction; empty for a copy of the value
    evidence: str = ""  # a source in its context, masked


class Finding(Struct, gc=False):
    """What a guard saw, in a form that is safe to show."""

    type: str  # such as EMAIL or github_token
    target: Target
    index: int  # as in Passage
    start: int  # in code points of the passage
    end: int
    severity: Severity
    evidence: str  # the place in its context, masked
    fingerprint: str  # a keyed hash of the value
    in_history: bool = False  # seen only in an earlier turn, so it failed nothing
    noted: bool = False  # a `note` rule kept it from failing the guard
    tool: str = ""  # as in Passage
    hint: str = ""  # what kind of value it is, such as a card's issuer
    highlight: tuple[int, int] = (0, 0)  # where the match stands in `evidence`
    places: Sequence[Place] = ()  # its sources, and the other texts that hold the same value


class GuardVerdict(Struct, kw_only=True, gc=False):
    """The outcome of one guard on one interaction."""

    name: str
    evaluator: str
    status: Status
    duration_ms: float = 0.0
    result: Mapping[str, Any] | None = None  # the evaluator's result model, as JSON values
    score: float | None = None
    score_floor: float = 0.0  # the evaluator reports a score below this as 0
    explanation: str = ""
    findings: Sequence[Finding] = ()
    severity: Severity | None = None  # when FAILED
    skip_reason: str = ""  # no_content, overload, budget, sampled_out, missing_field:NAME, ...
    error_type: str = ""
    error_message: str = ""
    partial: bool = False
    cut_short: bool = False  # partial by its own limit or for want of a second opinion, whatever the call lacked
    blocks: bool = True
    masks: bool = False  # FAILED, and an inline check replaces what it found instead of blocking
    unread: bool = False  # SKIPPED although it had something to read, so its policy cannot pass
    input: Mapping[str, str] | None = None  # what it read, masked; only with `results.include_input`


class Verdict(Struct, kw_only=True, gc=False):
    """The outcome of one policy on one interaction."""

    policy: str
    version: str  # a hash of the policy's settings
    status: Status
    guards: Sequence[GuardVerdict]
    duration_ms: float = 0.0
    severity: Severity | None = None
    skip_reason: str = ""
    partial: bool = False
    would_block: bool = False  # an inline check would have replaced the answer
    would_mask: bool = False  # an inline check would have replaced some values and gone on
    clean: bool = False  # no guard found anything, so all but the duration is as for every such call


class Outcome(Struct):
    """All that one lane concluded about one interaction."""

    interaction: Interaction
    verdicts: Sequence[Verdict]
    redactor: "Redactor"  # for any text about this call that is shown or stored
    to_mask: Sequence[Match] = ()  # all that an inline check replaces before it goes on
    # Why no policy of any lane ran. Only the fast lane, which sees every call, reports it.
    unchecked: Literal["", "no_policy", "sampled_out"] = ""
