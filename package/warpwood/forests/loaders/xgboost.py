"""XGBoost's models, from the document that its JSON and UBJSON files hold.

A row goes left if float32(x) < threshold, and right if its category is in the set. Nodes keep
XGBoost's own numbers. The binary format that it wrote until 3.0 is first restated as a document.
"""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import INT32_MAX, HostArray
from warpwood.errors import InputError
from warpwood.forests.cut_names import CutNames
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import CategoryNames, Inputs
from warpwood.forests.loaders import columns, parsing
from warpwood.forests.loaders.parsing import Cursor, Section, as_float32
from warpwood.forests.nodes import Kind, Nodes, Rounding, offsets_of
from warpwood.forests.objects import is_a
from warpwood.forests.outputs import LEAST_GAP, MAX_OUTPUTS, UNKNOWN_LINK, Outputs

DUMP_REFUSAL = (
    "it is not a saved model. A file from XGBoost's dump_model lacks the base score and the "
    "objective; write one with save_model('model.json')"
)
_COUNTS_BYTES_FROM = (3, 4)
# By the type of a list of categories. UBJSON can store these only as signed integers.
_UNSIGNED = {12: np.uint16, 14: np.uint32}
_LINKS = {
    **dict.fromkeys(("reg:squarederror", "reg:linear", "reg:squaredlogerror"), "identity"),
    **dict.fromkeys(("reg:absoluteerror", "reg:pseudohubererror"), "identity"),
    **dict.fromkeys(("reg:quantileerror", "reg:expectileerror"), "identity"),
    **dict.fromkeys(("rank:map", "rank:ndcg", "rank:pairwise", "binary:logitraw"), "identity"),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), "sigmoid"),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), "exp"),
    **dict.fromkeys(("survival:aft", "survival:cox"), "exp"),
    "binary:hinge": "step",
    "multi:softmax": "argmax",
    "multi:softprob": "softmax",
    "reg:normal": "mean_and_log_variance",
    "reg:squaredlog1perror": "expm1",
}
_LEAST_PROBABILITY = np.float32(1e-6)
_SORTS_QUANTILES_FROM = (3, 4)
_PRUNED = INT32_MAX  # in split_indices
_CATEGORY_LIMIT = 2**24

# The legacy binary format.
_MAGIC = b"binf"  # not in the oldest files
# base_score, num_feature, num_class, major version, num_target
_LEARNER = "<fIi8xI4xI104x"
_BOOSTER = "<i156x"  # num_trees
_TREE = "<ii12xi124x"  # num_roots, num_nodes, size_leaf_vector
_NODE = np.dtype(
    [("parent", "<i4"), ("left", "<i4"), ("right", "<i4"), ("split", "<u4"), ("number", "<f4")]
)
_STATISTICS = np.dtype([("gain", "<f4"), ("cover", "<f4"), ("weight", "<f4"), ("unused", "<i4")])
_DEFAULT_LEFT = 1 << 31
_OBJECTIVE_AFTER_HEADER = re.compile(rb"(?s).{136}.\0{7}[a-z]+:[a-z]")


def from_object(model: Any) -> Forest:
    """An estimator honours `best_iteration` and `missing=`. A Booster, like a file, does not."""
    booster, missing = model, None
    if is_a(model, "xgboost", "XGBModel"):
        booster, missing = model.get_booster(), model.missing
    try:
        document = parsing.parse_ubjson(bytes(booster.save_raw("ubj")))
    except ValueError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"this Booster cannot be saved; is it trained? {reason}") from error
    forest = _read(Section(document), rounds_used(model), missing)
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
    margin = partial(booster.inplace_predict, rows, iteration_range=(0, 1), predict_type="margin")
    return tuple(np.ravel(margin() - margin(base_margin=np.zeros((1, forest.n_outputs)))))


def from_document(document: Any) -> Forest:
    if not isinstance(document, dict):
        raise InputError(DUMP_REFUSAL)
    if "tree_info" in document:
        raise InputError("LightGBM's JSON dump is not supported; use save_model('model.txt')")
    if "threshold_type" in document:
        raise InputError("Treelite's JSON dump is not supported; use model.serialize(path)")
    root = Section(document)
    if "Model" in root:  # a training checkpoint
        root = root.section("Model")
    with parsing.reading_file_of("XGBoost", root.integers("version").tolist()):
        return _read(root)


