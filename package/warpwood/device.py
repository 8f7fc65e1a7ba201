"""Detect the GPU on first use, and choose the engine for each piece of work."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from time import perf_counter
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeAlias, TypeVar, cast

from warpwood.errors import EngineUnavailableError, InputError
from warpwood.runtime import cuda
from warpwood.runtime.loading import load

Engine: TypeAlias = Literal["cuda", "numba", "numpy"]
ENGINES: tuple[Engine, ...] = ("cuda", "numba", "numpy")

SMALL_SECONDS = 0.001  # NumPy's time for an operation's `small` work
LOAD_SECONDS = 0.3  # about what loading a compiled engine from its cache takes
FURTHER_LOAD_SECONDS = 0.05  # and each one after the first, which has started Numba

_Result = TypeVar("_Result")
if TYPE_CHECKING:
    import typing_extensions

    _Engines = typing_extensions.TypeVar("_Engines", default=Any)
else:
    _Engines = TypeVar("_Engines")


@dataclass(frozen=True)
class DeviceInfo:
    """What can run in this process. Get one from `device.info`.

    Parameters
    ----------
    gpu_available : bool
        Whether the current GPU can run all of warpwood's kernels.
    reason : str or None
        Why no GPU works, and the cure.
    name : str or None
        The card's name.
    memory : int or None
        The card's memory in bytes.
    engines : tuple of str
        The engines that can run, fastest first.

    Examples
    --------
    >>> ww.device.info().engines[-1]
    'numpy'
    """

    gpu_available: bool
    reason: str | None
    name: str | None
    memory: int | None
    engines: tuple[Engine, ...]


def info() -> DeviceInfo:
    """Describe the current GPU, or say why there is none. The first call starts CUDA.

    Returns
    -------
    DeviceInfo
        The card or the reason, and the engines that can run.

    Examples
    --------
    >>> info = ww.device.info()
    >>> info.gpu_available == ("cuda" in info.engines)
    True
    """
    reason = cuda.why_unavailable()
    engines = tuple(engine for engine in ENGINES if why_unavailable(engine) is None)
    if reason is not None:
        return DeviceInfo(False, reason, None, None, engines)
    card = cuda.card()
    return DeviceInfo(True, None, card.name, card.memory, engines)


def why_unavailable(engine: Engine) -> str | None:
    """The cause and the cure if `engine` cannot run, else None."""
    if engine == "cuda":
        return cuda.why_unavailable()
    return _why_no_numba() if engine == "numba" else None


@cache
def _why_no_numba() -> str | None:
    try:
        load("numba")
    except (ImportError, OSError) as error:
        return f"Numba cannot be imported ({error}). Install it with `pip install numba`."
    return None


def best_host_engine() -> Engine:
    return "numba" if why_unavailable("numba") is None else "numpy"


def require(engine: Engine) -> None:
    reason = why_unavailable(engine)
    if reason is not None:
        raise EngineUnavailableError(f"the {engine} engine cannot run. {reason}")


def named_engine(engine: str | None) -> Engine | None:
    """The engine that the caller or WARPWOOD_ENGINE insists on; None means auto."""
    origin = "engine"
    if engine is None:
        origin, engine = "WARPWOOD_ENGINE", os.environ.get("WARPWOOD_ENGINE") or "auto"
    if isinstance(engine, str):
        if engine == "auto":
            return None
        for known in ENGINES:
            if engine == known:
                require(known)
                return known
    raise InputError(f"{origin} must be 'auto', 'cuda', 'numba' or 'numpy', not {engine!r}")


class Operation(Generic[_Engines]):
    """The engines of one operation, in `_numpy`, `_numba` and `_cuda` under `package`.

    The type parameter is the `Protocol` that each of those modules meets.

    Work is counted in the operation's own unit, such as edges or cells. `small` is what NumPy
    does in about a millisecond; `gpu_from` is where the GPU, transfers included, beats Numba.
    """

    def __init__(self, package: str, *, small: int, gpu_from: int) -> None:
        self.package = package
        self.small = small
        self.gpu_from = gpu_from
        self._loaded: dict[Engine, _Engines] = {}
        self._seconds_on_numpy = 0.0

    def module(self, engine: Engine) -> _Engines:
        """The engine's module, imported on first use."""
        if engine not in self._loaded:
            self._loaded[engine] = cast("_Engines", load(f"{self.package}._{engine}"))
        return self._loaded[engine]

    def choose(
        self, engine: str | None, work: int, *, on_device: bool = False, resident: bool = False
    ) -> Engine:
        """The engine for `work`, which should then be done inside `timed`.

        The main input is on the GPU if `on_device`. It is `resident` if it is on the host, but an
        earlier call left a copy on the GPU, so that there is no upload to pay for.
        """
        named = named_engine(engine)
        if named is not None:
            return named
        if on_device:
            require("cuda")
            return "cuda"
        worth_loading = self._worth_loading(work)
        gpu_pays = work >= self.gpu_from and (worth_loading or "cuda" in self._loaded)
        if (gpu_pays or (resident and work > self.small)) and why_unavailable("cuda") is None:
            return "cuda"
        return best_host_engine() if worth_loading or "numba" in self._loaded else "numpy"

    def run(
        self,
        engine: str | None,
        work: int,
        compute: Callable[[Engine], _Result],
        *,
        on_device: bool = False,
        resident: bool = False,
    ) -> _Result:
        """Call `compute` with the chosen engine, and again on the CPU if `may_fall_back`."""
        chosen = self.choose(engine, work, on_device=on_device, resident=resident)
        try:
            with self.timed(engine, chosen):
                return compute(chosen)
        except MemoryError as error:
            if not self.may_fall_back(engine, error, on_device=on_device):
                raise
        # Outside the handler, so that the traceback no longer holds the failed attempt's buffers.
        return compute(self.fall_back())

    @contextmanager
    def timed(self, engine: str | None, chosen: Engine) -> Iterator[None]:
        """If `auto` chose NumPy, count the block's time towards loading a compiled engine."""
        began, n_modules = perf_counter(), len(sys.modules)
        yield
        # An import, such as SciPy's, is paid for once and says nothing about the calls to come.
        if chosen == "numpy" and named_engine(engine) is None and len(sys.modules) == n_modules:
            self._seconds_on_numpy += perf_counter() - began

    @staticmethod
    def may_fall_back(engine: str | None, error: MemoryError, *, on_device: bool) -> bool:
        """Only `auto` falls back, and only when GPU memory ran out on host input."""
        return cuda.is_out_of_memory(error) and not on_device and named_engine(engine) is None

    def fall_back(self) -> Engine:
        """Warn that GPU memory ran out, and return the engine to carry on with."""
        engine = best_host_engine()
        message = f"the GPU ran out of memory, so this runs on the {engine} engine"
        warnings.warn(message, RuntimeWarning, stacklevel=4)
        return engine

    def _worth_loading(self, work: int) -> bool:
        """One large job pays for loading a compiled engine, and so do many small ones."""
        loading = FURTHER_LOAD_SECONDS if "warpwood.runtime.jit" in sys.modules else LOAD_SECONDS
        return work * SMALL_SECONDS > (loading - self._seconds_on_numpy) * self.small
