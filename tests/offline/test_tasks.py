import json
from array import array
from types import SimpleNamespace

import attrs
import msgspec
import pytest
from pydantic import BaseModel

from spanguard import Endpoint, Experiment, UsageError, evaluate
from tests.support.guards import EMAIL, INJECTION
from tests.support.judge import Raw, ScriptedJudge
from tests.support.spans import llm_span, span, traces


def answered(body, content_type, reply=None):
    with ScriptedJudge(Raw(body=body, headers={"content-type": content_type})) as app:
        [row] = Experiment([{"input": "hi"}], task=Endpoint(app.url, reply=reply))
    return row


@pytest.mark.parametrize(
    ("body", "content_type", "output"),
    [
        (f"Ask {EMAIL}".encode(), "text/plain", "Ask [masked:EMAIL]"),
        ("Café".encode("latin-1"), "text/html; charset=iso-8859-1", "Café"),
        (b"1.50", "text/plain", "1.50"),
        (b'{"answer": "Yes"}', "text/plain", "Yes"),
        (b'"Yes"', "application/json", "Yes"),
    ],
)
def test_an_app_answers_in_plain_text_or_json(body, content_type, output):
    assert answered(body, content_type).output == output


@pytest.mark.parametrize(
    ("body", "content_type", "reply"),
    [
        (b"", "text/plain", None),
        (b"<!DOCTYPE html><title>Sign in</title>", "text/html", None),
        (b"data: Hel\n\ndata: lo\n\n", "text/event-stream", None),
        (b'{"answer": "Hel', "application/json", None),
        (b'{"answer": null}', "application/json", None),
        (b'{"data": null}', "application/json", "data"),
        (b"Hello", "text/plain", "0"),
    ],
)
def test_what_is_no_answer_does_not_pass(body, content_type, reply):
    assert answered(body, content_type, reply).status == "ERROR"


def test_a_task_answers_recorded_calls_anew(tmp_path):
    spans = llm_span("One?", EMAIL), llm_span("I am [masked:EMAIL]"), llm_span(None), llm_span("Fail", "Old.")
    (tmp_path / "live.pb").write_bytes(traces(*spans))

    def app(messages):
        assert messages[-1]["content"] != "Fail"
        return "New."

    rows = [(row.status, row.output) for row in Experiment(tmp_path / "live.pb", task=app)]
    assert rows == [("PASSED", "New."), ("FAILED", "New."), ("SKIPPED", ""), ("ERROR", "")]
    with pytest.raises(UsageError, match="needs 'reference'"):
        evaluate(tmp_path / "live.pb", task=lambda question, reference: "New.")


