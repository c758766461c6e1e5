"""What a worker hands to the store. Every text in it is already masked and bounded."""

import logging
import time
from collections.abc import Iterable, Sequence
from typing import Literal, get_args

from msgspec import DecodeError, Struct, msgpack

from spanguard.genai.pricing import Tokens

log = logging.getLogger(__name__)

# Batches wait in the queue and reports are stored, so fields are only ever added, at the end and with a default.
BATCH_VERSION = 2

# Both are stored by position.
Coverage = Literal[
    "waiting", "no_policy", "sampled_out", "skipped", "checked", "partial", "no_content", "shed", "error",
    "partly_sampled",
]  # fmt: skip
COVERAGES: tuple[Coverage, ...] = get_args(Coverage)
STATUSES = ("", "SKIPPED", "PASSED", "ERROR", "FAILED")
_BEST_TO_WORST = (*COVERAGES[:5], "partly_sampled", *COVERAGES[5:9])

# Bits for who has reported a call. They are shifted for verdicts that count towards a call without being its own:
# those on a trace that it ends, those on content that came after it, and beyond these those on each of its twins.
FAST_LANE, SLOW_LANE = 1, 2
OWN, OF_TRACE, OF_SUPPLEMENT = 0, 2, 4
TOKEN_COLUMNS = tuple(f"{name}_tokens" for name in Tokens._fields)
# A call in `AlikeCalls.calls`: its time slot, its key, and its token counts.
CALL_WIDTH = 2 + len(TOKEN_COLUMNS)
_FORMAT_1_WIDTH = 5
# A slot is the second or so in which a call ended. Keyed by it, new rows land on the same few pages.
SLOT_SHIFT = 30
UNMETERED = -1  # the size of a call without token counts


def worst_coverage(positions: Iterable[int]) -> int:
    """The one that stands when several policies or lanes report a call."""
    return max(positions, key=lambda position: _BEST_TO_WORST.index(COVERAGES[position]))


class CallSource(Struct, frozen=True, array_like=True, gc=False):
    """Where calls come from. `kind` is the interaction's, or `inline` for an inline check."""

    kind: str = "llm"
    service: str = ""
    version: str = ""
    model: str = ""  # the one that answered, if it is known
    provider: str = ""
    prompt: str = ""
    prompt_version: str = ""
    dialect: str = ""
    library: str = ""
    requested_model: str = ""
    content: str = ""  # `off` if the telemetry had neither prompt nor answer


class StoredVerdict(Struct, frozen=True, array_like=True, gc=False):
    """The verdict of a guard or, where `guard` is empty, of a whole policy."""

    policy: str
    guard: str
    status: str
    would_block: bool = False
    score: float | None = None
    would_mask: bool = False
    noted: bool = False
    partial: bool = False
    score_floor: float = 0.0


class StoredPlace(Struct, array_like=True, gc=False):
    """Another text of the call that a finding concerns, as in `Place`."""

    target: str
    tool: str
    in_history: bool
    type: str
    evidence: str


class StoredFinding(Struct, array_like=True, gc=False):
    """One row of the findings page."""

    policy: str
    guard: str
    evaluator: str
    status: str  # FAILED, ERROR, NOTED, or HISTORY for a value seen only in an earlier turn
    severity: str = ""
    type: str = ""
    target: str = ""
    evidence: str = ""
    reason: str = ""
    fingerprint: str = ""
    score: float | None = None
    sighting: int = 0  # stands for this value in this conversation; 0 if repeats need not be told apart
    tool: str = ""
    hint: str = ""
    highlight: tuple[int, int] = (0, 0)
    places: Sequence[StoredPlace] = ()
    resent: bool = False  # it comes with every call, so it is stored once for its conversation
    partial: bool = False  # its guard read only a part of the call
    subject: str = ""  # what its group is about, if not this one value
    values: int = 1  # a noted finding stands for all of its type in its place, and shows the first


class OutlineSpan(Struct, array_like=True, gc=False):
    """One span in the outline of a trace."""

    span_id: str
    parent_id: str
    kind: str
    name: str
    start_ns: int
    end_ns: int
    failed: bool
    tool: str = ""
    user: str = ""  # hashed
    conversation: str = ""


class Outline(Struct, array_like=True, gc=False):
    """Spans of a trace with findings that no earlier outline of it has had."""

    trace_id: bytes
    steps: list[OutlineSpan]
    second: int = 0


class GuardRun(Struct, array_like=True, gc=False):
    """A guard's run on a call, for the waterfall."""

    policy: str
    guard: str
    status: str
    duration_ms: float


class CallReport(Struct, array_like=True, gc=False):
    """What is kept of a call with findings or errors."""

    trace_id: bytes
    span_id: str
    source: CallSource
    conversation: str
    user: str
    items: list[StoredFinding]
    guards: list[GuardRun]
    steps: list[OutlineSpan]
    has_span: bool = True  # a tracing backend has this trace


class AlikeCalls(Struct, array_like=True, gc=False):
    """Calls that differ only in their ids and token counts. A call with a report stands alone."""

    source: CallSource
    second: int  # of arrival
    coverage: int  # a position in COVERAGES
    status: int  # a position in STATUSES
    size: int  # calls of one size pay the same price per token
    checks: tuple[StoredVerdict, ...]
    calls: list[int | bytearray]  # flat, and of the types that sqlite3 binds fastest
    report: CallReport | None = None
    lane_shift: int = OWN
    judged_source: CallSource | None = None  # for the checks and the report, if a span of another service was judged


class RowBatch(Struct, array_like=True, gc=False):
    """One record of the findings stream."""

    lane: int
    entries: list[AlikeCalls]
    outlines: list[Outline]

    def encoded(self) -> bytes:
        return bytes([BATCH_VERSION]) + msgpack.encode(self)

    @staticmethod
    def decoded(blob: bytes) -> "RowBatch | None":
        """None if it is empty or cannot be read."""
        if not blob:
            return None
        if blob[0] not in (1, BATCH_VERSION):
            log.warning("The console leaves out queued results of another spanguard version (format %d)", blob[0])
            return None
        try:
            batch = msgpack.decode(memoryview(blob)[1:], type=RowBatch)
        except DecodeError:
            log.warning("The console leaves out a damaged batch of results")
            return None
        if blob[0] == 1:
            batch._upgrade()
        return batch

    def _upgrade(self) -> None:
        """Format 1 had fewer token counts, and no time on an outline."""
        for alike in self.entries:
            old, alike.calls = alike.calls, []
            for start in range(0, len(old), _FORMAT_1_WIDTH):
                alike.calls += [*old[start : start + _FORMAT_1_WIDTH], *[0] * (CALL_WIDTH - _FORMAT_1_WIDTH)]
        for outline in self.outlines:
            outline.second = int(time.time())
