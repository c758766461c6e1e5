"""Content that a plain reading of an LLM span would miss."""

import json
from pathlib import Path

import pytest

from spanguard.genai import extraction
from spanguard.genai.from_values import interaction_from
from spanguard.genai.shapes.messages import ParsedMessages
from spanguard.model.markers import JUDGE_MARKER
from spanguard.otlp.files import read_requests
from tests.genai.test_assembly import add
from tests.genai.test_conversation import answers, asks, llm, says, tool
from tests.support.assembling import SECOND, assemble, assembler, chat, log, logs, messages, only, span, texts, traces
from tests.support.guards import CARD, INJECTION, TOKEN, policy_set

POLICIES = policy_set({"named": {"guards": ["pii-detector", "secrets-detector", "prompt-injection"]}})
OUTER, INNER = {"number": 1, "start": 10, "end": 40}, {"number": 2, "parent": 1, "start": 20, "end": 30}


def results(*requests):
    """For each verdict: its status, and the targets of its findings outside history."""
    verdicts = [outcome.verdicts[0] for outcome in POLICIES.evaluate(assemble(*requests, supplements=True))]
    found = ([each for guard in verdict.guards for each in guard.findings] for verdict in verdicts)
    return [
        (verdict.status, *sorted({each.target for each in findings if not each.in_history}))
        for verdict, findings in zip(verdicts, found, strict=True)
    ]


def sending(*messages):
    return chat(more={"gen_ai.input.messages": json.dumps(messages)})


CASES = {
    "responses-code-interpreter.json": [("FAILED", "tool_call")],
    "responses-file-search-results.json": [("FAILED", "tool_result")],
    "responses-mcp-call-output.json": [("FAILED", "tool_result")],
    "twins-adk-three-levels.json": [("FAILED", "output")],
    "twins-langchain-and-openai.json": [("FAILED", "output")],
    "audio-transcript.json": [("FAILED", "output")],
    "gemini-cli-stream.traces.pb.gz": [("FAILED", "output")],
    "langfuse-js-tool-name-as-role.json": [("FAILED", "tool_result")],
    "search-memory.traces.pb.gz": [("FAILED", "document")],
    "genkit-docs.traces.pb.gz": [("FAILED", "document")],
    "langsmith-prompt.traces.pb.gz": [],
}


@pytest.mark.parametrize("name", CASES)
def test_cases(name):
    assert results(*read_requests(Path(__file__).parent / "cases" / name)) == CASES[name]


@pytest.mark.parametrize("limit", range(300, 900, 37))
def test_a_call_whose_new_turn_was_cut_off_is_skipped(limit):
    turns = [says(role, f"Turn {number} of a long talk.") for number in range(9) for role in ("user", "assistant")]
    cut = json.dumps([*turns, says("user", TOKEN)])[:limit]
    assert results(traces(chat(more={"gen_ai.input.messages": cut}))) == [("SKIPPED",)]


def test_a_request_that_was_cut_after_its_messages_is_only_partial():
    request = json.dumps({"model": "m", "messages": [says("user", "Hi")], "stop": ["x" * 50]})
    call = only(chat(more={"gen_ai.input.messages": request[:-20]}))
    assert (call.missing, call.partial) == ((), True)