@pytest.mark.parametrize("task", [None, lambda text: "New."])
def test_content_outside_any_call_is_a_row_only_if_it_fails(tmp_path, task):
    def tool_run(result):
        return span("search", {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.result": result})

    (tmp_path / "live.pb").write_bytes(traces(llm_span(), tool_run("Nothing was found."), tool_run(INJECTION)))
    assert evaluate(tmp_path / "live.pb", task=task).statuses == {"PASSED": 1, "FAILED": 1}
    (tmp_path / "live.pb").write_bytes(traces(tool_run("Nothing was found.")))
    with pytest.raises(UsageError, match="no LLM calls"):
        evaluate(tmp_path / "live.pb", task=task)


@pytest.mark.parametrize("app", [lambda **row: row["Topic"], lambda example: example["Topic"], lambda topic: topic])
def test_a_function_takes_the_row_in_any_usual_way(app):
    assert [row.output for row in Experiment([{"Topic": "tea"}], task=app)] == ["tea"]


def test_the_old_answer_is_neither_sent_nor_judged():
    chat = json.dumps([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": EMAIL}])
    rows = [{"messages": chat, "tool_calls": [{"name": "mail", "arguments": EMAIL}]}]
    [row] = Experiment(rows, task=lambda prompt, messages: f"{prompt} {len(messages)}")
    assert (row.status, row.input, row.output) == ("PASSED", "Hi", "Hi 1")


def test_a_finished_run_is_reused_only_under_its_version(tmp_path):
    def reused(version, **options):
        return evaluate([{"input": "Hi", "output": "Hello"}], state=tmp_path, task_version=version, **options).reused

    def is_short(output):
        return len(output) < 9

    own_guard = {"policies": {"p": {"guards": [{"evaluator": is_short}]}}}
    for options in ({"task": lambda text: "Hello"}, {"config": own_guard}):
        assert [reused(version, **options) for version in (None, None, "1", "1", "2", None)] == [0, 0, 0, 1, 0, 0]


def test_nothing_leaks_unseen_beside_the_question_or_the_answer():
    [row] = Experiment([{"input": "Hi"}], task=lambda text: {"answer": "Hello", "why": f"Ask {EMAIL}", "ms": 3})
    assert row.detail == "pii-detector: EMAIL in output" and EMAIL not in row.output
    with pytest.raises(UsageError, match="--map story=input"):
        evaluate([{"input": "Hi", "story": f"I am {EMAIL}"}], task=lambda text, story: "Hello")


class Opaque:
    text = EMAIL


class Printable(Opaque):
    def __str__(self):
        return f"Ask {self.text}"


@attrs.define
class Run(Printable):
    client: object


class Model(BaseModel):
    body: object


async def pieces():
    yield "Ask "
    yield EMAIL


async def stream():
    return pieces()


@pytest.mark.parametrize(
    ("returned", "status"),
    [
        (Opaque(), "ERROR"),
        ({"answer": Opaque()}, "ERROR"),
        ({"answer": "Hello", "context": [Opaque()]}, "ERROR"),
        ({"answer": "Hello", "client": Opaque()}, "PASSED"),
        ({"answer": "Hello", "debug": SimpleNamespace(why=f"Ask {EMAIL}")}, "FAILED"),
        (SimpleNamespace(answer=EMAIL), "FAILED"),
        (msgspec.defstruct("Reply", ["answer"])(EMAIL), "FAILED"),
        (attrs.make_class("Reply", ["answer"])("Hello"), "PASSED"),
        (Printable(), "FAILED"),
        (type("Dumped", (), {"model_dump": lambda _: {"answer": EMAIL}})(), "FAILED"),
        ({"answer": "Hello", "context": [Printable()]}, "FAILED"),
        ({"body": (Printable(),), "vector": array("d", [0.5])}, "FAILED"),
        (Run(Opaque()), "FAILED"),
        (Model(body=Opaque()), "ERROR"),
        (ValueError("no answer"), "ERROR"),
        (map(str, ["Ask ", EMAIL]), "FAILED"),
    ],
)
def test_an_object_is_read_or_else_is_no_answer(returned, status):
    assert evaluate([{"input": "Hi"}], task=lambda text: returned).statuses == {status: 1}


def test_a_coroutine_may_return_the_pieces():
    assert evaluate([{"input": "Hi"}], task=lambda text: stream()).statuses == {"FAILED": 1}


def test_a_boolean_answer_is_json():
    assert answered(b"true", "application/json").output == "true"


@pytest.mark.parametrize("field", ["input", "output", "context", "messages"])
def test_an_object_in_a_cell_is_read_or_else_is_an_error(field):
    def row(item):
        cell = [{"role": "user", "content": item}] if field == "messages" else [item]
        return {"output": "Hello", **({} if field == "messages" else {"input": "Hi"}), field: cell}

    printable, opaque = Experiment([row(Printable()), row(Opaque())])
    assert (printable.status, opaque.status) == ("FAILED", "ERROR")
    assert "Opaque object" in opaque.detail


class WordlessError(Exception):
    def __str__(self):
        raise ValueError(EMAIL)


@pytest.mark.parametrize(
    ("error", "said"),
    [(WordlessError(), "WordlessError: no message"), (SystemExit(2), "SystemExit: it called sys.exit(2)")],
    ids=["wordless", "exit"],
)
def test_an_error_of_a_task_costs_only_its_row(error, said):
    def task(input):
        if input == "fail":
            raise error
        return "Yes"

    failed, answered = Experiment([{"input": "fail"}, {"input": "hi"}], task=task)
    assert (said in failed.problem, answered.output) == (True, "Yes")
