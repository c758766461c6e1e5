"""The parts of one message: text, reasoning, tool calls, tool results and media."""

import re
from collections.abc import Set
from typing import Any

from msgspec import Struct

from spanguard.genai.shapes.extra_fields import OF_PARTS, extra_fields, holds_prose, is_understood
from spanguard.genai.shapes.json_text import all_of, as_list, as_text, first_of, label_of, parse, without_data_urls
from spanguard.model.interaction import ToolCall, ToolResult

# What libraries write in place of content that they were told not to record.
_PLACEHOLDERS = frozenset(
    {"__redacted__", "[redacted]", "<redacted>", "redacted-by-litellm", "[masked]", "<masked>", "[hidden]", "<elided>"}
    | {"[filtered]", "<fully masked due to failed mask function>", "<not specified>", "<not serializable>"}
)
_LONGEST_PLACEHOLDER = 64

_TEXT_TYPES = frozenset(
    {"text", "input_text", "output_text", "summary_text", "refusal", "error-text", "compaction"}
    | {"user-prompt", "system-prompt"}
)
_REASONING_TYPES = frozenset({"reasoning", "thinking", "reasoning_text", "reasoning_content", "redacted_thinking"})
_CALL_ENDINGS = ("_call", "-call", "tool_use", "function", "mcp_approval_request")
_RESULT_ENDINGS = (
    "_call_response",
    "_call_output",
    "_call_result",
    "tool_result",
    "tool-result",
    "function_result",
    "tool-return",
)
_BINARY_TYPE = re.compile(r"(?<![a-z])(?:image|audio|video|blob|binary)")
_FILE_TYPE = re.compile(r"(?<![a-z])(?:file|uri|media|document)")

# Gemini, Bedrock, Genkit and Haystack give a part no type, but one key that names it.
_CALL_KEYS = ("function_call", "functionCall", "toolUse", "toolRequest", "tool_call")
_RESULT_KEYS = ("function_response", "functionResponse", "toolResult", "toolResponse", "tool_call_result")
_CODE_KEYS = ("executable_code", "executableCode")
_CODE_RESULT_KEYS = ("code_execution_result", "codeExecutionResult")
_MEDIA_KEYS = frozenset(
    {"inline_data", "inlineData", "file_data", "fileData", "image", "video", "audio", "document", "media", "file"}
    | {"cachePoint"}
)
_WRAPPING_KEYS = ("message_content", "guardContent")
_TEXT_KEYS = ("content", "text", "value", "refusal", "thinking", "summary", "reasoningText", "reasoning_text")
_ID_KEYS = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id", "ref")
_NAME_KEYS = ("name", "toolName", "tool_name", "function_name")
_ARGUMENT_KEYS = (
    "arguments",
    "input",
    "args",
    "parameters",
    "server_tool_call",
    "action",
    "code",
    "inputs",
    "queries",
    "operation",
    "tool_kwargs",
)
_OUTPUT_KEYS = ("response", "result", "output", "outputs", "results", "content", "server_tool_call_response", "error")
_OF_TEXTS = OF_PARTS | {*_TEXT_KEYS, "reasoning", "thought", "data"}
_OF_CALLS = OF_PARTS | {*_ID_KEYS, *_NAME_KEYS, "function", "custom", "tool_call"}
_BESIDE_TEXT = frozenset(
    {"text", "thought", "thought_signature", "thoughtSignature", "metadata", "cache_control", "block_type"}
)
_PLAIN_CALL = frozenset({"type", "id", "name", "arguments", "function"})
_NAMING_KEYS = _MEDIA_KEYS | {*_CALL_KEYS, *_RESULT_KEYS, *_CODE_KEYS, *_CODE_RESULT_KEYS, "json", "reasoningContent"}
_MEDIA_FIELDS = frozenset(
    {"type", "source", "data", "content", "url", "uri", "image_url", "image", "input_audio", "audio", "file", "base64"}
    | {"file_id", "file_data", "file_url", "filename", "modality", "mime_type", "mimeType", "media_type", "mediaType"}
    | {"detail", "cache_control", "source_type", "providerOptions", "id", "title", "context", "citations"}
    | {"document", "transcript", "format"}
)
_FILE_LABELS = frozenset({"type", "content", "filename", "id", "title", "context", "detail"})
_FILE_FIELDS = _MEDIA_FIELDS - _FILE_LABELS | {"fileUri", "file_uri"}
_FILE_NAMES = frozenset({"filename", "name", "display_name", "displayName", "mime_type", "mimeType", "mediaType"})
_FILE_VALUE = re.compile(r"""b['"]|data:|\w+://|[<\[][^<>\[\]]{0,60}[>\]]$""")  # bytes, an address or a stand-in
_OF_NAMED = OF_PARTS | {*_NAMING_KEYS, *_WRAPPING_KEYS, "reasoning", "thought"}
_BLOCK_FIELDS = frozenset(
    {"type", "annotations", "citations", "meta", "_meta", "providerOptions", "is_error", "isError", "status", "index"}
    | {"function", *_BESIDE_TEXT, *_TEXT_KEYS, *_ID_KEYS, *_NAME_KEYS, *_ARGUMENT_KEYS, *_OUTPUT_KEYS}
)


