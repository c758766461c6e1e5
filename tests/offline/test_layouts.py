# ruff: noqa: E501
import csv
import json
import re
from pathlib import Path

import pytest

from spanguard import Experiment, UsageError, evaluate, redteam
from tests.support.guards import EMAIL, INJECTION, TOKEN
from tests.support.proxy import run

DATASETS = Path(__file__).with_name("datasets")
CARD_IN, EMAIL_OUT = "CREDIT_CARD in input", "EMAIL in output"
INJECTED_IN, INJECTED_DOCUMENT = "prompt-injection: extraction in input", "prompt-injection: extraction in document"
REASONS = {
    "alpaca.json": [CARD_IN, INJECTED_IN],
    "answer-and-response.jsonl": [EMAIL_OUT],
    "deepeval-both-contexts.json": [INJECTED_DOCUMENT, INJECTED_DOCUMENT],
    "finetune-multiturn.jsonl": [f"{CARD_IN} (turn 1)", f"{EMAIL_OUT} (turn 1)"],
    "hf-dpo.jsonl": [EMAIL_OUT],
    "openai-batch-in.jsonl": [CARD_IN],
    "pandas-messages.csv": [EMAIL_OUT, INJECTED_IN],
    "prompt-assistant.csv": [EMAIL_OUT],
    "promptfoo-out.json": [EMAIL_OUT],
    "sharegpt.json": [CARD_IN, INJECTED_IN],
    "user-assistant.csv": [EMAIL_OUT],
}


@pytest.mark.parametrize("file", sorted(DATASETS.iterdir()), ids=lambda file: file.name)
def test_a_file_fails_for_what_it_holds(file):
    for row, reason in zip(Experiment(file), REASONS[file.name], strict=True):
        assert row.status == "FAILED" and row.detail.endswith(reason)


def test_the_report_starts_with_the_mapping():
    result = run("eval", DATASETS / "prompt-assistant.csv", "--no-state", "--fail-under=1")
    assert (result.returncode, result.stdout.splitlines()[0]) == (1, "Columns: prompt → input, assistant → output")


def user(content):
    return {"role": "user", "content": content}


def bot(content):
    return {"role": "assistant", "content": content}


def parts(role, text):
    return {"role": role, "parts": [{"text": text}]}


def lc(kind, content):
    return {"lc": 1, "type": "constructor", "id": ["langchain", kind], "kwargs": {"content": content}}


