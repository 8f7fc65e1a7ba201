"""Histograms, scatter-add and binning against scikit-learn, NumPy and CuPy."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import warpwood as ww
from warpwood import arrays, device
from warpwood.runtime import cpu, cuda

N_FEATURES, N_BINS = 32, 256
GPU_COPIES = 10  # the GPU's table is this many copies of the CPU's
UPLOADING = "cuda with transfers"

# The share of the rows, whether bins are skewed, whether there are hessians, and the target.
NODES = {
    "all rows": (1, False, True, 1.5),
    "10% of rows": (0.1, False, True, 1.3),
    "1% of rows": (0.01, False, True, 3),
    "all rows, no hessians": (1, False, False, 1.5),
    "all rows, skewed bins": (1, True, True, None),
}


@pytest.fixture(scope="module")
def table(size):
    """`table(skewed)` gives bins, and gradients and hessians in scikit-learn's float32."""

    @cache
    def table(skewed):
        rng, n_rows = np.random.default_rng(0), size(1_000_000, tiny=300)
        binned = rng.integers(0, N_BINS, (n_rows, N_FEATURES), np.uint8)
        if skewed:  # nine values in ten share a bin
            binned *= rng.integers(0, 10, binned.shape, np.uint8) == 0
        return binned, rng.standard_normal(n_rows, np.float32), rng.random(n_rows, np.float32)

    return table


def node(table, name):
    share, skewed, with_hessians, _ = NODES[name]
    binned, gradients, hessians = table(skewed)
    rows = None
    if share < 1:
        rows = np.flatnonzero(np.random.default_rng(1).random(len(binned)) < share).astype(
            np.uint32
        )
    return binned, gradients, hessians if with_hessians else None, rows


def by_bincount(xp, columns, gradients, hessians, rows):
    """Counts, then the sums of each kind, as plain code over column-major bins would find them."""
    chosen = slice(None) if rows is None else rows
    weights = [None, *(values[chosen] for values in (gradients, hessians) if values is not None)]
    per_feature = []
    for column in columns:
        bins = column[chosen]
        per_feature.append([xp.bincount(bins, weights=w, minlength=N_BINS) for w in weights])
    return [xp.stack(sums) for sums in zip(*per_feature, strict=True)]


@pytest.fixture(scope="module")
def checker(table):
    """`checker(name, copies)` compares (count, sum_gradients, ...) with plain bincounts."""

    @cache
    def expected(name):
        binned, *rest = node(table, name)
        return by_bincount(np, np.ascontiguousarray(binned.T), *rest)

    def checker(name, copies=1):
        def check(found):
            if isinstance(found, ww.Histogram):
                found = found.count, found.sum_gradients, found.sum_hessians
            assert_array_equal(arrays.to_host(found[0]), expected(name)[0] * copies)
            for sums, right in zip(found[1:], expected(name)[1:], strict=False):
                assert_allclose(arrays.to_host(sums), right * copies, rtol=1e-9, atol=1e-6)

        return check

    return checker


@pytest.mark.parametrize("by", ["numba", "scikit-learn", "numpy", "np.bincount"])
@pytest.mark.parametrize("name", NODES)
def test_histogram(measure, table, checker, name, by):
    binned, gradients, hessians, rows = node(table, name)
    work, check = f"Histogram, 1M x 32, {name}", checker(name)
    if by == "scikit-learn":
        theirs = pytest.importorskip("sklearn.ensemble._hist_gradient_boosting.histogram")
        constant = hessians is None
        hessians = np.ones(1, np.float32) if constant else hessians
        builder = theirs.HistogramBuilder(
            np.asfortranarray(binned), N_BINS, gradients, hessians, constant, cpu.n_threads()
        )
        rows = np.arange(len(binned), dtype=np.uint32) if rows is None else rows
        fields = ("count", "sum_gradients", "sum_hessians")
        measure(
            work,
            by,
            lambda: builder.compute_histograms_brute(rows),
            check=lambda records: check([np.asarray(records)[field] for field in fields]),
            target=NODES[name][-1],
        )
    elif by == "np.bincount":
        plain = (np, np.ascontiguousarray(binned.T), gradients, hessians, rows)
        measure(work, by, lambda: by_bincount(*plain), check=check, against="numpy", target=1 / 3)
    else:
        builder = ww.HistogramBuilder(binned, gradients, hessians, engine=by)
        check(builder.build(rows))  # every tree after the first finds the root's counts known
        measure(work, by, lambda: builder.build(rows), check=check)


