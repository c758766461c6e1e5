"""Streams that flow as they come."""

import asyncio
import json
import random
import re

import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanguard import UsageError, ViolationError, guardrail
from tests.support.chunks import CHUNKS
from tests.support.guards import CARD, DATABASE_URL, EMAIL, PASSWORD, TOKEN

TERMS = {"evaluator": "ban-list", "options": {"terms": ["the blue heron project of the northern division"]}}
BLOCKING = [{"evaluator": "pii-detector"}, {"evaluator": "secrets-detector"}, TERMS]
MASKING = [guard | {"mask": True} for guard in BLOCKING]
PROSE = (
    'In 2024, on 2024-03-05, she said: "We sold 1,250 well-made chairs (and no tables)." That was a good year for all. '
)
KEY_LINES = ["".join(random.Random(line).choices("ABCDEFGHabcdefgh0123456789+/", k=64)) for line in range(8)]
KEY = "\n".join(["-----BEGIN RSA PRIVATE" + " KEY-----", *KEY_LINES, "-----END RSA PRIVATE" + " KEY-----"])
ROWS = "\n\nname,ssn,city\n" + "".join(f"Person of the row,536{row}8471,Lund on the river\n" for row in range(10, 35))
VALUES = [
    EMAIL,
    CARD,
    TOKEN,
    DATABASE_URL,
    KEY,
    ROWS + "\n",
    f"my password is {PASSWORD}",
    "GB82 WEST 1234 5698 7654 32",
    "+1 (415) 867-2931",
    "415 867 2931 is my phone number",
    "ida [at] harborbooks [dot] net",
    f"联系{EMAIL}谢谢。",
    "the blue heron project of the northern division",
]
texts = st.lists(st.sampled_from([*VALUES, PROSE, PROSE * 4, "\n", "and so"]), min_size=1, max_size=6).map(" ".join)


def split(text, sizes):
    pieces, start = [], 0
    while start < len(text):
        pieces.append(text[start : start + sizes[len(pieces) % len(sizes)]])
        start += len(pieces[-1])
    return pieces


def relayed(policy, chunks, question="Hi", stream="incremental", **options):
    return guardrail(policy, stream=stream, **{"on_failure": "<no>", **options})(lambda _: iter(chunks))(question)


@settings(max_examples=120)
@given(texts, st.lists(st.integers(1, 12) | st.integers(1, 200), min_size=1, max_size=8))
def test_any_chunking_gives_the_buffered_text_and_no_part_of_a_value(text, sizes):
    chunks = split(text, sizes)
    masked = guardrail(MASKING)(lambda: text)()
    assert "".join(relayed(MASKING, chunks)) == "".join(relayed(MASKING, chunks, stream="buffered")) == masked
    passed = list(relayed(BLOCKING, chunks))
    if masked == text:
        assert passed == chunks
    else:
        assert passed[-1] == "<no>"
        assert masked.partition("[masked:")[0].startswith("".join(passed[:-1]))


@pytest.mark.parametrize("value", VALUES)
def test_each_value_is_found_letter_by_letter(value):
    text = f"{PROSE}{value} {PROSE * 3}"
    assert "".join(relayed(MASKING, list(text))) == guardrail(MASKING)(lambda: text)() != text


@pytest.mark.parametrize("text", [PROSE * 20, "今天天气很好，我们一起去公园散步吧。" * 50])
def test_prose_is_at_most_100_characters_behind(text):
    made, passed, behind = 0, 0, []

    @guardrail(stream="incremental")
    def answer(question):
        nonlocal made
        for chunk in split(text, [4]):
            made += len(chunk)
            yield chunk

    for chunk in answer("Hi"):
        behind.append(made - passed)
        passed += len(chunk)
    assert (passed, max(behind) <= 100) == (len(text), True)


@pytest.mark.parametrize("stream", ["buffered", "incremental"])
@pytest.mark.parametrize("chunk", CHUNKS)
def test_every_shape_of_chunk_is_masked(chunk, stream):
    pieces = split(f"{PROSE}Ask {EMAIL} today. {PROSE}".replace('"', ""), [5])
    got = list(relayed(MASKING, [chunk(piece) for piece in pieces], stream=stream))
    start = "".join(pieces).index(EMAIL)
    first, last = start // 5, (start + len(EMAIL) - 1) // 5
    pieces[first], pieces[last] = (
        pieces[first][: start % 5] + "[masked:EMAIL#1]",
        pieces[last][(start + len(EMAIL) - 1) % 5 + 1 :],
    )
    pieces[first + 1 : last] = [""] * (last - first - 1)
    assert got == [chunk(piece) for piece in pieces]


def test_events_that_are_cut_anywhere_are_put_together():
    events = "".join(
        f"data: {json.dumps({'token': it}, ensure_ascii=False)}\n\n" for it in split(f"é {EMAIL} {PROSE}", [3])
    )
    body = b"".join(relayed(MASKING, split(events.encode(), [7]))).decode()
    assert (
        "".join(json.loads(data)["token"] for data in re.findall("data: (.*)", body)) == f"é [masked:EMAIL#1] {PROSE}"
    )


def delta(logprobs=None, **fields):
    choice = {"index": 0, "delta": fields, "logprobs": logprobs}
    return openai.types.chat.ChatCompletionChunk(
        id="1", created=1, model="m", object="chat.completion.chunk", choices=[choice]
    )