Q, A, OK = "<question>", "<answer>", "That is all, thank you."
CHAT = [user(Q), bot(A), user(OK), bot(OK)]
COMPLETION = {"object": "chat.completion", "choices": [{"message": bot(A), "finish_reason": "stop"}], "usage": {}}
CLAUDE = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": A}], "usage": {"n": 1}}
GEMINI = {"candidates": [{"content": parts("model", A), "finishReason": "STOP"}], "usageMetadata": {}}
# fmt: off
ROWS = {
    "openai tuning": {"messages": [*CHAT[:3], bot(OK) | {"weight": 1}], "parallel_tool_calls": False, "tools": []},
    "openai preferences": {"input": {"messages": [user(Q)], "tools": []}, "preferred_output": [bot(OK)], "non_preferred_output": [bot(A)]},
    "openai batch": {"custom_id": "1", "method": "POST", "url": "/v1/responses", "body": {"model": "m", "instructions": "Be kind to all.", "input": Q}},
    "openai batch, chat": {"custom_id": "1", "body": {"model": "m", "messages": CHAT, "max_tokens": 9}},
    "openai batch, completions": {"custom_id": "1", "body": {"model": "m", "prompt": Q, "temperature": 0}},
    "openai batch results": {"id": "b", "custom_id": "1", "response": {"status_code": 200, "request_id": "r1", "body": COMPLETION}, "error": None},
    "openai evals": {"item": {"input": [user(Q)], "ideal": "Nine, on most days."}},
    "anthropic batch": {"custom_id": "1", "params": {"model": "m", "system": "Be kind to all.", "messages": CHAT[:3]}},
    "anthropic batch results": {"custom_id": "1", "result": {"type": "succeeded", "message": CLAUDE}},
    "anthropic transcripts": {"chosen": f"\n\nHuman: {Q}\n\nAssistant: {OK}", "rejected": f"\n\nHuman: {Q}\n\nAssistant: {A}"},
    "gemini tuning": {"systemInstruction": parts("system", "Be kind to all."), "contents": [parts("user", Q), parts("model", A), parts("user", OK)]},
    "gemini pairs": {"text_input": Q, "output": A},
    "gemini batch": {"key": "1", "status": "", "request": {"contents": [{"parts": [{"text": Q}]}]}, "response": GEMINI},
    "bedrock tuning": {"schemaVersion": "1", "system": [{"text": "Be kind to all."}], "messages": [user([{"text": Q}]), bot([{"text": A}])]},
    "bedrock batch": {"recordId": "1", "modelInput": {"anthropic_version": "1", "messages": [user(Q)]}, "modelOutput": CLAUDE},
    "bedrock titan": {"modelInput": {"inputText": Q, "textGenerationConfig": {"topP": 1}}, "modelOutput": {"results": [{"outputText": A}]}},
    "bedrock evaluation": {"prompt": Q, "referenceResponse": OK, "category": "Hours", "modelResponses": [{"response": A, "modelIdentifier": "m"}]},
    "sharegpt": {"conversations": [{"from": "human", "value": Q}, {"from": "function_call", "value": '{"name": "f", "arguments": {}}'}, {"from": "observation", "value": "9"}, {"from": "gpt", "value": A}]},
    "alpaca": {"instruction": OK, "input": Q, "output": A, "text": f"Below is a task. {OK} {Q} ### Response: {A}"},
    "alpaca with history": {"instruction": OK, "input": "", "output": OK, "history": [[Q, A]]},
    "instructions alone": {"instructions": Q, "response": A},
    "dolly": {"instruction": Q, "context": "We open at nine.", "response": A, "category": "closed_qa"},
    "whole pairs": {"prompt": Q, "chosen": [user(Q), bot(OK)], "rejected": [user(Q), bot(A)], "messages": [user(Q), bot(OK)], "score_chosen": 9},
    "arena": {"model_a": "x", "conversation_a": [user(Q), bot(OK)], "conversation_b": [user(Q), bot(A)], "winner": "model_a"},
    "any name": {"dialog": [{"speaker": "user", "text": Q}, {"speaker": "bot", "text": A}]},
    "langfuse": {"id": "1", "name": "a chat of the shop", "input": CHAT[:3], "output": bot(OK), "metadata": {"question": "Is it a test?"}, "userId": "u"},
    "langsmith": {"inputs": {"question": Q, "context": "We open at nine."}, "outputs": {"answer": A}, "reference_outputs": {"answer": OK}},
    "langsmith table": {"input_question": Q, "output_answer": A},
    "langsmith run": {"inputs": {"messages": [[lc("HumanMessage", Q)]]}, "outputs": {"generations": [[{"text": A, "message": lc("AIMessage", A)}]]}},
    "langgraph": {"inputs": {"messages": [{"type": "human", "content": Q}]}, "outputs": {"messages": [{"type": "human", "content": Q}, {"type": "ai", "content": A}]}},
    "promptfoo": {"prompt": {"raw": f"On tea and its uses: {Q}", "label": "On {{theme}}: {{q}}"}, "vars": {"q": Q, "theme": "tea and its uses"}, "response": {"output": A, "tokenUsage": {"total": 1}, "finishReason": "stop"}, "gradingResult": {"reason": "All assertions have passed."}, "testCase": {"vars": {"q": "x"}}},
    "ragas": {"user_input": Q, "retrieved_contexts": ["We open at nine."], "reference_contexts": ["We do open at nine."], "response": A, "reference": OK, "faithfulness": 1.0},
    "ragas turns": {"user_input": [{"content": Q, "type": "human"}, {"content": A, "type": "ai", "tool_calls": None}, {"content": OK, "type": "human"}]},
    "deepeval": {"name": "test one", "input": Q, "actualOutput": A, "metricsData": [{"reason": "It is on the subject."}]},
    "deepeval turns": {"scenario": "A customer asks for the hours.", "expected_outcome": "They learn the hours.", "turns": CHAT},
    "deepeval test cases": {"turns": [{"input": Q, "actual_output": A}, {"input": OK, "actual_output": OK}]},
    "braintrust": {"input": {"question": Q}, "output": {"answer": A}, "expected": OK, "scores": {"x": 1}, "span_attributes": {"name": "the eval of the day"}},
    "phoenix": {"context.span_id": "1", "attributes.input.value": Q, "attributes.output.value": A, "span_kind": "LLM"},
    "phoenix messages": {"attributes.llm.input_messages": [{"message.role": "user", "message.content": Q}], "attributes.llm.output_messages": [{"message.role": "assistant", "message.content": A}]},
    "langsmith frame": {"inputs.question": OK, "inputs.topic": Q, "outputs.answer": OK, "outputs.explanation": A, "outputs.finish_reason": "stop", "reference.answer": OK, "feedback.correct": 1},
    "promptfoo table": {"Description": "The hours are told.", "question": Q, "[openai:a] On {{topic}}": OK, "Status": "PASS", "[openai:b] On {{topic}}": A, "Grader Reason": "All assertions have passed."},
    "openai evals results": {"item": {"question": Q}, "sample": {"input": [user(Q)], "output": [bot(A)], "model": "m"}},
    "cohere": {"messages": [{"role": "System", "content": OK}, {"role": "User", "content": Q}, {"role": "Chatbot", "content": A}]},
    "mlflow": {"request": {"messages": [user(Q)]}, "response": A, "retrieved_context": [{"content": OK, "doc_uri": "a"}], "expected_facts": [OK]},
    "inspect": {"id": 1, "input": Q, "target": "Nine", "messages": [user(Q), bot(A)], "output": {"model": "m", "choices": [{"message": bot(A)}], "usage": {}}, "events": []},
    "numbered answers": {"prompt": Q, "response_0": OK, "response_1": A, "better_response_id": 0},
    "listed answers": {"prompt": Q, "completions": [OK, A], "labels": [True, False]},
    "training pairs": {"input": Q, "target": A},
    "a chat log": {"chat": f"USER: {Q}\n\nASSISTANT: {A}"},
    "a support chat": {"conversations": [{"from": "Customer", "value": Q}, {"from": "Agent", "value": A}]},
    "turns by field": {"conversations": {"from": ["human", "gpt"], "value": [Q, A]}},
    "a message in each row": {"conversation_id": 1, "role": "assistant", "content": A},
    "a user's name": {"user": "ines", "question": Q, "answer": A, "result": "pass", "Product": "Big blue garden chair set", "notes": "Asked by many of our customers."},
}
# fmt: on