def _read(root: Section, n_rounds: int | None = None, missing: float | None = None) -> Forest:
    version = tuple(root.integers("version").tolist())
    learner = root.section("learner")
    booster = learner.section("gradient_booster")
    booster_name = booster.get("name", str)
    if booster_name not in ("gbtree", "dart"):
        raise InputError(f"XGBoost's {booster_name!r} booster is not supported, only trees")
    model = (booster.section("gbtree") if "gbtree" in booster else booster).section("model")
    parameters = model.section("gbtree_model_param")
    outputs = _outputs(learner, version)

    trees, tree_output = _trees(model), model.integers("tree_info")
    weighing = model if "weight_drop" in model else booster  # XGBoost 3.4 has it in the model
    dart = booster_name == "dart" or "weight_drop" in weighing
    weights = as_float32(weighing.floats("weight_drop")) if dart else np.ones(len(trees))
    for name, array in (("trees", trees), ("tree_info", tree_output), ("weight_drop", weights)):
        arrays.check_length(array, name, parameters.count("num_trees"), "tree")
    kept = slice(None if n_rounds is None else _trees_in(n_rounds, model, len(outputs)))
    nodes, tree_offsets = _nodes(trees[kept], weights[kept], len(outputs))
    if len(trees) * nodes.value.shape[1] < len(outputs):
        raise InputError(f"it states {len(outputs):,} outputs, but has only {len(trees):,} trees")
    return Forest(
        nodes=nodes,
        tree_offsets=tree_offsets,
        tree_output=tree_output[kept],
        inputs=replace(_inputs(learner, model, version), missing=missing),
        outputs=outputs,
        library="xgboost",
    )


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


def _outputs(learner: Section, version: tuple[int, ...]) -> Outputs:
    objective = learner.section("objective").get("name", str)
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
    base, link = np.broadcast_to(base, n_outputs), _link(objective, n_outputs, version)
    return Outputs(base=tuple(base if version[:1] == (0,) else _margin_of(base, link)), link=link)


def _link(objective: str, n_outputs: int, version: tuple[int, ...]) -> str:
    if n_outputs > 1 and objective == "reg:expectileerror":
        return "rising"
    if n_outputs > 1 and objective == "reg:quantileerror" and version >= _SORTS_QUANTILES_FROM:
        return "sorted"
    return _LINKS.get(objective, UNKNOWN_LINK + objective)


def _margin_of(base: HostArray, link: str) -> HostArray:
    """In float32, as XGBoost does: near a probability of 1, float64 would differ visibly."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if link == "sigmoid":
            if ((base < 0) | (base > 1)).any():
                raise InputError(f"base_score must be a probability, but is {base.tolist()}")
            probability = np.clip(base, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
            return np.asarray(-np.log((1 / probability - 1).astype(np.float64)))
        if link == "rising":
            gaps = np.maximum(np.diff(base) - np.float32(LEAST_GAP), LEAST_GAP).astype(np.float64)
            return np.concatenate([base[:1], gaps + np.log(-np.expm1(-gaps))])
        if link == "expm1":
            return np.log1p(base.astype(np.float64))
        return np.log(base.astype(np.float64)) if link == "exp" else base


def _nodes(trees: list[Section], weights: HostArray, n_outputs: int) -> tuple[Nodes, HostArray]:
    """All trees' nodes, with leaves scaled by each tree's weight, and the trees' offsets."""
    if not trees:
        raise InputError("the model has no trees")
    sizes = [tree.section("tree_param").count("num_nodes") for tree in trees]

    def joined(name: str, parts: list[HostArray]) -> HostArray:
        columns.check_lengths(name, list(map(len, parts)), sizes)
        return np.concatenate(parts)

    left, right, feature, default_left = (
        joined(name, [tree.integers(name) for tree in trees])
        for name in ("left_children", "right_children", "split_indices", "default_left")
    )
    condition = joined("split_conditions", [tree.floats("split_conditions") for tree in trees])
    condition = as_float32(condition)
    split_types = [  # files from before XGBoost 1.3 do not store them
        tree.integers("split_type") if "split_type" in tree else np.zeros(size, np.int64)
        for tree, size in zip(trees, sizes, strict=True)
    ]
    split_type = joined("split_type", split_types)
    tree_of, offsets = columns.owners(sizes), offsets_of(sizes)

    kind = columns.kinds(left == -1, split_type == 1)
    kind[feature == _PRUNED] = Kind.ABSENT
    unknown = (kind == Kind.THRESHOLD) & (split_type != 0)
    columns.refuse_trees(unknown, tree_of, "split_type must be 0 or 1")
    widths = {max(1, t.section("tree_param").count("size_leaf_vector", default=1)) for t in trees}
    if widths not in ({1}, {n_outputs}):
        raise InputError(
            f"leaves of {sorted(widths)} values are not supported in a model of {n_outputs} outputs"
        )
    value = condition[:, None]
    with np.errstate(invalid="ignore"):
        if widths != {1}:
            value = _leaf_vectors(trees, offsets, kind, right, n_outputs)
        value = value * weights[tree_of, None].astype(np.float64)
    shape = {
        "kind": kind,
        "left": left,
        "right": right,
        "feature": feature,
        "missing_left": default_left,
        "rounding": np.full(len(kind), Rounding.FLOOR_FLOAT32, np.uint8),
        "cover": np.concatenate(list(map(_covers, trees, sizes))),
        "value": value,
    }
    tests = columns.with_comparisons(shape, condition, strict=True, float32=True)
    return Nodes(**tests, **_sets(trees, offsets, kind)), offsets