@pytest.mark.parametrize("by", ["numba", "numpy"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_making_a_builder(measure, table, checker, order, by):
    binned, gradients, hessians = table(False)
    binned = np.asarray(binned, order=order)
    measure(
        f"HistogramBuilder, 1M x 32 in {order} order",
        by,
        lambda: ww.HistogramBuilder(binned, gradients, hessians, engine=by),
        check=lambda builder: checker("all rows")(builder.build()),
    )


@pytest.mark.gpu
@pytest.mark.parametrize("by", ["cuda", "cupy.bincount", UPLOADING])
@pytest.mark.parametrize("name", NODES)
def test_histogram_on_the_gpu(measure, table, checker, name, by):
    cp = cuda.cupy()
    *columns, rows = node(table, name)
    if rows is not None:
        starts = np.arange(GPU_COPIES)[:, None] * len(columns[0])
        rows = cp.asarray((starts + rows).ravel().astype(np.int32))
    xp = np if by == UPLOADING else cp
    binned, gradients, hessians = (
        None if column is None else xp.concatenate([xp.asarray(column)] * GPU_COPIES)
        for column in columns
    )
    work, check = f"Histogram, 10M x 32, {name}", checker(name, GPU_COPIES)
    if by == "cupy.bincount":
        plain = (cp, cp.ascontiguousarray(binned.T), gradients, hessians, rows)
        measure(work, by, lambda: by_bincount(*plain), check=check)
    elif by == UPLOADING:

        def from_the_host():
            built = ww.HistogramBuilder(binned, gradients, hessians, engine="cuda").build(rows)
            return built.count, built.sum_gradients, built.sum_hessians

        measure(work, by, from_the_host, check=check)
    else:
        builder = ww.HistogramBuilder(binned, gradients, hessians)
        if rows is not None:  # as in a growing tree, whose rows come from a partition
            rows, _ = builder.partition(rows, 0, N_BINS - 1)
        row_bytes = N_FEATURES + (8 if hessians is None else 16)
        moved = len(binned) * row_bytes if rows is None else len(rows) * (row_bytes + 4)
        target_ms = 2 if name == "all rows" else None
        measure(
            work,
            by,
            lambda: builder.build(rows),
            check=check,
            bytes_moved=moved,
            target_ms=target_ms,
        )


def on_gpu(*contenders):
    return [pytest.param(by, marks=pytest.mark.gpu) for by in contenders]


@pytest.mark.parametrize("by", ["numba", "numpy", "np.bincount", *on_gpu("cuda", "cupy.bincount")])
@pytest.mark.parametrize("n_slots", [256, 1_000_000])
def test_scatter_add(measure, size, n_slots, by):
    work = f"scatter_add, 10M values into {n_slots:,} slots"
    rng, n_slots = np.random.default_rng(0), size(n_slots, tiny=min(n_slots, 5000))
    index = rng.integers(0, n_slots, size(10_000_000, tiny=2000), np.int32)
    values = rng.standard_normal(len(index))
    expected = np.bincount(index, values, n_slots)
    xp = cuda.cupy() if by.startswith("cu") else np
    index, values = xp.asarray(index), xp.asarray(values)

    def run():
        if by in device.ENGINES:
            return ww.scatter_add(index, values, n_slots, engine=by)
        return xp.bincount(index, weights=values, minlength=n_slots)

    measure(
        work,
        by,
        run,
        check=lambda found: assert_allclose(arrays.to_host(found), expected, atol=1e-9),
        target=1 if by == "np.bincount" and n_slots == 256 else None,
        note=None if by in device.ENGINES else "its sums depend on the order of the values",
    )


@pytest.fixture(scope="module")
def unbinned(size):
    X = np.random.default_rng(0).standard_normal((size(1_000_000, tiny=300), N_FEATURES))
    return X, ww.fit_bins(X).transform(X[::97], engine="numpy")


@pytest.mark.parametrize("by", ["numba", "scikit-learn", "numpy", *on_gpu("cuda", UPLOADING)])
def test_binning(measure, unbinned, by):
    X, expected = unbinned
    X = arrays.placed(X, device=by == "cuda")

    def run():
        if by == "scikit-learn":
            theirs = pytest.importorskip("sklearn.ensemble._hist_gradient_boosting.binning")
            return theirs._BinMapper(random_state=0).fit_transform(X)
        return ww.fit_bins(X).transform(X, engine=by.split()[0])

    measure(
        "Binning, 1M x 32",
        by,
        run,
        check=lambda found: assert_array_equal(arrays.to_host(found)[::97], expected),
        target={"scikit-learn": 2}.get(by),
    )
