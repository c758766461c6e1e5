"""Damaged files, a full disk, a dead lane and old formats, against the running proxy."""

import gzip
import json
import os
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from spanguard.otlp.record import Record
from spanguard.queue.base import Subscription
from spanguard.queue.embedded import EmbeddedQueue
from spanguard.queue.side_store import SideStore
from tests.support import spans
from tests.support.disk import NoSmallDiskError, SmallDisk
from tests.support.proxy import Proxy, run
from tests.support.sink import Reply, Sink
from tests.support.waiting import wait_for

FORMAT_1 = Path(__file__).parents[1] / "queue" / "format1"  # written by spanguard 0.1.0
PAGE = 16384


def ids(some):
    return {span.span_id for span in some}


def bulky(size=20_000, span=spans.span):
    return span(values={"noise": os.urandom(size)})


def test_damage_is_set_aside_and_counted_and_the_rest_is_delivered(sink, start_proxy):
    sink.reply = lambda received: Reply(400 if b"unwelcome" in received.body else 503)
    proxy = start_proxy({"shutdown_timeout": 0}, "--forward", sink.http_url)
    proxy.send(spans.traces(spans.span("unwelcome")))
    wait_for(lambda: proxy.metric("rejected_items_total"))
    sent = [bulky(3000) for _ in range(200)]
    for span in sent:
        proxy.send(spans.traces(span))
    proxy.stop()
    queue_file, side_file = proxy.data_dir / "queue.db", proxy.data_dir / "rejected.db"
    whole, sink.reply = queue_file.read_bytes(), lambda _: None

    def flip_a_bit(data):
        data[data.index(sent[50].span_id)] ^= 1
        side_file.write_bytes(side_file.read_bytes()[: PAGE + 100])

    def zero_two_pages(data):
        for span in (sent[60], sent[140]):
            start = data.index(span.span_id) // PAGE * PAGE
            data[start : start + PAGE] = bytes(PAGE)

    def cut_the_end(data):
        del data[data.index(sent[150].span_id) // PAGE * PAGE :]

    def overwrite_all(data):
        data[:] = b"not a database" * 1000

    for damage, damaged_file in (
        (flip_a_bit, "rejected.db"),
        (zero_two_pages, "queue.db"),
        (cut_the_end, "queue.db"),
        (overwrite_all, "queue.db"),
    ):
        damage(data := bytearray(whole))
        for log in proxy.data_dir.glob("*.db-*"):
            log.unlink()
        queue_file.write_bytes(data)
        sink.requests.clear()
        proxy.start().send(spans.traces(new := spans.span()))
        intact = ids([new, *(span for span in sent if span.span_id in data)])
        sink.wait_for(lambda _, intact=intact: ids(sink.spans()) >= intact)
        assert proxy.metric("damaged_files_total", file=damaged_file) == 1
        assert proxy.metric("dropped_items_total", reason="damaged") == (1 if damage == flip_a_bit else 0)
        assert proxy.metric("problem", reason="damaged") == 1
        assert ids(sink.spans()) == intact
        wait_for(lambda: proxy.metric("queue_bytes") == 0)
        proxy.kill()
    assert "queue.db was damaged" in proxy.log()
    assert {path.name.rpartition("-")[2] for path in (proxy.data_dir / "damaged").iterdir()} > {"queue.db"}


def test_the_files_of_format_1_open_whole(sink, tmp_path):
    proxy = Proxy(tmp_path, {"exporters": {"apm": {"endpoint": sink.http_url, "forward_headers": ["x-org"]}}})
    proxy.data_dir.mkdir()
    (proxy.data_dir / "lock").touch()
    for packed in FORMAT_1.iterdir():
        (proxy.data_dir / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
        with closing(sqlite3.connect(proxy.data_dir / packed.stem)) as database:
            assert database.execute("PRAGMA user_version").fetchone() == (1,)
    shown = json.loads(run("queue", "--data-dir", proxy.data_dir, "--format", "json").stdout)
    assert [(each["items"], each["cause"]) for each in shown["rejected"]] == [
        (1, "HTTP 400: bad span"),
        (2, "HTTP 401"),
    ]
    with proxy:
        wait_for(lambda: proxy.metric("delivered_items_total") == 8 and not proxy.metric("problem"))
    assert sorted((span.name, each.headers.get("x-org", "")) for each in sink.requests for span in each.spans) == [
        ("chat small", ""),
        ("default.guardrail", ""),
        *[("denied", "plum")] * 2,
        ("invalid", "pear"),
        ("queued", ""),
        ("queued", "pear"),
    ]
    assert sink.bodies("metrics") == [spans.gauges("load")]


@pytest.mark.parametrize("restart", [False, True])
def test_a_disk_that_another_program_has_filled_recovers_by_itself(sink, tmp_path, restart):
    try:
        disk = SmallDisk(tmp_path, 128)
    except NoSmallDiskError:
        pytest.skip("needs user namespaces")
    sink.reply, accepted = lambda _: Reply(503), []
    with disk, disk.proxy({"queue": {"max_size": "1GiB"}}, "--forward", sink.http_url) as proxy:
        while proxy.post(spans.traces(span := bulky(2_000_000))).status_code == 200:
            accepted.append(span.span_id)
            wait_for(lambda: len(accepted) < 5 or (proxy.data_dir / "queue.ballast").exists())
        (proxy.data_dir / "queue.ballast").stat()
        proxy.process.send_signal(signal.SIGSTOP)  # or the filler may get the ballast in the same moment
        disk.fill()
        if restart:
            proxy.kill()
            proxy.start()
        proxy.process.send_signal(signal.SIGCONT)
        assert proxy.post(spans.traces(bulky(2_000_000))).status_code == 503
        assert proxy.metric("problem", reason="queue_full") == 1
        wait_for(lambda: (proxy.data_dir / "queue.db-wal").stat().st_size > 6 << 20)
        disk.fill()  # it goes on writing, and takes what is left of the ballast
        sink.reply = lambda _: None
        sink.wait_for(lambda _: ids(sink.spans()) == set(accepted))
        wait_for(lambda: proxy.post(spans.traces(spans.span())).status_code == 200, explain=proxy.log)


def test_a_lane_whose_worker_cannot_start_or_is_frozen_refuses_no_sender(sink, start_proxy, tmp_path):
    module = tmp_path / "proxy-0" / "own_guards.py"
    module.parent.mkdir()
    module.write_text(source := "def passes(text):\n    return True\n")
    policies = {"own": {"guards": [{"evaluator": "own_guards:passes"}]}, "quick": {"guards": ["secrets-detector"]}}
    proxy = start_proxy({"policies": policies, "queue": {"max_size": "1MiB"}}, "--forward", sink.http_url)
    workers = {worker.cmdline()[-2]: worker for worker in proxy.workers()}
    module.unlink()
    workers["guard-slow"].kill()
    wait_for(lambda: proxy.metric("problem", part="guard-slow", reason="stuck"), explain=proxy.log)
    workers["guard-fast"].send_signal(signal.SIGSTOP)
    calls = [bulky(span=spans.llm_span) for _ in range(70)]
    for number, call in enumerate(calls):
        proxy.send(spans.traces(call))
        if number % 5 == 0:  # so that only the lanes fall behind
            sink.wait_for(lambda _, call=call: call.span_id in ids(sink.spans()))
    assert "worker cannot start" in proxy.log()
    workers["guard-fast"].send_signal(signal.SIGCONT)
    module.write_text(source)
    wait_for(lambda: proxy.metric("problem", reason="stuck") == 0)
    calls.append(spans.llm_span())
    proxy.send(spans.traces(calls[-1]))

    def is_accounted_for(policy, lane):
        judged = {each.parent_span_id for each in sink.summaries() if each.name == f"{policy}.guardrail"}
        unchecked = proxy.metric("dropped_items_total", destination=lane, reason="unchecked")
        return unchecked > 0 and calls[-1].span_id in judged and len(judged) + unchecked >= len(calls)

    wait_for(lambda: is_accounted_for("own", "guard-slow") and is_accounted_for("quick", "guard-fast"))


def test_a_mask_worker_that_cannot_start_is_reported_and_nothing_goes_unmasked(sink, start_proxy, tmp_path):
    broken = tmp_path / "broken"
    hook = f"import os, sys\nif 'mask' in sys.orig_argv and os.path.exists({str(broken)!r}):\n    os._exit(3)\n"
    (tmp_path / "sitecustomize.py").write_text(hook)
    broken.touch()
    proxy = start_proxy({}, "--forward", sink.http_url, "--mask", env={"PYTHONPATH": str(tmp_path)})
    proxy.send(spans.traces(spans.span(values={"to": "ines.varga@mailbox.test"})))
    proxy.wait_for_log("the mask worker cannot start")
    assert (proxy.metric("problem", reason="stuck"), proxy.metric("destination_up"), sink.attempts) == (1, 0, [])
    broken.unlink()
    sink.wait_for(Sink.spans)
    assert b"ines.varga" not in b"".join(sink.bodies("traces"))


def test_a_removed_destinations_backlog_is_kept_though_the_clock_has_gone_back(tmp_path, monkeypatch):
    proxy, span = Proxy(tmp_path), spans.span()
    proxy.data_dir.mkdir()
    with closing(EmbeddedQueue(proxy.data_dir, 1 << 20)) as queue, monkeypatch.context() as patch:
        queue.subscribe(Subscription("export-old", "inbound", "traces"))
        patch.setattr(time, "time_ns", lambda: int(time.time() + 3600) * 10**9)
        queue.append([("inbound", Record.of("traces", spans.traces(span), 1))])
        queue.start()
    with proxy:
        assert proxy.stop() == 0
    assert [total.items for total in SideStore(proxy.data_dir).totals()] == [1]
