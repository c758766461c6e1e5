"""No answer of a destination jams the line, and none that is not about the data deletes any."""

import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from grpc import StatusCode

from tests.support import spans
from tests.support.proxy import run
from tests.support.sink import Reply, Sink
from tests.support.waiting import wait_for

# With these caps, whatever is taken for refused data is deleted within a second.
NO_ROOM_FOR_REJECTED = {"rejected_max_size": 0, "rejected_max_age": 0}
WEB_PAGE = Reply(200, b"<!doctype html>", {"Content-Type": "text/html"})


def ids(some):
    return {span.span_id for span in some}


def bulky(size=20_000, name="GET /"):
    return spans.span(name, values={"noise": os.urandom(size)})


class Destinations:
    """One destination for each way of answering, all on one sink, which tells them apart by a header."""

    def __init__(self, sink, replies, **options):
        self.sink, self.replies = sink, replies
        self.exporters = {
            name: {
                "endpoint": sink.grpc_url if isinstance(reply.status, StatusCode) else sink.http_url,
                "protocol": "grpc" if isinstance(reply.status, StatusCode) else "http/protobuf",
                "headers": {"x-name": name},
                **options,
            }
            for name, reply in replies.items()
        }

    def refuse(self, condition):
        self.sink.reply = lambda received: self.replies[received.headers["x-name"]] if condition(received) else None

    def attempts(self, name):
        return [each for each in list(self.sink.attempts) if each.headers["x-name"] == name]

    def lacking(self, some):
        """The names of those that do not have all these spans."""
        taken = {name: set() for name in self.replies}
        for each in list(self.sink.requests):
            taken[each.headers["x-name"]] |= ids(each.spans)
        return [name for name, found in taken.items() if not ids(some) <= found]

    def wait_for(self, some):
        wait_for(lambda: not self.lacking(some), explain=lambda: self.lacking(some))


def replies(*statuses):
    return {getattr(status, "name", str(status)): Reply(status) for status in statuses}


def test_a_spell_of_any_refusal_deletes_nothing_and_ends_by_itself(sink, start_proxy, on_engine):
    codes = "UNAUTHENTICATED", "PERMISSION_DENIED", "INTERNAL", "UNIMPLEMENTED", "RESOURCE_EXHAUSTED"
    answers = replies(401, 403, 404, 429, 500, 307, *(StatusCode[code] for code in codes)) | {"page": WEB_PAGE}
    destinations = Destinations(sink, answers)
    destinations.refuse(lambda _: True)
    proxy = start_proxy(on_engine({"exporters": destinations.exporters, "queue": NO_ROOM_FOR_REJECTED}))
    sent = [spans.span() for _ in range(100)]
    proxy.send(spans.traces(*sent[:50]))
    proxy.send(spans.traces(*sent[50:]))
    wait_for(lambda: proxy.log().count("is failing") == len(answers))
    assert (proxy.metric("destination_up"), proxy.metric("problem")) == (0, len(answers))
    assert proxy.metric("problem", part="export-401", reason="denied") == 1
    assert len(destinations.attempts("RESOURCE_EXHAUSTED")) < 20
    assert proxy.metric("delivered_items_total") == 0
    sink.requests.clear()  # the sink takes a web page for a delivery
    destinations.refuse(lambda _: False)
    wait_for(lambda: proxy.metric("delivered_items_total") == 100 * len(answers))
    destinations.wait_for(sent)
    wait_for(lambda: proxy.metric("problem") == 0)
    assert proxy.metric("dropped_items_total") == proxy.metric("rejected_items_total") == 0


def test_only_data_that_is_refused_while_other_data_is_taken_may_expire(sink, start_proxy, on_engine):
    sink.reply = lambda _: Reply(400)
    proxy = start_proxy(on_engine({"queue": NO_ROOM_FOR_REJECTED}), "--forward", sink.http_url)
    innocent = [spans.span() for _ in range(3)]
    proxy.send(spans.traces(*innocent))
    wait_for(lambda: proxy.metric("rejected_items_total") == 3)
    sink.reply = lambda received: Reply(400) if b"unwelcome" in received.body else None
    proxy.send(spans.traces(spans.span(), spans.span("unwelcome")))
    wait_for(lambda: proxy.send(spans.traces(spans.span())) or proxy.metric("dropped_items_total"))
    assert run("queue", "retry", "--data-dir", proxy.data_dir).returncode == 0
    assert ids(innocent) <= ids(sink.spans())
    assert proxy.metric("dropped_items_total") == proxy.metric("dropped_items_total", reason="rejected_expired") == 1


