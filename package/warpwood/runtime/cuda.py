"""The only import of CuPy: find out whether a GPU works, and hold what is kept on it."""

import os
import sys
import threading
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

from warpwood.errors import EngineUnavailableError, InputError
from warpwood.runtime.signatures import read_source

_Value = TypeVar("_Value")

_INSTALL = 'reinstall warpwood with the extra for your driver: ".[cuda13]" or ".[cuda12]"'
_NO_DEVICE = 100  # cudaErrorNoDevice
_NOT_INITIALISED = 3  # cudaErrorInitializationError: what a forked child of a CUDA process gets
_OUT_OF_MEMORY = 2  # cudaErrorMemoryAllocation
_FORKED = (
    "CUDA cannot be used in a process forked after CUDA started. "
    "Start workers with the 'spawn' or 'forkserver' method."
)
_FULL = "The GPU has no free memory. `nvidia-smi` shows which processes hold it."
_PROBE = 'extern "C" __global__ void probe(int* answer) { *answer = 1; }'

# Launches so far, by kernel name.
launch_counts: Counter[str] = Counter()


@dataclass(frozen=True)
class Card:
    name: str
    memory: int
    multiprocessors: int
    shared_bytes_per_block: int  # the most that one block can opt in to
    shared_bytes_per_multiprocessor: int


class _Session:
    """All that this process has learned about CUDA, and has compiled for it."""

    def __init__(self) -> None:
        self.probed = False
        self.reason: str | None = None
        self.cards: dict[int, Card] = {}
        self.compiled: dict[Hashable, Any] = {}
        self.lock = threading.RLock()


session = _Session()


def _after_fork() -> None:
    global session
    parent, session = session, _Session()
    # Kept alive: unloading the parent's kernels would call into CUDA, which a child cannot do.
    session.compiled["parent"] = parent
    if parent.probed or parent.reason:
        started = parent.reason in (None, _FULL)
        session.probed, session.reason = True, _FORKED if started else parent.reason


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
                session.reason = _probe()
                session.probed = session.reason != _FULL  # memory may come free later
    return session.reason


def _probe() -> str | None:
    try:
        import cupy
    except ImportError as error:
        if error.name == "cupy":
            return f"CuPy is not installed. To use a GPU, {_INSTALL}."
        return f"CuPy is installed but does not load ({_gist(error)}). To mend it, {_INSTALL}."
    return _why_no_device(cupy) or _why_no_launch(cupy)


def _why_no_device(cp: Any) -> str | None:
    try:
        if cp.cuda.runtime.getDeviceCount() > 0:
            return None
    except RuntimeError as error:
        status = getattr(error, "status", None)
        if status == _NOT_INITIALISED:
            return f"CUDA did not start ({_gist(error)}). {_FORKED}"
        if status != _NO_DEVICE:
            return (
                f"No NVIDIA driver was found, or it is too old for this CuPy ({_gist(error)}). "
                "Install or update the driver, until `nvidia-smi` lists the card."
            )
    return (
        "The NVIDIA driver sees no CUDA device. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, "
        "and give a container the card with `--gpus all`."
    )


def _why_no_launch(cp: Any) -> str | None:
    """Counting devices proves little: a missing compiler shows only at the first compile."""
    try:
        answer = cp.empty(1, dtype="int32")
        cp.RawKernel(_PROBE, "probe")((1,), (1,), (answer,))
        answer.get()
    except Exception as error:  # whatever stops one tiny kernel stops them all
        if is_out_of_memory(error) or getattr(error, "status", None) == _OUT_OF_MEMORY:
            return _FULL
        if hasattr(error, "status"):
            return f"The GPU runs no kernel ({_gist(error)}). Check the card with `nvidia-smi`."
        return f"The CUDA compiler, NVRTC, does not work ({_gist(error)}). To get it, {_INSTALL}."
    return None


def _gist(error: BaseException) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip("= \t")]
    return lines[0] if lines else type(error).__name__


def is_out_of_memory(error: BaseException) -> bool:
    """Whether `error` is the GPU's memory running out, as opposed to the host's."""
    cp = sys.modules.get("cupy")
    return cp is not None and isinstance(error, cp.cuda.memory.OutOfMemoryError)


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
        )
    return session.cards[device]


def synchronize() -> None:
    cupy().cuda.get_current_stream().synchronize()


def adopt(value: Any, name: str) -> Any:
    """A CuPy view of any library's device array, with no copy."""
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
    check_current_device(array, name)
    return array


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
        preamble = read_source("common.cuh")
        return cp.ElementwiseKernel(
            self.inputs, self.outputs, self.operation, self.name, preamble=preamble
        )

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        launch_counts[self.name] += 1
        return compiled(self, lambda: self.build(cupy()))(*arguments, **options)
