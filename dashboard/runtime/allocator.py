"""Has glibc give freed memory back. Left alone, it keeps each thread's peak for as long as the process runs."""

import ctypes
import platform

_libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # From malloc.h.
_MEBIBYTE = 2**20


def tune_allocator() -> None:
    """Call it before threads start."""
    if _libc:
        _libc.mallopt(_M_ARENA_MAX, 1)  # So that one thread can use what another has freed.
        _libc.mallopt(_M_MMAP_THRESHOLD, _MEBIBYTE)  # A block this large goes back as soon as it is freed.
        _libc.mallopt(_M_TRIM_THRESHOLD, 8 * _MEBIBYTE)  # Or a busy heap would shrink and grow with each batch.


async def release_free_memory() -> None:
    if _libc:
        _libc.malloc_trim(0)
