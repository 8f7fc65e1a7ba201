"""Scores of pairs by their common neighbours.

NetworkX reads the graph anew for each pair. We compute a batch ahead, and give its scores for as
long as Python can prove that no row has been touched. Otherwise, and where rows are so short that a
batch would gain nothing, the pairs are scored one by one from the graph as it is.

The last bit of a sum depends on the order of NetworkX's set, so that set is filled in its order.
"""

import math
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from itertools import chain, islice, pairwise
from operator import length_hint
from typing import Any, TypeAlias

import networkx as nx
import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.csr import running_totals
from warpwood.graphs.features.similarity import OPERATION
from warpwood.graphs.features.similarity.measures import neighborhoods
from warpwood.integrations.networkx import budget, compat
from warpwood.integrations.networkx.cache import edit_check, entry_of
from warpwood.integrations.networkx.compat import AnyGraph
from warpwood.integrations.networkx.conversion import as_networkx, converted
from warpwood.integrations.networkx.rules import NeedsNetworkX, dispatch_rule
from warpwood.integrations.networkx.watching import Watch
from warpwood.runtime.loading import load

#: Pairs as they were given, and the positions of their first and second nodes.
Batch: TypeAlias = tuple[list[Any], HostArray]
Scores: TypeAlias = Iterator[tuple[Any, Any, float]]

STEPS_PER_PAIR = 25  # NetworkX's least cost, in rows and entries of a breadth-first search
FIRST_PAIRS, PAIRS_PER_BATCH = 1 << 8, 1 << 16  # batches grow, since few scores may be wanted
NEIGHBOURS_AT_ONCE = 1 << 18
SHORT_ROW = 6
ROWS_PER_PAIR = 10  # that can be checked for edits in the time that a batch saves on a pair
#: What a common neighbour adds, by its degree. NumPy's logarithm has other last bits.
_TERMS: dict[str, Callable[[int], float]] = {
    "adamic_adar_index": cache(lambda degree: 1 / math.log(degree)),
    "resource_allocation_index": cache(lambda degree: 1 / degree),
}


def _cost(G: AnyGraph, ebunch: Any) -> float:
    n_pairs = len(G) ** 2 // 4 if ebunch is None else len(ebunch)
    return STEPS_PER_PAIR * n_pairs / max(budget.size(G, entry_of(G)), 1)


_rule = dispatch_rule(
    cost=_cost, compiled=True, ebunch=lambda pairs: pairs is None or isinstance(pairs, Collection)
)


@_rule
def jaccard_coefficient(G: AnyGraph, ebunch: Any = None) -> Scores:
    return _checked("jaccard_coefficient", as_networkx(G), ebunch)


@_rule
def adamic_adar_index(G: AnyGraph, ebunch: Any = None) -> Scores:
    return _checked("adamic_adar_index", as_networkx(G), ebunch)


@_rule
def resource_allocation_index(G: AnyGraph, ebunch: Any = None) -> Scores:
    return _checked("resource_allocation_index", as_networkx(G), ebunch)


def _checked(name: str, G: AnyGraph, ebunch: Any) -> Scores:
    rows, batches = compat.rows(G), None
    are_many = ebunch is None or len(ebunch) * ROWS_PER_PAIR >= len(G)
    # The rows of a view are no dictionaries, and their sets have another order.
    are_plain = are_many and set(map(type, rows.values())) == {dict}
    are_short = are_plain and max(map(len, rows.values())) <= SHORT_ROW
    try:
        if are_plain and not are_short:
            batches = _Batches(name, G, ebunch)
        elif ebunch is not None:
            for u, v in ebunch:
                if u not in rows or v not in rows:
                    raise KeyError
    except (KeyError, TypeError, ValueError) as error:
        raise NeedsNetworkX("ebunch holds something else than pairs of nodes") from error
    pairs = iter(nx.non_edges(G) if ebunch is None else ebunch)
    return _scores(name, G, pairs, batches, are_short)


def _scores(
    name: str, G: AnyGraph, pairs: Iterator[Any], batches: "_Batches | None", are_short: bool
) -> Scores:
    for _, known, score, pair in chain.from_iterable(batches.beside(pairs) if batches else ()):
        if pair is not known and (*pair,) != known:
            pairs = chain([pair], pairs)
            break
        u, v = pair
        yield u, v, score
    rows, term = compat.rows(G), _TERMS.get(name)
    zero = 0 if term else 0.0  # but an empty union gives the int too
    for u, v in pairs:
        try:
            b = rows[v]
            for node in rows[u] if are_short else rows[u].keys() & b.keys():
                if node in b:
                    break
            else:
                if term or b:
                    yield u, v, zero
                    continue
        except KeyError:  # the node has been removed, and NetworkX says so
            nx.common_neighbors(G, u, v) if term else (G[u], G[v])
            raise
        a = rows[u]
        if term:
            common = a.keys() & (b.keys() - {u, v})
            yield u, v, sum([term(len(rows[node]) + (node in rows[node])) for node in common])
        else:
            both = a.keys() & b.keys()
            yield u, v, len(both - {u, v}) / (len(a) + len(b) - len(both)) if a or b else 0


