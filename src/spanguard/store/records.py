"""What goes into the store's methods and comes out of them, whatever its engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from msgspec import Struct

from spanguard.common.json_type import Json
from spanguard.model.verdict import SEVERITY_ORDER
from spanguard.store.batches.batch import CallSource, StoredFinding

Mark = Literal["none", "confirmed", "false_alarm", "resolved"]
MARKS: tuple[Mark, ...] = get_args(Mark)
FACETS = ("service", "policy", "guard", "status", "severity", "type")
SOURCE_FILTERS = ("version", "model", "prompt", "prompt_version")
ID_FILTERS = ("conversation", "user", "repeat", "trace_id")
CHECK_COLUMNS = ("passed", "failed", "skipped", "errored", "blocked", "masked", "noted", "partial")

# From the least to the gravest. An error has no severity.
SEVERITY_RANKS = tuple(each or "" for each in sorted(SEVERITY_ORDER, key=SEVERITY_ORDER.__getitem__))
RANK_SIZE = 10**17  # above all ids

MOST_COUNTED = 10_000  # findings
MOST_GROUPS_COUNTED = 1_000
USERS_SEARCHED = 1_000  # the latest findings of a group, among which its users are counted


@dataclass(frozen=True, kw_only=True)
class Filter:
    """A list of findings. All that is given must hold, and noted findings match only the status NOTED."""

    since: int = 0
    until: int | None = None
    service: str | None = None
    policy: str | None = None
    guard: str | None = None
    status: str | None = None
    severity: str | None = None
    type: str | None = None
    mark: str | None = None
    version: str | None = None
    model: str | None = None
    prompt: str | None = None
    prompt_version: str | None = None
    conversation: str | None = None
    user: str | None = None  # hashed
    trace_id: bytes | None = None
    repeat: int | None = None
    grouped: bool = False  # only the newest that matches in each group
    by_severity: bool = False  # the newest come first, but then within each severity from the gravest down

    def given(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if getattr(self, name) is not None]

    @property
    def can_group(self) -> bool:
        """A group is shown by its newest finding, which the other filters might leave out."""
        return not self.given(("until", *SOURCE_FILTERS, *ID_FILTERS))

    def position(self, finding: Json) -> int:
        """A number that falls along the list."""
        rank = SEVERITY_RANKS.index(finding["severity"]) if self.by_severity else 0
        return int(rank * RANK_SIZE + finding["id"])


class NewFinding(Struct):
    """A finding that has just been stored."""

    id: int
    facet: int
    service: str
    item: StoredFinding
    mark: str


class LabelledFinding(Struct):
    """A finding that someone marked."""

    item: StoredFinding
    confirmed: bool
    service: str


class CallSum(Struct):
    """Calls from one source that fared alike."""

    source: CallSource
    coverage: str
    status: str
    calls: int


class TokenSum(Struct):
    """Calls that pay the same price for each token."""

    source: CallSource
    size: int
    calls: int
    tokens: Sequence[int]  # in the order of TOKEN_COLUMNS


class StoredCall(Struct):
    """One call of the last 24 hours."""

    trace_id: bytes
    span_id: bytes
    at: int
    coverage: str
    status: str
    used: TokenSum


class WaitingFindings(Struct):
    """Findings of one kind that an alert has yet to tell of."""

    facet: int
    queued: int
    count: int  # without those that were withdrawn
    since: float
    first_at: int  # when the first of them arrived
    example: Json | None


class AlertState(Struct):
    """How an alert's webhook last fared."""

    sent_at: float | None = None
    problem: str = ""
