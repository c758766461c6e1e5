"""The events of the providers' stream helpers, most of which repeat their text so far."""

import json

import pytest

from spanguard import guardrail
from tests.support import provider_streams as streams
from tests.support.judge import ScriptedJudge

EMAIL, MASKED = "zqxwvk.jjyypp@harborbooks.net", "[masked:EMAIL#1]"
PROSE = "We sold many chairs that year. " * 7
ANSWER = f"{PROSE}Ask {EMAIL} today. {PROSE}"
MASKING = {"evaluator": "pii-detector", "mask": True}
both_modes = pytest.mark.parametrize("stream", ["buffered", "incremental"])
each_helper = pytest.mark.parametrize("helper", streams.HELPERS)


@pytest.fixture(scope="module")
def server():
    with ScriptedJudge() as running:
        yield running


def through(guard, events, stream):
    return list(guardrail([guard], stream=stream, on_failure="<no>")(lambda: events)())


def written(events):
    """A dump would leave out some fields."""
    return repr(list(events))


def has_a_part_of_the_email(events):
    text = written(events)
    return any(part in text for part in ("zq", "xwv", "jjy", "harbor", str(list(b"jj"))[1:-1]))


@both_modes
@each_helper
def test_no_event_holds_a_part_of_a_blocked_value(server, helper, stream):
    events = through("pii-detector", helper(server, ANSWER), stream)
    assert (events[-1], has_a_part_of_the_email(events)) == ("<no>", False)


@both_modes
@each_helper
def test_every_event_is_masked_and_keeps_its_type(server, helper, stream):
    events, plain = through(MASKING, helper(server, ANSWER), stream), list(helper(server, ANSWER))
    assert (has_a_part_of_the_email(plain), has_a_part_of_the_email(events)) == (True, False)
    assert list(map(type, events)) == list(map(type, plain))
    assert ANSWER.replace(EMAIL, MASKED) in written(events[-4:])


@both_modes
@pytest.mark.parametrize("helper", [streams.chat_text, streams.response_text, streams.message_text])
def test_a_masked_snapshot_is_the_sum_of_the_masked_deltas(server, helper, stream):
    so_far = ""
    for event in through(MASKING, helper(server, ANSWER), stream):
        if isinstance(getattr(event, "snapshot", None), str):
            so_far += event.text if event.type == "text" else event.delta
            assert event.snapshot == so_far
    assert so_far == ANSWER.replace(EMAIL, MASKED)


@each_helper
def test_a_clean_stream_flows_as_the_helper_gave_it(server, helper):
    given, behind = [], []

    def recorded():
        for event in helper(server, PROSE * 2):
            given.append(written([event]))
            yield event

    events = []
    for event in guardrail([MASKING], stream="incremental")(recorded)():
        events.append(event)
        behind.append(len(given) - len(events))
    assert [written([event]) for event in events] == given
    assert helper in streams.TOOLS or max(behind) < len(given) / 3


@pytest.mark.parametrize("helper", [streams.chat_text, streams.response_text, streams.message_text])
@pytest.mark.parametrize("is_kept", [lambda _: True, lambda event: isinstance(getattr(event, "snapshot", None), str)])
def test_the_answer_is_read_once(server, helper, is_kept):
    events = filter(is_kept, helper(server, "one two three four five"))
    assert through({"evaluator": "word-count", "pass_when": {"eq": 5}}, events, "buffered")[-1] != "<no>"


@both_modes
@pytest.mark.parametrize("helper", streams.TOOLS)
def test_a_tools_arguments_are_not_read_as_the_answer(server, helper, stream):
    def is_blocked(guard):
        return through(guard, helper(server, f'"Ask"\n{EMAIL}'), stream)[-1] == "<no>"

    assert not is_blocked({"evaluator": "pii-detector", "targets": ["output"]})
    assert not is_blocked({"evaluator": "tool-allow-list", "options": {"tools": ["Note"]}})
    assert is_blocked({"evaluator": "tool-allow-list", "options": {"tools": ["Pay"]}})


@both_modes
def test_each_of_several_choices_is_masked(server, stream):
    events = through(MASKING, streams.chat_choices(server, PROSE * 2, ANSWER, f"So. {ANSWER}"), stream)
    assert not has_a_part_of_the_email(events)
    last = next(event for event in reversed(events) if event.type == "chunk")
    masked = ANSWER.replace(EMAIL, MASKED)
    assert [choice.message.content for choice in last.snapshot.choices] == [PROSE * 2, masked, f"So. {masked}"]


@both_modes
@pytest.mark.parametrize("guard", ["pii-detector", MASKING])
@pytest.mark.parametrize("helper", [streams.chat_text, streams.response_text, streams.message_text])
def test_an_app_may_pass_on_only_some_of_the_snapshots(server, helper, guard, stream):
    events = [event for event in helper(server, ANSWER) if isinstance(getattr(event, "snapshot", None), str)][::20]
    assert (has_a_part_of_the_email(events), has_a_part_of_the_email(through(guard, iter(events), stream))) == (
        True,
        False,
    )


