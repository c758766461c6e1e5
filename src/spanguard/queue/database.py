"""A SQLite file that holds telemetry: how it is opened, checked, rebuilt and shrunk."""

import math
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from spanguard.common.errors import UsageError
from spanguard.queue.disk import Ballast, room_on_disk
from spanguard.queue.formats import PAGE_SIZE, FileSchema
from spanguard.queue.salvage import DamageError, is_damage, salvage
from spanguard.queue.wal import read_log

_CHECK_WHOLE_UP_TO = 256 << 20  # reading all of a larger file would keep senders waiting
_LOG_ROOM = 6 << 20
_PADDING = _LOG_ROOM + (5 << 19)  # up to 2 MiB of it stays in the cache
_BUSY_SECONDS = 30


def connect(path: Path, mode: str = "rwc") -> sqlite3.Connection:
    address = f"{path.absolute().as_uri()}?mode={mode}"
    connection = sqlite3.connect(address, uri=True, timeout=_BUSY_SECONDS, check_same_thread=False)
    connection.text_factory = lambda text: text.decode(errors="replace")  # damage is for the checksum to find
    try:
        connection.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST; PRAGMA cache_size = -512")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


class DatabaseFile:
    """One file, with the connection that writes to it. Not thread-safe."""

    def __init__(self, path: Path, schema: FileSchema, *, repairs: bool = True) -> None:
        """If it `repairs`, a damaged file is rebuilt. Only the process that holds the data folder may do that."""
        self.path = path
        self.ballast = Ballast(path.with_suffix(".ballast"))
        self._schema = schema
        self._connection: sqlite3.Connection | None = None
        _, log_is_intact = read_log(path)  # before SQLite cuts it short
        if repairs:
            self.ballast.adjust(wanted=False)
            if not (log_is_intact and self.is_sound(_CHECK_WHOLE_UP_TO)):
                self.rebuild()
        elif not log_is_intact:
            raise DamageError("its write-ahead log is damaged")

    @property
    def connection(self) -> sqlite3.Connection:
        self._connection = self._connection or self._open_newest_format(self.path)
        return self._connection

    def _open_newest_format(self, path: Path) -> sqlite3.Connection:
        connection, formats = connect(path), self._schema.formats
        try:
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            if found > (newest := len(formats)):
                raise UsageError(f"{path} has format {found}, from a newer spanguard; this one reads format {newest}")
            if found == 0:
                connection.executescript(
                    f"PRAGMA page_size = {PAGE_SIZE}; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL"
                )
            if steps := ";".join(formats[found:]):
                connection.executescript(f"BEGIN IMMEDIATE; {steps}; PRAGMA user_version = {newest}; COMMIT")
            connection.executescript("PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 8388608")
        except BaseException:
            connection.close()
            raise
        return connection

    def is_sound(self, whole_up_to: float = math.inf) -> bool:
        """Also finds the damage for which SQLite would raise nothing, and silently leave rows out."""
        try:
            with closing(sqlite3.connect(":memory:")) as model:
                model.executescript(";".join(("PRAGMA auto_vacuum = INCREMENTAL", *self._schema.formats)))
                if _definitions(self.connection) != _definitions(model):
                    return False
            return self.path.stat().st_size > whole_up_to or (
                self.connection.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
                and not self.connection.execute(self._schema.find_damage).fetchall()
            )
        except sqlite3.Error as error:
            # Our statements are fixed, so a plain error means that the schema is not the one that we wrote.
            if is_damage(error) or getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_ERROR:
                return False
            raise
        except UnicodeDecodeError:  # of an error message that quotes the damage
            return False

    def rebuild(self) -> None:
        """Replaces the file with one that has all its readable rows. Other connections must be closed."""
        self.close()
        salvage(self.path, self._open_newest_format, self._schema.mend)

    def free_bytes(self) -> int:
        """Room inside the file that deleted records have left."""
        ((pages,),) = self.connection.execute("PRAGMA freelist_count").fetchall()
        return int(pages) * PAGE_SIZE

    def hold_room(self, wants_ballast: bool) -> None:
        """On a nearly full disk, grows the log to what deleting needs, before another program takes that room too."""
        self.ballast.adjust(wants_ballast)
        with suppress(sqlite3.Error, OSError):
            if room_on_disk(self.path.parent) < 0 and Path(f"{self.path}-wal").stat().st_size < _LOG_ROOM:
                self.connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
                try:
                    self.connection.executescript(f"BEGIN; CREATE TABLE padding AS SELECT zeroblob({_PADDING})")
                finally:
                    self.connection.rollback()

    def shrink(self) -> bool:
        """Shrinks the file by a step and empties its log, which holds the last copies of deleted records.

        Returns whether to call it again at once. One large step could need more log than a full disk has
        room for. It does not wait for an outside reader, such as a backup, since writers would wait too.
        """
        mode = "RESTART" if room_on_disk(self.path.parent) < 0 else "TRUNCATE"  # the first keeps the log's room
        self.connection.executescript("PRAGMA busy_timeout = 0")
        try:
            if not self._empty_log(mode):
                return False
            self.connection.executescript("PRAGMA incremental_vacuum(256)")
            return self._empty_log(mode) and self.free_bytes() > 0
        finally:
            self.connection.executescript(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")

    def _empty_log(self, mode: str) -> bool:
        ((busy, _, _),) = self.connection.execute(f"PRAGMA wal_checkpoint({mode})").fetchall()
        return not busy

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


def _definitions(connection: sqlite3.Connection) -> set[tuple[int, str]]:
    rows = connection.execute("SELECT rootpage, sql FROM sqlite_schema").fetchall()
    return {(root, "".join(str(sql).split())) for root, sql in rows}
