"""A graph's edges in one direction, as CSR whose rows keep NetworkX's order of insertion."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.building.networkx import Nodes, all_values, plain_dicts, rows_of, structure
from warpwood.graphs.csr import Csr, entries_of, running_totals
from warpwood.integrations.networkx.weights import Attributes, Weights


class Edges(ABC):
    """An entry is a node's neighbour. In a multigraph it stands for a bundle of parallel edges."""

    def __init__(self, indptr: HostArray, indices: HostArray) -> None:
        self.indptr = indptr.astype(np.int64)
        self.indices = indices.astype(np.int32)

    @property
    def bundles(self) -> HostArray | None:
        """Where each entry's edges start, and where the last one's end; None if all are single."""
        return None

    @cached_property
    def ones(self) -> Weights:
        n_edges = len(self.indices) if self.bundles is None else self.bundles[-1]
        return Weights(np.ones(n_edges, dtype=np.int8), self.bundles)

    @abstractmethod
    def weights(self, weight: Hashable | None) -> Weights:
        """The weights as they are now. An edge without the attribute weighs 1."""

    def last_weights(self, weight: Hashable | None) -> Weights:
        """The weights as last read, for a caller that checks those it uses with `unchanged`."""
        return self.weights(weight)

    def unchanged(self, weights: Weights, weight: Hashable | None, edges: HostArray) -> bool:
        """Whether some distinct edges still have these weights."""
        return True

    def with_lengths(self, weights: Weights) -> tuple[HostArray, ...]:
        return self.indptr, self.indices, weights.merged("min"), weights.kinds

    @cached_property
    def first_edges(self) -> HostArray:
        """Like `indptr`, but counting each parallel edge."""
        return self.indptr if self.bundles is None else self.bundles[self.indptr]


class FixedEdges(Edges):
    """The edges of a warpwood Graph, which are those of its `to_networkx()`."""

    def __init__(self, rows: Csr) -> None:
        super().__init__(rows.indptr, rows.indices)
        self._weights = None if rows.weights is None else Weights(rows.weights.copy(), None)

    def weights(self, weight: Hashable | None) -> Weights:
        return self._weights if self._weights and weight == "weight" else self.ones


class EditableEdges(Edges):
    """Edges whose attributes are in NetworkX's dictionaries, where they may change unannounced."""

    def __init__(self, indptr: HostArray, indices: HostArray) -> None:
        super().__init__(indptr, indices)
        self._readings: dict[Hashable, Weights] = {}

    @property
    @abstractmethod
    def attributes(self) -> Attributes: ...

    def weights(self, weight: Hashable | None) -> Weights:
        last = self._readings.get(weight)
        if last is not None and _trusts_cache():
            return last
        # Most unweighted graphs have no attributes at all, which is the quickest thing to ask.
        if weight is None or self.attributes.are_empty():
            last = self.ones
        elif last is None or not self.attributes.still_give(last, weight, None):
            last = Weights(self.attributes.read(weight), self.bundles)
        self._readings[weight] = last
        return last

    def last_weights(self, weight: Hashable | None) -> Weights:
        return self._readings.get(weight) or self.weights(weight)

    def unchanged(self, weights: Weights, weight: Hashable | None, edges: HostArray) -> bool:
        if weight is None or _trusts_cache():
            return True
        # Picking out most of the edges would cost more than reading them all.
        few = 2 * len(edges) < len(weights.values)
        return self.attributes.still_give(weights, weight, edges if few else None)


class ListedEdges(EditableEdges):
    """Edges read from NetworkX's dictionaries of neighbours."""

    def __init__(self, adjacency: Mapping[Any, Any], nodes: Nodes, *, multigraph: bool) -> None:
        self._rows = rows_of(adjacency, nodes.labels)
        self._multigraph = multigraph
        super().__init__(*structure(self._rows, nodes))

    @cached_property
    def bundles(self) -> HostArray | None:
        if not self._multigraph:
            return None
        return _bundles(np.fromiter(map(len, self._entries), dtype=np.int64))

    @cached_property
    def attributes(self) -> Attributes:
        return Attributes(all_values(self._entries) if self._multigraph else self._entries)

    @cached_property
    def _entries(self) -> list[Any]:
        entries = all_values(self._rows)
        return plain_dicts(entries) if self._multigraph else entries


class InducedEdges(EditableEdges):
    """The edges among some nodes, cut from the arrays of the whole graph."""

    def __init__(self, whole: EditableEdges, nodes: HostArray) -> None:
        renumbered = np.full(len(whole.indptr) - 1, -1, dtype=np.int32)
        renumbered[nodes] = np.arange(len(nodes))
        offsets, entries = _spans(whole.indptr, nodes)
        neighbours = renumbered[whole.indices[entries]]
        stays = neighbours >= 0
        super().__init__(running_totals(stays)[offsets], neighbours[stays])
        self._whole, self._entries = whole, entries[stays]

    @cached_property
    def bundles(self) -> HostArray | None:
        starts = self._whole.bundles
        return None if starts is None else _bundles(np.diff(starts)[self._entries])

    @cached_property
    def attributes(self) -> Attributes:
        starts = self._whole.bundles
        edges = self._entries if starts is None else _spans(starts, self._entries)[1]
        return Attributes(self._whole.attributes.array[edges].tolist())


def _spans(starts: HostArray, chosen: HostArray) -> tuple[HostArray, HostArray]:
    """The chosen spans of an array end to end: where each begins, and the index of each item."""
    offsets, _, items = entries_of(starts, chosen)
    return offsets, items


def _bundles(multiplicities: HostArray) -> HostArray | None:
    return running_totals(multiplicities) if (multiplicities != 1).any() else None


def _trusts_cache() -> bool:
    return bool(nx.config.backends.get("warpwood", {}).get("trust_cache"))
