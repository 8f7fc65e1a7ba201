"""NetworkX's dictionaries as CSR arrays, keeping the order of nodes and of neighbours.

Conversion is most of a first call, so no Python code runs per edge: the loops are `map`, `chain`
and `array`, which are C. Rows go in blocks, whose objects stay in cache between those passes.
"""

import math
import sys
from array import array
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain, islice, repeat
from operator import contains
from typing import Any, NoReturn, TypeAlias

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.building import compressed
from warpwood.graphs.building.unused import EDGES_SAMPLED, Unused
from warpwood.graphs.csr import MERGES
from warpwood.graphs.labels import Labels, label_array
from warpwood.support.wording import listed

# Each node's neighbours, mapped to the edge's attributes (in a multigraph: to those of each key).
Rows: TypeAlias = list[dict[Any, Any]]

BLOCK_ENTRIES = 1 << 13
# Integer nodes index a table, in place of a dictionary, if it needs at most this many slots each.
TABLE_SLOTS_PER_NODE = 16


def is_networkx_graph(value: object) -> bool:
    networkx = sys.modules.get("networkx")  # if it is not loaded, nobody has one of its graphs
    return networkx is not None and isinstance(value, networkx.Graph)


def convert(
    G: Any, weight: Hashable | None, repeats: str | None
) -> tuple[Adjacency, Labels, Unused]:
    if not is_networkx_graph(G):
        raise InputError(f"G must be a NetworkX graph, not {type(G).__name__}")
    if callable(weight):
        raise InputError("weight must name an edge attribute or be None, not be a function")
    is_counted = repeats == "count"
    weight, rule = (None, "sum") if is_counted else (weight, repeats or "sum")
    nodes = list(G)
    rows = rows_of(G._adj, nodes)
    indptr, indices = structure(rows, Nodes(nodes))
    weights = edge_weights(G, rows, indptr, weight, rule)
    del rows  # a view's are copies
    if is_counted and weights is None:
        weights = np.ones(len(indices))
    edges = compressed.from_arrays(indptr, indices, weights)
    if not G.is_directed() and hasattr(G, "_graph"):
        compressed.check_symmetric(edges)  # an undirected view of a digraph may have two weights
    if repeats is None and weights is not None and G.is_multigraph():
        least = edge_weights(G, rows_of(G._adj, nodes), indptr, weight, "min")
        least = np.ones(len(indices)) if least is None else least
        edges = edges.with_lengths(compressed.from_arrays(indptr, indices, least).weights)
    labels = Labels(len(nodes), label_array(nodes))
    unused = Unused() if is_counted or not len(indices) else _unused(G, weight, weights)
    return Adjacency(edges, symmetric=not G.is_directed()), labels, unused


def _unused(G: Any, weight: Hashable | None, weights: HostArray | None) -> Unused:
    """The edges' other attributes, if none has `weight`. Only "weight" itself may be absent."""
    # A multigraph's weights may be no more than its numbers of parallel edges.
    may_have_it = weight is not None and weights is not None
    if may_have_it and (not G.is_multigraph() or any(weight in e[2] for e in G.edges(data=True))):
        return Unused()
    sample: dict[Hashable, object] = {}
    for _, _, attributes in islice(G.edges(data=True), EDGES_SAMPLED):
        sample.update(attributes)
    if weight not in (None, "weight"):
        found = f"the attributes {listed(list(map(str, sample)))}" if sample else "no attributes"
        raise InputError(f"no edge has the attribute {weight!r}; the edges have {found}")
    return Unused.among(sample, sought=weight is not None)


class Nodes:
    """A graph's nodes in NetworkX's order, and the way from a node to its position."""

    def __init__(self, labels: list[Any]) -> None:
        self.labels = labels

    @cached_property
    def position(self) -> dict[Any, int]:
        return dict(zip(self.labels, range(len(self.labels)), strict=True))

    @cached_property
    def _table(self) -> HostArray | None:
        """Positions indexed by node, if the nodes are small whole numbers."""
        kinds = set(map(type, self.labels))
        if not kinds or not all(kind is int or issubclass(kind, np.integer) for kind in kinds):
            return None
        try:
            numbers = _unsigned(self.labels)
        except OverflowError:
            return None
        size = int(numbers.max()) + 1
        if size > TABLE_SLOTS_PER_NODE * len(numbers):
            return None
        table = np.zeros(size, dtype=np.int32)
        table[numbers] = np.arange(len(numbers), dtype=np.int32)
        return table

    def positions(self, nodes: list[Any]) -> HostArray:
        """Where each of `nodes`, which are all in the graph, stands in `labels`."""
        if self._table is not None:
            with suppress(TypeError):  # an edge may have named node 1 as 1.0
                return self._table.take(_unsigned(nodes))
        return _unsigned(list(map(self.position.__getitem__, nodes)))


