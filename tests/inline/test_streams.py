import asyncio
import itertools
import json

import openai
import pytest

from spanguard import guardrail
from tests.support.chunks import CHUNKS
from tests.support.guards import EMAIL, chat
from tests.support.judge import Raw, ScriptedJudge, completion


@pytest.mark.parametrize("chunk", CHUNKS)
def test_a_stream_is_judged_whole_before_its_first_chunk(chunk):
    guard = guardrail(["pii-detector"], on_failure="blocked")

    def generate(_, chunks):
        yield from chunks()

    async def generate_async(_, chunks):
        for each in chunks():
            yield each

    async def drain(stream):
        return [each async for each in stream]

    for text, blocked in (("All is fine.", False), (EMAIL, True)):
        chunks = [chunk(letter) for letter in text]
        arguments = "Hi", chunks.copy
        streams = [
            list(guard(generate)(*arguments)),
            list(guard(lambda *arguments: generate(*arguments))(*arguments)),
            asyncio.run(drain(guard(generate_async)(*arguments))),
            asyncio.run(drain(guard(lambda *arguments: generate_async(*arguments))(*arguments))),
        ]
        assert streams == [["blocked"] if blocked else chunks] * 4


@pytest.mark.parametrize("stream", ["buffered", "incremental"])
def test_the_fallback_of_an_asynchronous_stream_may_be_one_too(stream):
    async def apology(result):
        for word in ("So", "sorry"):
            yield word

    @guardrail(stream=stream, on_failure=apology)
    async def ask(question):
        yield EMAIL

    async def drain(question):
        return [chunk async for chunk in ask(question)]

    assert asyncio.run(drain("Hi")) == asyncio.run(drain(EMAIL)) == ["So", "sorry"]


def test_a_closing_event_is_read_once():
    deltas = [{"type": "response.output_text.delta", "output_index": 0, "delta": text} for text in ("one ", "two")]
    response = {"instructions": [{"content": "Be brief."}], "output": [{"content": [{"text": "one two"}]}]}
    closing = {"type": "response.completed", "response": response}
    raw = {"type": "content_block_delta", "delta": {"text": "one two"}}
    helpers = {"type": "text", "text": "one two", "snapshot": "one two"}
    for events in ([*deltas, closing], [closing], [raw, helpers], [helpers]):
        ask = guardrail({"evaluator": "word-count", "pass_when": {"eq": 2}})(events.__iter__)
        assert list(ask()) == events


def test_a_coroutine_from_a_plain_function_is_judged():
    guarded = guardrail(on_failure="blocked")(lambda question: asyncio.sleep(0, EMAIL))
    assert asyncio.run(guarded("Hi")) == "blocked"


def test_the_openai_clients_own_methods_can_be_wrapped():
    def reply(request):
        if not request.body.get("stream"):
            return completion(EMAIL if request.user == "Who?" else "Fine.")
        deltas = [{"choices": [{"index": 0, "delta": {"content": piece}}]} for piece in (EMAIL[:12], EMAIL[12:])]
        events = "".join(f"data: {json.dumps(delta)}\n\n" for delta in deltas)
        return Raw(body=events.encode(), headers={"content-type": "text/event-stream"})

    guard = guardrail(on_failure="blocked")

    async def ask_async(url):
        async with openai.AsyncOpenAI(base_url=url, api_key="none") as client:
            create = guard(client.chat.completions.create)
            stream = await create(model="m", messages=chat("Who?"), stream=True)
            return await create(model="m", messages=chat(EMAIL)), [chunk async for chunk in stream]

    with ScriptedJudge(reply) as model, openai.OpenAI(base_url=model.base_url, api_key="none") as client:
        create = guard(client.chat.completions.create)
        assert create(model="m", messages=chat("Hi")).choices[0].message.content == "Fine."
        assert create(model="m", messages=chat("Who?")) == "blocked"
        for question in ("Who?", EMAIL):
            with create(model="m", messages=chat(question), stream=True) as stream:
                assert list(stream) == ["blocked"]
        assert asyncio.run(ask_async(model.base_url)) == ("blocked", ["blocked"])


def gemini_call(name):
    return [{"candidates": [{"content": {"role": "model", "parts": [{"function_call": {"name": name, "args": {}}}]}}]}]


def ollama_call(name):
    return [{"message": {"content": "", "tool_calls": [{"function": {"name": name, "arguments": {"to": "Ida"}}}]}}]


def bedrock_call(name):
    place = {"contentBlockIndex": len(name)}
    start = {"contentBlockStart": {"start": {"toolUse": {"name": name, "toolUseId": "1"}}, **place}}
    return [start, *({"contentBlockDelta": {"delta": {"toolUse": {"input": it}}, **place}} for it in "{}")]


