"""Two spans for one call give one interaction, and two calls never do."""

import pytest

from tests.support.assembling import assemble, chat, log, logs, messages, span, texts, traces

ID, OTHER_ID = {"gen_ai.response.id": "r1"}, {"gen_ai.response.id": "r2"}
OUTER, INNER = {"number": 1, "start": 10, "end": 40}, {"number": 2, "start": 20, "end": 30}


def kept(*requests, shards=1):
    return sorted(int.from_bytes(call.span.span_id) for call in assemble(*requests, shards=shards))


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize("is_root", [False, True])
def test_a_streamed_call_that_logfire_reports_later_is_one_call(is_root, shards):
    def place(number):
        return {"number": number, **({"trace": number} if is_root else {"parent": 9})}

    spans = [
        chat(answer=None, start=10, end=20, **place(1)),
        chat(start=30, end=30, **place(2)),
        chat(answer=None, start=11, end=21, **place(3)),  # the same question, whose stream was never read
        chat("other", start=40, end=40, **place(4)),
    ]
    assert kept(traces(*spans, library="logfire.openai"), shards=shards) == [2, 3, 4]


TWINS = {
    "one response id": (chat(more=ID, **OUTER), chat(more=ID, **INNER), 1),
    "content beats being outer": (chat(None, None, ID, **OUTER), chat(more=ID, **INNER), 2),
    "neither has content": (chat(None, None, ID, **OUTER), chat(None, None, ID, **INNER), 1),
    "siblings of which one has content": (chat(parent=9, **OUTER), chat(None, None, parent=9, **INNER), 1),
    "parent and child with equal input": (chat(**OUTER), chat(parent=1, **INNER), 1),
    "a child without content": (chat(**OUTER), chat(None, None, parent=1, **INNER), 1),
}
STRANGERS = {
    "one after the other": (chat(more=ID, number=1, start=10, end=20), chat(more=ID, number=2, start=20, end=30)),
    "a repeated id with other text": (chat("one", more=ID, **OUTER), chat("two", more=ID, **INNER)),
    "siblings that both have content": (chat(parent=9, **OUTER), chat(parent=9, **INNER)),
    "siblings that both lack it": (chat(None, None, parent=9, **OUTER), chat(None, None, parent=9, **INNER)),
    "siblings with other ids": (chat(more=ID, parent=9, **OUTER), chat(None, None, OTHER_ID, parent=9, **INNER)),
    "siblings with other models": (
        chat(parent=9, **OUTER),
        chat(None, None, {"gen_ai.request.model": "m2"}, parent=9, **INNER),
    ),
    "a sibling that failed": (chat(parent=9, **OUTER), chat(None, None, parent=9, status={"code": 2}, **INNER)),
    "a child with other input": (chat("one", **OUTER), chat("two", parent=1, **INNER)),
    "a child with another id and answer": (chat("q", "a", ID, **OUTER), chat("q", "b", OTHER_ID, parent=1, **INNER)),
    "one library in two traces": (chat(more=ID, trace=1, **OUTER), chat(more=ID, trace=2, **INNER)),
}


@pytest.mark.parametrize("case", TWINS)
def test_twins(case):
    outer, inner, winner = TWINS[case]
    assert kept(traces(outer, inner)) == kept(traces(inner, outer)) == [winner]
    assert len(kept(traces(inner), traces(outer))) == len(kept(traces(outer), traces(inner))) == 1


@pytest.mark.parametrize("case", STRANGERS)
def test_strangers(case):
    one, other = STRANGERS[case]
    assert kept(traces(one, other)) == kept(traces(other), traces(one)) == [1, 2]


def test_three_layers_give_the_outermost():
    layers = [chat(number=n, parent=n - 1, start=n, end=100 - n) for n in (3, 2, 1)]
    assert kept(traces(*layers)) == [1]


def test_one_call_speaks_for_only_one_silent_sibling():
    silent = [chat(None, None, number=n, parent=9) for n in (2, 3)]
    assert len(kept(traces(chat(number=1, parent=9), *silent))) == 2


def test_a_parallel_call_whose_logs_come_later_is_no_twin():
    its_logs = logs(log("gen_ai.choice", {"message": {"content": "late"}}, number=2))
    assert kept(traces(chat(parent=9, **OUTER), chat(None, None, parent=9, **INNER)), its_logs) == [1, 2]


def test_twins_that_each_have_one_side_give_both():
    [call] = assemble(traces(chat("q", None, ID, **OUTER), chat(None, "a", ID, **INNER)))
    assert (texts(call), call.missing) == ([("input", "q"), ("output", "a")], ())


def test_a_later_twin_with_more_content_is_evaluated_too():
    assert kept(traces(chat(None, "a", ID, **INNER)), traces(chat("q", "a", ID, **OUTER))) == [1, 2]


@pytest.mark.parametrize("shards", [1, 2, 3, 5])
def test_twins_in_other_traces_are_matched_within_a_request_by_every_worker(shards):
    for trace in range(2, 8):
        framework = traces(chat(more=ID, trace=1, **OUTER), library="framework")[1]
        client = traces(chat(more=ID, trace=trace, **INNER), library="client")[1]
        assert kept(("traces", framework + client), shards=shards) == [1]


def agent(number, name=None, task=None, **fields):
    attributes = {"gen_ai.agent.name": name, "gen_ai.input.messages": task and messages("user", task)}
    known = {key: value for key, value in attributes.items() if value}
    return span(
        {"gen_ai.operation.name": "invoke_agent", **known}, number=number, start=10 - number, end=50 + number, **fields
    )


AROUND_AN_AGENT = {
    "a wrapper": ([agent(2)], [1]),
    "two wrappers": ([agent(2, parent=3), agent(3)], [1]),
    "a second library's span": ([agent(2, "desk", "Find it")], [1]),
    "an agent of another name": ([agent(2, "boss")], [1, 2]),
    "an agent with another task": ([agent(2, task="Plan my trip")], [1, 2]),
    "an agent with a call of its own": ([chat("Plan", parent=2, start=8, end=9), agent(2)], [1, 2]),
}


@pytest.mark.parametrize("case", AROUND_AN_AGENT)
def test_nested_spans_of_one_agent_run_give_one_run(case):
    around, judged = AROUND_AN_AGENT[case]
    spans = [chat("Find it", parent=1), agent(1, "desk", "Find it", parent=2), *around]
    for requests in ([traces(*spans)], map(traces, spans)):
        runs = [each for each in assemble(*requests, kinds=["agent"]) if each.kind == "agent"]
        assert [int.from_bytes(run.span.span_id) for run in runs] == judged


def test_an_agent_s_span_in_another_service_gives_its_own_run():
    inner = traces(chat("Find it", parent=1), agent(1, "desk", "Find it", parent=2))
    signal, outer = traces(agent(2))
    found = assemble(inner, (signal, outer.replace(b"shop", b"gate")), kinds=["agent"])
    assert [each.service for each in found if each.kind == "agent"] == ["shop", "gate"]