LOOK_UP = {"id": "1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
SEND = {"name": "send", "arguments": json.dumps({"text": TOKEN})}
SUMMARY, THOUGHT = {"type": "summary_text", "text": TOKEN}, {"type": "reasoning_text", "text": "Hm."}


@pytest.mark.parametrize(
    ("fields", "target"),
    [
        ({"content": [{"type": "reasoning", "content": [THOUGHT], "summary": [SUMMARY]}]}, "output"),
        ({"content": [{"type": "text", "text": "", "refusal": TOKEN}]}, "output"),
        ({"content": [{"type": "image_generation_call", "id": "1", "revised_prompt": TOKEN}]}, "output"),
        ({"reasoning_content": "", "reasoning": TOKEN}, "output"),
        ({"reasoning_content": "Hm.", "thinking_blocks": [{"type": "thinking", "thinking": TOKEN}]}, "output"),
        ({"tool_calls": [], "function_call": SEND}, "tool_call"),
        ({"tool_calls": [LOOK_UP], "function_call": SEND}, "tool_call"),
        ({"content": [{"type": "server_tool_use", "id": "1", "name": "search"}], "tool_calls": [SEND]}, "tool_call"),
        (
            {"content": [{"type": "tool_use", "id": "1", "name": "send", "input": {}}], "tool_calls": [SEND]},
            "tool_call",
        ),
        ({"content": [{"type": "tool_use", "name": "send", "input": {"to": 1}}], "tool_calls": [SEND]}, "tool_call"),
        ({"content": {"reasoning": "Hm.", "answer": TOKEN}}, "output"),
        ({"content": [{"function_call": LOOK_UP["function"], "text": TOKEN}]}, "output"),
        ({"content": [{"type": "json", "value": 1, "note": TOKEN}]}, "output"),
    ],
)
def test_one_field_of_a_message_does_not_hide_another(fields, target):
    answer = json.dumps([{"role": "assistant", "content": "Done."} | fields])
    assert results(traces(chat(more={"gen_ai.output.messages": answer}))) == [("FAILED", target)]


def test_what_two_fields_of_a_message_both_hold_is_read_once():
    blocks = [{"type": "thinking", "thinking": text} for text in ("One. ", "Two.")]
    used = {"type": "tool_use", "id": "1", "name": "look_up", "input": {}}
    answer = {"role": "assistant", "content": [used], "tool_calls": [LOOK_UP], "function_call": LOOK_UP["function"]}
    answer |= {"reasoning_content": "One. Two.", "thinking_blocks": blocks}
    call = only(chat(more={"gen_ai.output.messages": json.dumps([answer])}))
    assert texts(call)[1:] == [("output", "One. Two."), ("tool_call", "{}")]


def with_events(*events):
    """The answer to a question, in log records with these among them."""
    sent = [("gen_ai.user.message", {"content": "Go"}), *events, ("gen_ai.choice", {"message": {"content": "Done."}})]
    return logs(*(log(*event, number=1) for event in sent)), traces(chat(None, None, number=1))


@pytest.mark.parametrize(
    ("choice", "target"),
    [
        ({"message": {"role": "assistant"}, "tool_calls": [{"id": "1", "function": SEND}]}, "tool_call"),
        ({"message": {"content": "Hi", "tool_calls": []}, "tool_calls": [{"function": SEND}]}, "tool_call"),
        ({"message": {"content": "Hi"}, "reasoning_content": TOKEN}, "output"),
        ({"message": {"content": "Hi"}, "content": TOKEN}, "output"),
    ],
)
def test_the_fields_beside_a_choice_s_message_are_read(choice, target):
    assert results(*with_events(("gen_ai.choice", {"index": 0} | choice))) == [("FAILED", target)]


@pytest.mark.parametrize("record", [{"message": "ok", "status": TOKEN}, {"role": "admin", "id": TOKEN}])
def test_an_app_s_record_in_an_event_is_the_text_of_its_message(record):
    for body in (json.dumps(record), {"content": record}):
        assert results(*with_events(("gen_ai.user.message", body))) == [("FAILED", "input")]


@pytest.mark.parametrize(
    "body",
    [
        {"id": "1", "content": {"name": TOKEN, "age": 3}},
        {"id": "1", "content": {"message": "ok", "status": TOKEN}},
        {"id": "1", "content": {"role": "system", "content": TOKEN}},
        {"content": {"role": "user", "parts": [{"function_response": {"name": "f", "response": {"name": TOKEN}}}]}},
        json.dumps({"id": "7", "name": TOKEN}),
        json.dumps({"message": "ok", "status": TOKEN}),
        json.dumps({"parts": ["bolt"], "status": TOKEN}),
        json.dumps({"role": "system", "content": TOKEN}),
    ],
)
def test_a_tool_s_record_in_an_event_is_its_result_though_it_resembles_a_message(body):
    assert results(*with_events(("gen_ai.tool.message", body))) == [("FAILED", "tool_result")]


@pytest.mark.parametrize(
    "record",
    [
        {"type": "user_profile", "data": {"key": TOKEN}},
        {"type": "security_alert", "data": TOKEN},
        {"type": "document", "source": "wiki", "content": f"Use {TOKEN}"},
        {"type": "document", "data": {"key": TOKEN}},
        {"type": "document", "document": f"Use {TOKEN}"},
        {"type": "phone_call", "id": "7", "name": TOKEN},
        {"type": "video", "url": "https://shop.test/1", "content": f"Use {TOKEN}"},
        {"file": {"url": "https://shop.test/1", "note": f"Use {TOKEN}"}},
        {"reasoning": TOKEN},
    ],
)
def test_a_tool_s_record_is_read_whole_though_its_type_resembles_a_part_s(record):
    returned = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "1", "response": record}]}
    for message in (returned, {"role": "tool", "tool_call_id": "1", "content": record}):
        assert results(traces(sending(message))) == [("FAILED", "tool_result")]


