"""Reads a SQLite file's rows straight from its pages, as https://sqlite.org/fileformat2.html describes them.

SQLite reaches a row only through the header, the schema and the pages above it, so one flipped bit can hide them all.
"""

import os
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import BinaryIO

from spanguard.queue.formats import PAGE_SIZE

_INTERIOR, _LEAF = 5, 13
_MAP_ENTRY = struct.Struct(">BI")  # a page's kind and its parent, in the pointer map that auto-vacuum keeps
_MAP_ENTRIES = PAGE_SIZE // _MAP_ENTRY.size
_BELOW_A_ROOT = 5
_MOST_IN_A_CELL = PAGE_SIZE - 35
_LEAST_IN_A_CELL = (PAGE_SIZE - 12) * 32 // 255 - 23
_MOST_PADDING = 64 << 20  # a row with a lost page is filled up with zeros, so that its reader counts it
_NUMBER_BYTES = 0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0  # by serial type

Value = int | float | str | bytes | None


class Pages:
    """A file's pages. Those in `logged`, from its write-ahead log, take the place of its own."""

    def __init__(self, file: BinaryIO, logged: dict[int, bytes]) -> None:
        self._file = file
        self._logged = logged
        self._count = -(-os.fstat(file.fileno()).st_size // PAGE_SIZE) + len(logged)  # at most
        self._children: defaultdict[int, set[int]] = defaultdict(set)
        for at in range(2, self._count + 1, _MAP_ENTRIES + 1):
            entries = _MAP_ENTRY.iter_unpack(self._page(at)[: _MAP_ENTRIES * _MAP_ENTRY.size])
            for number, (kind, parent) in enumerate(entries, at + 1):
                if kind == _BELOW_A_ROOT:
                    self._children[parent].add(number)

    def _page(self, number: int) -> bytes:
        """All zeros where there is none."""
        if not 0 < number <= self._count:
            return bytes(PAGE_SIZE)
        found = self._logged.get(number) or os.pread(self._file.fileno(), PAGE_SIZE, (number - 1) * PAGE_SIZE)
        return found.ljust(PAGE_SIZE, b"\0")

    def rows(self, root: int) -> Iterator[tuple[int, list[Value]]]:
        """Each readable row of a table with its rowid. Its values can be damaged."""
        pending, seen = [root], {root}
        while pending:
            number = pending.pop()
            page = self._page(number)
            if page[0] == _LEAF:
                for at in _cells(page, 8):
                    with suppress(IndexError, ValueError, struct.error):
                        yield self._row(page, at)
                continue
            # The pointer map knows the children of a page that is lost, and a page knows those of a lost map.
            pointers = [8, *_cells(page, 12)] if page[0] == _INTERIOR else []
            children = self._children[number] | {int.from_bytes(page[at : at + 4]) for at in pointers}
            pending += sorted(children - seen, reverse=True)
            seen |= children

    def _row(self, page: bytes, at: int) -> tuple[int, list[Value]]:
        size, at = _varint(page, at)
        rowid, at = _varint(page, at)
        if size > self._count * PAGE_SIZE or rowid >= 2**63:
            raise ValueError("not a cell")
        in_cell = size if size <= _MOST_IN_A_CELL else _LEAST_IN_A_CELL + (size - _LEAST_IN_A_CELL) % (PAGE_SIZE - 4)
        if in_cell > _MOST_IN_A_CELL:
            in_cell = _LEAST_IN_A_CELL
        payload, link = bytearray(page[at : at + in_cell]), page[at + in_cell : at + in_cell + 4]
        while len(payload) < size:
            if not 0 < int.from_bytes(link) <= self._count and size > _MOST_PADDING:
                raise ValueError("not a cell")
            overflow = self._page(int.from_bytes(link))
            link = overflow[:4]
            payload += overflow[4:]
        return rowid, list(_values(bytes(payload)))


def _cells(page: bytes, header_bytes: int) -> tuple[int, ...]:
    count = min(int.from_bytes(page[3:5]), (PAGE_SIZE - header_bytes) // 2)
    return tuple(takewhile(bool, struct.unpack_from(f">{count}H", page, header_bytes)))  # the count can be damaged


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for end in range(at, at + 8):
        number = number << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return number, end + 1
    return number << 8 | data[at + 8], at + 9


def _values(payload: bytes) -> Iterator[Value]:
    header_end, at = _varint(payload, 0)
    end = header_end
    while at < header_end:
        kind, at = _varint(payload, at)
        start, end = end, end + (_NUMBER_BYTES[kind] if kind < 12 else (kind - 12) // 2)
        data = payload[start:end]
        if kind >= 12:
            yield data.decode(errors="replace") if kind % 2 else data
        elif kind == 7:
            yield struct.unpack(">d", data)[0]
        else:
            yield int.from_bytes(data, signed=True) if data else {8: 0, 9: 1}.get(kind)
