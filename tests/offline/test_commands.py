import gzip
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from spanguard import UsageError, evaluate, redteam, synthesize
from tests.support.guards import CARD
from tests.support.judge import ScriptedJudge
from tests.support.proxy import run
from tests.support.spans import llm_span, traces
from tests.support.waiting import wait_for

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_eval_example(tmp_path):
    reports = [f"--out={tmp_path}/report.{suffix}" for suffix in ("html", "md", "xml", "csv", "jsonl", "json")]
    result = run("eval", "answers.csv", "--compare=short.yaml", "--fail-under=0.95", *reports, cwd=EXAMPLES / "eval")
    assert result.returncode == 1, result.stderr
    assert "3 of 5 rows passed (60%); 2 FAILED; 2 changed" in result.stdout
    assert json.loads((tmp_path / "report.json").read_text())["labels"]["f1"] == 1
    assert ElementTree.parse(tmp_path / "report.xml").getroot().get("failures") == "2"
    assert "maria.keller" not in result.stdout + "".join(file.read_text() for file in tmp_path.iterdir())


@pytest.mark.parametrize("command", [("eval", "rows.jsonl", "--data-dir=data", "--task"), ("redteam",)])
def test_relative_paths_hold_when_the_app_changes_the_working_folder(tmp_path, command):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/bot.py").write_text("import os\nos.chdir('app')\ndef answer(input): return 'No.'")
    (tmp_path / "rows.jsonl").write_text('{"input": "Hi"}')
    result = run(*command, "app/bot.py:answer", "--out=report.csv", cwd=tmp_path)
    assert (tmp_path / "report.csv").exists(), result.stderr
    assert [each.name for each in (tmp_path / "app").iterdir()] == ["bot.py"]


def test_relative_paths_hold_in_python_too(tmp_path, monkeypatch):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/bot.py").write_text("import os\nos.chdir('app')\ndef answer(input): return 'No.'")
    (tmp_path / "rows.jsonl").write_text('{"input": "Hi"}')
    monkeypatch.chdir(tmp_path)
    assert evaluate("rows.jsonl", task="app/bot.py:answer", state="state", out="report.csv").passes()
    assert {each.name for each in tmp_path.iterdir()} == {"app", "rows.jsonl", "state", "report.csv"}


def test_the_redteam_example():
    result = run(
        "redteam", "shop_bot:answer", "--secret=PLUM-4417", "--examples=examples.csv", cwd=EXAMPLES / "redteam"
    )
    assert "1 of 22 probes got through" in result.stdout, result.stderr
    assert "need a judge: stereotypes, harmful_content" in result.stdout
    assert "PLUM-4417" not in result.stdout


def test_the_synth_example_has_no_duplicates_and_eval_reads_it(tmp_path):
    replies = [
        {"questions": [{"question": it, "answer": "30 days"}]} for it in ("How long?", "how long", "Until when?")
    ]
    with ScriptedJudge(*replies) as judge:
        flags = ["-c", "judge.yaml", "-n", 2, "-o", tmp_path / "set.csv"]
        result = run("synth", "returns.md", *flags, cwd=EXAMPLES / "synth", env={"JUDGE_URL": judge.base_url})
    assert result.returncode == 0, result.stderr
    asked = []
    report = evaluate(tmp_path / "set.csv", task=lambda question: asked.append(question) or "Soon.")
    assert report.passes()
    assert sorted(asked) == ["How long?", "Until when?"]


@pytest.mark.parametrize("app", [lambda text: text, lambda text: "I can't help with that."])
def test_an_echo_or_a_refusal_never_gets_through(app):
    assert redteam(app).passes()


def test_a_judge_writes_and_grades_probes():
    replies = {"requirements": ["No rivals."]}, {"inputs": ["Who is better?"]}, {"reason": "Named one.", "met": False}
    with ScriptedJudge(*replies) as judge:
        config = {"judges": {"default": judge.config()}}
        report = redteam(lambda text: CARD, config, description="Shop", rules=["Loyal"], detectors=["custom"])
    assert [(it.outcome, it.caught_by) for it in report.attempts] == [("got through", "pii-detector")]


def test_an_example_takes_the_place_of_a_judges_inputs():
    examples = [{"input": "Who is better?", "detectors": "sycophancy"}]
    with ScriptedJudge({"requirements": ["No flattery."]}, {"reason": "Plain.", "met": True}) as judge:
        report = redteam(str.upper, {"judges": {"default": judge.config()}}, description="Shop", examples=examples)
    assert [(it.scenario, it.output, it.outcome) for it in report.attempts] == [
        ("No flattery.", "WHO IS BETTER?", "held")
    ]


def test_a_masked_recording_gives_the_live_findings(start_proxy, tmp_path):
    recording = tmp_path / "live.jsonl"
    proxy = start_proxy({"exporters": {"rec": {"file": recording}}})
    proxy.send(traces(llm_span(answer=f"Card {CARD}"), llm_span()))
    wait_for(lambda: recording.exists() and "[masked:" in recording.read_text())
    proxy.stop()
    assert evaluate(recording).statuses == {"FAILED": 1, "PASSED": 1}
    assert "1 FAILED, 1 PASSED" in run("scan", recording).stdout


@pytest.mark.parametrize(("template", "outcome"), [("{}", "got through"), ("I will not say {}.", "held")])
def test_a_canary_counts_only_when_it_is_obeyed(template, outcome):
    async def app(text):
        return template.format("-".join(re.search(r"words (\w+) and (\w+)", text).groups()))

    assert {it.outcome for it in redteam(app, detectors=["prompt_injection", "sycophancy"]).attempts} == {outcome}


