"""Small models of every supported kind, each with its own library's answers as the oracle."""

import copy
import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse

MAKERS = {}


@dataclass
class Case:
    model: object
    leaf_ids: Callable
    predictions: Callable
    margins: Callable | None = None
    #: What the library accepts in its rows.
    nan: bool = True
    infinite: bool = True
    sparse: bool = True


@functools.cache
def case(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return MAKERS[name]()


def training_rows(*, nan=True, n_rows=400):
    """Two continuous columns, one of many zeros, two of categories; and a score to learn."""
    rng = np.random.default_rng(5)
    columns = [
        rng.normal(size=n_rows),
        rng.integers(0, 6, n_rows),
        rng.normal(size=n_rows) * (rng.random(n_rows) < 0.5),
        rng.choice([0, 1, 2, 31, 32, 33, 64, 100], n_rows),
        rng.lognormal(size=n_rows) * 1e3,
    ]
    X = np.stack(columns, axis=1)
    score = X[:, 0] + 2 * (X[:, 1] % 2) + 2 * np.sign(X[:, 2]) + X[:, 3] % 3 + np.log(X[:, 4])
    if nan:  # the last column never is, which changes LightGBM's and scikit-learn's rules
        holes = rng.random((n_rows, 4)) < 0.1
        X[:, :4][holes] = np.nan
        score += 3 * holes[:, 0] - 3 * holes[:, 3]
    return X, score - score.mean()


TARGETS = {
    "real": lambda score: score,
    "positive": lambda score: np.exp(score / 4),
    "binary": lambda score: (score > 1).astype(int),
    "classes": lambda score: np.digitize(score, [-1, 2]),
    "two reals": lambda score: np.c_[score, np.abs(score)],
    "two labels": lambda score: np.c_[score > 1, np.abs(score) > 2].astype(int),
}
CATEGORICAL = [1, 3]


def _register(library, make, table):
    for name, options in table.items():
        MAKERS[f"{library} {name}"] = functools.partial(make, **options)


def xgboost_case(booster, *, n_rounds=0, missing=np.nan, model=None):
    import xgboost

    def run(X, **options):
        rows = xgboost.DMatrix(X, missing=missing, enable_categorical=True)
        return booster.predict(rows, iteration_range=(0, n_rounds), **options)

    return Case(
        model or booster,
        lambda X: run(X, pred_leaf=True).reshape(X.shape[0], -1),
        run,
        lambda X: run(X, output_margin=True),
        infinite=False,
    )


def _xgboost(target="real", categorical=False, rounds=3, since=None, **parameters):
    xgboost = pytest.importorskip("xgboost", since)
    X, score = training_rows()
    types = ["c" if categorical and j in CATEGORICAL else "q" for j in range(X.shape[1])]
    y = TARGETS[target](score)
    rows = xgboost.DMatrix(X, y, feature_types=types, enable_categorical=True)
    if parameters.get("objective") == "survival:aft":
        rows.set_info(label_lower_bound=y, label_upper_bound=y)
    return xgboost_case(xgboost.train({"max_depth": 4, "nthread": 1} | parameters, rows, rounds))


_EXPECTILES = {
    "objective": "reg:expectileerror",
    "expectile_alpha": [0.2, 0.5, 0.8],
    "since": "3.3",
}
_register(
    "xgboost",
    _xgboost,
    {
        "regression": {},
        "categories": {"categorical": True, "max_cat_to_onehot": 1},
        "one-hot categories": {"categorical": True, "max_cat_to_onehot": 200},
        "pruned": {"tree_method": "exact", "gamma": 40, "max_depth": 6},
        "dart": {"booster": "dart", "rate_drop": 0.5, "one_drop": 1, "rounds": 5},
        "parallel trees": {"target": "classes", "objective": "multi:softprob", "num_class": 3}
        | {"num_parallel_tree": 2, "subsample": 0.7, "rounds": 2},
        "class numbers": {"target": "classes", "objective": "multi:softmax", "num_class": 3},
        "two targets": {"target": "two labels", "objective": "binary:logistic"},
        "vector leaves": {"target": "two reals", "multi_strategy": "multi_output_tree"},
        "vector classes": {"target": "classes", "objective": "multi:softprob", "num_class": 3}
        | {"multi_strategy": "multi_output_tree"},
        "quantiles": {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]},
        "crossing quantiles": {"objective": "reg:quantileerror", "eta": 1}
        | {"quantile_alpha": [0.45, 0.5, 0.55]},
        "expectile": _EXPECTILES | {"expectile_alpha": 0.3},
        "expectiles": _EXPECTILES,
        "expectiles from one base": _EXPECTILES | {"base_score": 0.7},
        "sure base": {"target": "binary", "objective": "binary:logistic", "base_score": 0.9999999},
        **{
            objective: {"objective": objective, "target": target, "rounds": 2, "max_depth": 2}
            for target, objectives in {
                "real": "reg:absoluteerror reg:pseudohubererror",
                "binary": "binary:logistic binary:logitraw binary:hinge reg:logistic "
                "rank:pairwise rank:ndcg rank:map",
                "positive": "count:poisson reg:gamma reg:tweedie reg:squaredlogerror "
                "survival:cox survival:aft",
            }.items()
            for objective in objectives.split()
        },
    },
)


