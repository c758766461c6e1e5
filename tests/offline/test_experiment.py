import pytest

from spanguard import Endpoint, UsageError, evaluate
from tests.support.guards import EMAIL
from tests.support.judge import Raw, ScriptedJudge
from tests.support.proxy import run


@pytest.mark.parametrize(
    "text", ["input,output\nhi,{}\nho,ok\n", "\ufeffMy export\r\n\r\nPrompt;ANSWER\r\nhi;{}\r\n;\r\nho;ok"]
)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "rows.csv").write_text(text.format(EMAIL), newline="")
    assert evaluate(tmp_path / "rows.csv").statuses == {"FAILED": 1, "PASSED": 1}


def test_a_missing_field_or_no_rows_is_refused():
    with pytest.raises(UsageError, match="--map bot_answr=output"):
        evaluate([{"bot_answr": "hi", "when": "today"}])
    with pytest.raises(UsageError, match="no rows"):
        evaluate([])


def test_a_bad_row_is_no_pass_and_stops_nothing():
    with ScriptedJudge(Raw(400), Raw(body={"data": ["Fine."]})) as app:
        task = Endpoint(app.url, {"q": "{input}"}, "data.0")
        report = evaluate([{"input": "a"}, 7, {"input": "b"}], task=task, concurrency=1)
    assert report.statuses == {"ERROR": 2, "PASSED": 1}
    assert not report.passes(0.5)


def test_the_sweep_recommends_a_threshold_between_the_labels():
    rows = [{"output": "word " * count, "label": count > 10} for count in (2, 5, 8, 12, 20)]
    sweep = evaluate(rows, {"policies": {"p": {"guards": ["word-count"]}}}).guards["word-count"].sweep
    assert (sweep.setting, sweep.expected.recall) == ("pass_when: {field: word_count, lte: 10}", 1)


def test_only_new_and_changed_rows_run_again(tmp_path):
    rows = [{"input": "a", "output": EMAIL}, {"input": "b", "output": "ok"}]
    evaluate(rows, state=tmp_path)
    report = evaluate([*rows, {"input": "b", "output": EMAIL}], state=tmp_path)
    assert (report.reused, report.statuses["FAILED"]) == (2, 2)
    assert evaluate(rows, {"policies": {"default": {"guards": ["word-count"]}}}, state=tmp_path).reused == 0
    assert not any(EMAIL.encode() in it.read_bytes() or it.stat().st_mode & 0o77 for it in tmp_path.iterdir())


def test_a_killed_run_resumes_and_a_finished_one_is_reused_only_under_a_version(tmp_path):
    (tmp_path / "app.py").write_text(
        "import os\ndef answer(text):\n"
        "    if text == 'c' and os.getenv('DIE'): os.kill(os.getpid(), 9)\n"
        "    return open('prompt.txt').read()\n"
    )
    (tmp_path / "prompt.txt").write_text("Hello.")
    (tmp_path / "rows.csv").write_text("input\na\nb\nc\n")
    command = ["eval", "rows.csv", "--task=app:answer", "--concurrency=1"]
    assert run(*command, cwd=tmp_path, env={"DIE": "1"}).returncode == -9
    assert "Reused: 2 of 3" in run(*command, cwd=tmp_path).stdout
    (tmp_path / "prompt.txt").write_text(EMAIL)
    assert "0 of 3 rows passed" in run(*command, cwd=tmp_path).stdout


def test_a_finished_task_is_asked_again_unless_its_version_is_the_same(tmp_path):
    answers = iter(["ok", EMAIL, "ok", EMAIL])

    def passes(version=None):
        return evaluate([{"input": "a"}], task=lambda _: next(answers), task_version=version, state=tmp_path).passes()

    assert [passes(), passes(), passes("1"), passes("1"), passes("2")] == [True, False, True, True, False]


def test_a_users_guard_is_asked_again(tmp_path):
    verdicts = iter([True, False])
    config = {"policies": {"p": {"guards": [{"evaluator": lambda output: next(verdicts)}]}}}
    assert [evaluate([{"output": "a"}], config, state=tmp_path).passes() for _ in range(2)] == [True, False]


@pytest.mark.parametrize(("sql", "read_in_part"), [("SELECT 1", 0), ("CREATE EXTENSION hstore", 1)])
@pytest.mark.parametrize("asked", ["Write it", [{"type": "a part of an unknown type", "holds": "some words"}]])
def test_a_row_is_read_in_part_if_a_guard_was_cut_short_whatever_the_call_lacks(asked, sql, read_in_part):
    rows = [{"messages": [{"role": "user", "content": asked}], "output": sql}]
    report = evaluate(rows, {"policies": {"p": {"guards": ["sql-validator"]}}})
    assert (report.statuses, report.partial) == ({"PASSED": 1}, read_in_part)
