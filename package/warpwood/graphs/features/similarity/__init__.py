"""How alike two nodes' neighbours are, for given pairs and for each node's best matches.

Every measure starts as a sum over shared neighbours, which each engine adds by rising position, so
all give the same bits. The best matches come from walking two hops into one accumulator for each
thread or block. The matrix product, which can be nodes x nodes, is never formed.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.device import Engine, Operation
from warpwood.errors import InputError
from warpwood.graphs.csr import Csr
from warpwood.graphs.features.similarity import measures
from warpwood.graphs.features.similarity.measures import COSINE, JACCARD, MEASURES, Query
from warpwood.graphs.inputs import as_graph
from warpwood.graphs.labels import Labels
from warpwood.graphs.results.tables import ROWS_SHOWN, Preview, Tabular
from warpwood.support.progress import progress_bar
from warpwood.support.wording import counted, listed

PLACES_PER_BATCH = 1 << 22  # nodes times k, of which those that stay empty are dropped


class Engines(Protocol):
    def shared_sums(self, rows: Csr, terms: Array, sources: Array, targets: Array) -> Array:
        """For each pair of int32 positions, the sum of `terms` over the nodes in both rows."""

    def best(
        self, query: Query, sources: Array, advance: Callable[[int], None]
    ) -> tuple[Array, Array]:
        """Each source's k best nodes and their ratios, in any order; 0 where it has fewer."""


# Work is an estimate of the entries read.
OPERATION: Operation[Engines] = Operation(
    __name__, small=20_000, gpu_from=200_000_000, checks=["similarity", "most_similar"]
)


@dataclass(frozen=True, eq=False, repr=False)
class SimilarNodes(Tabular):
    """The best matches of some nodes: a row for each match, with each node's best first.

    Attributes
    ----------
    scores : ndarray of float64
        Each row's score, on the host.
    engine : str
        The engine that ran.

    Examples
    --------
    >>> ww.most_similar(ww.generators.grid(2, 2), nodes=[0]).scores
    array([1.])
    """

    scores: HostArray
    engine: Engine
    _nodes: HostArray
    _others: HostArray
    _labels: Labels

    def __len__(self) -> int:
        return len(self.scores)

    def to_arrow(self) -> Any:
        """Make a table with the columns `node`, `other` and `score`.

        Returns
        -------
        pyarrow.Table

        Examples
        --------
        >>> ww.most_similar(ww.generators.grid(2, 2), nodes=[0]).to_arrow().to_pydict()
        {'node': [0], 'other': [3], 'score': [1.0]}
        """
        import pyarrow as pa

        from warpwood.io.columns import from_numpy

        labels = self._labels.to_arrow()
        node, other = (labels.take(from_numpy(at)) for at in (self._nodes, self._others))
        return pa.table({"node": node, "other": other, "score": from_numpy(self.scores)})

    def to_pandas(self) -> Any:
        """Make a data frame with the columns `node`, `other` and `score`.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> ww.most_similar(ww.generators.grid(2, 2)).to_pandas().shape
        (4, 3)
        """
        import pandas as pd

        node, other = self._labels.array[self._nodes], self._labels.array[self._others]
        return pd.DataFrame({"node": node, "other": other, "score": self.scores})

    def rows(self, limit: int | None = None) -> list[tuple[Any, Any, float]]:
        """List the matches as tuples of node, other and score.

        Parameters
        ----------
        limit : int, optional
            List only so many.

        Returns
        -------
        list of tuple

        Examples
        --------
        >>> ww.most_similar(ww.generators.grid(2, 2)).rows(2)
        [(0, 3, 1.0), (1, 2, 1.0)]
        """
        ends = (self._labels.at(at[:limit]) for at in (self._nodes, self._others))
        return list(zip(*ends, self.scores[:limit].tolist(), strict=True))

    def _preview(self) -> Preview:
        title = f"{counted(len(self), 'pair')}, on {self.engine}"
        return Preview(title, ["node", "other", "score"], self.rows(ROWS_SHOWN), len(self))


