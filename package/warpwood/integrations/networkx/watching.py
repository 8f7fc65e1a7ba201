"""Proof that some dictionaries are unchanged, without comparing their contents if Python can say.

Python 3.11 gives every dictionary a version number (PEP 509), which is read here in bulk. From 3.12
a watcher counts the edits of chosen dictionaries. Either can only prove that nothing was touched:
otherwise the contents are compared, and their being the same is noted for the next time.
"""

import atexit
import ctypes
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from itertools import count, repeat, takewhile
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.csr import entries_of
from warpwood.runtime.loading import importing, load

_IS_CPYTHON_64 = sys.implementation.name == "cpython" and sys.maxsize > 2**32
# 3.11's public `PyDictObject` is six words, of which the version is the fourth.
HAS_VERSIONS = _IS_CPYTHON_64 and sys.version_info < (3, 12) and dict.__basicsize__ == 6 * 8
HAS_WATCHERS = _IS_CPYTHON_64 and sys.version_info >= (3, 12)
_VERSION_WORD = 3
WATCHER_COMPARISONS = 1_000_000  # dictionaries that can be compared in the time to set one up

# The callback may run while an exception is pending, so it cannot be Python code. Event 5 is a
# dictionary's end, which those that are relied on never meet. Addresses are passed as integers.
_WATCHER = """
@edits = global i64 0
declare i32 @PyDict_Watch(i32, i64)
define i32 @count_edit(i32 %event, i64 %dictionary, i64 %key, i64 %value) {
  %is_edit = icmp ne i32 %event, 5
  %step = zext i1 %is_edit to i64
  %before = atomicrmw add i64* @edits, i64 %step monotonic
  ret i32 0
}
define void @watch_all(i32 %watcher, i64* %dictionaries, i64 %count) {
start:
  br label %next
next:
  %index = phi i64 [0, %start], [%after, %next]
  %place = getelementptr i64, i64* %dictionaries, i64 %index
  %dictionary = load i64, i64* %place
  %status = call i32 @PyDict_Watch(i32 %watcher, i64 %dictionary)
  %after = add i64 %index, 1
  %more = icmp slt i64 %after, %count
  br i1 %more, label %next, label %done
done:
  ret void
}
"""

_n_compared = 0


def objects(values: Iterable[Any], count: int) -> HostArray:
    return np.fromiter(values, dtype=object, count=count)


class Watch:
    """Dictionaries grouped by node, where `starts` says where each node's begin.

    `compare(chosen)` says whether those with these numbers, or all for None, are as first read.
    Each `kind` has its own watcher, so that an edit of attributes casts no doubt on the structure.
    """

    def __init__(
        self,
        dictionaries: list[Any],
        starts: HostArray,
        compare: Callable[[HostArray | None], bool],
        kind: Literal["structure", "attributes"],
    ) -> None:
        self._kind = kind
        self._dictionaries, self._starts, self._compare = dictionaries, starts, compare
        self._proof: _Versions | _EditCount | None = None
        self._until_whole = 0  # comparisons of parts, which in the end pay for one of the whole

    @cached_property
    def array(self) -> HostArray:
        return objects(self._dictionaries, len(self._dictionaries))

    def start(self) -> None:
        """Take the proof now, just after the reading, which spares a first comparison."""
        self._proof = self._new_proof()

    def holds(self, nodes: HostArray | None = None) -> bool:
        """Whether the dictionaries of these distinct nodes, or of all, are as first read."""
        global _n_compared
        if self._proof is not None and self._proof.is_untouched(self._starts, nodes):
            return True
        if nodes is not None and self._until_whole > 0:
            chosen = entries_of(self._starts, nodes)[2]
            self._until_whole -= len(chosen) + 100  # the fixed cost of picking them out
            return self._compare(chosen)
        self._until_whole = len(self._dictionaries)
        _n_compared += len(self._dictionaries)
        proof = self._new_proof()  # first, so that it covers an edit made during the comparison
        same = self._compare(None)
        self._proof = proof if same else None
        return same

    def while_untouched(self) -> Iterator[object]:
        """An item each time that it is still proved, in constant time, that all are as first read.

        It may end with no edit at all.
        """
        return self._proof.while_untouched() if self.holds() and self._proof else iter(())

    def _new_proof(self) -> "_Versions | _EditCount | None":
        pays = _n_compared >= WATCHER_COMPARISONS or "llvmlite.binding" in sys.modules
        watcher = _watcher(self._kind) if HAS_WATCHERS and pays else None
        if not (HAS_VERSIONS or watcher) or set(map(type, self._dictionaries)) != {dict}:
            return None
        return _Versions(self.array) if watcher is None else _EditCount(watcher, self.array)


