"""Each variant of the histogram kernels, and data that stays on the device."""

import numpy as np
import pytest

import warpwood as ww
from tests import emulator
from tests.histograms.samples import assert_same, problem
from warpwood.histograms.builder import OPERATION, _cuda

needs_emulator = pytest.mark.skipif("emulator.why_unavailable()", reason="no emulator here")


@pytest.fixture
def shared(monkeypatch):
    """Send even small nodes to the shared-memory kernel."""
    monkeypatch.setattr(_cuda, "ROWS_PER_PRIVATE_BIN", 1)
    monkeypatch.setattr(_cuda, "MIN_SHARED_BLOCKS", 1)
    monkeypatch.setattr(_cuda, "SHARED_BLOCK", 64)


def both(*arguments, **options):
    return [ww.HistogramBuilder(*arguments, **options, engine=name) for name in ("cuda", "numpy")]


@pytest.mark.sanitize
@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize("with_hessians", [False, True])
@pytest.mark.parametrize(
    ("n_features", "n_bins", "options"),
    [
        (1, 4, {}),
        (32, 8, {}),
        (41, 8, {"n_folds": 3}),
        (41, 8, {"features": [1, 2, 17, 40]}),
        (5, [3, 300, 1, 257, 8], {}),
    ],
)
def test_shared_memory_kernel(cp, launched, with_hessians, n_features, n_bins, options):
    binned, gradients, hessians = problem(700, n_features, n_bins)
    builder, specified = both(binned, gradients, hessians if with_hessians else None, n_bins=n_bins)
    for rows in (None, np.random.default_rng(0).permutation(700)[:333]):
        assert_same(builder.build(rows, **options), specified.build(rows, **options))
    assert (launched()["histogram_shared"], launched()["histogram_global"]) == (2, 0)


@pytest.mark.sanitize
@pytest.mark.parametrize("with_hessians", [False, True])
@pytest.mark.parametrize(("n_bins", "n_folds"), [(256, 2), (20_000, None)])
def test_global_kernel(cp, launched, with_hessians, n_bins, n_folds):
    binned, gradients, hessians = problem(700, 9, n_bins)
    builder, specified = both(binned, gradients, hessians if with_hessians else None, n_bins=n_bins)
    options = {"rows": np.arange(699, 0, -2), "features": [0, 1, 8], "n_folds": n_folds}
    assert_same(builder.build(**options), specified.build(**options))
    assert (launched()["histogram_shared"], launched()["histogram_global"]) == (0, 1)


@pytest.mark.emulated
@needs_emulator
@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize(("n_bins", "kernel"), [(256, "shared"), (1000, "global")])
def test_a_card_with_little_shared_memory(launched, n_bins, kernel):
    with emulator.emulate(), emulator.card(multiprocessors=4, shared_bytes=65536):
        builder, specified = both(*problem(1100, 20, n_bins), n_bins=n_bins)
        assert_same(builder.build(), specified.build())
    assert launched()[f"histogram_{kernel}"] == 1


@pytest.mark.gpu
@pytest.mark.parametrize("skewed", [False, True])
@pytest.mark.parametrize("with_hessians", [False, True])
def test_a_million_rows_with_the_default_thresholds(launched, skewed, with_hessians):
    binned, gradients, hessians = problem(1_000_000, 35, 256)
    if skewed:
        binned[binned > 10] = 0
    builder, specified = both(binned, gradients, hessians if with_hessians else None)
    assert_same(builder.build(), specified.build())
    for found, expected in zip(
        *(b.partition(None, 3, 4) for b in (builder, specified)), strict=True
    ):
        np.testing.assert_array_equal(found, expected)
        assert_same(builder.build(found, n_folds=5), specified.build(expected, n_folds=5))
    assert launched()["histogram_shared"] >= 2


@pytest.mark.parametrize("name", ["auto", "numpy"])
@pytest.mark.launches_nothing
def test_results_live_where_the_bins_do(cp, name):
    n_bins = [3, 16, 5]
    binned, gradients, hessians = problem(100, 3, n_bins)
    gradients = gradients.astype(np.float32)
    resident = (cp.asarray(np.asfortranarray(binned)), cp.asarray(gradients), hessians)
    builder = ww.HistogramBuilder(*resident, n_bins=n_bins, engine=name)
    specified = ww.HistogramBuilder(binned, gradients, hessians, n_bins=n_bins, engine="numpy")
    assert builder.engine == ("cuda" if name == "auto" else name)

    left, _ = builder.partition(cp.asarray(np.arange(99, -1, -3)), 1, 7)
    expected_left, _ = specified.partition(np.arange(99, -1, -3), 1, 7)
    np.testing.assert_array_equal(cp.asarray(left).get(), expected_left)
    cp.asarray(left)[:] = 10**9  # CuPy cannot refuse this, so it must not reach the builder
    found, expected = builder.build(left), specified.build(expected_left)
    for attribute in ("sum_gradients", "sum_hessians", "count"):
        assert isinstance(getattr(found, attribute), cp.ndarray)
        np.testing.assert_array_equal(getattr(found, attribute).get(), getattr(expected, attribute))
    assert not (expected - found).sum_gradients.any()


def test_bad_device_input(cp):
    binned, gradients, _ = problem(10, 2)
    builder = ww.HistogramBuilder(cp.asarray(binned), gradients, n_bins=16)
    for rows, message in [([3, 1, 3], "row 3 is repeated"), ([0, 10], r"rows\[1\] is 10")]:
        with pytest.raises(ww.InputError, match=message):
            builder.build(cp.asarray(np.array(rows)))
    with pytest.raises(ww.InputError, match=r"gradients\[0\] is nan"):
        builder.set_gradients(cp.asarray(np.full(10, np.nan, np.float32)))
    with pytest.raises(ww.InputError, match=r"binned\[0, 1\] is 15"):
        ww.HistogramBuilder(cp.asarray(binned), gradients, n_bins=[16, 15])


@pytest.mark.emulated
@needs_emulator
def test_use_from_another_gpu_is_refused():
    with emulator.emulate() as cp:
        builder = ww.HistogramBuilder([[0]], [1], engine="cuda")
        built = builder.build()
        for call in (builder.build, lambda: builder.set_gradients([2]), lambda: built - built):
            with cp.cuda.Device(1), pytest.raises(ww.InputError, match="is on GPU 0"):
                call()


@pytest.mark.emulated
@needs_emulator
def test_a_node_moves_nothing_but_the_size_of_its_left_side():
    with emulator.emulate():
        builder = ww.HistogramBuilder(*problem(), n_bins=16, engine="cuda")
        rows, node = None, builder.build()
        with emulator.traffic() as traffic:
            for feature in range(6):
                left, rows = builder.partition(rows, feature, 3)
                node -= builder.build(left)
        assert (traffic.copies_to_device, traffic.bytes_to_host) == (0, 6 * 4)
        assert_same(node, builder.build(rows))


@pytest.mark.emulated
@needs_emulator
def test_auto_falls_back_when_the_bins_do_not_fit(monkeypatch):
    monkeypatch.setattr(OPERATION, "small", 0)
    monkeypatch.setattr(OPERATION, "cost", None)
    monkeypatch.setattr(OPERATION, "gpu_from", 1)
    with emulator.emulate(), emulator.memory_limit(100_000), pytest.warns(match="out of memory"):
        builder = ww.HistogramBuilder(*problem(1000, 200), n_bins=16)
    assert builder.engine != "cuda"
    assert_same(
        builder.build(), ww.HistogramBuilder(*problem(1000, 200), n_bins=16, engine="numpy").build()
    )