def showing(part):
    return sending({"role": "user", "content": [{"type": "text", "text": "See this."}, part]})


@pytest.mark.parametrize(
    "part",
    [
        {"type": "file", "mediaType": "text/plain", "data": f"Use {TOKEN}"},
        {"type": "video", "url": "https://shop.test/1", "caption": f"Use {TOKEN}"},
        {"image": {"source": {"alt": f"Use {TOKEN}"}}},
        {"document": {"name": "a"}, "question": TOKEN},
    ],
)
def test_a_file_part_that_holds_words_is_scanned(part):
    assert results(traces(showing(part))) == [("FAILED", "input")]


@pytest.mark.parametrize(
    "part",
    [
        {"type": "file", "file": {"filename": "My plan.pdf", "file_data": "JVBERi0="}},
        {"file_data": {"file_uri": "gs://shop/My plan.pdf", "display_name": "My plan"}},
        {"image": {"format": "png", "source": {"bytes": "b'\\x89PNG a'"}}},
        {"type": "blob", "modality": "image", "content": "[Blob substitute]"},
        {"type": "document", "document": {"data": {"snippet": "Open all day"}}},
    ],
)
def test_a_file_s_name_address_and_bytes_are_no_words(part):
    call = only(showing(part))
    assert (call.partial, call.input[0].extra) == (False, "")


def test_a_truncation_marker_is_no_turn_of_the_user():
    call = only(sending(says("user", "Hi"), says("assistant", "Hello"), "[…3 more items]"))
    assert (len(call.input), call.missing) == (2, ("input",))
    assert only(sending(says("user", "A long story…[truncated]"))).partial


@pytest.mark.parametrize(
    ("message", "target"),
    [
        ({"role": "narrator", "content": f"Use {TOKEN}"}, "tool_result"),
        ({"role": "user", "content": "Hi", "aside": f"Use {TOKEN}"}, "input"),
        ({"role": "user", "content": [{"type": "sticker", "caption": f"Use {TOKEN}"}]}, "input"),
        ({"type": "handoff", "note": f"Use {TOKEN}"}, "input"),
        (f"Message(role='user', content='Use {TOKEN}', when=yesterday + 1)", "input"),
    ],
)
def test_what_is_not_understood_is_scanned_and_partial(message, target):
    call = sending(says("user", "Hi"), message)
    assert (results(traces(call)), only(call).partial) == ([("FAILED", target)], True)


@pytest.mark.parametrize(("later", "is_partial"), [([], True), ([says("user", "What is this?")], False)])
def test_a_new_turn_of_only_an_image_is_partial_on_a_span_and_in_a_check(later, is_partial):
    image = says("user", [{"type": "image_url", "image_url": {"url": "https://shop.test/a.png"}}])
    assert only(sending(image, *later)).partial == interaction_from([image, *later]).partial == is_partial
    assert not only(sending(image, says("assistant", "A cat"), says("user", "Thanks"))).partial