@pytest.mark.parametrize("status", [400, 413])
def test_a_spell_in_which_all_is_refused_deletes_nothing_that_was_throttled_before(sink, start_proxy, status):
    def attempts():
        return sum(b"throttled" in each.body for each in list(sink.attempts))

    def send_other():
        proxy.send(spans.traces(spans.span()))
        time.sleep(0.1)

    sink.reply = lambda received: Reply(429) if b"throttled" in received.body else None
    proxy = start_proxy({"queue": NO_ROOM_FOR_REJECTED}, "--forward", sink.http_url)
    proxy.send(spans.traces(span := spans.span("throttled")))
    wait_for(lambda: send_other() or proxy.metric("deferred_bytes"))
    deferred_after = attempts()
    wait_for(lambda: send_other() or attempts() >= deferred_after + 2)
    for _ in range(4):
        send_other()
    sink.reply = lambda _: Reply(status)
    before_spell = attempts()
    wait_for(lambda: attempts() > before_spell)
    time.sleep(2)  # the caps are applied once a second
    assert proxy.metric("dropped_items_total") == 0
    sink.reply = lambda _: None
    assert run("queue", "retry", "--data-dir", proxy.data_dir).returncode == 0
    assert span in sink.spans()


def test_a_span_that_keeps_failing_costs_no_other_whatever_the_answer(sink, start_proxy, on_engine):
    answers = replies(400, 403, 500, 503, StatusCode.INTERNAL) | {
        "space": Reply(StatusCode.INVALID_ARGUMENT, b"invalid span name: "),
        "long": Reply(StatusCode.INVALID_ARGUMENT, b"x" * 100_000),
    }
    destinations = Destinations(sink, answers)
    destinations.refuse(lambda received: b"unwelcome" in received.body)
    proxy = start_proxy(on_engine({"exporters": destinations.exporters}))
    good = [spans.span() for _ in range(60)]
    proxy.send(spans.traces(*good[:7], spans.span("unwelcome"), *good[7:10]))
    for start in range(10, 60, 10):
        proxy.send(spans.traces(*good[start : start + 10]))
    # Some answers blame a request only while others are taken.
    wait_for(lambda: proxy.send(spans.traces(spans.span())) or time.sleep(0.1) or not destinations.lacking(good))
    wait_for(lambda: proxy.metric("queue_bytes") < 5000)
    assert proxy.metric("dropped_items_total") == 0
    wait_for(lambda: proxy.send(spans.traces(spans.span())) or proxy.metric("destination_up") == len(answers))


def test_a_service_whose_requests_all_fail_holds_up_no_other(sink, start_proxy):
    destinations = Destinations(sink, replies(500, StatusCode.UNAVAILABLE))
    destinations.refuse(lambda received: b"skewed" in received.body)
    proxy, healthy = start_proxy({"exporters": destinations.exporters}), []
    for number in range(300):
        some = [spans.span("skewed" if number % 10 == 3 else "fine") for _ in range(20)]
        healthy += [span for span in some if span.name == "fine"]
        proxy.send(spans.traces(*some))
    destinations.wait_for(healthy)


def test_a_service_that_has_filled_the_share_of_all_senders_does_not_keep_them_out(sink, start_proxy, on_engine):
    sink.reply = lambda received: Reply(400) if b"skewed" in received.body else None
    proxy = start_proxy(on_engine({"queue": {"max_size": "256KiB"}}), "--forward", sink.http_url)
    wait_for(lambda: b"their share" in proxy.post(spans.traces(bulky(5000, "skewed"))).content or time.sleep(0.03))
    wait_for(lambda: all(proxy.post(spans.traces(spans.span())).status_code == 200 for _ in range(5)))
    assert proxy.metric("dropped_items_total") == 0


def test_a_request_of_which_no_part_is_taken_is_searched_once_and_kept_whole(sink, start_proxy):
    sink.reply = lambda received: Reply(500) if b"skewed" in received.body else None
    proxy = start_proxy({}, "--forward", sink.http_url)
    proxy.send(spans.traces(*[spans.span("skewed") for _ in range(200)]))
    wait_for(lambda: proxy.send(spans.traces(spans.span())) or proxy.metric("rejected_items_total") == 200)
    assert sum(b"skewed" in each.body for each in sink.attempts) < 100


def test_sound_spans_get_through_where_every_request_holds_one_that_fails(sink, start_proxy):
    sink.reply = lambda received: Reply(500) if b"unwelcome" in received.body else None
    proxy, good = start_proxy({}, "--forward", sink.http_url), [spans.span() for _ in range(180)]
    for start in range(0, 180, 60):
        proxy.send(spans.traces(*good[start : start + 20], spans.span("unwelcome"), *good[start + 20 : start + 60]))
    sink.wait_for(lambda _: ids(sink.spans()) == ids(good))


