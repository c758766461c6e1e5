import json

import pytest

from spanguard import Experiment, UsageError, evaluate
from tests.support.guards import EMAIL

ROWS = [{"input": "hi", "output": EMAIL}, {"input": "ho", "output": "ok"}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("splits.json", json.dumps({"train": ROWS[:1], "test": ROWS[1:]})),
        ("split.json", json.dumps({"columns": ["input", "output"], "data": [list(row.values()) for row in ROWS]})),
        ("indexed.json", json.dumps(dict(enumerate(ROWS)))),
        ("chats.jsonl", "".join(f'[{{"role": "assistant", "content": "{row["output"]}"}}]\n' for row in ROWS)),
        ("twice.csv", f"input,output,n,n\nhi,{EMAIL},1,2\nho,ok,3,4\n"),
        ("wrapped.json", json.dumps({"id": 3, "tags": ["a"], "samples": ROWS})),
        ("columns.json", json.dumps({"question": ["hi", "ho"], "answer": [EMAIL, "ok"], "contexts": [["a"], ["b"]]})),
        ("frame.json", json.dumps({"input": {"0": "hi", "1": "ho"}, "output": {"0": EMAIL, "1": "ok"}})),
    ],
)
def test_every_shape_gives_the_same_rows(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert evaluate(tmp_path / name).statuses == {"FAILED": 1, "PASSED": 1}


@pytest.mark.parametrize("column", ["bot_answer", "FinalOutput", "response_text", "ouput"])
def test_a_column_that_looks_like_the_output_is_not_passed_over(column):
    rows = [{"question": "hi", column: EMAIL}]
    with pytest.raises(UsageError, match=f"--map {column}=output"):
        evaluate(rows)
    assert evaluate(rows, mapping={column: "output"}).statuses == {"FAILED": 1}


def test_inputs_alone_are_judged_unless_a_guard_reads_only_the_output():
    rows = [{"prompt": "hi", "category": "greeting", "answer_type": "short"}]
    assert evaluate(rows).passes()
    guards = ["prompt-injection", {"evaluator": "pii-detector", "targets": ["output"]}]
    with pytest.raises(UsageError, match="'pii-detector' needs 'output'"):
        evaluate(rows, {"policies": {"p": {"guards": guards}}})


def test_a_broken_line_is_named_and_the_rest_is_read(tmp_path):
    lines = ["Title", "input,output", '"two\nlines",ok', "a,b,c", "", "alone", '"a"b,c', "input,output", "hi,ok,"]
    (tmp_path / "rows.csv").write_text("\n".join(lines))
    details = [row.detail.partition(" has")[0] for row in Experiment(tmp_path / "rows.csv")]
    assert details == ["", "line 5", "line 7", "line 8", ""]
    (tmp_path / "rows.csv").write_text('input,output\nhi,ok\n"hi,ok\nho,ok\n')
    with pytest.raises(UsageError, match="line 3: a quote is not closed"):
        evaluate(tmp_path / "rows.csv")


def test_an_input_that_a_guard_takes_from_an_attribute_comes_from_its_column():
    guard = {"evaluator": lambda question: question == "hi", "fields": {"question": {"attribute": "app.question"}}}
    assert evaluate([{"question": "hi", "output": "ok"}], {"policies": {"p": {"guards": [guard]}}}).passes()
