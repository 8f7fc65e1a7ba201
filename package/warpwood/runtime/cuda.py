"""The only import of CuPy: find out whether a GPU works, and hold what is kept on it."""

import os
import sys
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any, TypeVar

from warpwood.errors import EngineUnavailableError, InputError
from warpwood.runtime import loading, probe

_Value = TypeVar("_Value")

# Launches so far, by kernel name.
launch_counts: Counter[str] = Counter()


@dataclass(frozen=True)
class Card:
    name: str
    memory: int
    multiprocessors: int
    shared_bytes_per_block: int  # the most that one block can opt in to
    shared_bytes_per_multiprocessor: int
    capability: tuple[int, int]


class _Session:
    """All that this process has learned about CUDA, and has compiled for it."""

    def __init__(self) -> None:
        self.probed = False
        self.reason: str | None = None  # why no GPU at all can be used
        self.unfit: dict[int, str | None] = {}  # why not, for each card that has been tried
        self.cards: dict[int, Card] = {}
        self.compiled: dict[Hashable, Any] = {}
        self.lock = threading.RLock()
        self.verdicts: dict[tuple[int, str], str | None] = {}  # by device and operation
        self.warnings: set[str] = set()  # of failed checks, each given once
        self.checking = threading.Lock()


session = _Session()


def _after_fork() -> None:
    global session
    parent, session = session, _Session()
    # Kept alive: unloading the parent's kernels would call into CUDA, which a child cannot do.
    session.compiled["parent"] = parent
    if parent.probed:
        session.probed, session.reason = True, parent.reason or probe.FORKED


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def cupy() -> Any:
    """The CuPy module, once a GPU is known to work."""
    reason = why_unavailable()
    if reason is not None:
        raise EngineUnavailableError(f"the GPU cannot be used. {reason}")
    return sys.modules["cupy"]


def why_unavailable() -> str | None:
    """The cause and the cure if no GPU works, else None. The first call starts CUDA."""
    if not session.probed:
        with session.lock:
            if not session.probed:
                session.reason, session.probed = why_no_cuda(), True
    return session.reason or _why_unfit(sys.modules["cupy"])


def is_installed() -> bool:
    """Whether there is a CuPy to import, which this does not do."""
    return "cupy" in sys.modules or _is_on_the_path()


@cache
def _is_on_the_path() -> bool:
    return find_spec("cupy") is not None


def why_no_cuda() -> str | None:
    """Why no card at all can be used. Unlike `why_unavailable`, it runs nothing on any."""
    try:
        with loading.importing:
            import cupy
    except Exception as error:  # a CuPy built for another NumPy raises ValueError, for one
        return probe.why_no_import(error)
    return probe.why_too_old(cupy) or probe.why_no_device(cupy)


def _why_unfit(cp: Any) -> str | None:
    device = cp.cuda.runtime.getDevice()
    if device not in session.unfit:
        reason = probe.why_unfit(cp, device)
        if reason == probe.FULL:  # memory may come free later
            return reason
        session.unfit[device] = reason
    return session.unfit[device]


def may_be_to_blame(error: Exception) -> bool:
    """Whether `error`, raised by work on the card, may come of the card, its driver or CuPy.

    Thrust's sorts raise a plain MemoryError or RuntimeError, so those count too.
    """
    if isinstance(error, MemoryError | RuntimeError | EngineUnavailableError):
        return True
    return type(error).__name__ == "CompileException"


def current_device() -> int:
    return int(cupy().cuda.runtime.getDevice())


def card() -> Card:
    """The current device's name and limits."""
    device = current_device()
    if device not in session.cards:
        properties = cupy().cuda.runtime.getDeviceProperties(device)
        session.cards[device] = Card(
            properties["name"].decode(),
            properties["totalGlobalMem"],
            properties["multiProcessorCount"],
            properties["sharedMemPerBlockOptin"],
            properties["sharedMemPerMultiprocessor"],
            (properties["major"], properties["minor"]),
        )
    return session.cards[device]


def synchronize() -> None:
    cupy().cuda.get_current_stream().synchronize()


def adopt(value: Any, name: str) -> Any:
    """A CuPy view of any library's device array, with no copy.

    Another library may overwrite its array on a stream of its own as soon as we return, so our
    stream is waited for when the view, and every view of it, is dropped.
    """
    cp = cupy()
    if isinstance(value, cp.ndarray):
        array = value
    else:
        if getattr(value, "requires_grad", False):
            value = value.detach()  # PyTorch exports no tensor that tracks gradients
        try:
            # DLPack comes first because it makes our stream wait for the producer's.
            array = cp.from_dlpack(value) if hasattr(value, "__dlpack__") else cp.asarray(value)
        except (TypeError, ValueError, BufferError, NotImplementedError) as error:
            raise InputError(f"{name} cannot be read as a device array: {error}") from error
        weakref.finalize(array, _wait_for, cp.cuda.get_current_stream(), session).atexit = False
    check_current_device(array, name)
    return array


def _wait_for(stream: Any, owner: _Session) -> None:
    if owner is session:  # else this is a forked child
        stream.synchronize()


def check_current_device(array: Any, name: str) -> None:
    if array.size and array.device.id != current_device():
        raise InputError(
            f"{name} is on GPU {array.device.id}, but the current GPU is {current_device()}; "
            f"call inside `with cupy.cuda.Device({array.device.id}):`"
        )


class DeviceCache:
    """Device buffers that an immutable object builds once per GPU. Pickles as empty."""

    def __init__(self) -> None:
        self._values: dict[tuple[_Session, int, Hashable], Any] = {}

    def get(self, key: Hashable, build: Callable[[], _Value]) -> _Value:
        key = (session, current_device(), key)
        if key not in self._values:
            built = build()
            synchronize()  # the next reader may be on another stream
            self._values.setdefault(key, built)  # of two racing threads, the first wins
        value: _Value = self._values[key]
        return value

    @property
    def is_resident(self) -> bool:
        """Whether anything is kept on the current GPU. Never starts CUDA."""
        devices = {key[1] for key in list(self._values) if key[0] is session}
        return bool(devices) and current_device() in devices

    def __reduce__(self) -> tuple[type["DeviceCache"], tuple[()]]:
        return DeviceCache, ()


def compiled(key: Hashable, build: Callable[[], _Value]) -> _Value:
    """Whatever `build` compiles, built once per process."""
    if key not in session.compiled:
        with session.lock:
            if key not in session.compiled:
                session.compiled[key] = build()
    value: _Value = session.compiled[key]
    return value


@dataclass(frozen=True)
class Elementwise:
    """A CuPy ElementwiseKernel over concrete dtypes, which may call common.cuh's helpers."""

    name: str
    inputs: str
    outputs: str
    operation: str

    def build(self, cp: Any) -> Any:
        return probe.elementwise_kernel(cp, self.inputs, self.outputs, self.operation, self.name)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        launch_counts[self.name] += 1
        return compiled(self, lambda: self.build(cupy()))(*arguments, **options)
