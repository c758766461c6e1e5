import csv
import json
from xml.etree import ElementTree

import pytest

from spanguard import evaluate
from spanguard.evaluators.base import Evaluation, Match, OpenResult, Scanner
from tests.support.console import ATTACK, CARD, EMAIL, Console, call


def test_users_text_stays_text(tmp_path):
    hostile = "=1+1 <script>x</script> | [a](b) `\x1b[2J\x00\ud800"
    files = {suffix: tmp_path / f"report.{suffix}" for suffix in ("html", "md", "xml", "csv", "jsonl")}
    evaluate([{"id": hostile, "input": hostile, "output": EMAIL}], out=files.values())
    assert "<script>" not in files["html"].read_text()
    assert "`` =1+1 <script>x</script> ¦ [a](b) `⟨U+001B⟩" in files["md"].read_text()
    assert "<script>" in ElementTree.parse(files["xml"]).find(".//failure").text
    [row] = csv.DictReader(files["csv"].read_text("utf-8-sig").splitlines())
    assert (row["input"][:5], row["output"]) == ("'=1+1", "[masked:EMAIL]")


def test_only_an_id_that_a_spreadsheet_would_change_is_marked_as_text(tmp_path):
    kept, marked = ["0", "17", "case-007", "1.2.3"], ["007", "1e5", "1.10", "12345678901234567890"]
    evaluate([{"id": name, "input": "Hi"} for name in kept + marked], out=tmp_path / "report.csv")
    rows = csv.DictReader((tmp_path / "report.csv").read_text("utf-8-sig").splitlines())
    assert [row["id"] for row in rows] == kept + [f"'{name}" for name in marked]


def test_ids_and_texts_of_a_csv_report_are_read_back_as_they_were(tmp_path):
    texts = ["007", "'007", "''1.10", "'tis", "=1", "'=1", "'", "-x"]
    evaluate([{"id": text, "input": text} for text in texts], out=tmp_path / "report.csv")
    evaluate(tmp_path / "report.csv", out=tmp_path / "again.jsonl")
    rows = map(json.loads, (tmp_path / "again.jsonl").read_text().splitlines())
    assert [(row["id"], row["input"]) for row in rows] == [(text, text) for text in texts]


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_the_consoles_export_gives_each_guards_precision(tmp_path, suffix):
    with Console(tmp_path / "data") as console:
        console.see(call(answer=f"- {EMAIL}"), call(CARD), call(documents=[ATTACK]))
        for finding in console.findings():
            mark = "false_alarm" if finding["type"] == "EMAIL" else "confirmed"
            console.client.post(f"/api/v1/findings/{finding['id']}/mark", json={"mark": mark}).raise_for_status()
        (tmp_path / f"marked.{suffix}").write_bytes(console.client.get(f"/api/v1/dataset.{suffix}").content)
    guards = evaluate(tmp_path / f"marked.{suffix}").guards
    precisions = {name: guard.labels.precision for name, guard in guards.items() if guard.labels}
    assert precisions == {"pii-detector": 0.5, "prompt-injection": 1}


def test_what_a_list_or_a_pattern_matches_is_in_no_report_and_no_state(tmp_path):
    def config(evaluator, **options):
        return {"policies": {"p": {"guards": [{"evaluator": evaluator, "targets": ["output"], "options": options}]}}}

    orders = " ".join(f"ORD-{number}" for number in range(700, 730))
    rows = [{"input": "And Bluebird?", "output": f"Bluebird, BLUEBIRD and Q, {EMAIL}: {orders}"}]
    banned = config("ban-list", terms=["bluebird", "q", EMAIL.partition("@")[0]])
    pattern = config("regex-validator", regex=r"ORD-\d+", should_match=False)
    out = [tmp_path / f"report.{suffix}" for suffix in ("html", "md", "xml", "csv", "jsonl")]
    [row] = evaluate(rows, banned, compare=pattern, out=out, state=tmp_path).failures
    assert row.output.startswith("[masked:banned_term], [masked:banned_term] and [masked:banned_term], [masked:")
    written = b"".join(file.read_bytes() for file in tmp_path.iterdir()).lower()
    assert not [value for value in ("bluebird", "ord-7", EMAIL.partition("@")[2]) if value.encode() in written]


def quoting_failure(input):
    raise LookupError(input)


@pytest.mark.parametrize("task", [None, quoting_failure])
def test_a_matched_value_is_hidden_in_a_rows_id_and_where_the_task_failed(tmp_path, task):
    options = {"regex": r"ORD-\d+", "should_match": False}
    guards = [{"evaluator": "regex-validator", "targets": ["input"], "options": options}, "secrets-detector"]
    rows = [{"id": "ORD-7001", "input": "Where is ORD-7001?"}, {"id": "Xk9mQ2vLp7z", "input": "password: Xk9mQ2vLp7z"}]
    out = [tmp_path / f"report.{suffix}" for suffix in ("html", "md", "xml", "csv", "jsonl")]
    for _ in ("graded", "reused"):
        report = evaluate(rows, {"policies": {"p": {"guards": guards}}}, task=task, out=out, state=tmp_path)
        assert [row.id for row in report.failures] == ["[masked:regex_match]", "[masked:password]"]
        written = b"".join(file.read_bytes() for file in tmp_path.iterdir())
        assert not [row["id"] for row in rows if row["id"].encode() in written]


class Names(Scanner):
    conceals = True
    targets = ("input",)

    def scan(self, passage, interaction):
        if "down" in passage.text:
            raise ConnectionError("the service is away")
        return [Match(passage, 0, len("Quillon"), "name")]

    def conclude(self, matches):
        return Evaluation(OpenResult(**{"pass": not matches}), matches=matches)


@pytest.mark.parametrize(("task", "shown"), [(None, "[masked:name] is up"), (quoting_failure, "[masked]")])
def test_a_row_is_not_quoted_if_a_slow_guard_that_conceals_has_not_read_it(tmp_path, task, shown):
    rows = [{"input": "Quillon is up"}, {"input": "Quillon is down"}]
    out = [tmp_path / f"report.{suffix}" for suffix in ("html", "md", "xml", "csv", "jsonl")]
    report = evaluate(rows, {"policies": {"p": {"guards": [{"evaluator": Names}]}}}, task=task, out=out, state=tmp_path)
    assert [row.input for row in report.failures] == [shown, "[masked]"]
    assert b"Quillon" not in b"".join(file.read_bytes() for file in tmp_path.iterdir())


def test_what_the_compared_config_matches_in_one_answer_is_hidden_in_another():
    row = {"input": "Hi", "response_1": "Try Xk9mQ2vLp7z", "response_2": "password: Xk9mQ2vLp7z"}
    lenient = {"policies": {"p": {"guards": ["prompt-injection"]}}}
    [changed] = evaluate([row], lenient, compare={}).changed
    assert changed.output == "Try [masked:password]"
