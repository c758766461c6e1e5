"""The calls that a dataset's row stands for: one for each turn of each of its conversations."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from spanguard.genai.from_values import interaction_from
from spanguard.genai.shapes.json_text import as_text
from spanguard.genai.shapes.messages import ParsedMessages
from spanguard.model.interaction import Interaction, Message
from spanguard.offline.cells import CellError, holds_messages, is_blank, parsed, read_messages, readable, tool_outputs
from spanguard.offline.columns import OTHER_ANSWERS, Values
from spanguard.offline.names import CONTENT, LISTS, TARGET_FIELDS

MOST_MESSAGES = 4000  # each turn carries all before it
_BEYOND_A_PAIR = frozenset({*CONTENT, "text", "target", OTHER_ANSWERS}) - {"input", "output"}
_READ_AS_TEXT = frozenset({*CONTENT, "text", OTHER_ANSWERS}) - {"tools"}  # a framework's own tools are no text
_MAY_BE_MORE = re.compile(r"\s*(?:[\[{]|Human:)")


def calls_of(values: Values, given: Mapping[str, str]) -> list[Interaction]:
    """The last is the row's final answer. There are none if the row has no text at all. Raises ValueError.

    `given` has the field for each further input of the guards.
    """
    asked, answered = values.get("input"), values.get("output")
    # Most rows are a question and an answer, and the general way costs as much as the guards do.
    is_pair = _BEYOND_A_PAIR.isdisjoint(values) and (not given or values.keys().isdisjoint(given.values()))
    are_texts = type(asked) is str and type(answered) is str and asked
    if is_pair and are_texts and not (_MAY_BE_MORE.match(str(asked)) or _MAY_BE_MORE.match(str(answered))):
        question, answer = Message("user", as_text(asked)), Message("assistant", as_text(answered))
        return [Interaction(input=[question], output=[answer])]
    if _is_failure(answered):
        raise CellError("it holds an error in place of the answer")
    kept = {field: value for field, value in values.items() if not is_blank(value)}
    kept |= {field: readable(kept[field]) for field in kept.keys() & _READ_AS_TEXT}
    if messages := parsed(kept.pop("messages", None)):
        kept["messages"] = messages
    if "text" in kept:
        kept = {side: kept["text"] for side in ("input", "output") if side not in values} | kept
    if (placed := TARGET_FIELDS.get(kept.get("target", ""))) and placed not in kept:
        text = next((kept.pop(field) for field in CONTENT if field in kept), None)
        kept[placed] = [text] if text and placed in LISTS else text
    fields = {name: kept[field] for name, field in given.items() if field in kept}
    if not fields and kept.keys().isdisjoint((*CONTENT, OTHER_ANSWERS)):
        return []
    # An empty answer is one to judge, unless the conversation or the tool calls hold it.
    if kept.keys().isdisjoint(("messages", "tool_calls", "tool_results", "target")):
        kept = {side: "" for side in ("input", "output") if side in values} | kept
    return _calls(kept, fields)


def _calls(values: Values, fields: Values) -> list[Interaction]:
    prompt, calls_made = _prompt(values), parsed(values.get("tool_calls"))
    rest = interaction_from(
        system=_system(values.get("system")),
        documents=parsed(values.get("context")),
        tool_calls=calls_made,
        tool_results=parsed(values.get("tool_results")) or tool_outputs(calls_made),
        tools=parsed(values.get("tools")),
        fields=fields,
    )
    system = [message for message in rest.input if message.role != "tool"]
    results = [message for message in rest.input if message.role == "tool"]
    cells = [*values.get(OTHER_ANSWERS, ()), *([values["output"]] if "output" in values else [])]
    answers = [read_messages(cell, "assistant") for cell in cells]
    read = [prompt, *answers]
    shared = replace(
        rest,
        documents=[*rest.documents, *(text for each in read for text in each.documents)],
        tool_definitions=[*rest.tool_definitions, *(tool for each in read for tool in each.tools)],
        partial=rest.partial or any(each.partial for each in read),
    )
    asked = [*prompt.messages, *results]
    conversations = [_continued(asked, answer.messages) for answer in answers]
    if not any(each[: len(asked)] == asked for each in conversations):
        conversations.append(asked)
    conversations[-1] = [*conversations[-1], *rest.output]
    # A reference is about the final answer alone.
    earlier_fields = {name: text for name, text in (shared.fields or {}).items() if name != "reference"} or None
    calls: list[Interaction] = []
    for messages in conversations:
        *earlier, last = (replace(shared, input=sent, output=said) for sent, said in _turns([*system, *messages]))
        turns = [*(replace(call, fields=earlier_fields) for call in earlier), last]
        calls += [call for at, call in enumerate(turns) if at >= len(calls) or calls[at] != call]
    return calls


def _system(cell: Any) -> Any:
    """Gemini gives it as a message, and Anthropic and Bedrock as a list of text blocks."""
    system = parsed(cell)
    if isinstance(system, dict) and "parts" in system:
        return system | {"role": "system"}
    is_blocks = isinstance(system, list) and all(isinstance(it, dict) and "text" in it for it in system)
    return {"role": "system", "content": system} if is_blocks and system else cell


def _is_failure(answer: Any) -> bool:
    """Whether a batch's result, or promptfoo's, stands for a request that got no answer."""
    match answer:
        case {"status_code": int(status), "body": _}:
            return status >= 400
        case {"type": "errored" | "expired" | "canceled"}:
            return True
    return isinstance(answer, dict) and answer.keys() == {"error"}


def _prompt(values: Values) -> ParsedMessages:
    """The conversation, and then the input unless the conversation holds it."""
    prompt = read_messages(values.get("messages", []), "user", is_conversation=True)
    if "input" in values:
        question = read_messages(values["input"], "user")
        is_answered_in_it = "output" not in values and prompt.messages[-2:-1] == question.messages
        held = (prompt.messages[-len(question.messages) :], prompt.messages[: len(question.messages)])
        if is_answered_in_it or question.messages == held[0] or ("output" not in values and question.messages in held):
            question.messages = []
        prompt.extend(question)
    return prompt


def _continued(asked: list[Message], answer: list[Message]) -> list[Message]:
    """An answer may repeat the conversation that led to it."""
    if any(message.role == "user" for message in answer):
        return answer
    # Guards trust the system prompt, and an answer cannot claim to be one.
    answer = [replace(it, role="assistant") if it.role == "system" else it for it in answer]
    return asked if answer and asked[-len(answer) :] == answer else [*asked, *answer]


def _turns(messages: Sequence[Message]) -> Iterator[tuple[Sequence[Message], Sequence[Message]]]:
    """What the model was sent and what it said, each time that it spoke, and then what is left unanswered."""
    if len(messages) > MOST_MESSAGES:
        raise CellError(f"it has more than {MOST_MESSAGES:,} messages")
    end = 0
    for is_answer, run in itertools.groupby(messages, lambda message: message.role == "assistant"):
        start, end = end, end + len(list(run))
        if is_answer:
            yield messages[:start], messages[start:end]
    if not messages or messages[-1].role != "assistant":
        yield messages, ()


def unanswered(values: Values) -> Values:
    """A row as it stood before its answer, with its lists read, for a task to answer anew."""
    dropped = ("tool_calls", OTHER_ANSWERS)
    kept = {name: parsed(it) if name in LISTS else it for name, it in values.items() if name not in dropped}
    if is_blank(kept.get("messages")) and holds_messages(parsed(kept.get("input"))):
        kept["messages"] = parsed(kept.pop("input"))
    if is_blank(given := kept.get("messages")):
        return kept
    if not (isinstance(given, list) and all(isinstance(it, dict) and "role" in it for it in given)):
        read = read_messages(given, "user", is_conversation=True).messages
        given = [{"role": message.role, "content": message.text} for message in read if message.text]
    answer = list(itertools.takewhile(lambda it: it["role"] in ("assistant", "model"), reversed(given)))
    return kept | {"messages": given[: len(given) - len(answer)]}


def last_question(values: Values) -> Values:
    """The input of a row that has only a conversation."""
    if "input" in values or not isinstance(values.get("messages"), list):
        return {}
    read = read_messages(values["messages"], "user", is_conversation=True).messages
    asked = [message.text for message in read if message.role == "user"]
    return {"input": asked[-1]} if asked else {}
