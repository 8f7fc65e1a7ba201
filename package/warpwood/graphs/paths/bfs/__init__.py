"""Breadth-first search: the number of edges from the nearest source to every node.

The compiled engines choose at each level between pushing from the frontier and pulling from the
unvisited nodes (Beamer, Asanovic and Patterson, "Direction-Optimizing Breadth-First Search").
"""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from warpwood import arrays, scalars
from warpwood.device import Engine, Operation
from warpwood.errors import InputError
from warpwood.graphs.graph import as_graph
from warpwood.graphs.paths.bfs.result import BfsResult

__all__ = ["BfsResult", "bfs"]

# Work is nodes plus edges. The thresholds come from the benchmarks on small scale-free graphs.
OPERATION = Operation(__name__, small=150_000, gpu_from=2_000_000)


def bfs(
    g: Any,
    source: Hashable | None = None,
    *,
    sources: Iterable[Hashable] | None = None,
    depth_limit: int | None = None,
    parents: bool = False,
    reverse: bool = False,
    engine: str | None = None,
) -> BfsResult:
    """Search `g` from the label `source`, or from all of `sources` at once.

    `depth_limit` stops after that many levels, `parents` adds the search tree, and `reverse`
    follows edges backwards. Weights are ignored. Every engine gives the same arrays.
    """
    graph = as_graph(g, weighted=False)
    if (source is None) == (sources is None):
        raise InputError("give either source, one node, or sources, a collection of nodes")
    if sources is None:
        starts = graph._labels.positions([source], "source")
    else:
        starts = np.unique(graph._labels.positions(sources, "sources"))
        if len(starts) == 0:
            raise InputError("sources is empty, but needs at least one node")
    limit = graph.n_nodes
    if depth_limit is not None:
        limit = min(limit, scalars.integer(depth_limit, "depth_limit"))
    parents, reverse = scalars.flag(parents, "parents"), scalars.flag(reverse, "reverse")
    adjacency = graph._adjacency

    def compute(chosen: Engine) -> BfsResult:
        module = OPERATION.module(chosen)
        distances = module.distances(adjacency, starts, limit, reverse)
        tree = module.parents(adjacency, distances, reverse) if parents else None
        return BfsResult(
            arrays.placed(distances, device=graph.on_device),
            None if tree is None else arrays.placed(tree, device=graph.on_device),
            chosen,
            graph,
            reverse,
        )

    work = adjacency.n_nodes + adjacency.n_entries
    return OPERATION.run(engine, work, compute, on_device=graph.on_device)
