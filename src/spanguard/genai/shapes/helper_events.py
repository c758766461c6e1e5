"""Reads the events that the providers' stream helpers add to the plain ones. Most hold all of their text so far."""

from collections.abc import Mapping, Set
from typing import Any

from spanguard.genai.shapes.channels import Channel, Kind, Piece
from spanguard.genai.shapes.chunks import NO_EVENT, TEXT_KEYS, answers_so_far, pieces_of, with_the_rest

_CALL_DELTA = "tool_calls.function.arguments.delta"
_LOGPROBS = {f"logprobs.{part}.{step}": part for part in ("content", "refusal") for step in ("delta", "done")}
_WITHOUT_SNAPSHOT = {"content.done", "refusal.done", "tool_calls.function.arguments.done", _CALL_DELTA, *_LOGPROBS}
_DELTA_KEYS = ("arguments_delta", *sorted(TEXT_KEYS))
_PARSED = {"parsed": None, "parsed_arguments": None}
_DERIVED: dict[str, dict[str, Any]] = {
    "chunk": _PARSED | {"logprobs": None},
    "content.delta": _PARSED,
    _CALL_DELTA: _PARSED,
    "input_json": {"snapshot": {}},
    **{name: {part: [], "snapshot": []} for name, part in _LOGPROBS.items()},
}
# Where events hold each token so far, as pydantic's `exclude`. Dumping them would cost the square of the answer.
TOKENS_SO_FAR: dict[str, Any] = {
    "chunk": {"snapshot": {"choices": {"__all__": {"logprobs"}}}},
    **{name: {"snapshot"} for name in _LOGPROBS},
}


def is_helper_event(chunk: Any) -> bool:
    name = chunk.get("type") if isinstance(chunk, dict) else None
    return isinstance(name, str) and ("snapshot" in chunk or name in _WITHOUT_SNAPSHOT)


def derived_fields(chunk: Any) -> Mapping[str, Any]:
    """Fields that spell the text once more, in a form that cannot be masked. Each comes with its empty value."""
    return _DERIVED.get(chunk["type"], {}) if is_helper_event(chunk) else {}


def helper_pieces(event: Mapping[str, Any], number: int) -> list[Piece]:
    name = event["type"]
    if name in _LOGPROBS:
        tokens = "".join(each.get("token", "") for each in event.get(_LOGPROBS[name]) or ())
        return [(Channel("aside", (NO_EVENT, name)), tokens)]
    rest = _without(event, derived_fields(event).keys())
    if name == "chunk" and isinstance(rest["snapshot"], dict) and isinstance(rest.get("chunk"), dict):
        return pieces_of(rest["chunk"], number) + answers_so_far(rest["snapshot"].get("choices") or ())
    field = "arguments" if name == _CALL_DELTA else "snapshot"
    if not isinstance(so_far := rest.get(field), str):
        return with_the_rest((), rest, name, number)
    delta = next((key for key in _DELTA_KEYS if isinstance(rest.get(key), str) and so_far.endswith(rest[key])), None)
    if delta is None:  # an app's own
        return pieces_of(rest, number)
    kind: Kind = "arguments" if "arguments" in name else "reasoning" if delta == "thinking" else "text"
    key = name, rest.get("output_index", rest.get("index"))
    pieces = [(Channel(kind, key, is_running=True), rest.pop(field))]
    if name.partition(".")[0] == "response":  # these are the plain events too
        return pieces_of(rest, number) + pieces
    if kind == "arguments" and isinstance(rest.get("name"), str):
        pieces.append((Channel("name", key, is_running=True), rest.pop("name")))
    return pieces + with_the_rest((), rest | {delta: None}, name, number)


def _without(value: Any, names: Set[str]) -> Any:
    if isinstance(value, dict):
        return {name: _without(each, names) for name, each in value.items() if name not in names}
    return [_without(each, names) for each in value] if isinstance(value, list) else value
