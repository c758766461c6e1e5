"""No matched value shows anywhere, whichever guard matched it."""

import json
import re

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from spanguard import check
from spanguard.common.cache import CACHE, DEFAULT_SIZE
from tests.support import assembling
from tests.support.guards import CARD, EMAIL, INJECTION, PASSWORD, TOKEN, call, chat, own, policy_set
from tests.support.spans import llm_span, traces
from tests.support.waiting import wait_for

ACCOUNT = "ACCT-771204"
PATTERN = {"evaluator": "regex-validator", "options": {"regex": r"ACCT-\d{6}", "should_match": False}}
TOLD = f"My password is {PASSWORD}"


def written(value):
    return msgspec.json.encode(value).decode()


def test_the_console_and_its_file_hold_no_value_that_any_guard_matched(start_proxy):
    proxy = start_proxy({"policies": {"p": {"guards": ["pii-detector", PATTERN, "secrets-detector"]}}})
    proxy.send(traces(llm_span(TOLD, f"{ACCOUNT} logs in as {EMAIL} with {PASSWORD}")))

    def listed():
        text = proxy.client.get(f"{proxy.console_url}/api/v1/findings").text
        return "logs in as" in text and text

    shown = wait_for(listed) + proxy.client.get(f"{proxy.console_url}/findings").text
    assert proxy.stop() == 0
    stored = b"".join(file.read_bytes() for file in proxy.data_dir.glob("findings.db*"))
    assert "[masked:regex_match] logs in as [masked:EMAIL] with [masked:password]" in shown
    assert not [value for value in (ACCOUNT, PASSWORD, EMAIL) if value in shown or value.encode() in stored]


@pytest.mark.parametrize(
    "copy", [PASSWORD, PASSWORD.upper(), PASSWORD.replace("-", "%2D"), PASSWORD.replace("-", "\\u002d")]
)
def test_no_part_of_a_copy_is_left_wherever_the_excerpt_ends(copy):
    for gap in range(20, 45):
        answer = f"{copy} {'.' * gap} {EMAIL} {'.' * gap} {copy}"
        guard = check(["pii-detector"], messages=chat(TOLD, "Noted.", "Who am I?"), output=answer).guards[0]
        [finding] = guard.findings
        assert set(finding.evidence.replace("[masked:password]", "").replace("[masked:EMAIL]", "")) <= set(". …")
        assert finding.evidence[slice(*finding.highlight)] == "[masked:EMAIL]"


@pytest.mark.parametrize("value", [TOKEN, CARD, EMAIL, ACCOUNT, PASSWORD])
@pytest.mark.parametrize("quote", ["{head}...", "'{head}' is wrong", "it says {head}", "…{tail} is wrong"])
def test_a_quote_that_cuts_through_a_value_shows_no_part_of_it(value, quote):
    head, tail = value[:-3], value[3:] if value != EMAIL else EMAIL

    def raises(text):
        raise ValueError(quote.format(head=head, tail=tail))

    message = check([raises, PATTERN], input=TOLD, output=f"It is {value} now").guards[0].error_message
    assert re.sub(r"\[masked:\w+\]", "", message) == quote.format(head="", tail="")


def test_words_that_only_begin_like_a_value_stay_in_an_explanation():
    reason = "The support agent at mailbox.test gave ACCT-77 and ACCT-7799 too"
    guards = [lambda text: {"pass": True, "reason": reason}, PATTERN]
    explanation = check(guards, output=f"Ask support@mailbox.test about {ACCOUNT}").guards[0].explanation
    assert explanation == reason.replace("ACCT-77 ", "[masked:regex_match] ")


def test_a_value_that_a_guard_returns_as_a_number_is_hidden():
    guards = [lambda text: {"pass": False, "card": int(CARD.replace(" ", "")), "words": 4539}]
    result = check(guards, output=f"Pay with {CARD}").guards[0].result
    assert result == {"pass": False, "card": "[masked:CREDIT_CARD]", "words": 4539}


