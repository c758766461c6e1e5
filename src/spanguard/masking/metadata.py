"""Tells GenAI spans and log records from ordinary ones, and their metadata from their content."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress
from operator import not_
from typing import Any, Literal

import re2

from spanguard.detectors.patterns import Pattern
from spanguard.detectors.secrets.names import LONGEST_NAME, words_of
from spanguard.genai.dialects.llama_index import EVENT_ID
from spanguard.genai.dialects.registry import DIALECTS
from spanguard.genai.markers import item_marks, may_hold_genai
from spanguard.masking.attributes import KeyValue, key_of
from spanguard.masking.pieces import ITEMS, AnyValue, Place
from spanguard.model.telemetry import Signal
from spanguard.otlp.wire import delimited

# What an attribute holds, going by its key.
Holds = Literal[
    "label",  # metadata that a person chose, such as an agent's name
    "code",  # metadata if it is one word, such as an id or a role
    "settings",  # a map, whose own keys tell
    "content",
    "unknown",  # its text may be content, and its number is a measurement
]

_CONTENT_FIELDS = (
    *("system", "input", "output", "tool_input", "tool_output"),
    *("query", "documents", "any_input", "any_output"),
)


def _declared(*fields: str) -> Iterator[bytes]:
    places = (place for dialect in DIALECTS for field in fields for place in getattr(dialect, field))
    return (place.encode() for place in places if isinstance(place, str))


_DECLARED_CONTENT = frozenset(_declared(*_CONTENT_FIELDS))
_DECLARED_KINDS = frozenset(_declared("kinds"))
_DECLARED_LABELS = frozenset(_declared("tool_name", "tool_id")) | {
    key.encode() for dialect in DIALECTS for keys in dialect.facts.values() for key in keys
}

# Guards have no use for these frameworks' steps and vector stores' queries, but they do hold content.
_NAMESPACES = (
    r"traceloop\.entity|langfuse\.trace|langsmith|langchain|langgraph|llama_?index|crewai|autogen|smolagents"
    r"|pydantic_ai"
    r"|dspy|mastra|mlflow|lmnr|agentops|weave|lk|genkit|gcp\.vertex\.agent|spring\.ai|mcp|openai|anthropic|litellm"
    r"|claude_code|codex|gemini_cli|retrieval\.documents|embedding|reranker|db\.(?:chroma|milvus"
    r"|query\.(?:embeddings|result))"
    r"|pinecone|qdrant|weaviate|ag\.data|opik|langwatch|openlit|helicone|semantic_kernel|agno|strands|rag"
)
_CONTENT_KEYS = "|".join(re2.escape(key).decode() for key in sorted(_DECLARED_CONTENT))
# In a serialized item, a key stands between a tag with its length and the tag of its value.
_FRAMEWORK_KEY = Pattern(
    rf"\x0a[\x01-\x7f](?:(?:{_NAMESPACES})[.:][\w.:]+"
    rf"|(?:{_CONTENT_KEYS}|(?:(?:user|system)_)?prompt|tool[._](?:name|input|output)|full_command"
    r"|(?:sender|recipient)_agent_type))\x12"
)


def may_hold_genai_items(signal: Signal, body: bytes) -> bool:
    return may_hold_genai(signal, body) or _FRAMEWORK_KEY.occurs_in(body)


def genai_items(signal: Signal, lists: Sequence[Sequence[bytes]]) -> Iterator[tuple[Place, Any]]:
    """The spans or log records of model calls and frameworks: each one's place, and itself parsed."""
    for number, (items, marks) in enumerate(zip(lists, item_marks(signal, lists), strict=True)):
        # Mostly no other item has a framework's key, which one search of them together shows.
        if _FRAMEWORK_KEY.occurs_in(b"".join(compress(items, map(not_, marks)))):
            marks[:] = (
                is_marked or _FRAMEWORK_KEY.occurs_in(item) for item, is_marked in zip(items, marks, strict=True)
            )
        for index, serialized in compress(enumerate(items), marks):
            if _is_genai(signal, item := ITEMS[signal].FromString(serialized)):
                yield (number, index), item


def _is_genai(signal: Signal, item: Any) -> bool:
    """Whether its keys or names have the mark, and not just a text such as a query or a log line."""
    holders = (item, *item.events) if signal == "traces" else (item,)
    if any(_is_marked(key_of(attribute)[:LONGEST_NAME]) for holder in holders for attribute in holder.attributes):
        return True
    if signal == "traces":
        is_named = any(_is_marked(holder.name[:LONGEST_NAME]) for holder in holders)
        return is_named or any(EVENT_ID in attribute for event in item.events for attribute in event.attributes)
    keys = {pair.key for pair in AnyValue.FromString(item.body).kvlist_value.values}
    is_message = b"content" in keys and keys <= {b"content", b"role"}
    return is_message or any(_is_marked(name[:LONGEST_NAME]) for name in (*keys, *event_names(item)))


@lru_cache(maxsize=8192)
def _is_marked(name: bytes) -> bool:
    as_key = delimited(1, name) + b"\x12"
    return may_hold_genai("traces", as_key) or _FRAMEWORK_KEY.occurs_in(as_key)