def _unsigned(numbers: list[Any]) -> HostArray:
    # `array` reads unsigned integers directly; signed ones, like NumPy, through a general parser.
    return np.asarray(array("I", numbers))


def rows_of(adjacency: Mapping[Any, Any], nodes: list[Any]) -> Rows:
    """The nodes' rows as plain dictionaries. A view's rows are filtered here, once."""
    return plain_dicts(list(map(adjacency.__getitem__, nodes)))


def plain_dicts(mappings: list[Any]) -> list[dict[Any, Any]]:
    return mappings if set(map(type, mappings)) <= {dict} else list(map(dict, mappings))


def all_values(dictionaries: list[dict[Any, Any]]) -> list[Any]:
    return list(chain.from_iterable(map(dict.values, dictionaries)))


def structure(
    rows: Rows, nodes: Nodes, types: set[type] | None = None
) -> tuple[HostArray, HostArray]:
    """The int64 offsets and the neighbours' int32 positions, in insertion order.

    The neighbours' types are added to any `types`, which is quick while they are in the cache.
    """
    indptr = np.zeros(len(rows) + 1, dtype=np.int64)
    np.cumsum(_unsigned(list(map(len, rows))), out=indptr[1:])
    indices = np.empty(indptr[-1], dtype=np.int32)
    for block, entries in row_blocks(indptr, BLOCK_ENTRIES):
        neighbours = list(chain.from_iterable(rows[block]))
        indices[entries] = nodes.positions(neighbours)
        if types is not None:
            types.update(map(type, neighbours))
    return indptr, indices


def row_blocks(indptr: HostArray, size: int) -> Iterator[tuple[slice, slice]]:
    """Runs of rows with at most `size` entries, or one longer row, and the span of the entries."""
    start = 0
    while start < len(indptr) - 1:
        stop = max(start + 1, int(indptr.searchsorted(indptr[start] + size, "right")) - 1)
        yield slice(start, stop), slice(indptr[start], indptr[stop])
        start = stop


def edge_weights(
    G: Any, rows: Rows, indptr: HostArray, weight: Hashable | None, repeats: str = "sum"
) -> HostArray | None:
    """The weight of each entry of G's `rows`, or None if every edge is single and has none.

    An edge without the attribute weighs 1, and parallel edges merge as `repeats` says.
    """
    if weight is None and not G.is_multigraph():
        return None
    read = partial(_parallel_weights, repeats=repeats) if G.is_multigraph() else _single_weights
    weights = None
    for block, entries in row_blocks(indptr, BLOCK_ENTRIES):
        try:
            found = read(all_values(rows[block]), weight)
        except (TypeError, ValueError, OverflowError):
            _refuse_weights(G, weight)
        if found is not None:
            if not np.isfinite(found).all():
                _refuse_weights(G, weight)
            if weights is None:
                weights = np.ones(indptr[-1])
            weights[entries] = found
    return weights


def _single_weights(edges: list[Any], weight: Hashable) -> HostArray | None:
    # Most unweighted graphs have no attributes at all, which is the quickest thing to ask.
    if not (any(edges) and any(map(contains, edges, repeat(weight)))):
        return None
    try:
        return floats(map(dict.get, edges, repeat(weight), repeat(1)))
    except TypeError:  # the attributes may be in some other kind of mapping
        return floats(edge.get(weight, 1) for edge in edges)


def _parallel_weights(
    bundles: list[Any], weight: Hashable | None, repeats: str
) -> HostArray | None:
    multiplicities = _unsigned(list(map(len, bundles)))
    each = None
    if weight is not None:
        each = _single_weights(all_values(plain_dicts(bundles)), weight)
    if repeats != "sum":
        starts = multiplicities.cumsum(dtype=np.int64) - multiplicities
        return None if each is None else MERGES[repeats].reduceat(each, starts)
    if each is None:
        return multiplicities if (multiplicities != 1).any() else None
    return np.bincount(np.repeat(np.arange(len(bundles)), multiplicities), each, len(bundles))


def floats(numbers: Iterable[Any]) -> HostArray:
    # Unlike NumPy, `array` takes neither the text "3" nor None for a number.
    return np.asarray(array("d", list(numbers)))


def _refuse_weights(G: Any, weight: Hashable | None) -> NoReturn:
    if not isinstance(weight, Hashable):
        raise InputError(f"weight must name an edge attribute or be None, not {weight!r}")
    for source, target, attributes in G.edges(data=True):
        value = attributes.get(weight, 1)
        with suppress(TypeError, ValueError, OverflowError):
            if math.isfinite(value):
                continue
        raise InputError(
            f"edge ({source!r}, {target!r}) has {weight!r} {value!r}, "
            "but a weight must be a finite number"
        )
    raise InputError(f"the {weight!r} of some parallel edges adds up to more than a float64 holds")
