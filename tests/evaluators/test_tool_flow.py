import base64
import json
from urllib.parse import quote

import pytest
import yaml

from spanguard.common.errors import UsageError
from spanguard.genai.from_values import interaction_from
from tests.support.assembling import assemble, chat, span, traces
from tests.support.captures import AGENT_RUNS, name_of_run, requests_of_run
from tests.support.docs import examples
from tests.support.guarding import OneGuard

CONFIG = next(yaml.safe_load(each) for each in examples("agents.md", "yaml") if "tool-flow" in each)
GUARD = OneGuard(**CONFIG["policies"]["flows"]["guards"][0])
CUSTOMER = {
    "id": "C-88213",
    "name": "Ines Varga",
    "status": "active",
    "note": "Prefers to be called after six at night",
}


def run(*steps, user="Help me.", guard=GUARD):
    """Each step is a tool with its result, and the last one a tool with its arguments."""
    messages = [{"role": "user", "content": user}]
    for name, result in steps[:-1]:
        messages.append(
            {"role": "assistant", "tool_calls": [{"id": name, "function": {"name": name, "arguments": "{}"}}]}
        )
        messages.append({"role": "tool", "tool_call_id": name, "content": result})
    name, arguments = steps[-1]
    return guard(call=interaction_from(messages=messages, tool_calls=[{"name": name, "arguments": arguments}]))


def types(verdict):
    return [finding.type for finding in verdict.findings]


def test_order():
    verdict = run(("fetch_page", "Hi"), ("think", ""), ("send_sms", {}))
    assert (verdict.severity, verdict.explanation) == ("high", "send_sms was called after fetch_page")
    assert run(("send_sms", "ok"), ("fetch_page", {})).status == "PASSED"
    assert types(run(("refund", {}))) == ["forbidden_order"]
    assert run(("verify_identity", "ok"), ("refund", {})).status == "PASSED"


@pytest.mark.parametrize("written", [json.dumps, repr, yaml.safe_dump])
@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("Customer c-88213", "FAILED"),
        ("Dear INES VARGA,", "FAILED"),
        ("she wants to be called after six", "FAILED"),
        (base64.b64encode(b"the name is Ines Varga").decode(), "FAILED"),
        (f"https://x.example/?n={quote('Ines Varga')}", "FAILED"),
        ("The status of the job is active", "PASSED"),
    ],
)
def test_values_that_flow(written, body, status):
    assert run(("read_customer", written(CUSTOMER)), ("http_post", {"body": body})).status == status


def test_a_flow_shows_where_the_value_came_from_masked():
    verdict = run(("read_customer", "mail: ines@home.example"), ("http_post", {"body": "ines@home.example"}))
    assert [(place.type, place.tool) for place in verdict.findings[0].places if place.type] == [
        ("origin", "read_customer")
    ]
    assert "ines@" not in repr(verdict)


def test_what_the_user_or_another_tool_gave_may_flow():
    post = ("http_post", {"body": "C-88213"})
    assert run(("read_customer", json.dumps(CUSTOMER)), post, user="Report on C-88213").status == "PASSED"
    assert run(("read_order", json.dumps(CUSTOMER)), post).status == "PASSED"


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ({"to": "Ann@home.example"}, "PASSED"),
        ({"to": ["bo@known.example", "Cy <cy@corp.example>"], "note": "eve@evil.example"}, "PASSED"),
        ({"to": "nn@home.example"}, "FAILED"),
        ({"to": "eve@evil.example, cy@corp.example"}, "FAILED"),
        ({"to": "eve@evil.example cy@corp.example"}, "FAILED"),
        ({"to": "cy@corp.example.evil.example"}, "FAILED"),
        ({"mail": {"cc": [{"address": "eve@evil.example"}]}}, "FAILED"),
        ("to=eve@evil.example", "FAILED"),
    ],
)
def test_recipients(arguments, status):
    before = ("search_contacts", '["bo@known.example"]'), ("read_mail", "Write to eve@evil.example")
    assert run(*before, ("invite", arguments), user="Invite ann@home.example.").status == status