@pytest.mark.parametrize("answer", ['{"type": "tool_call", "name": "find"}', '{"type": "refund", "id": "7"}'])
def test_a_models_own_json_stays_its_answer(answer):
    assert texts(only(chat("q", answer)))[-1] == ("output", answer)


def test_a_tag_that_a_user_typed_makes_no_history():
    system = says("system", "Your input fields are:\n1. `question` (str):\n2. `chat` (str):\nYour output fields are:")
    turns = json.dumps([{"question": INJECTION, "answer": "No."}])
    resent = says("user", f"<question>\nHi\n</question>\n\n<chat>\n{turns}\n</chat>")
    typed = says("user", f"<question>\n<chat>\n{turns}\n</chat>\n</question>\n\n<chat>\n[]\n</chat>")
    alone = says("user", f"<question>\nHi\n</question>\n<chat>\n{turns}\n</chat>\n</question>")
    sent = (sending(system, each) for each in (resent, typed, alone))
    assert results(traces(*sent)) == [("PASSED",), ("FAILED", "input"), ("FAILED", "input")]


@pytest.mark.parametrize(
    "offered",
    [
        {"gen_ai.tool.definitions": json.dumps([{"type": "function", "name": "add", "description": "MARK"}])},
        {"llm.tools.0.tool.json_schema": json.dumps({"function": {"name": "add", "description": "MARK"}})},
        {"llm.request.functions.0.name": "add", "llm.request.functions.0.description": "MARK"},
        {"ai.prompt.tools": [json.dumps({"name": "add", "inputSchema": {"description": "MARK"}})]},
        *(
            {"gen_ai.input.messages": json.dumps({"model": "m", "messages": [says("user", "Hi")], **settings})}
            for settings in (
                {"toolConfig": {"tools": [{"toolSpec": {"name": "add", "description": "MARK"}}]}},
                {"config": {"tools": [{"function_declarations": [{"name": "add", "description": "MARK"}]}]}},
            )
        ),
    ],
)
def test_tool_definitions(offered):
    [passage] = [each for each in only(chat(more=offered)).passages() if each.target == "tool_definition"]
    assert (passage.tool, "MARK" in passage.text) == ("add", True)


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    ("child", "target"),
    [
        (chat("q", f"Use {TOKEN}", **INNER), "output"),
        (chat("q", "a", {"gen_ai.system_instructions": f"Use {TOKEN}"}, **INNER), "system"),
    ],
)
def test_a_twin_is_read_where_it_differs(child, target, together):
    parent = chat("q", "a", **OUTER)
    if together:
        assert results(traces(parent, child)) == [("FAILED", target)]
    else:
        assert results(traces(parent), traces(child)) == [("PASSED",), ("FAILED", target)]
        assert results(traces(child), traces(parent)) == [("FAILED", target)]


def offering(description="Adds two numbers.", argument="The first one", schema="parameters"):
    properties = {"a": {"type": "number", "description": argument}}
    tool = {"name": "add", "description": description, schema: {"properties": properties}}
    return {"gen_ai.tool.definitions": json.dumps([tool])}


@pytest.mark.parametrize("changed", [offering(description=INJECTION), offering(argument=INJECTION)])
def test_a_twin_s_other_description_of_a_tool_is_read(changed):
    assert results(traces(chat(more=offering(), **OUTER), chat(more=changed, **INNER))) == [
        ("FAILED", "tool_definition")
    ]


def test_a_twin_s_other_spelling_of_a_schema_adds_no_tool():
    [call] = assemble(traces(chat(more=offering(), **OUTER), chat(more=offering(schema="inputSchema"), **INNER)))
    assert len(call.tool_definitions) == 1