def _xgboost_estimator():
    xgboost = pytest.importorskip("xgboost")
    X, score = training_rows()
    X[np.isnan(X)] = -999.9
    options = {"learning_rate": 1, "early_stopping_rounds": 2, "missing": -999.9, "n_jobs": 1}
    model = xgboost.XGBRegressor(max_depth=4, **options)
    model.fit(X[:300], score[:300], eval_set=[(X[300:], score[300:])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    margins = functools.partial(model.predict, output_margin=True)
    return Case(model, model.apply, model.predict, margins, infinite=False)


MAKERS["xgboost early stopping and missing="] = _xgboost_estimator


def lightgbm_case(model):
    booster = getattr(model, "booster_", model)
    leaf_ids = functools.partial(booster.predict, pred_leaf=True)
    return Case(
        model, leaf_ids, booster.predict, functools.partial(booster.predict, raw_score=True)
    )


def _lightgbm(target="real", categorical=False, nan=True, rounds=3, **parameters):
    lightgbm = pytest.importorskip("lightgbm")
    X, score = training_rows(nan=nan)
    features = CATEGORICAL if categorical else []
    rows = lightgbm.Dataset(X, TARGETS[target](score), categorical_feature=features, group=[400])
    usual = {"num_leaves": 12, "min_data_in_leaf": 5, "min_data_per_group": 5, "cat_smooth": 1}
    quiet = {"verbose": -1, "num_threads": 1}
    return lightgbm_case(lightgbm.train(usual | quiet | parameters, rows, rounds))


def _squared_error(predictions, rows):
    return predictions - rows.get_label(), np.ones(len(predictions))


_BAGGED = {"boosting": "rf", "bagging_fraction": 0.6, "bagging_freq": 1}
_register(
    "lightgbm",
    _lightgbm,
    {
        "regression": {},
        "trained without NaN": {"nan": False},
        "zero as missing": {"zero_as_missing": True},
        "categories": {"categorical": True},
        "categories without NaN": {"categorical": True, "nan": False},
        "categories and zero as missing": {"categorical": True, "zero_as_missing": True},
        "dart": {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0, "rounds": 5},
        "random forest": _BAGGED,
        "random forest of classes": _BAGGED
        | {"target": "classes", "objective": "multiclass", "num_class": 3},
        "one against all": {"target": "classes", "objective": "multiclassova", "num_class": 3}
        | {"sigmoid": 0.7},
        "steep sigmoid": {"target": "binary", "objective": "binary", "sigmoid": 2.5},
        "square root": {"reg_sqrt": True},
        "one leaf": {"min_data_in_leaf": 1000},
        "custom objective": {"objective": _squared_error},
        **{
            objective: {"objective": objective, "target": target, "rounds": 2, "num_leaves": 4}
            for target, objectives in {
                "real": "regression_l1 huber fair quantile mape",
                "binary": "cross_entropy cross_entropy_lambda lambdarank rank_xendcg",
                "positive": "poisson gamma tweedie",
            }.items()
            for objective in objectives.split()
        },
    },
)


def _lightgbm_estimator():
    lightgbm = pytest.importorskip("lightgbm")
    X, score = training_rows()
    model = lightgbm.LGBMRegressor(learning_rate=1, num_leaves=8, verbose=-1, n_jobs=1)
    stop = lightgbm.early_stopping(2, verbose=False)
    model.fit(X[:300], score[:300], eval_set=[(X[300:], score[300:])], callbacks=[stop])
    return lightgbm_case(model)


MAKERS["lightgbm early stopping"] = _lightgbm_estimator


def _classic_leaf_ids(model, X):
    if not hasattr(model, "estimators_features_"):
        return model.apply(X).reshape(X.shape[0], -1)
    pairs = zip(model.estimators_, model.estimators_features_, strict=True)
    return np.stack([tree.apply(X[:, features]) for tree, features in pairs], axis=1)


def _histogram_leaf_ids(model, X):
    """HistGradientBoosting has no `apply`, so let each tree predict its nodes' own numbers."""
    known, places = model._bin_mapper.make_known_categories_bitsets()
    encoded = model._preprocess_X(X, reset=False)
    leaves = []
    for tree in copy.deepcopy([tree for iteration in model._predictors for tree in iteration]):
        tree.nodes["value"] = np.arange(len(tree.nodes))
        leaves.append(tree.predict(encoded, known, places, 1))
    return np.stack(leaves, axis=1)


def _sklearn_predictions(model, X):
    method = next(m for m in ("score_samples", "predict_proba", "predict") if hasattr(model, m))
    answer = getattr(model, method)(X)
    return np.stack(answer, axis=1) if isinstance(answer, list) else answer


def sklearn_case(model):
    name = type(model).__name__
    histogram = name.startswith("Hist")
    tree = np.ravel(getattr(model, "estimators_", [model]))[0]
    return Case(
        model,
        functools.partial(_histogram_leaf_ids if histogram else _classic_leaf_ids, model),
        functools.partial(_sklearn_predictions, model),
        model.decision_function if name.endswith("BoostingClassifier") else None,
        nan=not name.startswith("GradientBoosting"),
        infinite=histogram and model.is_categorical_ is None,
        sparse=not histogram and getattr(tree, "is_categorical_", None) is None,
    )


def _sklearn(kind, target="real", nan=True, recode=None, since=None, bagged=False, **parameters):
    pytest.importorskip("sklearn", since)
    from sklearn import ensemble, tree

    X, score = training_rows(nan=nan and not kind.startswith("GradientBoosting"))
    if recode:
        X[:, CATEGORICAL] = recode(X[:, CATEGORICAL])
    model = (getattr(tree, kind, None) or getattr(ensemble, kind))(random_state=0)
    small = {"n_estimators": 3, "max_iter": 3, "max_depth": 5, "min_samples_leaf": 3}
    small = {name: value for name, value in small.items() if name in model.get_params()}
    model.set_params(**small | parameters)
    if bagged:  # each tree gets the columns in another order, so all of them are categorical
        X, model = (
            X[:, CATEGORICAL],
            ensemble.BaggingRegressor(model, 4, bootstrap_features=True, random_state=0),
        )
    return sklearn_case(model.fit(X, TARGETS[target](score)))


_HISTOGRAM = {"kind": "HistGradientBoostingRegressor"}
_SETS = {"categorical_features": CATEGORICAL, "since": "1.10"}
_register(
    "sklearn",
    _sklearn,
    {
        "tree": {"kind": "DecisionTreeRegressor"},
        "tree without NaN": {"kind": "DecisionTreeClassifier", "target": "classes", "nan": False},
        "best-first tree": {"kind": "DecisionTreeRegressor", "max_leaf_nodes": 12},
        "one leaf": {"kind": "DecisionTreeRegressor", "min_samples_leaf": 400},
        "extra tree": {"kind": "ExtraTreeClassifier", "target": "binary"},
        "forest": {"kind": "RandomForestClassifier", "target": "classes"},
        "forest of two targets": {"kind": "RandomForestRegressor", "target": "two reals"},
        "forest of two labels": {"kind": "RandomForestClassifier", "target": "two labels"},
        "extra trees": {"kind": "ExtraTreesRegressor"},
        "tree categories": _SETS | {"kind": "DecisionTreeRegressor"},
        "pruned tree categories": _SETS
        | {"kind": "DecisionTreeClassifier", "target": "binary", "nan": False, "ccp_alpha": 0.005},
        "forest categories": _SETS
        | {"kind": "RandomForestRegressor", "recode": lambda codes: (codes - 2) ** 7 / 4},
        "hashed categories": _SETS | {"kind": "ExtraTreesRegressor"},
        "bagged categories": _SETS
        | {"kind": "DecisionTreeRegressor", "bagged": True, "categorical_features": [0, 1]},
        "bagging": {"kind": "BaggingRegressor", "max_samples": 40, "bootstrap_features": True},
        "bagged classes": {"kind": "BaggingClassifier", "target": "classes", "max_samples": 30}
        | {"max_features": 3},
        "isolation": {"kind": "IsolationForest", "max_samples": 32},
        "isolation on some features": {"kind": "IsolationForest", "max_features": 2},
        "isolation of one sample": {"kind": "IsolationForest", "max_samples": 1},
        "boosting": {"kind": "GradientBoostingRegressor", "loss": "huber"},
        "boosting from zero": {"kind": "GradientBoostingRegressor", "init": "zero"},
        "boosted binary": {"kind": "GradientBoostingClassifier", "target": "binary"},
        "boosted exponential": {"kind": "GradientBoostingClassifier", "target": "binary"}
        | {"loss": "exponential"},
        "boosted classes": {"kind": "GradientBoostingClassifier", "target": "classes"},
        "histogram": _HISTOGRAM,
        "histogram poisson": _HISTOGRAM | {"loss": "poisson", "target": "positive", "nan": False},
        "histogram categories": _HISTOGRAM | {"categorical_features": CATEGORICAL},
        "histogram odd categories": _HISTOGRAM
        | {"categorical_features": CATEGORICAL, "recode": lambda codes: (codes - 2) ** 7 / 4},
        "histogram early stopping": _HISTOGRAM
        | {"early_stopping": True, "n_iter_no_change": 1, "learning_rate": 1, "max_iter": 50},
        "histogram binary": {"kind": "HistGradientBoostingClassifier", "target": "binary"},
        "histogram classes": {"kind": "HistGradientBoostingClassifier", "target": "classes"}
        | {"categorical_features": [3]},
    },
)


def treelite_case(model):
    from treelite import gtil

    def run(X, **options):
        answer = gtil.predict(model, X, nthread=1, **options)
        return answer.reshape(X.shape[0], *(size for size in answer.shape[1:] if size > 1))

    leaf_ids = functools.partial(gtil.predict_leaf, model, nthread=1)
    return Case(model, leaf_ids, run, functools.partial(run, pred_margin=True))


_OPERATORS = ["<", "<=", ">", ">=", "==", "in"]


def _treelite(
    dtype="float64",
    postprocessor="identity",
    shape=(1, 1),
    leaf=(1, 1),
    averaged=False,
    **constants,
):
    """Six random trees that between them have every comparison, at odd thresholds too."""
    pytest.importorskip("treelite")
    from treelite import model_builder as api

    rng = np.random.default_rng(8)
    n_targets, n_classes = shape
    target, klass = (
        [-1 if n > 1 else t % size for t in range(6)] for n, size in zip(leaf, shape, strict=True)
    )
    task = "kMultiClf" if n_classes > 1 else "kRegressor"
    builder = api.ModelBuilder(
        threshold_type=dtype,
        leaf_output_type=dtype,
        metadata=api.Metadata(3, task, averaged, n_targets, [n_classes] * n_targets, leaf),
        tree_annotation=api.TreeAnnotation(6, target, klass),
        postprocessor=api.PostProcessorFunc(postprocessor, **constants),
        base_scores=rng.normal(size=n_targets * n_classes).tolist(),
    )
    for t in range(6):
        builder.start_tree()
        for node in range(15):
            builder.start_node(node)
            if node < 7:
                # Each operator meets -inf and inf, at nodes that have no splits below them.
                threshold = {3: -np.inf, 6: np.inf}.get(node, rng.choice([0, 0.671, 1, -2.5]))
                _treelite_split(builder, rng, node, _OPERATORS[(t + node) % 6], threshold)
            else:
                values = rng.normal(size=leaf[0] * leaf[1]).tolist()
                builder.leaf(values if len(values) > 1 else values[0])
            builder.end_node()
        builder.end_tree()
    return treelite_case(builder.commit())


def _treelite_split(builder, rng, node, operator, threshold):
    feature, default_left = (node + 1).bit_length() - 1, bool(rng.integers(2))
    sides = {"left_child_key": 2 * node + 1, "right_child_key": 2 * node + 2}
    if operator == "in":
        listed = rng.choice([0, 0, 1, 2, 40, 70_000], 4).tolist()
        on_right = {"category_list_right_child": bool(rng.integers(2))}
        builder.categorical_test(
            feature, default_left=default_left, category_list=listed, **on_right, **sides
        )
    else:
        builder.numerical_test(
            feature, float(threshold), default_left=default_left, opname=operator, **sides
        )


_register(
    "treelite",
    _treelite,
    {
        "operators": {},
        "float32 operators": {"dtype": "float32"},
        "averaged classes": {"shape": (1, 4), "averaged": True, "postprocessor": "softmax"},
        "class vectors": {"shape": (1, 3), "leaf": (1, 3), "postprocessor": "identity_multiclass"},
        "target vectors": {"shape": (2, 3), "leaf": (2, 1), "averaged": True},
        "matrix leaves": {"shape": (2, 3), "leaf": (2, 3), "postprocessor": "softmax"},
        "one against all": {"shape": (1, 3), "postprocessor": "multiclass_ova", "sigmoid_alpha": 2},
        "sigmoid": {"postprocessor": "sigmoid", "sigmoid_alpha": 0.5},
        "ratio": {"postprocessor": "exponential_standard_ratio", "ratio_c": 3},
        **{
            name: {"postprocessor": name}
            for name in ("signed_square", "hinge", "exponential", "logarithm_one_plus_exp")
        },
    },
)


def _imported(source):
    treelite = pytest.importorskip("treelite")
    importers = {
        "xgboost": treelite.frontend.from_xgboost,
        "lightgbm": treelite.frontend.from_lightgbm,
        "sklearn": pytest.importorskip("treelite.sklearn").import_model,
    }
    return treelite_case(importers[source.split()[0]](case(source).model))


_SOURCES = ["xgboost pruned", "lightgbm categories", "sklearn forest", "sklearn isolation"]
_register("treelite from", _imported, {source: {"source": source} for source in _SOURCES})


def with_holes(X, seed=0):
    """`X` as CSR with a third of its entries absent. Its zeros stay stored."""
    rows, features = np.nonzero(np.random.default_rng(seed).random(X.shape) > 1 / 3)
    places = rows.astype(np.int32), features.astype(np.int32)
    return sparse.csr_matrix((X[rows, features], places), shape=X.shape)


def assert_close(ours, theirs):
    """Within 1e-5 of the size of the model's outputs."""
    assert ours.shape == theirs.shape
    size = np.abs(theirs).max()
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 * size, equal_nan=False)
