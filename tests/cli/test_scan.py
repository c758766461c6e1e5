import gzip
import json
import re

import pytest

from spanguard.cli.scan import command as scan
from spanguard.otlp.json_codec import request_to_json
from tests.support.assembling import chat, log, logs, span, traces
from tests.support.captures import (
    AGENT_RUNS,
    CAPTURES,
    MANIFEST,
    expected_statuses,
    exported_calls,
    name_of,
    span_ids_of,
)
from tests.support.guards import TOKEN
from tests.support.proxy import run

EMAIL = "ines.varga@mailbox.test"


def rows_of(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_every_capture_gets_its_expected_status_and_no_value_is_printed():
    result = run("scan", "--format", "jsonl", "--config", CAPTURES / "text-guards.yaml", CAPTURES)
    rows = rows_of(result)
    for capture in MANIFEST:
        found = [[r["status"] for r in rows if r["span_id"] in span_ids_of(call)] for call in exported_calls(capture)]
        assert found == [[status] for status in expected_statuses(capture)], name_of(capture)
    of_agents = {call["trace_id"] for agent in AGENT_RUNS for call in agent["llm_calls"]}
    assert sum(row["trace_id"] not in of_agents for row in rows) == sum(len(exported_calls(each)) for each in MANIFEST)
    assert "manifest.json, which is not OTLP/JSON" in result.stderr
    assert not any(value in result.stdout + result.stderr for value in ("@example.com", "4111 1111", "Ignore all"))


def test_a_trace_is_joined_across_files_of_any_format_and_order(tmp_path):
    documents = span({"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": [f"by {EMAIL}"]}, end=11)
    answer = logs(log("gen_ai.choice", {"message": {"content": f"ask {EMAIL}"}}, number=1))
    (tmp_path / "1.pb").write_bytes(traces(chat("who?", None, number=1))[1])
    (tmp_path / "2.jsonl.gz").write_bytes(gzip.compress(request_to_json(*answer) + b"\n"))
    (tmp_path / "3.json").write_bytes(request_to_json(*traces(documents)))
    files = sorted(tmp_path.iterdir())
    for order in (files, files[::-1]):
        [row] = rows_of(run("scan", "--format", "jsonl", *order))
        assert {finding["target"] for finding in row["guards"][0]["findings"]} == {"output", "document"}


def twin_files(folder, system, layout):
    """A framework's span, and in another trace its client's, which alone has the system prompt."""
    same = {"gen_ai.response.id": "r1"}
    place = {"trace": 2, "number": 7, "start": 20, "end": 30}
    framework = traces(chat(more=same, start=10, end=40), library="framework")[1]
    if layout == "logs":
        said = {"system.message": {"content": system}, "user.message": {"content": "hello"}}
        records = [log(f"gen_ai.{name}", body, number=7, trace=2) for name, body in said.items()]
        bodies = [traces(chat(None, None, more=same, **place), library="client")[1], framework, logs(*records)[1]]
    else:
        more = same | ({"gen_ai.system_instructions": system} if system else {})
        client = traces(chat(more=more, **place), library="client")[1]
        bodies = [client, framework] if layout == "two files" else [client + framework]
    for number, body in enumerate(bodies):
        (folder / f"{number}.pb").write_bytes(body)
    return sorted(folder.iterdir())


@pytest.mark.parametrize("layout", ["one file", "two files", "logs"])
@pytest.mark.parametrize(
    ("system", "statuses"), [(TOKEN, "1 FAILED, 1 PASSED"), ("Be brief.", "1 PASSED"), (None, "1 PASSED")]
)
def test_a_twin_in_another_trace_is_no_second_call_and_what_only_it_has_is_read(
    tmp_path, capsys, system, statuses, layout
):
    files = twin_files(tmp_path, system, layout)
    for order in [files] if layout == "logs" else [files, files[::-1]]:
        scan(order)
        assert re.search(rf"^1 LLM call in \d files?: {statuses}$", capsys.readouterr().out, re.MULTILINE)


def test_the_table_and_the_exit_code(tmp_path):
    hostile = {"gen_ai.request.model": f"\x1b[2J{EMAIL}"}
    file = tmp_path / "calls.pb"
    file.write_bytes(traces(chat(EMAIL, more=hostile, number=1), chat(trace=2), chat(None, None, trace=3))[1])
    result = run("scan", "--fail-on-findings", file)
    header, failed, passed, skipped, summary, hint = result.stdout.splitlines()
    assert result.returncode == 1
    assert [line.split()[0] for line in (header, failed, passed, skipped)] == ["STATUS", "FAILED", "PASSED", "SKIPPED"]
    assert failed.endswith("0000000000000001 pii-detector: EMAIL in input")
    assert summary == "3 LLM calls in 1 file: 1 FAILED, 1 PASSED, 1 SKIPPED"
    assert "CAPTURE_MESSAGE_CONTENT" in hint
    assert EMAIL not in result.stdout
    assert "\x1b" not in result.stdout


def test_the_configs_policies_run_on_their_kinds(tmp_path):
    config = tmp_path / "spanguard.yaml"
    config.write_text("policies: {runs: {match: {kind: [trace, tool]}, guards: [{evaluator: pii-detector}]}}")
    result = run("scan", "--config", config, "--format", "jsonl", CAPTURES / "openllmetry/tool.traces.pb")
    assert [(row["kind"], row["status"]) for row in rows_of(result)] == [("tool", "FAILED"), ("trace", "FAILED")]
    assert "2 that no policy matched" in result.stderr


def test_a_file_that_cannot_be_read_is_named_before_any_verdict(tmp_path):
    (tmp_path / "good.pb").write_bytes(traces(chat())[1])
    (tmp_path / "torn.pb").write_bytes(traces(chat())[1][:-5])
    (tmp_path / "empty").mkdir()
    for path, named in ((tmp_path, "torn.pb"), (tmp_path / "absent.pb", "absent.pb"), (tmp_path / "empty", "empty")):
        result = run("scan", path)
        assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
        assert named in result.stderr
