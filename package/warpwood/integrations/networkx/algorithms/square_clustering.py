"""Square clustering: a ratio of two counts, so NetworkX's to the bit."""

from typing import Any

import numpy as np

from warpwood.graphs.csr import running_totals
from warpwood.graphs.features.similarity.measures import neighborhoods
from warpwood.integrations.networkx.algorithms.arguments import chosen, is_nbunch, nodes_alone
from warpwood.integrations.networkx.compat import AnyGraph
from warpwood.integrations.networkx.conversion import converted
from warpwood.integrations.networkx.rules import NeedsNetworkX, dispatch_rule
from warpwood.runtime import cpu
from warpwood.runtime.loading import load

PASSES = 20  # NetworkX's least cost
PATHS_PER_TASK = 1 << 21


def _cost(G: AnyGraph, nodes: Any) -> float | str:
    return PASSES if nodes is None else "NetworkX looks only around the nodes"


@dispatch_rule(cost=_cost, compiled=True, nodes=is_nbunch)
def square_clustering(G: AnyGraph, nodes: Any = None) -> Any:
    if G.is_directed():
        raise NeedsNetworkX("the graph is directed")
    conversion = converted(G)
    named, positions = chosen(G, conversion, nodes)
    centres = np.arange(len(G), dtype=np.int32) if positions is None else positions
    rows = neighborhoods(conversion.graph._adjacency, device=False).rows
    paths = running_totals(rows.degrees()[rows.indices])[rows.indptr]
    step = max(1, PATHS_PER_TASK * len(G) // max(int(paths[-1]), 1))
    count = load("warpwood.integrations.networkx.replay._numba_neighbours").count_squares
    squares, possible = np.zeros((2, len(centres)), np.int64)
    cpu.run_ranges(
        lambda a, b, _: count(*rows.unsigned(), centres[a:b], squares[a:b], possible[a:b]),
        len(centres),
        step,
    )
    scores = (squares / np.maximum(possible, 1)).astype(object)
    scores[possible <= 0] = 0
    found = dict(zip(named, scores.tolist(), strict=True))
    return found[nodes] if nodes is not None and nodes in nodes_alone(G) else found
