"""Users' code runs in a worker for every route, and a check that misbehaves costs only itself."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest
import yaml

from tests.support.proxy import Proxy, run
from tests.support.spans import llm_span, traces
from tests.support.waiting import wait_for

CHECKS = """
import asyncio, enum, os, pathlib, re, time
from spanguard.evaluators.base import Evaluation, Match, OpenResult, Scanner

HERE = pathlib.Path(__file__).parent
(HERE / f"imported-{os.getpid()}").touch()

def mine(text):
    (HERE / f"began-{text}").touch()
    if text == "exit":
        os._exit(3)
    if text.startswith("hold"):
        re.match(r"(a+)+$", "a" * 34 + "b")  # minutes, without giving up the interpreter
    while text.startswith("wait") and not (HERE / f"go-{text}").exists():
        time.sleep(0.02)
    return True

async def blocking(text):
    if text == "bystander" and not (HERE / "began-wait-for-ever").exists():
        (HERE / "began-bystander").touch()
        while not (HERE / "began-wait-for-ever").exists():
            await asyncio.sleep(0.01)
    return mine(text)

class Kind(enum.StrEnum):
    OWN = "own"

class OwnTypes(Scanner):
    conceals = True

    def scan(self, passage, interaction):
        class Local(str): ...
        return [Match(passage, 0, 2, Local("own") if passage.text == "local" else Kind.OWN)]

    def conclude(self, matches):
        return Evaluation(OpenResult(**{"pass": not matches}), matches=matches)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("worker")
    (folder / "checks.py").write_text(CHECKS)
    return folder


@pytest.fixture(scope="module")
def proxy(folder):
    nothing = {"service": "none"}
    policies = {
        "own": {"match": nothing, "guards": ["checks:mine"]},
        "limited": {"match": nothing, "guards": [{"evaluator": "checks:mine", "timeout": 1}]},
        "async": {"match": nothing, "guards": ["checks:blocking"]},
        "async-limited": {"match": nothing, "guards": [{"evaluator": "checks:blocking", "timeout": 1}]},
        "own-types": {"match": nothing, "guards": ["checks:OwnTypes"]},
    }
    api = {"timeout": 120, "evaluators": [{"name": "alone", "evaluator": "checks:mine"}]}
    with Proxy(folder, {"policies": policies, "api": api}) as running:
        yield running


def check(proxy, text, policy="own"):
    reply = proxy.client.post(f"{proxy.http_url}/v1/policies/{policy}/check", json={"output": text}).json()
    return reply["status"], reply["guards"][0].get("error", "")


def execute(proxy, text):
    return proxy.client.post(f"{proxy.http_url}/v2/guardrails/alone/execute", json={"input": {"text": text}})


def tried(proxy, text):
    reply = proxy.client.post(f"{proxy.console_url}/api/v1/try", json={"policy": "own", "output": text})
    return reply.json()["verdict"]["status"]


def test_a_crash_on_any_route_leaves_the_proxy_running(proxy, folder):
    assert (check(proxy, "exit"), execute(proxy, "exit").status_code, tried(proxy, "exit")) == (
        ("ERROR", "WorkerDied: the worker ended (exit code 3)"),
        502,
        "ERROR",
    )
    assert (check(proxy, "fine")[0], execute(proxy, "fine").json()["pass"], tried(proxy, "fine")) == (
        "PASSED",
        True,
        "PASSED",
    )
    assert not (folder / f"imported-{proxy.process.pid}").exists()


@pytest.mark.parametrize(("text", "policy", "error"), [("exit", "own", "WorkerDied"), ("hold", "limited", "Timeout")])
def test_checks_in_flight_outlive_one_that_crashes_or_holds_the_interpreter(proxy, folder, text, policy, error):
    bystander = f"wait-{os.urandom(4).hex()}"
    with ThreadPoolExecutor(2) as threads:
        try:
            waiting = threads.submit(check, proxy, bystander)
            wait_for((folder / f"began-{bystander}").exists)
            (folder / f"began-{text}").unlink(missing_ok=True)
            culprit = threads.submit(check, proxy, text, policy)
            wait_for((folder / f"began-{text}").exists)
            proxy.send(traces(llm_span("Hi", "Hello.")))
            assert check(proxy, "fine")[0] == "PASSED"
            status, problem = culprit.result()
        finally:
            (folder / f"go-{bystander}").touch()
        assert (status, error in problem, waiting.result()[0]) == ("ERROR", True, "PASSED")
    wait_for(lambda: len(check_workers(proxy)) <= 1)


def test_several_crashes_at_once_leave_no_check_unanswered(proxy):
    with ThreadPoolExecutor(6) as threads:
        answers = list(threads.map(partial(check, proxy), ["exit", "fine"] * 3))
    assert answers == [("ERROR", "WorkerDied: the worker ended (exit code 3)"), ("PASSED", "")] * 3
    wait_for(lambda: len(check_workers(proxy)) <= 1)


def test_an_async_guard_that_blocks_its_event_loop_costs_only_its_own_check(proxy, folder):
    with ThreadPoolExecutor(2) as threads:
        bystander = threads.submit(check, proxy, "bystander", "async")
        wait_for((folder / "began-bystander").exists)
        culprit = threads.submit(check, proxy, "wait-for-ever", "async-limited")
        wait_for((folder / "began-wait-for-ever").exists)
        assert check(proxy, "fine", "async")[0] == bystander.result()[0] == "PASSED"
        assert culprit.result() == ("ERROR", "TimeoutError: no result within 1 s")
    assert check(proxy, "fine", "async-limited")[0] == "PASSED"


def test_a_body_too_deep_to_hand_to_the_worker_costs_only_its_own_check(proxy):
    body = '{"output": "fine", "attributes": {"deep": ' + "[" * 700 + "]" * 700 + "}}"
    response = proxy.client.post(f"{proxy.http_url}/v1/policies/own/check", content=body)
    assert response.status_code in (200, 400)  # how deep Python can go depends on its version
    assert check(proxy, "fine")[0] == "PASSED"


@pytest.mark.parametrize("text", ["enum", "local"])
def test_a_guards_own_types_stay_in_the_worker(proxy, folder, text):
    assert check(proxy, text, "own-types")[0] == "FAILED"
    assert not (folder / f"imported-{proxy.process.pid}").exists()


def test_a_reload_reaches_the_worker(proxy):
    assert check(proxy, "fine")[0] == "PASSED"
    config = yaml.safe_load(proxy.config_file.read_text())
    config["policies"]["added"] = config["policies"]["own"]
    proxy.write_config(config)
    proxy.wait_for_log("reloaded policies")
    assert check(proxy, "fine", "added")[0] == "PASSED"


def check_workers(proxy):
    try:
        return [each for each in proxy.workers() if "checks" in each.cmdline()]
    except psutil.NoSuchProcess:
        return check_workers(proxy)


def test_an_evaluator_that_cannot_be_loaded_stops_the_start(tmp_path):
    config = tmp_path / "spanguard.yaml"
    config.write_text("api: {evaluators: ['absent:check']}")
    ports = [each for flag in ("--grpc", "--http", "--console") for each in (flag, "127.0.0.1:0")]
    ended = run("serve", "--config", config, "--data-dir", tmp_path / "data", *ports)
    assert (ended.returncode, "api.evaluators[0]" in ended.stderr) == (2, True), ended.stderr