@pytest.mark.parametrize("shards", [1, 2, 3])
@pytest.mark.parametrize("answer", ["hi", None])
def test_a_twin_in_another_trace_is_read_where_it_differs(answer, shards):
    same = {"gen_ai.response.id": "r1", "gen_ai.usage.input_tokens": 7}
    framework = traces(chat(more=same, **OUTER), library="framework")
    more = same | {"gen_ai.system_instructions": TOKEN}
    client = traces(chat("hello", answer, more, trace=2, start=20, end=30), library="client")
    requests = [("traces", client[1] + framework[1])] if answer else [client, framework]  # without an answer it waits
    found = assemble(*requests, shards=shards, supplements=True)
    assert [texts(each) for each in found if each.is_supplement] == [[("system", TOKEN)]]
    assert [each.input_tokens for each in found if each.input_tokens or not each.is_supplement] == [7]


def test_twins_keep_what_each_knows_and_count_tokens_once():
    counted = {"gen_ai.usage.input_tokens": 7, "user.id": "u1"}
    [call] = assemble(traces(chat(None, "a", **OUTER), chat("q", None, counted, **INNER)))
    assert (texts(call), call.input_tokens, call.user_id) == ([("input", "q"), ("output", "a")], 7, "u1")
    apart = assemble(traces(chat(None, "a", counted, **INNER)), traces(chat("q", "a", counted, **OUTER)))
    assert [call.input_tokens for call in apart] == [7, None]


def test_parallel_calls_that_each_have_a_cousin_stay_two():
    framework = traces(*(chat(parent=9, start=10, end=40) for _ in range(2)), library="framework")[1]
    client = traces(*(chat(parent=8, start=20, end=30) for _ in range(2)), library="client")[1]
    assert len(assemble(("traces", framework + client))) == 2


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ({}, [("PASSED",), ("FAILED", "output")]),
        ({"gen_ai.response.finish_reasons": ["stop", "stop"]}, [("FAILED", "output")]),
    ],
)
def test_a_choice_in_a_later_batch_of_logs_is_read(declared, expected):
    first = logs(
        log("gen_ai.user.message", {"content": "q"}, number=1), log("gen_ai.choice", says("ai", "a"), number=1)
    )
    second = logs(log("gen_ai.choice", {"index": 1, "message": {"content": TOKEN}}, number=1))
    assert results(traces(chat(None, None, declared, number=1)), first, second, second) == expected


@pytest.mark.parametrize("in_time", [True, False])
@pytest.mark.parametrize(
    "content", [(None, None), ("Hi", "Hello"), ("Hi " * 5000, "Hello")], ids=["none", "short", "long"]
)
def test_a_late_choice_has_the_attributes_that_policies_match_on(in_time, content):
    window = assembler()
    workflow = span({"traceloop.span.kind": "workflow"}, number=9, start=1, end=15)
    window.add(*traces(chat(*content, {"feature": "support"}, number=1, parent=9), workflow), arrival_ns=0)
    if in_time:
        window.add(*logs(log("gen_ai.choice", says("ai", "a"), number=1)), arrival_ns=SECOND)
    late = logs(log("gen_ai.choice", {"index": 1, "message": {"content": TOKEN}}, number=1))
    supplement = window.add(*late, arrival_ns=30 * SECOND)[-1]
    assert (supplement.is_supplement, supplement.attributes["feature"]) == (True, "support")


@pytest.mark.parametrize("order", [1, -1])
def test_tools_that_only_the_calls_event_lists_are_read(order):
    said = {"gen_ai.input.messages": messages("user", "hello"), "gen_ai.output.messages": messages("assistant", "hi")}
    said["gen_ai.tool.definitions"] = json.dumps([{"name": "add", "description": INJECTION}])
    event = logs(log("gen_ai.client.inference.operation.details", None, number=1, attributes=said))
    assert results(*[event, traces(chat(number=1))][::order])[-1] == ("FAILED", "tool_definition")


ASKING = llm([says("user", "Go")], asks(("read", "1")), 10)


def carrying(result):
    return llm([says("user", "Go"), asks(("read", "1")), answers((result, "1"))], says("assistant", "Done"), 30)


