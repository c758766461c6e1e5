"""The texts of messages, as guards read them."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from spanguard.common.history import HistoryCache
from spanguard.model.messages import Message, calls_in, with_tool_names
from spanguard.model.telemetry import Tenant

Target = Literal["system", "input", "output", "tool_call", "tool_result", "document", "tool_definition"]
Side = Literal["input", "output"]

_ROLE_TARGETS: dict[str, Target] = {"system": "system", "assistant": "output", "tool": "tool_result"}
_FEWEST_CACHED = 8  # messages
_MOST_TRIES = 3
_PASSAGE_OVERHEAD = 250
_results_of = attrgetter("tool_results")


class Passage(Struct, gc=False):
    """One text that a guard can read."""

    target: Target
    text: str
    index: int = 0  # of its message among the input or the output, or of its document
    history: bool = False  # resent from an earlier turn
    reasoning: bool = False  # the model's notes or a message's other fields: scanned, but no part of what was said
    tool: str = ""  # the tool that was called, that returned it or that it defines


class _History(Struct):
    """The passages of a conversation's first messages."""

    passages: Sequence[Passage] = ()
    tools: dict[str, str] = {}  # by call id
    size: int = 0


_NO_HISTORY = _History()


def passages_of(sent: Sequence[Message], received: Sequence[Message], turn_start: int, tenant: Tenant) -> list[Passage]:
    """Those of the history before its last answer come from the cache, if an earlier call had the same history."""
    start, history = _history(sent, turn_start, tenant) if turn_start > _FEWEST_CACHED else (0, _NO_HISTORY)
    found = list(history.passages)
    messages = [*sent[start:], *received]
    if any(map(_results_of, messages)):
        messages = with_tool_names(messages, history.tools)
    asked = len(sent) - start
    _add_passages(found, messages[:asked], "input", start, turn_start)
    _add_passages(found, messages[asked:], "output", 0, 0)
    return found


def _history(messages: Sequence[Message], turn_start: int, tenant: Tenant) -> tuple[int, _History]:
    """Where the last answer before the new turn begins, and what comes before it."""
    ends = list(islice(_answer_starts(messages, turn_start), _MOST_TRIES))
    if not ends:
        return 0, _NO_HISTORY
    cache, end = HistoryCache((tenant, "passages"), messages, _mark), ends[0]
    start, known = cache.resume(ends, _NO_HISTORY)
    if start == end:
        return end, known
    new: list[Passage] = []
    _add_passages(new, with_tool_names(messages[start:end], known.tools), "input", start, turn_start)
    tools = known.tools | {call.id: call.name for call in calls_in(messages[start:end]) if call.id}
    size = known.size + sum(passage.text.__sizeof__() + _PASSAGE_OVERHEAD for passage in new)
    history = _History([*known.passages, *new], tools, size)
    cache.keep(end, history, size)
    return end, history


def _answer_starts(messages: Sequence[Message], end: int) -> Iterator[int]:
    """Where each run of assistant messages before `end` begins, latest first."""
    for index in range(end - 1, 0, -1):
        if messages[index].role == "assistant" and messages[index - 1].role != "assistant":
            yield index


def _mark(messages: Sequence[Message], end: int) -> Hashable:
    last = messages[end - 1]
    return messages[1].text, last.text, *[(result.id, result.text) for result in last.tool_results[:1]]


def _add_passages(found: list[Passage], messages: Sequence[Message], side: Side, start: int, turn_start: int) -> None:
    """`start` is the index of the first of these messages. Those before `turn_start` are history."""
    for index, message in enumerate(messages, start):
        target, history = _ROLE_TARGETS.get(message.role, side), index < turn_start
        if message.extra:
            found.append(Passage(target, message.extra, index, history and target != "system", reasoning=True))
        if message.text:
            found.append(Passage(target, message.text, index, history and target != "system"))
        if message.reasoning:
            found.append(Passage("output", message.reasoning, index, history, reasoning=True))
        for call in message.tool_calls:
            if call.arguments or call.name:
                found.append(Passage("tool_call", call.arguments or "{}", index, history, tool=call.name))
        for result in message.tool_results:
            if result.text:
                found.append(Passage("tool_result", result.text, index, history, tool=result.name))
