"""The builder against exact sums and scikit-learn, on every engine."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import warpwood as ww
from tests.histograms.samples import assert_exact, assert_same, california, exact_sums, problem
from warpwood import device
from warpwood.histograms.builder import OPERATION
from warpwood.histograms.fixed_point import Scale, count_exponents


@pytest.mark.parametrize("with_hessians", [False, True])
@pytest.mark.parametrize("subset", [False, True])
@pytest.mark.parametrize(
    ("n_bins", "order", "n_folds"),
    [(256, "C", None), (16, "F", 5), ([2, 300, 1, 17, 5, 9], "F", None), (7, "C", 1)],
)
def test_matches_exact_sums_and_numpy(engine, with_hessians, subset, n_bins, order, n_folds):
    binned, gradients, hessians = problem(n_bins=n_bins)
    hessians = hessians if with_hessians else None
    rows = np.random.default_rng(1).permutation(300)[:170] if subset else None
    found, specified = (
        ww.HistogramBuilder(
            np.asarray(binned, order=order), gradients, hessians, n_bins=n_bins, engine=name
        ).build(rows, n_folds=n_folds)
        for name in (engine, "numpy")
    )
    assert found.engine == engine
    assert found.error_bound < 1e-12
    assert_exact(found, binned, gradients, hessians, n_bins, rows, n_folds)
    assert_same(found, specified)


def test_more_than_65535_bins_in_all(engine):
    n_bins = [65536, 3, 40000]
    binned, gradients, hessians = problem(200, 3, n_bins)
    built = ww.HistogramBuilder(binned, gradients, hessians, n_bins=n_bins, engine=engine).build()
    assert_exact(built, binned, gradients, hessians, n_bins)


@pytest.mark.parametrize("features", [[0], [9, 2, 3], [4, 5, 6, 7], []])
def test_features_left_out_are_zero(engine, features):
    binned, gradients, hessians = problem(n_features=10)
    builder = ww.HistogramBuilder(binned, gradients, hessians, n_bins=16, engine=engine)
    whole, part = builder.build(), builder.build(features=features)
    kept = np.isin(np.arange(10), features)[:, None]
    for name in ("sum_gradients", "sum_hessians", "count"):
        np.testing.assert_array_equal(getattr(part, name), getattr(whole, name) * kept)
    assert_same(whole.select(features), part)
    assert not (whole.select(features) - part).count.any()
    with pytest.raises(ww.InputError, match="features has 1, which"):
        part.select([1])


def _hard_gradients():
    rng = np.random.default_rng(2)
    signs = rng.choice([-1, 1], 400)
    return {
        "twenty orders": signs * 10 ** rng.uniform(-10, 10, 400),
        "outlier": np.r_[1e12, np.full(399, 0.01)],
        "zeros": np.zeros(400),
        "one sign": np.full(400, np.nextafter(2, 0)),
        "huge": signs * rng.uniform(1e300, 1e305, 400),
        "float64 denormals": signs * rng.integers(1, 1000, 400) * 5e-324,
        "float32 denormals": (signs * rng.uniform(1e-44, 1e-39, 400)).astype(np.float32),
    }


@pytest.mark.parametrize("case", _hard_gradients())
def test_error_bound(engine, case):
    gradients = _hard_gradients()[case]
    binned = problem(400, 3, 256)[0]
    binned[:, 0], binned[:, 1] = 7, 255  # every row in one bin, and in the last
    built = ww.HistogramBuilder(binned, gradients, gradients[::-1], engine=engine).build()
    assert_exact(built, binned, gradients, gradients[::-1], 256)
    assert_same(built, ww.HistogramBuilder(binned, gradients, gradients[::-1]).build())
    total = np.abs(gradients.astype(np.float64)).sum()
    assert built.scale.gradients <= max(total * 2.0**-59, 5e-324)
    exact = exact_sums(binned, gradients, 256)
    per_cell = built.count * built.scale.gradients / 2 + np.spacing(np.abs(exact))
    assert np.all(np.abs(built.sum_gradients - exact) <= per_cell)


def test_an_outlier_among_many_rows_does_not_erase_the_rest():
    counts = count_exponents([1e12]) + 10**8 * count_exponents([0.01])
    builder = ww.HistogramBuilder(
        [[0], [1]], [1e12, 0.01], scale=Scale.from_exponent_counts(counts)
    )
    assert builder.build().sum_gradients[0, 1] == pytest.approx(0.01, rel=1e-4)


@pytest.mark.sanitize
def test_exponent_counts_of_many_values(engine):
    values = np.random.default_rng(0).standard_cauchy(9000)
    expected = np.bincount(np.frexp(values)[1] + 1022, minlength=2048)
    np.testing.assert_array_equal(count_exponents(values, engine=engine), [expected])


def test_ties_round_to_even(engine):
    gradients = [0.5, 1.5, 2.5, -0.5, -1.5, 0.75]
    builder = ww.HistogramBuilder(
        np.arange(6)[:, None], gradients, n_bins=6, scale=(1, None), engine=engine
    )
    assert builder.build().sum_gradients.tolist() == [[0, 2, 2, 0, -2, 1]]


@pytest.mark.launches_nothing
def test_no_rows(engine):
    empty = ww.HistogramBuilder(np.empty((0, 3), np.uint8), [], [], engine=engine)
    some = ww.HistogramBuilder(*problem(n_features=3), engine=engine)
    for built in (empty.build(), some.build([])):
        assert built.count.shape == (3, 256)
        assert not np.any([built.count, built.sum_gradients, built.sum_hessians])
    assert [len(side) for side in empty.partition(None, 0, 0)] == [0, 0]


def test_the_same_rows_in_another_order_cancel_exactly(engine):
    builder = ww.HistogramBuilder([[0], [0], [0]], [0.1, 0.2, 0.3], [0.1, 0.2, 0.3], engine=engine)
    rest = builder.build([0, 1, 2]) - builder.build([2, 1, 0])
    assert (rest.sum_gradients[0, 0], rest.sum_hessians[0, 0], rest.count[0, 0]) == (0, 0, 0)


def test_subtraction_and_addition_are_exact(engine):
    builder = ww.HistogramBuilder(*problem(), n_bins=16, engine=engine)
    rows = builder.partition(None, 2, 5)
    parent, left, right = (builder.build(part, n_folds=3) for part in (None, *rows))
    assert_same(parent - left, right)
    assert (parent - left).error_bound == right.error_bound
    assert_same(left + right, parent)
    before, same_object = parent.count, parent
    parent -= right
    assert parent is same_object
    assert_same(parent, left)
    assert before.sum() == 300 * 6
    parent += right
    np.testing.assert_array_equal(parent.count, before)


def test_a_histogram_outlives_set_gradients(engine):
    binned, gradients, hessians = problem()
    builder = ww.HistogramBuilder(binned, gradients, n_bins=16, engine=engine)
    first = builder.build()
    builder.set_gradients(gradients * 1000, hessians)
    assert_exact(builder.build(), binned, gradients * 1000, hessians, 16)
    assert_exact(first, binned, gradients, None, 16)


def test_unlike_histograms_do_not_combine(engine):
    binned, gradients, hessians = problem()

    def built(*arguments, n_bins=16, **options):
        return ww.HistogramBuilder(*arguments, n_bins=n_bins, engine=engine).build(**options)

    plain = built(binned, gradients)
    for other, difference in [
        (built(binned, gradients * 4), "scales"),
        (built(binned, gradients, hessians), "scales"),
        (built(binned, gradients, n_folds=2), "n_folds"),
        (built(binned, gradients, n_bins=17), "features or bins"),
        (built(binned, gradients, features=[1]), "features;"),
    ]:
        with pytest.raises(ww.InputError, match=difference):
            plain + other
        with pytest.raises(ww.InputError, match=difference):
            plain -= other
    with pytest.raises(TypeError):
        plain + 1


def test_overflow_raises_and_changes_nothing(engine):
    builder = ww.HistogramBuilder([[0], [0]], [1.9, 1.9], engine=engine)
    one, total = builder.build(), builder.build()
    for _ in range(3):
        total += one
    with pytest.raises(ww.InputError, match="overflow"):
        total += one
    assert total.sum_gradients[0, 0] == 8 * 1.9
    for _ in range(8):  # bounds that only grow must not raise a false alarm
        total -= one
    assert total.sum_gradients[0, 0] == -8 * 1.9
    with pytest.raises(ww.InputError, match="overflow"):
        total - one
    with pytest.raises(ww.InputError, match="gradients would overflow"):
        builder.set_gradients([100.0, 1.0], scale=one.scale)
    assert_same(builder.build(), one)


def test_a_child_of_other_gradients_is_not_taken_for_a_sibling():
    builder = ww.HistogramBuilder([[0], [1]], [0.9, 0.0], scale=(2.0**-62, None))
    parent = builder.build()
    builder.set_gradients([-1.5, 0.0], scale=(2.0**-61, None))
    with pytest.raises(ww.InputError, match="scales"):
        parent - builder.build()
    builder.set_gradients([0.9, 0.0], scale=(2.0**-62, None))
    child = builder.build(builder.partition(None, 0, 0)[0])
    assert (parent - child).error_bound > parent.error_bound


@pytest.mark.parametrize("cuts", [[1], [0, 100, 101, 299]])
def test_chunks_with_a_shared_scale_add_up_to_the_whole(engine, cuts):
    binned, gradients, hessians = problem()
    gradients[:100] *= 1e6
    chunks = list(
        zip(*(np.split(part, cuts) for part in (binned, gradients, hessians)), strict=True)
    )
    counts = sum(count_exponents(g, h, engine=engine) for _, g, h in chunks)
    scale = Scale.from_exponent_counts(counts)
    parts = [ww.HistogramBuilder(*chunk, scale=scale, engine=engine).build() for chunk in chunks]
    total = sum(pickle.loads(pickle.dumps(parts[1:])), parts[0])
    whole = ww.HistogramBuilder(binned, gradients, hessians, engine="numpy").build()
    assert_same(total, whole)
    assert total.error_bound == whole.error_bound


@pytest.mark.parametrize(("asked", "finally_on"), [("auto", "numba"), ("numpy", "numpy")])
def test_a_much_used_builder_moves_to_numba_only_under_auto(
    monkeypatch, first_load, asked, finally_on
):
    pytest.importorskip("numba")
    monkeypatch.setattr(OPERATION, "_loaded", {})
    monkeypatch.setattr(OPERATION, "_seconds_on_numpy", 0.0)
    builder = ww.HistogramBuilder(*problem(), n_bins=16, engine=asked)
    first = builder.build()
    ticks = itertools.count(step=device.LOAD_SECONDS / 3)
    monkeypatch.setattr(device, "perf_counter", lambda: next(ticks))
    later = [builder.build() for _ in range(5)]
    assert (first.engine, later[1].engine, later[-1].engine) == ("numpy", "numpy", finally_on)
    assert_same(later[-1], first)


def test_a_builder_and_its_rows_can_be_pickled(engine):
    builder = ww.HistogramBuilder(*problem(), n_bins=16, engine=engine)
    left, _ = builder.partition(None, 0, 7)
    copy, rows = pickle.loads(pickle.dumps((builder, left)))
    assert copy.engine == engine
    assert_same(copy.build(rows), builder.build(left))


@pytest.mark.parametrize(("with_hessians", "n_bins"), [(False, 16), (True, 16), (True, 257)])
def test_numba_gives_the_same_bits_with_any_threads_and_tiles(monkeypatch, with_hessians, n_bins):
    pytest.importorskip("numba")
    from warpwood.histograms.builder import _numba
    from warpwood.histograms.fixed_point import _numba as rounding

    monkeypatch.setattr(_numba, "TILE_ROWS", 37)
    monkeypatch.setattr(_numba, "UPDATES_PER_WORKER", 1)
    monkeypatch.setattr(rounding, "ROWS_PER_WORKER", 100)
    binned, gradients, hessians = problem(20_000, 75, n_bins)  # more than one slab
    arguments = (binned, gradients, hessians if with_hessians else None)
    specified = ww.HistogramBuilder(*arguments, n_bins=n_bins, engine="numpy")
    subset = np.random.default_rng(0).permutation(20_000)[:7001]
    for n_threads in (1, 2, 5):
        with ww.threads(n_threads):
            builder = ww.HistogramBuilder(*arguments, n_bins=n_bins, engine="numba")
            for rows in (None, subset):
                assert_same(builder.build(rows), specified.build(rows))
    for features in (np.arange(5, 50), np.r_[:4, 8:75]):  # slabs that start late, or have a gap
        assert_same(builder.build(features=features), specified.build(features=features))


@pytest.mark.parametrize("name", ["numpy", "numba"])
def test_threads_can_share_a_builder(name):
    pytest.importorskip(name)
    builder = ww.HistogramBuilder(*problem(5000), n_bins=16, engine=name)

    def node(feature):
        return builder.build(builder.partition(None, feature % 6, 7)[0], features=[feature % 3])

    with ThreadPoolExecutor(8) as pool:
        for feature, found in enumerate(pool.map(node, range(48))):
            assert_same(found, node(feature))


@pytest.mark.parametrize("with_hessians", [False, True])
def test_california_matches_scikit_learn(engine, public_data, with_hessians):
    theirs = pytest.importorskip("sklearn.ensemble._hist_gradient_boosting.histogram")
    X, y = california(public_data)
    binned = np.asfortranarray(ww.fit_bins(X).transform(X, engine="numpy"))
    gradients = (y.mean() - y).astype(np.float32)
    hessians = (X[:, 7] if with_hessians else np.ones(1)).astype(np.float32)
    oracle = theirs.HistogramBuilder(binned, 256, gradients, hessians, not with_hessians, 1)
    builder = ww.HistogramBuilder(
        binned, gradients, hessians if with_hessians else None, engine=engine
    )
    for rows in (np.arange(len(y)), np.flatnonzero(X[:, 1] > 38)):
        expected = np.asarray(oracle.compute_histograms_brute(rows.astype(np.uint32)))
        found = builder.build(None if len(rows) == len(y) else rows)
        np.testing.assert_array_equal(found.count, expected["count"])
        np.testing.assert_allclose(found.sum_gradients, expected["sum_gradients"], rtol=1e-12)
        wanted = expected["sum_hessians" if with_hessians else "count"]
        np.testing.assert_allclose(found.sum_hessians, wanted, rtol=1e-12)


def test_the_root_is_right_for_each_new_set_of_gradients(engine):
    n_bins = [2, 300, 1, 17, 5, 9]
    binned, gradients, hessians = problem(n_bins=n_bins)
    builder = ww.HistogramBuilder(binned, gradients, n_bins=n_bins, engine=engine)
    builder.build(features=[1])
    for values in [(gradients, None), (-gradients, hessians), (hessians, None)]:
        builder.set_gradients(*values)
        root = builder.build()
        assert_exact(root, binned, *values, n_bins)
        root -= builder.build(np.arange(10))  # in place, which must not reach the next root
