"""A period's file is the same bytes however its rows arrive."""

from itertools import count

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import warpwood as ww
from tests.forests.handmade import forest_of, hurtful_rows, leaf, random_forest, split
from tests.forests.monitor.shop import FOREST, contents, in_part, orders
from warpwood.forests.monitor import sketch
from warpwood.forests.monitor.profile import profile_of

STUMP = forest_of(split(0, 0.0, leaf(), leaf()))


@pytest.fixture
def recorded(tmp_path):
    folders = (tmp_path / str(number) for number in count())

    def record(forest, X, **options):
        ww.Monitor(forest, folder := next(folders)).record(X, "day", **options)
        return contents(folder)

    return record


def mixed_rows(forest, n_rows=3000):
    rows = np.concatenate([hurtful_rows(forest, 200), np.zeros((n_rows - 200, forest.n_features))])
    rows[200:] = np.random.default_rng(0).normal(size=rows[200:].shape) ** 3
    return rows


def test_every_engine_gives_the_same_file(engine, recorded):
    forest = random_forest(1, missing=-999.0)
    rows = mixed_rows(forest)
    rows[::50] = -999
    assert recorded(forest, rows, engine=engine) == recorded(forest, rows, engine="numpy")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_on_the_gpu_give_the_same_file(cp, recorded, dtype):
    forest = random_forest(1, missing=-999.0)
    with np.errstate(over="ignore"):
        rows = mixed_rows(forest).astype(dtype)
    assert recorded(forest, cp.asarray(rows)) == recorded(forest, rows, engine="numpy")


@pytest.mark.parametrize("engine", ["numpy", "numba"], indirect=True)
def test_order_batches_tiles_and_threads_change_nothing(recorded, monkeypatch, engine):
    forest = random_forest(2)
    rows = mixed_rows(forest, 6000)
    whole = recorded(forest, rows, engine="numpy")
    assert recorded(forest, np.array_split(rows[np.argsort(rows[:, 0])], 7), engine=engine) == whole
    assert recorded(forest, np.asfortranarray(rows[::-1]), engine=engine) == whole
    monkeypatch.setattr(sketch, "HOST_TILE", (500, 1500))
    monkeypatch.setattr(sketch, "VALUES_PER_MERGE", 4000)
    with ww.threads(3):
        assert recorded(forest, rows, engine=engine) == whole


def test_sparse_rows_and_files_give_the_same_file(recorded, tmp_path):
    forest = random_forest(3, plain=True)
    rows = np.random.default_rng(0).integers(3, size=(500, 4)).astype(float)
    np.savetxt(tmp_path / "rows.csv", rows, delimiter=",")
    expected = recorded(forest, rows)
    assert recorded(forest, sparse.csr_array(rows)) == expected
    assert recorded(forest, tmp_path / "rows.csv") == expected


def test_dask_collections_give_the_same_file(recorded):
    dask, dd = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    rows = orders(0, 3000)
    frame = pa.table(rows | {"city": in_part(rows["city"], 0.4, "Bern")}).to_pandas()
    numbers = np.random.default_rng(0).normal(size=(3000, 1))
    with dask.config.set(scheduler="synchronous"):
        spread = dd.from_pandas(frame, npartitions=11)
        assert recorded(FOREST, spread, y="unused") == recorded(FOREST, frame, y=rows["unused"])
        assert recorded(STUMP, dask.array.from_array(numbers, 400)) == recorded(STUMP, numbers)
        with pytest.warns(RuntimeWarning, match="never seen"):
            (unseen,) = ww.integrations.dask.branch_counts(FOREST, spread).unseen_categories
    assert (unseen.rows, unseen.examples) == (1200, ("Bern",))


@settings(max_examples=40, deadline=None)
@given(st.lists(st.floats(width=32, allow_subnormal=False), min_size=1, max_size=100))
def test_a_few_values_are_counted_exactly(numbers):
    column = np.array(numbers, dtype=np.float32)
    (found,) = profile_of(STUMP, column[:, None], "numpy", False).columns
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    assert (found.values.tolist(), found.counts.tolist()) == (values.tolist(), counts.tolist())
    assert (found.exact, found.n_present) == (True, counts.sum())


@pytest.mark.parametrize(("centre", "scale"), [(0, 1), (1017, 7), (1.7e9, 86400), (-1e-9, 1e-11)])
def test_many_values_keep_their_distribution_at_any_scale(centre, scale):
    column = np.random.default_rng(0).normal(centre, scale, 200_000).astype(np.float32)
    column[:20_000] = -999
    (found,) = profile_of(STUMP, column[:, None], "numpy", False).columns
    below = np.searchsorted(np.sort(column), found.values)
    assert (np.cumsum(found.counts) - found.counts).tolist() == below.tolist()
    assert found.counts[found.values == -999].tolist() == [20_000]
    assert len(found.values) < 100
    assert np.sort(found.counts)[-2] < 0.04 * len(column)
