"""A judge behind a real `spanguard serve`."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.sink import Reply
from tests.support.spans import attributes, llm_span, traces


@pytest.fixture
def proxy(start_proxy, sink, server):
    config = {
        "exporters": {"apm": {"endpoint": sink.http_url}},
        "judges": {"default": server.config(max_calls=3, mask=False)},
        "policies": {"judged": {"guards": [{"evaluator": "coherence"}]}},
    }
    return start_proxy(config)


def summary_of(sink, span):
    return sink.wait_for(lambda _: [each for each in sink.summaries() if each.parent_span_id == span.span_id])


def test_an_export_sent_twice_is_judged_once_under_one_id(proxy, sink, server):
    server.delay = 0.2
    sink.reply = lambda _: Reply(503) if len(sink.attempts) == 1 else None
    call, last = llm_span(), llm_span(answer="The last one.")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(proxy.send, [traces(call)] * 2))
    summary_of(sink, call)
    proxy.send(traces(call))
    proxy.send(traces(last))
    summary_of(sink, last)
    assert len({summary.span_id for summary in summary_of(sink, call)}) == 1
    assert sum("At nine." in request.user for request in server.requests) == 1


def test_the_judges_own_calls_are_not_judged_and_nothing_leaks(proxy, sink, server):
    password = "Tr4il-" + "mix-88"
    server.script({"reason": f"It gives away {password}.", "score": 0})
    call = llm_span(answer=f"Use postgres://svc:{password}@db.test/app")
    proxy.send(traces(call))
    sink.wait_for(lambda _: any(span.name == "coherence.guard" for span in sink.spans()))
    results = [span for span in sink.spans() if span.span_id != call.span_id]
    metrics = proxy.client.get(f"{proxy.console_url}/metrics").text
    assert "gives away" in str(results) and password not in str(results) + proxy.log() + metrics

    sent = server.requests[0].body["messages"]
    messages = [{"role": each["role"], "parts": [{"type": "text", "content": each["content"]}]} for each in sent]
    gateway = llm_span(answer='{"score": 0}', values={"gen_ai.input.messages": json.dumps(messages)})
    last = llm_span(answer="The last one.")
    proxy.send(traces(*results, gateway))
    proxy.send(traces(last))
    summary_of(sink, last)
    sink.wait_for(lambda _: gateway in sink.spans())
    assert {summary.parent_span_id for summary in sink.summaries()} == {call.span_id, last.span_id}
    assert len(server.requests) == 2

    # A loop that slips past the marker ends at the budget.
    looping = [llm_span(answer=f"Round {number}.") for number in range(4)]
    proxy.send(traces(*looping))
    reasons = [attributes(summary_of(sink, span)[0]).get("spanguard.skip_reason") for span in looping]
    assert (reasons.count("budget"), len(server.requests)) == (3, 3)
