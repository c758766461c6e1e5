"""The findings store. These two classes and their parts are all that the rest of spanguard knows of its engine."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import msgspec

from spanguard.config.console import StoreSettings
from spanguard.store.batches.batch import BATCH_VERSION, RowBatch
from spanguard.store.period import Period
from spanguard.store.records import NewFinding
from spanguard.store.sqlite import database, upkeep
from spanguard.store.sqlite.alerts import Alerts
from spanguard.store.sqlite.findings import Findings
from spanguard.store.sqlite.marks import Marks
from spanguard.store.sqlite.mutes import Mutes
from spanguard.store.sqlite.recorder import Recorder
from spanguard.store.sqlite.sums import Sums
from spanguard.store.sqlite.traces import Traces
from spanguard.store.sqlite.upgrade import upgrade_batch, upgrade_file

__all__ = ["Store", "Sums", "WritableStore"]

log = logging.getLogger(__name__)

_FIT_EVERY = 5.0
_EXPIRE_EVERY = 900.0

# Names the alerts that must tell of new findings.
Router = Callable[[Sequence[NewFinding]], Iterable[tuple[str, NewFinding]]]


class Store:
    """The queries, marks and mutes of one data folder, for one thread at a time."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.findings = Findings(db)
        self.traces = Traces(db)
        self.marks = Marks(db)
        self.alerts = Alerts(db)
        self.mutes = Mutes(db)

    @staticmethod
    @contextmanager
    def opened(data_dir: Path, *, snapshot: bool) -> Iterator["Store"]:
        """An existing store. With `snapshot`, all queries see one state of it. Failures become StoreError."""
        with database.opened(data_dir) as db:
            if snapshot:
                db.execute("BEGIN")
            yield Store(db)

    @staticmethod
    def write_problem(data_dir: Path) -> str | None:
        """Why this process's writer last failed, unless it has succeeded since."""
        return database.write_problems.get(data_dir)

    @staticmethod
    def needs_upgrade(data_dir: Path) -> bool:
        """Whether the store is of an earlier format, so that opening it for writing takes a while."""
        return database.needs_upgrade(data_dir)

    def sums(self, period: Period, service: str | None) -> Sums:
        return Sums(self._db, period, service)


class WritableStore(Store):
    """The store as its one writer has it. It is created or upgraded if need be."""

    def __init__(self, data_dir: Path) -> None:
        super().__init__(database.open_for_writing(data_dir, upgrade_file))
        self._data_dir = data_dir
        with self.reporting_problems():
            self._recorder = Recorder(self._db)
        self._fit_at = self._expire_at = 0.0
        self._has_changed = True  # since the file was last fitted to its size

    def reporting_problems(self) -> AbstractContextManager[None]:
        """A block in which a failure becomes a StoreError, and the store's `write_problem`."""
        return database.writing(self._data_dir)

    def write(self, blobs: Sequence[bytes], route: Router) -> None:
        """Stores the batches and adds their findings to the alerts' backlogs, all or nothing."""
        self._has_changed = True
        try:
            with database.transaction(self._db):
                for alert, finding in route(self._recorder.record(_decoded(blobs))):
                    self.alerts.add_to_backlog(alert, finding, time.time())
        except BaseException:
            self._recorder = Recorder(self._db)
            raise

    def maintain(self, settings: StoreSettings, now: float) -> None:
        """Takes one short step of retention and roll-up, if one is due."""
        if now >= self._expire_at:
            self._expire(settings, now)
        if self._has_changed and now >= self._fit_at and not upkeep.fit(self._db, settings.max_size):
            self._has_changed, self._fit_at = False, now + _FIT_EVERY

    def close(self) -> None:
        self._db.close()

    def _expire(self, settings: StoreSettings, now: float) -> None:
        self._has_changed = True
        with database.transaction(self._db):
            if upkeep.expire(self._db, settings, now):
                return
            upkeep.roll_up(self._db, settings, now)
        self._recorder = Recorder(self._db)
        self._expire_at = now + _EXPIRE_EVERY


def _decoded(blobs: Sequence[bytes]) -> Iterator[RowBatch]:
    for blob in filter(None, blobs):
        if blob[0] not in (1, BATCH_VERSION):
            log.warning("The console leaves out queued results of another spanguard version (format %d)", blob[0])
            continue
        try:
            batch = msgspec.msgpack.decode(memoryview(blob)[1:], type=RowBatch)
        except msgspec.DecodeError:
            log.warning("The console leaves out a damaged batch of results")
            continue
        if blob[0] == 1:
            upgrade_batch(batch, int(time.time()))
        yield batch
