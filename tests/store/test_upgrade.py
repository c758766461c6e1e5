"""A store that the first release wrote, beside what that release's API said of it."""

import gzip
import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from spanguard.common.errors import UsageError
from spanguard.config.settings import Settings
from spanguard.service.store_writer import StoreWriter
from tests.support.console import CARD, EMAIL, Console, call
from tests.support.proxy import Proxy
from tests.support.waiting import wait_for

FORMAT_1 = Path(__file__).with_name("format1")
BEFORE = json.loads((FORMAT_1 / "answers.json").read_text())


def old_store(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "findings.db").write_bytes(gzip.decompress((FORMAT_1 / "findings.db.gz").read_bytes()))
    return folder


@pytest.fixture
def console(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: float(BEFORE["now"]))
    with Console(old_store(tmp_path), BEFORE["config"]) as upgraded:
        yield upgraded


def like(old, new):
    """`new` without the keys that `old` lacks."""
    if isinstance(old, dict):
        return {key: like(value, new[key]) for key, value in old.items()}
    return [like(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


def test_findings_keep_their_ids_and_texts_and_marks_spread_to_their_groups(console):
    old = [{key: value for key, value in each.items() if key not in ("repeat", "mark")} for each in BEFORE["findings"]]
    found = console.findings(period="all")
    assert like(old, found) == old

    marks = {(each["guard"], each["fingerprint"]): each["mark"] for each in BEFORE["findings"] if each["mark"]}
    assert [each["mark"] for each in found] == [marks.get((each["guard"], each["fingerprint"])) for each in found]
    assert all(console.client.get(f"/findings/{each['id']}").is_success for each in found)
    (card,) = (each for each in found if each["conversation"] == "chat-1")
    assert like(BEFORE["waterfall"], console.api(f"findings/{card['id']}")["waterfall"]) == BEFORE["waterfall"]


def test_counts_costs_labels_mutes_and_waiting_alerts_are_as_they_were(console):
    overview = console.api("overview", period="7d")
    overview["services"].sort(key=lambda row: (-row["failed"], -row["calls"]))
    assert like(BEFORE["overview"], overview) == BEFORE["overview"]
    assert like(BEFORE["cost"], console.api("cost", period="7d")) == pytest.approx(BEFORE["cost"])
    assert like(BEFORE["alerts"], console.api("alerts")) == BEFORE["alerts"]
    rows = [json.loads(line) for line in console.client.get("/api/v1/dataset.jsonl").text.splitlines()]
    assert like(BEFORE["dataset"], rows) == BEFORE["dataset"]
    cards = [row for row in console.api("exposure", period="7d")["exposure"] if row["type"] == "CREDIT_CARD"]
    assert {row["service"]: row["failed"] for row in cards} == {"shop": 3, "gate": 1}


def test_queued_batches_and_new_repeats_join_the_old_groups(console):
    console.writer.write([(FORMAT_1 / "queued.batch").read_bytes()])
    console.see(call(CARD), call(EMAIL))

    assert console.api("cost", period="7d")["input_tokens"] == BEFORE["cost"]["input_tokens"] + 2000
    groups = {
        (each["type"], each["mark"]): each["repeats"] for each in console.api("findings", period="all")["findings"]
    }
    assert (groups["CREDIT_CARD", "confirmed"], groups["EMAIL", "false_alarm"]) == (6, 4)


def test_an_upgrade_that_fails_leaves_the_file_as_it_was(tmp_path):
    path = old_store(tmp_path) / "findings.db"
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE labels (in_the_way)")
        before = list(db.iterdump())
    with pytest.raises(UsageError, match="no such column: repeat"):
        StoreWriter(tmp_path, Settings())
    with closing(sqlite3.connect(path)) as db:
        assert (list(db.iterdump()), db.execute("PRAGMA user_version").fetchone()) == (before, (1,))


def test_serve_upgrades_its_store(tmp_path):
    proxy = Proxy(tmp_path, {"store": BEFORE["config"]["store"]})
    old_store(proxy.data_dir)
    with proxy:
        url = f"{proxy.console_url}/api/v1/findings?period=all"
        assert wait_for(lambda: proxy.client.get(url).json().get("total")) == len(BEFORE["findings"])
        proxy.wait_for_log("Upgraded")


def layout(folder):
    with closing(sqlite3.connect(folder / "findings.db")) as db:
        query = """SELECT type, each.name, field.name
            FROM sqlite_schema AS each, pragma_index_info(each.name) AS field
            UNION SELECT field.type, each.name, field.cid || field.name
            FROM sqlite_schema AS each, pragma_table_info(each.name) AS field"""
        return db.execute(query).fetchall(), db.execute("SELECT * FROM sqlite_stat1").fetchall()


def test_an_upgraded_file_has_the_tables_and_indexes_of_a_new_one(console, start_console):
    assert layout(console.settings.data_dir) == layout(start_console().settings.data_dir)


EARLIEST_FORMAT_2 = """
    DROP INDEX findings_by_source;
    ALTER TABLE calls DROP COLUMN cache_write_1h_tokens;
    ALTER TABLE call_counts DROP COLUMN cache_write_1h_tokens;"""


@pytest.mark.parametrize("further_changes", ["", EARLIEST_FORMAT_2], ids=["latest", "earliest"])
def test_a_file_of_format_2_keeps_all_it_has_and_takes_new_calls(tmp_path, further_changes):
    def answers(console):
        cost = console.api("cost")
        return console.api("overview")["scores"], cost["models"], cost["top_calls"], console.findings(model="small")

    with Console(tmp_path) as console:
        console.see(call(CARD, input_tokens=10), call("Hello"))
        before = answers(console), layout(tmp_path)
    with closing(sqlite3.connect(tmp_path / "findings.db")) as db:
        db.executescript(f"""
            ALTER TABLE score_counts RENAME TO newer;
            CREATE TABLE score_counts (
                at INTEGER, policy TEXT, guard TEXT, score REAL, passed INTEGER, failed INTEGER,
                PRIMARY KEY (policy, guard, score, at)
            ) WITHOUT ROWID;
            INSERT INTO score_counts SELECT at, policy, guard, score, passed, failed FROM newer;
            DROP TABLE newer;
            PRAGMA user_version = 2; {further_changes}""")

    with Console(tmp_path) as console:
        assert (answers(console), layout(tmp_path)) == before
        console.see(call(EMAIL))
        assert {each["guard"]: each["scored"] for each in console.api("overview")["scores"]}["pii-detector"] == 3
        assert [each["type"] for each in console.findings()] == ["EMAIL", "CREDIT_CARD"]
