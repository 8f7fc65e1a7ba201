"""XGBoost's models, from the document that its JSON and UBJSON files hold.

A row goes left if float32(x) < threshold, and right if its category is in the set.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.cut_names import CutNames
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import CategoryNames, Inputs
from warpwood.forests.loaders import ubjson, xgboost_trees
from warpwood.forests.loaders.document import Section, as_float32
from warpwood.forests.loaders.objects import is_a
from warpwood.forests.outputs import MAX_OUTPUTS, Outputs

DUMP_REFUSAL = (
    "it is not a saved model. A file from XGBoost's dump_model lacks the base score and the "
    "objective; write one with save_model('model.json')"
)
_LINKS = {
    "binary:hinge": "step",
    "binary:logistic": "sigmoid",
    "binary:logitraw": "identity",
    "count:poisson": "exp",
    "multi:softmax": "argmax",
    "multi:softprob": "softmax",
    "rank:map": "identity",
    "rank:ndcg": "identity",
    "rank:pairwise": "identity",
    "reg:absoluteerror": "identity",
    "reg:gamma": "exp",
    "reg:linear": "identity",
    "reg:logistic": "sigmoid",
    "reg:pseudohubererror": "identity",
    "reg:quantileerror": "identity",
    "reg:squarederror": "identity",
    "reg:squaredlogerror": "identity",
    "reg:tweedie": "exp",
    "survival:aft": "exp",
    "survival:cox": "exp",
}
_LEAST_PROBABILITY = np.float32(1e-6)


def from_object(model: Any) -> Forest:
    """An estimator honours `best_iteration` and `missing=`. A Booster, like a file, does not."""
    if not is_a(model, "xgboost", "XGBModel"):
        return from_document(_document_of(model))
    if not model.__sklearn_is_fitted__():
        raise InputError(f"this {type(model).__name__} is not fitted; call its fit method first")
    best = getattr(model, "best_iteration", None)
    document = _document_of(model.get_booster())
    return from_document(document, None if best is None else best + 1, model.missing)


def _document_of(booster: Any) -> Any:
    try:
        return ubjson.parse(bytes(booster.save_raw("ubj")))
    except ValueError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"this Booster cannot be saved; is it trained? {reason}") from error


def from_document(
    document: Any, n_rounds: int | None = None, missing: float | None = None
) -> Forest:
    root = _root(document)
    learner = root.section("learner")
    booster = learner.section("gradient_booster")
    booster_name = booster.get("name", str)
    if booster_name not in ("gbtree", "dart"):
        raise InputError(f"XGBoost's {booster_name!r} booster is not supported, only trees")
    model = (booster.section("gbtree") if "gbtree" in booster else booster).section("model")
    parameters = model.section("gbtree_model_param")
    outputs = _outputs(learner, base_is_margin=root.integers("version")[:1].tolist() == [0])

    trees, tree_output = _trees(model), model.integers("tree_info")
    weighing = model if "weight_drop" in model else booster  # XGBoost 3.4 has it in the model
    dart = booster_name == "dart" or "weight_drop" in weighing
    weights = as_float32(weighing.floats("weight_drop")) if dart else np.ones(len(trees))
    for name, array in (("trees", trees), ("tree_info", tree_output), ("weight_drop", weights)):
        arrays.check_length(array, name, parameters.count("num_trees"), "tree")
    kept = slice(None if n_rounds is None else _trees_in(n_rounds, model, len(outputs)))
    nodes, tree_offsets = xgboost_trees.read(trees[kept], weights[kept], len(outputs))
    if len(trees) * nodes.value.shape[1] < len(outputs):
        raise InputError(f"it states {len(outputs):,} outputs, but has only {len(trees):,} trees")
    return Forest(
        nodes=nodes,
        tree_offsets=tree_offsets,
        tree_output=tree_output[kept],
        inputs=replace(_inputs(learner, model), missing=missing),
        outputs=outputs,
        library="xgboost",
    )


def _root(document: Any) -> Section:
    if not isinstance(document, dict):
        raise InputError(DUMP_REFUSAL)
    if "tree_info" in document:
        raise InputError("LightGBM's JSON dump is not supported; use save_model('model.txt')")
    if "oblivious_trees" in document:
        raise InputError("CatBoost models are not supported")
    if "threshold_type" in document:
        raise InputError("Treelite's JSON dump is not supported; use model.serialize(path)")
    root = Section(document)
    return root.section("Model") if "Model" in root else root  # a training checkpoint


def _trees(model: Section) -> list[Section]:
    """In the order of their ids, which is the order that tree_info and XGBoost go by."""
    listed = model.sections("trees")
    by_id = {tree.count("id", default=t): tree for t, tree in enumerate(listed)}
    if by_id.keys() != set(range(len(listed))):
        raise InputError("its trees' ids must be 0, 1, 2, ..., each once")
    return [by_id[t] for t in range(len(listed))]


def _trees_in(n_rounds: int, model: Section, n_outputs: int) -> int:
    if "iteration_indptr" in model:
        return int(model.integers("iteration_indptr")[: n_rounds + 1][-1])
    parallel = model.section("gbtree_model_param").count("num_parallel_tree", default=1)
    return n_rounds * n_outputs * parallel


def _outputs(learner: Section, *, base_is_margin: bool) -> Outputs:
    objective = learner.section("objective").get("name", str)
    if objective not in _LINKS:
        raise InputError(f"XGBoost's objective {objective!r} is not supported")
    link = _LINKS[objective]
    parameters = learner.section("learner_model_param")
    n_classes = parameters.count("num_class", high=MAX_OUTPUTS)
    n_outputs = max(1, n_classes, parameters.count("num_target", default=1, high=MAX_OUTPUTS))
    stated = parameters.get("base_score", str)
    try:
        base = as_float32(np.array([float(part) for part in stated.strip("[]").split(",")]))
    except ValueError:
        raise InputError(f"base_score must hold numbers, not {stated[:40]!r}") from None
    if len(base) != 1:
        arrays.check_length(base, "base_score", n_outputs, "output")
    margin = base if base_is_margin else _margin_of(base, link)
    return Outputs(base=tuple(np.broadcast_to(margin, n_outputs)), link=link)


def _margin_of(base: HostArray, link: str) -> HostArray:
    """In float32, as XGBoost does: near a probability of 1, float64 would differ visibly."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if link == "sigmoid":
            if ((base < 0) | (base > 1)).any():
                raise InputError(f"base_score must be a probability, but is {base.tolist()}")
            probability = np.clip(base, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
            return np.asarray(-np.log((1 / probability - 1).astype(np.float64)))
        return np.log(base.astype(np.float64)) if link == "exp" else base


def _inputs(learner: Section, model: Section) -> Inputs:
    names = learner.get("feature_names", list) if "feature_names" in learner else []
    categories: dict[int, CategoryNames] = {}
    cut_names = {}
    encodings = model.section("cats").sections("enc") if "cats" in model else []
    for feature, encoding in enumerate(encodings):
        values = encoding.integers("values")
        if "offsets" not in encoding:
            categories[feature] = tuple(values.tolist())
        elif len(offsets := encoding.integers("offsets")) > 1:
            text = CutNames(values.astype(np.uint8).tobytes().hex(), tuple(offsets.tolist()))
            categories[feature] = text.likeliest()
            if not text.is_ascii:
                cut_names[feature] = text
    return Inputs(
        n_features=learner.section("learner_model_param").count("num_feature"),
        feature_names=tuple(names) or None,
        categories=categories,
        cut_names=cut_names,
        frame_codes=True,
        absent_is_missing=True,
    )
