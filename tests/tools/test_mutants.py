"""The mutation tool finds what it should, and its verdicts and exit status can be trusted."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tools.mutants.places import find_mutants
from tools.mutants.report import SURVIVORS, Verdict, summarise
from warpwood.runtime.cuda import kernel_folder

ROOT = Path(__file__).parents[2]
KERNEL = """#include "common.cuh"
template <typename T> __global__ void kernel(const double* x, i32* out, i32 n) {
    __syncthreads();  // not __syncthreads() or a < b in a comment
    if (row >= n || x[row] < 1) return;
    for (i32 at = min(n, 4); at < n; ++at) atomicMax(out, at < 0 ? 0 : at >> 1);
    __syncwarp();
    __syncwarp();
    if constexpr (sizeof(T) < 8) atomic_add(total, 1);
}
"""
MUTANTS = list(find_mutants("example.cu", KERNEL))


def test_each_barrier_atomic_and_integer_guard_is_broken_once():
    loop = "for (i32 at = {}(n, 4); at {} n; ++at) {}Max(out, at < {} ? 0 : at >> 1);"
    assert [(mutant.kind, mutant.name) for mutant in MUTANTS] == [
        ("barrier", "(void)0; // not __syncthreads() or a < b in a comment"),
        ("guard", "if (row > n || x[row] < 1) return;"),
        ("guard", loop.format("1 + min", "<", "atomic", 0)),
        ("guard", loop.format("min", "<=", "atomic", 0)),
        ("atomic", loop.format("min", "<", "plain", 0)),
        ("guard", loop.format("min", "<", "atomic", -1)),
        ("barrier", "(void)0;"),
        ("barrier", "(void)0; #2"),
        ("atomic", "if constexpr (sizeof(T) < 8) plainAdd(total, 1);"),
    ]


def test_names_outlast_edits_elsewhere_in_the_file():
    moved = find_mutants("example.cu", "// A new first line.\n" + KERNEL)
    assert [mutant.name for mutant in moved] == [mutant.name for mutant in MUTANTS]


@pytest.mark.parametrize(
    ("first_two", "explained", "accepted"),
    [
        (["FAILED", "HUNG"], [], True),
        (["SURVIVED", "FAULTED"], [0], True),
        (["SURVIVED", "FAULTED"], [], False),
        (["SURVIVED", "SURVIVED"], [0, 1], False),  # under 90%, explained or not
        (["BROKE_THE_TOOL", "FAULTED"], [0], False),
    ],
)
def test_a_run_passes_with_nine_in_ten_killed_and_the_rest_explained(
    first_two, explained, accepted
):
    mutants = list(find_mutants("a.cu", "__syncwarp();\n" * 10))
    verdicts = dict(
        zip(mutants, (Verdict[name] for name in first_two + 8 * ["FAULTED"]), strict=True)
    )
    explanations = {"a.cu": {mutants[at].name: "harmless" for at in explained}}
    assert summarise(verdicts, explanations) == accepted


def test_every_explanation_is_of_a_mutant_that_exists():
    for file_name, explained in tomllib.loads(SURVIVORS.read_text()).items():
        mutants = find_mutants(file_name, (kernel_folder() / file_name).read_text())
        assert explained.keys() <= {mutant.name for mutant in mutants}


SUITE = """
import numpy as np, pytest
from tests import emulator
from tests.emulator.discovery import kernel_files

runs = []

@pytest.mark.emulated
def test_margins():
    (file,) = (file for file in kernel_files() if file.file_name == "margins.cu")
    with emulator.emulate() as cp:
        leaves = cp.arange(5, dtype=np.int32)
        file.launch("add_to_margins", {blocks}, 32, cp.zeros(5), leaves, 5, cp.ones(5))
    runs.append(1)
    assert len(runs) <= {most_runs}
"""


@pytest.mark.emulated
@pytest.mark.usefixtures("emulated")
@pytest.mark.parametrize(
    ("blocks", "most_runs", "status", "message"),
    [
        (1, 9, 0, "killed (100.0%)"),
        (0, 9, 1, "killed (0.0%)"),
        (1, 1, 2, "fails when it runs again"),
    ],
)
def test_only_a_sound_test_that_runs_a_mutant_kills_it(
    tmp_path, blocks, most_runs, status, message
):
    suite = tmp_path / "test_margins.py"
    suite.write_text(SUITE.format(blocks=blocks, most_runs=most_runs))
    command = [sys.executable, "-m", "tools.mutants", "margins.cu", "--tests", str(suite)]
    environment = {**os.environ, "PYTHONPATH": "package", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (done.returncode, message in done.stdout) == (status, True), done.stdout + done.stderr
