"""Reads a SQLite file's write-ahead log, as https://sqlite.org/fileformat2.html describes it.

SQLite takes the first bad checksum for the log's end, and drops the commits after it without a word.
"""

import struct
from itertools import pairwise
from pathlib import Path

from spanguard.queue.formats import PAGE_SIZE

_HEADER = struct.Struct(">16xQ8s")  # the log's salt, and a checksum
_FRAME = struct.Struct(f">IIQ8s{PAGE_SIZE}s")  # a page's number, a size if it ends a commit, salt, checksum, page


def read_log(database: Path) -> tuple[dict[int, bytes], bool]:
    """The committed pages by number, and whether all commits are intact."""
    path = database.with_name(f"{database.name}-wal")
    log = path.read_bytes() if path.exists() else b""
    if len(log) < _HEADER.size:
        return {}, True
    log_salt, previous = _HEADER.unpack_from(log)
    starts = range(_HEADER.size, len(log) - _FRAME.size + 1, _FRAME.size)
    if not (has_header := any(log[:24]) and _checksum(log[:24], bytes(8)) == previous):
        salts = [log_salt, *(_FRAME.unpack_from(log, at)[2] for at in starts)]
        log_salt = next((first for first, second in pairwise(salts) if first and _is_alike(first, second)), log_salt)
    commits: list[tuple[dict[int, bytes], bool]] = []
    pages, is_intact = {}, has_header
    for at in starts:
        number, ends_commit, salt, checksum, page = _FRAME.unpack_from(log, at)
        if not _is_alike(salt, log_salt):
            continue  # left from before the log last started again, or damaged, which the next checksum shows
        is_intact = is_intact and salt == log_salt and _checksum(log[at : at + 8] + page, previous) == checksum
        pages[number], previous = page, checksum
        if ends_commit:
            commits.append((pages, is_intact))
            pages, is_intact = {}, True
    # A commit starts only after the one before is synced. So only the last can be half written, and must stay out.
    whole = commits[:-1] if commits and not commits[-1][1] else commits
    committed = {number: page for pages, _ in whole for number, page in pages.items()}
    return committed, has_header and all(is_intact for _, is_intact in commits)


def _is_alike(salt: int, other: int) -> bool:
    return (salt ^ other).bit_count() <= 1


def _checksum(data: bytes, previous: bytes) -> bytes:
    first, second = struct.unpack(">II", previous)
    for even, odd in struct.iter_unpack("=II", data):
        first = (first + even + second) & 0xFFFFFFFF
        second = (second + odd + first) & 0xFFFFFFFF
    return struct.pack(">II", first, second)
