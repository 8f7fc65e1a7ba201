"""`Forest`: an immutable tree ensemble that has been checked, whichever library made it."""

import hashlib
import json
import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests import structure
from warpwood.forests.category_statistics import CategoryStatistics
from warpwood.forests.cut_names import CutNames
from warpwood.forests.final_steps import InverseTransform
from warpwood.forests.inputs import Inputs, OwnStep, Preprocessing, checked_feature_names
from warpwood.forests.nodes import ARRAY_NAMES, Nodes, owned
from warpwood.forests.outputs import UNKNOWN_LINK, MeanOfMembers, Outputs
from warpwood.io.archive import save_archive
from warpwood.runtime import cuda

ARCHIVE_KIND = "forest"
ARCHIVE_VERSION = 2

_Value = TypeVar("_Value")
_UNKNOWN_IN_FORMAT_1 = {"mean_and_log_variance": "reg:normal", "expm1": "reg:squaredlog1perror"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Forest:
    """An immutable tree ensemble. Get one from `load_forest` or `boost`.

    Parameters
    ----------
    nodes : Nodes
        The nodes of all trees, one tree after another. They say how a row moves.
    tree_offsets : array of shape (n_trees + 1,)
        Node i of tree t is at `tree_offsets[t] + i`.
    inputs : Inputs
        How a table becomes rows.
    outputs : Outputs, optional
        How sums of leaves become predictions.
    tree_output : array of shape (n_trees,), optional
        A leaf of tree t adds `value[leaf, j]` to output `tree_output[t] + j`. Left out, it is 0.
    library : str
        "xgboost", "lightgbm", "catboost", "scikit-learn", "treelite" or "warpwood".
    preprocessing : Preprocessing, optional
        A Pipeline's transforms or CatBoost's statistics, which each batch goes through first.

    Raises
    ------
    InputError
        The nodes do not form trees, or the arguments disagree.

    Examples
    --------
    >>> from warpwood.forests.inputs import Inputs
    >>> from warpwood.forests.nodes import Kind, Nodes
    >>> stump = Nodes(
    ...     kind=[Kind.THRESHOLD, Kind.LEAF, Kind.LEAF], feature=[0, -1, -1],
    ...     threshold=[0.5, 0, 0], left=[1, -1, -1], right=[2, -1, -1], value=[0, 10, 20],
    ... )
    >>> forest = ww.Forest(nodes=stump, tree_offsets=[0, 3], inputs=Inputs(n_features=1))
    >>> ww.predict(forest, [[0.0], [1.0]])
    array([10., 20.])
    """

    nodes: Nodes
    tree_offsets: HostArray
    inputs: Inputs
    outputs: Outputs = field(default_factory=Outputs)
    tree_output: HostArray = None  # type: ignore[assignment]
    library: str = "warpwood"
    preprocessing: Preprocessing | None = None

    #: int32 per node: its tree; its parent's place in `nodes` (-1 at roots and absent nodes); and
    #: its depth (0 at roots, -1 at absent nodes). A child's number may be below its parent's.
    _node_tree: HostArray = field(init=False)
    parent: HostArray = field(init=False)
    depth: HostArray = field(init=False)
    _device_cache: cuda.DeviceCache = field(init=False, default_factory=cuda.DeviceCache)
    _host_cache: dict[Hashable, Any] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        offsets = owned(self.tree_offsets, "tree_offsets", np.int64)
        structure.check_offsets(offsets, len(self.nodes))
        if (self.nodes.leaf_id == -1).all():
            numbered = replace(self.nodes, leaf_id=structure.node_numbers(offsets))
            object.__setattr__(self, "nodes", numbered)
        tree, parent, depth = structure.check_trees(self.nodes, offsets, self.n_features)
        self._keep(tree_offsets=offsets, _node_tree=tree, parent=parent, depth=depth)
        self._keep(tree_output=self._checked_tree_output())
        if sum(member.n_trees for member in self.outputs.members) not in (0, self.n_trees):
            raise InputError(f"the members must have {self.n_trees:,} trees between them")

    def _with(self, **changes: Outputs | Preprocessing | None) -> "Forest":
        """The same trees, not checked again, with other steps or as many other outputs."""
        changed = object.__new__(Forest)
        vars(changed).update({f.name: getattr(self, f.name) for f in fields(self)}, **changes)
        vars(changed).update(_host_cache={}, _device_cache=cuda.DeviceCache())
        return changed

    def _keep(self, **named: HostArray) -> None:
        for name, array in named.items():
            object.__setattr__(self, name, arrays.frozen(array))

    def _checked_tree_output(self) -> HostArray:
        given = np.zeros(self.n_trees, np.int32) if self.tree_output is None else self.tree_output
        tree_output = owned(given, "tree_output", np.int32)
        arrays.check_length(tree_output, "tree_output", self.n_trees, "tree")
        width = self.nodes.value.shape[1]
        if not 1 <= width <= self.n_outputs:
            raise InputError(f"leaves hold {width} values, but there are {self.n_outputs} outputs")
        arrays.check_range(tree_output, "tree_output", self.n_outputs - width + 1)
        return tree_output

    @property
    def n_trees(self) -> int:
        """The number of trees."""
        return len(self.tree_offsets) - 1

    @property
    def n_nodes(self) -> int:
        """The number of nodes in all trees."""
        return len(self.nodes)

    @property
    def n_features(self) -> int:
        """The number of columns that the trees take, whether or not they split on them."""
        return self.inputs.n_features

    @property
    def n_outputs(self) -> int:
        """The number of raw outputs for each row."""
        return len(self.outputs)

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The names of the trees' features, after any Pipeline's transforms; None if unnamed."""
        steps = self.preprocessing
        return self.inputs.feature_names or (None if steps is None else steps.transformed_names)

    @property
    def input_names(self) -> tuple[str, ...] | None:
        """The names of the columns that you supply, before any transforms; None if unnamed."""
        return self.feature_names if self.preprocessing is None else self.preprocessing.column_names

    @property
    def _n_inputs(self) -> int:
        if self.preprocessing is None:
            return self.n_features
        first = self.preprocessing.fitted_steps()[0]
        if self.preprocessing.n_columns is None:
            raise InputError(
                f"the Pipeline's {type(first).__name__} does not say how many columns it takes"
            )
        return self.preprocessing.n_columns

    @property
    def _by_input(self) -> bool:
        """Whether the features are warpwood's own, so that only the inputs mean much to a user."""
        steps = self.preprocessing and self.preprocessing.steps
        return any(isinstance(step, OwnStep) for step in steps or ())

    @property
    def _for_predictions(self) -> "Forest":
        """The forest whose sums become predictions: this one, or one that keeps members apart."""

        def widen() -> "Forest":
            member = np.repeat(np.arange(len(members)), [each.n_trees for each in members])
            zeros = (0.0,) * (len(members) * self.n_outputs)
            outputs = Outputs(base=zeros, final_step=MeanOfMembers(members))
            tree_output = self.tree_output + member * self.n_outputs
            return replace(self, outputs=outputs, tree_output=tree_output)

        members = self.outputs.members
        return self._cached("members apart", widen) if members else self

    @cached_property
    def has_covers(self) -> bool:
        """Whether `nodes.cover` can weigh every split, as SHAP values without a background need."""
        # A tree of one leaf has nothing to weigh, so its cover may be anything.
        roots = self.nodes.cover[(self.depth == 0) & self.nodes.is_split]
        covers = np.concatenate([roots, self.nodes.cover[self.depth > 0]])
        return bool((roots > 0).all() and ((covers >= 0) & (covers < np.inf)).all())

    def _span(self, t: int) -> slice:
        """Where tree `t` lies in any per-node array. Negative numbers count from the end."""
        t = scalars.integer(t, "the tree", low=-self.n_trees, high=self.n_trees - 1) % self.n_trees
        return slice(int(self.tree_offsets[t]), int(self.tree_offsets[t + 1]))

    def tree(self, t: int) -> Nodes:
        """One tree's read-only arrays.

        Parameters
        ----------
        t : int
            The tree. Negative numbers count from the end.

        Returns
        -------
        Nodes
            `children`, `feature`, `threshold`, `value`, `cover` and more, with an entry per node.

        Examples
        --------
        >>> X = np.arange(40.0).reshape(-1, 1)
        >>> forest = ww.boost(X, X[:, 0], n_trees=2)
        >>> forest.tree(0).cover.tolist()
        [40.0, 20.0, 20.0]
        """
        span = self._span(t)
        return self.nodes.between(span.start, span.stop)

    @property
    def _for_sparse_rows(self) -> "Forest":
        """The forest that routes sparse rows: the same nodes, and almost always this object.

        LightGBM flushes tiny inputs to zero in dense rows only, so in sparse rows a stored
        `-ZERO_BAND` goes left at its common threshold of `-ZERO_BAND`.
        """
        stated = self.nodes.stated_threshold
        if self.library != "lightgbm" or np.array_equal(stated, self.nodes.threshold):
            return self
        return self._cached(
            "unflushed", lambda: replace(self, nodes=replace(self.nodes, threshold=stated))
        )

    @cached_property
    def _levels(self) -> tuple[HostArray, ...]:
        """For each depth from the roots down, the places in `nodes` of the nodes at that depth."""
        order = arrays.frozen(np.argsort(self.depth, kind="stable"))
        starts = np.searchsorted(self.depth[order], np.arange(self.depth.max() + 1))
        return tuple(np.split(order, starts)[1:])

    def _sum_upwards(self, at_leaves: HostArray) -> HostArray:
        """A copy of a per-node array in which every split holds the sum of the leaves below it."""
        totals = at_leaves.copy()
        for level in reversed(self._levels[:-1]):
            splits = level[self.nodes.left[level] >= 0]
            roots = self.tree_offsets[self._node_tree[splits]]
            left, right = roots + self.nodes.left[splits], roots + self.nodes.right[splits]
            totals[splits] = totals[left] + totals[right]
        return totals

    def _cached(self, key: Hashable, build: Callable[[], _Value]) -> _Value:
        """Keep something derived from this forest, on the host. It is not pickled."""
        if key not in self._host_cache:
            self._host_cache.setdefault(key, build())  # of two racing threads, the first wins
        value: _Value = self._host_cache[key]
        return value

    @cached_property
    def fingerprint(self) -> str:
        """Equal for the same model, however it was loaded, and whatever `missing=` was."""
        return _fingerprint_of(*self._to_parts())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the forest to a file that `load_forest` reads back.

        Parameters
        ----------
        path : str or path-like
            The file, which is replaced whole or not at all.

        Examples
        --------
        >>> X = np.arange(40.0).reshape(-1, 1)
        >>> forest = ww.boost(X, X[:, 0], n_trees=2)
        >>> forest.save("model.forest")
        >>> ww.load_forest("model.forest").fingerprint == forest.fingerprint
        True
        """
        if self.preprocessing is not None and self._statistics is None:
            raise InputError(
                "a Pipeline's transforms cannot be saved, nor can calibrated members that each "
                "encode their own categories. Pickle the forest, or save load_forest(pipeline[-1]) "
                "and give that forest rows that are already transformed"
            )
        if isinstance(self.outputs.final_step, InverseTransform):
            raise InputError(
                "a TransformedTargetRegressor's transform cannot be saved. Pickle the forest, or "
                "save load_forest(model.regressor_), which predicts on the transformed scale"
            )
        save_archive(path, ARCHIVE_KIND, self._format_version, *self._to_parts())

    @property
    def _statistics(self) -> CategoryStatistics | None:
        """The first step, if it is CatBoost's: then it is the only one, and can be saved."""
        first = next(iter((self.preprocessing and self.preprocessing.steps) or ()), None)
        return first if isinstance(first, CategoryStatistics) else None

    @property
    def _format_version(self) -> int:
        """The oldest format that holds this forest, so that older releases open what they can."""
        return 1 if self.outputs.final_step is None and self.library != "catboost" else 2

    def _to_parts(self) -> tuple[dict[str, Any], dict[str, HostArray]]:
        """The metadata and arrays that an archive holds. A Pipeline's steps are left out."""
        inputs = asdict(self.inputs)
        for by_feature in ("categories", "cut_names"):  # JSON's keys can only be strings
            inputs[by_feature] = list(inputs[by_feature].items())
        description = {
            "library": self.library,
            "inputs": inputs,
            "outputs": self.outputs.to_json(),
            "classes": self.outputs.classes,
            "from_pipeline": self.preprocessing is not None,
            "transformed_names": self.preprocessing and self.preprocessing.transformed_names,
        }
        trees = {"tree_offsets": self.tree_offsets, "tree_output": self.tree_output}
        tables: dict[str, HostArray] = {}
        if self._statistics is not None:
            description["statistics"], tables = self._statistics.to_parts()
        return description, trees | self.nodes.to_arrays() | tables

    @classmethod
    def _from_parts(cls, metadata: Mapping[str, Any], columns: Mapping[str, HostArray]) -> "Forest":
        """The inverse of `_to_parts`. Neither argument is trusted; extra entries are ignored."""
        try:
            inputs = dict(metadata["inputs"])
            inputs["categories"] = dict(inputs["categories"])
            inputs["cut_names"] = {key: CutNames(**text) for key, text in inputs["cut_names"]}
            columns = {"cover": np.full(len(columns["kind"]), np.nan), **columns}  # it is optional
            names = checked_feature_names(metadata.get("transformed_names"), inputs["n_features"])
            steps = Preprocessing(None, transformed_names=names)
            if "statistics" in metadata:
                step = CategoryStatistics.from_parts(metadata["statistics"], columns)
                steps = Preprocessing((step,), step.n_features_in_, step.column_names, names)
            classes = metadata.get("classes")
            return cls(
                nodes=Nodes(**{name: columns[name] for name in ARRAY_NAMES}),
                tree_offsets=columns["tree_offsets"],
                tree_output=columns["tree_output"],
                inputs=Inputs(**inputs),
                outputs=Outputs.from_json(metadata["outputs"], classes and tuple(classes)),
                library=str(metadata["library"]),
                preprocessing=steps if metadata["from_pipeline"] else None,
            )
        except (KeyError, TypeError, ValueError, OverflowError, AttributeError) as error:
            fault = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"the saved forest is damaged: {fault}") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, ({f.name: getattr(self, f.name) for f in fields(self) if f.init},)

    def __repr__(self) -> str:
        return (
            f"<Forest from {self.library}: {self.n_trees:,} trees, {self.n_nodes:,} nodes, "
            f"{self.n_features:,} features>"
        )


