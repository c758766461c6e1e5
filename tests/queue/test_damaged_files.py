"""Damage anywhere in a file costs only the records that it touches, and is counted."""

import os
import random

import pytest

from spanguard import metrics
from spanguard.otlp.record import Record
from spanguard.queue.base import Subscription
from spanguard.queue.embedded import EmbeddedQueue
from spanguard.queue.formats import PAGE_SIZE
from spanguard.queue.inspection import queued
from spanguard.queue.side_store import Entry, SideStore
from tests.support import spans

EXPORT = Subscription("export-apm", "inbound", "traces", ("traces",), linger=0)
MOST_ON_A_PAGE = 5


def record(size):
    return Record.of("traces", spans.traces(spans.span(values={"noise": os.urandom(size)})), 1)


def through_queue(folder, added, *, deliver):
    queue = EmbeddedQueue(folder, 1 << 30)
    reader, found = queue.subscribe(EXPORT), []
    queue.append([("inbound", each) for each in added])
    while deliver and (records := reader.read(20_000, 0)):
        found += [each.packed for each in records if not each.concluded]
    queue.close()
    return found


def through_side_store(folder, added, *, deliver):
    store = SideStore(folder)
    store.store("apm", [Entry(each, "HTTP 401") for each in added])
    store.shrink()
    flows = store.due_flows("apm") if deliver else []
    return [entry.record.packed for flow in flows for entry in store.due(flow, 1 << 30, 1000)]


def damage_counted():
    return metrics.total(metrics.DAMAGED_FILES) + metrics.total(metrics.DROPPED, reason="damaged")


def damaged_copies(whole):
    yield "no header", bytes(100) + whole[100:]
    for start in range(0, 10 * PAGE_SIZE, PAGE_SIZE):
        yield f"no page at {start}", whole[:start] + bytes(PAGE_SIZE) + whole[start + PAGE_SIZE :]
    # The schema, the pages above the rows, the positions and totals, and the numbers of cells.
    places = [at for at in range(100, 7 * PAGE_SIZE) if whole[at]]
    rng = random.Random(1)
    for at in [whole.index(b"packed"), *rng.sample(places, 12), *range(10 * PAGE_SIZE + 4, len(whole), 3 * PAGE_SIZE)]:
        yield f"a bit at {at}", flipped(whole, at, rng.randrange(8))


@pytest.mark.parametrize(("name", "use"), [("queue.db", through_queue), ("rejected.db", through_side_store)])
def test_one_damaged_page_or_bit_hides_no_other_record(tmp_path, name, use):
    stored, new = [record(size) for size in [3000, 3000, 3000, 40_000] * 5], record(10)
    use(tmp_path, stored, deliver=False)
    for number, (damage, data) in enumerate(damaged_copies((tmp_path / name).read_bytes())):
        (folder := tmp_path / str(number)).mkdir()
        (folder / name).write_bytes(data)
        counted = damage_counted()
        found = use(folder, [new], deliver=True)
        lost = sum(each.packed not in found for each in stored)
        assert new.packed in found, damage
        assert lost <= (MOST_ON_A_PAGE if damage_counted() > counted else 0), damage


def test_what_a_rebuild_lost_is_counted_once(tmp_path):
    stored = [record(3000) for _ in range(20)]
    through_queue(tmp_path, stored, deliver=False)
    whole, counted = (tmp_path / "queue.db").read_bytes(), damage_counted()
    page = whole.index(stored[7].packed) // PAGE_SIZE * PAGE_SIZE
    (tmp_path / "queue.db").write_bytes(whole[:page] + bytes(PAGE_SIZE) + whole[page + PAGE_SIZE :])
    through_queue(tmp_path, [], deliver=False)
    assert len(through_queue(tmp_path, [], deliver=True)) == 20 - MOST_ON_A_PAGE
    assert damage_counted() == counted + 1


def killed_after(folder, stored):
    """The files as a kill leaves them, with one commit in the log for each record."""
    (folder := folder / "running").mkdir()
    through_queue(folder, [], deliver=False)
    queue = EmbeddedQueue(folder, 1 << 30)
    for each in stored:
        queue.append([("inbound", each)])
    files = {name: (folder / name).read_bytes() for name in ("queue.db", "queue.db-wal")}
    queue.close()
    assert stored[0].packed not in files["queue.db"]
    return files


def flipped(data, at, bit=0):
    return data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]


def test_a_flipped_bit_in_the_log_that_a_kill_left_hides_no_later_commit(tmp_path):
    stored = [record(3000) for _ in range(12)]
    files = killed_after(tmp_path, stored)
    log, frame = files["queue.db-wal"], PAGE_SIZE + 24
    in_headers = [*range(0, 32, 4), *range(32 + 2 * frame, 32 + 2 * frame + 24, 4)]
    for at in [None, *in_headers, log.index(stored[1].packed) + 9, len(log) - 9]:
        (folder := tmp_path / str(at)).mkdir()
        (folder / "queue.db").write_bytes(files["queue.db"])
        (folder / "queue.db-wal").write_bytes(log if at is None else flipped(log, at))
        counted = damage_counted()
        list(queued(folder))  # an operator may look before the start
        found = through_queue(folder, [], deliver=True)
        assert found[:11] == [each.packed for each in stored[:11]], at
        assert (damage_counted() > counted) == (at is not None), at


@pytest.mark.parametrize("frames_before", [0, 1, 5])
def test_a_blank_sector_in_the_log_is_counted_and_hides_no_later_commit(tmp_path, frames_before):
    stored = [record(3000) for _ in range(12)]
    files = killed_after(tmp_path, stored)
    log, at = files["queue.db-wal"], frames_before * PAGE_SIZE
    (folder := tmp_path / "copy").mkdir()
    (folder / "queue.db").write_bytes(files["queue.db"])
    (folder / "queue.db-wal").write_bytes(log[:at] + bytes(512) + log[at + 512 :])
    counted = damage_counted()
    assert through_queue(folder, [], deliver=True)[-6:] == [each.packed for each in stored[-6:]]
    assert damage_counted() > counted


@pytest.mark.parametrize("read_first", [0, 3])
def test_a_row_that_cannot_be_located_while_the_proxy_runs_is_counted_and_hides_no_other(tmp_path, read_first):
    stored = [record(3000) for _ in range(20)]
    through_queue(tmp_path, stored, deliver=False)
    whole = (tmp_path / "queue.db").read_bytes()
    page = whole.index(stored[7].packed) // PAGE_SIZE * PAGE_SIZE
    cell = page + int.from_bytes(whole[page + 10 : page + 12])
    # The number of cells, a pointer to one, and its position.
    for at, bit in [(page + 4, 2), (page + 4, 0), (page + 10, 4), (page + 11, 3), (cell + 2, 6), (cell + 3, 0)]:
        (folder := tmp_path / f"{at}-{bit}").mkdir()
        (folder / "queue.db").write_bytes(whole)
        queue, counted = EmbeddedQueue(folder, 1 << 30), damage_counted()
        reader = queue.subscribe(EXPORT)
        with (folder / "queue.db").open("r+b") as file:
            file.write(flipped(whole, at, bit))
        found = [each.packed for _ in range(read_first) for each in reader.read(10_000, 0)]
        found += [each.packed for each in reader.read(1 << 30, 0)]
        queue.close()
        lost = sum(each.packed not in found for each in stored)
        assert lost <= (MOST_ON_A_PAGE if damage_counted() > counted else 0), (at - page, bit)
