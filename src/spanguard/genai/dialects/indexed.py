"""Lists that were flattened into attributes, such as `gen_ai.prompt.0.content`."""

from typing import Any

from spanguard.genai.shapes.json_text import parse
from spanguard.genai.shapes.parts import is_part
from spanguard.genai.spans import Attributes, plain

_DEEPEST = 12


def unflatten(attributes: Attributes, prefix: str) -> list[Any] | None:
    """The list under `prefix`, in the numeric order of its indexes."""
    keys = [key for key in attributes if key.startswith(prefix)]
    tree: dict[str, Any] = {}
    for key in sorted(keys):  # a key that is both a value and a prefix comes first as the value
        *branches, leaf = key[len(prefix) :].split(".", _DEEPEST)
        if not (branches[0] if branches else leaf).isdigit():
            continue
        node = tree
        for branch in branches:
            child = node.get(branch)
            if not isinstance(child, dict):
                child = node[branch] = {} if child is None else {"0": child}
            node = child
        value = attributes[key]
        node[leaf] = str(text, "utf-8", "replace") if (text := value.string_value) else plain(value)
    return _with_lists(tree) if tree else None


def _with_lists(node: dict[str, Any]) -> Any:
    for key, child in node.items():
        if isinstance(child, dict):
            node[key] = _with_lists(child)
    if all(key.isdigit() for key in node):
        return [node[key] for key in sorted(node, key=lambda index: (len(index), index))]
    return node


def indexed_messages(attributes: Attributes, prefix: str) -> list[Any] | None:
    """Flattened messages, whose content may in turn be a JSON list of parts."""
    items = unflatten(attributes, prefix)
    if items is None:
        return None
    messages = [item.get("message", item) if isinstance(item, dict) else item for item in items]
    later_role = None
    for message in reversed(messages):
        if isinstance(message, dict):
            # The attribute limit may have taken the role of the oldest message that is left.
            if "role" not in message and later_role == "user" and message is messages[0] and len(messages) > 2:
                message["role"] = "assistant"
            later_role = message.setdefault("role", None)
            message["content"] = _listed_parts(first := message.get("content", message.get("user"))) or first
    return messages


def _listed_parts(content: Any) -> list[Any] | None:
    if not (isinstance(content, str) and content.startswith("[{")):
        return None
    parts, cut = parse(content)
    return parts if not cut and isinstance(parts, list) and all(map(is_part, parts)) else None
