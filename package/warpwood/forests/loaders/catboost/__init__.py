"""CatBoost's models, from the JSON that it exports.

A row goes right if float32(x) > border, or if its category is the one that a split names. Splits
name their tests by number: all borders of numbers, then all one-hot categories, then all borders
of statistics.
"""

import json
import tempfile
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import CategoryNames, Inputs, Preprocessing
from warpwood.forests.loaders import columns
from warpwood.forests.loaders.catboost import statistics, trees
from warpwood.forests.loaders.document import Section
from warpwood.forests.nodes import Nodes, offsets_of
from warpwood.forests.outputs import MAX_OUTPUTS, UNKNOWN_LINK, Outputs

#: CatBoost predicts the raw output for any other loss.
_LINKS: dict[str | None, str] = {
    **dict.fromkeys(("Logloss", "CrossEntropy", "Focal"), "two_classes"),
    **dict.fromkeys(("MultiClassOneVsAll", "MultiLogloss", "MultiCrossEntropy"), "sigmoid"),
    **dict.fromkeys(("Poisson", "Tweedie"), "exp"),
    "MultiClass": "softmax",
    "RMSEWithUncertainty": "mean_and_variance",
    None: UNKNOWN_LINK + "a CatBoost model that names no loss",
}
_SEVERAL_TARGETS = (
    *("MultiLogloss", "MultiCrossEntropy", "MultiRMSE", "MultiRMSEWithMissingValues"),
    *("SurvivalAft", "PythonUserDefinedMultiTarget"),
)
_UNSUPPORTED = "CatBoost's {} features are not supported, only numbers and categories"


def open_binary(content: bytes) -> object:
    """The model object in a `.cbm` file."""
    if not find_spec("catboost"):
        raise InputError(
            "a .cbm file needs CatBoost. Install it, or export the model where it is installed, "
            "with save_model('model.json', format='json')"
        )
    library = import_module("catboost")
    try:
        with tempfile.TemporaryDirectory() as folder:  # its reader of bytes checks no lengths
            Path(folder, "model.cbm").write_bytes(content)
            return library.CatBoost().load_model(str(Path(folder, "model.cbm")))
    except library.CatBoostError as error:
        raise InputError(f"CatBoost cannot read it: {error!s:.200}") from error


def from_object(model: Any) -> Forest:
    if not model.is_fitted():
        raise InputError(f"this {type(model).__name__} is not fitted; call its fit method first")
    for kind in ("text", "embedding"):
        if getattr(model, f"get_{kind}_feature_indices")():
            raise InputError(_UNSUPPORTED.format(kind))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json")
        return _read(Section(json.loads(path.read_bytes())))


def from_document(document: dict[str, Any]) -> Forest:
    try:
        if "model0:params" in document["model_info"] and document.get("ctr_data"):
            raise InputError(
                "the JSON of a sum of CatBoost models may lack some of their category statistics. "
                "Load the object or its .cbm file, which are checked"
            )
        return _read(Section(document))
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as e:
        raise InputError(f"it is not a sound CatBoost model ({e!r:.200})") from e


def _read(root: Section) -> Forest:
    info = root.section("features_info")
    for kind in ("text", "embedding"):
        if info.entries.get(f"{kind}_features"):
            raise InputError(_UNSUPPORTED.format(kind))
    numbers, categories, ctrs = (
        info.sections(key) if info.entries.get(key) else []
        for key in ("float_features", "categorical_features", "ctrs")
    )
    about = root.section("model_info").entries
    names = _column_names([*numbers, *categories])
    inputs = Inputs(n_features=len(numbers) + len(categories), feature_names=names)
    preprocessing = None
    if categories:
        _check_tables_are_apart(about, ctrs)
        step = statistics.read(root, numbers, categories, ctrs, names)
        own = names or tuple(f"x[{column}]" for column in range(inputs.n_features))
        tables = (step.tables[table] for table in step.table_of)
        derived = (statistics.name_of(*pair, own) for pair in zip(ctrs, tables, strict=True))
        preprocessing = Preprocessing((step,), inputs.n_features, names, (*own, *derived))
        hashes = {
            c: tuple(f"#{each}" for each in known) for c, known in step.one_hot.items() if known
        }
        inputs = Inputs(n_features=inputs.n_features + len(ctrs), categories=hashes)

    scale, bias = root.get("scale_and_bias", list)
    outputs, places = _outputs(about, np.atleast_1d(np.float64(bias)))
    each = trees.read(root, len(places))
    if not each:
        raise InputError("the model has no trees")
    shape = {name: np.concatenate([tree[name] for tree in each]) for name in each[0]}
    leaves, shape["value"] = shape["value"], np.zeros((len(shape["value"]), len(outputs)))
    shape["value"][:, places] = leaves * scale
    return Forest(
        nodes=_nodes(shape, numbers, categories, ctrs),
        tree_offsets=offsets_of([len(tree["left"]) for tree in each]),
        inputs=inputs,
        outputs=outputs,
        library="catboost",
        preprocessing=preprocessing,
    )


