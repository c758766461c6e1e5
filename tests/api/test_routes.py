"""The routes under settings that would each need a proxy of their own. They listen on loopback regardless."""

import asyncio
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest
import yaml
from aiohttp import web

from spanguard.api.routes import add_routes
from spanguard.common.errors import UsageError
from spanguard.config.settings import Settings
from spanguard.config.validation import validated
from spanguard.guards.policy_set import PolicySet
from spanguard.service.workers.check_pool import CheckPool
from tests.support.docs import examples
from tests.support.guards import EMAIL, INJECTION
from tests.support.judge import ScriptedJudge

OPEN = {"http": "0.0.0.0:4318"}
CHECKS = """
import time
def sleeps(text): time.sleep(30)
def crashes(text): 1 / 0
"""
ROUTES = [
    ("POST", "/v1/policies/default/check", {"input": "Hi"}),
    ("POST", "/v2/guardrails/pii-detector/execute", {"input": {"text": "Hi"}}),
    ("POST", "/pre/v2/evaluators/pii-detector/executions", {"input_schema_mapping": {"text": {"source": "Hi"}}}),
    ("GET", "/v1/traceloop/prompts", None),
    ("GET", "/v1/traceloop/pii/tracing-allow-list", None),
]


@pytest.fixture
def serve(tmp_path):
    (tmp_path / "checks.py").write_text(CHECKS)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def on_loop(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result()

    def start(**config):
        settings = validated(Settings, config).model_copy(update={"source": tmp_path / "spanguard.yaml"})
        app, pool = web.Application(), CheckPool(settings, b"key")
        stack.callback(pool.close)
        policies = PolicySet(settings, lane="fast")
        add_routes(
            app, SimpleNamespace(settings=settings, policies=policies, publish=lambda _: None, run_slow=pool.submit)
        )
        runner = web.AppRunner(app, shutdown_timeout=0.1)
        on_loop(runner.setup())
        stack.callback(lambda: on_loop(runner.cleanup()))
        on_loop(web.TCPSite(runner, "127.0.0.1", 0).start())
        url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        return stack.enter_context(httpx.Client(base_url=url, timeout=60, verify=False))

    with ExitStack() as stack:
        yield start
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.mark.parametrize(
    ("config", "headers", "status"),
    [
        ({}, {}, 200),
        ({}, {"authorization": "Bearer any", "host": "[::1]:4318"}, 200),
        ({}, {"sec-fetch-site": "cross-site"}, 403),
        ({}, {"host": "127.0.0.1.page.test"}, 403),
        ({"receivers": OPEN}, {"authorization": "Bearer any"}, 403),
        ({"receivers": OPEN, "api": {"token": "one"}}, {}, 401),
        ({"api": {"token": "one"}}, {"authorization": "Bearer two"}, 401),
        ({"receivers": OPEN, "api": {"token": "one"}}, {"authorization": "Bearer one", "host": "guard.test"}, 200),
        ({"receivers": OPEN | {"tokens": ["two"]}}, {"authorization": "bearer two"}, 200),
    ],
)
def test_access(serve, config, headers, status):
    client = serve(**config)
    responses = [client.request(method, path, json=body, headers=headers) for method, path, body in ROUTES]
    assert [response.status_code for response in responses] == [status] * len(ROUTES)


def test_other_routes_and_methods_say_so(serve):
    client = serve()
    assert (
        "does not serve POST /v2/annotation-tasks" in client.post("/v2/annotation-tasks/a/annotations").json()["error"]
    )
    assert client.post("/v1/traceloop/prompts", json={}).status_code == 405
    assert client.get("/v2/executions/1/nonsense").status_code == 404


@pytest.mark.parametrize(("on_error", "action", "status"), [("block", "replace", 504), ("allow", "allow", 200)])
def test_a_check_that_runs_out_of_time_follows_on_error(serve, on_error, action, status):
    client = serve(policies={"p": {"guards": ["checks:sleeps"], "on_error": on_error}}, api={"timeout": "200ms"})
    reply = client.post("/v1/policies/p/check", json={"output": "Hi"}).json()
    late = client.post("/v2/guardrails/p/execute", json={"input": {"text": "Hi"}})
    assert (reply["status"], reply["action"], late.status_code) == ("ERROR", action, status)
    assert "api.timeout" in reply["guards"][0]["error"]


def execute(client, slug, config=None, **inputs):
    response = client.post(f"/v2/guardrails/{slug}/execute", json={"input": inputs, "config": config})
    return response.status_code, response.json()


def test_slugs_name_evaluators_guards_and_policies(serve):
    lenient = {"evaluator": "pii-detector", "options": {"allow": [EMAIL]}}
    policies = {
        "a": {"guards": [lenient, {"name": "short", "evaluator": "word-count", "pass_when": {"lte": 1}}]},
        "b": {"guards": [{"name": "short", "evaluator": "word-count", "pass_when": {"lte": 9}}]},
    }
    client = serve(policies=policies, **yaml.safe_load(examples("traceloop.md", "yaml")[0]))
    slugs = ("pii-detector", "a.pii-detector", "a.short", "b.short", "a", "b", "short-answer")
    passed = [execute(client, slug, text=f"Ask {EMAIL}")[1]["pass"] for slug in slugs]
    assert passed == [False, True, False, True, False, True, True]
    assert execute(client, "pii-detector", {"probability_threshold": None}, text="ada@corp.example")[1]["pass"]
    assert "POLICY.short" in execute(client, "short", text="Hi")[1]["error"]


def test_a_policy_reads_every_side_and_follows_on_error(serve):
    crashes = "checks:crashes"
    policies = {
        "all": {"guards": ["pii-detector", "prompt-injection"]},
        "closed": {"guards": [crashes]},
        "open": {"guards": [crashes], "on_error": "allow"},
    }
    client = serve(policies=policies)
    cases = [{"text": INJECTION}, {"question": EMAIL, "answer": "Hi"}, {"text": "Hi", "context": INJECTION}]
    assert [execute(client, "all", **inputs)[1]["pass"] for inputs in [*cases, {"text": "Hi"}]] == [False] * 3 + [True]
    assert not execute(client, "all", answer="Hi", note=EMAIL)[1]["pass"]
    assert [execute(client, slug, text="Hi")[0] for slug in ("closed", "open")] == [502, 200]
    assert "takes no config" in execute(client, "all", {"threshold": 1}, text="Hi")[1]["error"]


@pytest.mark.parametrize(
    ("slug", "config", "inputs", "status", "message"),
    [
        ("pii-detecter", None, {"text": "Hi"}, 404, "did you mean 'pii-detector'"),
        ("json:loads", None, {"text": "Hi"}, 404, "no evaluator"),
        ("rubric", {"criteria": "Any"}, {"text": "Hi"}, 400, "set up in the config"),
        ("pii-detector", {"model": "folder"}, {"text": "Hi"}, 400, "only in spanguard's config"),
        ("tone-detection", {"embedder": "folder"}, {"text": "Hi"}, 400, "only in spanguard's config"),
        ("regex-validator", {"regex": "("}, {"text": "Hi"}, 400, "regex"),
        ("pii-detector", None, {"body": EMAIL}, 400, "needs the input text"),
        ("pii-detector", None, {}, 400, "no fields"),
        ("coherence", None, {"text": "Hi"}, 400, "judge"),
        ("mine", None, {"text": "Hi"}, 502, "ZeroDivisionError"),
    ],
)
def test_what_is_neither_pass_nor_fail_is_an_error(serve, slug, config, inputs, status, message):
    code, reply = execute(
        serve(api={"evaluators": [{"name": "mine", "evaluator": "checks:crashes"}]}), slug, config, **inputs
    )
    assert (code, message in reply["error"]) == (status, True), reply


def test_all_routes_share_one_judge_budget(serve):
    with ScriptedJudge() as judge:
        judges = {"default": judge.config(max_calls=1)}
        client = serve(judges=judges, policies={"p": {"guards": ["coherence"]}})
        assert execute(client, "coherence", text="One.")[0] == 200
        assert execute(client, "coherence", {"threshold": 0.1}, text="Two.")[0] == 429
        assert client.post("/v1/policies/p/check", json={"output": "Three."}).json()["status"] == "SKIPPED"


@pytest.mark.parametrize(
    ("api", "message"),
    [({"prompts": "absent"}, "absent: No such file"), ({"evaluators": ["nothing"]}, r"api.evaluators\[0\].evaluator")],
)
def test_a_fault_in_the_settings_stops_the_start(serve, api, message):
    with pytest.raises(UsageError, match=message):
        serve(api=api)


def test_a_deeply_nested_input_is_no_server_error(serve):
    nested = "[" * 900 + '"x"' + "]" * 900
    response = serve().post("/v2/guardrails/default/execute", content=f'{{"input": {{"text": {nested}}}}}')
    assert response.status_code < 500, response.text  # how deep Python can go depends on its version
