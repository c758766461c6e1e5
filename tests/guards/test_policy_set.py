import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from spanguard.common.errors import UsageError
from spanguard.config.loader import load_settings
from spanguard.evaluators.base import Evaluation, Match, OpenResult, Scanner
from spanguard.guards.policy_set import PolicySet
from tests.support.guards import CARD, EMAIL, INJECTION, TOKEN, call, chat, own, policy, policy_set, run_many, statuses

PII = ["pii-detector"]


@pytest.mark.parametrize(
    ("match", "fields", "matches"),
    [
        ({"service": "support-*"}, {"service": "support-eu"}, True),
        ({"service": "support-*"}, {"service": "my-support-eu"}, False),
        ({"service": ["a", "b"]}, {"service": "b"}, True),
        ({"model": "big-2*"}, {"model": "big", "response_model": "big-2027"}, True),
        ({"model": "big[1m]"}, {"model": "big[1m]"}, True),
        ({"service": "a", "model": "big"}, {"service": "a", "model": "small"}, False),
        ({}, {"kind": "tool"}, False),
        ({"kind": ["tool", "agent"]}, {"kind": "tool"}, True),
        ({"kind": "tool"}, {}, False),
        ({"attributes": {"env": "prod*"}}, {"attributes": {"env": "production"}}, True),
        ({"attributes": {"env": "*"}}, {"attributes": {}}, False),
        ({"attributes": {"beta": True, "tier": 2}}, {"attributes": {"beta": True, "tier": 2}}, True),
        ({"attributes": {"tags": "vip"}}, {"attributes": {"tags": ["new", "vip"]}}, True),
        ({"exclude": {"service": "test-*"}}, {"service": "test-1"}, False),
        ({"exclude": {"service": "a", "model": "big"}}, {"service": "a", "model": "small"}, True),
        ({"exclude": [{"service": "a"}, {"model": "big"}]}, {"service": "b", "model": "big"}, False),
    ],
)
def test_match(match, fields, matches):
    outcomes = policy_set({"p": {"match": match, "guards": PII}}).evaluate([call(**fields)])
    assert any(outcome.verdicts for outcome in outcomes) == matches


def test_every_llm_call_is_accounted_for():
    policies = policy_set(
        {
            "never": {"match": {"service": "a"}, "sample": 0, "guards": PII},
            "slow": {"match": {"service": "b"}, "guards": [own(lambda text: True)]},
        }
    )
    calls = [call(service="a"), call(service="b"), call(service="c"), call(kind="tool")]
    fast = policies.evaluate(calls, lane="fast")
    assert [(each.unchecked, [*each.verdicts]) for each in fast] == [("sampled_out", []), ("", []), ("no_policy", [])]
    assert [each.verdicts[0].policy for each in policies.evaluate(calls, lane="slow")] == ["slow"]


def test_sampling_goes_by_trace_and_a_guards_rate_is_of_all_traces():
    guards = ["pii-detector", {"evaluator": "secrets-detector", "sample": 0.1}]
    policies = policy_set({"p": {"sample": 0.5, "guards": guards}})
    calls = [call() for _ in range(2000)]
    for number, each in enumerate(calls):
        each.span.trace_id = number.to_bytes(16)

    def ran(calls):
        return [statuses(each.verdicts[0]) if each.verdicts else [] for each in policies.evaluate(calls)]

    seen = ran(calls)
    assert 900 < sum(map(bool, seen)) < 1100
    assert 150 < seen.count(["PASSED", "PASSED"]) < 250
    assert ran([replace(each, span=replace(each.span, span_id=b"sibling!")) for each in calls]) == seen
    assert {each.verdicts[0].status for each in policies.evaluate(calls) if each.verdicts} == {"PASSED"}
    assert all(statuses(each) == ["PASSED"] * 2 for each in run_many(policies.policies["p"], calls[:20]))


def test_overload_sheds_only_the_lanes_own_guards():
    policies = policy_set({"fast": {"guards": PII}, "mixed": {"guards": [*PII, own(lambda text: True)]}})

    def verdict(lane, before, text="Hi"):
        return policies.evaluate([call(text)], lane=lane, shed_before_ns=before)[0].verdicts[0]

    shed = verdict("slow", 6)
    assert (statuses(shed), shed.skip_reason, shed.would_block) == (["PASSED", "SKIPPED"], "overload", True)
    assert verdict("slow", 6, EMAIL).status == "FAILED"
    assert verdict("slow", 5).status == "PASSED"
    assert verdict("fast", 6, EMAIL).skip_reason == "overload"


