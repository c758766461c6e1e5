"""The window: what waits for how long, what it holds, and the context that a trace gives."""

import gc
import json
import sys
import tracemalloc

import pytest

from spanguard.genai.window.trace import MAX_STEPS
from tests.support.assembling import ALL_KINDS, SECOND, assemble, assembler, chat, log, logs, span, texts, traces

QUESTION = logs(log("gen_ai.user.message", {"content": "q"}, number=1))
ANSWER = logs(log("gen_ai.choice", {"message": {"content": "a"}}, number=1))
SILENT = traces(chat(None, None, number=1))


def add(window, request, at, position=None, tenant=()):
    return window.add(*request, tenant=tenant, arrival_ns=int(at * SECOND), position=position)


def retrieval(*documents, **fields):
    listed = json.dumps([{"id": "d", "content": text} for text in documents])
    return span({"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": listed}, **fields)


def tool(name, **fields):
    details = {"gen_ai.tool.name": name, "gen_ai.tool.call.arguments": "{}", "gen_ai.tool.call.result": "done"}
    return span({"gen_ai.operation.name": "execute_tool", **details}, **fields)


def numbers(interactions):
    return [int.from_bytes(interaction.span.span_id) for interaction in interactions]


@pytest.mark.parametrize("call", [chat(), chat(None, "a"), chat("q", None, status={"code": 2})])
def test_a_call_with_output_or_with_input_and_an_error_does_not_wait(call):
    window = assembler()
    assert len(add(window, traces(call), 1, "p")) == 1
    assert window.held_positions() == set()


def test_a_call_without_output_waits_ten_seconds():
    window = assembler()
    assert add(window, SILENT, 1, "spans") + add(window, QUESTION, 2, "logs") == []
    assert (window.next_deadline_ns(), window.waiting_positions()) == (11 * SECOND, {"spans"})
    assert window.held_positions() == {"spans", "logs"}
    assert window.advance(11 * SECOND - 1) == []
    [call] = window.advance(11 * SECOND)
    assert (texts(call), call.missing) == ([("input", "q")], ("output",))
    assert window.held_positions() == set()
    assert (window.advance(601 * SECOND), window.next_deadline_ns(), window.size) == ([], None, 0)


def test_the_wait_ends_when_the_output_arrives():
    window = assembler()
    assert add(window, QUESTION, 1) + add(window, SILENT, 500) == []
    [call] = add(window, ANSWER, 501)
    assert texts(call) == [("input", "q"), ("output", "a")]
    assert window.held_positions() == set()


def test_an_answer_whose_span_never_comes_is_evaluated_after_a_minute():
    window = assembler()
    assert add(window, QUESTION, 1) + add(window, ANSWER, 100) + window.advance(159 * SECOND) == []
    [call] = window.advance(160 * SECOND)
    assert texts(call) == [("input", "q"), ("output", "a")]


def test_time_is_that_of_arrival_so_a_backlog_gives_the_same_result():
    window = assembler()
    add(window, QUESTION, 1)
    add(window, SILENT, 602)
    call, late = add(window, ANSWER, 613)
    assert call.missing == ("input", "output")
    assert (late.is_supplement, texts(late)) == (True, [("output", "a")])


def test_a_resend_adds_nothing_but_a_repeated_message_does():
    twice = logs(*[log("gen_ai.user.message", {"content": "yes"}, number=1)] * 2)
    [call] = assemble(twice, twice, SILENT, ANSWER, SILENT, ANSWER)
    assert texts(call) == [("input", "yes"), ("input", "yes"), ("output", "a")]


def test_logs_are_read_though_they_and_their_span_have_no_trace_id():
    question = logs(log("gen_ai.user.message", {"content": "q"}, trace=0, number=1))
    [call] = assemble(question, traces(chat(None, "a", trace=0, number=1)))
    assert texts(call) == [("input", "q"), ("output", "a")]


def test_other_text_under_the_same_span_id_is_evaluated():
    assert len(assemble(traces(chat("one", number=1)), traces(chat("two", number=1)))) == 2


