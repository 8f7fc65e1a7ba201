"""`predict` beside lleaves, which compiles one LightGBM model to machine code beforehand."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import warpwood as ww
from benchmarks.forests import N_FEATURES, make_rows, node_steps
from warpwood.runtime import cpu

SAMPLE = 2000  # rows on which an answer is checked
LLEAVES = Path(__file__).parents[1] / ".venv-lleaves"  # `make bench` installs it


@pytest.fixture(scope="module")
def lleaves(default_lightgbm, tmp_path_factory):
    """A function that has lleaves predict for all `rows`, and gives the last of its answers."""
    if not (LLEAVES / ".ready").exists():
        pytest.skip(f"lleaves is not installed in {LLEAVES.name}")
    (model, rows), folder = default_lightgbm, tmp_path_factory.mktemp("lleaves")
    files = [folder / name for name in ("model.txt", "rows.npy", "answers.npy")]
    model.save_model(files[0])
    np.save(files[1], rows)
    answers = np.lib.format.open_memmap(files[2], "w+", np.float64, (len(rows[-SAMPLE:]),))
    script = Path(__file__).with_name("lleaves_server.py")
    command = [LLEAVES / "bin" / "python", "-I", script, *files, str(cpu.n_threads())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:

        def predict():
            server.stdin.write(b"\n")
            server.stdin.flush()
            assert server.stdout.readline() == b"done\n"
            return answers

        assert server.stdout.readline() == b"ready\n"
        yield predict


@pytest.fixture(scope="module")
def default_lightgbm(size):
    """Trees of LightGBM's default size, and float64 rows, which lleaves takes with no copy."""
    lightgbm = pytest.importorskip("lightgbm")
    rows = make_rows(size(500_000, tiny=400)).astype(np.float64)
    X = rows[:40_000]
    y = np.sin(np.nan_to_num(X)) @ np.random.default_rng(1).normal(size=N_FEATURES)
    return lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, y), size(100, tiny=3)), rows


@pytest.mark.parametrize("by", ["numba", "LightGBM", "lleaves"])
def test_predict_beside_compiled_trees(measure, default_lightgbm, request, by):
    model, rows = default_lightgbm
    forest, expected = ww.load_forest(model), model.predict(rows[-SAMPLE:])
    runs = {
        "numba": lambda: ww.predict(forest, rows, engine=by),
        "LightGBM": lambda: model.predict(rows, num_threads=cpu.n_threads()),
    }
    measure(
        f"predict, float64, {len(rows):,} x {N_FEATURES}, {forest.n_trees} trees of 31 leaves",
        by,
        runs.get(by) or request.getfixturevalue("lleaves"),
        check=lambda values: np.testing.assert_allclose(values[-SAMPLE:], expected, atol=1e-12),
        node_steps=node_steps(forest, rows),
    )
