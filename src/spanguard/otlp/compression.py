"""Compresses a request once, so that the same bytes are stored and sent.

A packed request is a gzip member whose data ends on a byte boundary, followed by an empty last
block. Any number of them join into one member without being inflated. Plain concatenation would
be valid gzip too, but some servers read only the first member and silently drop the rest.
"""

import io
import itertools
import struct
import sys
import zlib
from collections.abc import Iterable

from isal import igzip, igzip_lib, isal_zlib

from spanguard.otlp.errors import RefusalError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# No protobuf message starts like this, as 0x1f would be wire type 7.
_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
_LAST_BLOCK = b"\x03\x00"
_TRAILER = struct.Struct("<II")
# Smaller requests compress badly alone. They are stored as they are and compressed together.
_PACK_FROM = 16 << 10


def _compress(body: bytes) -> bytes:
    deflater = isal_zlib.compressobj(1, wbits=-15)
    blocks = deflater.compress(body), deflater.flush(isal_zlib.Z_FULL_FLUSH)
    return b"".join((_HEADER, *blocks, _LAST_BLOCK, _TRAILER.pack(isal_zlib.crc32(body), len(body))))


def _is_compressed(packed: bytes) -> bool:
    return packed.startswith(_HEADER)


def pack(body: bytes) -> bytes:
    return _compress(body) if len(body) >= _PACK_FROM else body


def unpack(packed: bytes) -> bytes:
    if not _is_compressed(packed):
        return packed
    return isal_zlib.decompress(packed, 31, _TRAILER.unpack(packed[-_TRAILER.size :])[1] + 1)


def gzip_joined(packed_requests: Iterable[bytes]) -> bytes:
    """One gzip member that holds all the requests."""
    blocks, checksum, size = [], 0, 0
    for compressed, run in itertools.groupby(packed_requests, _is_compressed):
        for member in run if compressed else [_compress(b"".join(run))]:
            member_checksum, member_size = _TRAILER.unpack(member[-_TRAILER.size :])
            blocks.append(memoryview(member)[len(_HEADER) : -len(_LAST_BLOCK) - _TRAILER.size])
            checksum = isal_zlib.crc32_combine(checksum, member_checksum, member_size)
            size += member_size
    return b"".join((_HEADER, *blocks, _LAST_BLOCK, _TRAILER.pack(checksum, size)))


def decompress(data: bytes, encoding: str, limit: int) -> bytes:
    """An HTTP body without its Content-Encoding. It stops just past `limit` bytes."""
    try:
        if encoding in ("gzip", "x-gzip"):
            return _read(igzip.IGzipFile(fileobj=io.BytesIO(data)), limit)  # type: ignore[no-untyped-call]
        if encoding == "zstd":
            return _read(zstd.ZstdFile(io.BytesIO(data)), limit)
        if encoding in ("deflate", "zlib"):
            inflater = zlib.decompressobj()
            body = inflater.decompress(data, limit + 1)
            if len(body) <= limit and not inflater.eof:
                raise EOFError
            return body
    except (OSError, EOFError, zlib.error, igzip_lib.IsalError, zstd.ZstdError):  # type: ignore[misc]
        raise RefusalError("malformed", f"the body is not valid {encoding} data") from None
    raise RefusalError("malformed", "unsupported Content-Encoding; use gzip, zstd, deflate or none")


def _read(stream: io.BufferedIOBase, limit: int) -> bytes:
    chunks, size = [], 0
    with stream:
        while size <= limit and (chunk := stream.read(1 << 20)):
            chunks.append(chunk)
            size += len(chunk)
    return b"".join(chunks)
