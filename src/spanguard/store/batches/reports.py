"""The report that is kept of a call with findings or errors."""

from collections.abc import Sequence

from msgspec import Struct

from spanguard.common.cache import CACHE
from spanguard.common.text import well_formed
from spanguard.model.interaction import Interaction, SpanRef
from spanguard.model.verdict import Finding, GuardVerdict, Outcome
from spanguard.store.batches.batch import CallReport, CallSource, GuardRun, OutlineSpan, StoredFinding, StoredPlace
from spanguard.store.batches.names import conversation_name, keyed_hash, redacted_name, stored_name, user_hash

_TEXT_LENGTH = 1200
_MOST_PLACES = 12
_SENT_WITH_EVERY_CALL = ("system", "tool_definition", "document")


def findings_of(outcome: Outcome, span: SpanRef, key: bytes) -> list[StoredFinding]:
    """The call's findings and errors, without resent ones that this worker has passed on before."""
    items: list[StoredFinding] = []
    for verdict in outcome.verdicts:
        for guard in verdict.guards:
            if guard.findings or guard.status in ("FAILED", "ERROR"):
                of_guard = _GuardFindings(outcome.interaction, span.span_id, key, verdict.policy, guard)
                items += of_guard.failures() + of_guard.notes()
    return items


def report_on(
    outcome: Outcome, span: SpanRef, source: CallSource, items: list[StoredFinding], key: bytes
) -> CallReport:
    call, redactor = outcome.interaction, outcome.redactor
    conversation, user = conversation_name(key, call.conversation_id, redactor), user_hash(key, call.user_id)
    has_span = source.kind != "inline" and (bool(span.parent_id) or not span.from_log)
    report = CallReport(span.trace_id, span.span_id.hex(), source, conversation, user, items, [], [], has_span)
    if call.span and any(item.status != "NOTED" for item in items):
        report.guards = [
            GuardRun(verdict.policy, guard.name, guard.status, guard.duration_ms)
            for verdict in outcome.verdicts
            for guard in verdict.guards
        ]
        ids, name = (report.span_id, span.parent_id.hex()), redacted_name(redactor, span.name)
        report.steps = [OutlineSpan(*ids, call.kind, name, span.start_ns, span.end_ns, call.failed)]
    return report


class _GuardFindings(Struct):
    """One guard's findings on a call, as the store keeps them."""

    call: Interaction
    span_id: bytes
    key: bytes
    policy: str
    guard: GuardVerdict

    def failures(self) -> list[StoredFinding]:
        """One for each value, be it new or only in history, and one for an error or a failure without a place."""
        guard, items = self.guard, []
        who = (self.policy, guard.name, guard.evaluator)
        new = [it for it in guard.findings if not (it.noted or it.in_history)] if guard.status == "FAILED" else []
        findings = new + [it for it in guard.findings if it.in_history and not it.noted]
        if guard.status == "ERROR":
            error, reason = _bounded(guard.error_type), _bounded(guard.error_message)
            items = [StoredFinding(*who, "ERROR", type=error, reason=reason)]
        elif guard.status == "FAILED" and not new:
            reason, severity = _bounded(guard.explanation), guard.severity or "medium"
            items = [StoredFinding(*who, "FAILED", severity, reason=reason, score=guard.score, partial=guard.partial)]
        listed: dict[str, StoredFinding] = {}
        for found in findings:
            if first := listed.get(found.fingerprint):
                place = StoredPlace(found.target, stored_name(found.tool), found.in_history, "", "")
                first.places = first.places if place in first.places else [*first.places, place]
            elif sighting := self._sighting(found.fingerprint, resent=found.in_history):
                item = listed[found.fingerprint] = self._stored(found, "HISTORY" if found.in_history else "FAILED")
                item.sighting, item.resent, item.places = sighting, found.in_history, _places(found)
                if not found.in_history:
                    item.reason, item.score = _bounded(guard.explanation), guard.score
                if found.target == "tool_definition":
                    item.subject = _definition(found, findings)
                items.append(item)
        return items

    def notes(self) -> list[StoredFinding]:
        """One for all values of a type in a place. Tools return such values by the dozen, in most agent calls."""
        alike: dict[tuple[str, str, str], list[Finding]] = {}
        for found in self.guard.findings:
            if found.noted:
                alike.setdefault((found.type, found.target, found.tool), []).append(found)
        items = []
        for (_, target, _), values in alike.items():
            resent = target in _SENT_WITH_EVERY_CALL
            sighting = self._sighting(target, *(each.fingerprint for each in values), resent=True) if resent else 0
            if sighting is not None:
                items.append(item := self._stored(values[0], "NOTED"))
                item.sighting, item.resent, item.values = sighting, resent, len(values)
                item.subject = f"{item.type} {target} {item.tool}"
        return items

    def _stored(self, found: Finding, status: str) -> StoredFinding:
        return StoredFinding(
            self.policy, self.guard.name, self.guard.evaluator, status, found.severity, stored_name(found.type),
            found.target, _bounded(found.evidence), fingerprint=found.fingerprint, tool=stored_name(found.tool),
            hint=_bounded(found.hint), highlight=found.highlight, partial=self.guard.partial,
        )  # fmt: skip

    def _sighting(self, *value: str, resent: bool) -> int | None:
        """A number for this value in this conversation, or None if it is resent and was passed on before."""
        call = self.call
        # Without a conversation id, one user's calls to one service are the nearest thing to a conversation.
        conversation = call.conversation_id or (call.service, call.user_id)
        seen = ((call.tenant, conversation), self.policy, self.guard.name, *value)
        # Remembering the span lets a replay of it through. The store drops whatever repeats remain.
        if resent and CACHE.get(("stored", self.key, seen)) not in (None, self.span_id):
            return None
        CACHE.put(("stored", self.key, seen), self.span_id, 200)
        return int.from_bytes(keyed_hash(self.key, *seen), signed=True)


def _places(found: Finding) -> list[StoredPlace]:
    return [
        StoredPlace(
            place.target, stored_name(place.tool), place.in_history, stored_name(place.type), _bounded(place.evidence)
        )
        for place in found.places[:_MOST_PLACES]
    ]


def _definition(found: Finding, findings: Sequence[Finding]) -> str:
    """All that is wrong with one tool's definition is one group. If that changes, it is a new group, and so open."""
    return " ".join(
        sorted(each.fingerprint for each in findings if (each.target, each.tool) == (found.target, found.tool))
    )


def _bounded(already_masked: str) -> str:
    return already_masked and well_formed(already_masked[:_TEXT_LENGTH])
