"""An offset for each row, against what each library does with one."""

import numpy as np
import pytest

import warpwood as ww
from tests.forests.loaders import zoo

pd = pytest.importorskip("pandas")

X, SCORE = zoo.training_rows(n_rows=120)
OFFSET = np.log(np.linspace(0.1, 3, len(X)))
CLAIMS = np.round(np.exp(SCORE / 4 + OFFSET))


@pytest.fixture(scope="module")
def insurer():
    model = pytest.importorskip("xgboost").XGBRegressor(
        n_estimators=3, objective="count:poisson", base_score=2, n_jobs=1
    )
    return model.fit(X, CLAIMS, base_margin=OFFSET)


def test_it_takes_the_place_of_xgboosts_base_score(insurer, engine, tmp_path):
    forest, expected = ww.load_forest(insurer), insurer.predict(X, base_margin=OFFSET)
    zoo.assert_close(ww.predict(forest, X, base_margin=OFFSET, engine=engine), expected)
    frame = pd.DataFrame(X, columns=list("abcde"))
    frame.insert(2, "exposure", OFFSET)  # the model has no names, so this must not count as one
    frame.to_csv(tmp_path / "rows.csv", index=False)
    for rows in (frame, tmp_path / "rows.csv", iter([frame[:50], frame[50:]])):
        zoo.assert_close(ww.predict(forest, rows, base_margin="exposure", engine=engine), expected)


def test_rows_on_the_gpu_take_offsets_from_either_side(insurer, cp):
    for offsets in (OFFSET, cp.asarray(OFFSET)):
        found = ww.predict(ww.load_forest(insurer), cp.asarray(X), base_margin=offsets)
        zoo.assert_close(found.get(), insurer.predict(X, base_margin=OFFSET))


def test_each_class_has_its_own():
    xgboost, offsets = pytest.importorskip("xgboost"), np.c_[OFFSET, -OFFSET, X[:, 4] % 1]
    model = xgboost.XGBClassifier(n_estimators=2, n_jobs=1).fit(X, np.digitize(SCORE, [-1, 1]))
    forest, expected = ww.load_forest(model), model.predict_proba(X, base_margin=offsets)
    frame = pd.DataFrame(np.c_[X, offsets], columns=list("abcdexyz"))
    zoo.assert_close(ww.predict(forest, X, base_margin=offsets.tolist()), expected)
    zoo.assert_close(ww.predict(forest, frame, base_margin=list("xyz")), expected)


def test_it_is_added_as_catboosts_baseline():
    catboost = pytest.importorskip("catboost")
    quiet = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    model = catboost.CatBoostRegressor(iterations=3, **quiet).fit(X, SCORE + 9)
    expected = model.predict(catboost.Pool(X, baseline=OFFSET))
    zoo.assert_close(ww.predict(ww.load_forest(model), X, base_margin=OFFSET), expected)


@pytest.mark.parametrize(
    ("base_margin", "message"),
    [
        (OFFSET[1:], r"shape \(119,\), but needs one number for each row"),
        (np.c_[OFFSET, OFFSET], r"shape \(120, 2\)"),
        (np.where(np.arange(120) == 7, np.nan, OFFSET), "missing in row 7"),
        (0.5, "base_margin"),
        ("exposure", "no column 'exposure'"),
    ],
    ids=range(5),
)
def test_a_wrong_one_is_refused(insurer, base_margin, message):
    with pytest.raises(ww.InputError, match=message):
        ww.predict(ww.load_forest(insurer), X, base_margin=base_margin)
