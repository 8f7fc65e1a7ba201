"""pandas, Polars and Arrow tables."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import warpwood as ww
from tests.forests.handmade import forest_of, leaf, split
from tests.forests.rows.shop import COLOURS, COLUMNS, NAMES, ROWS, SIZES, shop
from tests.forests.traversal.checks import assert_all_agree, assert_same_leaves
from warpwood.forests.rows import columns


def pandas_frame(cells):
    return pytest.importorskip("pandas").DataFrame(cells)


def polars_frame(cells):
    return pytest.importorskip("polars").DataFrame(cells)


def pandas_categories(cells):
    frame = pandas_frame(cells).astype({"colour": "category", "size": "category"})
    frame["colour"] = frame["colour"].cat.add_categories("listed but absent")
    return frame.set_axis(range(len(frame), 0, -1))


def polars_categories(cells):
    return polars_frame(cells).cast({"colour": pytest.importorskip("polars").Categorical})


def arrow_chunks(cells):
    """Each chunk has a dictionary of its own."""
    table = pa.table(cells)
    position = table.column_names.index("colour")
    parts = [table[:2], table[2:]]
    return pa.concat_tables(
        part.set_column(position, "colour", part["colour"].dictionary_encode()) for part in parts
    )


FORMS = {
    "pandas": pandas_frame,
    "pandas categories": pandas_categories,
    "pandas objects": lambda cells: pandas_frame(cells).astype(object),
    "pandas nullable": lambda cells: pandas_frame(cells).convert_dtypes(),
    "pandas on arrow": lambda cells: pandas_frame(cells).convert_dtypes(dtype_backend="pyarrow"),
    "polars": polars_frame,
    "polars categories": polars_categories,
    "arrow": pa.table,
    "arrow chunks": arrow_chunks,
    "arrow batch": pa.record_batch,
    "arrow stream": lambda cells: pa.table(cells).to_reader(max_chunksize=4),
    "dict": dict,
}
EVERY_FORM = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@EVERY_FORM
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("batch_bytes", [24, 100, 1 << 20])
def test_columns_match_by_name_and_categories_by_value(monkeypatch, form, batch_bytes):
    monkeypatch.setattr(columns, "BATCH_BYTES", batch_bytes)
    cells = {"note": ["extra"] * 6} | dict(reversed(COLUMNS.items()))
    assert_same_leaves(shop(), form(cells), ROWS)


def test_a_frame_on_every_engine(engine):
    assert_all_agree(shop(), ROWS, engine, pa.table(COLUMNS))


@EVERY_FORM
def test_missing_columns_are_named(form):
    with pytest.raises(ww.InputError, match="no column 'unit price', 'unread'"):
        ww.apply(shop(), form({name: COLUMNS[name] for name in ("colour", "size")}))


@EVERY_FORM
def test_unseen_categories_are_missing_with_one_warning(monkeypatch, form):
    monkeypatch.setattr(columns, "BATCH_BYTES", 48)
    cells = COLUMNS | {"colour": ["mauve", "red", "teal", None, "NA", "red"]}
    cells["size"] = [99, 10, 20, 20, None, 99]
    rows = ROWS.copy()
    rows[[0, 2], 1] = rows[[0, 5], 3] = np.nan
    with pytest.warns(RuntimeWarning, match="3 rows hold .* 'mauve' in column 'colour'") as caught:
        assert_same_leaves(shop(), form(cells), rows)
    assert len(caught) == 1


@pytest.mark.parametrize("form", [pandas_frame, polars_frame, pa.table])
def test_no_rows(form):
    assert ww.apply(shop(), form(COLUMNS)[:0]).shape == (0, 12)


def test_spelling_of_names_may_differ():
    cells = dict(zip(["Unit_Price", "COLOUR", "unread ", "size"], COLUMNS.values(), strict=True))
    assert_same_leaves(shop(), cells, ROWS)


def test_one_column_cannot_stand_for_two_features():
    forest = forest_of(split(1, 0, leaf(), leaf()), feature_names=("a_b", "ab"))
    with pytest.raises(ww.InputError, match="a column of its own"):
        ww.apply(forest, {"ab": [1.0]})


def test_a_repeated_column_is_refused():
    table = pa.table(COLUMNS).append_column("size", pa.array(range(6)))
    with pytest.raises(ww.InputError, match="more than one column called 'size'"):
        ww.apply(shop(), table)


def test_without_names_columns_match_by_position():
    assert_same_leaves(shop(feature_names=None), COLUMNS, ROWS)
    assert_same_leaves(shop(categories={}), pandas_frame(ROWS), ROWS)
    with pytest.raises(ww.InputError, match=r"has 5 columns, but the model takes 4.*by position"):
        ww.apply(shop(feature_names=None), COLUMNS | {"label": [0] * 6})


def test_numbers_are_codes_where_the_names_are_words():
    assert_same_leaves(shop(), COLUMNS | {"colour": ROWS[:, 1]}, ROWS)


def test_categories_that_only_have_an_order():
    forest = shop(categories={}, unplaced_categories=(COLOURS, SIZES))
    assert_same_leaves(forest, pandas_categories(COLUMNS), ROWS)
    with pytest.raises(ww.InputError, match="1 categorical columns"):
        ww.apply(forest, COLUMNS)


@pytest.mark.parametrize(("frame_codes", "seen"), [(True, [0, 1, np.nan]), (False, [7, 0, np.nan])])
def test_a_categorical_column_that_the_model_has_no_names_for(frame_codes, seen):
    forest = forest_of(split(0, 0.5, leaf(), leaf(), missing_left=True), frame_codes=frame_codes)
    table = pa.table({"x": pa.array([7, 0, None]).dictionary_encode()})
    assert_same_leaves(forest, table, np.array(seen)[:, None])


@pytest.mark.parametrize(
    "column",
    [
        pa.array([2**24, 2**24 + 1]),
        pa.array([2**24, 2**24 + 1], pa.uint32()),
        pa.array([Decimal("16777216.0"), Decimal("16777216.1")]),
    ],
    ids=lambda column: str(column.type),
)
def test_no_digits_are_lost_beside_a_float32_column(column):
    forest = forest_of(split(0, 2.0**24, leaf(), leaf()), split(1, 0, leaf(), leaf()))
    table = pa.table({"wide": column, "narrow": pa.array([0, 1], pa.float32())})
    assert ww.apply(forest, table).tolist() == [[1, 1], [2, 2]]


@pytest.mark.parametrize(
    "cells",
    [["a"] * 6, [[1]] * 6, np.arange(6).astype("datetime64[s]"), [1, "a"] * 3, np.ones(6, complex)],
    ids=["text", "lists", "dates", "mixed", "complex"],
)
def test_a_column_of_the_wrong_type_is_named_unless_no_tree_reads_it(cells):
    with pytest.raises(ww.InputError, match="column 'unit price'"):
        ww.apply(shop(), pandas_frame(COLUMNS | {NAMES[0]: cells}))
    assert_same_leaves(shop(), pandas_frame(COLUMNS | {"unread": cells}), ROWS)
