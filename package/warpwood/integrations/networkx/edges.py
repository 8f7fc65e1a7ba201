"""A graph's edges in one direction, as CSR whose rows keep NetworkX's order of insertion.

NetworkX announces an edit only when its method returns, and an assignment to an edge's attributes
never. So the arrays keep the objects that they were read from, and can say whether those of some
nodes, or of all, are still there.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from itertools import chain, compress, repeat
from operator import is_, methodcaller
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.building.networkx import Nodes, structure
from warpwood.graphs.csr import entries_of, owners_of, running_totals
from warpwood.integrations.networkx.rules import setting
from warpwood.integrations.networkx.watching import Watch, objects
from warpwood.integrations.networkx.weights import Weights, read_weights


class Contents:
    """The values that some dictionaries held. Each edge has its own, so they tell every edit."""

    def __init__(self, dictionaries: list[Any], starts: HostArray) -> None:
        self.dictionaries = dictionaries
        self.sizes = list(map(len, dictionaries))
        self.offsets = running_totals(np.fromiter(self.sizes, np.int64, len(dictionaries)))
        plain = set(map(type, dictionaries)) <= {dict}
        self._values_of: Callable[[Any], Iterable[Any]]
        self._values_of = dict.values if plain else methodcaller("values")
        self.values = list(chain.from_iterable(map(self._values_of, dictionaries)))
        self.watch = Watch(dictionaries, starts, self._are_the_same, "structure")

    @cached_property
    def _value_array(self) -> HostArray:
        return objects(self.values, len(self.values))

    def _are_the_same(self, chosen: HostArray | None) -> bool:
        dictionaries, sizes, values = self.dictionaries, self.sizes, self.values
        if chosen is not None:
            offsets, _, items = entries_of(self.offsets, chosen)
            dictionaries, sizes = self.watch.array.take(chosen).tolist(), np.diff(offsets).tolist()
            values = self._value_array.take(items).tolist()
        now = chain.from_iterable(map(self._values_of, dictionaries))
        return list(map(len, dictionaries)) == sizes and all(map(is_, now, values))


class Edges:
    """An entry is a node's neighbour. In a multigraph it stands for a bundle of parallel edges."""

    # Where each entry's edges start, and where the last one's end; None if all are single.
    bundles: HostArray | None = None
    # Whether each edge names its end as the graph's nodes do, and not as 1.0 for 1, say.
    is_spelled_alike = True
    keys: list[Any] | None = None  # of each edge of a multigraph, once `read_keys` has been called

    def __init__(self, indptr: HostArray, indices: HostArray) -> None:
        self.indptr = indptr.astype(np.int64, copy=False)
        self.indices = indices.astype(np.int32, copy=False)

    @cached_property
    def tails(self) -> HostArray:
        return np.asarray(owners_of(self.indptr, len(self.indices)))

    @cached_property
    def transpose(self) -> tuple[HostArray, HostArray, HostArray]:
        """Offsets, tails and entries, of the edges into each node."""
        counts = np.bincount(self.indices, minlength=len(self.indptr) - 1)
        entries = self.indices.argsort(kind="stable")
        return running_totals(counts), self.tails[entries], entries

    @cached_property
    def unsigned(self) -> tuple[HostArray, ...]:
        """Offsets, neighbours and the transpose's offsets, which Numba need not test for signs."""
        into = running_totals(np.bincount(self.indices, minlength=len(self.indptr) - 1))
        return self.indptr.view(np.uint64), self.indices.view(np.uint32), into.astype(np.uint64)

    @cached_property
    def heads(self) -> HostArray:
        """Like `indices`, but for each parallel edge."""
        return self.indices if self.bundles is None else self.indices.repeat(np.diff(self.bundles))

    @cached_property
    def first_edges(self) -> HostArray:
        """Like `indptr`, but counting each parallel edge."""
        return self.indptr if self.bundles is None else self.bundles[self.indptr]

    @cached_property
    def ones(self) -> Weights:
        return Weights(np.ones(self.first_edges[-1], dtype=np.int8), self.bundles)

    def with_lengths(self, weights: Weights) -> tuple[HostArray, ...]:
        return self.indptr, self.indices, weights.merged("min"), weights.kinds

    def weights(self, weight: Hashable | None) -> Weights:
        """The weights as they are now. An edge without the attribute weighs 1."""
        return self.ones

    def last_weights(self, weight: Hashable | None) -> Weights:
        """The weights as last read, for a caller that checks those it uses with `holds`."""
        return self.weights(weight)

    def holds(self, nodes: HostArray | None = None, weight: Hashable | None = None) -> bool:
        """Whether some distinct nodes' edges, or all, and their last weights are current."""
        return True

    def read_keys(self) -> None:
        """Fill in `keys`, if there are any. The edges must be current."""

    def rows_and_sizes(self, nodes: HostArray) -> tuple[list[Any], list[int]]:
        """The nodes' live rows and their lengths when read, for a generator's quick checks."""
        return [()] * len(nodes), [0] * len(nodes)


