"""PageRank with NetworkX's start, stop rule and exceptions: to its last bit, or on any engine."""

import sys
from collections.abc import Hashable, Mapping
from itertools import repeat
from typing import Any

import networkx as nx
import numpy as np

from warpwood import arrays, device
from warpwood.arrays import HostArray
from warpwood.graphs.centrality.pagerank import OPERATION
from warpwood.graphs.centrality.pagerank.problem import Problem
from warpwood.graphs.csr import owners_of
from warpwood.graphs.primitives.placement import graph_call
from warpwood.graphs.primitives.spmv import TYPICAL_STEPS
from warpwood.integrations.networkx.compat import RELEASE, AnyGraph
from warpwood.integrations.networkx.conversion import Conversion, converted
from warpwood.integrations.networkx.rules import (
    ALWAYS,
    dispatch_rule,
    is_attribute,
    is_integer,
    is_real,
    must_be_exact,
)
from warpwood.integrations.networkx.weights import Weights


@dispatch_rule(
    cost=ALWAYS,  # NetworkX builds a matrix on every call, by a slower conversion than ours
    alpha=lambda alpha: isinstance(alpha, float | int) and 0 <= alpha <= 1,
    max_iter=is_integer,
    tol=is_real,
    weight=is_attribute,
)
def pagerank(
    G: AnyGraph,
    alpha: float = 0.85,
    personalization: Mapping[Any, float] | None = None,
    max_iter: int = 100,
    tol: float = 1e-06,
    nstart: Mapping[Any, float] | None = None,
    weight: Hashable | None = "weight",
    dangling: Mapping[Any, float] | None = None,
) -> dict[Any, float]:
    if not len(G):
        return {}
    conversion = converted(G)
    nodes, weights = conversion.nodes.labels, conversion.weights(weight)
    is_exact = must_be_exact() and device.named_engine(None) != "cuda"
    graph = None if is_exact else conversion.graph_of(weights, "sum")._adjacency
    start = _distribution(nstart, nodes, "nstart")
    teleport = _distribution(personalization, nodes, "personalization", if_zero=ZeroDivisionError)
    from_sinks = teleport if dangling is None else _distribution(dangling, nodes, "dangling")
    limit = len(nodes) * tol
    if max_iter < 1 or not tol > 0:
        raise nx.PowerIterationFailedConvergence(max_iter)
    if graph is None:
        uniform = np.repeat(1.0 / len(nodes), len(nodes))
        vectors = (uniform if each is None else each for each in (start, teleport, from_sinks))
        matrix = weights.cached("transitions", lambda: _transitions(conversion, weights))
        scores, change = _iterate(*matrix, *vectors, alpha=alpha, limit=limit, max_iter=max_iter)
    else:  # in plain steps, since an extrapolation would stop elsewhere
        stop = min(float(limit), sys.float_info.max), int(max_iter)
        weighted = graph.csr.weights is not None
        problem = Problem(graph, weighted, float(alpha), teleport, from_sinks, start, *stop)
        scores, _, change = OPERATION.run(
            None,
            (graph.n_nodes + graph.n_entries) * min(int(max_iter), TYPICAL_STEPS),
            lambda engine: OPERATION.module(engine).iterate(problem),
            call=graph_call(graph),
            **graph.placement,
        )
    if not change < limit:
        raise nx.PowerIterationFailedConvergence(max_iter)
    return conversion.by_node(arrays.to_host(scores))


def _transitions(conversion: Conversion, weights: Weights) -> tuple[Any, HostArray]:
    """The transposed matrix of transitions, and the nodes with no way out.

    Rounding depends on the order of the terms, so SciPy gets them as NetworkX lists them: each
    undirected edge once, then all of them reversed, and then the self-loops taken away again.
    """
    from scipy import sparse

    edges, values, shape = (
        conversion.adjacency(),
        weights.numbers,
        (len(conversion.nodes.labels),) * 2,
    )
    tails, heads = owners_of(edges.first_edges, len(values)), edges.heads
    if not conversion.directed:
        once, loops = tails <= heads, tails == heads
        values = np.concatenate([values[once], values[once], -values[loops]])
        tails, heads = (
            np.concatenate([first[once], second[once], first[loops]])
            for first, second in ((tails, heads), (heads, tails))
        )
    matrix = sparse.coo_array((values, (tails, heads)), shape=shape).tocsr()
    totals = matrix.sum(axis=1)
    np.reciprocal(totals, out=totals, where=totals != 0)
    matrix.data *= totals.repeat(np.diff(matrix.indptr))
    return matrix.T, np.flatnonzero(totals == 0)


def _iterate(
    matrix: Any,
    sinks: HostArray,
    scores: HostArray,
    teleport: HostArray,
    from_sinks: HostArray,
    *,
    alpha: float,
    limit: float,
    max_iter: int,
) -> tuple[HostArray, float]:
    """The last scores, and how much the last step changed them."""
    restarts = (1 - alpha) * teleport
    for _ in range(max_iter):
        stuck = scores[sinks]  # which NetworkX adds up one by one, or from 3.7 in pairs
        total = stuck.cumsum()[-1] if len(sinks) and RELEASE < (3, 7) else stuck.sum()
        scores, previous = alpha * (matrix @ scores + total * from_sinks) + restarts, scores
        change = np.absolute(scores - previous).sum()
        if change < limit:
            break
    return scores, change


def _distribution(
    by_node: Mapping[Any, float] | None,
    nodes: list[Any],
    name: str,
    *,
    if_zero: type[Exception] | None = None,
) -> HostArray | None:
    """Each node's share. As in NetworkX, keys that are not nodes are ignored."""
    if by_node is None:
        return None
    shares = np.array(list(map(by_node.get, nodes, repeat(0))), dtype=np.float64)
    with np.errstate(all="ignore"):
        total = shares.sum()
        shares /= total
    if total == 0 and if_zero is not None:
        raise if_zero
    if not (shares.ndim == 1 and np.isfinite(total) and total != 0 and shares.min() >= 0):
        raise NotImplementedError(f"{name} cannot be scaled to a probability distribution")
    return shares
