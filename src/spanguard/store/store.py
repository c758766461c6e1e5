"""The findings store. These two classes and their parts are all that the rest of spanguard knows of its engine."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from spanguard.config.console import StoreSettings
from spanguard.store.batches.batch import RowBatch
from spanguard.store.period import Period
from spanguard.store.records import NewFinding
from spanguard.store.sqlite import database, upkeep
from spanguard.store.sqlite.alerts import Alerts
from spanguard.store.sqlite.findings import Findings
from spanguard.store.sqlite.marks import Marks
from spanguard.store.sqlite.recorder import Recorder
from spanguard.store.sqlite.sums import Sums
from spanguard.store.sqlite.traces import Traces

__all__ = ["Store", "Sums", "WritableStore"]

_FIT_EVERY = 5.0
_EXPIRE_EVERY = 900.0


class Store:
    """The queries, marks and mutes of one data folder, for one thread at a time."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.findings = Findings(db)
        self.traces = Traces(db)
        self.marks = Marks(db)
        self.alerts = Alerts(db)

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
        super().__init__(database.open_for_writing(data_dir))
        self._data_dir = data_dir
        with self.reporting_problems():
            self._recorder = Recorder(self._db)
        self._fit_at = self._expire_at = 0.0
        self._has_changed = True  # since the file was last fitted to its size

    def reporting_problems(self) -> AbstractContextManager[None]:
        """A block in which a failure becomes a StoreError, and the store's `write_problem`."""
        return database.writing(self._data_dir)

    def write(self, blobs: Sequence[bytes], route: Callable[[Sequence[NewFinding]], None]) -> None:
        """Stores the batches and lets `route` add their findings to the alerts' backlogs, all or nothing."""
        self._has_changed = True
        try:
            with database.transaction(self._db):
                route(self._recorder.record(filter(None, map(RowBatch.decoded, blobs))))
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