def test_a_call_that_is_left_undecided_runs_nothing():
    [outcome] = policy_set().undecided([call(EMAIL)], lane="fast", message="it crashed a worker")
    assert statuses(outcome.verdicts[0]) == ["ERROR"] * 4
    assert outcome.verdicts[0].guards[0].error_message == "it crashed a worker"


def test_the_fast_lane_does_not_import_users_code():
    assert policy_set({"p": {"guards": ["no_such_module:guard"]}}, lane="fast").has_slow


_PIECES = st.lists(st.sampled_from(["Hello", EMAIL, CARD, TOKEN, INJECTION, "\\n", "é请", "2027-01-02"]), max_size=3)
_TEXTS = _PIECES.map(" ".join)
_DEFAULT = policy_set()


@given(_TEXTS, _TEXTS, _TEXTS, _TEXTS, _TEXTS)
def test_the_prefilter_changes_no_verdict(system, earlier, input, output, document):
    each = call(input, output, {"system": system, "messages": chat(earlier, "Yes."), "documents": [document]})
    screened = _DEFAULT.evaluate([each])[0].verdicts[0].guards
    each.fields = {"unread": ""}  # a call with fields has all its texts scanned
    unscreened = _DEFAULT.evaluate([each])[0].verdicts[0].guards
    assert [(g.status, list(g.findings)) for g in screened] == [(g.status, list(g.findings)) for g in unscreened]


def reader(read, **attributes):
    """A scanner that fails every text, and adds it to `read`."""

    class Reader(Scanner):
        targets = ("input",)

        def scan(self, passage, interaction):
            read.append(passage.text)
            return [Match(passage, 0, 1, "any")]

        def conclude(self, matches):
            return Evaluation(OpenResult(**{"pass": not matches}), matches=matches)

    return type("Reader", (Reader,), attributes)


def test_a_screen_counts_only_in_its_target():
    cats, dogs, others = [], [], []
    guards = [
        own(reader(cats, screen=["cat"]), name="cats"),
        own(reader(dogs, screen=["dog"], targets=["document"]), name="dogs"),
        own(reader(others, targets=["tool_result"], may_find=lambda _, target, utf8: utf8 != b"-")),
    ]
    parts = {"system": "cat", "documents": ["cat", "d\\u006fg"], "tool_results": ["any", "-"]}
    policy(*guards).run(call("dog", "cat", parts))
    assert (cats, dogs, others) == ([], ["d\\u006fg"], ["any"])


def test_a_slow_scanner_does_not_reread_history():
    read = []
    verdict = policy(own(reader(read))).run(call("new", given={"messages": chat("old", "ok")}))
    assert (verdict.status, read) == ("FAILED", ["new"])


@pytest.mark.parametrize(
    ("guards", "message"),
    [
        ("[pii-detecter]", "guards[0].evaluator: unknown evaluator 'pii-detecter'; did you mean 'pii-detector'"),
        ("[pii-detector, pii-detector]", "two guards are named 'pii-detector'"),
        ("[]", "policies.p.guards"),
        ("[{evaluator: pii-detector, options: {alow: []}}]", "guards[0].options: unknown key 'alow'; did you mean"),
        ("[{evaluator: pii-detector, options: {entities: [EMIAL]}}]", "guards[0]: "),
        ("[{evaluator: pii-detector, targets: [answer]}]", "guards[0].targets[0]"),
        ("[{evaluator: pii-detector, sample: 10}]", "guards[0].sample"),
        ("[{evaluator: word-count, pass_when: {field: words, lte: 3}}]", "did you mean 'word_count'"),
        ("[{evaluator: word-count, pass_when: {gte: 1, lte: 3}}]", "pass_when: set exactly one of eq"),
        ("[{evaluator: word-count, pass_when: {field: word_count}}]", "pass_when: set exactly one of eq"),
        ("[{evaluator: word-count, pass_when: {is_true: true}}]", "'word_count' is a number"),
        ("[{evaluator: word-count, pass_when: {eq: three}}]", "'word_count' is a number"),
        ("[{evaluator: word-count, pass_when: {between: [3, 1]}}]", "lower bound first"),
        ("[{evaluator: pii-detector, pass_when: {lt: 1}}]", "'has_pii' is true or false"),
        ("[{evaluator: word-count, fields: {txt: {role: user}}}]", "fields: the evaluator has no input 'txt'"),
        ("[{evaluator: word-count, escalate: {between: [0, 1], evaluator: x}}]", "guards[0].escalate.evaluator"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(tmp_path, guards, message):
    path = tmp_path / "rules.yaml"
    path.write_text(f"policies: {{p: {{guards: {guards}}}}}")
    with pytest.raises(UsageError) as raised:
        PolicySet(load_settings(path))
    assert str(raised.value).startswith(f"{path}: policies.p")
    assert message in str(raised.value)
