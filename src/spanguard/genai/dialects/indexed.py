"""Lists that were flattened into attributes, such as `gen_ai.prompt.0.content`."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from spanguard.genai.dialects.dialect import Gathered
from spanguard.genai.shapes.json_text import parse
from spanguard.genai.shapes.parts import is_part
from spanguard.genai.spans import Attributes, per_key_set, plain

_DEEPEST = 12


def indexed_list(prefix: str) -> Gathered:
    return Gathered(partial(_unflatten, prefix), prefix=prefix)


def indexed_messages(prefix: str) -> Gathered:
    return Gathered(partial(_whole_conversation, prefix), prefix=prefix)


def _unflatten(prefix: str, attributes: Attributes) -> list[Any] | None:
    """The list under `prefix`, in the numeric order of its indexes."""
    return _filled(_outline_reader(prefix)(attributes), attributes) or None


@cache
def _outline_reader(prefix: str) -> Callable[[Attributes], Any]:
    return per_key_set(partial(_outline, prefix))


def _outline(prefix: str, keys: frozenset[str]) -> Any:
    """The list's structure, with an attribute's key in place of each value."""
    tree: dict[str, Any] = {}
    # A key that is both a value and a prefix comes first as the value.
    for key in sorted(key for key in keys if key.startswith(prefix)):
        *branches, leaf = key[len(prefix) :].split(".", _DEEPEST)
        if not (branches[0] if branches else leaf).isdigit():
            continue
        node = tree
        for branch in branches:
            child = node.get(branch)
            if not isinstance(child, dict):
                child = node[branch] = {} if child is None else {"-": child}
            node = child
        node[leaf] = key
    return _with_lists(tree)


def _with_lists(node: dict[str, Any]) -> Any:
    children = {key: _with_lists(child) if isinstance(child, dict) else child for key, child in node.items()}
    if all(key.isdigit() or key == "-" for key in children):
        return [children[key] for key in sorted(children, key=lambda index: (len(index), index))]
    return children


def _filled(outline: Any, attributes: Attributes) -> Any:
    filled = outline.copy()
    for name, child in outline.items() if isinstance(outline, dict) else enumerate(outline):
        filled[name] = plain(attributes[child]) if isinstance(child, str) else _filled(child, attributes)
    return filled


def _whole_conversation(prefix: str, attributes: Attributes) -> list[Any] | None:
    messages = numbered_messages(prefix, attributes)
    listed = [message for message in messages if isinstance(message, dict)] if len(messages) > 2 else []
    # The attribute limit may have taken the role of the oldest message that is left.
    if len(listed) > 2 and listed[1]["role"] == "user" and listed[0]["role"] is None:
        listed[0]["role"] = "assistant"
    return messages or None


def numbered_messages(prefix: str, attributes: Attributes) -> list[Any]:
    """Flattened messages, whose content may in turn be a JSON list of parts."""
    return list(map(_message, _unflatten(prefix, attributes) or ()))


def _message(item: Any) -> Any:
    message = _unwrapped(item) if isinstance(item, dict) and "message" in item else item
    if isinstance(message, dict):
        message.setdefault("role", None)
        # A text completion's prompt is under `user`.
        content = message["content"] if "content" in message else message.pop("user", None)
        is_list = isinstance(content, str) and content.startswith("[{")
        message["content"] = _listed_parts(content) if is_list else content
    return message


def _unwrapped(item: dict[str, Any]) -> Any:
    """OpenInference puts a message's fields under `message`, and AutoGen's tool results beside that."""
    message = item["message"]
    if len(item) == 1:
        return message
    if not isinstance(message, dict):
        return item
    beside = {key: value for key, value in item.items() if key != "message"}
    if "content" not in message and isinstance(results := beside.get("function"), list):
        beside["content"] = [parse(result)[0] if isinstance(result, str) else result for result in results]
        del beside["function"]
    return beside | message


def _listed_parts(content: Any) -> Any:
    """The parts that a text lists, or else the text."""
    parts, cut = parse(content)
    return parts if not cut and isinstance(parts, list) and all(map(is_part, parts)) else content
