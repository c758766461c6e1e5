"""What tools and retrievers were given and what they returned."""

from typing import Any

from spanguard.genai.shapes.extra_fields import holds_prose
from spanguard.genai.shapes.json_text import all_of, as_list, as_str, first_of, parse
from spanguard.genai.shapes.messages import ParsedMessages
from spanguard.genai.shapes.parts import captured_text, result_text

_DOCUMENT_LISTS = ("documents", "docs", "results", "nodes", "output", "outputs")
_DOCUMENT_TEXTS = ("page_content", "pageContent", "content", "text", "document", "node", "kwargs", "chunk")


def _parsed(content: Any) -> tuple[Any, bool]:
    return parse(content) if isinstance(content, bytes | str) else (content, False)


def read_arguments(content: Any) -> tuple[str, bool]:
    """A function's arguments as text, and whether they were cut short."""
    value, cut = _parsed(content)
    if isinstance(value, dict) and _holds_arguments(value) and isinstance(args := value.get("args", []), list):
        if not args:
            value = value["kwargs"]
        elif len(args) == 1 and not value["kwargs"]:
            value = args[0]
    return captured_text(value), cut


def _holds_arguments(value: dict[str, Any]) -> bool:
    """Beside them a framework may record its own flags."""
    return "kwargs" in value and all(key in ("args", "kwargs") or isinstance(each, bool) for key, each in value.items())


def read_result(content: Any) -> tuple[str, bool]:
    """A tool's result as text, and whether it was cut short."""
    value, cut = _parsed(content)
    keys = value.keys() if isinstance(value, dict) else ()
    if keys == {"output", "kwargs"} or (keys == {"output"} and _is_tool_message(value["output"])):
        value = value["output"]  # LangChain's callbacks, in OpenLLMetry and LangSmith
    elif isinstance(value, dict) and {"tool_name", "raw_input", "raw_output"} <= value.keys():  # LlamaIndex
        value = value.get("blocks") or value["raw_output"]
    if _is_tool_message(value):
        results = [
            result.text for message in ParsedMessages().read(value, "tool").messages for result in message.tool_results
        ]
        if results:
            return "\n".join(results), cut
    return result_text(as_str(content) if value is None and isinstance(content, bytes) else value), cut


def _is_tool_message(value: Any) -> bool:
    return isinstance(value, dict) and ("lc" in value or value.get("type") == "tool" or value.get("role") == "tool")


def read_documents(content: Any) -> tuple[list[str], bool]:
    """The text of each document, then the words in all their metadata, and whether the list was cut short."""
    value, cut = _parsed(content)
    if isinstance(value, dict) and isinstance(listed := first_of(value, _DOCUMENT_LISTS), list):
        value = listed
    notes: list[str] = []
    texts = [_document_text(document, notes) for document in as_list(value)]
    known = set(texts)
    texts.append("\n".join(note for note in dict.fromkeys(notes) if note not in known))
    return [text for text in texts if text], cut


def _document_text(document: Any, notes: list[str]) -> str:
    """Adds the words in its metadata to `notes`, unless all of it is the text."""
    if isinstance(document, dict):
        inner = first_of(document, _DOCUMENT_TEXTS)
        if inner is not None or document.keys() <= {"id", "score", "metadata"}:
            notes += _prose_in(_parsed(document.get("metadata"))[0])
            others = (each for each in all_of(document, _DOCUMENT_TEXTS) if isinstance(each, str) and each != inner)
            return "\n".join(filter(None, (_document_text(each, notes) for each in (inner, *others))))
    return result_text(document)


def _prose_in(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [text for each in (value.values() if isinstance(value, dict) else value) for text in _prose_in(each)]
    return [value] if holds_prose(value) else []
