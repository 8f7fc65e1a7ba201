"""SHAP values on Dask are lazy, and equal one machine's."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import warpwood as ww
from tests.forests.explain.samples import assert_close, force, with_covers
from tests.forests.handmade import hurtful_rows, random_forest

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
shap_values = ww.integrations.dask.shap_values


@pytest.fixture(autouse=True)
def as_if_on_a_cluster():
    """Run here, but pass the graph and every result through pickle."""
    from dask.callbacks import Callback

    with (
        dask.config.set(scheduler="synchronous"),
        Callback(posttask=lambda key, result, *_: pickle.loads(pickle.dumps(result))),
    ):
        yield


def case(n_outputs=1):
    forest = with_covers(random_forest(3, n_outputs=n_outputs))
    return forest, hurtful_rows(forest, 50)


@pytest.mark.parametrize("chunks", [(5, -1), ((0, 1, 0, 49), (1, 3))])
@pytest.mark.parametrize("kind", ["covers", "counts", "local rows", "kept", "mixed"])
def test_values_equal_one_machines(chunks, kind, monkeypatch):
    force("mixed" if kind == "mixed" else "kept", monkeypatch)
    forest, rows = case(n_outputs=2)
    X = da.from_array(rows, chunks=chunks)
    local = {"covers": None, "counts": ww.branch_counts(forest, rows)}.get(kind, rows)
    values = shap_values(forest, X, background=X if kind in ("kept", "mixed") else local)
    assert values.chunks == (tuple(filter(None, X.chunks[0])), (4,), (2,))
    assert_close(values.compute(), ww.shap_values(forest, rows, background=local).values)


@pytest.mark.parametrize("output", ["raw", "probability"])
def test_groups_and_probabilities(output):
    forest, rows = case()
    forest = replace(forest, outputs=replace(forest.outputs, link="two_classes"))
    X, options = da.from_array(rows, chunks=(20, -1)), {"by": {"ends": [0, 3]}, "output": output}
    wanted = ww.shap_values(forest, rows, background=rows, **options).values
    found = shap_values(forest, X, background=X, **options)
    assert found.shape == wanted.shape
    assert_close(found.compute(), wanted)


def test_a_data_frame():
    pandas, dd = pytest.importorskip("pandas"), pytest.importorskip("dask.dataframe")
    forest, rows = case()
    frame = dd.from_pandas(pandas.DataFrame(rows), npartitions=3)
    found = shap_values(forest, frame, background=frame).compute()
    assert_close(found, ww.shap_values(forest, rows, background=rows).values)


def test_nothing_is_read_until_it_is_computed():
    forest, rows = case()
    reads = []
    X = da.from_array(rows, chunks=25).map_blocks(
        lambda block: reads.append(1) or block, meta=np.empty((0, 4))
    )
    values = shap_values(forest, X, background=X)
    assert reads == []
    assert values.compute().shape == rows.shape
    assert reads


def test_bad_input():
    forest, rows = case()
    X = da.from_array(rows)
    with pytest.raises(ww.InputError, match="must be a Dask array"):
        shap_values(forest, rows)
    with pytest.raises(ww.InputError, match="background holds no rows"):
        shap_values(forest, X, background=X[:0]).compute()
    with pytest.raises(ww.InputError, match=r"in chunk 0 .* 3 columns"):
        shap_values(forest, X[:, :3]).compute()
