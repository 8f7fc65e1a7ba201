"""PageRank with NetworkX's start, stop rule and exceptions, on any engine."""

import math
import sys
from collections.abc import Hashable, Mapping
from itertools import repeat
from typing import Any

import networkx as nx
import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import ConvergenceError
from warpwood.graphs.centrality.pagerank import pagerank as power_iteration
from warpwood.integrations.networkx.conversion import converted
from warpwood.integrations.networkx.rules import dispatch_rule, is_attribute, is_integer, is_real


@dispatch_rule(
    cost=math.inf,  # NetworkX builds a matrix on every call, by a slower conversion than ours
    alpha=lambda alpha: isinstance(alpha, float | int) and 0 <= alpha <= 1,
    max_iter=is_integer,
    tol=is_real,
    weight=is_attribute,
)
def pagerank(
    G: Any,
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
    nodes = conversion.nodes.labels
    graph = conversion.weighted(weight)
    start = _distribution(nstart, nodes, "nstart")
    teleport = _distribution(personalization, nodes, "personalization", if_zero=ZeroDivisionError)
    dangling_shares = _distribution(dangling, nodes, "dangling")
    if start is None and teleport is not None:
        start = np.ones(len(nodes))  # NetworkX starts uniformly, whatever the personalization
    if max_iter < 1 or not tol > 0:
        raise nx.PowerIterationFailedConvergence(max_iter)
    try:
        result = power_iteration(
            graph,
            alpha=float(alpha),
            personalization=teleport,
            dangling=dangling_shares,
            nstart=start,
            tol=min(float(len(nodes) * tol), sys.float_info.max),
            max_iter=int(max_iter),
        )
    except ConvergenceError:
        raise nx.PowerIterationFailedConvergence(max_iter) from None
    return conversion.by_node(result.scores)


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