@both_modes
@pytest.mark.parametrize("kept", [None, ("text",), ("content_block_delta", "content_block_stop", "message_stop")])
@pytest.mark.parametrize(
    "blocks",
    [
        (f"{PROSE}Ask {EMAIL[:10]}", f"{EMAIL[10:]} today. {PROSE}"),
        (f"{PROSE}The password is ", "Xk9zq2mzLp7w", f". {PROSE}"),
    ],
    ids=["email", "password"],
)
def test_a_value_is_read_across_blocks(server, blocks, kept, stream):
    def events(guards):
        given = (it for it in streams.message_of_blocks(server, *blocks) if kept is None or it.type in kept)
        return list(guardrail(guards, stream=stream, on_failure="<no>")(lambda: given)())

    blocked = events(["pii-detector", "secrets-detector"])
    masked = events([MASKING, {"evaluator": "secrets-detector", "mask": True}])
    assert (blocked[-1], "<no>" in masked, has_a_part_of_the_email(blocked + masked)) == ("<no>", False, False)


@both_modes
@pytest.mark.parametrize("kept", [("chunk", "content.delta"), ("content.delta",)])
def test_choices_that_begin_alike_are_masked(server, kept, stream):
    events = (it for it in streams.chat_choices(server, ANSWER, f"{ANSWER}And more.") if it.type in kept)
    masked = through(MASKING, events, stream)
    assert ("<no>" in masked, has_a_part_of_the_email(masked)) == (False, False)


@both_modes
@pytest.mark.parametrize("mapper", [lambda event: event.delta, lambda event: event.model_dump()])
@pytest.mark.parametrize("helper", [streams.chat_text, streams.chat_parsed])
def test_a_snapshot_is_masked_behind_a_mapper(server, helper, mapper, stream):
    events = (event for event in helper(server, ANSWER) if event.type == "content.delta")
    masked = list(guardrail([MASKING], stream=stream, input_mapper=mapper)(lambda: events)())
    assert (MASKED in masked[-1].snapshot, has_a_part_of_the_email(masked)) == (True, False)


@both_modes
def test_events_that_share_a_frame_keep_their_texts(server, stream):
    lines = [f"data: {event.to_json(indent=None)}\n\n" for event in streams.chat_logprobs(server, ANSWER)]
    frames = ["".join(lines[at : at + 3]) for at in range(0, len(lines), 3)]
    events = [json.loads(it[5:]) for it in "".join(through(MASKING, iter(frames), stream)).split("\n\n") if it]
    raw = [event["chunk"]["choices"][0]["delta"].get("content", "") for event in events if event["type"] == "chunk"]
    deltas = [event["delta"] for event in events if event["type"] == "content.delta"]
    assert "".join(raw) == "".join(deltas) == ANSWER.replace(EMAIL, MASKED)


@pytest.mark.parametrize(
    "event",
    [
        {"type": "chunk", "chunk": {"choices": []}, "snapshot": {"choices": 7}, "sources": [EMAIL]},
        {"type": "chunk", "chunk": {"text": EMAIL}, "snapshot": {"choices": [{"message": "Hi", "index": []}]}},
        {"type": "content.done", "content": "Hi", "metadata": {"author": EMAIL}},
        {"type": "content.delta", "snapshot": None, "parsed": {"author": EMAIL}},
        {"type": "text", "text": "", "snapshot": EMAIL, "index": [0]},
        {"type": "logprobs.content.delta", "content": [{"token": None}, {"token": EMAIL}]},
        {"type": "logprobs.content.delta", "content": EMAIL},
    ],
)
def test_an_apps_own_event_may_have_a_helpers_type(event):
    assert through("pii-detector", iter([event]), "buffered") == ["<no>"]


@pytest.mark.parametrize(("tool", "is_blocked"), [("Note", False), ("Pay", True)])
def test_the_helpers_events_alone_make_tool_calls(server, tool, is_blocked):
    events = (event for event in streams.chat_tools(server, PROSE) if event.type != "chunk")
    guard = {"evaluator": "tool-allow-list", "options": {"tools": [tool]}}
    assert (through(guard, events, "buffered") == ["<no>"]) == is_blocked


@both_modes
@pytest.mark.parametrize("helper", streams.PARSED + streams.TOOLS)
def test_parsed_json_is_masked_as_its_text_is(server, helper, stream):
    note = {"password": "Xk9zq2mzLp7w", "phone": 4155552671, "order_id": 4111111111111111, "roles": {EMAIL: "admin"}}
    guard = guardrail([MASKING, {"evaluator": "secrets-detector", "mask": True}], stream=stream)
    text = written(guard(lambda: helper(server, note))())
    assert [value for value in ("Xk9zq", "41555", "zqxw", "CREDIT_CARD") if value in text] == []
    assert "order_id=4111111111111111" in text or "'order_id': 4111111111111111" in text


@both_modes
def test_a_piece_of_a_tools_input_may_look_like_the_end_of_the_text(stream):
    events = [{"type": "text", "text": "I will.", "snapshot": "I will."}]
    pieces = ['{"to": "oren', "@harborbooks", ".", 'net"}']
    events += [{"type": "input_json", "partial_json": piece, "snapshot": {}} for piece in pieces]
    assert through("pii-detector", iter(events), stream)[-1] == "<no>"
