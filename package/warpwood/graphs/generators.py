"""Seeded synthetic graphs, with nodes 0..n-1. A seed gives the same graph on every machine."""

import numpy as np

from warpwood import scalars
from warpwood.arrays import HostArray
from warpwood.graphs import csr
from warpwood.graphs.graph import Graph
from warpwood.runtime import cpu

__all__ = ["barabasi_albert", "grid", "rmat", "rmat_edges"]

# Graph500's chances for the four quadrants, as running totals: 0.57, 0.19, 0.19 and 0.05.
_QUADRANT_ENDS = tuple(round(share * 2**16) for share in (0.57, 0.76, 0.95))
_EDGES_PER_STREAM = 1 << 19


def rmat_edges(scale: int, edge_factor: int = 16, *, seed: int = 0) -> tuple[HostArray, HostArray]:
    """The sources and targets that `rmat` draws, repeats and self-loops included.

    Parameters
    ----------
    scale, edge_factor, seed : int
        As for `rmat`.

    Returns
    -------
    sources, targets : ndarray of int32

    Examples
    --------
    >>> sources, targets = ww.generators.rmat_edges(4, 2)
    >>> len(sources)
    32
    """
    scale = scalars.integer(scale, "scale", high=30)
    n_edges = scalars.integer(edge_factor, "edge_factor") << scale
    seed = scalars.integer(seed, "seed")
    shuffled = np.random.default_rng(seed).permutation(1 << scale).astype(np.int32)
    sources, targets = np.empty(n_edges, dtype=np.int32), np.empty(n_edges, dtype=np.int32)
    first, second, third = _QUADRANT_ENDS

    def draw(start: int, stop: int, _worker: int) -> None:
        random = np.random.default_rng([seed, 1, start])
        row, column = np.zeros((2, stop - start), dtype=np.int32)
        for _ in range(scale):
            chance = random.integers(2**16, size=stop - start, dtype=np.uint16)
            lower = chance >= second
            row += row + lower
            column += column + ((chance >= first) ^ lower ^ (chance >= third))
        sources[start:stop], targets[start:stop] = shuffled[row], shuffled[column]

    cpu.run_ranges(draw, n_edges, _EDGES_PER_STREAM)
    return sources, targets


def rmat(scale: int, edge_factor: int = 16, *, directed: bool = False, seed: int = 0) -> Graph:
    """Draw Graph500's R-MAT graph, which has hubs, shuffled ids and many isolated nodes.

    Parameters
    ----------
    scale : int
        There are 2^scale nodes.
    edge_factor : int
        The edges drawn for each node. Repeats count once.
    directed : bool
    seed : int

    Returns
    -------
    Graph

    Examples
    --------
    >>> len(ww.generators.rmat(10))
    1024
    """
    sources, targets = rmat_edges(scale, edge_factor, seed=seed)
    return _graph(sources, targets, 1 << scale, directed=directed)


def barabasi_albert(n_nodes: int, edges_per_node: int = 3, *, seed: int = 0) -> Graph:
    """Grow a scale-free graph, in which each new node links to earlier ones chosen by degree.

    Parameters
    ----------
    n_nodes : int
    edges_per_node : int
        How many links a new node makes. Growth starts from a star, as in NetworkX.
    seed : int

    Returns
    -------
    Graph

    Examples
    --------
    >>> ww.generators.barabasi_albert(100, 3)
    <Graph: 100 nodes, 291 edges, undirected>
    """
    m = scalars.integer(edges_per_node, "edges_per_node", low=1)
    n_nodes = scalars.integer(n_nodes, "n_nodes", low=m + 1)
    csr.check_node_count(n_nodes)
    random = np.random.default_rng(scalars.integer(seed, "seed"))
    sources = np.repeat(np.arange(m, n_nodes), m)
    # A uniform pick among the ends of earlier edges is a pick by degree (Batagelj and Brandes).
    earlier_ends = 2 * m * (sources - m)
    picks = np.zeros(len(sources), dtype=np.int64)
    redraw = np.arange(m, len(sources))
    while True:
        picks[redraw] = random.integers(earlier_ends[redraw])
        targets = _follow_picks(sources, picks, m)
        redraw = _repeats_within_rows(targets.reshape(-1, m))
        if len(redraw) == 0:
            return _graph(sources, targets, n_nodes, directed=False)


def _follow_picks(sources: HostArray, picks: HostArray, m: int) -> HostArray:
    """End 2e is edge e's source, and end 2e + 1 its target, which is itself an earlier pick."""
    ends = picks.copy()
    ends[:m] = 2 * np.arange(m) + 1  # the star's leaves
    pending = np.arange(m, len(ends))
    while len(pending := pending[(ends[pending] % 2 == 1) & (ends[pending] >= 2 * m)]):
        ends[pending] = ends[ends[pending] // 2]
    return np.where(ends % 2 == 0, sources[ends // 2], ends // 2)


def _repeats_within_rows(rows: HostArray) -> HostArray:
    order = np.argsort(rows, axis=1, kind="stable")
    ascending = np.take_along_axis(rows, order, axis=1)
    row, rank = np.nonzero(ascending[:, 1:] == ascending[:, :-1])
    repeats: HostArray = row * rows.shape[1] + order[row, rank + 1]
    return repeats


def grid(n_rows: int, n_columns: int) -> Graph:
    """Make an undirected lattice.

    Parameters
    ----------
    n_rows, n_columns : int
        The node in row r and column c is `r * n_columns + c`.

    Returns
    -------
    Graph

    Examples
    --------
    >>> ww.generators.grid(3, 3).neighbors(4)
    [1, 3, 5, 7]
    """
    shape = scalars.integer(n_rows, "n_rows"), scalars.integer(n_columns, "n_columns")
    csr.check_node_count(shape[0] * shape[1])
    nodes = np.arange(shape[0] * shape[1], dtype=np.int32).reshape(shape)
    sources = np.concatenate([nodes[:, :-1].ravel(), nodes[:-1].ravel()])
    targets = np.concatenate([nodes[:, 1:].ravel(), nodes[1:].ravel()])
    return _graph(sources, targets, nodes.size, directed=False)


def _graph(sources: HostArray, targets: HostArray, n_nodes: int, *, directed: bool) -> Graph:
    return Graph.from_edges(sources, targets, directed=directed, nodes=np.arange(n_nodes))
