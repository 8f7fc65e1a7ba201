"""Each variant of the CUDA kernels, and input that is already on the GPU."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

import warpwood as ww
from tests.forests.handmade import forest_of, hurtful_rows, leaf, random_forest, split
from tests.forests.traversal.checks import assert_all_agree, walked
from warpwood.arrays import on_device
from warpwood.forests.rows import columns
from warpwood.forests.traversal import _cuda, count_leaves
from warpwood.runtime import cuda, staging


def shrink_card(monkeypatch, **limits):
    """Only for the traversal's own planning: the launcher remembers the limits that it sees."""
    card = replace(cuda.card(), **limits)
    monkeypatch.setattr(_cuda, "cuda", SimpleNamespace(**vars(cuda) | {"card": lambda: card}))


@pytest.mark.sanitize
@pytest.mark.parametrize("shared_trees", [True, False], ids=["shared trees", "global trees"])
@pytest.mark.parametrize("shared_keys", [True, False], ids=["shared keys", "global keys"])
@pytest.mark.parametrize("plain", [True, False], ids=["thresholds", "sets"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_variant(cp, monkeypatch, dtype, plain, shared_keys, shared_trees):
    """Two blocks share three groups or more, and the last stage and tile are both short."""
    forest = random_forest(1, n_trees=13, n_features=2, max_depth=4, plain=plain)
    rows = hurtful_rows(forest, 550, dtype=dtype)
    stage = 2 * len(_cuda.packed_forest(forest).slots) * _cuda.TILE_ROWS * rows.itemsize
    room = shared_keys * stage + 90 * (2 * rows.itemsize + _cuda.COUNTER_BYTES)
    shrink_card(monkeypatch, multiprocessors=2, shared_bytes_per_block=room)
    monkeypatch.setattr(_cuda, "STAGE_SHARE", (stage + 1) / room)
    monkeypatch.setattr(_cuda, "MAX_TILE_SHARE", float(shared_keys))
    monkeypatch.setattr(_cuda, "MIN_TREES_PER_GROUP", 1 if shared_trees else 1000)
    monkeypatch.setattr(_cuda, "WALK_THREADS", 64)
    assert_all_agree(forest, rows, "cuda", cp.asarray(rows))
    plan = _cuda._choose_variant(_cuda.packed_forest(forest), rows.dtype)
    assert (plan.shared_keys, plan.shared_trees) == (shared_keys, shared_trees)
    assert plan.tiles_per_stage == 2
    assert len(plan.group_start) - 1 >= (3 if shared_trees else 1)


def full_tree(rng, depth, n_features):
    if depth == 0:
        return leaf(rng.normal())
    children = [full_tree(rng, depth - 1, n_features) for _ in range(2)]
    return split(rng.integers(n_features), rng.normal(), *children, missing_left=rng.integers(2))


@pytest.mark.parametrize(
    ("depth", "n_trees", "n_features"),
    [(12, 1, 3), (6, 6, 900), (8, 40, 32)],
    ids=["huge tree", "many features", "several groups"],
)
def test_models_that_outgrow_shared_memory(cp, depth, n_trees, n_features):
    rng = np.random.default_rng(0)
    trees = [full_tree(rng, depth, n_features) for _ in range(n_trees)]
    forest = forest_of(*trees, n_features=n_features)
    assert_all_agree(forest, rng.normal(size=(140, n_features)).astype(np.float32), "cuda")


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("plain", [True, False])
def test_enough_rows_to_fill_a_real_card(dtype, plain):
    forest = random_forest(2, n_trees=150, n_features=32, max_depth=9, plain=plain, n_outputs=3)
    distinct = hurtful_rows(forest, 4099, dtype=dtype)
    rows = np.tile(distinct, (150, 1))
    ids = ww.apply(forest, distinct, engine="numpy")
    margins = ww.predict(forest, distinct, raw=True, engine="numpy")
    visits = count_leaves(forest, distinct, engine="numpy")[0]
    cp = cuda.cupy()
    for given in (rows, cp.asarray(rows)):
        assert (cp.asnumpy(ww.apply(forest, given, engine="cuda")) == np.tile(ids, (150, 1))).all()
        predicted = cp.asnumpy(ww.predict(forest, given, raw=True, engine="cuda"))
        assert (predicted == np.tile(margins, (150, 1))).all()
        assert (cp.asnumpy(count_leaves(forest, given, engine="cuda")[0]) == 150 * visits).all()


@pytest.mark.parametrize("order", ["C", "F", "strided"])
def test_device_rows_in_several_chunks(cp, monkeypatch, launched, order):
    monkeypatch.setattr(_cuda, "SCRATCH_BYTES", 1)
    forest = random_forest(3, n_outputs=2)
    rows = hurtful_rows(forest, 300, dtype=np.float32)
    if order == "strided":
        given = cp.asarray(np.repeat(rows, 2, axis=0))[::2]
    else:
        given = cp.asarray(rows.T.copy()).T if order == "F" else cp.asarray(rows)
    assert_all_agree(forest, rows, "cuda", given)
    assert launched()["walk_trees"] == 3 * 3


def test_long_work_is_not_all_queued_at_once(cp, monkeypatch):
    monkeypatch.setattr(_cuda, "SCRATCH_BYTES", 1)
    forest, waits = random_forest(3), []
    rows = cp.asarray(hurtful_rows(forest, 300))
    count_leaves(forest, rows)
    monkeypatch.setattr(cuda, "synchronize", lambda: waits.append(1))
    count_leaves(forest, rows)
    assert len(waits) == 1  # before the caller may refill the batch
    monkeypatch.setattr(_cuda, "MAX_QUEUED_STEPS", 1)
    count_leaves(forest, rows)
    assert len(waits) == 1 + 3 + 1


@pytest.mark.sanitize
@pytest.mark.parametrize("order", ["C", "F"])
def test_host_rows_take_turns_in_the_pinned_buffers(cp, monkeypatch, launched, order):
    monkeypatch.setattr(staging, "CHUNK_BYTES", 1000)
    monkeypatch.setattr(staging, "COPY_BYTES", 200)
    forest = random_forest(4)
    rows = np.asarray(hurtful_rows(forest, 140), order=order)
    with cp.cuda.Stream(non_blocking=True):
        assert_all_agree(forest, rows, "cuda")
    assert launched()["walk_trees"] >= 3 * 5


@pytest.mark.launches_nothing
@pytest.mark.parametrize("host_engine", ["numpy", "numba"])
def test_results_stay_on_the_device_whichever_engine_ran(cp, host_engine):
    pytest.importorskip(host_engine)
    forest = random_forest(5)
    rows = hurtful_rows(forest, 20)
    assert_all_agree(forest, rows, host_engine, cp.asarray(rows))


def test_auto_keeps_device_rows_on_the_gpu(cp):
    forest = random_forest(5, plain=True)
    rows = np.arange(-20, 20).reshape(10, 4)
    visits, _, engine = count_leaves(forest, cp.asarray(rows), engine="auto")
    assert engine == "cuda"
    np.testing.assert_array_equal(visits.get(), walked(forest, rows)[1])


def test_a_stream_lives_where_its_first_batch_does(cp):
    forest = random_forest(6)
    rows = hurtful_rows(forest, 20)
    first, second = rows[:5], rows[5:]
    for batches in ([cp.asarray(first), second], [first, cp.asarray(second)]):
        ids = ww.apply(forest, iter(batches), engine="cuda")
        assert on_device(ids) == on_device(batches[0])
        np.testing.assert_array_equal(cp.asnumpy(ids), walked(forest, rows)[0])


class DeviceCsr:
    """The parts of a cupyx matrix that are read. Building a real one needs cuSPARSE."""

    format = "csr"

    def __init__(self, cp, host):
        self.shape, self.nnz = host.shape, host.nnz
        self.indptr, self.indices = cp.asarray(host.indptr), cp.asarray(host.indices)
        self.data = cp.asarray(host.data)

    def tocsr(self):
        return self


@pytest.mark.sanitize
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("absent", [0.0, np.nan])
def test_sparse_rows_on_the_device(cp, monkeypatch, dtype, absent):
    monkeypatch.setattr(columns, "BATCH_BYTES", 2400)
    trees = [
        split(1, 1.5e-42, leaf(1), split(1, 2, leaf(2), leaf(3))),
        split(3, 1, leaf(4), leaf(5)),
    ]
    forest = forest_of(*trees, n_features=5, absent_is_missing=np.isnan(absent))
    # Denormals, an empty row, a repeated entry, and unread features.
    values = np.tile(np.array([1e-42, 9, 1e-42, 1.5, 0, 1.5, 7, 2], dtype), 50)
    features, lengths = [1, 4, 1, 1, 3, 1, 0, 3] * 50, [3, 0, 3, 2] * 50
    host = sparse.csr_array((values, features, np.cumsum([0, *lengths])), (200, 5))
    rows = np.full((4, 5), absent, dtype)
    rows[0, 1], rows[2, 1], rows[2, 3], rows[3, 3] = 2 * values[0], 3, 0, 2
    assert_all_agree(forest, np.tile(rows, (50, 1)), "cuda", DeviceCsr(cp, host))


@pytest.mark.gpu
def test_a_cupyx_matrix():
    forest = random_forest(7)
    rows = hurtful_rows(forest, 50, dtype=np.float32, infinite=False)
    rows[np.abs(rows) < 1] = 0
    cupyx_sparse = pytest.importorskip("cupyx.scipy.sparse")
    pytest.importorskip("cupyx.cusparse", exc_type=ImportError)
    assert_all_agree(forest, rows, "cuda", cupyx_sparse.csr_matrix(sparse.csr_matrix(rows)))


@pytest.mark.gpu
def test_a_pytorch_tensor():
    torch = pytest.importorskip("torch")
    forest = random_forest(8)
    rows = hurtful_rows(forest, 200, dtype=np.float32)
    assert_all_agree(forest, rows, "cuda", torch.from_numpy(rows).cuda().requires_grad_())
    assert_all_agree(forest, rows, "cuda", torch.from_numpy(rows.T.copy()).cuda().T)
