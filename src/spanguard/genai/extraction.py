"""Turns a span of any dialect into the content of an Interaction."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from spanguard.genai.dialects.dialect import Place
from spanguard.genai.dialects.events import read_transcripts
from spanguard.genai.dialects.registry import ParsedSpan, Places
from spanguard.genai.dialects.unknown import read_unknown
from spanguard.genai.shapes.dumped_parts import read_dumped_parts
from spanguard.genai.shapes.history import read_input
from spanguard.genai.shapes.json_text import MARKER_ENDS, as_str, is_truncated
from spanguard.genai.shapes.messages import ParsedMessages
from spanguard.genai.shapes.payloads import read_arguments, read_documents, read_result
from spanguard.genai.shapes.tools import read_tools
from spanguard.genai.spans import Attributes, recorded, text_at
from spanguard.model.interaction import Interaction, Message, ToolCall, ToolDefinition, ToolResult
from spanguard.model.messages import calls_in, new_turn_start, results_in

Found = TypeVar("Found")
_HOSTED_TOOL = re.compile(rb'"type": ?"(?:\w+_call|\w+_tool_result|mcp_list_tools)"|"executable_?[cC]ode": ?{')


def fill_content(call: Interaction, span: ParsedSpan, logs: Sequence[bytes] = ()) -> None:
    """Sets the messages, the documents and what is missing from them. `logs` are serialized log records."""
    if call.kind == "tool":
        _fill_tool(call, span, logs)
    elif call.kind == "retriever":
        _fill_retrieval(call, span)
    else:
        _fill_conversation(call, span, logs)


def _fill_conversation(call: Interaction, span: ParsedSpan, logs: Sequence[bytes]) -> None:
    layout, is_wrapper = span.layout, call.kind != "llm"
    sent = _read_side(call, span, layout.input, "user")
    received = _read_side(call, span, layout.output, "assistant")
    system = _read_side(call, span, layout.system, "system") if layout.system else None
    if received and len(layout.output) > 1:
        received = _with_hosted_tools(received, span)
    if received and received.messages and received.messages[0].text.startswith('{"'):
        read_dumped_parts(received)
    for transcript in read_transcripts(span.message, logs, call.tenant) if logs or span.message.events else ():
        _allow_for_losses(transcript.input, "user", span.message.dropped_events_count > 0)
        call.tool_definitions = transcript.input.tools or call.tool_definitions
        sent = _better(sent, transcript.input)
        received = _with_other_choices(_better(received, transcript.output), transcript.output)
        system = _better(system, transcript.system)
    other_prose: Sequence[Message] = ()
    if not ((sent and received) or is_wrapper):
        guessed_input, guessed_output, other = read_unknown(span.attributes, sent is None, received is None)
        other_prose = other.messages
        if guessed_input.messages or guessed_output.messages or other_prose:
            call.dialect, call.partial = "unknown", True
            sent, received = sent or guessed_input, received or guessed_output

    if not sent or sent.blank or sent.cut or not sent.has_content():
        call.missing = ("input",)
    if sent:
        call.input = [*other_prose, *sent.messages] if other_prose else sent.messages
        call.documents = sent.documents or call.documents
        call.partial |= sent.partial or sent.asks_without_words()
    if system and system.messages:
        call.input = [*(message for message in system.messages if message not in call.input[:2]), *call.input]
        call.partial |= system.partial
    if received and received.has_content() and not (call.missing and _only_names_tools(received)):
        call.output = _after_last_question(received.messages) if is_wrapper else received.messages
        call.partial |= received.partial
    elif not call.failed:
        call.missing += ("output",)
    if (call.missing and span.message.dropped_attributes_count) or _has_truncated_text(call):
        call.partial = True

    if layout.own_documents and not is_wrapper:
        call.documents = _first_found(call, span, layout.own_documents, read_documents) or call.documents
    if layout.tools:
        offered = _first_found(call, span, layout.tools, lambda tools: (read_tools(tools, call.tenant), False))
        call.tool_definitions = offered or call.tool_definitions
    if sent and sent.tools and not (call.tool_definitions or is_wrapper):
        call.tool_definitions = sent.tools
    if received and received.tools and not is_wrapper:
        call.tool_definitions = [*call.tool_definitions, *received.tools]


def _read_side(call: Interaction, span: ParsedSpan, places: Places, role: str) -> ParsedMessages | None:
    """The first whole copy of one side, or else the best. The input's gives the call its dialect."""
    best = None
    for place, dialect in places:
        prefix = "" if isinstance(place, str) else place.prefix
        if span.numbered and prefix in span.numbered:
            parsed = span.numbered[prefix]
        elif (content := _content_at(place, span.attributes)) is None:
            continue
        elif role == "user" and call.kind == "llm":
            parsed = read_input(content, call.tenant)
        else:
            of_function = call.kind != "llm" and role != "system"
            parsed = ParsedMessages(of_function=of_function, tenant=call.tenant).read(content, role)
        if prefix:
            _allow_for_losses(parsed, role, span.message.dropped_attributes_count > 0)
        if best is None or _merit(parsed) > _merit(best):
            best = parsed
            if role == "user":
                call.dialect = dialect.name
        if len(places) > 1 and all(_merit(best)):
            break
    return best