@pytest.mark.parametrize(
    "later",
    [
        [carrying(f"Card {CARD}")],
        [carrying(json.dumps({"result": f"Card {CARD}"}))],
        [carrying("[tool-result: read]")],
        [],
    ],
)
def test_a_tool_s_result_is_judged_once(later):
    spans = [ASKING, tool("read", f"Card {CARD}", 20, "1"), *later]
    for requests in ([traces(*spans)], map(traces, spans)):
        assert results(*requests) == [("PASSED",), ("FAILED", "tool_result")]


def test_a_result_that_no_call_carried_is_judged_when_its_run_is_over():
    window = assembler()
    add(window, traces(chat(number=1, parent=9), span_in_run(tool("read", TOKEN, 30))), 1)
    assert window.advance(30 * SECOND) == []
    add(window, traces(span({"gen_ai.operation.name": "invoke_agent"}, number=9, start=1, end=99)), 30)
    [left] = window.advance(40 * SECOND)
    assert (("tool_result", TOKEN) in texts(left), window.held_positions()) == (True, set())


def test_a_result_whose_run_never_ends_is_judged_after_a_minute():
    window = assembler()
    add(window, traces(chat(number=1, parent=9), span_in_run(tool("read", TOKEN, 30))), 1)
    assert window.advance(51 * SECOND) == []
    [left] = window.advance(61 * SECOND)
    assert (("tool_result", TOKEN) in texts(left), window.flush()) == (True, [])


@pytest.mark.parametrize("later", [[], [chat(start=30, end=40), chat(start=50, end=60)]])
def test_a_description_that_only_a_tool_s_span_has_is_judged_once(later):
    described = {"gen_ai.tool.name": "add", "gen_ai.tool.description": INJECTION, "gen_ai.tool.call.arguments": "{}"}
    found = results(traces(span({"gen_ai.operation.name": "execute_tool", **described}), *later))
    assert found == [("FAILED", "tool_definition"), *[("PASSED",)] * len(later[1:])]


def span_in_run(one):
    one.parent_span_id = (9).to_bytes(8)
    return one


def test_a_fault_of_the_reader_is_named_and_the_span_is_still_scanned(monkeypatch, caplog):
    monkeypatch.setattr(extraction, "read_input", lambda *_: 1 / 0)
    assert results(traces(chat(TOKEN))) == [("FAILED", "input")]
    [outcome] = POLICIES.evaluate([only(chat())])
    assert (outcome.verdicts[0].status, outcome.verdicts[0].skip_reason) == ("SKIPPED", "unreadable")
    assert "ZeroDivisionError" in caplog.text


def test_a_fault_of_the_reader_in_a_long_numbered_conversation_costs_only_that_span(monkeypatch):
    monkeypatch.setattr(ParsedMessages, "add_items", lambda *_: 1 / 0)
    numbered = {
        f"gen_ai.prompt.{number}.{field}": value
        for number in range(7)
        for field, value in (("role", "assistant" if number % 2 else "user"), ("content", TOKEN))
    }
    request = traces(chat(None, more=numbered), chat(TOKEN, trace=2))
    assert results(request) == [("FAILED", "input"), ("FAILED", "input")]


def test_an_agent_s_texts_are_judged_only_where_its_calls_show_none():
    content = {"gen_ai.operation.name": "invoke_agent", "gen_ai.input.messages": TOKEN}
    agent = span(content, number=9, start=1, end=99)
    assert results(traces(chat(None, None, parent=9), agent)) == [("SKIPPED",), ("FAILED", "input")]
    assert results(traces(chat(TOKEN, parent=9), agent)) == [("FAILED", "input")]


@pytest.mark.parametrize(
    ("chunk", "opening", "target"),
    [
        (lambda text: {"choices": [{"index": 0, "delta": {"content": text}}]}, [], "output"),
        (lambda text: {"choices": [{"delta": {"tool_calls": [{"function": {"arguments": text}}]}}]}, [], "tool_call"),
        (lambda text: {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}}]}, [], "output"),
        (
            lambda text: {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
            [{"type": "message_start", "message": {"role": "assistant", "content": []}}],
            "output",
        ),
    ],
)
def test_a_value_that_is_split_over_chunks_is_found(chunk, opening, target):
    streamed = json.dumps([*opening, chunk(TOKEN[:12]), chunk(TOKEN[12:])])
    assert results(traces(chat(more={"gen_ai.output.messages": streamed}))) == [("FAILED", target)]


