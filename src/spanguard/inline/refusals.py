"""A blocked call's answer in the provider's own types, so that the caller's code reads it like any other."""

import importlib
import time
import typing
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from spanguard.common.errors import UsageError

Fields = dict[str, Any]


class Refusal(NamedTuple):
    """Makes a function's response or chunks from the text and the model's name."""

    response: Callable[[str, str], Any] | None  # None if the function only ever streams
    chunks: Callable[[str, str, Sequence[Any]], list[Any]]  # also given the chunks that the caller has had


def refusal_for(function: Callable[..., Any]) -> Refusal:
    """Goes by the return annotation, which the SDKs' own methods have."""
    annotation = None
    with suppress(NameError, TypeError):  # such as a name that is imported only for type checkers
        annotation = typing.get_type_hints(function).get("return")
    classes: dict[str, Any] = {
        f"{base.__module__.partition('.')[0]}.{base.__name__}": kind
        for kind in _classes_in(annotation)
        for base in kind.__mro__  # `parse` returns a subclass
    }
    for response_name, chunk_name, fields, chunks in _APIS:
        if response_name in classes:
            return Refusal(partial(_in_class, classes[response_name], fields), chunks)
        if chunk_name in classes:
            return Refusal(None, chunks)
    raise UsageError(
        "on_failure='refusal' needs a method of the OpenAI or Anthropic client, or a return annotation such as "
        "ChatCompletion, Response, Message or Iterator[ChatCompletionChunk]"
    )


def _classes_in(annotation: Any) -> Iterator[type]:
    if isinstance(annotation, type):
        yield annotation
    for each in typing.get_args(annotation):
        yield from _classes_in(each)


def _made(module: str, name: str, /, **fields: Any) -> Any:
    """The SDKs build their responses in this way, which also suits a version with further fields."""
    return getattr(importlib.import_module(module), name).construct(**fields)


def _in_class(kind: Any, fields: Callable[[str, str], Fields], text: str, model: str) -> Any:
    return kind.construct(**fields(text, model))


def _new_id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex


def _completion(text: str, model: str) -> Fields:
    return {
        "id": _new_id("chatcmpl-"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
        "choices": [{"index": 0, "finish_reason": "content_filter", "message": {"role": "assistant", "content": text}}],
        "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
    }


def _completion_chunks(text: str, model: str, passed: Sequence[Any]) -> list[Any]:
    fields = _completion(text, model)
    [choice] = fields["choices"]
    choice["delta"] = choice.pop("message")
    if passed:  # the SDK would join two roles into one word
        choice["delta"], fields["id"] = {"content": text}, getattr(passed[-1], "id", fields["id"])
    return [_made("openai.types.chat", "ChatCompletionChunk", **fields | {"object": "chat.completion.chunk"})]


def _response(text: str, model: str) -> Fields:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = {"id": _new_id("msg_"), "type": "message", "role": "assistant", "status": "completed", "content": content}
    return {
        "id": _new_id("resp_"),
        "object": "response",
        "created_at": int(time.time()),
        "model": model,
        "status": "incomplete",
        "incomplete_details": {"reason": "content_filter"},
        "output": [message],
        "parallel_tool_calls": False,
        "tool_choice": "none",
        "tools": [],
    }


def _response_events(text: str, model: str, passed: Sequence[Any]) -> list[Any]:
    """After a part of an answer, the refusal is one more item of it."""
    response = _response(text, model)
    if passed and (begun := getattr(passed[0], "response", None)):
        response["id"] = begun.id  # the SDK refuses a change of it
    index = 1 + max((getattr(event, "output_index", -1) for event in passed), default=-1)
    item = response["output"][0]
    part, place = item["content"][0], {"item_id": item["id"], "output_index": index, "content_index": 0}
    events = [
        ("Created", "created", {"response": response | {"status": "in_progress", "output": []}}),
        ("OutputItemAdded", "output_item.added", {"output_index": index, "item": item | {"content": []}}),
        ("ContentPartAdded", "content_part.added", place | {"part": part | {"text": ""}}),
        ("TextDelta", "output_text.delta", place | {"delta": text, "logprobs": []}),
        ("TextDone", "output_text.done", place | {"text": text, "logprobs": []}),
        ("ContentPartDone", "content_part.done", place | {"part": part}),
        ("OutputItemDone", "output_item.done", {"output_index": index, "item": item}),
        ("Incomplete", "incomplete", {"response": response}),
    ]
    return [
        _made("openai.types.responses", f"Response{name}Event", type=f"response.{kind}", sequence_number=at, **fields)
        for at, (name, kind, fields) in enumerate(events[bool(passed) :], len(passed))
    ]


def _message(text: str, model: str) -> Fields:
    return {
        "id": _new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [{"type": "text", "text": text}],
        "stop_reason": "refusal",
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }


def _message_events(module: str, prefix: str, text: str, model: str, passed: Sequence[Any]) -> list[Any]:
    """After a part of an answer, the refusal is one more block of it. The open one may be the model's thinking."""
    message: Fields = _message(text, model) | {"content": [], "stop_reason": None}
    types = [getattr(event, "type", None) for event in passed]
    index = types.count("content_block_start")
    events: list[tuple[str, Fields]] = [] if passed else [("message_start", {"message": message})]
    if index > types.count("content_block_stop"):
        events.append(("content_block_stop", {"index": index - 1}))
    events += [
        ("content_block_start", {"index": index, "content_block": {"type": "text", "text": ""}}),
        ("content_block_delta", {"index": index, "delta": {"type": "text_delta", "text": text}}),
        ("content_block_stop", {"index": index}),
        ("message_delta", {"delta": {"stop_reason": "refusal"}, "usage": {"output_tokens": 0}}),
        ("message_stop", {}),
    ]
    return [
        _made(module, f"{prefix}{kind.title().replace('_', '')}Event", type=kind, **fields) for kind, fields in events
    ]


_plain_events = partial(_message_events, "anthropic.types", "Raw")
_beta_events = partial(_message_events, "anthropic.types.beta", "BetaRaw")
# Each API's class of a response and of a chunk, and what makes a refusal in each form.
_APIS = (
    ("openai.ChatCompletion", "openai.ChatCompletionChunk", _completion, _completion_chunks),
    ("openai.Response", "openai.ResponseTextDeltaEvent", _response, _response_events),
    ("anthropic.Message", "anthropic.RawMessageStartEvent", _message, _plain_events),
    ("anthropic.BetaMessage", "anthropic.BetaRawMessageStartEvent", _message, _beta_events),
)
