"""Launch betweenness.cu. Each block keeps its own sums, which are added up at the end."""

from functools import partial

import numpy as np

from warpwood.arrays import Array
from warpwood.graphs.centrality.betweenness import problem
from warpwood.graphs.primitives.multi_source import Searches
from warpwood.graphs.primitives.multi_source import _cuda as multi_source
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile

KERNELS = KernelFile("betweenness.cu", Offset=(np.int32, np.int64), Weighted=(False, True))


def dependencies(searches: Searches, counting: problem.Counting) -> tuple[Array, Array]:
    graph, weighted, sources, advance, _ = searches
    cp, n_nodes, n_edges = cuda.cupy(), graph.n_nodes, counting.n_edges or 0
    outgoing, incoming = graph.successors(device=True), graph.predecessors(device=True)
    numbers = problem.edge_numbers(outgoing, graph.symmetric) if n_edges else None
    step = multi_source.searches_at_once(len(sources), 40 * n_nodes + 8 * n_edges)
    scratch, values = cp.empty((step, 4 * n_nodes), dtype=np.int32), cp.empty((step, n_nodes))
    distances = cp.empty((step, n_nodes)) if weighted else None
    first_width = multi_source.first_width(graph) if weighted else 0.0
    of_nodes, of_edges = cp.zeros((step, n_nodes)), cp.zeros((step, n_edges))
    starts = cp.asarray(sources)
    for first in range(0, len(sources), step):
        batch = starts[first : first + step]
        launch = partial(
            KERNELS.launch, "betweenness", len(batch), multi_source.SEARCH_BLOCK,
            outgoing.indptr, outgoing.indices, outgoing.weights,
            incoming.indptr, incoming.indices, incoming.weights, n_nodes, n_edges, numbers,
            batch, first_width, problem.ONE_PATH, float(counting.endpoints),
            scratch, distances, values, of_nodes, of_edges, Weighted=weighted,
        )  # fmt: skip
        if not multi_source.finish_searches(len(batch), launch):
            raise problem.weight_vanishes()
        advance(len(batch))
    return of_nodes.sum(axis=0), of_edges.sum(axis=0)
