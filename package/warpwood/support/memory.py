"""Refuse a file's claim on memory before acting on it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from warpwood.errors import InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> int:
    """The most bytes that this process could hold, as far as the system tells."""
    limits = [sys.maxsize]
    if sys.platform != "win32":  # Windows never overcommits, so there allocation itself fails
        import resource

        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        limits += [resource.getrlimit(cap)[0] for cap in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
        for name in _CONTAINER_LIMITS:
            with suppress(OSError, ValueError):
                limits.append(int(Path(name).read_text()))
    return min(limit for limit in limits if limit > 0)


def check_fits(n_bytes: int, what: str) -> None:
    """Raise `InputError` if `what` needs more memory than this process can have."""
    limit = memory_limit()
    if n_bytes > limit:
        raise InputError(
            f"{what}, which needs {n_bytes // 2**20:,} MB of memory, "
            f"but this process can have {limit // 2**20:,} MB"
        )


@contextmanager
def within_memory(name: object) -> Iterator[None]:
    """Blame the file called `name` if memory runs out while it is read."""
    try:
        yield
    except MemoryError as error:
        raise InputError(f"{name} holds more than fits in this process's memory") from error
