"""The readers against generated spans."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from spanguard.genai.dialects.registry import DIALECTS
from spanguard.genai.markers import item_marks, may_hold_genai
from spanguard.genai.shapes.messages import ParsedMessages
from spanguard.genai.spans import by_key, parse_span, plain
from spanguard.otlp.schema import LENIENT
from tests.support.assembling import ALL_KINDS, assemble, chat, log, logs, only, span, texts, traces

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)

WORDS = [
    *("role", "user", "assistant", "tool", "system", "content", "parts", "type", "text", "tool_call", "tool_calls"),
    *("tool_result", "function", "arguments", "name", "id", "lc", "kwargs", "args", "messages", "choices", "message"),
    *("model", "input", "output", "usage", "image", "source", "reasoning", "data", "response", "toolUse", "documents"),
]
words = st.sampled_from(WORDS)
leaves = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | words | st.text(max_size=6)
values = st.recursive(leaves, lambda v: st.lists(v, max_size=3) | st.dictionaries(words, v, max_size=4), max_leaves=12)
contents = (
    values | values.map(json.dumps) | st.tuples(values, st.integers(1, 9)).map(lambda p: json.dumps(p[0])[: -p[1]])
)


def _keys_of(place):
    if isinstance(place, str):
        return [place]
    return place.keys or [place.prefix + end for end in ("0", "0.content", "0.content.1", "7.message.role", "x")]


KEYS = sorted(
    {
        key
        for dialect in DIALECTS
        for field in (
            "system",
            "input",
            "output",
            "any_input",
            "any_output",
            "tool_output",
            "documents",
            "response_bodies",
        )
        for place in getattr(dialect, field)
        for key in _keys_of(place)
        if not key.startswith("llm.") or key.startswith(("llm.openai", "llm.input", "llm.output"))
    }
)
EVENTS = st.sampled_from(["gen_ai.user.message", "gen_ai.tool.message", "gen_ai.choice", "gen_ai.content.prompt"])
said = st.text(min_size=1, max_size=80).map(lambda text: f"<{text}>")
turns = st.lists(st.tuples(st.sampled_from(["system", "user", "assistant"]), said), max_size=4)


def as_parts(conversation):
    return [{"role": role, "parts": [{"type": "text", "content": text}]} for role, text in conversation]


def as_chat(conversation):
    return [{"role": role, "content": text} for role, text in conversation]


@seeded
@given(
    st.dictionaries(st.sampled_from(KEYS), contents, max_size=4),
    st.lists(st.tuples(EVENTS, st.dictionaries(words, contents, max_size=2)), max_size=2),
    st.tuples(EVENTS, contents),
)
def test_any_call_comes_out_once_with_text_that_can_be_encoded(attributes, events, record):
    odd = span({"gen_ai.operation.name": "chat", **attributes}, events=events, number=1)
    others = [span({"gen_ai.operation.name": kind, **attributes}) for kind in ("execute_tool", "retrieval", "agent")]
    found = assemble(logs(log(*record, number=1)), traces(odd, *others, chat("fine", trace=2)), kinds=ALL_KINDS)
    calls = [call for call in found if call.kind == "llm"]
    assert sum(call.span.span_id == odd.span_id for call in calls) == 1
    assert ("input", "fine") in [text for call in calls for text in texts(call)]
    assert all(text.encode() for interaction in found for _, text in texts(interaction))


@seeded
@given(contents, st.sampled_from(["user", "assistant", "system"]))
def test_the_shape_reader_takes_any_json(content, role):
    assert all(isinstance(message.text, str) for message in ParsedMessages().read(content, role).messages)


@seeded
@given(turns, said, st.booleans())
def test_every_dialect_gives_back_the_conversation(earlier, question, ascii_only):
    conversation = [*earlier, ("user", question)]

    def flat(pattern):
        fields = (enumerate(as_chat(conversation)), ("role", "content"))
        return {pattern.format(index, key): message[key] for index, message in fields[0] for key in fields[1]}

    def written(messages):
        return json.dumps(messages, ensure_ascii=ascii_only)

    spans = [
        chat(None, None, {"gen_ai.input.messages": written(as_parts(conversation))}),
        chat(None, None, {"gen_ai.input.messages": as_parts(conversation)}),
        chat(None, None, events=[(f"gen_ai.{role}.message", {"content": text}) for role, text in conversation]),
        span(flat("gen_ai.prompt.{}.{}")),
        span(flat("llm.input_messages.{}.message.{}")),
        span({"ai.operationId": "ai.streamText.doStream", "ai.prompt.messages": written(as_chat(conversation))}),
        span({"mlflow.spanType": '"LLM"', "mlflow.spanInputs": written({"messages": as_chat(conversation)})}),
    ]
    for one in spans:
        assert [(message.role, message.text) for message in only(one).input] == conversation


@seeded
@given(turns, said, st.booleans(), st.data())
def test_json_cut_anywhere_is_partial_and_keeps_the_messages_before_the_cut(earlier, question, ascii_only, data):
    whole = json.dumps(as_parts([*earlier, ("user", question)]), ensure_ascii=ascii_only).encode()
    intact = len(json.dumps(as_parts(earlier), ensure_ascii=ascii_only).encode())
    call = only(chat(None, "a", {"gen_ai.input.messages": whole[: data.draw(st.integers(intact, len(whole) - 1))]}))
    assert call.partial
    assert [(message.role, message.text) for message in call.input[: len(earlier)]] == earlier


short = st.sampled_from(["", "[REDACTED]", '"hi"', "a data:image/png;base64,AAAA b", *["hi", "{}"] * 6])
call_id = st.sampled_from(["a", "b", None])


def typed(kind, required, **optional):
    return st.fixed_dictionaries({"type": st.just(kind), **required}, optional=optional)


part = (
    typed("text", {"content": short})
    | typed("text", {}, content=short, text=short)
    | typed("tool_call", {"name": words}, id=call_id, arguments=short | values)
    | typed("tool_call_response", {"response": short}, id=call_id, name=words)
    | typed("tool_call_response", {"result": short}, id=call_id, response=short)
)
chat_call = typed("function", {"function": st.fixed_dictionaries({"name": words, "arguments": short})}, id=words)
role = {"role": st.sampled_from(["system", "user", "assistant", "tool"])}
chat_fields = {"content": st.none() | short, "tool_calls": st.lists(chat_call, max_size=2), "tool_call_id": call_id}
message = (
    st.fixed_dictionaries({**role, "parts": st.lists(part, max_size=2)})
    | st.fixed_dictionaries(role, optional=chat_fields)
    | st.fixed_dictionaries(role, optional={"parts": st.lists(part, max_size=1), "name": words, **chat_fields})
)


@settings(seeded, max_examples=400)
@given(st.lists(message, max_size=2))
def test_the_shortcut_for_plain_messages_agrees_with_the_general_reader(messages):
    content = json.dumps(messages)
    assert ParsedMessages().read(content.encode(), "user") == ParsedMessages().read(content, "user")


@seeded
@given(st.lists(st.tuples(st.text(max_size=3), values), max_size=5))
def test_the_map_view_of_attributes_agrees_with_the_list(attributes):
    raw = b"".join(span({key: value}).SerializeToString() for key, value in attributes)
    listed = by_key(LENIENT["Span"].FromString(raw).attributes)
    assert {k: plain(v) for k, v in parse_span(raw)[1].items()} == {k: plain(v) for k, v in listed.items()}


MARKERS = sorted({marker for dialect in DIALECTS for marker in dialect.markers})


@seeded
@given(st.lists(st.tuples(st.sampled_from([10, 40_000]), st.none() | st.sampled_from(MARKERS)), max_size=4))
def test_the_prefilter_finds_each_marker_in_small_and_large_requests(specimens):
    items = [b"\xffllm gen_ai" * (size // 10) + b" " + (marker or b"") for size, marker in specimens]
    marked = [marker is not None for _, marker in specimens]
    assert item_marks("traces", [items, []]) == [marked, []]
    assert may_hold_genai("traces", b"".join(items)) == any(marked)
    assert not may_hold_genai("metrics", b"".join(items))
