"""Reads what the embedded queue holds, whether or not the proxy is running."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from spanguard.model.telemetry import SIGNALS
from spanguard.queue.base import LANE_PREFIX
from spanguard.queue.embedded import FILE_NAME, STREAMS, open_queue_file


class Queued(Struct):
    consumer: str
    stream: str
    signal: str
    items: int
    size: int
    oldest: float


def queued(folder: Path) -> Iterator[Queued]:
    """What each consumer has yet to finish."""
    if not (folder / FILE_NAME).exists():
        return
    with closing(open_queue_file(folder)) as database:
        cursors = database.execute("SELECT stream, consumer, part, done_to FROM cursors ORDER BY consumer").fetchall()
        for stream, consumer, part, done_to in cursors:
            if stream not in STREAMS:
                continue
            rows = database.execute(
                f"SELECT signal, sum(items), sum(length(packed)), min(arrival_ns) / 1e9 FROM {stream} "
                "WHERE position >= :start AND coalesce(signal = :signal, 1) AND genai >= :genai GROUP BY signal",
                {
                    "start": done_to,
                    "signal": part if part in SIGNALS else None,
                    "genai": consumer.startswith(LANE_PREFIX),
                },
            )
            yield from (Queued(consumer, stream, *row) for row in rows.fetchall())