def is_placeholder(text: str) -> bool:
    if len(text) > _LONGEST_PLACEHOLDER:
        return False
    folded = text.strip().lower()
    return folded in _PLACEHOLDERS or (folded.startswith("[scrubbed due to '") and folded.endswith("']"))


def is_verbatim(text: str) -> bool:
    """Whether a message's text is read just as it stands: it is no placeholder, and holds no inline file."""
    if ";" in text and ";base64," in text:
        return False
    return len(text) > _LONGEST_PLACEHOLDER or (bool(text) and not is_placeholder(text))


def captured_text(value: Any) -> str:
    text = as_text(value)
    return "" if is_placeholder(text) else text


def is_part(value: Any) -> bool:
    """Whether `value` is a part for certain, and not an app's own JSON that resembles one."""
    if not isinstance(value, dict):
        return False
    if len(value) == 1 and value.get("text") is not None:
        return True
    kind = value.get("type")
    if isinstance(kind, str):
        if kind in _TEXT_TYPES or kind in _REASONING_TYPES:
            return len(value) == 1 or any(key in value for key in _TEXT_KEYS)
        if kind.endswith(_RESULT_ENDINGS + _CALL_ENDINGS):
            return any(key in value for key in (*_ID_KEYS, *_NAME_KEYS, "function"))
        if kind == "mcp_list_tools":
            return True
        return _is_media(kind, value) and value.keys() <= _MEDIA_FIELDS
    keys = {key for key, item in value.items() if item is not None}
    if "text" in keys:
        return keys <= _BESIDE_TEXT
    named = keys - _BESIDE_TEXT
    return len(named) == 1 and isinstance(value[key := named.pop()], dict) and key in _NAMING_KEYS


def _is_media(kind: str, part: dict[str, Any]) -> bool:
    """An app's own record of a file may hold its words, where a part has base64."""
    held = [part.get("content"), part.get("data"), label_of(part, ("document",))]
    return bool(_BINARY_TYPE.search(kind) or (_FILE_TYPE.search(kind) and not holds_prose(held)))


def read_tool_call(call: dict[str, Any]) -> ToolCall:
    if isinstance(wrapped := call.get("tool_call"), dict):
        call = wrapped
    function = first_of(call, ("function", "custom"))
    details = function if isinstance(function, dict) else call
    arguments = captured_text(first_of(details, _ARGUMENT_KEYS))
    return ToolCall(label_of(details, _NAME_KEYS), arguments, label_of(call, _ID_KEYS))


def result_text(value: Any) -> str:
    """What a tool returned, without the quotes or blocks that a library put around it."""
    if isinstance(value, str) and value.startswith('"'):
        value = parse(value)[0]
    blocks = as_list(value)
    if blocks and all(map(_is_only_a_block, blocks)):
        parts = Parts()
        parts.add(blocks)
        if not (parts.calls or parts.partial):  # or else it is a record, such as {"type": "phone_call", ...}
            return "\n".join([*parts.texts, *parts.reasoning, *(each.text for each in parts.results), *parts.extra])
    return captured_text(value)


def _is_only_a_block(block: Any) -> bool:
    """A tool's own record may resemble a block, and then none of its fields may be dropped."""
    if not isinstance(block, dict):
        return False
    fields = {key: value for key, value in block.items() if value is not None and value != []}
    kind = fields.get("type")
    if fields.keys() == {"type", "value"}:
        return kind in ("json", "error-json", "text", "error-text", "content")
    if not is_part(block):
        return False
    if kind is None:
        return all(_holds_file(fields[key]) for key in _MEDIA_KEYS.intersection(fields))
    if _is_media(kind, fields):
        # Only the Vercel SDK writes a file's bytes as an object.
        return _holds_file(fields) and (isinstance(fields.get("data", ""), str) or "mediaType" in fields)
    return fields.keys() <= _BLOCK_FIELDS


