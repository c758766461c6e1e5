"""The outlines of traces with findings. A trace's outer spans end last, often long after its call was reported."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence

from spanguard.masking.redactor import Redactor
from spanguard.model.interaction import Interaction
from spanguard.model.outline import TraceOutline, TraceSpan
from spanguard.model.verdict import Outcome, Verdict
from spanguard.store.batches.batch import FAST_LANE, Outline, OutlineSpan, RowBatch
from spanguard.store.batches.names import conversation_name, redacted_name, user_hash

_MOST_TRACES = 20_000
_SPANS_PER_BATCH = 400  # so that a record fits a broker's size limit


class Outliner:
    """The encoder of one window's outlines. `watch` is `Assembler.outlines`."""

    def __init__(self, watch: Callable[[Iterable[Interaction]], Sequence[TraceOutline]], key: bytes) -> None:
        self._watch, self._key = watch, key
        self._matched: OrderedDict[bytes, Redactor] = OrderedDict()  # by trace id

    def encode(self, outcomes: Sequence[Outcome]) -> Iterator[bytes]:
        """Batches with the spans so far of the flagged calls' traces, and the new spans of those flagged before."""
        flagged, redactors = [], {}
        for outcome in outcomes:
            for verdict in outcome.verdicts:
                if not verdict.clean and _is_flagged(verdict) and (span := outcome.interaction.span):
                    flagged.append(outcome.interaction)
                    redactors[span.trace_id] = self._remember(span.trace_id, outcome.redactor)
                    break
        outlines: list[Outline] = []
        size, now = 0, int(time.time())
        for trace in self._watch(flagged):
            matched = redactors.get(trace.trace_id) or self._matched.get(trace.trace_id)
            steps = [self._step(span, matched) for span in trace.spans]
            for start in range(0, len(steps), _SPANS_PER_BATCH):
                outlines.append(Outline(trace.trace_id, steps[start : start + _SPANS_PER_BATCH], now))
                size += len(outlines[-1].steps)
                if size >= _SPANS_PER_BATCH:
                    yield RowBatch(FAST_LANE, [], outlines).encoded()
                    outlines, size = [], 0
        if outlines:
            yield RowBatch(FAST_LANE, [], outlines).encoded()

    def _remember(self, trace_id: bytes, redactor: Redactor) -> Redactor:
        """The redactor for the trace so far. That of its first call has done most of its work already."""
        if known := self._matched.pop(trace_id, None):
            redactor = redactor.also(known.matches)
        self._matched[trace_id] = redactor.detached()
        if len(self._matched) > _MOST_TRACES:
            self._matched.popitem(last=False)
        return redactor

    def _step(self, span: TraceSpan, matched: Redactor | None) -> OutlineSpan:
        """A name may quote a matched value, so it is left out once those of its trace are forgotten."""
        name = redacted_name(matched, span.name) if matched else ""
        return OutlineSpan(
            span.span_id.hex(), span.parent_id.hex(), span.kind, name, span.start_ns, span.end_ns, span.failed,
            redacted_name(matched, span.tool), user_hash(self._key, span.user_id),
            conversation_name(self._key, span.conversation_id, matched),
        )  # fmt: skip


def _is_flagged(verdict: Verdict) -> bool:
    """Nearly every agent run has noted findings, so those alone earn no outline."""
    for guard in verdict.guards:
        if guard.status in ("FAILED", "ERROR") or (guard.findings and not all(it.noted for it in guard.findings)):
            return True
    return False
