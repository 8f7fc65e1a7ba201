"""Build gradient histograms of any set of rows, from bins that stay with the engine."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, Protocol

from warpwood import arrays, device, scalars
from warpwood.arrays import Array
from warpwood.errors import InputError
from warpwood.histograms import fixed_point
from warpwood.histograms.fixed_point import Scale
from warpwood.histograms.histogram import Contents, Histogram, differences
from warpwood.histograms.layout import BinLayout, BinMatrix
from warpwood.histograms.partition import Rule, partition, read_missing_bin, read_rule
from warpwood.histograms.row_lists import Lineage, NodeRows, RowLists, RowSet, read_rows, sizes_of
from warpwood.runtime import cuda
from warpwood.runtime.costs import Call, Cost


class Engines(Protocol):
    def build(
        self, matrix: BinMatrix, values: Array, row_sets: RowLists, layout: BinLayout, n_folds: int
    ) -> list[Array]:
        """The cells of each set of rows."""


# A builder is used again and again, so it chooses its engine as if for this many passes.
EXPECTED_PASSES = 16
OPERATION = device.Operation[Engines](
    __name__,
    small=150_000,
    gpu_from=EXPECTED_PASSES * 2_000_000,
    checks=["histograms", "build_many"],
    cost=Cost(cpu_ns=1.3, gpu_ns=0.01, launches=200, waits=40, modules=25),
)


class HistogramBuilder:
    """Holds binned rows and their gradients, and builds histograms of subsets of the rows.

    Every engine and thread count gives the same bits.

    Parameters
    ----------
    binned : array of int, shape (n_rows, n_features)
        Each value's bin, in any memory order. The builder keeps a copy.
    gradients : array of float, shape (n_rows,)
        Finite numbers.
    hessians : array of float, shape (n_rows,), optional
        None means 1 for every row, and is faster.
    n_bins : int or array of int
        The number of bins of all features, or of each.
    scale : Scale or (float, float), optional
        Fixes the fixed-point scale, so that histograms of different builders can be combined.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        Chosen once, except that `auto` moves a much used builder from NumPy to Numba.

    Examples
    --------
    >>> builder = ww.HistogramBuilder([[0, 1], [1, 1]], [0.5, 2.0], n_bins=2)
    >>> builder.build().sum_gradients.tolist()
    [[0.5, 2.0], [0.0, 2.5]]
    """

    n_rows: int
    n_features: int
    engine: device.Engine
    _is_auto = False  # whether the engine was left to `auto`; pickles from version 0.1.0 do not say

    def __init__(
        self,
        binned: object,
        gradients: object,
        hessians: object = None,
        *,
        n_bins: object = 256,
        scale: Scale | tuple[float, float | None] | None = None,
        engine: str | None = None,
    ) -> None:
        matrix = arrays.integer_array(binned, "binned", ndim=2)
        self.n_rows, self.n_features = matrix.shape
        if self.n_features == 0 or self.n_rows > arrays.INT32_MAX:
            raise InputError(
                f"binned has shape {matrix.shape}, but needs at least one feature "
                f"and at most {arrays.INT32_MAX:,} rows"
            )
        self._layout = BinLayout.read(n_bins, self.n_features)
        self._on_device = arrays.on_device(matrix)  # where results live
        self._is_auto = device.named_engine(engine) is None
        self._fixed_scale = None if scale is None else fixed_point.read_scale(scale)

        def load(chosen: device.Engine) -> None:
            self.engine = chosen
            OPERATION.module(chosen)  # once loaded, it is what auto prefers
            self._bins = BinMatrix(matrix, self._layout, device=chosen == "cuda")
            self.set_gradients(gradients, hessians)

        work, call = matrix.size * EXPECTED_PASSES, Call(matrix.nbytes + 16 * self.n_rows)
        OPERATION.run(engine, work, load, on_device=self._on_device, call=call)

    @property
    def scale(self) -> Scale:
        """The scale of the histograms that `build` gives now."""
        return self._gradients.scale

    def set_gradients(
        self,
        gradients: object,
        hessians: object = None,
        *,
        scale: Scale | tuple[float, float | None] | None = None,
    ) -> None:
        """Replace the gradients and hessians. Histograms built so far keep their values.

        Parameters
        ----------
        gradients, hessians : array of float, shape (n_rows,)
            As for the constructor.
        scale : Scale or (float, float), optional
            One given here or to the constructor holds until another is given.

        Examples
        --------
        >>> builder = ww.HistogramBuilder([[0], [1]], [1.0, 1.0], n_bins=2)
        >>> builder.set_gradients([3.0, -1.0], [0.5, 0.25])
        >>> builder.build().sum_hessians
        array([[0.5 , 0.25]])
        """
        self._check_device()
        fixed = self._fixed_scale if scale is None else fixed_point.read_scale(scale)
        columns = fixed_point.read_columns(gradients, hessians)
        arrays.check_length(columns[0], "gradients", self.n_rows, "row of binned")
        quantised = fixed_point.quantise(columns, fixed, self.engine)
        if self.engine == "cuda":
            cuda.synchronize()  # the next reader may be on another stream
        self._gradients, self._fixed_scale = quantised, fixed

    def build(
        self, rows: object = None, *, features: object = None, n_folds: int | None = None
    ) -> Histogram:
        """Build the histogram of a set of rows.

        Parameters
        ----------
        rows : RowSet or array of int, optional
            Distinct rows, in any order. None means all.
        features : array of int, optional
            The features to fill in. The others are zero.
        n_folds : int, optional
            Keep sums for each fold apart. Row i belongs to fold `i % n_folds`.

        Returns
        -------
        Histogram
            Sums and counts for each feature and bin.

        Examples
        --------
        >>> builder = ww.HistogramBuilder([[0], [1], [1]], [1.0, 2.0, 4.0], n_bins=2)
        >>> builder.build([0, 2]).sum_gradients
        array([[1., 4.]])
        """
        return self._build([self._read_rows(rows)], *self._read_shape(features, n_folds))[0]

    def partition(
        self,
        rows: object,
        feature: int,
        bin: int,
        *,
        missing_bin: int | None = None,
        missing_left: bool = False,
    ) -> tuple[RowSet, RowSet]:
        """Split rows into those whose `feature` is at most `bin`, and the rest.

        Parameters
        ----------
        rows : RowSet or array of int or None
            Distinct rows, in any order. None means all.
        feature, bin : int
            The feature to test, and its last bin that goes left.
        missing_bin : int, optional
            The bin of missing values.
        missing_left : bool
            Whether rows in `missing_bin` go left.

        Returns
        -------
        left, right : RowSet
            Read-only row numbers in their given order, which work like int32 arrays. The builder
            takes them back without checking or moving them.

        Examples
        --------
        >>> builder = ww.HistogramBuilder([[2], [0], [1]], np.ones(3))
        >>> [side.tolist() for side in builder.partition(None, feature=0, bin=1)]
        [[1, 2], [0]]
        """
        split = (feature, bin, missing_left)
        rule = read_rule(split, "the split", self._layout, read_missing_bin(missing_bin))
        return self._partition([self._read_rows(rows)], [rule])[0]

    def build_many(
        self, row_sets: Iterable[object], *, features: object = None, n_folds: int | None = None
    ) -> list[Histogram]:
        """Build the histogram of each set of rows: on the GPU, in one launch.

        Parameters
        ----------
        row_sets : list
            Each node's rows, as `build` takes them. Sets may overlap, or be empty.
        features, n_folds
            As for `build`, and the same for every node.

        Returns
        -------
        list of Histogram
            What `build` gives for each set, to the bit.

        Examples
        --------
        >>> builder = ww.HistogramBuilder([[0], [1], [1]], [1.0, 2.0, 4.0], n_bins=2)
        >>> [each.sum_gradients.tolist() for each in builder.build_many([[0, 1], [2]])]
        [[[1.0, 2.0]], [[0.0, 4.0]]]
        """
        return self._build(self._read_sets(row_sets), *self._read_shape(features, n_folds))

    def partition_many(
        self,
        row_sets: Iterable[object],
        splits: Iterable[object],
        *,
        missing_bin: int | None = None,
    ) -> list[tuple[RowSet, RowSet]]:
        """Partition each set of rows by its own split, waiting for the GPU only once.

        Parameters
        ----------
        row_sets : list
            Each node's rows, as `partition` takes them.
        splits : list
            For each node, a split from `warpwood.boosting.best_splits`, or a tuple
            `(feature, bin)` or `(feature, bin, missing_left)`.
        missing_bin : int, optional
            The bin of missing values.

        Returns
        -------
        list of (RowSet, RowSet)
            What `partition` gives for each node.

        Examples
        --------
        >>> builder = ww.HistogramBuilder([[0], [1], [2], [3]], np.ones(4))
        >>> sides = builder.partition_many([[0, 1], [2, 3]], [(0, 0), (0, 3)])
        >>> [(left.tolist(), right.tolist()) for left, right in sides]
        [([0], [1]), ([2, 3], [])]
        """
        nodes, missing_bin = self._read_sets(row_sets), read_missing_bin(missing_bin)
        rules = [
            read_rule(split, f"splits[{at}]", self._layout, missing_bin)
            for at, split in enumerate(one_per_node(splits, "splits"))
        ]
        arrays.check_length(rules, "splits", len(nodes), "set of rows")
        return self._partition(nodes, rules)

    def build_children(
        self, parents: Iterable[Histogram], sides: Iterable[tuple[object, object]]
    ) -> list[tuple[Histogram, Histogram]]:
        """Get both children's histograms for each node, reading only the smaller child's rows.

        The smaller children are built together, and subtracted from their parents together.

        Parameters
        ----------
        parents : list of Histogram
            Each node's histogram, of this builder's present gradients. All have the same features
            and folds, which the children inherit. They are left as they are.
        sides : list of (rows, rows)
            Each node's left and right rows, as `partition_many` gives them.

        Returns
        -------
        list of (Histogram, Histogram)
            What `build` gives for the left rows and for the right rows, to the bit.

        Examples
        --------
        >>> builder = ww.HistogramBuilder([[0], [1], [1]], [1.0, 2.0, 4.0], n_bins=2)
        >>> sides = builder.partition_many([None], [(0, 0)])
        >>> [(left, right)] = builder.build_children([builder.build()], sides)
        >>> right.sum_gradients
        array([[0., 6.]])
        """
        parents, pairs = one_per_node(parents, "parents"), one_per_node(sides, "sides")
        arrays.check_length(pairs, "sides", len(parents), "parent")
        if not parents:
            return []
        smaller, are_left = zip(*map(self._smaller, range(len(pairs)), parents, pairs), strict=True)
        first = parents[0]._contents
        built = self._build(list(smaller), first.layout, first.n_folds)
        children = zip(built, differences(parents, built), are_left, strict=True)
        return [(child, rest) if is_left else (rest, child) for child, rest, is_left in children]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {
            "_bins": arrays.to_host(self._bins.by_row)[:, : self.n_features],
            "_gradients": replace(self._gradients, values=arrays.to_host(self._gradients.values)),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        device.require(self.engine)
        on_gpu = self.engine == "cuda"
        values = arrays.placed(self._gradients.values, device=on_gpu)
        self._gradients = replace(self._gradients, values=values)
        self._bins = BinMatrix(state["_bins"], self._layout, device=on_gpu)

    def __repr__(self) -> str:
        size = f"{self.n_rows:,} rows x {self.n_features:,} features"
        return f"<HistogramBuilder of {size}, engine {self.engine}>"

    def _check_device(self) -> None:
        if self.engine == "cuda":
            cuda.check_current_device(self._bins.by_row, "the builder")

    def _read_rows(self, rows: object, name: str = "rows") -> NodeRows:
        return read_rows(rows, name, self.n_rows, device=self.engine == "cuda")

    def _read_shape(self, features: object, n_folds: int | None) -> tuple[BinLayout, int | None]:
        layout = self._layout if features is None else self._layout.select(features)
        if n_folds is not None:
            n_folds = scalars.integer(n_folds, "n_folds", low=1)
            layout.check_size(n_folds)
        return layout, n_folds

    def _build(
        self, nodes: list[NodeRows], layout: BinLayout, n_folds: int | None
    ) -> list[Histogram]:
        if not nodes:
            return []
        self._check_device()
        held = self._gradients  # read once: another thread may replace it
        row_sets = [rows for rows, _ in nodes]
        with self._counting_time() if self._is_auto and self.engine == "numpy" else nullcontext():
            engine = OPERATION.module(self.engine)
            built = engine.build(self._bins, held.values, row_sets, layout, n_folds or 1)
        shape, origin = (layout, n_folds, held.scale), (held.magnitude, held.token)
        sizes = sizes_of(row_sets, self.n_rows)
        return [
            Histogram(cells, Contents(*shape, size, *origin, lineage), self.engine, self._on_device)
            for cells, size, (_, lineage) in zip(built, sizes, nodes, strict=True)
        ]

    def _counting_time(self) -> AbstractContextManager[None]:
        """Both CPU engines read the same state, so a much used builder can move on to Numba."""
        self.engine = OPERATION.choose("auto", 0)
        return OPERATION.timed("auto", self.engine)

    def _partition(self, nodes: list[NodeRows], rules: list[Rule]) -> list[tuple[RowSet, RowSet]]:
        self._check_device()
        return partition(self._bins, nodes, rules, self.engine, on_device=self._on_device)

    def _read_sets(self, row_sets: object) -> list[NodeRows]:
        listed = one_per_node(row_sets, "row_sets")
        return [self._read_rows(rows, f"row_sets[{at}]") for at, rows in enumerate(listed)]

    def _smaller(self, at: int, parent: object, pair: object) -> tuple[NodeRows, bool]:
        """The side that has fewer rows, and whether it is the left."""
        contents = parent._contents if isinstance(parent, Histogram) else None
        if not (contents and contents.lineage and contents.source is self._gradients.token):
            raise InputError(
                f"parents[{at}] must be the histogram of a node, from this builder and since its "
                "gradients were last set"
            )
        if not (isinstance(pair, (tuple, list)) and len(pair) == 2):
            raise InputError(f"sides[{at}] must be a pair: the left rows and the right rows")
        name = f"sides[{at}]"
        left, right = self._read_rows(pair[0], name), self._read_rows(pair[1], name)
        n_left, n_right = sizes_of([left[0], right[0]], self.n_rows)
        if n_left + n_right != contents.n_terms:
            raise InputError(
                f"sides[{at}] has {n_left + n_right:,} rows, "
                f"but parents[{at}] has {contents.n_terms:,}"
            )
        (rows, lineage), (_, other) = (left, right) if n_left <= n_right else (right, left)
        family = Lineage(lineage.own, contents.lineage.own, other.own)
        return (rows, family), n_left <= n_right


def one_per_node(given: object, name: str) -> list[Any]:
    if not isinstance(given, Iterable) or isinstance(given, RowSet):
        raise InputError(f"{name} must be a list with an entry for each node, not {given!r}")
    return list(given)
