"""The reader of messages, and of the requests and responses that hold them. It goes by shape."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from spanguard.genai.shapes.bodies import (
    DOCUMENT_KEYS,
    KNOWN_KEYS,
    SYSTEM_KEYS,
    are_chunks,
    are_stream_events,
    key_of_messages,
    messages_of_stream,
    settings_of,
)
from spanguard.genai.shapes.extra_fields import OF_MESSAGES
from spanguard.genai.shapes.json_text import all_of, as_list, as_str, as_text, label_of, parse, without_marker
from spanguard.genai.shapes.message_fields import MESSAGE_KEYS, is_message, parts_of
from spanguard.genai.shapes.parts import Parts, is_part, is_verbatim, result_text
from spanguard.genai.shapes.plain_turns import read_plain_turns
from spanguard.genai.shapes.reprs import is_object_repr, read_repr
from spanguard.genai.shapes.roles import framework_message, role_named, role_of_part
from spanguard.genai.shapes.tools import TOOL_KEYS, read_tools
from spanguard.model.interaction import ToolDefinition
from spanguard.model.messages import Message, ToolResult, calls_in, new_turn_start, results_in, texts_of
from spanguard.model.telemetry import Tenant

_MOST_PARALLEL_CALLS = 64
_SPEAKERS = ("system", "user", "assistant")
# Langtrace writes an assistant's message as the list of its tool calls, and this for one that it could not read.
_LOST_TOOL_CALL = {"id": "", "type": ""}


class ParsedMessages(Struct, gc=False):
    """One side of a call, as read from one place."""

    messages: list[Message] = []
    documents: list[str] = []
    tools: list[ToolDefinition] = []
    partial: bool = False  # something was cut short, or is read only as plain text
    cut: bool = False  # the list of messages has lost its end, where the newest turn is
    blank: bool = False  # the newest turn has a message whose content was not recorded
    of_function: bool = False  # an agent's arguments or result, whose only key is no part of the text
    tenant: Tenant = ()

    def read(self, content: Any, role: str) -> "ParsedMessages":
        """Adds an attribute's messages. `role` stands in where one names none."""
        if isinstance(content, bytes) and self.add_plain(content, role):
            return self
        if isinstance(content, (bytes, str)):
            self._read_text(content, role)
        else:
            self._add_any(content, role)
        return self

    def add_plain(self, content: bytes, role: str) -> bool:
        """Adds a JSON list of messages, if the shortcut can read it."""
        turns = None if self.blank else read_plain_turns(content)
        if not turns or (role == "assistant" and len(turns) > 1):  # which may be chunks
            return False
        for turn in turns:
            if not (turn.tool_results and _are_repeated(turn.tool_results, self.messages)):
                self.messages.append(turn)
        return True

    def copy(self) -> "ParsedMessages":
        return replace(self, messages=self.messages[:], documents=self.documents[:], tools=self.tools[:])

    def extend(self, later: "ParsedMessages") -> None:
        self.messages += later.messages
        self.documents += later.documents
        self.tools += later.tools
        self.partial |= later.partial
        self.cut, self.blank = later.cut, later.blank

    def has_content(self) -> bool:
        # An empty message from a user was only media, but one from the model was not recorded.
        for message in self.messages:
            if message.text or message.role != "assistant" or message.tool_calls or message.reasoning or message.extra:
                return True
        return False

    def asks_without_words(self) -> bool:
        """Whether the new turn has only images, audio or files. Only those leave a user's message empty."""
        if not self.messages or (last := self.messages[-1]).text or last.role != "user":
            return False
        new_turn = self.messages[new_turn_start(self.messages) :]
        return not any(texts_of(each) for each in new_turn if each.role != "system")

    def _read_text(self, text: bytes | str, role: str) -> None:
        value, cut = parse(text)
        if cut:
            self.partial = True
            # A request that was cut among its settings still has all its messages.
            key = key_of_messages(value, role) if isinstance(value, dict) else None
            self.cut |= key is None or key == next(reversed(value))
        try:
            if not self.add(value, role):
                # Bare text, or JSON of the app's own, which guards should see as it was written.
                self.add_content(value if cut or isinstance(value, str) else as_str(text), role)
        except RecursionError:  # one deeply nested tool result must not hide the rest
            self.add_content(as_str(text), role)
            self.partial = True

    def add(self, value: Any, role: str) -> bool:
        """Adds the messages in `value`, unless it has no known shape."""
        if isinstance(value, list):
            return self._add_list(value, role)
        if not isinstance(value, dict):
            return value is None or (is_object_repr(value) and self._add_repr(value, role))
        named, content = value.get("role"), value.get("content")
        if len(value) == 2 and named in _SPEAKERS and isinstance(content, str) and is_verbatim(content):
            self.messages.append(Message(named, content))
            self.blank &= named != "assistant"
        elif "role" in value and is_message(value):
            self._add_message(value, role)
        elif not value:
            pass
        elif isinstance(content, dict) and "parts" in content:  # Gemini
            self._add_message(content, role)
            self.add_extra(value, "content", role)
        elif is_part(value):
            self.add_content(value, role_of_part(value, role))
        elif (message := framework_message(value)) is not None:
            self._add_message(self._without_system(message) if message["role"] == "user" else message, role)
        elif value.keys() <= MESSAGE_KEYS and (self.partial or not value.keys() <= {"name", "id", "index"}):
            self._add_message(value, role)
        else:
            return self._add_body(value, role)
        return True

    def _add_any(self, value: Any, role: str) -> None:
        """A value of no known shape is the text of one message."""
        if not self.add(value, role):
            self.add_content(value, role)

    def _add_repr(self, text: str, role: str) -> bool:
        value = read_repr(text)
        is_known = value is not None and self.add(value, role)
        self.partial |= not is_known
        return is_known

    def _add_list(self, items: list[Any], role: str) -> bool:
        may_be_pieces = role == "assistant" and len(items) > 1
        if may_be_pieces and are_stream_events(items):
            self.messages += messages_of_stream(items)
            return True
        if items and isinstance(items[0], dict) and "role" not in items[0] and self._add_parts(items, role):
            return True
        start, before = len(self.messages), (self.partial, self.cut, self.blank)
        # Several strings are several prompts, but in an answer they are the model's own JSON.
        if not self.add_items(items, role) and (may_be_pieces or not all(isinstance(item, str) for item in items)):
            del self.messages[start:]
            self.partial, self.cut, self.blank = before
            return False
        if may_be_pieces and are_chunks(items):
            self.messages[start:] = _joined_chunks(self.messages[start:])
        return True

    def _add_parts(self, items: list[Any], role: str) -> bool:
        """Adds the items as one message, if they are its parts."""
        if all(map(_is_bare_tool_call, items)):
            self._add_message({"role": "assistant", "tool_calls": [item for item in items if item["type"]]}, role)
            return True
        roles = {role_of_part(item, role) for item in items} if all(map(is_part, items)) else set()
        # Hosted tools' calls stay apart, as each came after the result of the one before.
        if len(roles) != 1 or (roles == {"assistant"} and any("output" in item for item in items)):
            return False
        self.add_content(items, roles.pop())
        return True

    def add_items(self, items: list[Any], role: str) -> bool:
        """Adds the items of a list of messages, and tells whether any had a known shape."""
        is_known = False
        for number, item in enumerate(items, 1):
            if self.add(item, role):
                is_known = True
            elif isinstance(item, str) and item and not without_marker(item):
                self.partial = True
                self.cut |= number == len(items)
            elif isinstance(item, dict):
                self._add_unknown_item(item, role)
            else:
                self.add_content(item, role)
        return is_known

    def _add_unknown_item(self, item: dict[str, Any], role: str) -> None:
        """Something that a framework keeps among the messages, such as a change of agent."""
        parts = Parts()
        parts.add_extra(item if role == "assistant" else self._without_system(item), OF_MESSAGES)
        if parts.extra:
            self._append(role, parts)

    def _without_system(self, item: dict[str, Any]) -> dict[str, Any]:
        """Adds the instructions that a framework's item holds, unless they only repeat the system prompt."""
        if not (system := label_of(item, SYSTEM_KEYS)):
            return item
        if not any(message.role == "system" and message.text == system for message in self.messages[:2]):
            self.add_content(system, "system")
        return {key: value for key, value in item.items() if not (key in SYSTEM_KEYS and value == system)}

    def _add_body(self, body: dict[str, Any], role: str) -> bool:
        """A request, a response, one of its choices, or the arguments of a traced function."""
        if body.keys() == {"args", "kwargs"} and isinstance(body["args"], list):
            return self._add_arguments(body["args"], body["kwargs"], role)
        if self.of_function and len(body) == 1 and isinstance(text := next(iter(body.values())), str):
            self.add_content(text, role)
            return True
        if (key := key_of_messages(body, role)) is None:
            return False
        if role != "assistant":  # a response may repeat the request's instructions
            self.add_settings(body)
        self._add_any(body[key], role)
        self.add_extra(body, key, role)
        return True

    def add_settings(self, request: dict[str, Any]) -> None:
        """Adds what a request holds before its messages: the system prompt, tools and documents."""
        for system in settings_of(request, SYSTEM_KEYS):
            self.add_content(system.get("parts", system) if isinstance(system, dict) else system, "system")
        for tools in settings_of(request, TOOL_KEYS):
            self.tools += read_tools(tools, self.tenant)
        self.add(request.get("chat_history"), "user")
        for documents in filter(None, all_of(request, DOCUMENT_KEYS)):
            self.documents += map(document_text, as_list(documents))

    def add_extra(self, body: dict[str, Any], key: str, role: str) -> None:
        """A body's other fields go with its newest message, or before the start of an answer that ends a request."""
        parts = Parts()
        text = body.get("text")  # a setting of the Responses API, or LangChain's copy of the answer
        is_read = not isinstance(text, str) or any(message.text == text for message in self.messages[-1:])
        parts.add_extra(
            {name: body[name] for name in body if name != key and not (name == "text" and is_read)}, KNOWN_KEYS
        )
        if not parts.extra:
            return
        self.partial |= parts.partial
        place = len(self.messages)
        while place and role != "assistant" and self.messages[place - 1].role == "assistant":
            place -= 1
        if place and (newest := self.messages[place - 1]).role == role:
            self.messages[place - 1] = replace(newest, extra="\n".join(filter(None, (newest.extra, *parts.extra))))
        else:
            self.messages.insert(place, Message(role, extra=parts.extra[0]))

    def _add_arguments(self, args: list[Any], kwargs: Any, role: str) -> bool:
        if len(args) == 1 and not kwargs:
            self._add_any(args[0], role)
            return True
        return not args and self.add(kwargs, role)

    def _add_message(self, message: dict[str, Any], role: str) -> None:
        named = message.get("role")
        if isinstance(more := message.get("additional_kwargs"), dict):  # LangChain and LlamaIndex
            message = more | {key: value for key, value in message.items() if value != []}
        if isinstance(named, dict):  # an enum, as Microsoft's Agent Framework writes it
            named = named.get("value")
        if isinstance(named, str) and named:
            if (known := role_named(named)) is None and role != "assistant":
                # Some libraries write a tool's name here. Whoever else it is, it is not the user.
                self.partial |= all(call.name != named for call in calls_in(self.messages[-_MOST_PARALLEL_CALLS:]))
                known, message = "tool", {"name": named, **message}
            role = known or role
        self._append(role, parts_of(message, role))

    def add_content(self, content: Any, role: str) -> None:
        """Adds one message with this text or these parts."""
        self._append(role, parts_of({"content": content}, role))

    def _append(self, role: str, parts: Parts) -> None:
        self.partial |= parts.partial
        if parts.tools:
            self.tools += read_tools(parts.tools, self.tenant)
        has_content = parts.texts or parts.calls or parts.results or parts.reasoning or parts.has_media
        if has_content or parts.extra:
            if parts.results and not (parts.texts or parts.calls):
                role = "tool"
                if not parts.extra and _are_repeated(parts.results, self.messages):
                    return
            text, reasoning, extra = "\n".join(parts.texts), "\n".join(parts.reasoning), "\n".join(parts.extra)
            self.messages.append(Message(role, text, tuple(parts.calls), tuple(parts.results), reasoning, extra))
            self.blank &= role != "assistant"
        elif parts.tools:
            pass
        elif role == "assistant":
            self.messages.append(Message(role))  # it still ends a turn
        elif role != "system":
            self.blank = True