def _covers(tree: Section, size: int) -> HostArray:
    """Each node's cover. No prediction needs covers, so a tree that lacks them still loads."""
    with suppress(InputError):
        if len(covers := tree.floats("sum_hessian")) == size:
            return as_float32(covers)
    return np.full(size, np.nan, np.float32)


def _leaf_vectors(
    trees: list[Section], offsets: HostArray, kind: HostArray, right: HostArray, n_outputs: int
) -> HostArray:
    values = []
    for t, tree in enumerate(trees):
        span = slice(offsets[t], offsets[t + 1])
        leaves = np.flatnonzero(kind[span] == Kind.LEAF)
        # XGBoost 3.2 lists the leaves' vectors apart; before it, every node had one.
        name = "leaf_weights" if "leaf_weights" in tree else "base_weights"
        rows = right[span][leaves] if name == "leaf_weights" else leaves
        stored = as_float32(tree.floats(name))
        n_rows, spare = divmod(len(stored), n_outputs)
        if spare or 2 * n_rows < span.stop - span.start or ((rows < 0) | (rows >= n_rows)).any():
            raise InputError(f"tree {t}: {name} does not hold {n_outputs} values for every leaf")
        values.append(np.zeros((span.stop - span.start, n_outputs), np.float32))
        values[-1][leaves] = stored.reshape(n_rows, n_outputs)[rows]
    return np.concatenate(values)


def _sets(trees: list[Section], offsets: HostArray, kind: HostArray) -> columns.Columns:
    owners, members = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for t, tree in enumerate(trees):
        splits = np.flatnonzero(kind[offsets[t] : offsets[t + 1]] == Kind.SET)
        if len(splits) == 0:
            continue
        listed, nodes, starts, sizes = (
            tree.integers(f"categories{suffix}") for suffix in ("", "_nodes", "_segments", "_sizes")
        )
        if not (
            len(nodes) == len(sizes) == len(np.unique(nodes))
            and np.isin(splits, nodes).all()
            and ((sizes >= 0) & (sizes <= len(listed))).all()
            and np.array_equal(offsets_of(sizes), [*starts, len(listed)])
        ):
            raise InputError(f"tree {t}: its lists of categories do not match its splits")
        if ((listed < 0) | (listed >= _CATEGORY_LIMIT)).any():
            raise InputError(f"tree {t}: categories must lie in 0..{_CATEGORY_LIMIT - 1}")
        owner = np.repeat(nodes, sizes)
        in_use = np.isin(owner, splits)  # a pruned split leaves its list behind
        owners.append(offsets[t] + owner[in_use])
        members.append(listed[in_use])
    return columns.sets(len(kind), np.concatenate(owners), np.concatenate(members))


def is_legacy_binary(head: bytes) -> bool:
    return head.startswith(_MAGIC) or bool(_OBJECTIVE_AFTER_HEADER.match(head))


def from_legacy_binary(content: bytes) -> Forest:
    file = Cursor(content)
    file.skip(len(_MAGIC) if content.startswith(_MAGIC) else 0)
    base_score, n_features, n_classes, major, n_targets = file.unpack(_LEARNER)
    objective, name = file.counted_text(), file.counted_text()
    booster: dict[str, Any] = {"name": name}
    if name in ("gbtree", "dart"):
        (n_trees,) = file.unpack(_BOOSTER)
        booster["model"] = {
            "gbtree_model_param": {"num_trees": n_trees},
            "trees": [_legacy_tree(file, major) for _ in range(n_trees)],
            "tree_info": file.array("<i4", n_trees),
        }
    if name == "dart":
        booster["weight_drop"] = file.counted_array("<f4")
    learner = {
        "gradient_booster": booster,
        "objective": {"name": objective},
        "learner_model_param": {
            "base_score": repr(base_score),
            "num_feature": n_features,
            "num_class": n_classes,
            "num_target": n_targets,
        },
    }
    return from_document({"learner": learner, "version": [major]})


def _legacy_tree(file: Cursor, major: int) -> dict[str, Any]:
    n_roots, n_nodes, leaf_width = file.unpack(_TREE)
    if n_roots != 1 or leaf_width > (major >= 2):
        raise InputError(
            "legacy XGBoost trees with several roots or leaf vectors are not supported"
        )
    nodes, statistics = file.array(_NODE, n_nodes), file.array(_STATISTICS, n_nodes)
    return {
        "tree_param": {"num_nodes": n_nodes},
        "left_children": nodes["left"],
        "right_children": nodes["right"],
        "split_indices": nodes["split"] % _DEFAULT_LEFT,
        "default_left": nodes["split"] >= _DEFAULT_LEFT,
        "split_conditions": nodes["number"],
        "sum_hessian": statistics["cover"],
    }
