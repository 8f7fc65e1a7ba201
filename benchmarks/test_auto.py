"""`auto` beside the engines it chooses from, warm, on host input on both sides of its limits."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import warpwood as ww
from benchmarks.forests import N_FEATURES, made_forest, make_rows
from tests.workload import output_of, python
from warpwood.histograms.builder import EXPECTED_PASSES

DISTINCT_ROWS = 10_000


def rows_of(n_rows):
    return np.resize(make_rows(DISTINCT_ROWS), (n_rows, N_FEATURES))


def branch_counts(n_rows, n_trees):
    forest, rows = made_forest("depth-8", n_trees), rows_of(n_rows)
    return lambda engine: ww.branch_counts(forest, rows, engine=engine)[n_trees - 1]


def binning(n_rows, _):
    bins, rows = ww.fit_bins(make_rows(DISTINCT_ROWS)), rows_of(n_rows)
    return lambda engine: bins.transform(rows, engine=engine)


def histograms(n_rows, _):
    rng = np.random.default_rng(0)
    binned = rng.integers(0, 256, (n_rows, N_FEATURES), np.uint8)
    gradients, hessians = rng.standard_normal(n_rows), rng.random(n_rows)

    def run(engine):
        builder = ww.HistogramBuilder(binned, gradients, hessians, engine=engine)
        return [builder.build().sum_gradients for _ in range(EXPECTED_PASSES)][-1]

    return run


def scatter_add(n_rows, _):
    rng = np.random.default_rng(0)
    index, values = rng.integers(0, 1000, n_rows, np.int32), rng.standard_normal(n_rows)
    return lambda engine: ww.scatter_add(index, values, 1000, engine=engine)


JOBS = {
    "Branch counts, {:,} x 32, 100 trees": branch_counts,
    "Binning, {:,} x 32": binning,
    f"A builder and {EXPECTED_PASSES} histograms, {{:,}} x 32": histograms,
    "scatter_add, {:,} values": scatter_add,
}


def cases(sizes, engines, marks=()):
    return [
        pytest.param(
            name, n_rows, by, id=f"{job.__name__}-{n_rows}-{by}{'-gpu' * bool(marks)}", marks=marks
        )
        for name, job in JOBS.items()
        for n_rows in sizes
        for by in ("auto", *engines)
    ]


@pytest.fixture(scope="module")
def prepared(size):
    @cache
    def prepared(name, n_rows):
        run = JOBS[name](size(n_rows, tiny=70), size(100, tiny=2))
        return run, run("numba" if n_rows > DISTINCT_ROWS else "numpy")

    return prepared


@pytest.mark.parametrize(
    ("name", "n_rows", "by"),
    cases([100, 10_000], ["numba", "numpy"])
    + cases([10_000, 100_000, 1_000_000], ["cuda", "numba"], [pytest.mark.gpu]),
)
def test_auto(measure, prepared, name, n_rows, by):
    run, expected = prepared(name, n_rows)
    measure(
        f"{name.format(n_rows)}, from the host",
        by,
        lambda: run(by),
        check=lambda found: assert_array_equal(found, expected),
        against="auto",
    )


SINGLE_ROWS = """
import numpy as np, warpwood as ww
from benchmarks.forests import made_forest, make_rows
forest, rows = made_forest("depth-8", 100), make_rows({n_rows})
answers = [ww.predict(forest, row[None], engine={engine!r}) for row in rows]
print(np.array_equal(np.concatenate(answers), ww.predict(forest, rows, engine="numpy")))
"""


@pytest.mark.parametrize("by", ["auto", "numba", "numpy"])
def test_single_rows_in_a_new_process(measure, size, by):
    """`auto` starts on NumPy, and moves once that has cost as much as loading Numba does."""
    n_rows = size(20_000, tiny=3)
    ww.predict(made_forest("depth-8", 100), make_rows(n_rows), engine="numba")  # fills the cache
    measure(
        f"A new process that predicts {n_rows:,} rows one at a time",
        by,
        lambda: output_of(python("-c", SINGLE_ROWS.format(n_rows=n_rows, engine=by))),
        check=lambda output: assert_array_equal(output, "True\n"),
        against="auto",
        slow=True,
    )
