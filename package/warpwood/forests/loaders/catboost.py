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
from warpwood.forests.category_statistics import CategoryStatistics, Term
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import CategoryNames, Inputs, Preprocessing
from warpwood.forests.loaders import columns
from warpwood.forests.loaders.columns import Columns
from warpwood.forests.loaders.parsing import Section
from warpwood.forests.nodes import Nodes, offsets_of
from warpwood.forests.outputs import MAX_OUTPUTS, UNKNOWN_LINK, Outputs
from warpwood.support.memory import check_fits

_Sections = Sequence[Section]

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
_BYTES_PER_NODE = 300  # while the forest is built
_EMPTY_SLOT = np.uint64(2**64 - 1)  # of a hash table. It is saved with another slot's counts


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
        step = _statistics(root, numbers, categories, ctrs, names)
        own = names or tuple(f"x[{column}]" for column in range(inputs.n_features))
        tables = (step.tables[table] for table in step.table_of)
        derived = (_ctr_name(*pair, own) for pair in zip(ctrs, tables, strict=True))
        preprocessing = Preprocessing((step,), inputs.n_features, names, (*own, *derived))
        hashes = {
            c: tuple(f"#{each}" for each in known) for c, known in step.one_hot.items() if known
        }
        inputs = Inputs(n_features=inputs.n_features + len(ctrs), categories=hashes)

    scale, bias = root.get("scale_and_bias", list)
    outputs, places = _outputs(about, np.atleast_1d(np.float64(bias)))
    each = _trees(root, len(places))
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


def _check_tables_are_apart(about: dict[str, Any], ctrs: _Sections) -> None:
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


def _column_names(features: _Sections) -> tuple[str, ...] | None:
    found = {_position(f): f.entries.get("feature_id") for f in features}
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


def _nodes(shape: Columns, numbers: _Sections, categories: _Sections, ctrs: _Sections) -> Nodes:
    tests: list[tuple[int, float, bool, bool]] = []  # feature, operand, is a set, missing goes left
    for number in numbers:
        at, left = _position(number), not _missing_goes_right(number)
        tests += [(at, border, False, left) for border in number.entries.get("borders") or ()]
    for category in categories:
        at, hashes = _position(category), category.entries.get("values", ())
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


