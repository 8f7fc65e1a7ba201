"""What the CUDA kernels are asked to do. Launches are recorded and not run, so sizes are real."""

import re
from dataclasses import replace

import numpy as np
import pytest

import warpwood as ww
from tests.forests.explain.samples import force, full_trees
from warpwood.forests.explain import _cuda
from warpwood.forests.outputs import Outputs

H100_WARPS = 132 * 64


@pytest.fixture
def launches(emulated, monkeypatch):
    """The arguments of each launch by name, on a card as large as an H100."""
    from tests.emulator import card

    def record(name, blocks, *arguments, shared_bytes=0):
        names = [each.name for each in _cuda.KERNELS.signatures[name].parameters]
        given = {n: x for n, x in zip(names, arguments, strict=True) if isinstance(x, int)}
        seen.setdefault(name, []).append(given | {"warps": blocks * _cuda.WARPS})

    seen = {}
    monkeypatch.setattr(_cuda, "_launch", record)
    monkeypatch.setattr(_cuda.traversal, "encode", lambda *_: None)
    with card(multiprocessors=132):
        yield seen


@pytest.mark.emulated
@pytest.mark.parametrize("n_rows", [500, 5_000])
def test_one_huge_tree_fills_the_card(launches, n_rows):
    ww.shap_values(full_trees(1, 16, 16), np.zeros((n_rows, 16)), engine="cuda")
    assert min(each["warps"] for each in launches["turn_rows"]) > 0.75 * H100_WARPS
    for each in launches["add_by_covers"]:
        busy = min(each["warps"], each["n_tiles"] * min(each["n_parts"], each["n_subtrees"]))
        assert busy > 0.75 * H100_WARPS


@pytest.mark.emulated
@pytest.mark.parametrize("grows", ["rows", "outputs", "background", "trees"])
def test_no_launch_grows_with_the_input(launches, monkeypatch, grows):
    force("paired", monkeypatch)
    for name, value in {"STEP_CELLS": 1 << 20, "LAUNCH_CELLS": 1 << 18, "MIN_WARPS": 16}.items():
        monkeypatch.setattr(_cuda, name, value)
    size = {"rows": 64, "outputs": 1, "background": 64, "trees": 2}
    size[grows] *= 60
    forest = full_trees(size["trees"], 7, 4)
    nodes = replace(forest.nodes, value=forest.nodes.value.repeat(size["outputs"], axis=1))
    forest = replace(forest, nodes=nodes, outputs=Outputs(base=(0.0,) * size["outputs"]))
    rows, background = np.zeros((size["rows"], 4)), np.zeros((size["background"], 4))
    ww.shap_values(forest, rows, engine="cuda")
    with monkeypatch.context() as patch:
        patch.setattr("warpwood.forests.traversal._cuda.count", lambda *_: np.zeros(1, np.int64))
        ww.shap_values(forest, rows, background=background, engine="cuda")
    for each in launches["turn_rows"]:
        assert each["n_rows"] * each["n_nodes"] <= 1 << 20
    for each in launches["add_by_covers"]:  # for one output; a subtree has at most 255 nodes
        assert each["n_tiles"] * each["n_subtrees"] * 32 * 31 <= 1 << 18
    for each in launches["add_by_pairs"]:  # a job for each warp, or one for each tile
        assert each["end_job"] - each["first_job"] <= -(-16 // each["n_tiles"])


@pytest.mark.nvrtc
def test_the_walk_only_multiplies_and_adds():
    """Whatever no row affects is left to `prepare_terms`."""
    cupy = pytest.importorskip("cupy")
    if "emulator" in cupy.__version__:
        pytest.skip("`import cupy` gives the emulator")
    program = cupy.cuda.compiler._NVRTCProgram(_cuda.KERNELS.source, method="ptx")
    ptx, _ = program.compile(("--std=c++17", "--device-as-default-execution-space"))
    entries = (ptx if isinstance(ptx, str) else ptx.decode()).split(".entry")

    def arithmetic(kernel):
        (code,) = (each for each in entries[1:] if kernel in each.partition("(")[0])
        return set(re.findall(r"(\w+)(?:\.\w+)*\.f(?:32|64)\s", code)) - {"ld", "st", "mov", "reg"}

    assert {"div", "rcp"} & arithmetic("prepare_terms")
    assert {"fma", "mul"} <= arithmetic("add_by_covers") <= {"fma", "mul", "add"}
