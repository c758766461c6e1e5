"""Each call is counted once, under the right heading."""

import random
import time
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from spanguard.masking.redactor import Redactor
from spanguard.model.verdict import GuardVerdict, Outcome, Verdict
from spanguard.store.batches.rows import encode_rows
from spanguard.store.scores import score_bin
from spanguard.store.sqlite import names
from tests.support.console import CARD, EMAIL, call
from tests.support.spans import llm_span, span, traces

WORDS = {"evaluator": "word-count", "pass_when": {"lte": 3}}


def judged(interaction, status, policy="judge", **guard):
    guards = [GuardVerdict(name="tone", evaluator="rubric", status=status, **guard)]
    return Outcome(
        interaction, [Verdict(policy=policy, version="1", status=status, guards=guards)], Redactor(interaction)
    )


def test_a_replay_adds_nothing_even_when_mixed_with_new_calls(start_console):
    console = start_console()
    old = [call(input_tokens=10) for _ in range(100)] + [call(CARD, input_tokens=10)]
    console.see(*old)
    console.see(*old[50:], call(input_tokens=7), *old)

    overview = console.api("overview")
    assert (overview["calls"], overview["failed"]) == (102, 1)
    assert {guard["calls"] for guard in overview["guards"]} == {102}
    assert console.api("cost")["input_tokens"] == 1017
    assert len(console.findings()) == 1


def test_a_retry_that_arrives_later_is_a_replay_too(start_console):
    console = start_console()
    first = call(CARD)
    console.see(first)
    console.see(replace(first, span=replace(first.span, arrival_ns=first.span.arrival_ns + 90 * 10**9)))
    assert console.api("overview")["calls"] == 1


def test_reused_ids_do_not_hide_a_new_finding(start_console):
    console = start_console()
    first = call()
    for text in ("Hello", CARD, EMAIL, CARD):
        console.see(call(text, span=first.span))
    assert [each["type"] for each in console.findings()] == ["EMAIL", "CREDIT_CARD"]
    assert (console.api("overview")["calls"], console.api("overview")["failed"]) == (1, 1)


def test_the_same_span_from_two_tenants_counts_twice(start_console):
    console = start_console()
    shared = call(CARD)
    console.see(*(replace(shared, tenant=(("x-scope-orgid", name),)) for name in ("pear", "plum")))
    assert console.api("overview")["calls"] == len(console.findings()) == 2


@pytest.mark.parametrize("order", [(0, 1, 0, 1), (1, 0, 1, 0)])
def test_two_lanes_make_one_call_whichever_comes_first(start_console, order):
    console = start_console()
    failing, shed = call(input_tokens=5), call(input_tokens=5)
    slow = [judged(failing, "FAILED"), judged(shed, "SKIPPED", skip_reason="overload")]
    blobs = [console.rows(failing, shed, lane="fast"), encode_rows(slow, lane="slow", key=console.key)]
    for index in order:
        console.writer.write([blobs[index]])

    overview = console.api("overview")
    assert (overview["calls"], overview["failed"]) == (2, 1)
    assert {name: count for name, count in overview["coverage"].items() if count} == {
        "calls": 2,
        "checked": 1,
        "shed": 1,
    }
    assert {each["policy"]: each["calls"] for each in overview["policies"]} == {"default": 2, "judge": 2}
    assert console.api("cost")["input_tokens"] == 10


def failures_by_policy(console, service):
    return {each["policy"]: each["failed"] for each in console.api("overview", service=service)["policies"]}


def test_a_verdict_on_a_twin_counts_for_the_service_whose_policy_gave_it(start_console):
    policies = {name: {"match": {"service": name}, "guards": ["pii-detector"]} for name in ("shop", "gate", "edge")}
    console = start_console(policies=policies)
    trace_id, parent, bodies = b"t" * 16, b"", []
    for number, service in enumerate(policies, 1):
        ids = {"trace_id": trace_id, "span_id": bytes([number]) * 8, "parent_span_id": parent}
        twin = llm_span(CARD, values={"gen_ai.response.id": "chat-1", "gen_ai.usage.input_tokens": 10}, **ids)
        bodies.insert(0, traces(twin, service=service).replace(b"app", service[:3].encode()))
        parent = twin.span_id
    console.receive(*bodies, until=time.time() + 600)
    console.writer.maintain()

    for service in policies:
        assert failures_by_policy(console, service) == {service: 1}
        assert [each["policy"] for each in console.findings(service=service, model="small")] == [service]
        assert "Policies and guards" in console.client.get("/", params={"service": service}).text
    overview = console.api("overview")
    assert (overview["calls"], overview["failed"], console.api("cost")["input_tokens"]) == (1, 1, 10)
    assert overview["known_services"] == sorted(policies)


