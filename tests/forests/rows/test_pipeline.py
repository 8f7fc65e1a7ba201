"""A Pipeline's transforms run on each batch, whatever form the rows have."""

import numpy as np
import pytest
from scipy import sparse

import warpwood as ww
from warpwood.forests.rows import columns

pytest.importorskip("sklearn")
pd = pytest.importorskip("pandas")


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(columns, "BATCH_BYTES", 4000)


def fitted(X, *steps):
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.pipeline import make_pipeline

    model = make_pipeline(*steps, RandomForestRegressor(3, random_state=0))
    model.fit(X, np.random.default_rng(1).normal(size=X.shape[0]))
    return ww.load_forest(model), model[-1].apply(model[:-1].transform(X))


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_named_columns_with_text(tmp_path, output):
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=200), "city": rng.choice(["a", "b", "c"], 200)})
    frame.loc[::7, "city"] = np.nan
    steps = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["city"]), (StandardScaler(), ["x"])
    )
    forest, expected = fitted(frame, steps.set_output(transform=output))
    shuffled = frame[["city", "x"]].assign(extra=1)
    shuffled.to_csv(tmp_path / "rows.csv", index=False, na_rep="NA")
    shuffled.to_parquet(tmp_path / "rows.parquet")
    for given in (shuffled, tmp_path / "rows.csv", tmp_path / "rows.parquet"):
        np.testing.assert_array_equal(ww.apply(forest, given), expected)
    with pytest.raises(ww.InputError, match="no column 'city'"):
        ww.apply(forest, frame[["x"]])


@pytest.fixture
def scaled():
    from sklearn.preprocessing import MaxAbsScaler

    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 5)).round(3) * (rng.random((200, 5)) < 0.6)
    steps = MaxAbsScaler()
    forest, expected = fitted(rows, steps)
    steps.copy = False
    return rows, forest, expected


def test_unnamed_columns(tmp_path, scaled):
    from sklearn.datasets import dump_svmlight_file

    rows, forest, expected = scaled
    np.save(tmp_path / "rows.npy", rows)
    np.savetxt(tmp_path / "rows.csv", rows, delimiter=",")
    dump_svmlight_file(rows, np.zeros(200), str(tmp_path / "rows.svm"))
    forms = [rows, sparse.csr_array(rows), sparse.csc_array(rows), pd.DataFrame(rows)]
    for given in [*forms, *forms, *tmp_path.iterdir()]:  # twice: scaling in place would show
        np.testing.assert_array_equal(ww.apply(forest, given), expected)
    assert ww.apply(forest, rows[:0]).shape == (0, 3)
    with pytest.raises(ww.InputError, match="4 columns, but the model takes 5"):
        ww.apply(forest, rows[:, :4])


def test_device_rows_come_back_on_the_device(cp, scaled):
    rows, forest, expected = scaled
    np.testing.assert_array_equal(ww.apply(forest, cp.asarray(rows)).get(), expected)
    assert ww.apply(forest, cp.asarray(rows[:0])).get().shape == (0, 3)
