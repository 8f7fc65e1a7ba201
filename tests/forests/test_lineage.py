"""Each feature's inputs, against what changes when one input at a time is shuffled."""

import numpy as np
import pytest

import warpwood as ww
from warpwood.forests.lineage import sources_of

pd = pytest.importorskip("pandas")
pytest.importorskip("sklearn")

from sklearn import decomposition, feature_selection, impute, preprocessing  # noqa: E402
from sklearn.compose import make_column_transformer as by_columns  # noqa: E402
from sklearn.feature_extraction.text import TfidfVectorizer  # noqa: E402
from sklearn.frozen import FrozenEstimator  # noqa: E402
from sklearn.pipeline import make_pipeline, make_union  # noqa: E402
from sklearn.tree import DecisionTreeClassifier  # noqa: E402

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.lognormal(size=(200, 3)), columns=["a", "b", "a_b"]).assign(
    holes=np.where(rng.random(200) < 0.2, np.nan, rng.random(200)),
    empty=np.nan,
    town=rng.choice(list("pqrst"), 200, p=[0.4, 0.3, 0.2, 0.05, 0.05]),
    flag=rng.choice(["yes", "no"], 200),
    note=rng.choice(["late night", "early bird", "night owl"], 200),
)
Y = rng.integers(3, size=200)
NUMBERS, WORDS = ["a", "b", "a_b"], ["town", "flag"]
OneHot, Function = preprocessing.OneHotEncoder, preprocessing.FunctionTransformer


def on(columns, *steps):
    return by_columns((make_pipeline(*steps), columns))


STEPS = {
    "dropped and infrequent": on(WORDS, OneHot(drop="if_binary", min_frequency=25)),
    "own names": on(WORDS, OneHot(feature_name_combiner=lambda column, name: str(name))),
    "target encoder": on(WORDS, preprocessing.TargetEncoder()),
    "indicators": on(["empty", "b", "holes"], impute.SimpleImputer(add_indicator=True)),
    "products": on(NUMBERS, Function(np.log1p), "passthrough", preprocessing.PolynomialFeatures()),
    "splines": on(NUMBERS, preprocessing.SplineTransformer(), feature_selection.SelectKBest(k=5)),
    "bins": on(NUMBERS, preprocessing.KBinsDiscretizer(3)),
    "rows scaled": on(NUMBERS, preprocessing.Normalizer()),
    "union": on(NUMBERS, make_union(decomposition.PCA(2), "drop", "passthrough")),
    "frozen": on(NUMBERS, FrozenEstimator(preprocessing.RobustScaler().fit(X[NUMBERS]))),
    "nested": by_columns(
        (by_columns((decomposition.PCA(1), [0, -1]), remainder="passthrough"), NUMBERS[::-1]),
        (TfidfVectorizer(), "note"),
        (Function(lambda column: np.hstack([column, column**2])), ["b"]),
        (OneHot(), []),
        ("drop", [*WORDS, "empty"]),
        remainder=impute.SimpleImputer(),
    ),
    "frames between steps": make_pipeline(
        by_columns((OneHot(sparse_output=False), WORDS), ("passthrough", NUMBERS)),
        preprocessing.StandardScaler(),
        by_columns((decomposition.PCA(1), ["passthrough__b", "onehotencoder__town_q"])),
    ).set_output(transform="pandas"),
}


def load(step):
    model = make_pipeline(step, DecisionTreeClassifier(max_depth=1)).fit(X, Y)
    return model, ww.load_forest(model)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_a_feature_derives_from_the_inputs_that_change_it(step):
    model, forest = load(step)

    def features(rows):
        made = model[:-1].transform(rows)
        return made.toarray() if hasattr(made, "toarray") else np.asarray(made)

    usual = features(X)
    others = {column: np.roll(X[column], 1) for column in X} | {"empty": 1.0}
    changed = [~np.isclose(features(X.assign(**{c: others[c]})), usual).all(axis=0) for c in X]
    assert sources_of(forest) == tuple(tuple(np.flatnonzero(c)) for c in np.transpose(changed))
    assert forest.input_names == tuple(X)


class Centred(preprocessing.StandardScaler):
    def transform(self, X):
        return X - np.mean(X, axis=1).to_numpy()[:, None]


def shares(table):
    return table / np.sum(table, axis=1).to_numpy()[:, None]


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (Centred(), "Centred"),
        (Function(shares, feature_names_out="one-to-one"), r"FunctionTransformer\(shares\)"),
    ],
)
def test_a_step_that_may_do_anything_is_refused_by_name_but_still_predicts(step, name):
    model, forest = load(on(NUMBERS, step))
    with pytest.raises(ww.InputError, match=f"the Pipeline's {name} makes"):
        sources_of(forest)
    assert np.array_equal(ww.predict(forest, X), model.predict_proba(X))


def test_without_a_pipeline_each_feature_is_an_input():
    forest = ww.load_forest(DecisionTreeClassifier(max_depth=1).fit(X[NUMBERS], Y))
    assert (forest.input_names, sources_of(forest)) == (tuple(NUMBERS), ((0,), (1,), (2,)))
