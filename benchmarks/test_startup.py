"""What a new process and a new install cost."""

import sys
from importlib import import_module
from unittest import mock

import pytest

from tests.workload import output_of, python

SETUP = """
import numpy as np, warpwood as ww
graph = ww.generators.rmat(12)
X = np.random.default_rng(0).normal(size=(2000, 8)).astype(np.float32)
y, binned, on = X[:, 0].copy(), (X > 0).astype(np.uint8), dict(engine="numba")
forest = lambda: ww.boost(X, y, n_trees=2, engine="numpy")
"""
CALLS = {
    "bfs": "ww.bfs(graph, int(graph.indices[0]), parents=True, **on)",
    "pagerank": "ww.pagerank(graph, **on)",
    "scatter_add": "ww.scatter_add(binned[:, 0], y, 2, **on)",
    "HistogramBuilder": "ww.HistogramBuilder(binned, y, y, **on).build()",
    "boost": "ww.boost(X, y, n_trees=2, **on)",
    "branch_counts": "ww.branch_counts(forest(), X, **on)",
}


def printing(expected):
    def check(output):
        assert expected in output

    return check


def test_import(measure):
    measure(
        "A new process that imports warpwood",
        "warpwood",
        lambda: output_of(python("-c", "import warpwood; print(warpwood.__name__)")),
        check=printing("warpwood"),
        target_ms=300,
    )


def test_what_import_networkx_pays(measure):
    def load_entry_point():
        with mock.patch.dict(sys.modules):
            for name in [name for name in sys.modules if name.startswith("warpwood")]:
                del sys.modules[name]
            return import_module("warpwood.integrations.networkx.info").get_info()["functions"]

    work = "The entry point that `import networkx` runs"
    measure(work, "warpwood", load_entry_point, check=printing("pagerank"), target_ms=10)


def test_first_command(measure, public_data, tmp_path):
    arguments = ["-m", "warpwood", "pagerank", public_data / "graphs" / "wiki-Vote.txt"]
    measure(
        "`warpwood pagerank` on wiki-Vote, with nothing compiled",
        "warpwood",
        lambda: output_of(python(*arguments, environment={"NUMBA_CACHE_DIR": str(tmp_path)})),
        check=printing("4037"),
        target_ms=2000,
    )


@pytest.mark.parametrize("operation", CALLS)
@pytest.mark.parametrize("by", ["compiling", "from the cache"])
def test_first_call_of_a_process(measure, tmp_path_factory, operation, by):
    """Python's start and the imports are included."""
    cache = {"NUMBA_CACHE_DIR": str(tmp_path_factory.getbasetemp() / operation)}
    script = f"{SETUP}{CALLS[operation]}; print('done')"
    measure(
        f"A new process that calls {operation}",
        by,
        lambda: output_of(python("-c", script, environment=cache)),
        check=printing("done"),
        slow=True,
        target_ms=10_000 if by == "compiling" else None,
    )


@pytest.mark.parametrize("by", ["compiling", "from the cache"])
def test_warm_up(measure, size, tmp_path_factory, by):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path_factory.getbasetemp() / "warm-up")}
    arguments = ["-m", "warpwood", "warm-up", "--engine", size("numba", tiny="numpy")]
    measure(
        "`warpwood warm-up` for the CPU",
        by,
        lambda: output_of(python(*arguments, environment=cache)),
        check=printing("ready"),
        slow=True,
    )