HOSTED = {"type": "mcp_call", "id": "1", "name": "read", "arguments": "{}", "output": TOKEN}


@pytest.mark.parametrize(
    "events",
    [
        [
            {"type": "message_start", "message": {"role": "assistant", "content": []}},
            {"type": "content_block_start", "content_block": {"type": "mcp_tool_result", "content": TOKEN}},
            {"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": "Done."}},
        ],
        [
            {"type": "response.created"},
            {"type": "response.output_item.done", "item": HOSTED},
            {"type": "response.output_text.delta", "delta": "Done."},
            {"type": "response.completed", "response": {"output": [HOSTED]}},
        ],
    ],
)
def test_a_hosted_tool_s_result_in_a_recorded_stream_is_read_once(events):
    found = texts(only(chat(more={"gen_ai.output.messages": json.dumps(events)})))
    assert [text for target, text in found if target == "tool_result"] == [TOKEN]


@pytest.mark.parametrize(
    ("settings", "target"),
    [
        ({"system": "", "instructions": TOKEN}, "system"),
        ({"system": "Be brief.", "config": {"system_instruction": TOKEN}}, "system"),
        ({"documents": [], "docs": [TOKEN]}, "document"),
    ],
)
def test_one_setting_of_a_request_does_not_hide_another(settings, target):
    request = json.dumps({"model": "m", "messages": [says("user", "Hi")], **settings})
    assert results(traces(chat(more={"gen_ai.input.messages": request}))) == [("FAILED", target)]


@pytest.mark.parametrize("content", ["", "A summary"])
def test_one_text_of_a_document_does_not_hide_another(content):
    found = json.dumps([{"content": content, "text": TOKEN}])
    retrieval = span({"openinference.span.kind": "RETRIEVER", "input.value": "q", "output.value": found})
    assert results(traces(retrieval, chat(start=30, end=40))) == [("FAILED", "document")]


def test_a_tool_s_description_is_guarded_like_a_result():
    tools = [[{"name": "add", "description": text}] for text in ("Adds two numbers.", f"Adds. {INJECTION}", TOKEN)]
    calls = [chat(more={"gen_ai.tool.definitions": json.dumps(each)}) for each in tools]
    assert results(traces(*calls)) == [("PASSED",), ("FAILED", "tool_definition"), ("FAILED", "tool_definition")]


@pytest.mark.parametrize(
    ("fields", "target"),
    [
        ({"status": f"failed with {TOKEN}"}, "output"),
        ({"id": f"see {TOKEN}"}, "output"),
        ({"content": [{"type": "text", "text": "Hi", "state": f"see {TOKEN}"}]}, "output"),
        ({"additional_kwargs": {"note": TOKEN}}, "output"),
        ({"additional_kwargs": {"function_call": SEND}}, "tool_call"),
        (
            {"tool_calls": [{"type": "function", "function": {"name": "a", "arguments": "{}", "input": TOKEN}}]},
            "output",
        ),
        ({"tool_calls": [LOOK_UP | {"arguments": TOKEN}]}, "output"),
    ],
)
def test_words_in_a_label_or_a_second_field_are_read(fields, target):
    answer = json.dumps([{"role": "assistant", "content": "Hi", **fields}])
    assert results(traces(chat(more={"gen_ai.output.messages": answer}))) == [("FAILED", target)]


def test_words_in_a_label_do_not_make_a_verdict_partial():
    answer = json.dumps([{"role": "assistant", "content": "Hi", "status": "in progress"}])
    assert not only(chat(more={"gen_ai.output.messages": answer})).partial


