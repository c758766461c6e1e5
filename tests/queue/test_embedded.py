import shutil
import sqlite3

import pytest

from spanguard.common.errors import UsageError
from spanguard.otlp.record import Record
from spanguard.queue.base import QueueUnavailableError, Subscription
from spanguard.queue.database import DatabaseFile
from spanguard.queue.embedded import EmbeddedQueue
from spanguard.queue.formats import QUEUE
from tests.support.waiting import wait_for


def record(size, signal="traces"):
    return Record(signal, b"\n" * size, size, 1, genai=True)


def fill(queue, size=50_000):
    count = 0
    with pytest.raises(QueueUnavailableError, match="full"):
        for count in range(1000):  # noqa: B007
            queue.append([("inbound", record(size))])
    return count


def test_the_cap_holds_and_space_comes_back(tmp_path):
    queue = EmbeddedQueue(tmp_path, 1 << 20)
    reader = queue.subscribe(Subscription("export-apm", "inbound"))
    queue.start()
    assert fill(queue) == 20
    queue.append([("results", record(50_000))])
    assert len(reader.read(1 << 30, 0)) == 20
    reader.release()
    queue.append([("inbound", record(10))])
    wait_for(lambda: sum(file.stat().st_size for file in tmp_path.iterdir()) < 300_000)
    queue.close()


@pytest.mark.parametrize("records", [0, 3, 100])
def test_a_backlog_of_any_size_tells_its_items(tmp_path, records):
    queue = EmbeddedQueue(tmp_path, 1 << 30)
    reader = queue.subscribe(Subscription("export-apm", "inbound", signals=("traces",)))
    queue.start()
    queue.append([("inbound", record(50_000, signal)) for signal in ("traces", "logs") * records])
    assert reader.backlog().items == pytest.approx(records, rel=0.05)
    queue.close()


def test_an_empty_queue_takes_a_request_larger_than_its_cap(tmp_path):
    queue = EmbeddedQueue(tmp_path, 1 << 16)
    queue.subscribe(Subscription("export-apm", "inbound"))
    assert fill(queue, 1 << 17) == 1


def test_a_best_effort_reader_loses_its_backlog_before_anyone_is_refused(tmp_path):
    queue = EmbeddedQueue(tmp_path, 1 << 20)
    spare = queue.subscribe(Subscription("export-spare", "inbound", best_effort=True))
    for _ in range(50):
        queue.append([("inbound", record(50_000))])
    assert len(spare.read(1 << 30, 0)) == 10


def test_positions_go_on_after_a_restart_with_nothing_queued(tmp_path):
    for size in (7, 8, 9):
        queue = EmbeddedQueue(tmp_path, 1 << 20)
        reader = queue.subscribe(Subscription("export-apm", "inbound"))
        queue.append([("inbound", record(size))])
        assert [each.size for each in reader.read(1 << 20, 0)] == [size]
        reader.release()
        queue.close()


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    sqlite3.connect(tmp_path / "queue.db").execute("PRAGMA user_version = 99")
    before = (tmp_path / "queue.db").read_bytes()
    with pytest.raises(UsageError, match="format 99"):
        EmbeddedQueue(tmp_path, 1 << 20)
    assert (tmp_path / "queue.db").read_bytes() == before


def test_an_outside_reader_holds_up_no_writer(tmp_path):
    queue = EmbeddedQueue(tmp_path, 1 << 20)
    queue.append([("inbound", record(50_000))])
    backup = sqlite3.connect(tmp_path / "queue.db")
    backup.executescript("BEGIN; SELECT count(*) FROM inbound")
    queue.append([("inbound", record(50_000))])
    assert DatabaseFile(tmp_path / "queue.db", QUEUE, repairs=False).shrink() is False


@pytest.mark.parametrize(("free_megabytes", "taken"), [(70, 6), (40, 4), (17, 1)])
def test_a_small_disk_is_the_real_capacity(tmp_path, monkeypatch, free_megabytes, taken):
    usage = shutil.disk_usage(tmp_path)._replace(total=1 << 30, free=free_megabytes << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    queue = EmbeddedQueue(tmp_path, 2 << 30)
    lane = queue.subscribe(Subscription("guard-fast", "inbound"))
    queue.subscribe(Subscription("export-apm", "inbound"))
    assert round(fill(queue) / 21) == taken
    assert lane.unread() > 0.9
