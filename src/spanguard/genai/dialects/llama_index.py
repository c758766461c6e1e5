"""LlamaIndex's own exporter, which records a model call or a retrieval in two span events.

It drops the end of a streamed call. Tool runs are not read, as it keeps only 200 characters of their `repr`.
"""

from typing import Any

from spanguard.genai.dialects.dialect import Dialect, Gathered, whole_key
from spanguard.genai.shapes.json_text import parse
from spanguard.genai.spans import Attributes, text_at

# The key `id_` and the start of a UUID, which each of its events has. Those of other steps repeat the content.
EVENT_ID = whole_key("id_") + b"\x12\x26\x0a\x24"
_STARTS, _ENDS = ("LLMChatStartEvent", "LLMCompletionStartEvent"), ("LLMChatEndEvent", "LLMCompletionEndEvent")
_BLOCKS = "LLMChatEndEvent/response.message.blocks"
_CALLS = "LLMChatEndEvent/response.message.additional_kwargs.tool_calls"


def _keys(events: tuple[str, ...], *fields: str) -> tuple[str, ...]:
    return tuple(f"{event}/{field}" for field in fields for event in events)


def _answer(attributes: Attributes) -> Any:
    text = text_at(attributes, _BLOCKS)
    blocks, cut = parse(text)
    return text if cut else {"role": "assistant", "blocks": blocks, "tool_calls": text_at(attributes, _CALLS)}


DIALECT = Dialect(
    name="llama_index",
    markers=(EVENT_ID, b"model_dict.class_name"),
    kinds={
        **dict.fromkeys(_keys(_STARTS, "class_name"), lambda _: "llm"),
        "RetrievalStartEvent/class_name": lambda _: "retriever",
    },
    # A large response schema pushes the first attributes of the start event over the SDK's limit.
    input=_keys(_STARTS + _ENDS, "messages", "prompt"),
    output=(Gathered(_answer, (_BLOCKS,)), "LLMCompletionEndEvent/response.text"),
    tools=_keys(_STARTS, "additional_kwargs.tools"),
    query=_keys(("RetrievalStartEvent",), "str_or_query_bundle", "str_or_query_bundle.query_str"),
    documents=("RetrievalEndEvent/nodes",),
    facts={
        "model": _keys(_STARTS, "model_dict.model_name"),
        "response_model": _keys(_ENDS, "response.raw.model"),
        "response_id": _keys(_ENDS, "response.raw.id"),
    },
    counts={
        "input_tokens": _keys(_ENDS, "response.raw.usage.prompt_tokens"),
        "output_tokens": _keys(_ENDS, "response.raw.usage.completion_tokens"),
        "cached_tokens": _keys(_ENDS, "response.raw.usage.prompt_tokens_details.cached_tokens"),
    },
    capture_hint="LlamaIndex's own exporter records no streamed answer. Use OpenInference, or pass streaming=False.",
)