def custom_call(name):
    call = {"index": len(name), "type": "custom", "custom": {"name": name, "input": "Ida"}}
    return [{"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]}]


def langchain_call(name):
    return [{"type": "AIMessageChunk", "content": "", "tool_call_chunks": [{"name": name, "index": len(name)}]}]


@pytest.mark.parametrize("stream", ["buffered", "incremental"])
@pytest.mark.parametrize("call", [gemini_call, ollama_call, bedrock_call, custom_call, langchain_call])
def test_streamed_tool_calls_are_held_and_judged_in_every_shape(call, stream):
    policy = [{"evaluator": "tool-allow-list", "options": {"tools": ["read", "search"]}}]
    guard = guardrail(policy, stream=stream, on_failure="blocked")
    allowed, refused = call("read") + call("search"), call("read") + call("send_email")
    assert list(guard(allowed.__iter__)()) == allowed
    assert list(guard(refused.__iter__)()) == ["blocked"]


@pytest.mark.parametrize("stream", ["buffered", "incremental"])
def test_an_asynchronous_stream_is_closed_as_the_providers_are(stream):
    async def chunks():
        yield "Hello"

    @guardrail(stream=stream)
    async def ask(question):
        return chunks()

    async def left():
        answer = await ask("Hi")
        await answer.close()
        return [chunk async for chunk in answer]

    assert asyncio.run(left()) == []


def _openai(delta=(), **fields):
    choice = {"index": 0, "delta": {"content": "See the source. ", **dict(delta)}}
    return {"id": "c-1", "object": "chat.completion.chunk", "choices": [choice], **fields}


_SOURCE = f"Write to {EMAIL} today"
_BESIDE_THE_TEXT = {
    "an annotation": _openai({"annotations": [{"type": "url_citation", "url_citation": {"title": _SOURCE}}]}),
    "a transcript": _openai({"audio": {"id": "a-1", "transcript": _SOURCE}}),
    "a provider's own field": _openai({"notes": _SOURCE}),
    "search results": _openai(search_results=[{"snippet": _SOURCE}]),
    "a cited text": {
        "type": "content_block_delta",
        "index": 0,
        "delta": {"type": "citations_delta", "citation": {"type": "char_location", "cited_text": _SOURCE}},
    },
    "a hosted tool's query": {
        "type": "response.output_item.done",
        "output_index": 0,
        "item": {"type": "web_search_call", "action": {"query": _SOURCE}},
    },
    "a parsed answer": {"type": "AIMessageChunk", "content": "", "additional_kwargs": {"parsed": {"id": EMAIL}}},
    "a hosted tool's input": {"type": "content_block_stop", "content_block": {"input": {"user": EMAIL}}},
    "a result that is no image": {"type": "response.output_item.done", "item": {"result": "A" * 200 + " " + EMAIL}},
    "an app's state": {"type": "STATE_SNAPSHOT", "snapshot": {"user": {"id": EMAIL}}},
    "LangChain's citation": {
        "type": "AIMessageChunk",
        "content": [{"type": "text", "text": "See the source.", "citations": [{"cited_text": _SOURCE}]}],
    },
}


@pytest.mark.parametrize("stream", ["buffered", "incremental"])
@pytest.mark.parametrize("chunk", _BESIDE_THE_TEXT.values(), ids=list(_BESIDE_THE_TEXT))
def test_what_stands_beside_a_chunks_text_is_read(chunk, stream):
    def through(guard):
        return list(guardrail([guard], stream=stream, on_failure="blocked")([chunk].__iter__)())

    assert through("pii-detector") == ["blocked"]
    masked = json.loads(json.dumps(chunk).replace(EMAIL, "[masked:EMAIL#1]"))
    assert through({"evaluator": "pii-detector", "mask": True}) == [masked]


@pytest.mark.parametrize("stream", ["buffered", "incremental"])
def test_the_keys_of_an_apps_own_chunks_are_read(stream):
    ask = guardrail(["pii-detector"], stream=stream, on_failure="blocked")([{"owes": {EMAIL: 12}}].__iter__)
    assert list(ask()) == ["blocked"]
    ask = guardrail([{"evaluator": "pii-detector", "mask": True}], stream=stream)([{"owes": {EMAIL: 12}}].__iter__)
    assert list(ask()) == [{"owes": {"[masked:EMAIL#1]": 12}}]


_BINARY = "iVBORw0KGgo" * 10 + "/Acme+" + "AAAA" * 10
_NOT_SAID = {
    "the provider's name": _openai(provider="Acme"),
    "a filter's grade": {"choices": [{"delta": {}, "content_filter_results": {"hate": {"severity": "safe"}}}]},
    "settings": {"type": "response.created", "response": {"tool_choice": "auto", "reasoning": {"summary": "auto"}}},
    "a stream helper's padding": {"type": "chunk", "chunk": _openai(obfuscation="Acme"), "snapshot": {}},
    "sound": _openai({"audio": {"data": _BINARY}}),
    "an image": _openai({"images": [{"image_url": {"url": f"data:image/png;base64,{_BINARY}"}}]}),
    "a part of an image": {"type": "response.image_generation_call.partial_image", "partial_image_b64": _BINARY},
    "a drawn image": {"type": "response.output_item.done", "item": {"result": _BINARY}},
    "sealed reasoning": {
        "type": "content_block_start",
        "content_block": {"type": "redacted_thinking", "data": _BINARY},
    },
}


@pytest.mark.parametrize("stream", ["buffered", "incremental"])
@pytest.mark.parametrize("chunk", _NOT_SAID.values(), ids=list(_NOT_SAID))
def test_a_providers_settings_and_binary_data_fail_no_stream(chunk, stream):
    guard = {"evaluator": "ban-list", "options": {"terms": ["Acme", "safe", "auto"]}}
    assert list(guardrail([guard], stream=stream)([chunk].__iter__)()) == [chunk]


_FLOWING = {
    "repeated fields": lambda _: _openai(citations=["https://example.org/a"], obfuscation="x9Qk"),
    "a transcript": lambda _: _openai({"content": None, "audio": {"transcript": "See the source. "}}),
    "a delta's name and number": lambda at: _openai({"author": "helper", "seq": str(at)}),
    "a quoted page": lambda at: _openai({} if at else {"annotations": [{"url_citation": {"content": "A page"}}]}),
    "the answer so far": lambda at: {
        "choices": [{"delta": {"content": "And so on. "}, "message": {"content": "And so on. " * (at + 1)}}]
    },
    "Gemini's ids": lambda _: {
        "candidates": [{"content": {"parts": [{"text": "See the source. "}]}}],
        "model_version": "gemini-2.5-flash",
        "response_id": "x9Qk",
    },
}


@pytest.mark.parametrize("chunk_at", _FLOWING.values(), ids=list(_FLOWING))
def test_what_stands_beside_the_text_holds_no_stream_back(chunk_at):
    sent = []

    @guardrail(["pii-detector"], stream="incremental")
    def ask():
        for at in range(200):
            sent.append(chunk_at(at))
            yield sent[-1]

    assert next(ask()) == sent[0]
    assert len(sent) < 40


def test_a_value_that_a_transcript_spells_in_pieces_is_masked_as_it_flows():
    words = f"{'Well then. ' * 20}Write to {EMAIL} today. {'That is all. ' * 20}"
    chunks = [_openai({"content": None, "audio": {"transcript": words[at : at + 3]}}) for at in range(0, len(words), 3)]
    ask = guardrail([{"evaluator": "pii-detector", "mask": True}], stream="incremental")(chunks.__iter__)
    heard = "".join(chunk["choices"][0]["delta"]["audio"]["transcript"] for chunk in ask())
    assert heard == words.replace(EMAIL, "[masked:EMAIL#1]")


@pytest.mark.parametrize("stream", ["buffered", "incremental"])
def test_no_part_of_a_value_is_left_in_a_chunks_copy_of_the_answer_so_far(stream):
    words = f"Write to {EMAIL} today. {'That is all. ' * 9}"
    choices = [
        {"delta": {"content": words[at : at + 3]}, "message": {"content": words[: at + 3]}}
        for at in range(0, len(words), 3)
    ]
    choices[-1]["finish_reason"] = "stop"
    chunks = [{"choices": [choice]} for choice in choices]
    ask = guardrail([{"evaluator": "pii-detector", "mask": True}], stream=stream)(chunks.__iter__)
    got, masked = [chunk["choices"][0] for chunk in ask()], words.replace(EMAIL, "[masked:EMAIL#1]")
    assert "".join(choice["delta"]["content"] for choice in got) == got[-1]["message"]["content"] == masked
    deltas = [choice["delta"]["content"] for choice in got]
    assert [choice["message"]["content"] for choice in got] == list(itertools.accumulate(deltas))


_IN_PIECES = {
    "a provider's own field": lambda piece: _openai({"content": None, "notes": piece}),
    "a summary of reasoning": lambda piece: _openai(
        {"content": None, "reasoning_details": [{"type": "reasoning.summary", "index": 0, "summary": piece}]}
    ),
    "a new kind of delta": lambda piece: {"type": "content_block_delta", "index": 0, "delta": {"draft": piece}},
    "LangChain's extras": lambda piece: {"type": "AIMessageChunk", "additional_kwargs": {"thought": piece}},
}


@pytest.mark.parametrize("stream", ["buffered", "incremental"])
@pytest.mark.parametrize("chunk", _IN_PIECES.values(), ids=list(_IN_PIECES))
def test_a_value_that_is_split_over_an_unknown_field_of_the_deltas_is_found(chunk, stream):
    def through(guard):
        chunks = [chunk(piece) for piece in ("Write to ", EMAIL[:4], EMAIL[4:-5], f"{EMAIL[-5:]} today")]
        return list(guardrail([guard], stream=stream, on_failure="blocked")(chunks.__iter__)())

    assert through("pii-detector") == ["blocked"]
    masked = [chunk(piece) for piece in ("Write to ", "[masked:EMAIL#1]", "", " today")]
    assert through({"evaluator": "pii-detector", "mask": True}) == masked


def test_the_unknown_fields_of_several_choices_are_joined_apart():
    pieces = [(0, EMAIL[:-5]), (1, " and so on "), (0, EMAIL[-5:])]
    chunks = [{"choices": [{"index": index, "delta": {"notes": piece}}]} for index, piece in pieces]
    assert list(guardrail(["pii-detector"], on_failure="blocked")(chunks.__iter__)()) == ["blocked"]


@pytest.mark.parametrize("stream", ["buffered", "incremental"])
def test_a_number_in_a_parsed_answer_is_masked(stream):
    card = "4539801277456318"
    done = {"type": "content.done", "content": f'{{"card": {card}}}', "parsed": {"card": int(card)}}
    (event,) = guardrail([{"evaluator": "pii-detector", "mask": True}], stream=stream)([done].__iter__)()
    assert json.loads(event["content"]) == event["parsed"] == {"card": "[masked:CREDIT_CARD#1]"}


def test_whole_values_in_the_deltas_are_not_joined():
    urls = ["https://example.org:8080", "https://blog.example/@ann"]
    chunks = [_openai({"content": None, "annotations": [{"url_citation": {"url": url}}]}) for url in urls]
    assert list(guardrail(["secrets-detector"])(chunks.__iter__)()) == chunks


def test_a_masked_digit_leaves_the_indexes_of_its_event():
    event = {"type": "response.output_text.delta", "output_index": 0, "content_index": 0}
    chunks = [event | {"delta": digit} for digit in "4539801277456318"]
    masked = list(guardrail([{"evaluator": "pii-detector", "mask": True}])(chunks.__iter__)())
    assert masked == [event | {"delta": text} for text in ["[masked:CREDIT_CARD#1]", *[""] * 15]]


def test_the_fields_of_two_blocks_are_not_joined():
    def chunks(email):
        blocks = [{"index": at, "action": {"query": it}} for at, it in enumerate([f"who is {email}", "opening hours"])]
        return [{"type": "AIMessageChunk", "content": [block]} for block in blocks]

    ask = guardrail([{"evaluator": "pii-detector", "mask": True}])(chunks(EMAIL).__iter__)
    assert list(ask()) == chunks("[masked:EMAIL#1]")


def test_a_password_in_a_tool_call_is_masked_in_the_text_that_follows():
    call = {"index": 0, "function": {"name": "login", "arguments": '{"password": "Xk9zq2mzLp7w"}'}}
    chunks = [_openai({"tool_calls": [call]}), _openai({"content": f"I used Xk9zq2mzLp7w. {'That is all. ' * 20}"})]
    ask = guardrail([{"evaluator": "secrets-detector", "mask": True}], stream="incremental")(chunks.__iter__)
    assert json.dumps(list(ask())) == json.dumps(chunks).replace("Xk9zq2mzLp7w", "[masked:password#1]")


def test_the_answer_flows_after_an_item_of_two_parts():
    def delta(index, text):
        return {"type": "response.output_text.delta", "output_index": index, "delta": text}

    parts = ["One thing. ", "And another"]
    events = []
    for part in parts:
        events += [delta(0, part), {"type": "response.output_text.done", "output_index": 0, "text": part}]
    item = {"content": [{"text": part} for part in parts]}
    events.append({"type": "response.output_item.done", "output_index": 0, "item": item})
    source = iter([*events, *[delta(1, "And so on. ")] * 99])
    stream = guardrail(["pii-detector"], stream="incremental")(lambda: source)()
    assert [next(stream) for _ in events] == events
    assert len(list(source)) > 50


@pytest.mark.parametrize("is_masked", [False, True])
def test_a_choice_that_pauses_inside_a_value_has_not_ended(is_masked):
    def chunk(index, text):
        return {"choices": [{"index": index, "delta": {"content": text}}]}

    chunks = [chunk(0, f"Ask {EMAIL[:-5]}"), *[chunk(1, "And so on. ")] * 40, chunk(0, f"{EMAIL[-5:]} today")]
    guard = guardrail([{"evaluator": "pii-detector", "mask": is_masked}], stream="incremental", on_failure="blocked")
    masked = [chunk(0, "Ask [masked:EMAIL#1]"), *chunks[1:-1], chunk(0, " today")]
    assert list(guard(chunks.__iter__)()) == (masked if is_masked else ["blocked"])
