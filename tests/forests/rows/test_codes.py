"""Columns that reach the trees as category codes: right, or refused by name."""

import numpy as np
import pyarrow as pa
import pytest
from pyarrow.dataset import dataset

import warpwood as ww
from tests.forests.handmade import among, forest_of, leaf
from tests.forests.rows.shop import COLUMNS, shop
from warpwood.forests.rows import columns

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("error")

CODES = np.repeat([0, 1, 2, 3], 3)


def nameless(frame_codes=True):
    """It predicts the code. XGBoost before 3.1 and Treelite keep no names."""
    trees = [among(1, [code], leaf(code), leaf()) for code in range(5)]
    return forest_of(*trees, feature_names=("note", "grade"), frame_codes=frame_codes)


def graded(grades):
    return pd.DataFrame(
        {"note": pd.Categorical(np.arange(12) + 5), "grade": pd.Categorical(grades)}
    )


@pytest.mark.parametrize("grades", [CODES + 1, CODES * 2, (CODES + 1).astype(str)], ids=range(3))
@pytest.mark.parametrize("n_rows", [3, 12])
def test_parquet_loses_the_codes_of_a_categorical_column(grades, n_rows, tmp_path):
    frame = graded(grades)[-n_rows:]
    assert ww.predict(nameless(), frame).tolist() == CODES[-n_rows:].tolist()
    frame.to_parquet(tmp_path / "rows.parquet")
    files = [tmp_path / "rows.parquet", tmp_path]
    for path in files if grades.dtype.kind == "U" else [*files, dataset(tmp_path)]:
        with pytest.raises(ww.InputError, match=r"column 'grade', was categorical.*\.cat\.codes"):
            ww.predict(nameless(), path)


def test_parquet_serves_where_values_are_what_the_model_takes(tmp_path):
    path, frame = tmp_path / "rows.parquet", graded(CODES + 1)
    for forest, saved, expected in (
        (nameless(), graded(CODES), CODES),
        (nameless(), frame.assign(grade=frame["grade"].cat.codes), CODES),
        (nameless(frame_codes=False), frame, CODES + 1),
    ):
        saved.to_parquet(path)
        assert ww.predict(forest, path).tolist() == expected.tolist()


def test_batches_must_agree_on_their_categories(monkeypatch):
    grades = pa.array(CODES + 1)

    def batches(*spans):
        return [
            pa.table({"note": grades[s], "grade": grades[s].dictionary_encode()}) for s in spans
        ]

    growing = batches(slice(6), slice(12), slice(3))
    assert ww.predict(nameless(), growing).tolist() == [*CODES[:6], *CODES, *CODES[:3]]
    monkeypatch.setattr(columns, "BATCH_BYTES", 48)
    halves = batches(slice(6), slice(6, 12))
    for rows in (halves, pa.concat_tables(halves)):
        with pytest.raises(ww.InputError, match="'grade', has the categories '3', '4', but earl"):
            ww.predict(nameless(), rows)


def test_dask_partitions_must_agree_on_their_categories():
    dd = pytest.importorskip("dask.dataframe")
    count, frame = ww.integrations.dask.branch_counts, graded(CODES + 1)
    with pytest.importorskip("dask").config.set(scheduler="synchronous"):
        whole = dd.from_pandas(frame, npartitions=2)
        own = dd.from_pandas(frame.astype(int), npartitions=2).astype("category")
        with pytest.raises(ww.InputError, match="partition 1 of X, column 'grade', has the cat"):
            count(nameless(), own)
        for rows in (
            whole,
            whole.assign(grade=whole["grade"].cat.as_unknown()),
            own.astype({"grade": frame["grade"].dtype}),
        ):
            assert count(nameless(), rows) == ww.branch_counts(nameless(), frame)