def event_names(record: Any) -> list[bytes]:
    named = [KeyValue.FromString(each) for each in record.attributes if key_of(each) == b"event.name"]
    return list(filter(None, (record.event_name, *(each.value.string_value for each in named))))


# These patterns read keys in lower case, with `_` between words.
_MESSAGE_FRAME = Pattern(
    r"\A(?:gen_ai\.(?:prompt|completion)|llm\.(?:in|out)put_messages)\.\d+\.(?:message\.)?"
    r"(?:role|finish_reason|tool_call_id|(?:tool_calls\.\d+\.(?:tool_call\.)?(?:function\.)?"
    r"|function_call[._])(?:id|name|type))\z"
    r"|\A(?:in|out)put\.mime_type\z|\A(?:retrieval\.|reranker\.(?:in|out)put_)documents\.\d+\.document\.(?:id|score)\z"
    r"|\A(?:gen_ai\.(?:output\.type|embeddings\.dimension\.count|agent\.tools)|anthropic\.message\.stop_reason)\z"
    r"|\A(?:gen_ai\.tool|llm\.request\.functions)\.\d+\.name\z"
)
_MEASURE = Pattern(
    r"(?:\A|[._])(?:usage|token_count|cost)\.|(?:\A|[._])(?:tokens|token_count|cost|count|length|size|duration"
    r"|ms|temperature|top_[pk]|penalty)\z"
)
_CONTENT = Pattern(
    r"(?:\A|[.:]|_(?:call|tool|final|user|span)_|\A(?:tool|final|user|span)_)"
    r"(?:(?:in|out)puts?(?:_messages|_json)?|prompts?|completions?|messages?|contents?|arg(?:ument)?s?|kwargs|results?"
    r"|documents?|variables|vectors?|embeddings|body|text|answer|question|reasoning|thinking|tool\.parameters)"
    r"(?:\z|[.:])"
)
_SETTINGS = Pattern(
    r"(?:\A|[._:])(?:(?:invocation|model|request)[._]param(?:eter)?s|usage(?:_details|_object|_metadata)?|cost_details"
    r"|tokens_details|token_usage|metrics|metadata|hidden_params|span_attributes|guardrail\.output)\z"
)
_NAMED = (
    r"(?:tool|function|agent|model|workflow|entity|operation|span|event|service|provider"
    r"|method|node|thread|host|peer|resource|trace)"
)
_LABEL = Pattern(
    rf"(?:\A|[._:]){_NAMED}[._]name\z|\Aspanguard\.|\Agen_ai\.(?:guardrail\.(?:name|status)|evaluation\.(?:name"
    r"|score\.label))\z"
    r"|\A(?:rpc\.(?:service|method)|user_agent\.original|http\.(?:route|user_agent)|traceloop\.entity\.path)\z"
)
_CODE = Pattern(
    r"(?:\A|[._:])(?:ids?|uuid|role|(?:sub)?types?|kind|model|provider|vendor|system|version|status|level|mode"
    r"|effort|tier"
    r"|(?:finish|stop|close)_reasons?|fingerprint|(?:status|error)[._]code|time(?:stamp)?|region|environment"
    r"|tool_choice"
    r"|(?:response|encoding)_format|tools_names|api_base|base_url|decision|is_streaming|escaped|tags|langgraph_node)\z"
    r"|\A(?:(?:server|client|network|net|cloud|deployment|k8s|otel|code)\.|(?:url\.(?:full|path|scheme)"
    r"|http\.(?:url|target|host|scheme|(?:request\.)?method)|db\.(?:namespace|operation|(?:collection"
    r"|system)\.name))\z)"
)
_ONE_WORD = Pattern(r"\A(?:\[(?:\"[\w.-]{1,64}\"(?:, ?)?)+\]|\"?[\w.:/@+=~{}-]{1,256}\"?)\z")
_LONGEST_LABEL = 256


def holds(key: bytes) -> Holds:
    return _holds(key) if len(key) <= LONGEST_NAME else "content"


@lru_cache(maxsize=8192)
def _holds(key: bytes) -> Holds:
    if key in _DECLARED_CONTENT or key.count(b" ") >= 3:  # a map may have sentences as its keys
        return "content"
    if key in _DECLARED_LABELS:
        return "label"
    words = words_of(key)
    if _MESSAGE_FRAME.occurs_in(words):
        return "code"
    if _SETTINGS.occurs_in(words) and not _CONTENT.occurs_in(words.removesuffix(b"guardrail.output")):
        return "settings"
    if (measure := _MEASURE.search(words)) and not _CONTENT.occurs_in(words[: measure[0]]):
        return "unknown"
    if _CONTENT.occurs_in(words):
        return "content"
    if _LABEL.occurs_in(words):
        return "label"
    return "code" if key in _DECLARED_KINDS or _CODE.occurs_in(words) else "unknown"


def is_metadata(held: Holds, text: bytes) -> bool:
    """Whether a text under such a key is known not to be content."""
    if held == "label":
        return len(text) <= _LONGEST_LABEL
    return held == "code" and _ONE_WORD.occurs_in(text)


def is_measure(key: bytes) -> bool:
    """Some libraries write their counts as strings."""
    return holds(key) != "content" and _MEASURE.occurs_in(words_of(key))
