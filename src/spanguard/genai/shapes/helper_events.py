"""Reads the events that the providers' stream helpers add to the plain ones. Most hold all of their text so far."""

from collections.abc import Mapping, Set
from typing import Any

from spanguard.genai.shapes.channels import Channel, Kind, Piece
from spanguard.genai.shapes.chunks import NO_EVENT, answers_so_far, pieces_of, with_the_rest

_CALL_DELTA = "tool_calls.function.arguments.delta"
# The kind of an event's text, the field with its new part, and the field with all of it so far.
_DELTAS: dict[str, tuple[Kind, str, str]] = {
    "text": ("text", "text", "snapshot"),
    "thinking": ("reasoning", "thinking", "snapshot"),
    "content.delta": ("text", "delta", "snapshot"),
    "refusal.delta": ("text", "delta", "snapshot"),
    _CALL_DELTA: ("arguments", "arguments_delta", "arguments"),
    "response.output_text.delta": ("text", "delta", "snapshot"),
    "response.function_call_arguments.delta": ("arguments", "delta", "snapshot"),
}
OF_ANY_CHOICE = frozenset({"content.delta", "refusal.delta", _CALL_DELTA})  # these do not say of which
_LOGPROBS = {f"logprobs.{part}.{step}": part for part in ("content", "refusal") for step in ("delta", "done")}
# The other events, each with the fields that it must have.
_FIELDS: dict[str, dict[str, type]] = {
    "chunk": {"chunk": dict, "snapshot": dict},
    "input_json": {"partial_json": str, "snapshot": object},
    "citation": {"citation": dict, "snapshot": list},
    "content.done": {"content": str},
    "refusal.done": {"refusal": str},
    "tool_calls.function.arguments.done": {"name": str, "index": int, "arguments": str},
    **{name: {part: list} for name, part in _LOGPROBS.items()},
}
_PARSED = {"parsed": None, "parsed_arguments": None}
# Fields that spell the text once more, in a form that cannot be masked. Each comes with its empty value.
DERIVED: dict[str, dict[str, Any]] = {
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
    """An app's own events may have the same types, so the shape decides."""
    if not (isinstance(chunk, dict) and isinstance(name := chunk.get("type"), str)):
        return False
    if name in _DELTAS:
        delta, so_far = map(chunk.get, _DELTAS[name][1:])
        return isinstance(delta, str) and isinstance(so_far, str) and so_far.endswith(delta)
    return name in _FIELDS and all(it in chunk and isinstance(chunk[it], kind) for it, kind in _FIELDS[name].items())


def delta_of(event: Mapping[str, Any]) -> str:
    return event[_DELTAS[event["type"]][1]] if event["type"] in _DELTAS else ""


def helper_pieces(event: Mapping[str, Any], number: int) -> list[Piece]:
    name = event["type"]
    rest = _without(event, DERIVED.get(name, {}).keys())
    if name in _DELTAS:
        return _delta_pieces(rest, name, number)
    known = {key: rest.pop(key, None) for key in (*_FIELDS[name], *_PARSED)}
    if name in _LOGPROBS:
        tokens = (each.get("token") if isinstance(each, dict) else each for each in event[_LOGPROBS[name]])
        pieces = [(Channel("aside", (NO_EVENT, name), True), "".join(it for it in tokens if isinstance(it, str)))]
    elif name == "chunk":
        choices = known["snapshot"].get("choices")
        pieces = pieces_of(known["chunk"], number) + answers_so_far(choices if isinstance(choices, list) else ())
    elif name == "input_json":
        pieces = [(Channel("aside", (name,), is_copy=True), known["partial_json"])]
    else:
        known["citations"] = known.pop("snapshot", None)
        pieces = with_the_rest((), known, name, number)
    return pieces + _added_by_an_app(rest, number)


def _delta_pieces(event: dict[str, Any], name: str, number: int) -> list[Piece]:
    kind, delta, so_far = _DELTAS[name]
    key = name, str(event.get("output_index", event.get("index")))
    pieces = [(Channel(kind, key, is_copy=True), event.pop(so_far)), (Channel("aside", key, True), event[delta])]
    if name.partition(".")[0] == "response":  # these are the plain events too
        return pieces_of(event, number) + pieces
    del event[delta]
    if name == _CALL_DELTA and isinstance(event.get("name"), str):
        pieces.append((Channel("name", key, is_copy=True), event.pop("name")))
    return pieces + _added_by_an_app(event, number)


def _added_by_an_app(rest: Mapping[str, Any], number: int) -> list[Piece]:
    return pieces_of({name: each for name, each in rest.items() if name not in ("type", "index")}, number)


def _without(value: Any, names: Set[str]) -> Any:
    if isinstance(value, dict):
        return {name: _without(each, names) for name, each in value.items() if name not in names}
    return [_without(each, names) for each in value] if isinstance(value, list) else value
