import sqlite3
import stat
import time
from contextlib import closing

import pytest
from msgspec.structs import replace

from spanguard.common.errors import UsageError
from spanguard.config.settings import Settings
from spanguard.service.store_writer import StoreWriter
from spanguard.store.sqlite import upkeep
from tests.support.console import CARD, EMAIL, call

DAY = 86400


def rows_in(console, table):
    with closing(sqlite3.connect(console.settings.data_dir / "findings.db")) as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_old_calls_are_rolled_up_and_keep_their_sums(start_console):
    console = start_console(prices={"small": {"input": 1, "output": 1}})
    start = (int(time.time()) // DAY - 3) * DAY
    old = [call(EMAIL if minute == 0 else "Hello", at=start + minute * 60, input_tokens=10) for minute in range(120)]
    console.see(*old, call(input_tokens=10))
    before = console.api("overview", period="7d"), console.api("cost", period="7d")["models"]

    console.writer.maintain()

    assert (rows_in(console, "calls"), rows_in(console, "call_counts")) == (1, 3)
    assert (console.api("overview", period="7d"), console.api("cost", period="7d")["models"]) == before
    assert console.client.get(f"/traces/{old[0].span.trace_id.hex()}").status_code == 200


@pytest.mark.parametrize("end_ns", [0, 2**64 - 1])
def test_a_call_with_a_wrong_clock_is_kept_for_a_day_from_its_arrival(start_console, end_ns):
    console = start_console()
    skewed = call(CARD)
    skewed.span = replace(skewed.span, end_ns=end_ns)
    console.see(skewed)
    console.writer.maintain()
    console.see(skewed)
    assert console.api("overview")["calls"] == 1
    assert console.client.get(f"/findings/{console.findings()[0]['id']}").status_code == 200
    console.writer.maintain(time.time() + DAY + 60)
    assert rows_in(console, "calls") == 0


def test_retention_by_age_keeps_marks(start_console):
    console = start_console(store={"retention": "2d"})
    console.see(call(CARD, at=time.time() - 3 * DAY, service="retired"), call(EMAIL))
    old = console.findings(period="all")[-1]
    console.client.post(f"/api/v1/findings/{old['id']}/mark", json={"mark": "confirmed"})

    console.writer.maintain()

    assert [each["type"] for each in console.findings(period="all")] == ["EMAIL"]
    overview = console.api("overview", period="30d")
    assert (overview["calls"], overview["known_services"]) == (1, ["shop"])
    assert console.client.get(f"/findings/{old['id']}").status_code == 404
    assert console.client.get("/api/v1/dataset.jsonl").json()["label"] == 1
    console.see(call(CARD, service="retired"))
    assert len(console.findings(service="retired")) == 1


def test_a_finding_that_outlasts_its_rolled_up_counts_is_still_found_by_its_model(start_console):
    console = start_console(store={"retention": "3d"})
    at = (int(time.time()) // DAY - 3) * DAY + 5 * 3600
    console.see(call(CARD, at=at))
    for now in (at + 2.5 * DAY, at + 3 * DAY - 60):
        console.writer.maintain(now)
    assert (rows_in(console, "call_counts"), len(console.findings(period="all", model="small"))) == (0, 1)


def test_retention_by_size_drops_the_oldest_findings_and_shrinks_the_file(start_console):
    console = start_console(
        store={"max_size": "1MiB"},
        policies={"main": {"guards": [{"evaluator": "char-count", "pass_when": {"lte": 1}}]}},
    )
    now = int(time.time())
    console.see(*(call(answer=f"{age} " + "la " * 300, at=now - age) for age in range(2000)))
    assert rows_in(console, "findings") == 2000

    for _ in range(50):
        console.writer.maintain()
    console.writer.close()

    assert (console.settings.data_dir / "findings.db").stat().st_size <= 1 << 20
    assert 100 < rows_in(console, "findings") < 1000
    assert console.findings(limit=1)[0]["at"] == now
    assert console.api("overview")["calls"] == 2000


def test_a_failed_write_stores_nothing_and_can_be_repeated(start_console):
    console = start_console()
    rows = console.rows(call(), call(CARD, service="new"))
    with closing(sqlite3.connect(console.settings.data_dir / "findings.db")) as db:
        db.execute("CREATE TRIGGER full BEFORE INSERT ON reports BEGIN SELECT raise(FAIL, 'disk full'); END")
        with pytest.raises(UsageError, match=r"findings\.db: disk full$"):
            console.writer.write([rows])
        assert "disk full" in console.client.get("/findings").text
        assert "disk full" in console.api("health")["store_problem"]
        assert console.api("overview")["calls"] == 0
        db.execute("DROP TRIGGER full")
    console.writer.write([rows])
    assert (console.api("overview")["calls"], len(console.findings(service="new"))) == (2, 1)
    assert "disk full" not in console.client.get("/findings").text


def test_a_damaged_or_newer_batch_costs_only_itself(start_console, caplog):
    console = start_console()
    rows = console.rows(call())
    console.writer.write([rows[:-9], b"\x09" + rows[1:], b"", console.rows(call())])
    assert console.api("overview")["calls"] == 1
    assert "damaged" in caplog.text and "another spanguard version" in caplog.text


def test_the_file_is_private_and_a_newer_one_is_refused_untouched(tmp_path):
    folder = tmp_path / "odd ? #name"
    StoreWriter(folder, Settings()).close()
    path = folder / "findings.db"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    written = path.read_bytes()
    with pytest.raises(UsageError, match="newer spanguard"):
        StoreWriter(folder, Settings())
    assert path.read_bytes() == written


def test_a_file_that_is_no_store_is_named(tmp_path):
    (tmp_path / "findings.db").write_text("not a database" * 100)
    with pytest.raises(UsageError, match=r"findings\.db: file is not a database"):
        StoreWriter(tmp_path, Settings())


def test_a_folder_that_cannot_be_made_is_a_usage_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match=r"findings\.db: Not a directory$"):
        StoreWriter(tmp_path / "file" / "data", Settings())


def test_expiry_goes_on_in_steps_until_it_is_done(start_console, monkeypatch):
    monkeypatch.setattr(upkeep, "_ROWS_PER_STEP", 20)
    console = start_console(store={"retention": "2d"})
    console.see(*(call(EMAIL if n < 9 else "Hello", at=time.time() - 3 * DAY) for n in range(70)), call())
    for _ in range(6):
        console.writer.maintain()
    assert [rows_in(console, table) for table in ("calls", "findings", "call_counts")] == [1, 0, 1]


def test_an_idle_store_is_left_alone(start_console):
    console = start_console()
    console.see(call())
    console.writer.maintain()
    with closing(sqlite3.connect(console.settings.data_dir / "findings.db")) as db:
        db.execute("DROP TABLE calls")  # any look at it would now fail
    for seconds in range(0, 600, 5):
        console.writer.maintain(time.time() + seconds)
    with pytest.raises(UsageError, match="no such table"):
        console.writer.maintain(time.time() + 1000)


def test_noted_findings_make_room_before_any_other_does(start_console):
    noting = {"evaluator": "pii-detector", "note": [{"type": "EMAIL"}]}
    console = start_console(store={"max_size": "1MiB"}, policies={"main": {"guards": [noting]}})
    now = int(time.time())
    console.see(
        call(f"{CARD} {EMAIL}", at=now - 5000), *(call(f"u{age}@mailbox.test", at=now - age) for age in range(4500))
    )
    for _ in range(50):
        console.writer.maintain()

    assert [each["type"] for each in console.findings()] == ["CREDIT_CARD"]
    assert 200 < rows_in(console, "findings") == rows_in(console, "reports") < 4000
    assert console.api("exposure")["exposure"][1]["noted"] == 4501