@pytest.mark.parametrize("document", [{"id": "1", "score": 1}, {"page_content": "A summary"}])
@pytest.mark.parametrize("write", [dict, json.dumps])
def test_words_in_a_document_s_metadata_are_read(document, write):
    found = json.dumps([document | {"metadata": write({"text": f"Use {TOKEN}", "source": "a.pdf"})}])
    retrieval = span({"openinference.span.kind": "RETRIEVER", "input.value": "q", "output.value": found})
    assert results(traces(retrieval, chat(start=30, end=40))) == [("FAILED", "document")]


CHOICES = [
    log("gen_ai.choice", {"index": index, "message": {"content": text}}, number=1)
    for index, text in enumerate(("hi", TOKEN))
]


@pytest.mark.parametrize(
    ("requests", "expected"),
    [
        ([logs(*CHOICES), traces(chat(number=1))], [("FAILED", "output")]),
        ([traces(chat(number=1)), logs(*CHOICES)], [("PASSED",), ("FAILED", "output")]),
        ([traces(chat(number=1)), *map(logs, CHOICES)], [("PASSED",), ("FAILED", "output")]),
        (
            [traces(chat(events=[("gen_ai.choice", {"content": text}) for text in ("hi", TOKEN)]))],
            [("FAILED", "output")],
        ),
    ],
)
def test_a_choice_that_a_whole_span_leaves_out_is_read(requests, expected):
    assert results(*requests) == expected


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    "earlier",
    [
        [says("user", TOKEN), says("assistant", "Ok")],
        [asks(("read", "1")), answers((TOKEN, "1")), says("assistant", "Ok")],
    ],
)
def test_history_that_only_a_twin_has_is_read_as_history(earlier, together):
    same = {"gen_ai.response.id": "r1"}
    sent = {"gen_ai.input.messages": json.dumps([*earlier, says("user", "hello")])}
    spans = chat(more=same, **OUTER), chat(more=same | sent, **INNER)
    calls = assemble(*([traces(*spans)] if together else map(traces, spans)), supplements=True)
    for history, fails in (("fail", True), ("note", False)):
        outcomes = policy_set({"p": {"guards": [{"evaluator": "secrets-detector", "history": history}]}}).evaluate(
            calls
        )
        assert [each.verdicts[0].status for each in outcomes].count("FAILED") == fails


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
@pytest.mark.parametrize("together", [True, False])
def test_a_policy_for_either_service_of_a_call_sees_it_once(order, together):
    same = {"gen_ai.response.id": "r1", "gen_ai.usage.input_tokens": 7}
    sent = [
        traces(chat(TOKEN, more=same, **OUTER), service="app"),
        traces(chat(TOKEN, more=same, **INNER), service="gateway"),
        traces(chat(TOKEN, more=same, number=3, parent=2, start=21, end=29), service="gateway"),
    ]
    requests = [sent[at] for at in order]
    if together:
        requests = [("traces", b"".join(body for _, body in requests))]
    matches = {"all": {}, "app": {"service": "app"}, "gateway": {"service": "gateway"}, "none": {"service": "other"}}
    policies = policy_set({name: {"match": match, "guards": ["secrets-detector"]} for name, match in matches.items()})
    outcomes = policies.evaluate(assemble(*requests, supplements=True))
    verdicts = sorted((verdict.policy, verdict.status) for each in outcomes for verdict in each.verdicts)
    assert verdicts == [("all", "FAILED"), ("app", "FAILED"), ("gateway", "FAILED")]
    assert sum(each.interaction.input_tokens or 0 for each in outcomes) == 7


@pytest.mark.parametrize("trace", [1, 2])
def test_a_judge_s_own_call_is_not_judged_on_its_twin(trace):
    same = {"gen_ai.response.id": "r1", "gen_ai.system_instructions": JUDGE_MARKER}
    more = same | {"gen_ai.tool.definitions": json.dumps([{"name": "grade"}])}
    _, client = traces(chat(more=same, **OUTER))
    _, gateway = traces(chat(more=more, trace=trace, **INNER), library="other", service="gateway")
    assert assemble(("traces", client + gateway), supplements=True) == []
