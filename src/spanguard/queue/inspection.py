"""The embedded queue's file, as the `queue` command sees it from outside the proxy."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec import Struct

from spanguard.common.errors import UsageError
from spanguard.model.telemetry import SIGNALS
from spanguard.queue.base import EXPORT_PREFIX, STREAMS, Subscription
from spanguard.queue.database import DatabaseFile, connect
from spanguard.queue.embedded import FILE_NAME
from spanguard.queue.formats import QUEUE


class Queued(Struct):
    consumer: str
    stream: str
    signal: str
    items: int
    size: int
    oldest: float
    cause: str = ""  # why it waits out of line


@contextmanager
def _explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise UsageError(f"{path}: {error}; the proxy rebuilds a damaged file when it starts") from None


def skip_backlog(folder: Path, destination: str) -> None:
    """Moves a destination past all that is queued. The proxy must be stopped."""
    if not (path := folder / FILE_NAME).exists():
        return
    with _explaining_damage(path), closing(DatabaseFile(path, QUEUE, repairs=False)) as file, file.connection:
        for stream in STREAMS:
            end = f"max(done_to, (SELECT coalesce(max(next_position), 0) FROM {stream}))"
            moved = f"kept_from = {end}, done_to = {end}, checksum = NULL"
            update = f"UPDATE cursors SET {moved} WHERE stream = ? AND consumer = ?"
            file.connection.execute(update, (stream, EXPORT_PREFIX + destination))


def queued(folder: Path) -> Iterator[Queued]:
    """What each consumer has yet to finish. The file stays as it is, since an older proxy may be running on it."""
    if not (path := folder / FILE_NAME).exists():
        return
    with _explaining_damage(path), closing(connect(path, "ro")) as database:
        cursors = database.execute("SELECT stream, consumer, part, done_to FROM cursors ORDER BY consumer").fetchall()
        for stream, consumer, part, done_to in cursors:
            if stream in STREAMS:
                rows = database.execute(
                    f"SELECT signal, sum(items), sum(length(packed)), min(arrival_ns) / 1e9 FROM {stream} "
                    "WHERE position >= ? AND coalesce(signal = ?, 1) AND (genai OR NOT ?) GROUP BY signal",
                    (done_to, part if part in SIGNALS else None, Subscription(consumer, stream).is_lane),
                )
                yield from (Queued(consumer, stream, *row) for row in rows.fetchall())