class _Versions:
    def __init__(self, dictionaries: HostArray) -> None:
        self._dictionaries = dictionaries  # which keeps them where they are
        words = np.frombuffer(dictionaries.tobytes(), dtype=np.int64) // 8 + _VERSION_WORD
        first = int(words.min())
        self._places = words - first
        # This spans other memory too, so nothing but the places may ever be read from it.
        span = {"data": (8 * first, True), "shape": (int(self._places.max()) + 1,), "typestr": "i8"}
        self._memory = np.asarray(SimpleNamespace(__array_interface__=span | {"version": 3}))
        self._versions = self._memory.take(self._places)

    def is_untouched(self, starts: HostArray, nodes: HostArray | None) -> bool:
        if nodes is None:
            return bool((self._memory.take(self._places) == self._versions).all())
        return bool(kernels().are_equal(self._memory, self._places, self._versions, starts, nodes))

    def while_untouched(self) -> Iterator[object]:
        """All versions come from one counter, so a probe shows any change of any dictionary."""
        probe: dict[int, int] = {}
        address = id(probe) + 8 * _VERSION_WORD
        version = memoryview((ctypes.c_char * 8).from_address(address)).cast("B").cast("q")
        probe[0] = 0
        for expected in count(version[0] + 1):
            probe[0] = expected
            if version[0] != expected:
                return
            yield None


@cache
def kernels() -> Any:
    """The compiled searches. Only their callers ask about some nodes rather than all."""
    return load(f"{__package__}.replay._numba")


class _Watcher:
    """A count of edits, which is -1 once the interpreter is about to end."""

    def __init__(self, llvm: Any) -> None:
        python = ctypes.pythonapi
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        llvm.add_symbol("PyDict_Watch", ctypes.cast(python.PyDict_Watch, ctypes.c_void_p).value)
        machine = llvm.Target.from_default_triple().create_target_machine(jit=True)
        self._code = code = llvm.create_mcjit_compiler(llvm.parse_assembly(_WATCHER), machine)
        code.finalize_object()
        self.edits = ctypes.c_int64.from_address(code.get_global_value_address("edits"))
        holding_the_gil = ctypes.PYFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_int64)
        self._watch_all = holding_the_gil(code.get_function_address("watch_all"))
        callback = ctypes.c_void_p(code.get_function_address("count_edit"))
        self._number = python.PyDict_AddWatcher(callback)
        atexit.register(self._stop)

    def watch(self, dictionaries: HostArray) -> None:
        if self.edits.value >= 0:
            self._watch_all(self._number, dictionaries.ctypes.data, len(dictionaries))

    def _stop(self) -> None:
        ctypes.pythonapi.PyDict_ClearWatcher(self._number)
        self.edits.value = -1


@cache
def _watcher(kind: str) -> _Watcher | None:
    try:
        with importing:
            return _Watcher(load("llvmlite.binding"))
    except (ImportError, OSError, RuntimeError):  # the last if Python has no watcher to spare
        return None


class _EditCount:
    def __init__(self, watcher: _Watcher, dictionaries: HostArray) -> None:
        watcher.watch(dictionaries)
        self._edits, self._count = watcher.edits, watcher.edits.value

    def is_untouched(self, starts: HostArray, nodes: HostArray | None) -> bool:
        return self._edits.value == self._count >= 0

    def while_untouched(self) -> Iterator[object]:
        counts = map(getattr, repeat(self._edits), repeat("value"))
        return takewhile(self._count.__eq__, counts) if self._count >= 0 else iter(())
