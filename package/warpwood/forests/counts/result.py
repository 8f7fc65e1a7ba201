"""`BranchCounts`: the visits to every node, and the questions that they answer."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.forests.branches import routes
from warpwood.forests.branches.ancestry import ancestry_of, locate
from warpwood.forests.branches.conditions import feature_name
from warpwood.forests.drift.comparison import ALPHA, Drift
from warpwood.forests.drift.entries import NOTABLE_EFFECT
from warpwood.forests.drift.summary import summarise_drift
from warpwood.forests.drift.unseen import UnseenCategories, UnseenTally
from warpwood.forests.forest import Forest
from warpwood.forests.nodes import Kind, owned
from warpwood.forests.structure import node_numbers
from warpwood.io.archive import save_archive
from warpwood.io.files import write_whole
from warpwood.runtime import cpu

ARCHIVE_KIND = "counts"
MAX_ROWS = 2**63 - 1


@dataclass(frozen=True, eq=False, repr=False)
class BranchCounts:
    """How many rows visited each node. Get one from `branch_counts` or `load_counts`.

    Examples
    --------
    >>> X = np.arange(100.0).reshape(-1, 1)
    >>> forest = ww.boost(X, X[:, 0], n_trees=1, max_leaves=2)
    >>> counts = ww.branch_counts(forest, X)
    >>> counts.n_rows, counts[0].tolist()
    (100, [100, 50, 50])
    >>> (counts + counts).n_rows
    200
    """

    forest: Forest
    #: int64, read-only and on the host: all trees, one after another, as in `forest.nodes`.
    visits: HostArray
    #: The engine that counted. A sum of counts from several names them all: "cuda+numba".
    engine: str
    #: Whether `counts[t]` and `leaves(t)` are CuPy arrays, as they are for rows on the GPU.
    on_device: bool = field(default=False, kw_only=True)
    #: The category names that the model did not know. Read them through `unseen_categories`.
    unseen: UnseenTally = field(default_factory=UnseenTally, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.forest, Forest):
            raise InputError(f"forest must be a Forest, not {type(self.forest).__name__}")
        visits = owned(self.visits, "visits", np.int64)
        _check_visits(self.forest, visits)
        object.__setattr__(self, "visits", arrays.frozen(visits))

    @property
    def n_rows(self) -> int:
        """How many rows were counted."""
        return int(self.visits[0])

    def __len__(self) -> int:
        return self.forest.n_trees

    def __getitem__(self, t: int) -> Array:
        """int64 visits per node of tree t."""
        return arrays.placed(self.visits[self.forest._span(t)], device=self.on_device)

    def __iter__(self) -> Iterator[Array]:
        return (self[t] for t in range(len(self)))

    def leaves(self, t: int) -> Array:
        """int64 visits per leaf of tree t, indexed by the ids that `apply` gives.

        Parameters
        ----------
        t : int
            The tree. Negative numbers count from the end.

        Returns
        -------
        array of int64
            On the GPU if the rows were.

        Examples
        --------
        >>> X = np.arange(100.0).reshape(-1, 1)
        >>> forest = ww.boost(X, X[:, 0], n_trees=1, max_leaves=2)
        >>> counts = ww.branch_counts(forest, X)
        >>> int(counts.leaves(0)[ww.apply(forest, X)[0, 0]])
        50
        """
        span = self.forest._span(t)
        leaf_id = self.forest.nodes.leaf_id[span]
        by_id = np.zeros(leaf_id.max() + 1, dtype=np.int64)
        by_id[leaf_id[leaf_id >= 0]] = self.visits[span][leaf_id >= 0]
        return arrays.placed(by_id, device=self.on_device)

    def __add__(self, other: "BranchCounts") -> "BranchCounts":
        if not isinstance(other, BranchCounts):
            return NotImplemented
        check_same_model(self.forest, other.forest, "these counts cannot be added")
        if self.n_rows + other.n_rows > MAX_ROWS:
            raise InputError(f"the sum would count more than {MAX_ROWS:,} rows")
        engine = "+".join(sorted({*self.engine.split("+"), *other.engine.split("+")}))
        on_device = self.on_device or other.on_device
        visits, unseen = self.visits + other.visits, self.unseen + other.unseen
        return BranchCounts(self.forest, visits, engine, on_device=on_device, unseen=unseen)

    def __radd__(self, other: int) -> "BranchCounts":
        """Lets `sum` start from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        """The same visits to the same model, whichever engine counted them."""
        if not isinstance(other, BranchCounts):
            return NotImplemented
        same_visits = np.array_equal(self.visits, other.visits)
        return same_visits and self.forest.fingerprint == other.forest.fingerprint

    @cached_property
    def coverage(self) -> routes.Coverage:
        """Totals: `n_leaves`, `leaves_visited`, `n_unvisited` and `n_impossible`."""
        return routes.Coverage(self.forest, self.visits)

    @property
    def unseen_categories(self) -> list[UnseenCategories]:
        """The features that held category names that the model has never seen, most rows first."""
        return self.unseen.entries(self.forest, self.n_rows, UnseenTally(), 1)

    def unvisited(self, *, possible: bool | None = None) -> Sequence[routes.UnvisitedBranch]:
        """The topmost branches that no row took, those passed by the most rows first.

        Parameters
        ----------
        possible : bool, optional
            False keeps only those that no row could take, and True only the others.

        Returns
        -------
        sequence of UnvisitedBranch
            Each entry is made when it is read.

        Examples
        --------
        >>> X = np.arange(100.0).reshape(-1, 1)
        >>> forest = ww.boost(X, X[:, 0], n_trees=1, max_leaves=2)
        >>> ww.branch_counts(forest, X[:10]).unvisited()[0].rule
        'x[0] > 49.5 or missing'
        """
        if not isinstance(possible, bool | None):
            raise InputError(f"possible must be True, False or None, not {possible!r}")
        return self.coverage.branches(possible)

    def hot_paths(self, k: int = 10) -> list[routes.HotPath]:
        """The `k` leaves with the most rows. A tree that is one leaf has no path to list.

        Parameters
        ----------
        k : int, optional
            How many to list.

        Returns
        -------
        list of HotPath
            The busiest first.

        Examples
        --------
        >>> X = np.arange(100.0).reshape(-1, 1)
        >>> forest = ww.boost(X, X[:, 0], n_trees=1, max_leaves=2)
        >>> counts = ww.branch_counts(forest, X)
        >>> counts.hot_paths(1)[0].rule
        'x[0] <= 49.5'
        """
        return routes.hot_paths(self.forest, self.visits, scalars.integer(k, "k"))

    def compare(self, reference: "BranchCounts", *, alpha: float = ALPHA) -> Drift:
        """Rank features and splits by how far their traffic moved since `reference`.

        If nothing has changed, anything is called significant with probability at most `alpha`.

        Parameters
        ----------
        reference : BranchCounts
            Counts of the same model, such as those of its training rows.
        alpha : float, optional
            The chance of a false finding that is allowed, given independent rows.

        Returns
        -------
        Drift
            The features and splits that moved, the shift of the predictions, and any unseen
            categories.

        Examples
        --------
        >>> X = np.arange(100.0).reshape(-1, 1)
        >>> forest = ww.boost(X, X[:, 0], n_trees=1, max_leaves=2)
        >>> drift = ww.branch_counts(forest, X + 30).compare(ww.branch_counts(forest, X))
        >>> drift.features[0].verdict, drift.shift.total > 0
        ('drifted', True)
        """
        if not isinstance(reference, BranchCounts):
            raise InputError(
                f"reference must be BranchCounts, not {type(reference).__name__}; "
                "get them from branch_counts(forest, rows) or load_counts(path)"
            )
        check_same_model(self.forest, reference.forest, "these counts cannot be compared")
        for counts, name in ((self, "current"), (reference, "reference")):
            if counts.n_rows == 0:
                raise InputError(f"the {name} counts hold no rows, so there is nothing to compare")
        alpha = scalars.real(alpha, "alpha", low=0, high=1)
        unseen = self.unseen.entries(self.forest, self.n_rows, reference.unseen, reference.n_rows)
        return cpu.interruptibly(
            lambda: Drift(self.forest, self.visits, reference.visits, alpha, unseen),
            self.forest.n_nodes,
        )

    def to_arrow(self) -> Any:
        """One row per node: tree, node, parent, feature, threshold, leaf and visits.

        Returns
        -------
        pyarrow.Table
            Pruned nodes are left out.

        Examples
        --------
        >>> X = np.arange(100.0).reshape(-1, 1)
        >>> forest = ww.boost(X, X[:, 0], n_trees=1, max_leaves=2)
        >>> counts = ww.branch_counts(forest, X)
        >>> counts.to_arrow()["visits"].to_pylist()[:3]
        [100, 50, 50]
        """
        import pyarrow as pa

        forest, nodes = self.forest, self.forest.nodes
        number = node_numbers(forest.tree_offsets).astype(np.int32)
        used, which = np.unique(nodes.feature, return_inverse=True)
        names = [None if f < 0 else feature_name(forest, f) for f in used.tolist()]
        columns = {
            "tree": forest._node_tree,
            "node": number,
            "parent": pa.array(number[forest.parent], mask=forest.parent < 0),
            "feature": pa.array(names, pa.large_string()).take(which),
            "threshold": pa.array(nodes.stated_threshold, mask=nodes.kind != Kind.THRESHOLD),
            "leaf": pa.array(nodes.leaf_id, mask=~nodes.is_leaf),
            "visits": self.visits,
        }
        return pa.table(columns).filter(nodes.kind != Kind.ABSENT)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the counts and their forest to a file that `load_counts` reads back.

        Parameters
        ----------
        path : str or path
            The file to write.

        Examples
        --------
        >>> X = np.arange(100.0).reshape(-1, 1)
        >>> forest = ww.boost(X, X[:, 0], n_trees=1, max_leaves=2)
        >>> counts = ww.branch_counts(forest, X)
        >>> counts.save("rows.counts")
        >>> ww.load_counts("rows.counts") == counts
        True
        """
        description, columns = self.forest._to_parts()
        metadata = {"forest": description, "engine": self.engine, "unseen": self.unseen.to_json()}
        version = self.forest._format_version  # nothing else differs between formats 1 and 2
        save_archive(path, ARCHIVE_KIND, version, metadata, columns | {"visits": self.visits})

    def to_tl2cgen(self, path: str | os.PathLike[str]) -> None:
        """Write the annotation file that TL2cgen's compiler takes as `annotate_in`.

        Parameters
        ----------
        path : str or path
            The file to write.

        Examples
        --------
        >>> X = np.arange(100.0).reshape(-1, 1)
        >>> forest = ww.boost(X, X[:, 0], n_trees=1, max_leaves=2)
        >>> counts = ww.branch_counts(forest, X)
        >>> counts.to_tl2cgen("annotation.json")
        >>> ww.load_counts("annotation.json", forest) == counts
        True
        """
        with write_whole(path) as file:  # a JSON list that holds one list of counts per tree
            for t in range(len(self)):
                text = json.dumps(self.visits[self.forest._span(t)].tolist(), separators=(",", ":"))
                file.write(f"{',' if t else '['}{text}".encode())
            file.write(b"]")

    def report(self, path: str | os.PathLike[str], reference: "BranchCounts | None" = None) -> None:
        """Write one self-contained HTML page of coverage, drift, hot and dead paths, and trees.

        Parameters
        ----------
        path : str or path
            The file to write.
        reference : BranchCounts, optional
            Counts to compare with. Without them the page has no drift and no shift.

        Examples
        --------
        >>> X = np.arange(100.0).reshape(-1, 1)
        >>> forest = ww.boost(X, X[:, 0], n_trees=1, max_leaves=2)
        >>> counts = ww.branch_counts(forest, X)
        >>> ww.branch_counts(forest, X + 30).report("report.html", counts)
        """
        from warpwood.forests.report import SMALL_SAMPLE, Heading, write_report

        drift = None if reference is None else self.compare(reference)
        before, n_before = (None, 0) if reference is None else (reference.visits, reference.n_rows)
        unseen = self.unseen_categories if drift is None else drift.unseen
        context = {
            "n_rows": self.n_rows,
            "reference_rows": n_before,
            "unseen": sorted(unseen, key=lambda entry: not entry.notable),
            "shows_coverage": SMALL_SAMPLE * n_before <= self.n_rows,
            "notable_effect": NOTABLE_EFFECT,
            "summary": drift and summarise_drift(self.forest, drift),
        }
        heading = Heading("counts.html", context)
        write_report(path, heading, self.forest, self.visits, self.coverage, before, drift)

    def __reduce__(self) -> tuple[Any, ...]:
        # As host counts: the process that unpickles them may have no GPU.
        return BranchCounts, (self.forest, self.visits, self.engine), {"unseen": self.unseen}

    def __repr__(self) -> str:
        return f"<BranchCounts: {self.n_rows:,} rows, {len(self):,} trees, on {self.engine}>"


def check_same_model(forest: Forest, other: Forest, consequence: str) -> None:
    if forest is not other and forest.fingerprint != other.fingerprint:
        raise InputError(
            f"{consequence}, because the models differ: {forest!r} has fingerprint "
            f"{forest.fingerprint[:8]}, and {other!r} has {other.fingerprint[:8]}"
        )


def _check_visits(forest: Forest, visits: HostArray) -> None:
    """Refuse numbers that no rows could have produced."""
    arrays.check_length(visits, "visits", forest.n_nodes, "node")
    ancestry = ancestry_of(forest)
    expected = np.where(forest.depth < 0, 0, visits)
    expected[ancestry.splits] = visits[ancestry.left] + visits[ancestry.right]
    rules = {
        "a count cannot be negative": visits < 0,
        "the leaves below it have another total": visits != expected,
        f"tree 0 has {visits[0]:,} rows": (forest.depth == 0) & (visits != visits[0]),
    }
    for rule, wrong in rules.items():
        if wrong.any():
            tree, node = locate(forest, int(wrong.argmax()))
            found = visits[wrong.argmax()]
            raise InputError(f"tree {tree}, node {node} has {found:,} visits, but {rule}")