def _content_at(place: Place, attributes: Attributes) -> Any:
    if isinstance(place, str):
        return attributes[place].string_value or recorded(attributes[place])
    return place.gather(attributes)


def _merit(parsed: ParsedMessages) -> tuple[bool, ...]:
    return parsed.has_content(), not parsed.blank, not parsed.cut, not parsed.partial


def _with_hosted_tools(received: ParsedMessages, span: ParsedSpan) -> ParsedMessages:
    """A library's list of messages may leave out what the provider's own tools did, which the raw response has."""
    for place, _ in span.layout.output[1:]:
        if isinstance(place, str) and _HOSTED_TOOL.search(content := span.attributes[place].string_value):
            response = ParsedMessages(tenant=received.tenant).read(content, "assistant")
            if _tool_work(response) > _tool_work(received):
                return response
    return received


def _tool_work(parsed: ParsedMessages) -> int:
    with_arguments = [call for call in calls_in(parsed.messages) if call.arguments]
    return len(with_arguments) + len(results_in(parsed.messages)) + len(parsed.tools)


def _allow_for_losses(parsed: ParsedMessages, role: str, dropped: bool) -> None:
    """Messages that are recorded one by one can be lost one by one, and the system prompt comes first."""
    parsed.partial |= dropped
    if role == "user" and parsed.messages and parsed.messages[-1].role == "system":
        parsed.blank = parsed.blank or all(message.role == "system" for message in parsed.messages)


def _has_truncated_text(call: Interaction) -> bool:
    for message in (*call.input[new_turn_start(call.input) :], *call.output):
        if message.text.endswith(MARKER_ENDS) and is_truncated(message.text):
            return True
        for result in message.tool_results:
            if is_truncated(result.text):
                return True
    return False


def _after_last_question(messages: list[Message]) -> list[Message]:
    """An agent may return the whole conversation."""
    asked = [index for index, message in enumerate(messages) if message.role in ("user", "system")]
    return messages[asked[-1] + 1 :] if asked else messages


def _better(held: ParsedMessages | None, other: ParsedMessages) -> ParsedMessages | None:
    if not (other.messages or other.blank):
        return held
    return other if held is None or _merit(other) > _merit(held) else held


def _with_other_choices(held: ParsedMessages | None, other: ParsedMessages) -> ParsedMessages | None:
    """A span may have only the first of the choices in its events."""
    if held and len(other.messages) > len(held.messages):
        held.messages = [*held.messages, *(each for each in other.messages[1:] if each not in held.messages)]
        held.partial |= other.partial
    return held


def _only_names_tools(parsed: ParsedMessages) -> bool:
    """With capture off, some libraries still record which tools the model called."""
    return not any(
        message.text or message.tool_results or any(call.arguments for call in message.tool_calls)
        for message in parsed.messages
    )


def _first_found(
    call: Interaction, span: ParsedSpan, places: Places, read: Callable[[Any], tuple[Found, bool]]
) -> Found | None:
    for place, _ in places:
        if (content := _content_at(place, span.attributes)) is not None:
            found, cut = read(content)
            if found or content in ("", b"[]", []):
                call.partial |= cut
                return found
    return None


def _fill_tool(call: Interaction, span: ParsedSpan, logs: Sequence[bytes]) -> None:
    attributes, layout = span.attributes, span.layout
    arguments = _first_found(call, span, layout.tool_input, read_arguments)
    result = _first_found(call, span, layout.tool_output, read_result)
    for transcript in read_transcripts(span.message, logs, call.tenant):
        arguments = arguments or _all_text(transcript.input) or None
        result = result or _all_text(transcript.output) or result
    name = text_at(attributes, *layout.tool_name) or _tool_in(as_str(span.message.name), attributes)
    call_id = text_at(attributes, *layout.tool_id)
    if description := text_at(attributes, *layout.tool_description):
        call.tool_definitions = (ToolDefinition(name, f"{name}\n{description}"),)
    call.output = [Message("assistant", tool_calls=[ToolCall(name, arguments or "", call_id)])]
    if result is not None:
        call.output.append(Message("tool", tool_results=[ToolResult(result, name, call_id)]))
    elif not call.failed:
        call.missing = ("output",) if arguments else ("input", "output")


def _tool_in(span_name: str, attributes: Attributes) -> str:
    """A span is named after its tool, perhaps with the operation in front or the method behind."""
    if span_name.endswith("{name}"):  # Logfire names spans by a template
        return text_at(attributes, "name")
    for operation in ("execute_tool ", "tools/call "):
        span_name = span_name.removeprefix(operation)
    name, _, method = span_name.rpartition(".")
    return name if name and method in ("__call__", "call", "acall", "run", "arun", "invoke", "tool") else span_name


def _all_text(parsed: ParsedMessages) -> str:
    return "\n".join(passage.text for passage in Interaction(output=parsed.messages).passages())


def _fill_retrieval(call: Interaction, span: ParsedSpan) -> None:
    query = _first_found(call, span, span.layout.query, read_arguments)
    documents = _first_found(call, span, span.layout.documents, read_documents)
    call.input = [Message("user", query)] if query else ()
    call.documents = documents or ()
    if query is None:
        call.missing += ("input",)
    if documents is None and not call.failed:
        call.missing += ("output",)