@pytest.mark.parametrize("filesystem", ["fsspec", "arrow"])
def test_dask_reads_parquet_without_its_codes(tmp_path, filesystem):
    dd = pytest.importorskip("dask.dataframe")
    count, frame = ww.integrations.dask.branch_counts, graded(CODES + 1)
    frame[3:].to_parquet(tmp_path / "0.parquet"), frame[3:].to_parquet(tmp_path / "1.parquet")
    with pytest.importorskip("dask").config.set(scheduler="synchronous"):
        read = dd.read_parquet(str(tmp_path), filesystem=filesystem)
        for rows in (read, read.repartition(npartitions=1)):
            with pytest.raises(ww.InputError, match="column 'grade', was categorical"):
                count(nameless(), rows)
        typed = read.astype({"grade": frame["grade"].dtype})
        assert count(nameless(), typed) == ww.branch_counts(nameless(), [frame[3:]] * 2)
        graded(CODES).to_parquet(tmp_path / "codes")
        codes = dd.read_parquet(str(tmp_path / "codes"), filesystem=filesystem)
        assert count(nameless(), codes) == ww.branch_counts(nameless(), frame)


@pytest.mark.parametrize("stray", [1000, 4, -2, 0.5])
def test_numbers_that_cannot_be_codes_of_text_categories_are_refused(stray):
    with pytest.raises(ww.InputError, match=f"'colour', holds numbers such as {stray},"):
        ww.predict(shop(), COLUMNS | {"colour": [0, 1, stray, 2, 3, stray]})


def test_codes_may_be_missing_as_pandas_or_the_model_marks_them():
    codes = COLUMNS | {"colour": [0, 3, -1, None, np.nan, 999]}
    names = COLUMNS | {"colour": ["red", "007", None, None, None, None]}
    assert ww.apply(shop(missing=999), codes).tolist() == ww.apply(shop(), names).tolist()


def named(*names):
    """It predicts the code."""
    trees = [among(0, [code], leaf(code), leaf()) for code in range(len(names))]
    return forest_of(*trees, feature_names=("tier",), categories={0: names})


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        (("1", "2", "3"), [1, 2, 3]),
        (("1", "2", "3+"), [1.0, 2.0]),
        (("007", "010", "n/k"), [7, 10]),
        (("no", "true"), [None, True]),
        ((10, 20, 30), ["10", "20.0"]),
        ((False, True), ["False", "True"]),
    ],
)
def test_a_name_is_known_as_a_number_and_as_text(names, cells):
    forest, records = named(*names), [{"tier": cell} for cell in cells]
    frame = pd.DataFrame(records)
    for rows in (records, frame, frame.astype("category"), pa.table(frame)):
        assert ww.predict(forest, rows).tolist() == list(range(len(cells)))
    assert ww.Predictor(forest, engine="numpy")(records[1]).tolist() == [1]


@pytest.mark.parametrize(("names", "cell"), [(("1", "2", "3"), 0), (("07", "7.0"), 7)])
def test_a_number_that_could_mean_two_things_is_refused(names, cell):
    with pytest.raises(ww.InputError, match=f"holds the number {cell}, .* as text"):
        ww.Predictor(named(*names), engine="numpy")({"tier": cell})


@pytest.mark.parametrize("grades", [CODES + 1, CODES * 10, CODES + 2020], ids=range(3))
def test_values_that_have_lost_their_dtype_are_not_taken_for_codes(grades, tmp_path):
    forest = forest_of(
        *(among(1, [code], leaf(code), leaf()) for code in range(4)),
        feature_names=("note", "grade"),
        frame_codes=True,
    )
    graded(grades).to_parquet(tmp_path / "rows.parquet")
    read = pd.read_parquet(tmp_path / "rows.parquet").astype(int)
    read.to_csv(tmp_path / "rows.csv")
    for rows in (read, tmp_path / "rows.csv", read.iloc[-1].to_dict()):
        with pytest.raises(ww.InputError, match=r"'grade', holds numbers from .* dtype"):
            ww.Predictor(forest, engine="numpy")(rows)
    assert ww.predict(forest, read.assign(grade=CODES)).tolist() == CODES.tolist()
    beyond_the_splits = np.minimum(np.arange(12), 4)
    assert ww.predict(forest, read.assign(grade=beyond_the_splits))[:4].tolist() == [0, 1, 2, 3]