def test_a_verdict_on_a_trace_counts_for_the_service_of_its_root(start_console):
    console = start_console(policies={"runs": {"match": {"kind": "trace", "service": "desk"}, "guards": [WORDS]}})
    root = span("invoke_agent helper", {"gen_ai.operation.name": "invoke_agent"})
    inner = llm_span(answer="one two three four", trace_id=root.trace_id, parent_span_id=root.span_id)
    console.receive(traces(inner), traces(root, service="desk"), until=time.time() + 600)

    assert (failures_by_policy(console, "desk"), failures_by_policy(console, "shop")) == ({"runs": 1}, {})
    assert [each["service"] for each in console.findings()] == ["desk"]
    assert console.api("overview")["calls"] == 1


def test_a_service_with_only_passed_traces_stays_known(start_console):
    console = start_console(policies={"runs": {"match": {"kind": "trace"}, "guards": [WORDS]}})
    root = span("invoke_agent helper", {"gen_ai.operation.name": "invoke_agent"})
    inner = llm_span(answer="one", trace_id=root.trace_id, parent_span_id=root.span_id)
    console.receive(traces(inner), traces(root, service="desk"), until=time.time() + 600)
    console.writer.maintain()

    overview = console.api("overview")
    assert (overview["known_services"], overview["calls"], len(overview["services"])) == (["desk", "shop"], 1, 1)
    assert [each["service"] for each in console.api("cost")["services"]] == ["shop"]


def test_coverage_tells_each_way_of_not_being_read(start_console):
    console = start_console(
        policies={
            "main": {"match": {"service": ["shop", "flagged"]}, "guards": ["pii-detector"]},
            "rare": {"match": {"service": "sampled"}, "sample": 0, "guards": ["pii-detector"]},
        }
    )
    console.see(
        call(),
        call(partial=True),
        replace(call(answer=None, missing=("input", "output"), dialect="openllmetry"), input=()),
        call(CARD, answer=None, missing=("output",), service="flagged"),
        call(service="other"),
        call(service="sampled"),
    )
    console.writer.write([encode_rows([judged(call(), "ERROR", error_type="Timeout")], lane=None, key=console.key)])

    services = {each.pop("service"): each for each in console.api("coverage")["services"]}
    libraries = {each["dialect"]: each["capture_hint"] for each in services["shop"].pop("libraries")}
    assert {name for name, count in services["shop"].items() if count == 1} == {
        "checked",
        "partial",
        "no_content",
        "error",
    }
    assert services["other"]["no_policy"] == services["sampled"]["sampled_out"] == services["flagged"]["partial"] == 1
    assert libraries["gen_ai"] is None
    assert "TRACELOOP_TRACE_CONTENT" in libraries["openllmetry"]
    assert [(each["status"], each["type"]) for each in console.findings(status="error")] == [("ERROR", "Timeout")]


def test_unread_calls_do_not_dilute_the_failure_rate(start_console):
    console = start_console()
    console.see(call(CARD), call(), *(call(answer=None, missing=("output",)) for _ in range(8)))
    assert console.api("overview")["failure_rate"] == 0.5


def test_the_share_that_would_block_leaves_out_guards_that_only_watch(start_console):
    console = start_console(policies={"main": {"guards": ["pii-detector", WORDS | {"blocks": False}]}})
    console.see(call(CARD), call(answer="one two three four"), call(), call())
    (policy,) = console.api("overview")["policies"]
    assert (policy["failure_rate"], policy["block_rate"]) == (0.5, 0.25)


def test_results_by_version_model_and_prompt(start_console):
    console = start_console()
    new = {"service_version": "2", "model": "large", "prompt_key": "reply", "prompt_version": "8"}
    console.see(call(EMAIL, **new), call(**new), call(service_version="1", prompt_key="reply", prompt_version="7"))

    overview = console.api("overview")
    for table, column, expected in (
        ("versions", "version", {"2": 0.5, "1": 0}),
        ("models", "model", {"large": 0.5, "small": 0}),
        ("prompts", "prompt_version", {"8": 0.5, "7": 0}),
    ):
        assert {row[column]: row["failure_rate"] for row in overview[table]} == expected
    assert console.api("overview", service="elsewhere")["calls"] == 0