def document_text(document: Any) -> str:
    """A request's document. Its title and other fields reach the model too."""
    is_only_content = isinstance(document, dict) and document.keys() == {"content"}
    return result_text(document["content"]) if is_only_content else as_text(document)


def _joined_chunks(chunks: list[Message]) -> list[Message]:
    """The pieces of a streamed answer as one message."""
    if any(chunk.role != "assistant" for chunk in chunks):
        return chunks
    text, reasoning = "".join(chunk.text for chunk in chunks), "".join(chunk.reasoning for chunk in chunks)
    extra = "\n".join(dict.fromkeys(chunk.extra for chunk in chunks if chunk.extra))
    return [Message("assistant", text, tuple(calls_in(chunks)), tuple(results_in(chunks)), reasoning, extra)]


def _are_repeated(results: Sequence[ToolResult], messages: list[Message]) -> bool:
    """Botocore logs each tool's result both alone and inside the user message that carries them all."""
    if not messages or messages[-1].role != "tool":
        return False
    known = {(result.id, result.text) for result in results_in(messages[-len(results) :])}
    return all(result.id and (result.id, result.text) in known for result in results)


def _is_bare_tool_call(item: Any) -> bool:
    is_whole = isinstance(item, dict) and item.keys() == {"id", "type", "function"} and item["type"] == "function"
    return bool(is_whole or item == _LOST_TOOL_CALL)
