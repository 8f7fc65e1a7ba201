"""Numba's compiled code on disk, where nothing stale or damaged can be loaded.

Numba's own cache has an index and numbered files, which a full disk or two processes can leave
out of step. Here each signature has one file, which is replaced whole and opens with a seal over
its contents and the kernel's fingerprint. Whatever is wrong with it, the kernel compiles again.
"""

import hashlib
import pickle
import sys
import uuid
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numba
import numba.cpython.hashing  # defines symbols that cached code may need
import numpy as np
from numba.core import caching, config, serialize
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from warpwood.runtime.fingerprint import fingerprint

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
    """A type's name, with the fields of any named tuples, which the name leaves out."""
    if isinstance(numba_type, numba.types.BaseTuple):
        return str(numba_type), getattr(numba_type, "fields", ()), list(map(_described, numba_type))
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