def test_the_failure_rate_at_other_thresholds(start_console):
    console = start_console(policies={"main": {"guards": [WORDS]}})
    console.see(*(call(answer="word " * count) for count in (1, 3, 4, 20, 125)))

    (scores,) = console.api("overview")["scores"]
    above = {point["threshold"]: point["above"] for point in scores["thresholds"]}
    assert scores["pass_when"] == {"field": "word_count", "test": "lte", "threshold": 3}
    assert (scores["failed"], above[3], above[4], above[20], above[120], above[130]) == (3, 3, 2, 1, 1, 0)


@settings(max_examples=300)
@given(st.integers(-3 * 10**6, 3 * 10**6).map(lambda n: n / 10**4) | st.integers(0, 100).map(lambda n: n / 100))
def test_a_binned_score_stays_on_its_side_of_every_round_threshold(score):
    binned = score_bin(score)
    for threshold in (-12, -0.3, 0, 0.07, 0.29, 0.5, 0.57, 1, 1.1, 9.9, 10, 35, 100, 250):
        assert (score < threshold, score > threshold) == (binned < threshold, binned > threshold)


def test_inline_checks_and_tool_spans_show_but_cost_nothing(start_console):
    console = start_console(policies={"main": {"match": {"kind": ["llm", "agent"]}, "guards": ["pii-detector"]}})
    spend = {"model": "gpt-4o", "input_tokens": 1000}
    console.see(call(CARD, is_inline=True, span=None, **spend), call(kind="agent", **spend))

    assert console.api("overview")["kinds"] == {"inline": 1, "agent": 1}
    assert [each["kind"] for each in console.findings()] == ["inline"]
    assert (console.api("cost")["input_tokens"], console.api("coverage")["calls"]) == (0, 0)


def test_endless_names_are_folded_and_still_counted(start_console, monkeypatch):
    monkeypatch.setattr(names, "MOST_COMBINATIONS", 3)
    console = start_console()
    console.see(*(call(EMAIL, service=f"pod-{number}") for number in range(10)))
    assert {each["service"]: each["calls"] for each in console.api("overview")["services"]}["(other)"] == 7
    assert len(console.findings(service="(other)")) == 7


def test_endless_prompt_versions_cost_nobody_their_service_or_price(start_console, monkeypatch):
    monkeypatch.setattr(names, "MOST_COMBINATIONS", 10)
    console = start_console(prices={"large": {"input": 1, "output": 1}})
    console.see(*(call(prompt_key="reply", prompt_version=str(number)) for number in range(30)))
    console.see(call(service="search", model="large", input_tokens=10**6))
    assert console.api("cost", service="search")["cost"] == 1
    assert console.api("overview", service="shop")["calls"] == 30


def test_a_spent_budget_shows_although_another_policy_read_the_call(start_console):
    console = start_console()
    seen = call()
    console.see(seen, lane="fast")
    unpaid = judged(seen, "SKIPPED", skip_reason="budget", unread=True)
    console.writer.write([encode_rows([unpaid], lane="slow", key=console.key)])
    coverage = console.api("coverage")
    assert (coverage["calls"], coverage["checked"], coverage["shed"]) == (1, 0, 1)


def test_any_mix_of_new_and_replayed_calls_in_two_lanes_adds_up(start_console):
    console = start_console()
    chance = random.Random(1)
    calls = [call(input_tokens=number + 1, model=chance.choice("aaab")) for number in range(600)]
    reported = {"fast": set(), "slow": set()}
    clean = {lane: judged(calls[0], "PASSED", policy=lane).verdicts for lane in reported}
    for _ in range(12):
        lane = chance.choice(list(reported))
        numbers = chance.choices(range(600), k=chance.randrange(1, 200))
        reported[lane].update(numbers)
        console.writer.write(
            [encode_rows([Outcome(calls[n], clean[lane], Redactor()) for n in numbers], lane=lane, key=b"k")]
        )

    seen = reported["fast"] | reported["slow"]
    cost = console.api("cost")
    assert (cost["calls"], cost["input_tokens"]) == (len(seen), sum(seen) + len(seen))
    assert {each["model"]: each["calls"] for each in cost["models"]} == Counter(calls[n].model for n in seen)
    policies = {each["policy"]: each["calls"] for each in console.api("overview")["policies"]}
    assert policies == {lane: len(numbers) for lane, numbers in reported.items()}