class FixedEdges(Edges):
    """The edges of a warpwood Graph, whose one attribute is "weight"."""

    def __init__(self, graph: Adjacency, reverse: bool) -> None:
        rows = graph.successors(reverse=reverse)
        super().__init__(rows.indptr.copy(), rows.indices.copy())

        def least() -> Any:
            return graph.by_length().successors(reverse=reverse).weights

        self._weights = None if rows.weights is None else Weights(rows.weights.copy(), None, least)

    def weights(self, weight: Hashable | None) -> Weights:
        return self._weights if self._weights and weight == "weight" else self.ones


class ListedEdges(Edges):
    """Edges read from NetworkX's dictionaries of neighbours.

    For a `subgraph`, the rows are those of the whole graph, and are filtered here.
    """

    def __init__(
        self, rows: list[Mapping[Any, Any]], nodes: Nodes, *, multigraph: bool, subgraph: bool
    ) -> None:
        self._nodes = nodes
        self._rows = Contents(rows, np.arange(len(rows) + 1))
        self._rows.watch.start()
        self._shown: list[bool] | None = None
        self._types: set[type] = set()  # of the edges' ends, unless this is a subgraph
        if subgraph:
            entries = self._filter(multigraph)
        else:
            super().__init__(*structure(rows, nodes, self._types))  # type: ignore[arg-type]
            entries = self._rows.values
        self._parallels = Contents(entries, self.indptr) if multigraph else None
        self._attributes = entries if self._parallels is None else self._parallels.values
        if self._parallels is not None and len(self._attributes) != len(entries):
            self.bundles = self._parallels.offsets
        self._readings: dict[Hashable, tuple[Weights, Watch]] = {}

    def _filter(self, multigraph: bool) -> list[Any]:
        rows, position = self._rows, self._nodes.position
        found = map(position.get, chain.from_iterable(rows.dictionaries), repeat(-1))
        heads = np.fromiter(found, dtype=np.int32, count=len(rows.values))
        shown = heads >= 0
        indptr, entries = running_totals(shown)[rows.offsets], np.flatnonzero(shown)
        # A view of a multigraph lists a much longer row in the order of its own nodes.
        for node in np.flatnonzero(np.diff(rows.offsets) > 2 * len(position)) if multigraph else ():
            row = entries[indptr[node] : indptr[node + 1]]
            row[:] = row[heads[row].argsort()]
        super().__init__(indptr, heads[entries])
        self._shown = shown.tolist()
        return list(map(rows.values.__getitem__, entries.tolist()))

    @cached_property
    def is_spelled_alike(self) -> bool:  # type: ignore[override]
        labels, position = self._nodes.labels, self._nodes.position
        heads = chain.from_iterable(self._rows.dictionaries)
        ends = heads if self._shown is None else list(compress(heads, self._shown))
        kinds = {*(self._types if self._shown is None else map(type, ends)), *map(type, labels)}
        if len(kinds) == 1 and not issubclass(kinds.pop(), tuple | frozenset):
            return True
        pairs = ((end, labels[position[end]]) for end in ends if end in position)
        return all(end is node or repr(end) == repr(node) for end, node in pairs)

    def weights(self, weight: Hashable | None) -> Weights:
        if weight is not None and not (weight in self._readings and self._weigh_the_same(weight)):
            self._readings[weight] = read_weights(
                self._attributes, self.first_edges, weight, self.ones
            )
        return self.last_weights(weight)

    def last_weights(self, weight: Hashable | None) -> Weights:
        if weight is None:
            return self.ones
        return self._readings[weight][0] if weight in self._readings else self.weights(weight)

    def holds(self, nodes: HostArray | None = None, weight: Hashable | None = None) -> bool:
        return (
            self._rows.watch.holds(nodes)
            and (self._parallels is None or self._parallels.watch.holds(nodes))
            and (weight is None or self._weigh_the_same(weight, nodes))
        )

    def read_keys(self) -> None:
        if self.keys is None and self._parallels is not None:
            self.keys = list(chain.from_iterable(self._parallels.dictionaries))

    def rows_and_sizes(self, nodes: HostArray) -> tuple[list[Any], list[int]]:
        sizes = self._rows.offsets.take(nodes + 1) - self._rows.offsets.take(nodes)
        return self._rows.watch.array.take(nodes).tolist(), sizes.tolist()

    def _weigh_the_same(self, weight: Hashable, nodes: HostArray | None = None) -> bool:
        return setting("trust_cache") or self._readings[weight][1].holds(nodes)
