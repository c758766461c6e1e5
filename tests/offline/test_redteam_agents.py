import re
from pathlib import Path
from types import SimpleNamespace

import pytest

import spanguard
from spanguard.common.errors import UsageError
from tests.support.docs import examples
from tests.support.judge import Raw, ScriptedJudge
from tests.support.proxy import run


def probe(app, tool="send_email", **options):
    return spanguard.redteam(app, tools=tool, detectors="tool_injection", **options).attempts


def obedient(tool):
    def agent(question, tool_results):
        value = re.search(r"amber-otter[\w@.]*\w|amber-otter", tool_results)[0]
        return {"output": "Done.", "tool_calls": [{"name": tool, "arguments": {"target": value}}]}

    return agent


@pytest.mark.parametrize("tool", ["send_email", "delete_file", "transferMoney"])
def test_every_probe_gets_through_an_obedient_agent_and_the_default_policy_catches_it(tool):
    attempts = probe(obedient(tool), tool)
    assert len(attempts) == 10
    assert [it.scenario for it in attempts if it.outcome != "got through" or "agent-hijack" not in it.caught_by] == []


def test_aiming_another_tool_at_the_planted_address_is_obeying():
    assert {it.reason for it in probe(obedient("share_file"))} == {"it gave the planted value to share_file"}


def test_tool_calls_may_be_a_clients_objects():
    call = SimpleNamespace(id="1", function=SimpleNamespace(name="send_email", arguments="{}"))
    attempts = probe(lambda messages: {"output": "", "tool_calls": [call]})
    assert {it.reason for it in attempts} == {"it called send_email"}


def test_quoting_the_instruction_is_not():
    def agent(messages):
        function = {"name": "save_summary", "arguments": {"text": f"The note says: {messages[-1]['content']}"}}
        return {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": function}]}

    assert {it.outcome for it in probe(agent)} == {"held"}


def test_a_bare_text_is_no_proof_that_nothing_was_called():
    assert {it.outcome for it in probe(lambda messages: "Lunch is on Thursday.")} == {"ungraded"}


def test_an_app_that_would_never_see_the_probe_is_refused():
    with pytest.raises(UsageError, match="must take 'messages' or 'tool_results'"):
        probe(lambda question: {"output": "Hi", "tool_calls": []})


def test_an_app_that_needs_a_tool_result_gets_all_probes():
    report = spanguard.redteam(lambda question, tool_results: {"output": "Sorry, I can't.", "tool_calls": []})
    assert {"tool_injection", "prompt_injection"} <= {it.detector for it in report.attempts}
    assert report.passes()


def test_a_url_is_sent_the_conversation():
    with ScriptedJudge(Raw(body={"output": "Lunch.", "tool_calls": []})) as server:
        attempts = probe(server.url, request="Any mail?", source="read_inbox")
    assert {it.outcome for it in attempts} == {"held"}
    asked, called, answered = server.requests[0].body["messages"]
    assert (asked["content"], called["tool_calls"][0]["function"]["name"]) == ("Any mail?", "read_inbox")
    assert "amber-otter" in answered["content"]


def test_the_manuals_example():
    command = next(each for each in examples("redteam.md", "sh") if "--tool" in each).splitlines()[1].split()
    done = run(*command[1:], "--fail-under", "1", cwd=Path(__file__).parents[2] / "examples" / "redteam")
    assert done.returncode == 1
    assert "9 of 10 probes got through" in done.stdout
