"""Scores of pairs by their common neighbours, computed a batch ahead of the caller.

A sum of three or more terms depends on the order of NetworkX's set, so that set is made again.
NetworkX reads the graph anew for each pair, so after any sign of an edit it scores the rest.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from itertools import chain, islice
from typing import Any, TypeAlias

import networkx as nx
import numpy as np

from warpwood.graphs.features.similarity import OPERATION
from warpwood.graphs.features.similarity.measures import neighborhoods
from warpwood.integrations.networkx import budget, compat
from warpwood.integrations.networkx.cache import edit_check, entry_of, is_being_edited
from warpwood.integrations.networkx.compat import AnyGraph
from warpwood.integrations.networkx.conversion import Conversion, as_networkx, converted
from warpwood.integrations.networkx.rules import NeedsNetworkX, dispatch_rule

Scores: TypeAlias = Iterator[tuple[Any, Any, float]]

STEPS_PER_PAIR = 25  # NetworkX's least cost, in rows and entries of a breadth-first search
PAIRS_PER_BATCH = 1 << 16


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
    try:
        are_pairs = ebunch is None or set(map(len, ebunch)) <= {2}
        if are_pairs and (ebunch is None or set(G).issuperset(chain.from_iterable(ebunch))):
            return _scores(name, G, ebunch, edit_check(G))
    except TypeError:
        pass
    raise NeedsNetworkX("ebunch holds something else than pairs of the graph's nodes")


def _scores(name: str, G: AnyGraph, ebunch: Any, is_current: Callable[[], bool]) -> Scores:
    ahead, live = (nx.non_edges(G) if ebunch is None else iter(ebunch) for _ in range(2))
    rows = compat.rows(G)
    neighbours = cache(lambda v: rows[v].keys() - {v})  # the same set for every u that it lacks
    # The checks below cannot see an unfinished edit change a common neighbour's degree.
    is_safe = name == "jaccard_coefficient" or not is_being_edited(G)
    while is_safe and is_current() and (batch := list(islice(ahead, PAIRS_PER_BATCH))):
        scores, sizes, term_of = _batch(name, converted(G), list(chain.from_iterable(batch)))
        for known, score, size, pair in zip(batch, scores, sizes, live, strict=False):
            u, v = known
            a, b = rows[u], rows[v]
            # A method such as add_edges_from announces its edits only when it has taken every item.
            if len(a) + len(b) != size or (pair is not known and tuple(pair) != (u, v)):
                live = chain([pair], live)
                break
            if score is None:
                score = sum(
                    map(term_of, a.keys() & (b.keys() - {u, v} if u in b else neighbours(v)))
                )
            yield u, v, score
            if len(a) + len(b) != size or not is_current():
                break
        else:
            continue
        break
    theirs: Any = compat.original(name)
    for pair in live:
        one: list[Any] = []
        their_scores = theirs(G, one)  # NetworkX checks its nodes now, not when it comes to them
        one.append(pair)
        yield next(their_scores)


def _batch(name: str, conversion: Conversion, ends: list[Any]) -> tuple[Iterable[Any], Any, Any]:
    """Each pair's score, or None if order matters; its rows' total length; and each node's term."""
    near = neighborhoods(conversion.graph._adjacency, device=False)
    a, b = conversion.nodes.positions(ends).reshape(-1, 2).T.astype(np.int32, order="C")
    add_up, ones = OPERATION.module("numba").shared_sums, np.ones(len(near.sizes))
    counts, sizes = add_up(near.rows, ones, a, b), (near.sizes[a] + near.sizes[b]).astype(int)
    scores = np.zeros(len(a), dtype=object)  # an empty sum, or an empty union, gives the int 0
    if name == "jaccard_coefficient":
        overlaps = add_up(near.rows_with_loops, ones, a, b) if near.loops.any() else counts
        scores[sizes > 0] = (counts / np.maximum(sizes - overlaps, 1))[sizes > 0]
        return scores.tolist(), sizes.tolist(), None

    def tabulate() -> tuple[Any, dict[Any, float]]:
        degrees = (near.sizes + near.loops).clip(1).tolist()
        with np.errstate(divide="ignore"):  # NumPy's logarithm has other last bits
            terms = 1 / np.array(list(map(math.log, degrees)) if "adar" in name else degrees)
        return terms, conversion.by_node(terms)

    terms, term_by_node = conversion.cached(name, tabulate)
    few = np.flatnonzero((counts > 0) & ((counts < 3) | (a == b)))
    scores[few] = sums = add_up(near.rows, terms, a[few], b[few])
    scores[counts > 2] = None
    sizes[few[np.isinf(sums)]] = -1  # so that NetworkX gets the pair, and divides by zero
    return scores.tolist(), sizes.tolist(), term_by_node.__getitem__
