"""XGBoost's models, from the document that its JSON and UBJSON files hold.

A row goes left if float32(x) < threshold, and right if its category is in the set.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.errors import InputError
from warpwood.forests.cut_names import CutNames
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import CategoryNames, Inputs
from warpwood.forests.loaders.document import Section, as_float32
from warpwood.forests.loaders.releases import reading_file_of
from warpwood.forests.loaders.xgboost import trees as tree_arrays
from warpwood.forests.loaders.xgboost import ubjson
from warpwood.forests.loaders.xgboost.objectives import outputs_of
from warpwood.forests.objects import is_a

DUMP_REFUSAL = (
    "it is not a saved model. A file from XGBoost's dump_model lacks the base score and the "
    "objective; write one with save_model('model.json')"
)
_COUNTS_BYTES_FROM = (3, 4)
# By the type of a list of categories. UBJSON can store these only as signed integers.
_UNSIGNED = {12: np.uint16, 14: np.uint32}


def from_object(model: Any) -> Forest:
    """An estimator honours `best_iteration` and `missing=`. A Booster, like a file, does not."""
    booster, missing = model, None
    if is_a(model, "xgboost", "XGBModel"):
        booster, missing = model.get_booster(), model.missing
    forest = _read(_root(_document_of(booster)), rounds_used(model), missing)
    if forest.outputs.unknown_objective is None:
        return forest
    return replace(forest, outputs=replace(forest.outputs, base=_base_margin(booster, forest)))


def rounds_used(model: Any) -> int | None:
    """How many rounds an estimator predicts with, if not all."""
    best = getattr(model, "best_iteration", None) if is_a(model, "xgboost", "XGBModel") else None
    return None if best is None else best + 1


def _base_margin(booster: Any, forest: Forest) -> tuple[float, ...]:
    """What the Booster's margin loses when it is told to start from zero."""
    rows = np.zeros((1, forest.n_features))
    usual, from_zero = (
        booster.inplace_predict(
            rows, iteration_range=(0, 1), predict_type="margin", base_margin=start
        )
        for start in (None, np.zeros((1, forest.n_outputs)))
    )
    return tuple(np.ravel(usual - from_zero))


def _document_of(booster: Any) -> Any:
    try:
        return ubjson.parse(bytes(booster.save_raw("ubj")))
    except ValueError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"this Booster cannot be saved; is it trained? {reason}") from error


def from_document(document: Any) -> Forest:
    root = _root(document)
    with reading_file_of("XGBoost", _version(root)):
        return _read(root, None, None)


def _version(root: Section) -> tuple[int, ...]:
    return tuple(root.integers("version").tolist())


def _read(root: Section, n_rounds: int | None, missing: float | None) -> Forest:
    learner = root.section("learner")
    booster = learner.section("gradient_booster")
    booster_name = booster.get("name", str)
    if booster_name not in ("gbtree", "dart"):
        raise InputError(f"XGBoost's {booster_name!r} booster is not supported, only trees")
    model = (booster.section("gbtree") if "gbtree" in booster else booster).section("model")
    parameters = model.section("gbtree_model_param")
    outputs = outputs_of(learner, _version(root))

    trees, tree_output = _trees(model), model.integers("tree_info")
    weighing = model if "weight_drop" in model else booster  # XGBoost 3.4 has it in the model
    dart = booster_name == "dart" or "weight_drop" in weighing
    weights = as_float32(weighing.floats("weight_drop")) if dart else np.ones(len(trees))
    for name, array in (("trees", trees), ("tree_info", tree_output), ("weight_drop", weights)):
        arrays.check_length(array, name, parameters.count("num_trees"), "tree")
    kept = slice(None if n_rounds is None else _trees_in(n_rounds, model, len(outputs)))
    nodes, tree_offsets = tree_arrays.read(trees[kept], weights[kept], len(outputs))
    if len(trees) * nodes.value.shape[1] < len(outputs):
        raise InputError(f"it states {len(outputs):,} outputs, but has only {len(trees):,} trees")
    return Forest(
        nodes=nodes,
        tree_offsets=tree_offsets,
        tree_output=tree_output[kept],
        inputs=replace(_inputs(learner, model, _version(root)), missing=missing),
        outputs=outputs,
        library="xgboost",
    )


def _root(document: Any) -> Section:
    if not isinstance(document, dict):
        raise InputError(DUMP_REFUSAL)
    if "tree_info" in document:
        raise InputError("LightGBM's JSON dump is not supported; use save_model('model.txt')")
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


def _inputs(learner: Section, model: Section, version: tuple[int, ...]) -> Inputs:
    names = learner.get("feature_names", list) if "feature_names" in learner else []
    categories: dict[int, CategoryNames] = {}
    cut_names = {}
    encodings = model.section("cats").sections("enc") if "cats" in model else []
    for feature, encoding in enumerate(encodings):
        values = encoding.integers("utf8_bytes" if "utf8_bytes" in encoding else "values")
        if "offsets" not in encoding:
            dtype = _UNSIGNED.get(encoding.count("type", default=0), np.int64)
            categories[feature] = tuple(values.astype(dtype).tolist())
        elif len(offsets := encoding.integers("offsets")) > 1:
            text = CutNames(values.astype(np.uint8).tobytes().hex(), tuple(offsets.tolist()))
            # A model that an older release trained keeps its cut names when saved again.
            whole = text.by_bytes() if text.is_ascii or version >= _COUNTS_BYTES_FROM else None
            categories[feature] = whole or text.likeliest()
            if whole is None:
                cut_names[feature] = text
    return Inputs(
        n_features=learner.section("learner_model_param").count("num_feature"),
        feature_names=tuple(names) or None,
        categories=categories,
        cut_names=cut_names,
        frame_codes=True,
        absent_is_missing=True,
    )