def test_a_providers_chunks_keep_their_type_and_lose_the_tokens_of_a_value():
    chunks = [
        delta({"content": [{"token": it, "logprob": 0, "top_logprobs": []}]}, content=it) for it in split(EMAIL, [8])
    ]
    got = list(relayed(MASKING, chunks))
    assert [(each.choices[0].delta.content, each.choices[0].logprobs) for each in got] == [
        ("[masked:EMAIL#1]", None),
        ("", None),
        ("", None),
    ]


def test_closing_events_and_snapshots_are_masked_too():
    def events(pieces):
        whole = "".join(pieces)
        deltas = [{"type": "response.output_text.delta", "output_index": 0, "delta": piece} for piece in pieces]
        helpers = [{"type": "text", "text": it, "snapshot": "".join(pieces[:at])} for at, it in enumerate(pieces, 1)]
        done = {"type": "response.output_text.done", "output_index": 0, "text": whole}
        return [*deltas, done, {"type": "response.completed", "response": {"output": [{"text": whole}]}}], helpers

    masked = events(["Ask [masked:EMAIL#1]", " now"])
    for chunks, expected in zip(events([f"Ask {EMAIL[:6]}", f"{EMAIL[6:]} now"]), masked, strict=True):
        assert list(relayed(MASKING, chunks)) == expected


def test_a_tool_call_is_held_until_it_is_judged():
    def chunks(name):
        pieces = enumerate(split(json.dumps({"card": int(CARD.replace(" ", "")), "note": PROSE}), [6]))
        calls = [{"index": 0, "function": {"name": None if at else name, "arguments": it}} for at, it in pieces]
        return [delta(content=PROSE), delta(content=PROSE), *(delta(tool_calls=[call]) for call in calls)]

    policy = [MASKING[0], {"evaluator": "tool-allow-list", "options": {"tools": ["pay"]}}]
    assert list(relayed(policy, chunks("delete"))) == [delta(content=PROSE), "<no>"]
    calls = [each.choices[0].delta.tool_calls[0] for each in list(relayed(policy, chunks("pay")))[2:]]
    assert json.loads("".join(call.function.arguments for call in calls))["card"] == "[masked:CREDIT_CARD#1]"


def test_the_answer_flows_after_reasoning_has_ended():
    source = iter([delta(reasoning_content="Hm."), *(delta(content=it) for it in split(PROSE * 5, [4]))])
    stream = relayed("default", source)
    assert [next(stream) for _ in range(5)][1] == delta(content=PROSE[:4])
    assert len(list(source)) > 100


@pytest.mark.parametrize("stream", ["buffered", "incremental"])
def test_values_are_restored_across_chunks(stream):
    chunks = split(f"{PROSE}Dear [masked:EMAIL#1], {PROSE}", [3])
    assert "".join(relayed(MASKING, chunks, EMAIL, stream, restore=True)) == f"{PROSE}Dear {EMAIL}, {PROSE}"


def test_a_block_closes_the_source():
    closed = []

    async def endless(question):
        try:
            yield f"{PROSE * 2} {TOKEN} "
            while True:
                yield "and more "
        finally:
            closed.append(True)

    async def drain(stream):
        return [chunk async for chunk in stream]

    async def awaited(question):
        return endless(question)

    async def both():
        guard = guardrail(stream="incremental", on_failure="<no>")
        async with await guard(awaited)("Hi") as stream:
            return await drain(stream), await drain(guard(endless)("Hi"))

    assert (asyncio.run(both()), closed) == ((["<no>"], ["<no>"]), [True, True])
    with pytest.raises(ViolationError):
        list(relayed("default", [PROSE, TOKEN], on_failure="raise"))


def test_a_guard_that_needs_the_whole_answer_may_only_watch():
    for policy in (["json-validator"], [lambda text: True], {"guards": BLOCKING, "fail_when": "all"}):
        with pytest.raises(UsageError, match="needs the whole answer"):
            relayed(policy, [])
    seen = []
    watching = {"evaluator": lambda text: seen.append(text) or False, "blocks": False}
    assert "".join(relayed([*MASKING, watching], split(f"{EMAIL} {PROSE * 2}", [4]))) == f"[masked:EMAIL#1] {PROSE * 2}"
    assert seen == [f"{EMAIL} {PROSE * 2}"]


@pytest.mark.parametrize("stream", ["buffered", "incremental"])
@pytest.mark.parametrize("filler", ["", " and so on" * 30])
@pytest.mark.parametrize("chunk", ["password: Xk9\ud83d2mQ7$vLp4", b"password: Xk9\xff2mQ7$vLp4"])
def test_a_value_with_a_broken_character_does_not_get_out(chunk, filler, stream):
    guard = guardrail([{"evaluator": "secrets-detector", "mask": True}], stream=stream, on_failure="blocked")
    chunks = [chunk, filler.encode() if isinstance(chunk, bytes) else filler]
    assert "vLp4" not in ascii(list(guard(chunks.__iter__)()))


def test_a_chunk_that_cannot_be_rewritten_blocks():
    chunks = [{"reversed": piece[::-1]} for piece in split(f"{PROSE}{EMAIL} {PROSE * 2}", [4])]
    for stream in ("incremental", "buffered"):
        *before, last = relayed(MASKING, chunks, stream=stream, input_mapper=lambda chunk: chunk["reversed"][::-1])
        assert (last, PROSE.startswith("".join(each["reversed"][::-1] for each in before))) == ("<no>", True)