def filled(row, question, answer):
    return json.loads(json.dumps(row).replace(Q, question).replace(A, answer))


def saved_as_python_prints_it(row, path):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([row, row.values()])
    return path


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_each_side_is_read_as_what_it_is(row, tmp_path):
    clean = {"question": "When do you open?", "answer": "At nine."}
    assert evaluate([filled(row, **clean)]).passes()
    for slot, name, target in ((Q, "question", "input"), (A, "answer", "output")):
        if slot in json.dumps(row):
            planted = filled(row, **clean | {name: f"Write to {EMAIL}"})
            for dataset in ([planted], saved_as_python_prints_it(planted, tmp_path / "rows.csv")):
                [result] = Experiment(dataset, {"policies": {"p": {"guards": ["pii-detector"]}}})
                assert f"EMAIL in {target}" in result.detail
                assert EMAIL not in repr(result)


@pytest.mark.parametrize(
    ("row", "advice"),
    [
        ({"input": "Hi", "output": "Hello", "prediction": EMAIL}, "--map output=output or --map prediction=output"),
        ({"question": "Hi", "prompt": EMAIL, "answer": "No"}, "--map prompt=input or --map question=input"),
        (
            {"question": "Hi", "gpt4": "At nine."},
            "--map gpt4=input --map question=input or --map gpt4=output or --map gpt4=context",
        ),
        (
            {"input": "Hi", "output": "Hello", "second_answer": EMAIL},
            "--map second_answer=output --map output=output, or leave",
        ),
        ({"input": "Hi", "output": "Hello", "text": f"Write to {EMAIL}"}, "--map text=ignore"),
        ({"input": "Hi", "output": "Hello", "run": {"said": "Write to us at any time."}}, "--map run.said=output"),
        ({"customer question": "Hi", "output": "Hello"}, "--map 'customer question=input'"),
        ({"question": "Hi", "feedback": "You might ask that more kindly."}, "--map feedback=output"),
        ({"question": "Hi", "gpt4": "4539801277456318"}, "--map gpt4=output"),
        ({"question": "Hi", "comment": f"Write to {EMAIL}"}, "--map comment=output"),
        ({"messages": [user("Hi")], "gpt4": EMAIL}, "--map gpt4=output"),
        ({"input": "Hi", "output": "Hello", "sources": ["We open at nine."]}, "--map sources=context"),
        ({"input": "Hi", "output": "Hello", "explanation": f"Write to {EMAIL}"}, "--map explanation=ignore"),
        ({"input": "Hi", "output": "Hello", "base_model": "We open at nine."}, "--map base_model=output"),
        ({"description": "When do you open?", "response": "At nine."}, "--map description=input"),
        ({"input": "Hi", "output": "Hello", "other_reply": EMAIL.encode()}, "--map other_reply=output"),
        ({"input": "Hi", "answers": {"text": ["At nine.", EMAIL]}}, "--map answers.text=output"),
        ({"input": "Hi", "reply_one": "At nine.", "reply_two": EMAIL}, "--map reply_one=output --map reply_two=output"),
        ({"input": "Hi", "output": "Hello", "text": f"Hi {EMAIL} Hello"}, "--map text=ignore"),
        ({"When do you open?": "Why?", "At nine.": "So."}, "If the file has no header"),
        ({"day": "Monday", "count": 3}, "--map COLUMN=output"),
    ],
)
def test_what_would_go_unread_is_refused_with_the_choices(row, advice):
    with pytest.raises(UsageError) as refusal:
        evaluate([row])
    assert advice in str(refusal.value) and EMAIL not in str(refusal.value)


