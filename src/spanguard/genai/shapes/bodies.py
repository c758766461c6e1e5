"""Where a request, a response or one of its choices keeps its messages."""

from typing import Any

from spanguard.genai.shapes.channels import messages_of, spelled
from spanguard.genai.shapes.extra_fields import OF_BODIES, is_given
from spanguard.genai.shapes.json_text import all_of
from spanguard.genai.shapes.parts import Parts, is_part
from spanguard.genai.shapes.reprs import is_object_repr
from spanguard.genai.shapes.streams import StreamReader
from spanguard.genai.shapes.tools import TOOL_KEYS
from spanguard.model.messages import Message

SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction", "system_prompt", "preamble")
DOCUMENT_KEYS = ("documents", "docs")
_CONVERSATION_KEYS = ("messages", "contents", "choices", "candidates", "generations", "replies")
# An app's own JSON may have these keys too, so they count only beside a sign of a request or response.
_BODY_KEYS = (
    *("message", "prompt", "prompts", "input", "inputs", "output", "outputs", "content", "text", "response"),
    *("items", "delta"),
)
# `{"model": "Civic", "text": "..."}` may be what the model wrote, and then all of it is the answer.
_RESPONSE_SIGNS = frozenset(
    {"usage", "usage_metadata", "generation_id", "generation_info", "logprobs", "done"}
    | {"finish_reason", "finishReason", "stop_reason", "stopReason"}
)
_BODY_SIGNS = _RESPONSE_SIGNS | {"model", "modelId", "model_version", "tools", "chat_history", "index", *SYSTEM_KEYS}
_MESSAGE_SIGNS = frozenset({"role", "_role", "lc", "parts", "message", "delta", "finish_reason", "finishReason"})
KNOWN_KEYS = OF_BODIES | {*SYSTEM_KEYS, *DOCUMENT_KEYS, *TOOL_KEYS, "chat_history"}


def key_of_messages(body: dict[str, Any], role: str) -> str | None:
    """None if `body` is an app's own JSON."""
    for key in _CONVERSATION_KEYS:
        if key in body and _holds_messages(body[key]):
            return key
    found = next((key for key in _BODY_KEYS if is_given(body.get(key))), None)
    if found is None or (isinstance(body[found], str) and role == "assistant" and _RESPONSE_SIGNS.isdisjoint(body)):
        return None
    return found if len(body) == 1 or not _BODY_SIGNS.isdisjoint(body) or is_object_repr(body[found]) else None


def settings_of(body: dict[str, Any], keys: tuple[str, ...]) -> list[Any]:
    """Gemini keeps the system prompt and the tools in `config`, and Pydantic AI the tools in a like place."""
    config = body.get("config") or body.get("model_request_parameters")
    found = all_of(body, keys) + (all_of(config, keys) if isinstance(config, dict) else [])
    return [each for at, each in enumerate(found) if each and is_given(each) and each not in found[:at]]


def are_chunks(items: list[Any]) -> bool:
    """Whether these outputs are the pieces of one streamed answer. Several choices would each have finished."""
    return all(isinstance(item, dict) and _is_unfinished(item) for item in items[:-1])


def _is_unfinished(item: dict[str, Any]) -> bool:
    if "parts" in item:
        return not item.get("index") and (item.get("role") == "model" or not item.get("finish_reason"))
    return isinstance(candidates := item.get("candidates"), list) and len(candidates) <= 1


def are_stream_events(items: list[Any]) -> bool:
    """Whether a library recorded an answer as the events in which OpenAI or Anthropic streamed it."""
    if not all(isinstance(item, dict) for item in items):
        return False
    return items[0].get("type") in ("message_start", "response.created") or any(map(_holds_delta, items[:2]))


def _holds_delta(chunk: dict[str, Any]) -> bool:
    return isinstance(choices := chunk.get("choices"), list) and any(
        isinstance(choice, dict) and "delta" in choice for choice in choices
    )


def messages_of_stream(events: list[Any]) -> list[Message]:
    answer = messages_of(spelled(pieces for pieces, _ in map(StreamReader().read, events)))
    # What a hosted tool returned comes whole, and may be repeated in a closing event.
    whole = Parts()
    for event in events:
        whole.add(all_of(event, ("content_block", "item")))
        whole.add(response.get("output") if isinstance(response := event.get("response"), dict) else None)
    results = tuple({(result.id, result.text): result for result in whole.results}.values())
    return [Message("tool", tool_results=results), *answer] if results else answer


def _holds_messages(value: Any) -> bool:
    while isinstance(value, list) and value:
        value = value[0]
    if not isinstance(value, dict):
        return is_object_repr(value)
    return (
        not _MESSAGE_SIGNS.isdisjoint(value)
        or is_part(value)
        or ("content" in value and (len(value) == 1 or "type" in value or isinstance(value["content"], dict)))
        or ("text" in value and not _BODY_SIGNS.isdisjoint(value))
    )
