"""Keeping work inside the machine's memory."""

import sys
from pathlib import Path

import psutil

CHUNK_BYTES = 32 * 2**20
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class TooLargeError(ValueError):
    """A job was refused before it began, because it would not fit or not finish."""


def row_chunks(n_rows: int, bytes_per_row: float, max_rows: int = sys.maxsize) -> list[slice]:
    """Cut rows into slices that each need about ``CHUNK_BYTES`` of working memory."""
    size = max(1, min(max_rows, int(CHUNK_BYTES // max(bytes_per_row, 1))))
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def require_memory(n_bytes: float, job: str, way_out: str) -> None:
    """Raise ``TooLargeError`` if ``job`` needs more memory than this process can have."""
    if n_bytes > CHUNK_BYTES and n_bytes > (limit := _memory_limit()):
        needed = f"about {n_bytes / 1e9:,.1f} GB" if n_bytes < 1e15 else "over a million GB"
        raise TooLargeError(
            f"{job} needs {needed} of memory, and {limit / 1e9:,.1f} GB is available. {way_out}"
        )


def _memory_limit() -> int:
    limits = [psutil.virtual_memory().available]
    used = psutil.Process().memory_info()
    for path in map(Path, _CONTAINER_LIMITS):
        if path.exists() and (text := path.read_text().strip()).isdigit():
            limits.append(int(text) - used.rss)
    if hasattr(psutil, "RLIMIT_AS"):
        address_space, _ = psutil.Process().rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            limits.append(address_space - used.vms)
    return max(0, min(limits))