def _rebuild(arguments: dict[str, Any]) -> Forest:
    return Forest(**arguments)


def _fingerprint_of(metadata: dict[str, Any], columns: dict[str, HostArray]) -> str:
    """The digest of what `Forest._to_parts` returns. It changes both arguments.

    Saved counts carry a forest of their own, which must match the same model as any later release
    loads it. So whatever loaders have learnt to read since format 1 is left out here.
    """
    inputs, outputs = metadata["inputs"], metadata["outputs"]
    del inputs["missing"], metadata["transformed_names"], metadata["classes"], columns["cover"]
    if metadata["library"] == "xgboost":
        _as_if_cut(inputs)
    if outputs["link"] == "sorted":
        outputs["link"] = "identity"
    if outputs["link"] in _UNKNOWN_IN_FORMAT_1:
        outputs["link"] = UNKNOWN_LINK + _UNKNOWN_IN_FORMAT_1[outputs["link"]]
    if outputs["link"].startswith(UNKNOWN_LINK):
        outputs["base"] = []  # a live model tells it, but its file may not
    # Loaders take logarithms, whose last bit may differ between machines.
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        columns["value"] = columns["value"].astype(np.float32)
        for own in (outputs, *(member for _, member in outputs.get("members", ()))):
            for name in ("base", "link_scale"):
                own[name] = np.float32(own[name]).tolist()
    digest = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for array in columns.values():
        digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return digest.hexdigest()


def _as_if_cut(inputs: dict[str, Any]) -> None:
    """Restate XGBoost's whole names as they read when they may have been cut."""
    categories, cut_names = dict(inputs["categories"]), dict(inputs["cut_names"])
    for feature, names in categories.items():
        if feature not in cut_names and not all(str(name).isascii() for name in names):
            text = CutNames.of(map(str, names))
            categories[feature], cut_names[feature] = text.likeliest(), asdict(text)
    inputs["categories"], inputs["cut_names"] = list(categories.items()), sorted(cut_names.items())
