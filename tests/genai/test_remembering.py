"""How long a trace is remembered, at what cost, and what the store is told of it."""

import pytest

from tests.genai.test_assembly import add
from tests.genai.test_conversation import answers, asks, llm, says
from tests.support.assembling import assembler, chat, span, traces
from tests.support.guards import policy_set

UNRELATED = {"other": {"match": {"kind": "trace", "service": "none"}, "guards": ["pii-detector"]}}


@pytest.mark.parametrize("others", [{}, UNRELATED])
@pytest.mark.parametrize("gap", [5, 11, 500])
def test_a_loop_is_found_however_slow_its_steps_and_whatever_other_policies_there_are(gap, others):
    policies = policy_set({"loops": {"guards": ["tool-loop"]}, **others})
    window = assembler(policies.kinds)
    spans = [llm([answers(("No", f"c{n - 1}"))], asks(("poll", f"c{n}")), 10 * n) for n in range(1, 7)]
    calls = [call for n, one in enumerate(spans) for call in add(window, traces(one), n * gap) if call.kind == "llm"]
    assert [outcome.verdicts[0].status for outcome in policies.evaluate(calls)] == ["PASSED"] * 3 + ["FAILED"] * 3


def test_a_finished_trace_is_remembered_and_holds_no_record():
    window = assembler()
    add(window, traces(chat(start=10, end=20)), 1, "first")
    assert window.held_positions() == set()
    assert len(add(window, traces(chat(start=30, end=40)), 300)[0].steps) == 2


def test_a_late_twin_gets_no_second_verdict_though_no_guard_reads_the_trace():
    window = assembler()
    assert len(add(window, traces(chat(number=2, parent=1, start=20, end=30)), 1)) == 1
    assert add(window, traces(chat(number=1, start=10, end=40)), 60) + window.flush() == []


def test_a_run_keeps_its_context_when_the_queue_needs_its_records_back():
    window = assembler()
    add(window, traces(llm([says("user", "Go")], asks(("read", "1")), 10)), 1, "first")
    assert window.held_positions() == {"first"}
    assert (window.release_oldest(), window.held_positions()) == ([], set())
    [call] = add(window, traces(llm([answers(("A letter", "1"))], says("assistant", "Done"), 30)), 60)
    assert [passage.tool for passage in call.passages() if passage.target == "tool_result"] == ["read"]


def test_a_long_run_takes_the_room_of_its_new_texts():
    window, sent = assembler(), [says("user", "Go")]
    for turn in range(60):
        add(window, traces(llm(sent, asks(("read", str(turn))), 10 * turn)), turn)
        sent += asks(("read", str(turn))), answers((f"{turn} " + "x" * 5000, str(turn)))
    assert window.size < 3 * 60 * 5000


def test_outlines_give_each_span_of_a_flagged_trace_once_however_late():
    window = assembler(outlines=True)

    def outlined(flagged):
        return [(int.from_bytes(s.span_id), s.kind, s.user_id) for each in window.outlines(flagged) for s in each.spans]

    add(window, traces(chat(number=1, parent=3), chat(trace=2)), 1)
    flagged = add(window, traces(chat(number=2, parent=3, start=30, end=40)), 60)
    assert (outlined(flagged), outlined([])) == ([(1, "llm", ""), (2, "llm", "")], [])
    add(window, traces(span({"openinference.span.kind": "CHAIN"}, number=3, parent=4, end=50)), 120)
    add(window, traces(span({"user.id": "u1"}, number=4, end=60), span({"user.id": "u2"}, trace=3)), 180)
    assert outlined([]) == [(3, "chain", ""), (4, "span", "u1")]


def test_a_call_takes_the_ids_of_ancestors_that_came_with_it():
    agent = span({"gen_ai.operation.name": "invoke_agent", "session.id": "s1"}, number=2, parent=3, end=30)
    [call] = add(assembler(), traces(chat(parent=2), agent, span({"user.id": "u1"}, number=3, end=40)), 1)
    assert (call.user_id, call.conversation_id) == ("u1", "s1")


def test_runs_that_are_over_hold_no_record_and_push_out_none_that_is_under_way():
    window = assembler(max_size="200KB")
    add(window, traces(llm([says("user", "Go")], asks(("read", "1")), 10)), 1, "slow")
    for trace in range(2, 60):
        add(window, traces(llm([says("user", "x" * 9000)], asks(("read", "1")), 10, trace=trace)), 2, trace)
        add(window, traces(llm([answers(("A", "1"))], says("assistant", "Done"), 30, trace=trace)), 2, trace)
    assert window.held_positions() == {"slow"}
    [call] = add(window, traces(llm([answers(("A letter", "1"))], says("assistant", "Done"), 30)), 3)
    assert len(call.steps) == 2