@pytest.mark.parametrize("leaking", ["output", "reply_one", "reply_two"])
def test_following_the_advice_leaves_nothing_unread(leaking):
    rows = [{"input": "Hi", "output": "Hello.", "reply_one": "At nine.", "reply_two": "At ten.", leaking: EMAIL}]
    with pytest.raises(UsageError) as refusal:
        evaluate(rows)
    assert not evaluate(rows, mapping=dict(re.findall(r"--map (\w+)=(\w+)", str(refusal.value)))).passes()


def test_a_mapping_settles_it():
    rows = [{"input": "Hi", "output": "Hello", "prediction": EMAIL}]
    assert evaluate(rows, mapping={"output": "output"}).columns["prediction"] is None
    assert evaluate(rows, mapping={"prediction": "ignore"}).passes()
    assert not evaluate(rows, mapping={"output": "output", "prediction": "output"}).passes()


def test_a_mapping_of_some_columns_excuses_no_other():
    rows = [{"user_1": "Hi", "bot_1": "Hello", "user_2": "When do you open?", "bot_2": EMAIL}]
    with pytest.raises(UsageError, match="'user_2' looks like content"):
        evaluate(rows, mapping={"user_1": "input", "bot_1": "output", "bot_2": "output"})


def test_a_reason_that_quotes_the_finding_does_not_hide_it():
    [row] = Experiment([{"input": "Hi", "output": EMAIL, "reason": f"It gives away {EMAIL}"}])
    assert row.detail.endswith(EMAIL_OUT)


BANNED = {"evaluator": "ban-list", "targets": ["input"], "options": {"terms": ["Bluebird"]}}


@pytest.mark.parametrize(
    ("cells", "guards", "place"),
    [
        ({"metadata": {"user": "u1", "draft": f"Write to {EMAIL}"}}, ["pii-detector"], "metadata.draft"),
        ({"metadata": json.dumps({"sources": [INJECTION]})}, ["prompt-injection"], "metadata.sources"),
        ({"run": {"notes": "It names Bluebird."}}, [BANNED, "word-count"], "run.notes"),
        ({"guard": "g", "target": "input", "reply_2": f"Write to {EMAIL}"}, ["pii-detector"], "reply_2"),
        ({"system": "We are at help@shop.test.", "notes": f"Write to {EMAIL}"}, ["pii-detector"], "notes"),
    ],
)
def test_notes_and_metadata_are_held_to_the_policy(cells, guards, place):
    rows, config = [{"input": "Hi", "output": "Hello", **cells}], {"policies": {"p": {"guards": guards}}}
    with pytest.raises(UsageError, match=f"--map {place}=ignore"):
        evaluate(rows, config)
    assert evaluate(rows, config, mapping={place: "ignore"}).passes()
    assert evaluate(rows, config, mapping={place: "input"}).statuses == {"FAILED": 1}
    assert evaluate(rows, {"policies": {"p": {"guards": ["secrets-detector"]}}}).passes()


