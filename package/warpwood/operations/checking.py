"""Compare each engine with NumPy. For the GPU, `runtime/verdicts.py` runs this as a child."""

import faulthandler
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from typing import TypeAlias
from unittest import mock

import numpy as np

from warpwood.operations import OPERATIONS, Samples, Variant
from warpwood.runtime import cuda, verdicts
from warpwood.runtime.verdicts import AGREES, DIFFERS, HANGS, Report, failure
from warpwood.support.progress import progress_bar

LARGE_SCALE = 11  # has wide levels, hubs, and more rows than one block takes
SMALL_SCALE = 5

SMALL_CASES: tuple[Variant, ...] = (
    Variant(np.float32, max_bins=255, has_hessians=False, has_categories=False),
    Variant(np.float32, max_bins=300, has_hessians=True, has_categories=True),
    Variant(np.float64, max_bins=255, has_hessians=True, has_categories=False),
    Variant(np.float64, max_bins=300, has_hessians=False, has_categories=True),
)
# Limits that only far larger input crosses, lowered so that small input takes the same kernels.
_WIDE_TABLE = (("forests.traversal._cuda.MAX_TILE_SHARE", 0),)
_LARGE_TREES = (("forests.traversal._cuda.MIN_TREES_PER_GROUP", 1 << 30),)
_ALL_LARGE = (
    *_WIDE_TABLE,
    *_LARGE_TREES,
    ("forests.explain._cuda.SUBTREE_NODES", 1),
    ("forests.explain._cuda.SHARED_STACK_SHARE", 0),
    ("graphs.csr.MAX_NARROW_EDGES", 0),
    ("graphs.cohesion.triangles._cuda.TILE", 4),
    ("graphs.cohesion.triangles._cuda.PROBES_PER_LAUNCH", 1000),
    ("graphs.communities.steps._cuda.WIDEST_ROWS", (2, 4)),
    ("graphs.communities.steps._cuda.SMALL_LEVEL", 80),
    ("graphs.paths.bfs._cuda.NARROW_EDGES", 0),
    ("graphs.paths.shortest._cuda.NARROW_ITEMS", 0),
    ("graphs.primitives.multi_source._cuda.STEPS_PER_LAUNCH", 40),
    ("histograms.builder._cuda.ROWS_PER_PRIVATE_BIN", 1),
    ("histograms.builder._cuda.MIN_SHARED_BLOCKS", 1),
    ("histograms.partition._cuda.SMALL_NODE_ROWS", 20),
    ("histograms.scatter_add._cuda.ROWS_PER_PRIVATE_SLOT", 1),
)
_Limits: TypeAlias = tuple[tuple[str, object], ...]


def compare_with_numpy(engines: Sequence[str]) -> dict[str, dict[str, str]]:
    """The verdict for each operation and engine. Those of the card are kept."""
    found: dict[str, dict[str, str]] = {name: {} for name in OPERATIONS}
    with progress_bar("Checking", len(found) * len(engines)) as advance:
        for engine in engines:
            checks = verdicts.check_again(list(found)) if engine == "cuda" else _on_cpu(engine)
            for name, verdict in checks:
                found[name][engine] = verdict
                advance(1)
    return found


def _on_cpu(engine: str) -> Iterator[tuple[str, str]]:
    samples = Samples(LARGE_SCALE)
    for name, entry in OPERATIONS.items():
        try:
            agrees = entry.agree(entry.call(samples, engine), entry.call(samples, "numpy"))
        except Exception as error:  # a failing engine is what this is for
            yield name, failure(error)
        else:
            yield name, AGREES if agrees else DIFFERS


def check(names: Sequence[str], say: Callable[[Report], None], *, is_child: bool = False) -> None:
    """Report on each operation on the GPU, but stop after an error, which may ruin the context."""
    verdicts.this_thread.is_checking = True

    @cache
    def samples(scale: int, variant: Variant, limits: _Limits) -> Samples:
        return Samples(scale, variant=variant)  # a graph built under other limits has other dtypes

    for name in names:
        is_on_gpu, agrees = False, True
        say(Report(name, HANGS))  # stands if this process never says more
        try:
            entry = OPERATIONS[name]
            for case in _cases(name, may_lower=is_child):  # else other threads would see it
                with ExitStack() as patches:
                    for limit, value in case[-1]:
                        patches.enter_context(mock.patch(f"warpwood.{limit}", value))
                    is_on_gpu = False
                    expected = entry.call(samples(*case), "numpy")
                    is_on_gpu = True
                    agrees &= entry.agree(entry.call(samples(*case), "cuda"), expected)
            cuda.synchronize()
        except Exception as error:  # a failing card is what this is for
            is_lasting = is_on_gpu and not isinstance(error, MemoryError)
            return say(Report(name, failure(error), is_lasting))
        say(Report(name, AGREES if agrees else DIFFERS))
    return None


def _cases(name: str, *, may_lower: bool) -> Iterator[tuple[int, Variant, _Limits]]:
    yield LARGE_SCALE, Variant(), ()
    lowered: list[_Limits] = [_ALL_LARGE, *[_WIDE_TABLE, _LARGE_TREES] * (name == "apply")]
    for variant in SMALL_CASES:
        for limits in [(), *lowered * may_lower]:
            yield SMALL_SCALE, variant, limits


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
