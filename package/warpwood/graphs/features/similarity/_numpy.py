"""Similarity by sparse products, a block of rows at a time."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.csr import Csr
from warpwood.graphs.features.similarity.measures import Query, blocks, ratios, tie_keys

ENTRIES_PER_BLOCK = 1 << 21


def shared_sums(rows: Csr, terms: HostArray, sources: HostArray, targets: HostArray) -> HostArray:
    matrix, degrees = rows.to_scipy(np.ones(rows.n_entries)), rows.degrees().astype(np.int64)
    sums = np.zeros(len(sources))
    for block in blocks(degrees[sources] + degrees[targets], ENTRIES_PER_BLOCK):
        sums[block] = matrix[sources[block]].multiply(matrix[targets[block]]) @ terms
    return sums


def best(
    query: Query, sources: HostArray, advance: Callable[[int], None]
) -> tuple[HostArray, HostArray]:
    graph, terms, kind, k, linked = query
    rows = graph.rows
    matrix, weighed = rows.to_scipy(np.ones(rows.n_entries)), rows.to_scipy(terms[rows.indices])
    others, found = np.zeros((len(sources), k), np.int32), np.zeros((len(sources), k))
    for block in blocks((matrix @ rows.degrees()).astype(np.int64)[sources], ENTRIES_PER_BLOCK):
        product = weighed[sources[block]] @ matrix
        for slot, (start, stop) in enumerate(pairwise(product.indptr), block.start):
            node, near, sums = sources[slot], product.indices[start:stop], product.data[start:stop]
            adjacent = np.isin(near, rows.indices[rows.indptr[node] : rows.indptr[node + 1]])
            overlaps = sums + adjacent * (graph.loops[node] + graph.loops[near])
            values = ratios(kind, sums, graph.sizes[node], graph.sizes[near], overlaps)
            values[(near == node) | (adjacent & (not linked))] = 0
            top = np.lexsort((near, -tie_keys(values)))[:k]
            others[slot, : len(top)], found[slot, : len(top)] = near[top], values[top]
        advance(block.stop - block.start)
    return others, found