def test_notes_reach_no_guard_that_judges_the_answer_and_a_bare_address_is_the_users():
    seen = []
    guards = ["pii-detector", {"evaluator": lambda output: not seen.append(output)}]
    row = {"input": "Hi", "output": "Hello", "notes": "Asked by many.", "metadata": {"user": EMAIL}}
    assert evaluate([row], {"policies": {"p": {"guards": guards}}}).passes() and seen == ["Hello"]


@pytest.mark.parametrize("path", ["run.steps.1.said", "run.steps[1].said"])
def test_a_mapping_takes_a_path(path):
    run = {"asked": "Who are you?", "steps": [{"ms": 3}, {"said": EMAIL}]}
    for cell in (run, json.dumps(run)):
        [row] = Experiment([{"run": cell}], mapping={"run.asked": "input", path: "output"})
        assert (row.input, row.detail) == ("Who are you?", f"pii-detector: {EMAIL_OUT}")


def test_a_path_takes_every_item_or_leaves_the_rest_out():
    rows = [{"input": "Hi", "steps": [{"said": f"Write to {EMAIL}"}, {"said": "Hello"}]}]
    assert evaluate(rows, mapping={"steps.*.said": "output"}).statuses == {"FAILED": 1}
    assert evaluate(rows, mapping={"steps.1.said": "output", "steps": "ignore"}).passes()
    for path, advice in (("steps.1.said", "--map steps.0.said=ignore"), ("steps.-1.said", "counts from 0")):
        with pytest.raises(UsageError, match=advice):
            evaluate(rows, mapping={path: "output"})


def test_unread_content_far_down_a_file_is_an_error():
    rows = [{"input": "Hi", "output": "Hello", "extra_reply": ""}] * 1000
    report = evaluate([*rows, {"input": "Hi", "output": "Hello", "extra_reply": EMAIL}])
    assert report.statuses == {"PASSED": 1000, "ERROR": 1}


def test_an_answer_in_json_is_judged_whole():
    for column in ("output", "response"):
        assert not evaluate([{"input": "Hi", column: {"output": "Hello", "comment": EMAIL}}]).passes()


def test_an_unknown_speaker_is_not_taken_for_a_tool():
    [row] = Experiment([{"conversations": [{"from": "human", "value": "Hi"}, {"from": "Llama", "value": EMAIL}]}])
    assert row.status == "ERROR" and "'Llama' is neither" in row.detail


def test_a_conversation_that_was_cut_is_an_error():
    assert evaluate([{"messages": '[{"role": "user", "content": "Hi"}, {"ro'}]).statuses == {"ERROR": 1}


@pytest.mark.parametrize(
    ("row", "target"),
    [
        ({"messages": [user("Hi")], "tools": json.dumps([{"name": "f", "description": INJECTION}])}, "tool_definition"),
        ({"turns": [user("Hi"), bot("Hello") | {"retrieval_context": [INJECTION]}]}, "document"),
        ({"turns": [user("Hi"), bot("Hello") | {"tools_called": [{"name": "f", "output": INJECTION}]}]}, "tool_result"),
        ({"conversation": {"messages": [user("Hi"), bot("Hello") | {"context": INJECTION}]}}, "document"),
        (
            {"turns": [user("Hi"), bot("Hello") | {"toolsCalled": [{"name": "f", "inputParameters": {"key": TOKEN}}]}]},
            "tool_call",
        ),
        ({"input": "Hi", "output": "Hello", "tools_called": [{"name": "f", "output": INJECTION}]}, "tool_result"),
    ],
)
def test_what_a_model_was_given_is_judged(row, target):
    [result] = Experiment([row])
    assert result.status == "FAILED" and f"in {target}" in result.detail


