"""What every engine is given: the undirected rows, and what a shared neighbour is worth."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.csr import Csr, from_undirected_edge_list, running_totals

# How the sum over shared neighbours becomes a ratio. A cosine's ratio is its square, which is
# rational, so that equal cosines have equal bits.
PLAIN, JACCARD, COSINE = range(3)
MEASURES = {
    "common": PLAIN,
    "jaccard": JACCARD,
    "cosine": COSINE,
    "adamic_adar": PLAIN,
    "resource_allocation": PLAIN,
}
# Ratios that agree but for their last bits tie, since the order of a sum's terms moves those.
TIE_BITS = 12


class Neighborhoods(NamedTuple):
    rows: Csr  # symmetric, and without self-loops: no node is shared with itself
    rows_with_loops: Csr
    sizes: Array  # float64: each node's neighbours, itself among them if it has a loop
    loops: Array  # uint8


class Query(NamedTuple):
    """Which matches are wanted, whatever the source."""

    graph: Neighborhoods
    terms: Array
    kind: int
    k: int
    linked: bool


def neighborhoods(graph: Adjacency, *, device: bool) -> Neighborhoods:
    def build() -> Neighborhoods:
        whole = replace(graph.successors(device=device), weights=None)
        if not graph.symmetric:
            edges = whole.edge_list(room_to_mirror=True)
            whole = from_undirected_edge_list(edges, None, graph.n_nodes)
        is_link = whole.edge_rows() != whole.indices
        rows = whole if bool(is_link.all()) else whole.filtered(is_link)
        loops = (whole.degrees() - rows.degrees()).astype(np.uint8)
        return Neighborhoods(rows, whole, whole.degrees().astype(np.float64), loops)

    return graph.kept("neighborhoods", build, device=device)


def terms_of(graph: Neighborhoods, measure: str) -> Array:
    """What each node adds to the score of a pair that shares it."""
    degrees = graph.sizes.astype(np.int64) + graph.loops  # NetworkX counts a loop twice
    if measure not in ("adamic_adar", "resource_allocation") or not len(degrees):
        return arrays.namespace(degrees).ones(len(degrees))
    each = np.arange(int(degrees.max()) + 1.0)
    with np.errstate(divide="ignore"):  # on the host, since a GPU's logarithm has other last bits
        by_degree = 1 / (np.log(each) if measure == "adamic_adar" else each)
    return arrays.placed(by_degree, device=arrays.on_device(degrees))[degrees]


def ratios(kind: int, sums: Array, sizes: Array, other_sizes: Array, overlaps: Array) -> Array:
    """`overlaps` counts the nodes in both neighbourhoods, the pair's own among them."""
    if kind == PLAIN:
        return sums
    xp = arrays.namespace(sums)
    if kind == JACCARD:
        return sums / xp.maximum(sizes + other_sizes - overlaps, 1)
    return sums * sums / xp.maximum(sizes * other_sizes, 1)


def tie_keys(values: HostArray) -> HostArray:
    """Integers in the order of ratios, and equal where those tie."""
    keys: HostArray = (values.view(np.int64) + (1 << TIE_BITS - 1)) >> TIE_BITS
    return keys


def blocks(costs: HostArray, per_block: int) -> list[slice]:
    """Consecutive runs of items, each of which costs about `per_block`."""
    starts = np.flatnonzero(np.diff(running_totals(costs)[:-1] // per_block, prepend=-1))
    return [slice(*bounds) for bounds in pairwise([*starts.tolist(), len(costs)])]