def test_tenants_share_nothing():
    pear, plum = (("x-scope-orgid", "pear"),), (("x-scope-orgid", "plum"),)
    window = assembler()
    add(window, QUESTION, 1, tenant=pear)
    add(window, traces(retrieval("private")), 1, tenant=pear)
    request = traces(chat(None, "a", number=1))
    [theirs], [ours] = add(window, request, 2, tenant=plum), add(window, request, 2, tenant=pear)
    assert (theirs.tenant, texts(theirs)) == (plum, [("output", "a")])
    assert (ours.tenant, texts(ours)) == (pear, [("input", "q"), ("output", "a"), ("document", "private")])


def test_logs_stay_held_while_their_spans_record_is():
    window = assembler()
    add(window, QUESTION, 1, "logs")
    add(window, traces(chat(None, "a", number=1), chat(None, None, trace=2)), 2, "spans")
    assert window.held_positions() == {"logs", "spans"}


def test_release_oldest_gives_up_the_older_half():
    window = assembler()
    for number in (1, 2, 3, 4):
        add(window, traces(chat(None, None, trace=number, number=number)), number, number)
    assert numbers(window.release_oldest()) == [1, 2]
    assert window.held_positions() == {3, 4}


def test_documents_go_to_the_calls_that_end_after_their_retrieval():
    window = assembler()
    first = add(window, traces(chat(end=15), retrieval("one", "two", start=16, end=20)), 1, "documents")
    assert window.advance(50 * SECOND) == []
    assert window.held_positions() == {"documents"}
    later = add(window, traces(chat(start=21, end=30), retrieval("two", "three", end=35), chat(start=36, end=40)), 55)
    assert [list(call.documents) for call in first + later] == [[], ["one", "two"], ["one", "two", "three"]]
    window.advance(1000 * SECOND)
    assert (window.held_positions(), window.size) == (set(), 0)


def test_a_huge_document_is_read_once_and_not_by_every_later_call():
    calls = assemble(traces(retrieval("x" * 300_000, "small", end=11), chat(end=20), chat(end=30)))
    assert [list(map(len, call.documents)) for call in calls] == [[300_000, 5], [5]]


def test_steps_are_what_came_before_and_the_call_itself():
    spans = [chat(number=3, start=30, end=40), tool("f", number=2, start=21, end=29), chat(number=1)]
    first, second = assemble(traces(*spans))
    assert (numbers(first.steps), numbers(second.steps)) == ([1], [1, 2, 3])


def test_a_trace_is_returned_on_its_root_when_it_goes_quiet():
    window = assembler(["trace"])
    root = span({"traceloop.span.kind": "workflow", "traceloop.entity.input": '"find it"'}, number=9, start=1, end=99)
    add(window, traces(chat("q", "a1", number=1, parent=9), tool("f", number=2, parent=9, start=21, end=22)), 1, "a")
    add(window, traces(chat("q2", "a2", number=3, parent=9, start=23, end=30), root), 9, "b")
    assert (window.advance(18 * SECOND), window.waiting_positions()) == ([], {"a", "b"})
    [trace] = window.advance(19 * SECOND)
    assert (trace.kind, numbers([trace]), numbers(trace.steps)) == ("trace", [9], [1, 2, 3])
    assert texts(trace) == [("input", "find it"), ("tool_call", "{}"), ("tool_result", "done"), ("output", "a2")]
    assert trace.attributes["traceloop.span.kind"] == "workflow"
    assert (window.waiting_positions(), window.flush()) == (set(), [])


def test_a_trace_that_resumes_is_returned_again_whole_on_another_span():
    window = assembler(["trace"])
    add(window, traces(chat(number=1, parent=9)), 1)
    [early, _] = add(window, traces(chat(number=2, parent=9, start=30, end=40)), 60)
    [late] = window.advance(70 * SECOND)
    assert (numbers([early, late]), numbers(late.steps)) == ([1, 2], [1, 2])


def test_an_agent_gets_its_steps_however_long_they_took():
    window = assembler(["agent"])
    add(window, traces(tool("f", number=1, parent=9)), 1)
    window.advance(100 * SECOND)
    [agent] = add(window, traces(span({"gen_ai.operation.name": "invoke_agent"}, number=9, start=1, end=99)), 120)
    assert numbers(agent.steps) == [9, 1]