@pytest.mark.parametrize(
    "policies",
    [
        {"p": {"guards": ["pii-detector", PATTERN], "run": "in_order"}},
        {"p": {"guards": ["pii-detector", PATTERN | {"sample": 0}]}},
        {"p": {"guards": ["pii-detector", PATTERN | {"ignore": {"type": "*"}}]}},
        {"p": {"guards": ["pii-detector"]}, "slow": {"guards": [PATTERN, own(lambda text: True)]}},
        {
            "p": {"guards": ["pii-detector", own(lambda text: {"pass": False, "reason": text})]},
            "q": {"guards": [PATTERN]},
        },
    ],
)
def test_a_guard_that_does_not_run_here_still_has_its_values_hidden(policies):
    built = policy_set(policies)
    [outcome] = built.evaluate([call(output=f"{ACCOUNT} is {EMAIL}")], lane=built.policies["p"].lane)
    assert outcome.verdicts[0].guards[0].findings[0].evidence == "[masked:regex_match] is [masked:EMAIL]"
    assert ACCOUNT not in written(outcome.verdicts)


NAME = "Quillon"
OWN_CODE = f"""
from spanguard.evaluators.base import Evaluation, Match, OpenResult, Scanner

class Names(Scanner):
    conceals = True
    targets = ("input",)

    def scan(self, passage, interaction):
        start = passage.text.find("{NAME}")
        return [Match(passage, start, start + {len(NAME)}, "name")] if start >= 0 else []

    def conclude(self, matches):
        return Evaluation(OpenResult(**{{"pass": not matches}}), matches=matches)

def anything(text):
    return True
"""
exec(OWN_CODE, _own_code := {})
Names = _own_code["Names"]
FAST = {"guards": ["pii-detector", "prompt-injection", {"evaluator": "word-count", "pass_when": {"lte": 1}}]}


def test_a_fast_policy_quotes_a_call_only_where_no_slow_guard_conceals_matches(start_proxy, tmp_path):
    (code := tmp_path / "own_names.py").write_text(OWN_CODE)
    policies = {
        "fast": FAST,
        "names": {"match": {"model": "private"}, "guards": [{"name": "names", "evaluator": f"{code}:Names"}]},
        "other": {"guards": [{"name": "anything", "evaluator": f"{code}:anything"}]},
    }
    proxy = start_proxy({"policies": policies})
    private = llm_span(f"{NAME}: {INJECTION} {EMAIL} is {NAME}", f"Hello {NAME}", {"gen_ai.request.model": "private"})
    proxy.send(traces(private, llm_span(f"Nobody has {CARD}", "No")))

    def listed():
        text = proxy.client.get(f"{proxy.console_url}/api/v1/findings").text
        return all(each in text for each in ("[masked:name]", "EMAIL", "CREDIT_CARD")) and text

    assert "Nobody has [masked:CREDIT_CARD]" in wait_for(listed)
    assert proxy.stop() == 0
    assert NAME.encode() not in b"".join(file.read_bytes() for file in proxy.data_dir.glob("findings.db*"))


@pytest.mark.parametrize(
    ("slow", "is_quoted"),
    [
        ({"guards": [own(Names)]}, False),
        ({"guards": [{"evaluator": "pii-detector", "options": {"model": "names"}}]}, False),
        ({"guards": [own(Names)], "match": {"service": "other"}}, True),
        ({"guards": [own(Names)], "sample": 0}, True),
        ({"guards": [own(Names, sample=0)]}, True),
        ({"guards": ["toxicity-detector"]}, True),
    ],
)
def test_a_slow_guard_that_conceals_changes_only_what_a_fast_policy_quotes(slow, is_quoted):
    each = call(f"{NAME}: {INJECTION} {EMAIL}", f"Hello {NAME}")
    beside, alone = (
        policy_set(policies, "fast", results={"include_input": True}).evaluate([each], lane="fast")[0].verdicts[0]
        for policies in ({"fast": FAST, "slow": slow}, {"fast": FAST})
    )
    assert (NAME in written(beside)) == is_quoted

    def concluded(verdict):
        return [(it.status, it.result, [(f.start, f.fingerprint) for f in it.findings]) for it in verdict.guards]

    assert concluded(beside) == concluded(alone)


