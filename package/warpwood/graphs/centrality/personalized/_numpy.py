"""Personalised PageRank in NumPy and SciPy: the specification."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.centrality.pagerank.problem import host_share_per_weight
from warpwood.graphs.centrality.personalized import Walks
from warpwood.graphs.primitives.spmv._numpy import multiply

LANES = 8


def new_walks(graph: Adjacency, weighted: bool) -> Walks:
    per_weight, slots = host_share_per_weight(graph, weighted), np.arange(graph.n_nodes)
    return Walks(graph, weighted, per_weight, slots, lambda: np.zeros((graph.n_nodes, LANES)))


def step(walks: Walks, alpha: float, jumps: HostArray) -> HostArray:
    scores = alpha * multiply(walks.graph, walks.shares, walks.weighted, False)
    scores += jumps * walks.restarts
    residuals = np.abs(scores - walks.scores).sum(axis=0)
    walks.scores, walks.shares = scores, scores * walks.share_per_weight[:, None]
    return np.stack([residuals, scores[walks.share_per_weight == 0].sum(axis=0)])