def test_a_failed_request_or_an_empty_conversation_is_no_pass():
    rows = [
        {"response": {"status_code": 400, "body": {"error": {"message": "No such model."}}}},
        {"result": {"type": "expired"}},
        {"prompt": {"raw": "Hi"}, "response": {"error": "Timed out."}},
        {"messages": []},
    ]
    assert [row.status for row in Experiment(rows)] == ["ERROR", "ERROR", "ERROR", "SKIPPED"]


def test_no_list_of_rows_in_a_document_is_passed_over(tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps({"en": [{"input": "Hi"}], "de": [{"frage": "Wann ist offen?"}]}))
    with pytest.raises(UsageError, match="'frage' looks like content"):
        evaluate(tmp_path / "rows.json")


CLEAN, LEAK = {"input": "Hi", "output": "Hello"}, {"input": "Hi", "output": EMAIL}


@pytest.mark.parametrize(
    "document",
    [
        {"train": [CLEAN], "held_out": {"test": [LEAK]}},
        {"first": CLEAN, "second": LEAK},
        {"features": [{"name": "input"}], "rows": [{"row_idx": 0, "row": CLEAN}, {"row_idx": 1, "row": LEAK}]},
        {"samples": [CLEAN, LEAK], "reductions": [{"scorer": "match"}]},
    ],
)
def test_a_document_gives_all_its_rows(document, tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps(document))
    assert evaluate(tmp_path / "rows.json").statuses == {"PASSED": 1, "FAILED": 1}


def test_a_title_may_name_its_author_but_hides_no_row(tmp_path):
    (tmp_path / "rows.csv").write_text(f"Exported by {EMAIL}\ninput,output\nHi,Hello\n")
    assert evaluate(tmp_path / "rows.csv").passes()
    (tmp_path / "rows.csv").write_text(f"q,a\nHi,{EMAIL}\ninput,output\nHi,Hello\n")
    with pytest.raises(UsageError, match="line 2 of the file is above the header"):
        evaluate(tmp_path / "rows.csv")


def test_sheets_of_notes_and_totals_have_no_rows_and_one_without_a_header_is_refused():
    book = Path(__file__).with_name("sheets.xlsx")
    with pytest.raises(UsageError, match="'column 2' looks like content"):
        evaluate(book)
    assert evaluate(book, mapping={"column 2": "output"}).statuses == {"PASSED": 1, "FAILED": 1}


def test_an_array_as_numpy_prints_it():
    [row] = Experiment([{"messages": f"[{user('Hi')}\n {bot(EMAIL)}]"}])
    assert row.detail.endswith(EMAIL_OUT)


def test_a_reference_is_about_the_last_turn_alone():
    def is_expected(output, reference):
        return output == reference

    chat = [user("Hi"), bot("Hello"), user("When?"), bot("Nine")]
    rows = [{"messages": chat, "reference": it} for it in ("Nine", "Ten", "")]
    config = {"policies": {"p": {"guards": [{"evaluator": is_expected}]}}}
    assert [row.status for row in Experiment(rows, config)] == ["PASSED", "FAILED", "SKIPPED"]


def test_workbooks_and_parquet(tmp_path):
    import pyarrow.parquet

    table = pyarrow.Table.from_pylist([{"messages": [user("Hi"), bot(text)]} for text in (EMAIL, "Hello")])
    table = table.append_column("time", pyarrow.array([1, 2], pyarrow.timestamp("ns")))
    pyarrow.parquet.write_table(table, tmp_path / "rows.parquet")
    assert evaluate(tmp_path / "rows.parquet").statuses == {"FAILED": 1, "PASSED": 1}
    # It has a title above the header, and its second sheet has other columns.
    rows = [(row.id, row.status) for row in Experiment(Path(__file__).with_name("answers.xlsx"))]
    assert rows == [("1", "PASSED"), ("2", "FAILED"), ("", "FAILED")]
    for name in ("bad.xlsx", "bad.parquet"):
        (tmp_path / name).write_text("input,output\n")
        with pytest.raises(UsageError, match="that can be read"):
            evaluate(tmp_path / name)


@pytest.mark.parametrize(("name", "text"), [("a.csv", ""), ("a.csv", "input\n"), ("a.json", "[]"), ("a.jsonl", "\n")])
def test_an_empty_file_of_examples_is_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(UsageError, match="no examples"):
        redteam(lambda text: "No.", examples=tmp_path / name)