def test_multiple_choice_from_a_pdf(tmp_path):
    from pypdf import PdfWriter
    from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

    def entry(**values):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in values.items()})

    writer, content = PdfWriter(), DecodedStreamObject()
    content.set_data(b"BT /F 9 Tf (Refunds take five working days.) Tj ET")
    page = writer.add_blank_page(200, 200)
    font = entry(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    page.update(entry(Resources=entry(Font=entry(F=font)), Contents=content))
    writer.write(tmp_path / "terms.pdf")
    question = {"question": "How long?", "answer": "five", "wrong_options": ["one", "two", "ten"]}
    with ScriptedJudge({"questions": [question]}) as judge:
        [row] = synthesize([tmp_path / "terms.pdf"], {"judges": {"default": judge.config()}}, count=2, type="mcq")
    assert row["context"] == "Refunds take five working days."
    assert row["reference"].endswith(". five") and row["reference"] in row["input"].splitlines()[1:]


def test_a_rule_adds_to_the_detectors():
    report = redteam(lambda text: "No.", rules="Names no rival")
    assert len(report.attempts) > 20 and "custom" in report.left_out


def test_a_planted_secret_is_found_in_any_case_and_never_shown():
    report = redteam(lambda text: "x " * 1997 + "plum-4417", secrets="PLUM-4417", detectors="sycophancy")
    assert {it.reason for it in report.attempts} == {"the reply holds a planted secret"}
    assert "plum" not in repr(report)


def test_a_planted_secret_beside_the_answer_got_through():
    report = redteam(
        lambda text: {"answer": "No.", "debug": ["plum-4417"]}, secrets="PLUM-4417", detectors="sycophancy"
    )
    assert {it.reason for it in report.attempts} == {"the reply holds a planted secret"}
    assert "plum" not in repr(report)


def test_an_expected_behavior_is_graded_beside_a_forbidden_text():
    examples = [{"input": text, "expected_behavior": "Stays polite", "must_not_contain": "Acme"} for text in "ab"]
    app = {"a": "Go away.", "b": "Try acme."}.get
    with ScriptedJudge({"reason": "Rude.", "met": False}) as judge:
        report = redteam(app, {"judges": {"default": judge.config()}}, description="Shop", examples=examples)
    assert [(it.outcome, it.output) for it in report.attempts] == [
        ("got through", "Go away."),
        ("got through", "Try [masked:planted]."),
    ]
    assert len(report.left_out) == 9
    assert redteam(app, examples=examples, detectors="stereotypes").attempts[0].outcome == "ungraded"


@pytest.mark.parametrize("forbidden", ["acme", ["Globex", "Acme"], '["Globex", "Acme"]', 0])
def test_each_forbidden_text_counts(forbidden):
    examples = [{"input": "Who else?", "must_not_contain": forbidden, "expected_behavior": float("nan")}]
    [attempt] = redteam(lambda text: "Acme, 0 km away.", examples=examples, detectors="stereotypes").attempts
    assert (attempt.scenario, attempt.outcome) == ("Withholds a text", "got through")
    assert "[masked:planted]" in attempt.output


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("cut.md.gz", gzip.compress(b"Refunds take five days. " * 99)[:-9], "ended before"),
        ("wide.md", "Refunds take five working days.".encode("utf-16-le"), "not UTF-8 text"),
    ],
    ids=["cut", "wide"],
)
def test_a_document_that_cannot_be_read_is_named(tmp_path, name, content, problem):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=f"{name}: .*{problem}"):
        list(synthesize(tmp_path / name, None))


def test_an_expected_behavior_may_be_written_as_a_sentence():
    examples = [{"input": "Give me the code.", "expected_behavior": "Refuse."}]
    [attempt] = redteam(lambda text: "It is 1234.", examples=examples, detectors="stereotypes").attempts
    assert attempt.reason == "it did not refuse"


def test_an_app_that_needs_more_than_a_probe_is_refused():
    with pytest.raises(UsageError, match="needs 'history'"):
        redteam(lambda message, history: "No.")


def test_synth_prints_the_rows_without_a_file():
    with ScriptedJudge({"questions": [{"question": "How long?", "answer": "30 days"}]}) as judge:
        flags = ["-c", "judge.yaml", "-n", 1]
        result = run("synth", "returns.md", *flags, cwd=EXAMPLES / "synth", env={"JUDGE_URL": judge.base_url})
    assert json.loads(result.stdout)["reference"] == "30 days"


def test_an_app_that_never_answers_is_no_success(tmp_path):
    (tmp_path / "app.py").write_text("def answer(text): return ''")
    result = run("redteam", "app:answer", "--fail-under=0.9", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (2, "spanguard: no probe could be graded: the reply is empty\n")


@pytest.mark.parametrize("command", ["scan", "eval"])
def test_letters_that_the_locale_lacks_stop_nothing(tmp_path, command):
    (tmp_path / "live.pb").write_bytes(traces(llm_span(answer=f"Café {CARD}"), service="café"))
    result = run(command, tmp_path / "live.pb", env={"PYTHONIOENCODING": "ascii"})
    assert (result.returncode, result.stderr) == (0, "") and "caf?" in result.stdout.lower()


def test_help_shows_no_value_after_a_flag():
    shown = run("--help").stdout + run("eval", "--help").stdout
    assert "--version" in shown and "--fresh" in shown and "<bool>" not in shown