def _trees(root: Section, n_outputs: int) -> list[Columns]:
    """For each tree, by node: `test` (its split_index, or -1), children, leaves and covers."""
    if "oblivious_trees" not in root:
        return [_nested_tree(tree, n_outputs) for tree in root.sections("trees")]
    trees = root.sections("oblivious_trees")
    n_values = sum(len(tree.get("leaf_values", list)) for tree in trees)
    check_fits(2 * _BYTES_PER_NODE * n_values // n_outputs, "the model has that many leaves")
    return [_symmetric_tree(tree, n_outputs) for tree in trees]


def _symmetric_tree(tree: Section, n_outputs: int) -> Columns:
    """Level by level, with the last split as the root, as CatBoost's own SHAP values have it."""
    splits = tree.sections("splits") if tree.entries.get("splits") else []
    n_leaves, values = 1 << len(splits), tree.floats("leaf_values")
    if len(values) != n_leaves * n_outputs:
        raise InputError(f"{tree.where}: leaf_values must have {n_outputs} for each leaf")
    weights = tree.floats("leaf_weights") if "leaf_weights" in tree else np.empty(0)
    covers = [weights if len(weights) == n_leaves else np.full(n_leaves, np.nan)]
    for _ in splits:
        covers.insert(0, covers[0][::2] + covers[0][1::2])
    tests = [*(split.count("split_index") for split in reversed(splits)), -1]
    number = np.arange(2 * n_leaves - 1)
    return {
        "test": np.repeat(tests, list(map(len, covers))),
        "left": 2 * number + 1,
        "right": 2 * number + 2,
        "leaf_id": number - (n_leaves - 1),
        "cover": np.concatenate(covers),
        "value": np.vstack([np.zeros((n_leaves - 1, n_outputs)), values.reshape(-1, n_outputs)]),
    }


def _nested_tree(tree: Section, n_outputs: int) -> Columns:
    """A depth-wise or loss-guided tree, in preorder with leaves first, as CatBoost numbers them."""
    nodes: list[Any] = []

    def add(node: Section) -> int:
        number = len(nodes)
        nodes.append(None)
        if "split" in node:
            sides = sorted(("left", "right"), key=lambda side: "split" in node.section(side))
            children = {side: add(node.section(side)) for side in sides}
            left, right = children["left"], children["right"]
            test = node.section("split").count("split_index")
            cover = nodes[left][3] + nodes[right][3]
            nodes[number] = test, left, right, cover, np.zeros(n_outputs)
        else:
            value = np.reshape(np.float64(node.entries["value"]), n_outputs)
            nodes[number] = -1, -1, -1, float(node.entries.get("weight", "nan")), value
        return number

    add(tree)
    names = ("test", "left", "right", "cover", "value")
    found: Columns = dict(zip(names, map(np.array, zip(*nodes, strict=True)), strict=True))
    return found | {"leaf_id": np.cumsum(found["test"] < 0) - 1}


def _missing_goes_right(number: Section) -> bool:
    treatment = number.entries.get("nan_value_treatment")
    return bool(number.entries.get("has_nans")) and treatment == "AsTrue"


def _statistics(
    root: Section,
    numbers: _Sections,
    categories: _Sections,
    ctrs: _Sections,
    names: tuple[str, ...] | None,
) -> CategoryStatistics:
    """CatBoost's counts for each category, worked out into the values that its trees compare."""
    table_names = [ctr.get("identifier", str) for ctr in ctrs]
    by_table = dict(zip(table_names, ctrs, strict=True))
    stored = {name: _counts(root.section("ctr_data").section(name)) for name in by_table}
    places = {name: place for place, name in enumerate(by_table)}
    values = [_ctr_values(ctr, *stored[ctr.get("identifier", str)][1:]) for ctr in ctrs]
    return CategoryStatistics(
        n_features_in_=len(numbers) + len(categories),
        column_names=names,
        one_hot={_position(c): tuple(map(int, c.entries.get("values", ()))) for c in categories},
        tables=tuple(
            tuple(_term(element, numbers, categories) for element in ctr.sections("elements"))
            for ctr in by_table.values()
        ),
        table_sizes=np.array([len(own[0]) for own in stored.values()], np.int64),
        keys=np.concatenate([np.empty(0, np.uint64), *(own[0] for own in stored.values())]),
        table_of=np.array([places[name] for name in table_names], np.int64),
        values=np.concatenate([np.empty(0, np.float32), *values]),
    )


def _position(column: Section) -> int:
    return column.count("flat_feature_index")


def _term(element: Section, numbers: _Sections, categories: _Sections) -> Term:
    kind = element.get("combination_element", str)
    if kind == "float_feature":
        number = numbers[element.count("float_feature_index")]
        test = "above or missing" if _missing_goes_right(number) else "above"
        return Term(_position(number), test, float(np.float32(element.entries["border"])))
    column = _position(categories[element.count("cat_feature_index")])
    if kind == "cat_feature_value":
        return Term(column, "category")
    return Term(column, "is", int(element.entries["value"]))


def _counts(table: Section) -> tuple[HostArray, HostArray, int]:
    """The keys; a row of counts for each, then zeros for any other key; and the counters' total."""
    stride, entries = table.count("hash_stride"), table.get("hash_map", list)
    keys = np.array(list(map(int, entries[::stride])), np.uint64)
    counts = np.array([entries[i::stride] for i in range(1, stride)], np.float64).T
    filled = keys != _EMPTY_SLOT
    counts = np.vstack([counts[filled], np.zeros(stride - 1)])
    return keys[filled], counts, table.count("counter_denominator")


def _ctr_values(statistic: Section, counts: HostArray, denominator: int) -> HostArray:
    kind, target = statistic.get("ctr_type", str), statistic.count("target_border_idx")
    if kind in ("Counter", "FeatureFreq"):
        part, whole = counts[:, 0], np.float64(denominator)
    elif kind in ("BinarizedTargetMeanValue", "FloatTargetMeanValue"):
        part, whole = counts.T
    elif kind in ("Borders", "Buckets"):
        part = counts[:, target] if kind == "Buckets" else counts[:, target + 1 :].sum(axis=1)
        whole = counts.sum(axis=1)
    else:
        raise InputError(f"CatBoost's statistics of type {kind!r:.40} are not supported")
    names = ("prior_numerator", "prior_denomerator", "shift", "scale")  # so CatBoost spells it
    above, below, shift, scale = (np.float32(statistic.entries[name]) for name in names)
    with np.errstate(divide="ignore", invalid="ignore"):  # in float32 throughout, as CatBoost is
        share = (part.astype(np.float32) + above) / (whole.astype(np.float32) + below)
    return np.asarray((share + shift) * scale)


def _ctr_name(statistic: Section, terms: Sequence[Term], names: Sequence[str]) -> str:
    """Such as "Borders(country, lead_time > 7.5; target 0, prior 0.5)"."""
    tests = {"category": "", "is": " is #{:.0f}"}
    parts = (names[c] + tests.get(kind, " > {:.7g}").format(value) for c, kind, value in terms)
    target, prior = statistic.count("target_border_idx"), statistic.entries["prior_numerator"]
    return f"{statistic.get('ctr_type', str)}({', '.join(parts)}; target {target}, prior {prior:g})"
