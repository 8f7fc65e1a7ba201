"""A predictor answers as `predict` and the model's own library do, and has nothing left to load."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import warpwood as ww
from tests.forests.handmade import chain, forest_of, hurtful_rows, leaf, random_forest, split
from tests.forests.rows.shop import COLUMNS, ROWS, shop
from tests.forests.traversal.checks import walked
from tests.workload import output_of, python
from warpwood.forests import predictor

RECORDS = [dict(zip(COLUMNS, cells, strict=True)) for cells in zip(*COLUMNS.values(), strict=True)]
FORESTS = {
    "sets": lambda: random_forest(1, n_trees=19),
    "plain": lambda: random_forest(2, n_trees=8, plain=True),
    "classes": lambda: random_forest(3, n_trees=9, n_outputs=3),
    "vector leaves": lambda: random_forest(4, n_outputs=3, vector=True),
    "a mark for missing": lambda: random_forest(5, missing=1.0),
    "a chain": lambda: chain(70),
}


@pytest.fixture(params=["numpy", "numba"])
def host_engine(request):
    pytest.importorskip(request.param)
    return request.param


@pytest.fixture
def short_way_only(monkeypatch):
    monkeypatch.setattr(predictor, "predict", mock.Mock(side_effect=AssertionError("the long way")))


@pytest.mark.usefixtures("short_way_only")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", FORESTS)
def test_few_rows_match_a_naive_walk_to_the_bit(host_engine, kind, dtype):
    forest = FORESTS[kind]()
    rows = hurtful_rows(forest, 96, dtype=dtype)
    p, margins = ww.Predictor(forest, raw=True, engine=host_engine), walked(forest, rows)[2]
    assert_array_equal(np.concatenate([p(row) for row in rows]), margins, strict=True)
    parts = np.split(np.asfortranarray(rows), 3)
    assert_array_equal(np.concatenate([p(part) for part in parts]), margins, strict=True)


def test_all_that_predict_takes(engine):
    forest = shop()
    p, expected = ww.Predictor(forest, engine=engine), walked(forest, ROWS)[2]
    assert (p.engine, p.forest) == (engine, forest)
    for given in (ROWS, ROWS.tolist(), COLUMNS, sparse.csr_array(ROWS), iter([ROWS]), RECORDS):
        assert_array_equal(p(given), expected, strict=True)
    assert_array_equal(p(np.tile(ROWS, (9, 1))), np.tile(expected, 9))
    assert_array_equal(p(RECORDS * 9), np.tile(expected, 9))
    assert_array_equal(p([None, 1, 3, 1]), expected[2:3], strict=True)
    assert p([]).shape == p(ROWS[:0]).shape == (0,)


def test_auto_keeps_host_rows_on_the_cpu_and_device_rows_on_the_gpu(cp, launched, monkeypatch):
    monkeypatch.delenv("WARPWOOD_ENGINE", raising=False)
    p = ww.Predictor(shop())
    expected = p(ROWS)
    assert not launched()
    assert_array_equal(p(cp.asarray(ROWS)).get(), expected)


@pytest.mark.usefixtures("short_way_only")
def test_records_are_matched_by_name_and_may_hold_more():
    p, expected = ww.Predictor(shop(underscored_names=True)), walked(shop(), ROWS)[2]
    records = [dict(reversed(r.items())) if i % 2 else r for i, r in enumerate(RECORDS)]
    records[0] = {"tags": ["a"], **records[0], "unread": "anything"}
    records[3] = records[3] | {"colour": np.nan, "size": np.int16(20)}
    assert_array_equal(p(records), expected)
    assert_array_equal(np.concatenate([p(record) for record in records]), expected)


def test_an_unseen_category_is_missing_with_a_warning():
    p = ww.Predictor(shop())
    with pytest.warns(RuntimeWarning, match="1 row holds a category.*'mauve'"):
        found = p(RECORDS[4] | {"colour": "mauve"})
    assert_array_equal(found, p(RECORDS[4] | {"colour": None}))


def test_a_model_without_names_warns_once_that_order_decides():
    p = ww.Predictor(forest_of(split(1, 0, leaf(3), leaf(4))))
    with pytest.warns(RuntimeWarning, match="order of its keys") as caught:
        found = [p({"a": 0, "b": b})[0] for b in (-1, 1)]
    assert (found, len(caught)) == ([3, 4], 1)


@pytest.fixture(scope="module")
def orders():
    pandas, rng = pytest.importorskip("pandas"), np.random.default_rng(0)
    frame = pandas.DataFrame(
        {
            "unit price": np.where(rng.random(400) < 0.1, np.nan, rng.normal(size=400)),
            "town": pandas.Categorical(rng.choice(["Oslo", "Riga", "Bern", None], 400)),
            "floor": pandas.Categorical(rng.choice([10, 20, 30], 400)),
            "paid": rng.random(400) < 0.5,
        }
    )
    score = (
        frame["unit price"].fillna(2) + (frame.town == "Riga") + (frame.floor == 20) + frame.paid
    )
    return frame, (score > 1).to_numpy()


def lightgbm_model():
    return pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=9, verbose=-1)


def xgboost_model():
    return pytest.importorskip("xgboost").XGBClassifier(n_estimators=9, enable_categorical=True)


def histogram_model():
    return pytest.importorskip("sklearn.ensemble").HistGradientBoostingClassifier(max_iter=9)


def pipeline_model():
    model = histogram_model()
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    encoder = OneHotEncoder(sparse_output=False)
    steps = make_column_transformer((encoder, ["town", "floor"]), ("passthrough", ["unit price"]))
    return make_pipeline(steps, model)


@pytest.mark.parametrize("make", [lightgbm_model, xgboost_model, histogram_model, pipeline_model])
def test_records_get_the_librarys_own_probabilities(orders, make, request):
    frame, label = orders
    model = make().fit(frame, label)
    forest, frame = ww.load_forest(model), frame[:30]
    p, expected = ww.Predictor(forest), ww.predict(forest, frame)
    if make is not pipeline_model:
        request.getfixturevalue("short_way_only")
    records = frame.to_dict("records")
    assert_array_equal(p(records), expected, strict=True)
    assert_array_equal(p(frame.iloc[3]), expected[3:4], strict=True)
    singly = np.concatenate([p(record) for record in records])
    assert_allclose(singly.reshape(30, -1)[:, -1], model.predict_proba(frame)[:, 1], atol=1e-6)


def test_names_that_xgboost_stores_damaged(orders):
    frame, label = orders
    frame = frame.assign(town=frame.town.cat.rename_categories({"Bern": "Åre"}))
    model = xgboost_model().fit(frame, label)
    found = ww.Predictor(ww.load_forest(model))(frame.to_dict("records"))
    assert_allclose(found, model.predict_proba(frame)[:, 1], atol=1e-6)


def test_intervals_as_categories_on_the_short_way_and_the_long(orders):
    frame, label = orders
    frame = frame.assign(
        **{"unit price": pytest.importorskip("pandas").cut(frame["unit price"], 4)}
    )
    model = histogram_model().fit(frame, label)
    p, records = ww.Predictor(ww.load_forest(model)), frame.to_dict("records")
    assert_allclose(p(records), model.predict_proba(frame))
    with pytest.warns(RuntimeWarning, match="never seen"):
        found = p([*records, records[0] | {"town": "Nice"}])
    assert_allclose(found[:-1], model.predict_proba(frame))


def test_threads_share_a_predictor_and_it_pickles():
    forest = random_forest(1)
    p, rows = pickle.loads(pickle.dumps(ww.Predictor(forest, raw=True))), hurtful_rows(forest, 200)
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(np.concatenate(list(pool.map(p, rows))), walked(forest, rows)[2])


NO_STALL = """
import sys, warnings
import numpy as np, scipy.sparse
import warpwood as ww
from tests.forests.rows.shop import COLUMNS, ROWS, shop
from warpwood.runtime.kernel_cache import KernelCache

p = ww.Predictor(shop())
before, KernelCache.load_overload = set(sys.modules), None
record = {name: cells[0] for name, cells in COLUMNS.items()}
many, frozen = np.tile(ROWS, (20_000, 1)), np.broadcast_to(ROWS[0], (2, 4))
warnings.simplefilter("ignore")
for rows in (
    *(ROWS[0], ROWS[::2], frozen, np.ones((1, 4), int), many, many.astype("f4", order="F")),
    *(record, [record] * 99, record | {"colour": "mauve"}, COLUMNS, scipy.sparse.csr_array(ROWS)),
):
    p(rows)
print(sorted(set(sys.modules) - before))
"""


def test_no_call_imports_loads_or_compiles_anything():
    pytest.importorskip("numba")
    assert output_of(python("-c", NO_STALL)) == "[]\n"
