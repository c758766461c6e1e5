"""One event or span that tells a part of a call."""

from collections.abc import Hashable
from typing import Any

from isal.isal_zlib import crc32
from msgspec import Struct
from stringzilla import contains

from spanguard.genai.dialects import claude_code, codex, copilot, gemini_cli
from spanguard.genai.dialects.dialect import Declaration, Reporter, Role
from spanguard.genai.dialects.registry import ParsedSpan
from spanguard.genai.spans import Attributes, Origin, plain, text_at, with_events
from spanguard.genai.usage import Counts, as_count, counts_in_attributes
from spanguard.model.telemetry import Tenant
from spanguard.otlp.schema import STATUS_ERROR

REPORTERS = (claude_code.REPORTER, codex.REPORTER, gemini_cli.REPORTER, copilot.REPORTER)
# Names that tell their reporter even where the scope was lost.
SPAN_REPORTERS = {name: each for each in REPORTERS for name in each.spans if each.name.encode() in name}
EVENT_REPORTERS = {name: each for each in REPORTERS for name in each.events if each.name in name}
_LONGEST_ID = 256
# What policies may match on. Their other attributes have names too bare to stand beside the standard ones.
_IDENTITY = ("session.id", "user.id", "user.email", "user.account_id", "user.account_uuid", "organization.id")


class Fragment(Struct, kw_only=True, eq=False, gc=False):
    role: Role
    reporter: Reporter
    origin: Origin
    raw: bytes
    is_span: bool = False
    trace_id: bytes
    span_id: bytes  # its own, or for an event that of the span in which it happened
    start_ns: int = 0
    end_ns: int = 0
    conversation: str
    key: str
    text: str | None
    attributes: dict[str, Any]  # in the GenAI conventions: strings, or AnyValue messages
    counts: Counts
    failed: bool
    partial: bool

    # Set by the window.
    tenant: Tenant = ()
    arrival_ns: int = 0
    position: Hashable = None

    @property
    def model(self) -> str:
        return str(value_at(self.attributes, "gen_ai.request.model"))

    def session_key(self) -> bytes:
        """What it shares with the other fragments of its call, and so decides the worker that reads it."""
        return self.conversation.encode() or self.trace_id or crc32(self.origin.resource).to_bytes(4)

    def checksum(self) -> tuple[int, int]:
        return crc32(self.raw), len(self.raw)


def value_at(attributes: dict[str, Any], key: str) -> Any:
    """One of a fragment's attributes as a Python value, or the empty string."""
    value = attributes.get(key, "")
    return value if isinstance(value, str) else plain(value)


def scope_reporter(scope: bytes) -> Reporter | None:
    for reporter in REPORTERS:
        if contains(scope, reporter.marker):
            return reporter
    return None


def span_fragment(reporter: Reporter, parsed: ParsedSpan) -> Fragment | None:
    span = parsed.message
    declaration = reporter.spans.get(span.name, reporter.other_spans)
    if declaration is None or not declaration.applies(parsed.attributes):
        return None
    fragment = _fragment(reporter, declaration, parsed.raw, span, with_events(span, parsed.attributes), parsed.origin)
    fragment.is_span, fragment.start_ns, fragment.end_ns = True, span.start_time_unix_nano, span.end_time_unix_nano
    fragment.failed = span.status.code == STATUS_ERROR
    return fragment


def event_fragment(
    reporter: Reporter, declaration: Declaration, raw: bytes, record: Any, attributes: Attributes, origin: Origin
) -> Fragment | None:
    if not declaration.applies(attributes):
        return None
    fragment = _fragment(reporter, declaration, raw, record, attributes, origin)
    duration_ms = as_count(plain(attributes["duration_ms"])) if "duration_ms" in attributes else None
    fragment.end_ns = record.time_unix_nano or record.observed_time_unix_nano
    fragment.start_ns = max(fragment.end_ns - (duration_ms or 0) * 1_000_000, 0)
    return fragment


def _fragment(
    reporter: Reporter, declaration: Declaration, raw: bytes, item: Any, attributes: Attributes, origin: Origin
) -> Fragment:
    standard = {
        key: attributes[key] for key in (attributes if declaration.keeps_all else _IDENTITY) if key in attributes
    }
    for key, source in declaration.attributes.items():
        if not isinstance(source, str):
            standard[key] = source(attributes)
        elif source in attributes:
            standard[key] = attributes[source]
    counts = tuple((name, key) for name, key in declaration.counts.items() if key in attributes)
    span_id = item.span_id if any(item.span_id) else b""
    has_text = any(key in attributes for key in declaration.text)
    return Fragment(
        role=declaration.role,
        reporter=reporter,
        origin=origin,
        raw=raw,
        trace_id=item.trace_id if any(item.trace_id) else b"",
        span_id=span_id,
        conversation=text_at(attributes, *reporter.conversation)[:_LONGEST_ID],
        key=span_id.hex() if declaration.by_span else text_at(attributes, *declaration.key)[:_LONGEST_ID],
        text=text_at(attributes, *declaration.text) if has_text else None,
        attributes=standard,
        counts=counts_in_attributes(attributes, counts),
        failed=declaration.failed,
        partial=declaration.cut_flag in attributes and plain(attributes[declaration.cut_flag]) in (True, "true"),
    )