def test_tenants_whose_requests_hang_leave_room_in_flight_for_another(sink, start_proxy):
    released = threading.Event()
    sink.reply = lambda received: None if received.headers["x-org"] == "fine" or released.wait(100) else Reply(500)
    apm = {"endpoint": sink.http_url, "forward_headers": ["x-org"], "max_batch_size": "1KiB", "timeout": "100s"}
    proxy = start_proxy({"exporters": {"apm": apm}})
    for tenant in ["pear", "plum"] * 40 + ["fine"]:
        proxy.send(spans.traces(bulky(600)), headers={"x-org": tenant})
    sink.wait_for(Sink.spans)
    released.set()
    sink.wait_for(lambda _: len(sink.spans()) == 81)


def test_a_tenant_whose_quota_lets_a_little_through_keeps_to_its_share(sink, start_proxy):
    def reply(received):
        if received.headers["x-org"] == "quota" and not (len(received.body) < 30_000 and tokens and tokens.pop()):
            return Reply(429)
        return None

    sink.reply, tokens, accepted = reply, [], []
    exporters = {"apm": {"endpoint": sink.http_url, "forward_headers": ["x-org"]}}
    proxy = start_proxy({"exporters": exporters, "queue": {"max_size": "768KiB", **NO_ROOM_FOR_REJECTED}})

    def send_until_refused():
        while proxy.post(spans.traces(span := bulky()), headers={"x-org": "quota"}).status_code == 200:
            accepted.append(span)
            proxy.send(spans.traces(span := spans.span()), headers={"x-org": "fine"})
            sink.wait_for(lambda _, span=span: span.span_id in ids(sink.spans()))

    send_until_refused()
    full = proxy.metric("queue_bytes")
    for _ in range(3):
        tokens.append(True)
        wait_for(lambda: not tokens)
        time.sleep(1.1)  # the shares are worked out once a second
        send_until_refused()
    assert proxy.metric("queue_bytes") < min(full + 100_000, 500_000)
    sink.reply = lambda _: None
    sink.wait_for(lambda _: ids(accepted) <= ids(sink.spans()))


def test_a_merged_backlog_goes_back_to_its_requests(sink, start_proxy, on_engine):
    destinations = Destinations(sink, replies(429, 504, StatusCode.RESOURCE_EXHAUSTED, 400))
    sink.reply = lambda received: Reply(503 if received.path else StatusCode.UNAVAILABLE)
    proxy = start_proxy(on_engine({"exporters": destinations.exporters, "shutdown_timeout": 0}))
    healthy = []
    for number in range(100):
        some = [spans.span("skewed" if number % 20 == 3 else "fine", values={"page": "x" * 5000}) for _ in range(10)]
        healthy += [span for span in some if span.name == "fine"]
        proxy.send(spans.traces(*some))
    proxy.kill()
    destinations.refuse(lambda r: b"skewed" in r.body if r.headers["x-name"] == "400" else len(r.body) > 1_000_000)
    proxy.start()
    destinations.wait_for(healthy)
    wait_for(lambda: proxy.metric("rejected_items_total") == 50)
    assert proxy.metric("delivered_items_total", destination="400") == len(healthy)


def test_a_failing_tenant_or_signal_neither_delays_the_others_nor_fills_their_queue(sink, start_proxy, on_engine):
    def reply(received):
        if received.signal == "metrics":
            return Reply(404)
        return {"quota": Reply(429, headers={"Retry-After": "2"}), "key": Reply(401)}.get(received.headers["x-org"])

    def fill(tenant):
        while (answer := proxy.post(spans.traces(span := bulky()), headers={"x-org": tenant})).status_code == 200:
            accepted.append(span)
            send_healthy()
        assert (answer.status_code, b"their share" in answer.content) == (503, True)

    def send_healthy():
        proxy.send(spans.traces(span := bulky(5000)), headers={"x-org": "fine"})
        sink.wait_for(lambda _: span.span_id in ids(sink.spans()))

    sink.reply, accepted = reply, []
    exporters = {"apm": {"endpoint": sink.http_url, "forward_headers": ["x-org"]}}
    proxy = start_proxy(on_engine({"exporters": exporters, "queue": {"max_size": "768KiB", **NO_ROOM_FOR_REJECTED}}))
    proxy.send(spans.gauges("load"), "metrics")
    fill("quota")
    fill("key")
    for _ in range(10):  # more than the whole queue
        proxy.send(spans.traces(bulky(100_000)), headers={"x-org": "fine"})
        send_healthy()
    assert proxy.metric("deferred_bytes") > 0
    sink.reply = lambda _: None
    sink.wait_for(lambda _: ids(accepted) <= ids(sink.spans()) and sink.bodies("metrics"))
    wait_for(lambda: proxy.post(spans.traces(bulky()), headers={"x-org": "quota"}).status_code == 200)
    assert proxy.metric("dropped_items_total") == 0


