"""Similarity by sparse products, a block of rows at a time."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.csr import Csr, running_totals
from warpwood.graphs.features.similarity.measures import Neighborhoods, ratios, tie_keys

ENTRIES_PER_BLOCK = 1 << 21


def shared_sums(rows: Csr, terms: HostArray, sources: HostArray, targets: HostArray) -> HostArray:
    matrix, degrees = rows.to_scipy(np.ones(rows.n_entries)), rows.degrees().astype(np.int64)
    sums = np.zeros(len(sources))
    for block in _blocks(degrees[sources] + degrees[targets]):
        sums[block] = matrix[sources[block]].multiply(matrix[targets[block]]) @ terms
    return sums


def best(
    graph: Neighborhoods,
    terms: HostArray,
    kind: int,
    sources: HostArray,
    k: int,
    linked: bool,
    advance: Callable[[int], None],
) -> tuple[HostArray, HostArray]:
    rows = graph.rows
    matrix, weighed = rows.to_scipy(np.ones(rows.n_entries)), rows.to_scipy(terms[rows.indices])
    others, found = np.zeros((len(sources), k), np.int32), np.zeros((len(sources), k))
    for block in _blocks((matrix @ rows.degrees()).astype(np.int64)[sources]):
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


def _blocks(costs: HostArray) -> Iterator[slice]:
    starts = np.unique(running_totals(costs)[:-1] // ENTRIES_PER_BLOCK, return_index=True)[1]
    return (slice(*bounds) for bounds in pairwise([*starts.tolist(), len(costs)]))
