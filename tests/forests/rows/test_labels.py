"""Names count wherever a container keeps them."""

from collections import namedtuple

import numpy as np
import pyarrow as pa
import pytest

import warpwood as ww

pd = pytest.importorskip("pandas")
tree = pytest.importorskip("sklearn.tree")

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=["a", "b", "c"])
SHUFFLED = FRAME[["c", "a", "b"]]
TARGET = np.arange(20.0)


def memorised(X):
    return ww.load_forest(tree.DecisionTreeRegressor(random_state=0).fit(X, TARGET))


CONTAINERS = {
    "polars struct": lambda X: pytest.importorskip("polars").from_pandas(X).to_struct(),
    "arrow struct": lambda X: pa.array(X.to_dict("records")),
    "chunked struct": lambda X: pa.chunked_array([pa.array(X.to_dict("records"))]),
    "bytes": lambda X: X.rename(columns=str.encode),
    "one level": lambda X: X.set_axis(pd.MultiIndex.from_arrays([X.columns]), axis=1),
    "second coordinate": lambda X: pytest.importorskip("xarray").DataArray(
        X.to_numpy(), dims=("row", "column"), coords={"name": ("column", list(X))}
    ),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_columns_match_by_name(kind):
    forest, rows = memorised(FRAME), CONTAINERS[kind](SHUFFLED)
    np.testing.assert_array_equal(ww.predict(forest, rows), TARGET)
    np.testing.assert_array_equal(ww.Predictor(forest)(rows), TARGET)


@pytest.mark.parametrize("spelt", [" ".join, str])
def test_columns_of_two_levels(spelt):
    rows = pd.concat({"mean": SHUFFLED}, axis=1)
    forest = memorised(FRAME.rename(columns=lambda name: spelt(("mean", name))))
    np.testing.assert_array_equal(ww.predict(forest, rows), TARGET)
    with pytest.raises(ww.InputError, match="no column 'a'"):
        ww.predict(memorised(FRAME), rows)


def test_numbered_columns_out_of_order_are_refused():
    numbered = pd.DataFrame(FRAME.to_numpy())
    forest = memorised(numbered)
    np.testing.assert_array_equal(ww.predict(forest, numbered), TARGET)
    with pytest.raises(ww.InputError, match="numbers are not their positions"):
        ww.predict(forest, numbered[[2, 0, 1]])


def test_a_named_row_among_plain_ones_is_refused():
    with pytest.raises(ww.InputError, match="mixes rows"):
        ww.predict(memorised(FRAME), [(1, 2, 3), namedtuple("Row", "c a b")(3, 1, 2)])


def test_what_holds_no_rows_is_refused():
    with pytest.raises(ww.InputError, match="which is no column"):
        ww.predict(memorised(FRAME), FRAME.to_dict())
    with pytest.raises(ww.InputError, match="2-dimensional"):
        ww.predict(memorised(FRAME), [pytest.importorskip("dask").delayed(FRAME)])


@pytest.mark.parametrize("coordinate", ["feature", "name"])
def test_a_square_matrix_with_the_names_on_its_rows_is_refused(coordinate):
    forest, coords = memorised(FRAME), {coordinate: ("feature", list(SHUFFLED))}
    xarray = pytest.importorskip("xarray")
    matrix = xarray.DataArray(SHUFFLED[:3].to_numpy().T, coords, ("feature", "row"))
    for rows in (matrix, SHUFFLED[:3].T):
        np.testing.assert_array_equal(ww.predict(forest, rows.T), TARGET[:3])
        with pytest.raises(ww.InputError, match="names on its rows"):
            ww.predict(forest, rows)
        with pytest.raises(ww.InputError, match="names on its rows"):
            ww.Predictor(forest)(rows)


def test_json_lines_are_refused_by_name(tmp_path):
    FRAME.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    with pytest.raises(ww.InputError, match="named as JSON"):
        ww.predict(memorised(FRAME), tmp_path / "rows.jsonl")


def test_polars_integers_of_128_bits():
    pl = pytest.importorskip("polars")
    plain = pl.DataFrame({"a": range(20), "b": [1, 2] * 10, "t": range(20)})
    wide = plain.cast(pl.Int128)
    np.testing.assert_array_equal(ww.predict(memorised(plain), wide), TARGET)
    found, expected = (ww.event_features(rows, "a", "b", "t") for rows in (wide, plain))
    np.testing.assert_array_equal(found.values, expected.values)
    huge = wide.with_columns(a=pl.Series([2**100] * 20, dtype=pl.Int128))
    with pytest.raises(ww.InputError, match="column 'a'"):
        ww.event_features(huge, "a", "b", "t")