class _Batches:
    """Scores that are computed ahead, by the kernels of `warpwood.similarity`."""

    def __init__(self, name: str, G: AnyGraph, ebunch: Any) -> None:
        self._name, self._conversion = name, converted(G)
        self._near = neighborhoods(self._conversion.graph._adjacency, device=False)
        edges, is_current = self._conversion.adjacency(), edit_check(G)
        dictionaries = [compat.rows(G), *compat.rows(G).values()]
        self._watch = Watch(
            dictionaries, edges.indptr, lambda _: is_current() and edges.holds(), "structure"
        )
        self._terms = self._conversion.cached(name, self._tabulate) if name in _TERMS else None
        # NetworkX checks given pairs at once.
        self._batches = self._read(nx.non_edges(G)) if ebunch is None else [*self._read(ebunch)]

    def beside(self, pairs: Iterator[Any]) -> Iterator[Iterator[tuple[Any, ...]]]:
        """Runs of a proof of no edit, a pair as it was read, its score, and the pair now."""
        batches = iter(self._batches)
        while self._watch.holds() and (batch := next(batches, None)):
            known, scores, n_left = iter(batch[0]), iter(self._score(*batch[1])), len(batch[0])
            while n_left:
                yield zip(self._watch.while_untouched(), known, scores, pairs, strict=False)
                n_given, n_left = n_left - length_hint(known), length_hint(known)
                if n_left and n_given * ROWS_PER_PAIR < len(self._near.sizes):
                    return

    def _read(self, pairs: Iterable[Any]) -> Iterator[Batch]:
        pairs, position = iter(pairs), self._conversion.nodes.position
        size = FIRST_PAIRS
        while batch := list(map(tuple, islice(pairs, size := min(4 * size, PAIRS_PER_BATCH)))):
            ends = [position[u] for u, _ in batch], [position[v] for _, v in batch]
            yield batch, np.array([array("I", each) for each in ends], dtype=np.int32)

    def _tabulate(self) -> tuple[HostArray, dict[Any, float], tuple[HostArray, ...]]:
        """Each node's term; and the rows ascending, as listed and in the order of their sets."""
        conversion, near = self._conversion, self._near
        degrees = (near.sizes + near.loops).astype(int).tolist()
        terms = np.array([_TERMS[self._name](each) if each > 1 else math.nan for each in degrees])
        rows = map(compat.rows(conversion.source).__getitem__, conversion.nodes.labels)
        as_sets = conversion.nodes.positions([*chain.from_iterable(r.keys() - () for r in rows)])
        whole = near.rows_with_loops
        orders = whole.indices, conversion.adjacency().indices, as_sets.astype(np.int32)
        return terms, conversion.by_node(terms), (whole.indptr, *orders)

    def _score(self, a: HostArray, b: HostArray) -> list[Any]:
        near, add_up = self._near, OPERATION.module("numba").shared_sums
        scores = np.zeros(len(a), dtype=object)  # an empty sum, or an empty union, gives the int 0
        counts = add_up(near.rows, ones := np.ones(len(near.sizes)), a, b)
        if self._terms is None:
            sizes = near.sizes[a] + near.sizes[b]
            overlaps = add_up(near.rows_with_loops, ones, a, b) if near.loops.any() else counts
            scores[sizes > 0] = (counts / np.maximum(sizes - overlaps, 1))[sizes > 0]
            return list(scores.tolist())
        terms, by_node, rows = self._terms
        few, many = np.flatnonzero((counts > 0) & (counts < 3)), np.flatnonzero(counts > 2)
        scores[few] = add_up(near.rows, terms, a[few], b[few])
        find = load("warpwood.integrations.networkx.replay._numba_neighbours").common_neighbours
        blocks = counts[many].cumsum() // NEIGHBOURS_AT_ONCE
        for some in np.split(many, np.flatnonzero(np.diff(blocks)) + 1):
            bounds = running_totals(counts[some].astype(np.int64))
            common = self._conversion.named(find(*rows, a[some], b[some], bounds))
            sets = (set(common[start:stop]) for start, stop in pairwise(bounds.tolist()))
            scores[some] = [sum(map(by_node.__getitem__, each)) for each in sets]
        # A node may share with itself a neighbour of degree 1, whose logarithm is 0.
        for pair in np.flatnonzero(a == b):
            if math.isnan(scores[pair]):
                return list(scores[:pair].tolist())
        return list(scores.tolist())
