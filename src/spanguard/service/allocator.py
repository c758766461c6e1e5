"""Suits glibc's allocator to a stream of large, short-lived buffers."""

import ctypes

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # from malloc.h


def keep_freed_memory() -> None:
    """By default each batch's memory goes back to the system, and is paid for again page by page."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_MMAP_THRESHOLD, 8 << 20)
        mallopt(_TRIM_THRESHOLD, 32 << 20)
        mallopt(_ARENA_MAX, 1)  # one thread frees what another has allocated