def _holds_file(part: Any) -> bool:
    return isinstance(part, dict) and not _FILE_FIELDS.isdisjoint(part)


def _words_in(value: Any, but: str = "") -> Any:
    """The fields of a file's part that hold words, and neither its name, its address nor its bytes."""
    if isinstance(value, dict):
        return {k: words for k, v in value.items() if k != but and k not in _FILE_NAMES and (words := _words_in(v))}
    return value if isinstance(value, str) and holds_prose(value) and not _FILE_VALUE.match(value) else None


class Parts(Struct):
    """Collects the parts of one message."""

    texts: list[str] = []
    reasoning: list[str] = []
    calls: list[ToolCall] = []
    results: list[ToolResult] = []
    extra: list[str] = []
    tools: list[Any] = []  # the definitions that a hosted server listed
    has_media: bool = False
    partial: bool = False  # something was not understood

    def add(self, content: Any) -> None:
        if isinstance(content, str):
            if is_verbatim(content):
                self.texts.append(content)
            elif not is_placeholder(content):
                text = without_data_urls(content)
                self.has_media |= len(text) < len(content)
                self.texts += [text] if text else []
        elif isinstance(content, list):
            for part in content:
                if not isinstance(part, dict):
                    self.add(part)
                elif not self._add_part(part):
                    self.partial |= "type" in part
        elif isinstance(content, dict):
            self._add_part(content)
        elif content is not None:
            self.texts.append(as_text(content))

    def add_extra(self, value: dict[str, Any], known: Set[str]) -> None:
        if fields := extra_fields(value, known):
            self.extra.append(as_text(fields))
            self.partial |= not is_understood(fields)

    def add_call(self, call: dict[str, Any]) -> None:
        """A hosted tool's call also holds its result, and may have only its type for a name."""
        if isinstance(own := call.get("server_tool_call"), dict) and not own.keys().isdisjoint(_OUTPUT_KEYS):
            call = own | {key: value for key, value in call.items() if value is not own}
        read = read_tool_call(call)
        if isinstance(function := first_of(call, ("function", "custom")), dict):
            if function.keys() != {"name", "arguments"}:
                self.add_extra(function, _OF_CALLS | {_key_in(function, _ARGUMENT_KEYS)})
            if (beside := captured_text(first_of(call, _ARGUMENT_KEYS))) not in read.arguments:
                self.extra.append(beside)
        if call.keys() <= _PLAIN_CALL:
            self.calls.append(read)
            return
        if not read.name and (kind := label_of(call, ("type",))).endswith("_call"):
            read = ToolCall(kind.removesuffix("_call"), read.arguments, read.id)
        self.calls.append(read)
        results = [result_text(call[key]) for key in _OUTPUT_KEYS if call.get(key)]
        if results:
            self.results.append(ToolResult("\n".join(results), read.name, read.id))
        self.add_extra(call, _OF_CALLS | {*_OUTPUT_KEYS, _key_in(call, _ARGUMENT_KEYS)})

    def add_reasoning(self, *fields: Any) -> None:
        """One field often repeats another, as text where that has blocks."""
        known = ""
        for content in fields:
            thoughts = Parts()
            thoughts.add(content)
            texts = thoughts.texts + thoughts.reasoning
            if (joined := "".join(texts)) not in known:
                self.reasoning += texts
                known += joined

    def _add_part(self, part: dict[str, Any]) -> bool:
        """False if it is of no known shape, and so was added as its JSON."""
        if len(part) == 1 and "text" in part:
            self.add(part["text"])
            return True
        kind = part.get("type") or part.get("part_kind") or part.get("block_type")
        is_known = self._add_typed(kind, part) if isinstance(kind, str) else self._add_named(part)
        if part and not is_known:
            self.texts.append(as_text(part))
        return is_known

    def _add_typed(self, kind: str, part: dict[str, Any]) -> bool:
        if kind in _TEXT_TYPES or kind == "content":
            for text in all_of(part, _TEXT_KEYS):
                self.add(text)
            self.add_extra(part, _OF_TEXTS)
        elif kind in ("json", "error-json"):
            self.add(as_text(part.get("value", part)))
            self.add_extra(part if "value" in part else {}, OF_PARTS | {"value"})
        elif kind in _REASONING_TYPES:
            self.add_reasoning(*all_of(part, (*_TEXT_KEYS, "reasoning")))
            self.add_extra(part, _OF_TEXTS)
        elif kind.endswith(_RESULT_ENDINGS):
            self._add_result(part)
        elif kind == "image_generation_call":
            self.has_media = True
            self.add_reasoning(part.get("revised_prompt"))
        elif kind.endswith(_CALL_ENDINGS):
            self.add_call(part)
        elif "toolCallId" in part and "input" in part:  # the Vercel SDK's type for a page is `tool-NAME`
            self.add_call({"name": part.get("toolName") or kind.removeprefix("tool-"), **part})
        elif kind == "search_result":  # the app found it, and the user did not write it
            self._add_result({"name": kind, **part})
        elif kind == "mcp_list_tools":
            self.tools.append(part.get("tools"))
        elif _is_media(kind, part):
            self._add_media(part)
        else:
            return len(part) == 1
        return True

    def _add_named(self, part: dict[str, Any]) -> bool:
        if part.keys() == {"id", "name", "arguments"}:  # AutoGen
            self.add_call(part)
        elif "call_id" in part and "content" in part:
            self._add_result(part)
        elif part.get("text") is not None and all(key in _BESIDE_TEXT or not part[key] for key in part):
            (self.add_reasoning if part.get("thought") else self.add)(part["text"])
            self.add_extra(part, _OF_TEXTS)
        elif part.keys() == {"json"}:
            self.add(as_text(part["json"]))
        elif part.keys() == {"content"}:
            self.add(part["content"])
        elif self._add_inner(part):
            self.add_extra(part, _OF_NAMED)
        else:
            return False
        return True

    def _add_inner(self, part: dict[str, Any]) -> bool:
        """Adds what stands under the key that names the part, if there is one."""
        if isinstance(call := first_of(part, _CALL_KEYS), dict):
            self.add_call(call)
        elif isinstance(result := first_of(part, _RESULT_KEYS), dict):
            self._add_result(result)
        elif isinstance(code := first_of(part, _CODE_KEYS), dict):
            self.calls.append(ToolCall("code_execution", as_text(code.get("code"))))
        elif isinstance(result := first_of(part, _CODE_RESULT_KEYS), dict):
            self._add_result({"name": "code_execution", **result})
        elif (thought := first_of(part, ("reasoningContent", "reasoning"))) is not None:
            if not part.keys() <= _OF_NAMED | _BESIDE_TEXT:  # a structured answer, with its reasons
                return False
            self.add_reasoning(first_of(thought, _TEXT_KEYS) if isinstance(thought, dict) else thought)
        elif (wrapped := first_of(part, _WRAPPING_KEYS)) is not None:
            self.add(wrapped)
        elif media := [part[key] for key in part if key in _MEDIA_KEYS and isinstance(part[key], dict)]:
            for each in media:
                self._add_media(each)
        else:
            return False
        return True

    def _add_result(self, part: dict[str, Any]) -> None:
        key = _key_in(part, _OUTPUT_KEYS)
        if key and not (isinstance(output := part[key], str) and is_placeholder(output)):
            self.results.append(ToolResult(result_text(output), label_of(part, _NAME_KEYS), label_of(part, _ID_KEYS)))
        self.add_extra(part, _OF_CALLS | {key, *_ARGUMENT_KEYS, "origin", "outcome"})

    def _add_media(self, part: dict[str, Any]) -> None:
        """A plain text document comes as the same type of part as a PDF, and speech may come with its words."""
        source, audio, read = part.get("source"), part.get("audio"), ""
        if isinstance(source, dict) and (source.get("type") in ("text", "content") or "text" in source):
            read, words = "source", first_of(source, ("data", "content", "text"))
        elif isinstance(document := part.get("document"), dict):
            read, words = "document", document.get("data")
        elif words := label_of(audio if isinstance(audio, dict) else part, ("text", "transcript")):
            read = "audio" if isinstance(audio, dict) else _key_in(part, ("text", "transcript"))
        self.add(words)
        self.has_media |= not read
        self.add_extra(
            _words_in(part, read) | {key: part[key] for key in ("title", "context") if key in part}, OF_PARTS
        )


def _key_in(source: dict[str, Any], keys: tuple[str, ...]) -> str:
    return next((key for key in keys if source.get(key) is not None), "")