def test_agents_side_by_side_get_only_their_own_steps():
    agents = [span({"gen_ai.operation.name": "invoke_agent"}, number=n, parent=7, start=1, end=99) for n in (8, 9)]
    found = assemble(traces(chat("a", number=1, parent=8), chat("b", number=2, parent=9), *agents), kinds=["agent"])
    assert [numbers(each.steps) for each in found if each.kind == "agent"] == [[8, 1], [9, 2]]


def test_an_agent_waits_for_the_content_of_its_calls():
    agent = span({"gen_ai.operation.name": "invoke_agent"}, number=9, start=1, end=99)
    [_, run] = assemble(traces(chat(None, None, number=1, parent=9), agent), QUESTION, ANSWER, kinds=["agent"])
    assert texts(run) == [("input", "q"), ("output", "a")]


def test_kinds_can_change():
    window = assembler()
    assert add(window, traces(tool("f")), 1) == []
    window.needs.kinds = {"tool"}
    assert [found.kind for found in add(window, traces(tool("f")), 2)] == ["tool"]


def test_a_trace_is_not_left_waiting_in_the_queue_when_its_policy_is_removed():
    window = assembler(["trace"], max_size=20_000)
    add(window, traces(chat()), 1, "first")
    window.needs.kinds = ()
    add(window, traces(chat("x" * 3000, start=30, end=40)), 2)
    window.advance(12 * SECOND)
    assert window.waiting_positions() == set()


def test_a_flood_of_finished_calls_does_not_push_out_one_that_waits():
    window = assembler(max_size=100_000)
    add(window, SILENT, 1)
    for trace in range(2, 200):
        add(window, traces(chat("x" * 2000, trace=trace)), 2)
    assert texts(add(window, ANSWER, 3)[0]) == [("output", "a")]


@pytest.mark.parametrize("kinds", [(), ALL_KINDS])
def test_memory_is_bounded_without_the_garbage_collector_and_no_call_is_lost(kinds):
    limit, text = 200_000, "x" * 2000
    requests = []
    for n in range(1, 300):
        requests.append(logs(log("gen_ai.user.message", {"content": text}, trace=n, number=n % 2 + 1)))
        requests.append(traces(chat(text, None, trace=n, number=1), retrieval(text, trace=n), chat(text, trace=10**6)))
    assemble(*requests[:4], kinds=kinds)
    window, calls = assembler(kinds, max_size=limit), 0
    gc.disable()
    tracemalloc.start()
    try:
        for position, request in enumerate(requests):
            calls += sum(found.kind == "llm" for found in add(window, request, 1, position))
            window.held_positions()
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held < limit * 1.5
    assert (
        calls + sum(found.kind == "llm" for found in window.flush()) == 2 * 299 + 150
    )  # with the logs that have no span


CROWDS = {
    "parallel calls": lambda n: chat(f"q{n}", more={"gen_ai.response.id": "same"}, number=n, parent=10**6),
    "silent siblings": lambda n: chat("q" if n % 2 else None, "a" if n % 2 else None, parent=10**6, start=n, end=n + 3),
    "nested twins": lambda n: chat(number=n, parent=n - 1, start=n, end=10**6 - n),
    "retrievals": lambda n: retrieval(f"d{n}", start=n, end=n) if n % 2 else chat(start=n, end=n),
    "one span id": lambda n: chat(f"q{n}", number=1),
}


def count_calls(function):
    count = 0

    def counter(*_):
        nonlocal count
        count += 1

    sys.setprofile(counter)
    try:
        result = function()
    finally:
        sys.setprofile(None)
    return count, result


@pytest.mark.parametrize("crowd", CROWDS)
def test_work_grows_in_line_with_the_calls_in_a_trace(crowd):
    small, large = (traces(*map(CROWDS[crowd], range(1, size + 1))) for size in (200, 800))
    few, _ = count_calls(lambda: assemble(small))
    many, calls = count_calls(lambda: assemble(large))
    assert many < 4.8 * few
    assert max(len(call.steps) + len(call.documents) for call in calls) <= MAX_STEPS + 100
