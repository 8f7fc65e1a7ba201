"""The only import of CuPy: whether a GPU works or why not, and what is built and kept on it."""

import os
import re
import sys
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from numpy.typing import NDArray

from warpwood.errors import EngineUnavailableError, InputError
from warpwood.runtime import loading

HostArray: TypeAlias = NDArray[Any]
Array: TypeAlias = Any  # a NumPy or a CuPy array; CuPy ships no types
_Value = TypeVar("_Value")

COMPILER_OPTIONS = ("--std=c++17",)
# `make test-oldest-cuda` compiles every kernel with these.
OLDEST_CUPY = (14, 1)  # older ones pass None as a stray pointer, or sort wrongly in scarce memory
OLDEST_NVRTC = (12, 0)
OLDEST_CARD = (7, 0)  # the kernels' warps rely on independent thread scheduling
OLDEST_CARD_OF_NVRTC_13 = (7, 5)

INSTALL = 'reinstall warpwood with the extra for your driver: ".[cuda13]" or ".[cuda12]"'
FORKED = (
    "CUDA cannot be used in a process forked after CUDA started. "
    "Start workers with the 'spawn' or 'forkserver' method."
)
FULL = "The GPU has no free memory. `nvidia-smi` shows which processes hold it."

_NO_DEVICE = 100  # cudaErrorNoDevice
_NOT_INITIALISED = 3  # cudaErrorInitializationError: what a forked child of a CUDA process gets
_OUT_OF_MEMORY = 2  # cudaErrorMemoryAllocation
_KERNEL = 'extern "C" __global__ void probe(int* answer) { *answer = 1; }'
_INCLUDE = re.compile(r'^#include "(\w+\.cuh)"$', re.MULTILINE)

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
        session.probed, session.reason = True, parent.reason or FORKED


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
        if isinstance(error, ImportError) and error.name == "cupy":
            return f"CuPy is not installed. To use a GPU, {INSTALL}."
        return f"CuPy is installed but does not load ({gist(error)}). To mend it, {INSTALL}."
    if tuple(map(int, (version := cupy.__version__).split(".")[:2])) < OLDEST_CUPY:
        return f"CuPy {version} is older than {_dotted(OLDEST_CUPY)}. To update it, {INSTALL}."
    try:
        if cupy.cuda.runtime.getDeviceCount() > 0:
            return None
    except RuntimeError as error:
        status = getattr(error, "status", None)
        if status == _NOT_INITIALISED:
            return f"CUDA did not start ({gist(error)}). {FORKED}"
        if status != _NO_DEVICE:
            return (
                f"No NVIDIA driver was found, or it is too old for this CuPy ({gist(error)}). "
                "Install or update the driver, until `nvidia-smi` lists the card."
            )
    return (
        "The NVIDIA driver sees no CUDA device. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, "
        "and give a container the card with `--gpus all`."
    )


def _why_unfit(cp: Any) -> str | None:
    """Why the current card cannot run the kernels. Each card is tried once."""
    device = cp.cuda.runtime.getDevice()
    if device not in session.unfit:
        try:
            session.unfit[device] = _try_card(cp, device)
        except Exception as error:  # whatever stops one tiny kernel stops them all
            if isinstance(error, MemoryError) or getattr(error, "status", None) == _OUT_OF_MEMORY:
                return FULL  # which is not remembered, since memory may come free
            if hasattr(error, "status"):
                problem, cure = "The GPU runs no kernel", "Check the card with `nvidia-smi`"
            else:
                problem, cure = "The CUDA compiler, NVRTC, does not work", f"To get it, {INSTALL}"
            session.unfit[device] = f"{problem} ({gist(error)}). {cure}."
    return session.unfit[device]


def _try_card(cp: Any, device: int) -> str | None:
    """Why this card or compiler is too old. If neither is, only a launch proves that they work."""
    properties = cp.cuda.runtime.getDeviceProperties(device)
    capability = properties["major"], properties["minor"]
    card = f"The {properties['name'].decode()} has compute capability {_dotted(capability)}"
    if capability < OLDEST_CARD:
        return f"{card}, but warpwood's kernels need {_dotted(OLDEST_CARD)} or more."
    nvrtc = cp.cuda.nvrtc.getVersion()
    if nvrtc < OLDEST_NVRTC:
        return f"NVRTC {_dotted(nvrtc)} is older than {_dotted(OLDEST_NVRTC)}. Please {INSTALL}."
    if nvrtc >= (13, 0) and capability < OLDEST_CARD_OF_NVRTC_13:
        return (
            f"{card}, for which NVRTC {_dotted(nvrtc)} does not compile. Uninstall this CuPy, and "
            'reinstall warpwood with the extra ".[cuda12]", which works with newer drivers too.'
        )
    answer = cp.empty(1, dtype="int32")
    cp.RawKernel(_KERNEL, "probe", COMPILER_OPTIONS)((1,), (1,), (answer,))
    # Only an ElementwiseKernel needs CuPy's and CUDA's headers.
    _build_elementwise(cp, "int32 x", "int32 y", "y = x", "probe_headers")(answer).get()
    return None


def _build_elementwise(cp: Any, *definition: str) -> Any:
    return cp.ElementwiseKernel(*definition, preamble=read_source("common.cuh"))


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def gist(error: BaseException) -> str:
    """The first line of the message that says anything."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip("= \t")]
    return lines[0] if lines else type(error).__name__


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


@cache
def kernel_folder() -> Path:
    """Where the .cu files are: inside an installed package, or at the top of a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "gpu_kernels"
    return installed if installed.is_dir() else package.parents[1] / "gpu_kernels"


def read_source(file_name: str) -> str:
    """A file's text with its headers inlined, since CuPy's disk cache ignores included files."""
    included: set[str] = set()

    def expand(name: str) -> str:
        if name in included:
            return ""
        included.add(name)
        text = (kernel_folder() / name).read_text(encoding="utf-8")
        return _INCLUDE.sub(lambda match: expand(match[1]), text)

    return expand(file_name)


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
        return _build_elementwise(cp, self.inputs, self.outputs, self.operation, self.name)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        launch_counts[self.name] += 1
        return compiled(self, lambda: self.build(cupy()))(*arguments, **options)
