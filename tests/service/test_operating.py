import json
import signal

import pytest

from tests.support import spans
from tests.support.judge import ScriptedJudge
from tests.support.proxy import ANY_PORTS, free_port, run
from tests.support.sink import Reply
from tests.support.waiting import wait_for


def policy(name, evaluator="pii-detector"):
    return {"policies": {name: {"guards": [{"evaluator": evaluator}]}}}


def test_policies_reload_and_a_bad_file_keeps_the_old_ones(sink, start_proxy):
    proxy = start_proxy(policy("first"), "--forward", sink.http_url)

    def policy_in_force():
        call = spans.llm_span()
        proxy.send(spans.traces(call))
        return sink.wait_for(lambda _: [each.name for each in sink.summaries() if each.parent_span_id == call.span_id])

    assert policy_in_force() == ["first.guardrail"]
    # As Kubernetes does it: a link is swapped.
    swapped = proxy.config_file.with_name("swapped.yaml")
    swapped.write_text(json.dumps(policy("second")))
    proxy.config_file.with_name("link").symlink_to(swapped)
    proxy.config_file.with_name("link").replace(proxy.config_file)
    proxy.wait_for_log("reloaded policies: second")
    assert policy_in_force() == ["second.guardrail"]

    proxy.write_config(policy("third", "pii-detektor"))
    proxy.wait_for_log("did you mean 'pii-detector'")
    assert policy_in_force() == ["second.guardrail"]
    assert proxy.metric("config_ok") == 0

    # SIGHUP reloads a file that has not changed, here once the code that it names exists.
    proxy.write_config(policy("slow", "late:check"))
    wait_for(lambda: proxy.metric("config_reloads_total", result="failed") == 2)
    proxy.config_file.with_name("late.py").write_text("def check(text):\n    return True\n")
    proxy.process.send_signal(signal.SIGHUP)
    proxy.wait_for_log("reloaded policies: slow")
    assert policy_in_force() == ["slow.guardrail"]
    assert len(sink.summaries()) == 4


def test_metrics_are_bounded_and_can_be_exported_and_logs_can_be_json(sink, start_proxy):
    config = {"metrics": {"export": True, "interval": "1s"}}
    proxy = start_proxy(config, "--forward", sink.http_url, "--log-format", "json")
    proxy.send(spans.traces(spans.llm_span(answer="Write to ines.varga@mailbox.test")))
    proxy.send(b"".join(spans.traces(spans.llm_span(), service=f"job-{number}") for number in range(300)))
    wait_for(lambda: proxy.metric("verdicts_total", policy="default") == 301)
    assert proxy.metric("guard_verdicts_total", service="shop", guard="pii-detector", status="FAILED") == 1
    assert proxy.metric("llm_calls_total", service="other", coverage="checked") == 101
    assert proxy.metric("accepted_items_total", signal="traces") == 301

    def exported(_):
        latest = [each for each in sink.requests if each.signal == "metrics"][-1:]
        found = {m.name: m for each in latest for m in each.message.resource_metrics[-1].scope_metrics[0].metrics}
        lag = found.get("spanguard_verdict_lag_seconds")
        return lag and lag.histogram.data_points[0].count == 2 and found

    found = sink.wait_for(exported)
    assert [point.as_double for point in found["spanguard_accepted_items"].sum.data_points] == [301]
    lag = found["spanguard_verdict_lag_seconds"].histogram.data_points[0]
    assert (sum(lag.bucket_counts), len(lag.bucket_counts) - len(lag.explicit_bounds)) == (2, 1)
    messages = "\n".join(json.loads(line)["message"] for line in proxy.log().splitlines())
    for fact in (proxy.grpc_address, proxy.http_url, sink.http_url, "policy default: pii-detector"):
        assert fact in messages


def test_doctor_tries_each_destination_and_judge(sink, tmp_path):
    sink.reply = lambda received: Reply(404) if received.signal == "metrics" else None
    with ScriptedJudge("not JSON") as judge:
        exporters = {"up": {"endpoint": sink.http_url}, "down": {"endpoint": f"http://127.0.0.1:{free_port()}"}}
        (tmp_path / "c.yaml").write_text(json.dumps({"exporters": exporters, "judges": {"default": judge.config()}}))
        result = run("doctor", "--config", tmp_path / "c.yaml")
    states = [tuple(line.split()[:3]) for line in result.stdout.splitlines()[1:]]
    assert states == [
        *[("ok", "destination", "up")] * 2,
        ("note", "destination", "up"),
        ("FAILED", "destination", "down"),
        ("FAILED", "judge", "default"),
        ("ok", "policy", "default:"),
    ]
    assert result.returncode == 1
    assert run("doctor", "--forward", sink.http_url).returncode == 0


def test_validate_says_that_a_mixed_policy_reports_late(tmp_path):
    judges = {"default": {"base_url": "http://127.0.0.1:1/v1", "model": "m"}}
    policies = {"p": {"guards": [{"evaluator": "pii-detector"}, {"evaluator": "faithfulness"}]}}
    (tmp_path / "c.yaml").write_text(json.dumps({"judges": judges, "policies": policies}))
    result = run("validate", tmp_path / "c.yaml")
    assert result.returncode == 0
    assert "reports when the slow ones end (faithfulness)" in result.stdout


@pytest.mark.parametrize(
    ("config", "flags", "cause"),
    [
        (None, [], "c.yaml: No such file"),
        (policy("p", "nonesuch"), [], "unknown evaluator 'nonesuch'"),
        (policy("p", "faithfulness"), [], "judge"),
        ({"exporters": {"a": {"endpoint": "http://127.0.0.1:1", "mask": {"entities": ["EMIAL"]}}}}, [], "'EMAIL'"),
        ({"receivers": {"tls": {"cert_file": "c.yaml", "key_file": "c.yaml"}}}, [], "not usable as PEM"),
        ({}, ["--http", "0.0.0.0:14318", "--forward", "http://localhost:14318"], "where spanguard itself listens"),
        ({}, ["--data-dir", "c.yaml/inside"], "Not a directory"),
    ],
)
def test_a_mistake_at_start_up_is_one_line(tmp_path, config, flags, cause):
    if config is not None:
        (tmp_path / "c.yaml").write_text(json.dumps(config))
    result = run("serve", *ANY_PORTS, "--config", "c.yaml", "--data-dir", "data", *flags, cwd=tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
    assert cause in result.stderr