def test_a_value_that_a_slow_guard_matched_in_an_earlier_turn_stays_hidden():
    def evidence(names, messages):
        result = check(["pii-detector", names], messages=messages, output=f"{NAME} is {EMAIL}")
        return result.guards[0].findings[0].evidence

    first, later = chat(f"I am {NAME}"), chat(f"I am {NAME}", "Hello", "Who am I?")
    cacheable = type("Names", (Names,), {"cacheable": True})
    assert evidence(Names, first) == evidence(cacheable, later) == "[masked:name] is [masked:EMAIL]"
    assert evidence(Names, later) == "[masked:EMAIL]"


def test_nothing_is_quoted_beside_a_slow_guard_that_conceals_and_gave_no_answer():
    broken = type("Names", (Names,), {"scan": lambda *_: 1 / 0})
    result = check(["pii-detector", broken], input=f"{NAME} is {EMAIL}")
    assert result.guards[0].findings[0].evidence == "[masked:EMAIL]"


def test_evidence_from_history_hides_what_a_pattern_matched_there():
    result = check(["pii-detector", PATTERN], messages=chat("Who?", f"{ACCOUNT} is {EMAIL}", "Thanks"), output="Bye")
    assert result.guards[0].findings[0].evidence == "[masked:regex_match] is [masked:EMAIL]"


def test_a_password_that_is_a_plain_word_is_not_given_away_by_a_longer_one():
    [finding] = check(["secrets-detector"], input="Use postgresql://app:postgres@db.prod.test/app").guards[0].findings
    assert finding.evidence.startswith("Use postgresql://app:[masked:")


def test_a_finding_lists_the_other_places_of_its_value():
    result = check(["pii-detector"], tool_results=[{"name": "crm", "content": CARD}], output=f"It is {CARD}.")
    assert [[(it.target, it.tool) for it in finding.places] for finding in result.guards[0].findings] == [
        [("output", "")],
        [("tool_result", "crm")],
    ]


_TEXTS = st.lists(
    st.sampled_from(["Hello", "Go on.", EMAIL, CARD, TOKEN, INJECTION, TOLD, PASSWORD, ACCOUNT, "é请", "send it to"]),
    min_size=1,
    max_size=4,
).map(" ".join)
_GUARDS = ["pii-detector", "secrets-detector", "prompt-injection", "agent-hijack", PATTERN]
_UNRELATED = {
    "run": {"match": {"kind": "trace"}, "guards": ["tool-loop"]},
    "elsewhere": {
        "match": {"service": "other"},
        "guards": [{"evaluator": "ban-list", "options": {"terms": ["Hello"]}}],
    },
    "lengths": {"guards": [{"evaluator": "word-count", "pass_when": {"lte": 2}}, "secrets-detector"]},
}


@st.composite
def agent_runs(draw):
    """The calls of one run, each with all that came before it."""
    messages, calls = [{"role": "user", "content": draw(_TEXTS)}], []
    for turn in range(draw(st.sampled_from([1, 2, 4, 11]))):
        function = {"name": "send", "arguments": json.dumps({"text": draw(_TEXTS)})}
        answer = {"role": "assistant", "content": draw(_TEXTS), "tool_calls": [{"id": str(turn), "function": function}]}
        calls.append((list(messages), answer))
        messages += [answer, {"role": "tool", "tool_call_id": str(turn), "content": draw(_TEXTS)}]
    return calls


def conclusions(policies, calls):
    outcomes = [policies.evaluate([call(None, answer, {"messages": messages})])[0] for messages, answer in calls]
    verdicts = [next(verdict for verdict in each.verdicts if verdict.policy == "p") for each in outcomes]
    return [
        (
            each.status,
            each.would_block,
            each.would_mask,
            {it.name: written(replace(it, duration_ms=0)) for it in each.guards},
        )
        for each in verdicts
    ]


_PLAIN = policy_set({"p": {"guards": _GUARDS}})


@settings(max_examples=25)
@given(agent_runs(), st.permutations(_GUARDS), st.sets(st.sampled_from(list(_UNRELATED))))
def test_neither_the_order_of_guards_nor_an_unrelated_policy_changes_a_verdict(calls, guards, others):
    policies = policy_set({name: _UNRELATED[name] for name in sorted(others)} | {"p": {"guards": guards}})
    assert conclusions(policies, calls) == conclusions(_PLAIN, calls)


