"""The unmodified traceloop-sdk's datasets and experiments against a running proxy."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from tests.support.guards import EMAIL, TOKEN
from tests.support.judge import ScriptedJudge
from tests.support.proxy import Proxy, environment, run

NO_NAMES = {"name": "no-names", "evaluator": "ban-list", "options": {"terms": ["Voldemort"]}}
CONFIG = {"api": {"token": "made-up", "evaluators": [NO_NAMES]}}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """Everything is looked at after the proxy was killed and started again."""
    folder = tmp_path_factory.mktemp("experiments")
    (folder / "rows.csv").write_text("Question,Topic\nWhen do you open?,=1+1\nIs there a café?,food\n")
    with (
        ScriptedJudge(json.dumps({"reason": "Fine.", "score": 1})) as judge,
        Proxy(folder, CONFIG | {"judges": {"default": judge.config(max_input_chars=1000)}}) as proxy,
    ):
        app = [sys.executable, Path(__file__).with_name("traceloop_experiment.py"), proxy.http_url, "rows.csv", EMAIL]
        env = environment({"TRACELOOP_TELEMETRY": "false", "GITHUB_ACTIONS": ""})
        done = subprocess.run(app, cwd=folder, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        proxy.kill()
        proxy.start()
        with (
            httpx.Client(base_url=f"{proxy.http_url}/v2", headers={"authorization": "Bearer made-up"}) as api,
            httpx.Client(base_url=proxy.console_url) as console,
        ):
            yield SimpleNamespace(**json.loads(done.stdout.splitlines()[-1]), proxy=proxy, api=api, console=console)


def test_a_draft_changes_and_a_version_does_not(ran):
    assert ran.draft == [
        {"question": "When do you open?", "topic": "=1+1", "level": 1},
        {"question": "Is there a café?", "topic": "food"},
        {"question": "Who is in charge?", "level": 2},
    ]
    assert (ran.versions, ran.all) == (["v1", "v2"], [["support", "Support", "v2"]])
    assert ran.csv.splitlines()[:3] == [
        '"Question","Topic","Difficulty"',
        '"When do you open?","\'=1+1","1"',
        '"Is there a café?","food",""',
    ]
    header, *rows = map(json.loads, ran.api.get("/datasets/support/versions/v1/jsonl").text.splitlines())
    assert (header["format"], rows) == (1, ran.draft)
    assert [it.name for it in (ran.proxy.data_dir / "datasets").iterdir()] == ["support"]


def test_eval_reads_a_published_version(ran):
    flags = ["--data-dir", ran.proxy.data_dir, "--no-state", "--fail-under=1"]
    first, second, third = (run("eval", f"support@{version}", *flags) for version in ("v1", "v2", "v3"))
    assert "3 of 3 rows passed" in first.stdout, first.stderr
    assert "Dataset: support@v1" in first.stdout
    assert second.returncode == 1 and "EMAIL in input" in second.stdout
    assert third.returncode == 2 and "no published version" in third.stderr


def test_the_sdk_gets_our_evaluators_results(ran):
    assert ran.old["evaluations"]["At nine."]["pii-detector"]["has_pii"] is False
    assert ran.old["evaluations"]["Ask Voldemort."]["no-names"]["pass"] is False
    assert ran.new["evaluations"][f"<b>Write</b> to {EMAIL}"]["default"]["pass"] is False


def test_a_row_without_a_result_does_not_pass(ran):
    assert len(ran.new["errors"]) == 1
    assert [row["status"] for row in csv.DictReader(io.StringIO(ran.new["csv"]))] == ["FAILED", "ERROR", "PASSED"]
    assert ran.typo["statuses"]["ERROR"] == 3 and "no evaluator or guard" in ran.typo["results"][0]["detail"]


def test_exports_and_pages_hide_what_was_matched(ran):
    old, new = ran.old["json"]["run_id"], ran.new["json"]["run_id"]
    assert ran.old["json"]["metadata"] == {"aux": {"app": "old"}}
    formats = ("csv", "json", "jsonl", "html", "md", "xml")
    shown = [ran.api.get(f"/experiments/hours/runs/{id}/export/{it}") for id in (old, new) for it in formats]
    pages = [f"/experiments/{old}", f"/experiments/{new}", f"/experiments/compare?old={old}&new={new}"]
    shown += [ran.console.get(prefix + page) for page in pages for prefix in ("", "/api/v1")]
    for response in shown:
        assert "masked" in response.raise_for_status().text
        assert EMAIL not in response.text and "Voldemort" not in response.text
        assert "<b>Write" not in response.text or "html" not in response.headers["content-type"]


def test_the_console_lists_runs_and_compares_two(ran):
    runs = ran.console.get("/api/v1/experiments", params={"experiment": "hours"}).json()["runs"]
    assert [run["pass_rate"] for run in runs] == [1 / 3, 2 / 3]
    assert all(run["id"] in ran.console.get("/experiments").text for run in runs)
    compared = ran.console.get(
        "/api/v1/experiments/compare", params={"new": runs[0]["id"], "old": runs[1]["id"]}
    ).json()
    assert [(row["change"], row["new"]["number"]) for row in compared["rows"]] == [
        ("worse", 1),
        ("worse", 2),
        ("better", 3),
    ]
    assert ran.console.get("/experiments/nothing").status_code == 404
    assert ran.console.get("/experiments/compare").status_code == 400


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "message"),
    [
        ("POST", "/datasets", {"slug": "Support"}, 409, "already"),
        ("POST", "/datasets", {"slug": "../up"}, 400, "slug"),
        ("POST", "/datasets/support/rows", {"rows": [{"user-input": "a"}, {"user-inpt": "b"}]}, 400, "user-input"),
        ("POST", "/datasets/support/rows", {"rows": [{}] * 400_000}, 413, "64 MiB"),
        ("POST", "/datasets/support/rows", {"rows": [{"user-input": "a" * (4 << 20)}]}, 413, "api.max_request_size"),
        ("GET", "/datasets/suport", None, 404, "support"),
        ("GET", "/datasets/support/versions/v3", None, 404, "the newest is v2"),
        ("PUT", "/datasets/support/versions/v1", {}, 405, "only GET"),
        (
            "PUT",
            "/experiments/initialize",
            {"slug": "a", "dataset_slug": "no", "dataset_version": "v1"},
            404,
            "no dataset",
        ),
        ("POST", "/experiments/a/runs/b/tasks", {"input": {}, "output": {}}, 404, "no such run"),
        ("POST", "/experiments/run-in-github", {}, 501, "GITHUB_ACTIONS"),
        ("POST", "/datasets/support/rows/1/cells/a/upload-url", {}, 501, "attachments"),
    ],
)
def test_a_refusal_says_why_and_changes_nothing(ran, method, path, body, status, message):
    response = ran.api.request(method, path, json=body)
    assert response.status_code == status and message in response.json()["error"]
    assert len(ran.api.get("/datasets/support").json()["rows"]) == 1


def test_the_routes_need_the_token_and_the_files_are_private(ran):
    assert httpx.get(f"{ran.proxy.http_url}/v2/datasets").status_code == 401
    assert not any(it.stat().st_mode & 0o77 for it in ran.proxy.data_dir.glob("datasets*"))


def evaluated(api, returned, evaluator="default"):
    run = "/experiments/fields/runs/" + api.put("/experiments/initialize", json={"slug": "fields"}).json()["run"]["id"]
    task = api.post(f"{run}/tasks", json={"input": {}, "output": returned}).json()["id"]
    fields = {name: {"source": value} for name, value in returned.items()}
    response = api.post(f"{run}/tasks/{task}", json={"evaluator_slug": evaluator, "input_schema_mapping": fields})
    return response.status_code, api.get(f"{run}/export/json").json()["results"][0]["status"]


@pytest.mark.parametrize("field", ["reply", "response", "summary", "retrieved_contexts"])
def test_a_policy_reads_every_field_that_a_task_returns(ran, field):
    for returned in ({"question": "Hi"}, {"question": "Hi", "answer": "Hello"}):
        assert evaluated(ran.api, returned | {field: "At nine."}) == (200, "PASSED")
        assert evaluated(ran.api, returned | {field: f"Use {TOKEN}"}) == (200, "FAILED")


def test_a_row_that_was_read_in_part_does_not_pass(ran):
    assert evaluated(ran.api, {"question": "When?", "answer": "At nine."}, "conciseness") == (200, "PASSED")
    assert evaluated(ran.api, {"question": "When?", "answer": "At nine. " * 200}, "conciseness") == (422, "SKIPPED")


def test_a_run_can_be_deleted(ran):
    run_id = ran.api.put("/experiments/initialize", json={"slug": "trial"}).json()["run"]["id"]
    assert [ran.api.delete(f"/experiments/trial/runs/{run_id}").status_code for _ in range(2)] == [204, 404]
