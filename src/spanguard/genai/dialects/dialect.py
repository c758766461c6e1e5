"""What a dialect declares."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from msgspec import Struct

from spanguard.genai.spans import Attributes

# A chain wraps other spans, and matters only as the root of a trace. Guards and embeddings are ignored.
SpanKind = Literal["llm", "tool", "retriever", "agent", "chain", "ignored"]
Fact = Literal[
    "model",
    "response_model",
    "provider",
    "response_id",
    "conversation_id",
    "user_id",
    "prompt_key",
    "prompt_version",
]
# A detail is taken to be a part of the input or output count, and an `extra_` one to come on top of it.
Count = Literal[
    "input_tokens",
    "output_tokens",
    "total_tokens",
    "cached_tokens",
    "cache_write_tokens",
    "cache_write_1h_tokens",
    "reasoning_tokens",
    "audio_input_tokens",
    "audio_output_tokens",
    "cached_audio_tokens",
    "extra_cached_tokens",
    "extra_cache_write_tokens",
    "extra_reasoning_tokens",
    "extra_audio_input_tokens",
    "extra_audio_output_tokens",
]


class Gathered(Struct, frozen=True):
    """Content that must be put together from attributes."""

    gather: Callable[[Attributes], Any]  # gives None if there is none
    keys: tuple[str, ...] = ()  # it is tried only on spans that have one of these,
    prefix: str = ""  # or a key that starts so. The SDK's attribute limit may have dropped any number of those.


# An attribute's key, or a way to put content together. `EVENT/KEY` is an attribute of one of the span's events.
Place = str | Gathered


class Dialect(Struct, frozen=True, kw_only=True, eq=False):
    """Where a family of libraries records things. Each tuple lists places from best to worst."""

    name: str
    # Bytes of which every span in this dialect holds one. Each costs a pass over all traffic.
    markers: tuple[bytes, ...] = ()
    # Attributes that say what a span is, each with a function from its value to the kind.
    kinds: Mapping[str, Callable[[str], SpanKind | None]] = {}
    system: tuple[Place, ...] = ()
    input: tuple[Place, ...] = ()
    output: tuple[Place, ...] = ()
    tools: tuple[Place, ...] = ()  # the definitions of those offered to the model
    tool_name: tuple[str, ...] = ()
    tool_id: tuple[str, ...] = ()
    tool_description: tuple[str, ...] = ()
    tool_input: tuple[Place, ...] = ()
    tool_output: tuple[Place, ...] = ()
    query: tuple[str, ...] = ()
    documents: tuple[Place, ...] = ()
    # The arguments and the result of a span of any kind.
    any_input: tuple[str, ...] = ()
    any_output: tuple[str, ...] = ()
    facts: Mapping[Fact, tuple[str, ...]] = {}
    counts: Mapping[Count, tuple[str, ...]] = {}
    # JSON in which to look for the facts that have no attribute.
    request_bodies: tuple[str, ...] = ()
    response_bodies: tuple[str, ...] = ()
    # Its spans usually repeat a fuller span that ends later, so one without input waits for that.
    is_copy: bool = False
    # Whether a span that it calls a model call only prepares or wraps one.
    is_wrapper: Callable[[Attributes], bool] | None = None
    # Names of spans that name a speech model, and that no attribute tells from a model call without content.
    speech_spans: frozenset[bytes] = frozenset()
    capture_hint: str = ""


Role = Literal[
    "prompt",  # what the user typed
    "tool",  # a tool run
    "step",  # a span that is whole by itself, but in a trace apart from the calls around it
    "span",  # the span of a model call
    "request",  # what the model was sent. The call is under way
    "instructions",
    "usage",  # the call has ended
    "answer",
    "traced",  # a span that is read like any other, and makes the events of its call needless
]
# An attribute's key, or a way to put a text together.
Source = str | Callable[[Attributes], str]


class Declaration(Struct, frozen=True, kw_only=True):
    """An event or a span that tells a part of a call."""

    role: Role
    applies: Callable[[Attributes], bool] = lambda _: True
    # The id that the fragments of one call or tool run share. `by_span` makes it the span's id.
    key: tuple[str, ...] = ()
    by_span: bool = False
    text: tuple[str, ...] = ()  # the prompt, the answer or the tool's result
    # Attributes of the GenAI conventions, each with where its value is.
    attributes: Mapping[str, Source] = {}
    keeps_all: bool = False  # its attributes follow the conventions already
    counts: Mapping[Count, str] = {}
    cut_flag: str = ""  # an attribute that is true if the content was cut short
    failed: bool = False


class Reporter(Struct, frozen=True, kw_only=True):
    """A program that reports its calls in fragments."""

    name: str  # also the first part of the names that only it gives to events and spans
    marker: bytes  # in the name of its instrumentation scope
    conversation: tuple[str, ...]
    provider: str = ""
    traces_each_call: bool = False  # so the window keeps a turn's spans together by itself
    events: Mapping[str, Declaration] = {}  # by event name
    spans: Mapping[bytes, Declaration] = {}  # by span name
    other_spans: Declaration | None = None


def whole_key(key: str) -> bytes:
    """A marker for exactly this key. With its length in front, it is quick to find and never occurs in prose."""
    return bytes([len(key)]) + key.encode()


_COMMON_KINDS: dict[str, SpanKind] = {
    **dict.fromkeys(("llm", "chat_model", "generation", "model"), "llm"),
    **dict.fromkeys(("tool", "function_tool"), "tool"),
    **dict.fromkeys(("retriever", "retrieval", "reranker"), "retriever"),
    "agent": "agent",
    **dict.fromkeys(("embedding", "embeddings", "embedder", "guardrail", "guard", "evaluator", "score"), "ignored"),
}


def common_kind(value: str) -> SpanKind:
    """Most libraries name their kinds of span with the same few words."""
    return _COMMON_KINDS.get(value.strip('"').lower(), "chain")
