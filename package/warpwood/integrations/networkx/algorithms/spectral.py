"""Centralities that iterate, with NetworkX's starts, steps and stop rules."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import networkx as nx
import numpy as np

from warpwood.arrays import Array, HostArray
from warpwood.graphs.primitives.iteration import unit_length
from warpwood.graphs.primitives.spmv import Matrix, solve
from warpwood.integrations.networkx.algorithms.arguments import Weighted
from warpwood.integrations.networkx.compat import RELEASE, AnyGraph
from warpwood.integrations.networkx.conversion import Conversion
from warpwood.integrations.networkx.rules import dispatch_rule, is_attribute, is_integer, is_real

ITERATION_PASSES = 20  # a few steps over NetworkX's dictionaries
MATRIX_PASSES = 12  # to build a SciPy matrix

ByNode = Mapping[Any, float]


def _is_start(value: object) -> bool:
    return value is None or isinstance(value, Mapping)


@dispatch_rule(
    cost=ITERATION_PASSES, max_iter=is_integer, tol=is_real, nstart=_is_start, weight=is_attribute
)
def eigenvector_centrality(
    G: AnyGraph,
    max_iter: int = 100,
    tol: float = 1e-06,
    nstart: ByNode | None = None,
    weight: Hashable | None = None,
) -> dict[Any, float]:
    if not len(G):
        raise nx.NetworkXPointlessConcept("cannot compute centrality for the null graph")
    weighted = Weighted(G, weight or None)
    start = np.ones(len(G)) if nstart is None else _vector(weighted.conversion, nstart, "nstart")
    if not start.any():
        raise nx.NetworkXError("initial vector cannot have all zero values")
    scores = _iterate(
        weighted,
        lambda matrix: lambda x: unit_length(x + matrix.pull(x)),
        _summing_to_one(start),
        max_iter,
        len(G) * tol,
    )
    return _by_node(weighted, scores, nstart)


@dispatch_rule(
    cost=ITERATION_PASSES,
    alpha=lambda alpha: isinstance(alpha, float),
    beta=lambda beta: is_real(beta) or isinstance(beta, Mapping),
    max_iter=is_integer,
    tol=is_real,
    nstart=_is_start,
    weight=is_attribute,
)
def katz_centrality(
    G: AnyGraph,
    alpha: float = 0.1,
    beta: float | ByNode = 1.0,
    max_iter: int = 1000,
    tol: float = 1e-06,
    nstart: ByNode | None = None,
    normalized: bool = True,
    weight: Hashable | None = None,
) -> dict[Any, float]:
    if not len(G):
        return {}
    if isinstance(beta, Mapping) and set(beta) != set(G):
        raise nx.NetworkXError("beta dictionary must have a value for every node")
    weighted = Weighted(G, weight)
    conversion = weighted.conversion
    start = np.zeros(len(G)) if nstart is None else _vector(conversion, nstart, "nstart")
    base = _vector(conversion, beta, "beta") if isinstance(beta, Mapping) else float(beta)

    def step_on(matrix: Matrix) -> Callable[[Array], Array]:
        placed = matrix.vector(base)
        return lambda x: alpha * matrix.pull(x) + placed

    scores = _iterate(weighted, step_on, start, max_iter, len(G) * tol)
    found = _by_node(weighted, unit_length(scores) if normalized else scores, nstart)
    return found if type(alpha) is float else {node: np.float64(x) for node, x in found.items()}


@dispatch_rule(
    cost=MATRIX_PASSES,
    max_iter=is_integer,
    tol=is_real,
    nstart=_is_start,
    method=lambda method: method in ("power_iteration", "svd"),
)
def hits(
    G: AnyGraph,
    max_iter: int = 100,
    tol: float = 1e-08,
    nstart: ByNode | None = None,
    normalized: bool = True,
    *,
    method: str = "power_iteration",
) -> tuple[dict[Any, float], dict[Any, float]]:
    if not len(G):
        return {}, {}
    weighted = Weighted(G, "weight", "sum")
    conversion, matrix = weighted.conversion, weighted.graph.to_scipy().astype(np.float64)
    if not matrix.count_nonzero():
        raise NotImplementedError("no edge has any weight")
    if method == "svd" or RELEASE < (3, 7):
        authorities = _singular_vector(matrix, max_iter, tol, nstart)
        hubs = matrix @ authorities
    else:
        start = np.ones(len(G)) if nstart is None else _vector(conversion, nstart, "nstart")
        hubs, authorities = _hits_by_steps(matrix, max_iter, tol, _summing_to_one(start))
    if normalized:
        hubs, authorities = hubs / hubs.sum(), authorities / authorities.sum()
    return conversion.by_node(hubs), conversion.by_node(authorities)


def _singular_vector(matrix: Any, max_iter: int, tol: float, nstart: ByNode | None) -> HostArray:
    """By ARPACK, since what `max_iter` and `tol` allow is its to say."""
    from scipy.sparse.linalg import ArpackNoConvergence, svds

    start = None if nstart is None else np.array(list(nstart.values()))
    if max_iter <= 0:
        raise nx.PowerIterationFailedConvergence(max_iter)
    try:
        vector: HostArray = svds(matrix, k=1, v0=start, maxiter=max_iter, tol=tol)[2].ravel()
    except ArpackNoConvergence as error:
        raise nx.PowerIterationFailedConvergence(max_iter) from error
    return vector


def _hits_by_steps(
    matrix: Any, max_iter: int, tol: float, hubs: HostArray
) -> tuple[HostArray, HostArray]:
    for _ in range(max_iter):
        previous, authorities = hubs, matrix.T @ hubs
        hubs = matrix @ authorities
        hubs /= hubs.max()
        if abs(hubs - previous).sum() < tol:
            return hubs, authorities / authorities.max()
    raise nx.PowerIterationFailedConvergence(max_iter)


def _iterate(
    weighted: Weighted,
    step_on: Callable[[Matrix], Callable[[Array], Array]],
    start: HostArray,
    max_iter: int,
    limit: float,
) -> HostArray:
    """The first vector that is within `limit` of the one before, in L1."""

    def method(matrix: Matrix) -> HostArray:
        vector, step = matrix.vector(start), step_on(matrix)
        with np.errstate(over="ignore", invalid="ignore"):
            for _ in range(max_iter):
                vector, previous = step(vector), vector
                if float(abs(vector - previous).sum()) < limit:
                    scores: HostArray = matrix.scores(vector).scores
                    return scores
        raise nx.PowerIterationFailedConvergence(max_iter)

    return solve(weighted.graph, True, None, "centrality", method)


def _vector(conversion: Conversion, by_node: ByNode, name: str) -> HostArray:
    values = list(map(by_node.get, conversion.nodes.labels))
    if len(by_node) != len(values) or not set(map(type, values)) <= {int, float}:
        raise NotImplementedError(f"{name} is not an int or a float for each node and no other")
    return np.array(values, dtype=np.float64)


def _summing_to_one(start: HostArray) -> HostArray:
    if not (start.min() >= 0 and 0 < start.sum() < np.inf):
        raise NotImplementedError("nstart cannot be scaled to a probability distribution")
    return start / float(start.sum())


def _by_node(weighted: Weighted, scores: HostArray, nstart: ByNode | None) -> dict[Any, float]:
    """In the order of `nstart`, if there is one."""
    pointed_to = np.zeros(len(scores), dtype=bool)
    pointed_to[weighted.graph.indices] = True
    labels = weighted.conversion.nodes.labels
    found = dict(zip(labels, weighted.scores(scores, pointed_to), strict=True))
    return found if nstart is None else {node: found[node] for node in nstart}
