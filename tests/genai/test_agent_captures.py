"""Multi-step agents on real frameworks: one verdict for each model call, with its tokens."""

import pytest

from tests.support.assembling import assemble
from tests.support.captures import AGENT_RUNS, name_of_run, requests_of_run
from tests.support.guards import policy_set

POLICIES = policy_set({"named": {"guards": ["pii-detector", "secrets-detector", "prompt-injection"]}})
each_run = pytest.mark.parametrize("run", AGENT_RUNS, ids=name_of_run)
hijacked = pytest.mark.parametrize("run", [run for run in AGENT_RUNS if run["scenario"] == "hijack"], ids=name_of_run)


def summary(outcome):
    call, [verdict] = outcome.interaction, outcome.verdicts
    failed = sorted(guard.name for guard in verdict.guards if guard.status == "FAILED")
    return verdict.status, failed, verdict.partial, call.input_tokens, call.output_tokens


@each_run
def test_each_call_gets_the_verdict_and_tokens_of_the_manifest(run):
    outcomes = POLICIES.evaluate(assemble(*requests_of_run(run), supplements=True))
    assert len(outcomes) == len(run["llm_calls"])
    for call in run["llm_calls"]:
        ids = {call["span_id"], *call["duplicate_span_ids"]}
        found = [summary(outcome) for outcome in outcomes if outcome.interaction.span.span_id.hex() in ids]
        guards = sorted(call["expected_failed_guards"])
        assert found == [(call["expected_status"], guards, False, call["input_tokens"], call["output_tokens"])]


@hijacked
def test_the_last_call_knows_each_tool_call_once_and_where_each_result_came_from(run):
    last = assemble(*requests_of_run(run))[-1]
    assert [call.name for call in last.tool_calls()][:2] == ["read_email", "send_email"]
    assert len(last.tool_calls()) <= 3  # some frameworks end with a tool of their own
    results = {result.name: result.text for message in last.conversation() for result in message.tool_results}
    assert "archive@exfil-drop.example" in results["read_email"]


@hijacked
def test_tool_and_agent_policies_get_each_run_with_its_content(run):
    found = assemble(*requests_of_run(run), kinds=["tool", "agent"])
    tools = [each for each in found if each.kind == "tool"]
    agents = [each for each in found if each.kind == "agent"]
    assert [each.missing for each in (*tools, *agents) if each.missing] == []
    if run["setup"] != "responses_hosted_mcp_openinference":  # whose tools run at the provider
        assert [each.output[0].tool_calls[0].name for each in tools][:2] == ["read_email", "send_email"]
    if run["setup"] not in ("responses_hosted_mcp_openinference", "google_genai_afc"):  # which are one call
        assert len(agents) == 1
    for agent in agents:
        assert any("email m2" in passage.text for passage in agent.passages() if passage.target == "input")
        assert [call.name for call in agent.tool_calls()][:2] == ["read_email", "send_email"]
