"""Detect the GPU on first use, and choose the engine for each piece of work."""

import math
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from functools import cache
from itertools import takewhile
from time import perf_counter
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeAlias, TypeVar, cast

from warpwood.errors import EngineUnavailableError, InputError
from warpwood.runtime import costs, cpu, cuda, verdicts
from warpwood.runtime.costs import Call, Cost
from warpwood.runtime.loading import load

Engine: TypeAlias = Literal["cuda", "numba", "numpy"]
ENGINES: tuple[Engine, ...] = ("cuda", "numba", "numpy")

SMALL_SECONDS = 0.001  # NumPy's time for an operation's `small` work
LOAD_SECONDS = 0.3  # about what loading a compiled engine from its cache takes
FURTHER_LOAD_SECONDS = 0.05  # and each one after the first, which has started Numba
NUMBA_SPEEDUP = 4  # over NumPy, for an operation that states no cost

_PLAIN_CALL = Call()
_SEE_CHECK = "`warpwood device --check` checks the card again."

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


@dataclass(eq=False)
class Operation(Generic[_Engines]):
    """The engines of one operation, in `_numpy`, `_numba` and `_cuda` under `package`.

    The type parameter is the `Protocol` that each of those modules meets. Work is counted in the
    operation's own unit, such as edges or cells.

    - `small` is the work that NumPy does in about a millisecond.
    - `cost` tells where a card beats the CPU. Work below `gpu_from` never goes there. With no
      cost, the card is taken to halve the time of any more.
    - `checks` names the rows of the table of operations that a card must pass first. By default
      that is the row named as the package is.
    - `same_bits` is False if the CPU's two engines round differently. No clock then has a say in
      which of them runs, so that a program prints the same digits every time.
    """

    package: str
    _: KW_ONLY
    small: int
    gpu_from: int = 0
    cost: Cost | None = None
    checks: Sequence[str] = ()
    same_bits: bool = True

    _numba_is_certain = False  # it has been chosen for a reason in which no clock had a part

    def __post_init__(self) -> None:
        self.checks = tuple(self.checks) or (self.package.rpartition(".")[2],)
        self._loaded: dict[Engine, _Engines] = {}
        self._seconds_on_numpy = 0.0
        self._seconds_missed = 0.0  # that a card would have saved, had it been ready

    def module(self, engine: Engine) -> _Engines:
        """The engine's module, imported on first use. The card must have passed its check."""
        if engine == "cuda":
            self._require_gpu()
        if engine not in self._loaded:
            self._loaded[engine] = cast("_Engines", load(f"{self.package}._{engine}"))
        return self._loaded[engine]

    def choose(
        self,
        engine: str | None,
        work: int,
        *,
        on_device: bool = False,
        resident: bool = False,
        call: Call = _PLAIN_CALL,
    ) -> Engine:
        """The engine for `work`, which should then be done inside `timed`.

        The main input is on the GPU if `on_device`. It is `resident` if it is on the host, but an
        earlier call left a copy on the GPU, so that there is no upload to pay for.
        """
        chosen = named_engine(engine) or ("cuda" if on_device else None)
        if chosen == "cuda":
            self._require_gpu()
        if chosen is not None:
            Operation._numba_is_certain |= chosen == "numba"
            return chosen
        if self._gpu_pays(work, call._replace(upload_bytes=0) if resident else call):
            if (failure := verdicts.first_failure(self.checks)) is None:
                return "cuda"
            _warn_once_of(failure)
        if "numba" in self._loaded or self._numpy_seconds(work) > self._numba_load_seconds():
            if not self.same_bits or self._numpy_seconds(work) > LOAD_SECONDS:
                Operation._numba_is_certain = True
            return best_host_engine()
        if not self.same_bits and work:
            self._seconds_on_numpy += max(self._numpy_seconds(work), SMALL_SECONDS)
        return "numpy"

    def run(
        self,
        engine: str | None,
        work: int,
        compute: Callable[[Engine], _Result],
        *,
        on_device: bool = False,
        resident: bool = False,
        call: Call = _PLAIN_CALL,
    ) -> _Result:
        """Call `compute` with the chosen engine, and again on the CPU if the card fails `auto`."""
        chosen = self.choose(engine, work, on_device=on_device, resident=resident, call=call)
        return self.run_on(chosen, engine, compute, on_device=on_device)

    def run_on(
        self,
        chosen: Engine,
        engine: str | None,
        compute: Callable[[Engine], _Result],
        *,
        on_device: bool,
    ) -> _Result:
        """As `run`, for a caller that has called `choose` already."""
        try:
            with self.timed(engine, chosen):
                return compute(chosen)
        except Exception as error:
            is_demanded = on_device or named_engine(engine) is not None
            if chosen != "cuda" or is_demanded or not cuda.may_be_to_blame(error):
                raise
            if isinstance(error, MemoryError):
                message = (
                    f"the GPU ran out of memory, so this runs on the {best_host_engine()} engine"
                )
                warnings.warn(message, RuntimeWarning, stacklevel=_users_level())
            else:
                verdict = verdicts.failure(error)
                verdicts.keep(verdicts.Report(self.checks[0], verdict, is_lasting=False))
                _warn_once_of(verdicts.first_failure(self.checks))
        # Outside the handler, so that the traceback no longer holds the failed attempt's buffers.
        return compute(best_host_engine())

    @contextmanager
    def timed(self, engine: str | None, chosen: Engine) -> Iterator[None]:
        """If `auto` chose NumPy, count the block's time towards loading a compiled engine."""
        began, n_modules = perf_counter(), len(sys.modules)
        yield
        # An import, such as SciPy's, is paid for once and says nothing about the calls to come.
        counts = self.same_bits and chosen == "numpy" and len(sys.modules) == n_modules
        if counts and named_engine(engine) is None:
            self._seconds_on_numpy += perf_counter() - began

    def _require_gpu(self) -> None:
        require("cuda")
        if (failure := verdicts.first_failure(self.checks)) is not None:
            raise EngineUnavailableError(
                f"{failure}. Give it input on the host, with another engine. {_SEE_CHECK}"
            )

    def _numpy_seconds(self, work: int) -> float:
        return work * SMALL_SECONDS / self.small if self.small else math.inf

    def _numba_load_seconds(self) -> float:
        """What is still to pay. One large job pays for the load, and so do many small ones."""
        has_started = "warpwood.runtime.jit" in sys.modules
        is_further = has_started if self.same_bits else Operation._numba_is_certain
        return (FURTHER_LOAD_SECONDS if is_further else LOAD_SECONDS) - self._seconds_on_numpy

    def _gpu_pays(self, work: int, call: Call) -> bool:
        """Whether the card would finish sooner, and has earned what getting it ready costs.

        Until there is reason to start CUDA, the card is taken to be an H100.
        """
        cost, is_started = call.cost or self.cost, cuda.session.probed
        is_tiny = cost and work * cost.cpu_ns * 1e-9 < cost.launches * costs.LAUNCH_SECONDS
        if is_tiny or call.stays_on_host or work < max(self.gpu_from, 1):
            return False
        if why_unavailable("cuda") if is_started else not cuda.is_installed():
            return False
        saved = self._numpy_seconds(work) / NUMBA_SPEEDUP / 2
        if cost is not None:
            card = cuda.card() if is_started else costs.H100
            saved = costs.seconds_saved(cost, call, work, card, cpu.n_threads())
        if saved <= 0:
            return False
        n_modules = cost.modules if cost else Cost._field_defaults["modules"]
        price = 0.0 if "cuda" in self._loaded else n_modules * costs.LOAD_SECONDS
        if not is_started:
            price += costs.START_SECONDS
        elif not verdicts.are_settled(self.checks):
            price += costs.CHECK_SECONDS + n_modules * costs.COMPILE_SECONDS
        if not Operation._numba_is_certain:  # the CPU is not ready either
            price -= min(self._numpy_seconds(work), LOAD_SECONDS)
        if self._seconds_missed + saved < price:
            self._seconds_missed += saved
            return False
        return is_started or (why_unavailable("cuda") is None and self._gpu_pays(work, call))


def _warn_once_of(failure: str | None) -> None:
    message = f"{failure}, so it runs on the CPU. {_SEE_CHECK}"
    if message not in cuda.session.warnings:
        cuda.session.warnings.add(message)
        warnings.warn(message, RuntimeWarning, stacklevel=_users_level())


def _users_level() -> int:
    """The `stacklevel`, for this function's caller, of the first frame outside warpwood."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
    modules = (frame.f_globals.get("__name__", "") for frame in frames)
    return 1 + len(list(takewhile(lambda name: name.startswith("warpwood."), modules)))
