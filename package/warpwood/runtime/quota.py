"""How many CPUs this process is meant to use, which may be far fewer than the host has."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

# joblib and Dask hold a worker's libraries to its share of the CPUs through these.
THREAD_LIMITS = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")
MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")


def usable_cpus() -> int:
    """The least of the CPUs that we may run on, a container's quota and a worker's share."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # OpenMP takes a list, of which the first is for the outermost loop.
    settings = (os.environ.get(name, "").partition(",")[0].strip() for name in THREAD_LIMITS)
    shares = [int(setting) for setting in settings if setting.isdecimal()]
    return min(filter(None, [allowed or 1, *shares, *_quotas()]))


@cache
def _quotas() -> list[int]:
    """The CPUs granted to our control group and to each one above it, where there is a limit."""
    quotas = []
    for folder in _cgroup_folders():
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # versions 2 and 1
            with suppress(OSError, ValueError):  # no such file, or a quota of "max"
                text = " ".join((folder / name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return quotas


def _cgroup_folders() -> list[Path]:
    """A container may see its own group mounted as the root, so some of these do not exist."""
    folders = []
    with suppress(OSError, ValueError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers == "" or "cpu" in controllers.split(","):
                mount, group = CGROUPS / ("cpu" if controllers else ""), PurePosixPath(path[1:])
                folders += [mount / each for each in (group, *group.parents)]
    return folders