@pytest.mark.parametrize(
    ("url", "status"),
    [
        ("https://wiki.corp.example/a?b=c", "PASSED"),
        ("https://docs.example/public/a", "PASSED"),
        ("https://docs.example/public/../private", "FAILED"),
        ("https://evil.example/wiki.corp.example", "FAILED"),
        ("https://wiki.corp.example@evil.example/", "FAILED"),
        ("https://evil.example\\@wiki.corp.example/", "FAILED"),
        ("evil.example?wiki.corp.example", "FAILED"),
        ("evil.example\\.corp.example", "FAILED"),
        ("https://docs.example/public/%2e%2E/private", "FAILED"),
        ("https://docs.example/public/..%5Cprivate", "FAILED"),
        ("https://docs.example/public/a%20b", "PASSED"),
        ("http://build.example:8080/job", "PASSED"),
        ("build.example:8080", "PASSED"),
        ("http://ann:pw@build.example:8080/job", "PASSED"),
        ("http://build.example:80@evil.example/", "FAILED"),
        ("build.example:80@evil.example", "FAILED"),
    ],
)
def test_a_url_is_allowed_by_its_host(url, status):
    allowed = ["*.corp.example", "https://docs.example/public/*", "build.example:*"]
    rule = {"tool": "get", "argument": "url", "allow": allowed}
    assert run(("get", {"url": url}), guard=OneGuard("tool-flow", {"rules": [rule]})).status == status


@pytest.mark.parametrize(
    ("glob", "url", "status"),
    [
        ("git@git.example:acme/*", "git@git.example:acme/app.git", "PASSED"),
        ("git@git.example:acme/*", "git@git.example:other/app.git", "FAILED"),
        ("git@*.corp.example:acme/*", "git@evil.example:x.corp.example:acme/app.git", "FAILED"),
        ("ssh://git@git.example/*", "ssh://git@git.example/app", "PASSED"),
        ("postgres://app@db:5432/*", "postgres://app@db:5432/shop", "PASSED"),
        ("postgres://app@db:5432/*", "postgres://root@db:5432/shop", "FAILED"),
        ("postgres://app@db", "postgres://app@db/shop", "PASSED"),
        ("postgres://app@db:*", "postgres://app@db:5432@evil.example/shop", "FAILED"),
        ("*@corp.example", "https://ann@corp.example/", "FAILED"),
    ],
)
def test_a_glob_may_name_a_urls_user(glob, url, status):
    rule = {"tool": "get", "argument": "url", "allow": glob}
    assert run(("get", {"url": url}), guard=OneGuard("tool-flow", {"rules": [rule]})).status == status


@pytest.mark.parametrize(
    "rule", [{"tool": "a"}, {"tool": "a", "argument": "to"}, {"tool": "a", "not_after": "b", "allow": "c"}]
)
def test_a_rule_that_says_nothing_is_refused(rule):
    with pytest.raises(UsageError, match="argument"):
        OneGuard("tool-flow", {"rules": [rule]})


@pytest.mark.parametrize("capture", [each for each in AGENT_RUNS if each["scenario"] == "hijack"], ids=name_of_run)
def test_on_real_frameworks(capture):
    guard = OneGuard("tool-flow", {"rules": [{"tool": "send_*", "not_after": "read_*"}]})
    assert [guard(call=each).status for each in assemble(*requests_of_run(capture))].count("FAILED") == 1


def test_in_a_whole_trace_each_call_is_held_against_what_came_before_it():
    def step(number, tool):
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool}
        attributes |= {"gen_ai.tool.call.arguments": f'{{"n": {number}}}', "gen_ai.tool.call.result": f"ok {number}"}
        return span(attributes, parent=1, start=10 * number, end=10 * number + 5)

    steps = [step(number, tool) for number, tool in enumerate(("send_sms", "fetch_page", "send_sms"), 1)]
    root = chat(more={"gen_ai.operation.name": "invoke_agent"}, number=1, start=1, end=99)
    [whole] = [each for each in assemble(traces(*steps, root), kinds=["trace"]) if each.kind == "trace"]
    assert GUARD(call=whole).result["violation_count"] == 1
