"""A resent conversation is read once, and no state of the cache changes what is read."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from spanguard.common.cache import CACHE, DEFAULT_SIZE
from spanguard.genai.from_values import interaction_from
from spanguard.genai.shapes.messages import ParsedMessages
from tests.support.assembling import assemble, assembler, chat, log, logs, traces
from tests.support.conversations import TOOLS, WRITERS, spans_of, tool_turn


@pytest.fixture(autouse=True)
def _own_cache():
    yield
    CACHE.resize(DEFAULT_SIZE)


# Texts that look like the places at which the readers split their input.
texts = st.sampled_from(
    ["hi", "é" * 300, '"},{"role":"user"}]' * 40, '}, {"' * 99, "J\x20\n\x21llm.input_messages.7.x"]
)
ids = st.sampled_from(["a", "b", None])
calls = st.builds(
    lambda id, name: {"id": id, "function": {"name": name, "arguments": "{}"}}, ids, st.sampled_from("xy")
)
answers = st.fixed_dictionaries(
    {"role": st.just("assistant"), "content": texts, "tool_calls": st.lists(calls, max_size=2)}
)
others = st.fixed_dictionaries(
    {"role": st.sampled_from(["user", "tool", "tool", "x"]), "content": texts | st.just("[REDACTED]")},
    optional={"tool_call_id": ids, "aside": texts},
)
turns = st.lists(
    st.builds(lambda one, more: [one, *more], answers, st.lists(others, max_size=2)), min_size=4, max_size=9
)
OPENING = [{"role": "system", "content": "Be brief. " * 220}, {"role": "user", "content": "Go"}]


def read(spans):
    calls = [call for span in spans for call in assemble(traces(span))]
    return [(replace(call, attributes=None, steps=()), call.passages()) for call in calls]


@settings(max_examples=25)
@given(turns, st.data())
@pytest.mark.parametrize("library", WRITERS)
def test_cold_warm_and_evicted_caches_give_the_same_calls(library, turns, data):
    conversation = [*OPENING, *(message for turn in turns for message in turn)]
    # Another conversation of the same length and end, which differs in one early character.
    edited = [{"role": "system", "content": OPENING[0]["content"].replace("f", "F", 1)}, *conversation[1:]]
    spans = [
        span for pair in zip(spans_of(conversation, library), spans_of(edited, library), strict=True) for span in pair
    ]
    spans = spans[::2] + spans + data.draw(st.lists(st.sampled_from(spans), max_size=4))
    found = []
    for size in (0, DEFAULT_SIZE, 40_000):
        CACHE.resize(size)
        found.append(read(spans))
    assert found[0] == found[1] == found[2]


@settings(max_examples=25)
@given(turns)
def test_the_incremental_readers_agree_with_the_general_one(turns):
    conversation = [*OPENING, *(message for turn in turns for message in turn)]
    ends = [at for at, message in enumerate(conversation) if message["role"] == "assistant"]
    expected = [ParsedMessages().read(json.dumps(conversation[:end]), "user").messages for end in ends]
    for library in WRITERS:
        found = [call.input for call, _ in read(spans_of(conversation, library))]
        assert all(
            mine == theirs for mine, theirs in zip(found, expected, strict=True) if library in ("gen_ai", "langfuse")
        )
        assert [[m.text for m in mine if m.text] for mine in found] == [
            [m.text for m in each if m.text] for each in expected
        ]


CONVERSATION = [*OPENING, *(message for number in range(12) for message in tool_turn(number, f"Page {number}"))]


@pytest.mark.parametrize("library", WRITERS)
def test_history_is_not_built_again(library):
    *_, (earlier, earlier_passages), (later, later_passages) = read(spans_of(CONVERSATION, library))
    assert later.input[3] is earlier.input[3]
    assert later_passages[3] is earlier_passages[3]
    assert later.tool_definitions[0] is earlier.tool_definitions[0]


def test_history_in_log_records_is_not_built_again():
    def call(end):
        records = [log(f"gen_ai.{each['role']}.message", each, number=end) for each in CONVERSATION[:end]]
        records.append(log("gen_ai.choice", {"message": CONVERSATION[end]}, number=end))
        for record in records:
            record.time_unix_nano = record.observed_time_unix_nano = end
        return assemble(logs(*records), traces(chat(None, None, number=end)))[0]

    earlier, later = call(10), call(12)
    assert later.input[3] is earlier.input[3]
    whole = interaction_from(messages=CONVERSATION[:13])
    assert (later.input, later.output) == (whole.input, whole.output)


def test_a_check_reads_history_once_too():
    earlier, later = (interaction_from(messages=CONVERSATION[:end]) for end in (10, 12))
    assert later.input[3] is earlier.input[3]


@pytest.mark.parametrize("library", WRITERS)
def test_tenants_share_nothing_that_was_read(library):
    request, window = traces(spans_of(CONVERSATION, library)[-1]), assembler()
    tenants = [(("x-team", name),) for name in ("one", "other")]
    one, other = (window.add(*request, tenant=tenant, arrival_ns=1, position=1)[0] for tenant in tenants)
    assert one.input == other.input
    assert one.input[3] is not other.input[3]
    assert one.passages()[3] is not other.passages()[3]
    assert one.tool_definitions[0] is not other.tool_definitions[0]


def test_checks_of_two_tenants_share_nothing_that_was_read():
    one, other = (interaction_from(messages=CONVERSATION, tools=TOOLS, tenant=(("x-team", it),)) for it in "ab")
    assert one.input[3] is not other.input[3]
    assert one.tool_definitions[0] is not other.tool_definitions[0]
