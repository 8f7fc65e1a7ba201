"""Run the real .cu files and the real launch code on the CPU, checking every access.

docs/cuda-testing.md says what it reports and what it cannot see.
"""

import os
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from tests.emulator.compiler import why_unavailable
from tests.emulator.launch import KernelFault, launches
from tests.emulator.machine import Traffic, machine
from tests.emulator.stand_in import cupy
from tests.emulator.timeline import StreamFault
from warpwood.runtime import cuda

__all__ = [
    "KernelFault",
    "StreamFault",
    "card",
    "emulate",
    "environment",
    "launches",
    "memory_limit",
    "traffic",
    "why_unavailable",
]

SITE = Path(__file__).with_name("site")

_session = cuda._Session()


@contextmanager
def emulate(seed=0):
    """Make `import cupy` and the cuda engine use the emulator. `seed` sets the threads' order."""
    before = {name: sys.modules[name] for name in {"cupy"} & sys.modules.keys()}
    sys.modules["cupy"] = cupy
    machine.seed = seed << 32
    try:
        with mock.patch.object(cuda, "session", _session):
            yield cupy
    finally:
        sys.modules.pop("cupy", None)
        sys.modules.update(before)


def environment():
    """The environment for a subprocess in which `import cupy` gives the emulator."""
    root = SITE.parents[2]
    folders = [SITE, root / "package", *filter(None, [os.environ.get("PYTHONPATH")])]
    path = os.pathsep.join(map(str, folders))
    return {**os.environ, "PYTHONPATH": path, "WARPWOOD_EMULATED": "1"}


@contextmanager
def card(*, multiprocessors=None, shared_bytes=None, capability=None, nvrtc=None):
    """Inside `emulate()`: another card. sm_75 has `shared_bytes=65536`."""
    limits = {
        "multiprocessors": multiprocessors or machine.multiprocessors,
        "shared_bytes": shared_bytes or machine.shared_bytes,
        "capability": capability or machine.capability,
        "nvrtc": nvrtc or machine.nvrtc,
    }
    with (
        mock.patch.multiple(machine, **limits),
        mock.patch.object(cuda, "session", cuda._Session()),
    ):
        yield


@contextmanager
def memory_limit(n_bytes):
    """Inside `emulate()`: leave only `n_bytes` of device memory free."""
    cuda.cupy()  # the probe allocates too
    with mock.patch.object(machine, "memory_limit", machine.memory_used + n_bytes):
        yield


@contextmanager
def traffic():
    """Inside `emulate()`: count the block's copies and synchronisations, as a `Traffic`."""
    cuda.cupy()  # the probe copies too
    seen = Traffic()
    with mock.patch.object(machine, "watchers", [*machine.watchers, seen]):
        yield seen
