"""A builder's methods for many nodes at once, such as a level of a tree."""

from collections.abc import Iterable

from warpwood import arrays
from warpwood.errors import InputError
from warpwood.histograms.builder.core import BuilderCore, NodeRows, one_per_node
from warpwood.histograms.histogram import Histogram, differences
from warpwood.histograms.partition.rules import read_missing_bin, read_rule
from warpwood.histograms.row_lists import Lineage, RowSet, sizes_of


class ManyNodes(BuilderCore):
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
        smaller = list(map(self._smaller, range(len(pairs)), parents, pairs))
        first = parents[0]._contents
        built = self._build([node for node, _ in smaller], first.layout, first.n_folds)
        return [
            (child, rest) if is_left else (rest, child)
            for child, rest, (_, is_left) in zip(
                built, differences(parents, built), smaller, strict=True
            )
        ]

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