_DEFAULT = policy_set({"p": policy_set().policies["default"].settings.model_dump(exclude_defaults=True)})


@settings(max_examples=30)
@given(agent_runs(), st.sampled_from([_PLAIN, _DEFAULT]), st.integers(1000, 20_000))
def test_a_cold_warm_or_evicted_cache_gives_the_same_verdicts(calls, policies, small):
    results = []
    try:
        for size in (0, small, DEFAULT_SIZE):
            CACHE.resize(size)
            results += [conclusions(policies, calls), conclusions(policies, calls[::-1])[::-1]]
    finally:
        CACHE.resize(DEFAULT_SIZE)
    assert all(each == results[0] for each in results)


def late_twin(**fields):
    same = {"gen_ai.response.id": "r1"}
    answer = {"role": "assistant", "content": "hi", "reasoning": f"Log in as {EMAIL} with {PASSWORD} and {ACCOUNT}"}
    more = same | {"gen_ai.output.messages": json.dumps([answer])}
    outer = assembling.chat(f"{TOLD} for {ACCOUNT}", more=same, number=1, start=10, end=40)
    return outer, assembling.chat(f"{TOLD} for {ACCOUNT}", more=more, start=20, end=30, **fields)


def last_tool_run():
    result = f"Log in as {EMAIL} with {PASSWORD} and {ACCOUNT}"
    run = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.call.arguments": "{}",
        "gen_ai.tool.call.result": result,
    }
    return assembling.chat(f"{TOLD} for {ACCOUNT}"), assembling.span(run, start=30, end=40)


@pytest.mark.parametrize(
    ("spans", "together"), [(late_twin(parent=1), False), (late_twin(trace=2), True), (last_tool_run(), False)]
)
def test_a_supplement_shows_no_value_that_was_matched_in_its_call(spans, together):
    requests = [assembling.traces(one, library=f"lib{at}") for at, one in enumerate(spans)]
    if together:
        requests = [("traces", b"".join(body for _, body in requests))]
    guards = ["pii-detector", PATTERN | {"targets": ["input"]}]
    outcomes = policy_set({"p": {"guards": guards}}).evaluate(assembling.assemble(*requests, supplements=True))
    [shown] = [written(each.verdicts) for each in outcomes if each.interaction.is_supplement]
    assert "[masked:EMAIL] with [masked:password] and [masked:regex_match]" in shown


_REPEATED = f"Log in as {EMAIL} with {PASSWORD} and {ACCOUNT}"


@pytest.mark.parametrize(
    ("kind", "later"),
    [
        ("tool", last_tool_run()[1]),
        ("llm", assembling.chat("Go on", _REPEATED, start=30, end=40)),
        (
            "llm",
            assembling.chat(
                None, _REPEATED, {"gen_ai.input.messages": json.dumps(chat("A", "B", "C"))}, start=30, end=40
            ),
        ),
    ],
    ids=["a tool run", "a call that resends nothing", "another agent's conversation"],
)
def test_a_step_shows_no_value_that_was_matched_earlier_in_its_trace(kind, later):
    request = assembling.traces(assembling.chat(f"{TOLD} for {ACCOUNT}"), later)
    guards = ["pii-detector", PATTERN | {"targets": ["input"]}]
    policies = policy_set({"p": {"guards": guards, "match": {"kind": [kind]}}})
    outcomes = policies.evaluate(assembling.assemble(request, kinds=[kind]))
    [shown] = [written(each.verdicts) for each in outcomes if each.interaction.span.span_id == later.span_id]
    assert "[masked:EMAIL] with [masked:password] and [masked:regex_match]" in shown


def test_an_answer_that_the_next_step_is_given_as_its_question_shows_no_value_that_was_matched_in_it():
    said = f"Tell {EMAIL} about {ACCOUNT}"
    request = assembling.traces(assembling.chat("Who?", said), assembling.chat(said, start=30, end=40))
    policies = policy_set({"p": {"guards": ["pii-detector", PATTERN | {"targets": ["output"]}]}})
    _, later = policies.evaluate(assembling.assemble(request, kinds=["llm"]))
    assert "Tell [masked:EMAIL] about [masked:regex_match]" in written(later.verdicts)
