"""The events of the providers' own stream helpers, for an answer that a local server sends in small pieces."""

import itertools
import json

import anthropic
import openai
import pydantic

from tests.support.judge import Raw


class Note(pydantic.BaseModel, extra="allow"):
    body: str = ""


ASKED = [{"role": "user", "content": "Hi"}]


def _pieces(text):
    return [text[at : at + 5] for at in range(0, len(text), 5)]


def _note(body):
    return json.dumps(body if isinstance(body, dict) else {"body": body})


def _script(server, events):
    body = "".join(f"event: {it.get('type', 'message')}\ndata: {json.dumps(it)}\n\n" for it in events)
    server.script(Raw(body=body.encode(), headers={"content-type": "text/event-stream"}))
    return {"base_url": server.base_url, "api_key": "none"}


def _chat(server, choices, **options):
    choices = [{"delta": {"role": "assistant"}}, *choices, {"delta": {}, "finish_reason": "stop"}]
    head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    client = openai.OpenAI(**_script(server, [head | {"choices": [{"index": 0} | it]} for it in choices]))
    with client.chat.completions.stream(model="m", messages=ASKED, **options) as stream:
        yield from stream


def chat_text(server, text, field="content", **options):
    return _chat(server, [{"delta": {field: it}} for it in _pieces(text)], **options)


def chat_refusal(server, text):
    return chat_text(server, text, "refusal")


def chat_reasoning(server, text):
    return chat_text(server, text, "reasoning_content")


def chat_parsed(server, text):
    return chat_text(server, _note(text), response_format=Note)


def chat_logprobs(server, text):
    def choice(piece):
        token = {"token": piece, "bytes": list(piece.encode()), "logprob": -0.1, "top_logprobs": []}
        return {"delta": {"content": piece}, "logprobs": {"content": [token]}}

    return _chat(server, map(choice, _pieces(text)))


def chat_tools(server, text):
    calls = []
    for index, body in enumerate(["A first note.", text]):
        calls.append({"index": index, "id": "t", "type": "function", "function": {"name": "Note", "arguments": ""}})
        calls += [{"index": index, "function": {"arguments": it}} for it in _pieces(_note(body))]
    choices = [{"delta": {"tool_calls": [call]}} for call in calls]
    return _chat(server, choices, tools=[openai.pydantic_function_tool(Note)])


def chat_choices(server, *texts):
    turns = itertools.zip_longest(*map(_pieces, texts), fillvalue="")
    return _chat(server, [{"index": at, "delta": {"content": it}} for turn in turns for at, it in enumerate(turn)])


def _response(server, opened, events, closed, **options):
    events = [
        {"type": "response.created", "response": {"id": "r", "output": []}},
        {"type": "response.output_item.added", "item": opened},
        *events,
        {"type": "response.output_item.done", "item": closed},
        {"type": "response.completed", "response": {"id": "r", "output": [closed]}},
    ]
    place = {"output_index": 0, "content_index": 0, "item_id": "i"}
    client = openai.OpenAI(**_script(server, [place | {"sequence_number": at} | it for at, it in enumerate(events)]))
    with client.responses.stream(model="m", input="Hi", **options) as stream:
        yield from stream


def response_text(server, text, **options):
    part = {"type": "output_text", "text": text, "annotations": []}
    item = {"id": "i", "type": "message", "role": "assistant", "content": []}
    events = [
        {"type": "response.content_part.added", "part": part | {"text": ""}},
        *({"type": "response.output_text.delta", "delta": it, "logprobs": []} for it in _pieces(text)),
        {"type": "response.output_text.done", "text": text, "logprobs": []},
        {"type": "response.content_part.done", "part": part},
    ]
    return _response(server, item, events, item | {"content": [part]}, **options)


def response_parsed(server, text):
    return response_text(server, _note(text), text_format=Note)


def response_tool(server, text):
    arguments = _note(text)
    item = {"id": "i", "type": "function_call", "call_id": "t", "name": "Note", "arguments": ""}
    events = [{"type": "response.function_call_arguments.delta", "delta": it} for it in _pieces(arguments)]
    events.append({"type": "response.function_call_arguments.done", "name": "Note", "arguments": arguments})
    return _response(server, item, events, item | {"arguments": arguments}, tools=[openai.pydantic_function_tool(Note)])


def _message(server, *blocks, **options):
    message = {"id": "m", "type": "message", "role": "assistant", "content": [], "usage": {"output_tokens": 0}}
    events = [{"type": "message_start", "message": message}]
    for index, (block, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 9}})
    client = anthropic.Anthropic(**_script(server, [*events, {"type": "message_stop"}]))
    with client.messages.stream(model="m", max_tokens=9, messages=ASKED, **options) as stream:
        yield from stream


def _text_block(text, *more):
    return {"type": "text", "text": ""}, [*more, *({"type": "text_delta", "text": it} for it in _pieces(text))]


def message_text(server, text, **options):
    return _message(server, _text_block(text), **options)


def message_parsed(server, text):
    return message_text(server, _note(text), output_format=Note)


def message_blocks(server, text):
    cited = {"type": "citations_delta", "citation": {"type": "char_location", "cited_text": "As the file says."}}
    return _message(
        server, _text_block("Let me look that up. "), _text_block(text, cited), _text_block(" That is all.")
    )


def message_of_blocks(server, *texts):
    return _message(server, *map(_text_block, texts))


def message_thinking(server, text):
    deltas = [{"type": "thinking_delta", "thinking": it} for it in _pieces(f"{text[:40]} Hm.")]
    deltas.append({"type": "signature_delta", "signature": "c2VhbGVk"})
    return _message(server, ({"type": "thinking", "thinking": "", "signature": ""}, deltas), _text_block(text))


def message_tools(server, text):
    def call(body):
        deltas = [{"type": "input_json_delta", "partial_json": it} for it in _pieces(_note(body))]
        return {"type": "tool_use", "id": "t", "name": "Note", "input": {}}, deltas

    return _message(server, call("A first note."), call(text))


PROSE = [chat_text, chat_refusal, chat_reasoning, chat_logprobs, response_text]
PROSE += [message_text, message_blocks, message_thinking]
PARSED = [chat_parsed, response_parsed, message_parsed]
TOOLS = [chat_tools, response_tool, message_tools]
HELPERS = PROSE + PARSED + TOOLS