def similarity(
    g: Any,
    sources: Iterable[Hashable],
    targets: Iterable[Hashable],
    measure: str = "jaccard",
    *,
    engine: str | None = None,
) -> Array:
    """Score pairs of nodes by the neighbours that they share, as NetworkX defines it.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
        Directions and weights are ignored.
    sources, targets : column
        The labels of each pair's two nodes.
    measure : {"jaccard", "common", "cosine", "adamic_adar", "resource_allocation"}
    engine : {"auto", "cuda", "numba", "numpy"}, optional

    Returns
    -------
    array of float64
        A score for each pair, where the graph lives.

    Examples
    --------
    >>> g = ww.Graph.from_edges(["ann", "ann", "bo"], ["tea", "jam", "tea"])
    >>> ww.similarity(g, ["ann", "ann"], ["bo", "tea"])
    array([0.5, 0. ])
    """
    graph, kind = as_graph(g, weighted=False), _kind_of(measure)
    ends = graph._labels.positions(sources, "sources"), graph._labels.positions(targets, "targets")
    arrays.check_length(ends[1], "targets", len(ends[0]), per="source")
    adjacency = graph._adjacency

    def compute(chosen: Engine) -> Array:
        near = measures.neighborhoods(adjacency, device=chosen == "cuda")
        a, b = (arrays.placed(end, device=chosen == "cuda") for end in ends)
        add_up, terms = OPERATION.module(chosen).shared_sums, measures.terms_of(near, measure)
        sums = overlaps = add_up(near.rows, terms, a, b)
        if kind == JACCARD and near.rows is not near.rows_with_loops:
            overlaps = add_up(near.rows_with_loops, terms, a, b)
        scores = measures.ratios(kind, sums, near.sizes[a], near.sizes[b], overlaps)
        scores = arrays.namespace(scores).sqrt(scores) if kind == COSINE else scores
        return arrays.placed(scores, device=graph.on_device)

    work = len(ends[0]) * (1 + adjacency.n_entries // max(graph.n_nodes, 1))
    return OPERATION.run(engine, work, compute, **adjacency.placement)


def most_similar(
    g: Any,
    k: int = 10,
    *,
    nodes: Iterable[Hashable] | None = None,
    measure: str = "jaccard",
    linked: bool = True,
    progress: bool = False,
    engine: str | None = None,
) -> SimilarNodes:
    """Find the nodes that share the most neighbours with each node.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
        Directions and weights are ignored.
    k : int
        The most matches to list for a node. Ties go to the lower position.
    nodes : collection, optional
        The nodes to find matches for. By default, all.
    measure : {"jaccard", "common", "cosine", "adamic_adar", "resource_allocation"}
    linked : bool
        If False, leave out a node's present neighbours, which predicts links.
    progress : bool
        Show progress on standard error.
    engine : {"auto", "cuda", "numba", "numpy"}, optional

    Returns
    -------
    SimilarNodes
        No node is listed beside itself, or with a score of 0.

    Examples
    --------
    >>> g = ww.Graph.from_edges(["ann", "ann", "bo"], ["tea", "jam", "tea"])
    >>> ww.most_similar(g, nodes=["ann"]).rows()
    [('ann', 'bo', 0.5)]
    """
    graph, kind = as_graph(g, weighted=False), _kind_of(measure)
    k = max(1, min(scalars.integer(k, "k", low=1), graph.n_nodes))
    linked, shown = scalars.flag(linked, "linked"), scalars.flag(progress, "progress")
    everyone, adjacency = np.arange(graph.n_nodes, dtype=np.int32), graph._adjacency
    sources = everyone if nodes is None else graph._labels.positions(nodes, "nodes")

    def compute(chosen: Engine) -> SimilarNodes:
        near = measures.neighborhoods(adjacency, device=chosen == "cuda")
        query = Query(near, measures.terms_of(near, measure), kind, k, linked)
        step = max(1, PLACES_PER_BATCH // k)
        parts = [(np.zeros(0), everyone[:0], everyone[:0])]
        with progress_bar("Finding similar nodes", len(sources), enabled=shown) as advance:
            for start in range(0, len(sources), step):
                batch = sources[start : start + step]
                placed = arrays.placed(batch, device=chosen == "cuda")
                best = OPERATION.module(chosen).best(query, placed, advance)
                parts.append(_ranked(batch, *map(arrays.to_host, best)))
        scores, owners, others = map(np.concatenate, zip(*parts, strict=True))
        scores = np.sqrt(scores) if kind == COSINE else scores
        return SimilarNodes(scores, chosen, owners, others, graph._labels)

    work = len(sources) * (2 + 2 * adjacency.n_entries // max(graph.n_nodes, 1)) ** 2
    return OPERATION.run(engine, work, compute, **adjacency.placement)


def _ranked(
    sources: HostArray, others: HostArray, ratios: HostArray
) -> tuple[HostArray, HostArray, HostArray]:
    order = np.lexsort((others, -measures.tie_keys(ratios)))
    # Among ties, a later ratio may be higher in its last bits.
    ratios = np.minimum.accumulate(np.take_along_axis(ratios, order, 1), axis=1)
    filled = ratios > 0
    owners = np.repeat(sources, filled.sum(axis=1))
    return ratios[filled], owners, np.take_along_axis(others, order, 1)[filled]


def _kind_of(measure: object) -> int:
    if isinstance(measure, str) and measure in MEASURES:
        return MEASURES[measure]
    raise InputError(f"measure must be one of {listed(list(MEASURES))}, not {measure!r}")
