"""Compare operations on the GPU with NumPy. `runtime/verdicts.py` runs this as a child process."""

import faulthandler
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from unittest import mock

import numpy as np

from warpwood.operations import OPERATIONS, Samples, Variant
from warpwood.runtime import cuda, probe, verdicts
from warpwood.runtime.verdicts import AGREES, DIFFERS, HANGS, Report

LARGE_SCALE = 11  # has wide levels, hubs, and more rows than one block takes
SMALL_SCALE = 4

# Limits that only far larger input crosses, lowered so that small input takes the same kernels.
_TRAVERSAL = "forests.traversal._cuda"
_WIDE_TABLE = {f"{_TRAVERSAL}.MAX_TILE_SHARE": 0}
_LARGE_TREES = {
    f"{_TRAVERSAL}.MIN_TREES_PER_GROUP": 1 << 30,
    "forests.explain._cuda.SUBTREE_NODES": 1,
    "forests.explain._cuda.SHARED_STACK_SHARE": 0,
}
_LARGE_GRAPH = {
    "graphs.csr.MAX_NARROW_EDGES": 0,
    "graphs.cohesion.triangles._cuda.TILE": 4,
    "graphs.cohesion.triangles._cuda.PROBES_PER_LAUNCH": 1000,
    "graphs.communities.steps._cuda.WIDEST_ROWS": (2, 4),
    "graphs.communities.steps._cuda.SMALL_LEVEL": 100,
    "graphs.paths.shortest._cuda.NARROW_ITEMS": 0,
    "graphs.primitives.multi_source._cuda.STEPS_PER_LAUNCH": 40,
    "graphs.paths.bfs._cuda.NARROW_EDGES": 0,
}
SMALL_CASES: tuple[tuple[Variant, dict[str, object]], ...] = (
    (Variant(np.float64, max_bins=300, has_hessians=False, has_categories=True), {}),
    (Variant(np.float64, max_bins=300), {**_LARGE_TREES, **_LARGE_GRAPH}),
    (Variant(np.float32, has_hessians=False, has_categories=True), {**_WIDE_TABLE}),
)


def check(names: Sequence[str], say: Callable[[Report], None], *, is_child: bool = False) -> None:
    """Report on each operation in turn, but stop after an error, which may ruin the context."""
    verdicts.this_thread.is_checking = True
    cases = [(LARGE_SCALE, Variant(), {}), *((SMALL_SCALE, *case) for case in SMALL_CASES)]
    samples = [cache(partial(Samples, scale, variant=variant)) for scale, variant, _ in cases]
    for name in names:
        is_on_gpu, agrees = False, True
        say(Report(name, HANGS))  # stands if this process never says more
        try:
            entry = OPERATIONS[name]
            for made, (_, _, limits) in zip(samples, cases, strict=True):
                with _lowered(limits if is_child else {}):  # else other threads would see them
                    is_on_gpu, expected = False, entry.call(made(), "numpy")
                    is_on_gpu = True
                    agrees &= entry.agree(entry.call(made(), "cuda"), expected)
            cuda.synchronize()
        except Exception as error:  # a failing card is what this is for
            is_lasting = is_on_gpu and not isinstance(error, MemoryError)
            return say(Report(name, failure(error), is_lasting))
        say(Report(name, AGREES if agrees else DIFFERS))
    return None


def failure(error: Exception) -> str:
    return f"FAILS: {type(error).__name__}: {probe.gist(error)}"


@contextmanager
def _lowered(limits: dict[str, object]) -> Iterator[None]:
    with ExitStack() as patches:
        for name, value in limits.items():
            patches.enter_context(mock.patch(f"warpwood.{name}", value))
        yield


def _main(device: str, setup_digest: str, *names: str) -> None:
    def say(report: Report) -> None:
        faulthandler.dump_traceback_later(verdicts.time_limit(), exit=True)
        print(verdicts.REPORT_PREFIX + json.dumps(report), flush=True)

    if cuda.why_no_cuda() is None:
        with sys.modules["cupy"].cuda.Device(int(device)):
            if cuda.why_unavailable() is None and verdicts.setup_digest() == setup_digest:
                check(names, say, is_child=True)


if __name__ == "__main__":
    _main(*sys.argv[1:])
