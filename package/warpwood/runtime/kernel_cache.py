"""Numba's compiled code on disk, where nothing stale or damaged can be loaded.

Numba's own cache has an index and numbered files, which a full disk or two processes can leave
out of step. Here each signature has one file, which is replaced whole and opens with a seal over
its contents and the kernel's fingerprint. Whatever is wrong with it, the kernel compiles again.
"""

import hashlib
import pickle
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from enum import EnumMeta
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numba.cpython.hashing  # defines symbols that cached code may need
import numpy as np
from numba.core import caching, config, serialize
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

SEAL_BYTES = hashlib.sha256().digest_size


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """Takes the place of a dispatcher's cache. Numba calls it under its compiler lock."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    @cached_property
    def cache_path(self) -> str | None:
        """The first of Numba's usual folders that can be written."""
        try:
            return str(caching.FunctionCache(self._dispatcher.py_func).cache_path)
        except (RuntimeError, OSError):
            return None

    def _folders_to_read(self) -> list[Path]:
        """Numba's first choice too: a container may be built by one user and run by another."""
        source = Path(self._dispatcher.py_func.__code__.co_filename)
        first = source.parent / "__pycache__"
        if config.CACHE_DIR:
            first = Path(config.CACHE_DIR, caching._CacheLocator.get_suitable_cache_subpath(source))
        return [first, *([] if self.cache_path is None else [Path(self.cache_path)])]

    def load_overload(self, signature: Any, context: Any) -> Any:
        for folder in self._folders_to_read():
            with suppress(OSError):
                stored = (folder / self._file_name(signature)).read_bytes()
                payload = stored[SEAL_BYTES:]
                if stored[:SEAL_BYTES] == self._seal(payload):
                    # Numba would first import all that a compiler needs, which is most of a load.
                    rtsys.initialize(context)
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        _announce_compiling()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # Dynamic globals are addresses, which hold in this process only.
        if self.cache_path is None or compiled.library.has_dynamic_globals:
            return
        payload = serialize.dumps(compiled._reduce())
        with suppress(OSError):
            file = Path(self.cache_path, self._file_name(signature))
            draft = file.with_suffix(f".{uuid.uuid4().hex[:8]}.tmp")
            try:
                draft.write_bytes(self._seal(payload) + payload)
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)

    def _file_name(self, signature: Any) -> str:
        """One file for each variant that may be wanted side by side. New code replaces old."""
        function = self._dispatcher.py_func
        variant = (
            function.__qualname__,
            [fingerprint(self._dispatcher)] if function.__closure__ else [],
            list(map(_described, signature)),
            self._dispatcher.targetctx.codegen().magic_tuple(),
            sys.implementation.cache_tag,
            config.BOUNDSCHECK,
        )
        digest = hashlib.sha256(repr(variant).encode()).hexdigest()[:16]
        module = function.__module__.rpartition(".")[2]
        return f"{module}.{function.__name__}.{digest}.nbc"

    def _seal(self, payload: bytes) -> bytes:
        return hashlib.sha256(self._origin + payload).digest()

    @cached_property
    def _origin(self) -> bytes:
        return fingerprint(self._dispatcher) + f"{numba.__version__} {np.__version__}".encode()


def _described(numba_type: Any) -> object:
    """A type's name, with the module and fields of any named tuples, which it leaves out."""
    if isinstance(numba_type, numba.types.BaseTuple):
        named = [getattr(numba_type, part, ()) for part in ("instance_class", "fields")]
        return str(numba_type), named, list(map(_described, numba_type))
    return str(numba_type)


@cache
def _announce_compiling() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print(
            "warpwood is compiling code for this machine. It is kept for later runs, and "
            "`warpwood warm-up` compiles it all ahead of time.",
            file=sys.stderr,
            flush=True,
        )


def fingerprint(function: Any) -> bytes:
    """Differs if `function` does, or any code or constant of warpwood's that it reaches.

    Numba checks only the kernel's own file, but it inlines helpers and freezes constants from other
    files too. This follows the names that the kernel uses, and reads the code that is in memory: a
    file may have been upgraded since it was imported.
    """
    return hashlib.sha256("\0".join(_Walk(function.__module__).parts(function)).encode()).digest()


class _Walk:
    def __init__(self, home: str) -> None:
        self._packages = {"warpwood", home.partition(".")[0]}
        self._seen: set[object] = set()

    def parts(self, value: Any, attributes: tuple[str, ...] = ()) -> Iterator[str]:
        """Describe `value`. Of a module, only the `attributes` that its user names matter."""
        if isinstance(value, ModuleType):
            yield value.__name__
            if self._enters(value.__name__, (value, attributes)):
                yield from self._named(vars(value), attributes)
        elif hasattr(value, "__wrapped__"):  # a kernel, an inlined step or an intrinsic
            yield repr(sorted(getattr(value, "targetoptions", {}).items()))
            yield from self.parts(value.__wrapped__)
        elif isinstance(value, FunctionType | type):
            yield f"{value.__module__}.{value.__qualname__}"
            if self._enters(value.__module__, value):
                yield from self._class(value) if isinstance(value, type) else self._function(value)
        elif isinstance(value, CodeType):
            yield value.co_code.hex()
            yield from self.parts((value.co_names, value.co_varnames, value.co_consts))
        elif isinstance(value, tuple | list | dict):
            yield f"{type(value).__name__} {getattr(value, '_fields', len(value))}"
            for item in value.items() if isinstance(value, dict) else value:
                yield from self.parts(item)
        elif isinstance(value, np.ndarray):
            yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
        else:
            yield repr(value)

    def _enters(self, module: str, visit: object) -> bool:
        if module.partition(".")[0] not in self._packages or visit in self._seen:
            return False
        self._seen.add(visit)
        return True

    def _function(self, function: FunctionType) -> Iterator[str]:
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        yield from self.parts([function.__code__, function.__defaults__, cells])
        yield from self._named(function.__globals__, tuple(_names_in(function.__code__)))

    def _class(self, cls: type) -> Iterator[str]:
        if isinstance(cls, EnumMeta):
            return self.parts(dict(cls.__members__))
        members = [m for m in vars(cls).values() if isinstance(m, FunctionType | int | float)]
        return self.parts([getattr(cls, "_fields", ()), members])

    def _named(self, namespace: dict[str, Any], names: tuple[str, ...]) -> Iterator[str]:
        for name in names:
            if name in namespace:
                yield from self.parts(namespace[name], names)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