def _check_tables_are_apart(about: dict[str, Any], ctrs: Sequence[Section]) -> None:
    """The JSON keeps one table of each type for the same columns, even if the model has several."""
    kinds = {ctr.get("ctr_type", str) for ctr in ctrs} - {"Counter", "FeatureFreq"}
    loss, options = _loss(about), about.get("params", {}).get("cat_feature_params", {})
    lists = [options.get("simple_ctrs", ()), options.get("combinations_ctrs", ())]
    lists += options.get("per_feature_ctrs", {}).values()
    repeated = any([c["ctr_type"] for c in own].count(k) > 1 for own in lists for k in kinds)
    if repeated or (kinds and loss in _SEVERAL_TARGETS):
        cause = "a type of CTR is listed twice" if repeated else f"{loss} has several targets"
        raise InputError(
            f"CatBoost does not export all of this model's category statistics, because {cause}. "
            "Such a model is supported with one-hot categories only: raise one_hot_max_size"
        )


def _loss(about: dict[str, Any]) -> str | None:
    of_a_sum = json.loads(about.get("loss_function", "{}"))
    loss: str | None = about.get("params", {}).get("loss_function", of_a_sum).get("type")
    return loss


def _column_names(features: Sequence[Section]) -> tuple[str, ...] | None:
    found = {f.count("flat_feature_index"): f.entries.get("feature_id") for f in features}
    if found.keys() != set(range(len(features))):
        raise InputError("its features' flat_feature_index must be 0, 1, 2, ..., each once")
    names = tuple(found[column] or str(column) for column in range(len(features)))
    return None if names == tuple(map(str, range(len(names)))) else names


def _outputs(about: dict[str, Any], bias: HostArray) -> tuple[Outputs, HostArray]:
    """The outputs, and those that leaves add to: a class that training lacked has none."""
    loss = _loss(about)
    labels = about.get("class_params") or about.get("multiclass_params") or {}
    link = _LINKS.get(loss, "identity")
    if labels and str(loss).startswith("PythonUserDefined"):
        link = "two_classes" if len(bias) == 1 else "softmax"
    places, base = np.arange(len(bias)), bias
    classes: CategoryNames | None = tuple(labels.get("class_names", ())) or None
    if str(loss).startswith("MultiClass") and "class_to_label" in labels:
        places = np.array(labels["class_to_label"], np.int64)
        n_classes = max(labels.get("classes_count", 0), len(classes or ()), len(bias))
        arrays.check_range(places, "class_to_label", min(n_classes, MAX_OUTPUTS))
        base = np.full(min(n_classes, MAX_OUTPUTS + 1), -np.inf)
        base[places] = bias
    return Outputs(base=tuple(base), link=link, classes=classes), places


def _nodes(
    shape: columns.Columns,
    numbers: Sequence[Section],
    categories: Sequence[Section],
    ctrs: Sequence[Section],
) -> Nodes:
    tests: list[tuple[int, float, bool, bool]] = []  # feature, operand, is a set, missing goes left
    for number in numbers:
        at, left = number.count("flat_feature_index"), not statistics.missing_goes_right(number)
        tests += [(at, border, False, left) for border in number.entries.get("borders") or ()]
    for category in categories:
        at, hashes = category.count("flat_feature_index"), category.entries.get("values", ())
        tests += [(at, code, True, True) for code in range(len(hashes))]
    for at, ctr in enumerate(ctrs, len(numbers) + len(categories)):
        tests += [(at, border, False, True) for border in ctr.get("borders", list)]
    test = shape.pop("test")
    arrays.check_range(test[test >= 0], "split_index", len(tests))
    by_test = zip(*tests, (-1, 0.0, False, False), strict=True)  # the last is for leaves
    feature, operand, is_set, missing_left = (np.array(column)[test] for column in by_test)
    shape |= {"kind": columns.kinds(test < 0, is_set), "feature": feature}
    shape |= {"missing_left": missing_left, "set_size": is_set, "members": operand[is_set]}
    borders = operand.astype(np.float32)
    return Nodes(**columns.with_comparisons(shape, borders, strict=False, float32=True))
