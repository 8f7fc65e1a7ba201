"""LightGBM's models, from the text that it saves: a header, the trees, and a trailer."""

import json
import re
from typing import Any

import numpy as np

from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import CategoryNames, Inputs
from warpwood.forests.loaders.document import Section
from warpwood.forests.loaders.lightgbm import trees as tree_arrays
from warpwood.forests.loaders.releases import reading_file_of
from warpwood.forests.outputs import MAX_OUTPUTS, UNKNOWN_LINK, Outputs

_END_OF_TREES = re.compile(r"\n(?:end of trees|feature importances:)")  # the second in old files
_LINKS = {
    "binary": "sigmoid",
    "cross_entropy": "sigmoid",
    "cross_entropy_lambda": "softplus",
    "custom": "identity",
    "fair": "identity",
    "gamma": "exp",
    "huber": "identity",
    "lambdarank": "identity",
    "mape": "identity",
    "multiclass": "softmax",
    "multiclassova": "sigmoid",
    "poisson": "exp",
    "quantile": "identity",
    "rank_xendcg": "identity",
    "regression": "identity",
    "regression_l1": "identity",
    "tweedie": "exp",
    "xentlambda": "softplus",
    "xentropy": "sigmoid",
}


def from_object(model: Any) -> Forest:
    """Like LightGBM's own `predict` and `save_model`, this stops at `best_iteration`."""
    return _read(getattr(model, "booster_", model).model_to_string())


def from_text(text: str) -> Forest:
    stated = re.search(r"[\r\n]version=v([0-9]{1,9})", text.partition("Tree=")[0])
    with reading_file_of("LightGBM", [int(stated[1])] if stated else []):  # 2.0 states none
        return _read(text)


def _read(text: str) -> Forest:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    body, *rest = _END_OF_TREES.split(text, maxsplit=1)
    trailer = "".join(rest)
    if not rest or ("\nparameters:" in trailer and "\nend of parameters" not in trailer):
        lost = "end of parameters" if rest else "end of trees"
        raise InputError(f"it is cut short or damaged: the line '{lost}' is missing")
    # The header's tree_sizes is not used: it is wrong once anything has rewritten the text.
    header, *trees = map(_entries, body.split("\nTree="))
    for t, tree in enumerate(trees):
        if str(t) not in tree:
            raise InputError(f"tree {t} is missing: the trees must be numbered 0, 1, 2, ...")
    section = Section(header)
    outputs = _outputs(section, len(trees))
    inputs = _inputs(section, trailer)
    nodes, tree_offsets = tree_arrays.read(trees, inputs.n_features)
    return Forest(
        nodes=nodes,
        tree_offsets=tree_offsets,
        tree_output=np.arange(len(trees)) % len(outputs),
        inputs=inputs,
        outputs=outputs,
        library="lightgbm",
    )


def _entries(block: str) -> dict[str, str]:
    lines = (line.partition("=") for line in block.split("\n"))
    return {key.strip(): value.strip(" \t") for key, _, value in lines}


def _outputs(header: Section, n_trees: int) -> Outputs:
    objective, *options = header.entries.get("objective", "").split() or ["custom"]
    n_outputs = header.count("num_tree_per_iteration", high=MAX_OUTPUTS)
    if n_trees == 0:
        raise InputError("the model has no trees")
    if n_outputs == 0 or n_trees % n_outputs:
        raise InputError(f"it has {n_trees} trees, but {n_outputs} for each iteration")
    slope = dict(option.partition(":")[::2] for option in options).get("sigmoid", "1")
    try:
        scale = float(slope)
    except ValueError:
        raise InputError(f"the objective's sigmoid must be a number, not {slope!r}") from None
    if "average_output" in header:  # a random forest, whose raw score is still the sum
        scale /= n_trees // n_outputs
    link = _LINKS.get(objective, UNKNOWN_LINK + objective)
    if "sqrt" in options and objective in _LINKS:
        link = "signed_square"
    return Outputs(base=(0.0,) * n_outputs, link=link, link_scale=scale)


def _inputs(header: Section, trailer: str) -> Inputs:
    n_features = header.count("max_feature_idx") + 1
    names = tuple(filter(None, header.get("feature_names", str).split(" ")))
    if len(names) != n_features:
        raise InputError(f"it has {n_features:,} features, but {len(names):,} feature_names")
    lists = _pandas_categories(trailer)
    features = _owners_of(lists, header, trailer)
    unnamed = all(name == f"Column_{i}" for i, name in enumerate(names))
    return Inputs(
        n_features=n_features,
        feature_names=None if unnamed else names,
        underscored_names=True,
        categories=dict(zip(features, lists, strict=True)) if features else {},
        unplaced_categories=lists,
        frame_codes=True,
    )


def _pandas_categories(trailer: str) -> tuple[CategoryNames, ...]:
    """The names in each categorical column of the training frame, in the order of the columns."""
    line = trailer.partition("\npandas_categorical:")
    try:
        lists = (json.loads(line[2]) if line[1] else None) or []
    except (ValueError, RecursionError):
        lists = None
    if not (isinstance(lists, list) and all(isinstance(names, list) for names in lists)):
        raise InputError("its pandas_categorical line is cut short or damaged")
    return tuple(map(tuple, lists))


def _owners_of(lists: tuple[CategoryNames, ...], header: Section, trailer: str) -> list[int]:
    """The feature of each list of names, or nothing if the file leaves that open.

    They are usually the features that LightGBM split as categories. But it splits pandas' ordered
    categories as numbers, and splits plain integers as categories if told to.
    """
    if not lists:
        return []
    infos = header.entries.get("feature_infos", "").split()
    needs = list(map(_categories_needed, infos))
    sizes = list(map(len, lists))
    usual = _categorical_features(infos, trailer)
    if len(usual) == len(lists) and all(
        feature < len(needs) and needs[feature] <= size
        for feature, size in zip(usual, sizes, strict=True)
    ):
        return usual
    earliest = _first_fits(sizes, needs)
    latest = [len(needs) - 1 - feature for feature in _first_fits(sizes[::-1], needs[::-1])]
    return earliest if len(earliest) == len(lists) and earliest == latest[::-1] else []


def _categories_needed(info: str) -> float:
    """How many names it takes for a feature's training values, "[0:3]" or "-1:2:0", to be codes."""
    if info == "none":
        return 0
    values = info.strip("[]").split(":")
    are_codes = all(re.fullmatch("-1|-?0|[0-9]{1,10}", value) for value in values)
    return max(map(int, values)) + 1 if are_codes else np.inf


def _first_fits(sizes: list[int], needs: list[float]) -> list[int]:
    """For each list in turn, the next feature whose values it has enough names for."""
    found: list[int] = []
    for feature, needed in enumerate(needs):
        if len(found) < len(sizes) and needed <= sizes[len(found)]:
            found.append(feature)
    return found


def _categorical_features(infos: list[str], trailer: str) -> list[int]:
    if stated := re.search(r"\n\[categorical_feature: ([0-9]{1,9}(?:,[0-9]{1,9})*)\]", trailer):
        return sorted(set(map(int, stated[1].split(","))))
    return [i for i, info in enumerate(infos) if info != "none" and not info.startswith("[")]