def test_a_signal_gives_way_only_after_its_grace_period_and_when_its_share_is_full(sink, start_proxy):
    destinations = Destinations(sink, {"patient": Reply(404), "hasty": Reply(StatusCode.UNIMPLEMENTED)})
    destinations.exporters["hasty"]["unsupported_after"] = "100ms"
    destinations.refuse(lambda received: received.signal == "logs")
    proxy = start_proxy({"exporters": destinations.exporters, "queue": {"max_size": "1MiB"}})
    proxy.send(spans.logs({"event_name": "first"}), "logs")
    wait_for(lambda: proxy.send(spans.traces(spans.span())) or "'hasty' does not take logs" in proxy.log())
    assert proxy.metric("dropped_items_total") == 0
    assert proxy.metric("problem", reason="no_route") == proxy.metric("destination_up") == 2
    for _ in range(3):
        proxy.post(spans.logs({"body": spans.any_value(os.urandom(100_000))}), "logs")
    wait_for(lambda: proxy.metric("dropped_items_total", destination="hasty", reason="unsupported_signal"))
    assert proxy.metric("dropped_items_total", destination="patient") == 0


def test_oversized_spans_hold_up_no_plain_one(sink, start_proxy):
    destinations = Destinations(sink, replies(500, StatusCode.RESOURCE_EXHAUSTED), max_batch_size="100KB")
    destinations.replies["RESOURCE_EXHAUSTED"].body = b"grpc: received message larger than max (200100 vs. 100000)"
    destinations.refuse(lambda received: len(received.body) > 100_000)
    proxy, plain = start_proxy({"exporters": destinations.exporters}), spans.span()
    for _ in range(20):
        proxy.send(spans.traces(bulky(200_000)))
    proxy.send(spans.traces(plain))
    destinations.wait_for([plain])
    assert len(sink.attempts) < 100
    wait_for(lambda: proxy.metric("rejected_items_total", destination="RESOURCE_EXHAUSTED") == 20)


def test_many_requests_are_in_flight_at_once(sink, start_proxy, on_engine):
    all_arrived = threading.Barrier(24, timeout=30)
    sink.reply = lambda _: None if all_arrived.wait() >= 0 else Reply(500)
    proxy = start_proxy(on_engine({"exporters": {"apm": {"endpoint": sink.http_url, "forward_headers": ["x-org"]}}}))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda org: proxy.send(spans.traces(spans.span()), headers={"x-org": str(org)}), range(24)))
    sink.wait_for(lambda _: len(sink.spans()) == 24)


def test_points_of_metrics_keep_their_order_through_an_outage(sink, start_proxy):
    sink.reply = lambda _: Reply(503) if len(sink.attempts) < 4 else None
    proxy, names = start_proxy({}, "--forward", sink.http_url), [f"load{number:03}" for number in range(40)]
    for name in names:
        proxy.send(spans.gauges(name), "metrics")
    wait_for(lambda: proxy.metric("delivered_items_total") == 40)
    assert b"".join(sink.bodies("metrics")) == b"".join(spans.gauges(name) for name in names)


def test_the_backlog_of_a_removed_destination_waits_gives_way_or_is_dropped(start_proxy):
    with Sink() as sink:
        destinations = Destinations(sink, replies(502, 503))
        destinations.refuse(lambda _: True)
        queue = {"max_size": "1MiB", **NO_ROOM_FOR_REJECTED}
        proxy, sent = start_proxy({"exporters": destinations.exporters, "queue": queue}), [bulky() for _ in range(20)]
        for span in sent:
            proxy.send(spans.traces(span))
        proxy.kill()
        proxy.write_config({"queue": queue})
        proxy.start().wait_for_log("`spanguard queue drop 502`")
        assert proxy.stop() == 0
        waiting = json.loads(run("queue", "--data-dir", proxy.data_dir, "--format", "json").stdout)["queued"]
        assert [(each["consumer"], each["items"]) for each in waiting] == [("export-502", 20), ("export-503", 20)]

        proxy.write_config({"exporters": {"502": destinations.exporters["502"]}, "queue": queue})
        destinations.refuse(lambda received: b"later" in received.body)
        proxy.start()
        wait_for(lambda: destinations.lacking(sent) == ["503"] and proxy.metric("deferred_bytes") == 0)
        assert proxy.metric("problem", reason="destination_removed", part="export-503") == 1
        assert proxy.metric("dropped_items_total") == 0
        proxy.send(spans.traces(*[bulky(name="later") for _ in range(40)]))
        dropped = wait_for(lambda: proxy.metric("dropped_items_total", reason="destination_removed"))
        proxy.wait_for_log("dropped to make room")
        assert run("queue", "drop", "503", "--data-dir", proxy.data_dir).stdout.split()[1] == str(20 - int(dropped))
        assert proxy.metric("problem", part="export-503") == 0
