"""One GenAI span, as the assembly window holds it."""

import logging
from collections.abc import Collection, Hashable, Sequence
from functools import lru_cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from spanguard.genai.classification import classify
from spanguard.genai.dialects.dialect import SpanKind
from spanguard.genai.dialects.registry import ParsedSpan, parse_whole
from spanguard.genai.extraction import fill_content
from spanguard.genai.facts import fill_facts
from spanguard.genai.spans import NO_ORIGIN, Attributes, LazyAttributes, Origin
from spanguard.model.interaction import Interaction, Kind, SpanRef
from spanguard.model.messages import Message, texts_of
from spanguard.model.telemetry import Tenant
from spanguard.otlp.schema import STATUS_ERROR

OVERHEAD = 1500  # bytes of Python objects, beside the span and its texts
STEP_KINDS = frozenset({"llm", "tool", "retriever", "agent"})
_log = logging.getLogger(__name__)


class Step(Struct, eq=False, gc=False):
    """A span and what was read from it. No reference leads back to it, so dropping a trace frees it at once."""

    call: Interaction
    span: SpanRef
    kind: SpanKind | Literal["span"]  # the last is no GenAI span, but names the user or the conversation
    is_copy: bool
    raw: bytes  # dropped once nothing more of it can be judged
    origin: Origin
    size: int = 0  # an estimate of the bytes that it keeps alive
    position: Hashable = None
    state: Literal["waiting", "returned", "twin", "judge"] = "waiting"
    kept: "Step | None" = None  # the twin that stands for this one
    judged_as: Interaction | None = None  # the same from another trace, until this one is complete
    has_silent_twin: bool = False
    twin_instruments: tuple[tuple[str, str], ...] = ()
    twin_services: tuple[str, ...] = ()  # the others whose policies were given its call
    checksum: int = 0  # set by its trace, to tell a span that was sent again from another with the same id
    joins: int = 0
    choices: int = 1  # how many answers the span says that there are
    turn_id: bytes = b""  # stands for its trace id in the window, where an agent's turn has many traces
    is_final: bool = False  # it was put together from events, so no more will come for it

    def is_complete(self) -> bool:
        missing = self.call.missing
        if self.is_final or self.kind not in ("llm", "tool"):
            return True
        if self.kind == "tool":  # an MCP server's span has no content, and comes before its client's
            return "input" not in missing
        if not missing:
            return self.choices == 1 or len(self.call.output) >= self.choices
        return not (self.call.failed or self.is_copy or "output" in missing)

    def interaction(self, steps: Sequence[Interaction]) -> Interaction:
        """A copy of its call for guards, which later twins and logs do not change."""
        return replace(self.call, attributes=LazyAttributes(self.raw, self.origin.attributes), steps=steps)

    def slim(self, earlier: Interaction | None) -> None:
        """Sets `size`, once it shares the history that an earlier call of its trace holds too."""
        call, shared = self.call, earlier.new_turn_start() if earlier else 0
        if earlier and shared and call.input[:shared] == earlier.input[:shared]:
            call.input = [*earlier.input[:shared], *call.input[shared:]]
        else:
            shared = 0
        texts = list(call.documents)
        for message in (*call.input[shared:], *call.output):
            texts += texts_of(message)
        if earlier and call.tool_definitions == earlier.tool_definitions:
            call.tool_definitions = earlier.tool_definitions
        else:
            texts += [tool.text for tool in call.tool_definitions]
        held = sum(map(str.__sizeof__, texts)) + call.input.__sizeof__()
        self.size = OVERHEAD + held + len(self.raw) + len(self.origin.resource)

    def join(self, logs: Sequence[bytes]) -> None:
        """Reads the span again, together with these serialized log records."""
        span = parse_whole(self.raw, self.origin)
        self.joins += 1
        self.choices = _choices(span.attributes)
        self.call.input = self.call.output = self.call.tool_definitions = ()
        self.call.missing, self.call.partial = (), False
        try:
            fill_content(self.call, span, logs)
        except Exception as error:
            _mark_unread(self.call, span.attributes, error)


def read_logs_alone(logs: Sequence[bytes], tenant: Tenant) -> Interaction:
    """The content of log records that came after their span was evaluated."""
    call = Interaction(tenant=tenant)
    Step(call, SpanRef(b"", b""), "llm", False, b"", NO_ORIGIN).join(logs)
    return call


def _choices(attributes: Attributes) -> int:
    """The conventions give a finish reason for each choice, each of which comes in a log record of its own."""
    reasons = attributes.get("gen_ai.response.finish_reasons")
    count = attributes.get("gen_ai.request.choice.count")
    return max(len(reasons.array_value.values) if reasons else 1, count.int_value if count else 1)


def wanted_kinds(kinds: Collection[Kind]) -> frozenset[str]:
    """The kinds of span whose content policies of these kinds need."""
    return STEP_KINDS | {"chain"} if "trace" in kinds else STEP_KINDS


def read_step(span: ParsedSpan, tenant: Tenant, arrival_ns: int, wanted: frozenset[str] = STEP_KINDS) -> Step | None:
    """The span as a step, which has content only if it is of a wanted kind. None if it is of no use."""
    raw, origin, message = span.raw, span.origin, span.message
    kind, dialect = classify(span)
    if span.numbered and kind != "llm":  # only a model call's reader takes the messages that were left out
        return read_step(parse_whole(raw, origin), tenant, arrival_ns, wanted)
    if kind == "ignored" and "span" not in wanted:
        return None
    reference = SpanRef(
        message.trace_id,
        message.span_id,
        message.parent_span_id,
        message.name.decode("utf-8", "replace"),
        message.start_time_unix_nano,
        message.end_time_unix_nano,
        message.trace_state,
        message.flags,
        origin.resource,
        origin.schema_url,
        arrival_ns,
    )
    call = Interaction(
        kind="agent" if kind in ("chain", "ignored") else kind,
        failed=message.status.code == STATUS_ERROR or "error.type" in span.attributes,
        service=origin.service,
        service_version=origin.service_version,
        dialect=dialect.name if dialect else "gen_ai",
        library=origin.library,
        tenant=tenant,
        span=reference,
    )
    try:
        fill_facts(call, span)
        if kind in wanted:
            fill_content(call, span)
    except Exception as error:
        _mark_unread(call, span.attributes, error)
    is_copy = dialect is not None and dialect.is_copy
    size = OVERHEAD + 2 * (len(raw) + len(origin.resource))
    return Step(call, reference, "span" if kind == "ignored" else kind, is_copy, raw, origin, size)


def _mark_unread(call: Interaction, attributes: Attributes, error: Exception) -> None:
    """A fault of the reader costs only this span, whose attributes are still scanned as plain text."""
    _warn_once(type(error).__name__, call.library[:100])
    texts = (attributes[key].string_value.decode("utf-8", "replace") for key in sorted(attributes))
    call.input, call.output = [Message("user", extra="\n".join(filter(None, texts)))], ()
    call.missing, call.partial, call.unreadable = ("input", "output"), True, True


@lru_cache(maxsize=64)
def _warn_once(error: str, library: str) -> None:
    _log.warning("the reader raised %s on a span from %r; such calls are skipped as unreadable", error, library)
