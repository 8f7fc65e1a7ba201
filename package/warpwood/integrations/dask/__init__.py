"""warpwood's operations over a Dask cluster.

Each chunk of rows, or block of sources, runs on whichever engine its worker chooses. Counts and
histograms are integers, whose sums do not depend on order, so they equal one machine's bit for bit.
Every step is a task in the graph, so Dask can redo the work of a worker that dies.
"""

import copy
import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

try:
    import dask.array as da
    from dask import delayed, is_dask_collection
except ImportError as error:
    raise ImportError("this needs Dask; install it with `pip install 'warpwood[dask]'`") from error

from warpwood import arrays, device
from warpwood.arrays import Array, HostArray
from warpwood.forests import counts
from warpwood.forests.drift.unseen import UnseenTally
from warpwood.forests.explain import running
from warpwood.forests.explain.background import ByBackground, tally_rows
from warpwood.forests.explain.players import By, Players, players_of
from warpwood.forests.forest import Forest
from warpwood.forests.loaders import load_forest
from warpwood.forests.rows import known_length
from warpwood.forests.rows.partitions import chunks_of, sum_over_rows
from warpwood.graphs.centrality.betweenness import Study, total_dependencies
from warpwood.graphs.centrality.betweenness.problem import Counting
from warpwood.graphs.centrality.closeness import closeness_of
from warpwood.graphs.graph import Graph
from warpwood.graphs.labels import Labels
from warpwood.graphs.paths.all_pairs import source_totals
from warpwood.graphs.paths.lengths import as_length_graph
from warpwood.graphs.results.edge_scores import EdgeScores
from warpwood.graphs.results.node_scores import NodeScores
from warpwood.histograms.builder import HistogramBuilder
from warpwood.histograms.fixed_point import Scale, count_exponents
from warpwood.histograms.histogram import Histogram
from warpwood.integrations.dask.events import event_features
from warpwood.support import dask_chunks
from warpwood.support.dask_chunks import Partial, as_dask_array, row_chunks, sum_over_chunks

__all__ = [
    "betweenness_centrality",
    "branch_counts",
    "closeness_centrality",
    "edge_betweenness_centrality",
    "event_features",
    "harmonic_centrality",
    "histogram",
    "shap_values",
]

# A graph's tasks depend on the sources alone, so the cluster's size does not change the bits.
MOST_TASKS = 256
CLOSENESS_SOURCES, BETWEENNESS_SOURCES = 1024, 64  # a task has a multiple of these


@dataclass(frozen=True)
class _Counted:
    """Counts without their forest, which need not travel back from each chunk."""

    visits: HostArray
    unseen: UnseenTally

    def __add__(self, other: "_Counted") -> "_Counted":
        return _Counted(self.visits + other.visits, self.unseen + other.unseen)


def branch_counts(forest: object, X: Any, *, engine: str | None = None) -> counts.BranchCounts:
    """`warpwood.branch_counts` of a Dask array or data frame, computed on the current scheduler.

    Parameters
    ----------
    forest : Forest or model
        A Forest, or anything that `load_forest` takes.
    X : Dask array or data frame
        The rows.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        By default each worker chooses its own.

    Returns
    -------
    BranchCounts
        The same integers as on one machine.

    Examples
    --------
    >>> import dask.array as da
    >>> X = np.arange(100.0).reshape(-1, 1)
    >>> forest = ww.boost(X, X[:, 0], n_trees=5)
    >>> ww.integrations.dask.branch_counts(forest, da.from_array(X, chunks=30)).n_rows
    100
    """
    loaded = load_forest(forest)
    total, ran = sum_over_rows(_count_chunk, loaded, X, engine)
    return counts.BranchCounts(loaded, total.visits, ran, unseen=total.unseen)


def _count_chunk(forest: Forest, rows: Any, engine: str | None) -> tuple[_Counted, str]:
    counted = counts.branch_counts(forest, rows, engine=engine)
    return _Counted(counted.visits, counted.unseen), counted.engine


def shap_values(
    forest: object,
    X: Any,
    *,
    background: Any = None,
    by: By = None,
    output: str = "raw",
    engine: str | None = None,
) -> da.Array:
    """`warpwood.shap_values` of a Dask array or data frame, as a lazy Dask array.

    Parameters
    ----------
    forest : Forest
        Or anything that `load_forest` takes.
    X : dask.array.Array or dask.dataframe.DataFrame
        The rows to explain.
    background : BranchCounts or rows, optional
        As for `warpwood.shap_values`. A Dask array or data frame is counted where its chunks are.
    by, output
        As for `warpwood.shap_values`.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        With "auto", each worker chooses its own.

    Returns
    -------
    dask.array.Array
        What `Explanation.values` would hold, in the chunks of `X`'s rows.

    Examples
    --------
    >>> import dask.array as da
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> forest = ww.boost(X, X[:, 1], n_trees=5)
    >>> rows = da.from_array(X, chunks=100)
    >>> values = ww.integrations.dask.shap_values(forest, rows, background=rows)
    >>> int(abs(values).mean(axis=0).argmax().compute())
    1
    """
    loaded = load_forest(forest)
    players, chunks = players_of(loaded, by), chunks_of(loaded, X, "X", "shap_values")
    if is_dask_collection(background) and output == "raw":
        outputs = loaded.outputs.finish(np.zeros((0, loaded.n_outputs)), raw=True).shape[1:]
        model, parts = (
            dask_chunks.under_one_key(players),
            chunks_of(loaded, background, "background", "shap_values"),
        )
        method = delayed(_from_tally)(model, dask_chunks.lazy_sum(_tally, [parts], model, engine))
    else:
        # Only the workers need a GPU. Every engine makes the same counts of a background.
        here = "auto" if engine == "cuda" and device.why_unavailable("cuda") else engine
        prepared = running.prepare(players, background, here, output=output, progress=False)
        method, outputs = dask_chunks.under_one_key(prepared), prepared.base_value.shape
    known = isinstance(X, da.Array) and len(X.chunks[0]) == len(chunks)
    lengths = X.chunks[0] if known else [math.nan] * len(chunks)
    blocks = [
        da.from_delayed(
            delayed(dask_chunks.run_chunk)(_explain, number, method, engine, chunk),
            (length, players.n_names, *outputs),
            np.float64,
        )
        for number, (chunk, length) in enumerate(zip(chunks, lengths, strict=True))
    ]
    values: da.Array = da.concatenate(blocks)
    return values


def _tally(players: Players, engine: str | None, rows: Any) -> Partial:
    return Partial(tally_rows(players, rows, engine, progress=False))


def _from_tally(players: Players, summed: Partial) -> ByBackground:
    return ByBackground(players, copy.deepcopy(summed.total))  # Dask may reuse the sum


def _explain(method: running.Method, engine: str | None, rows: Any) -> HostArray:
    job = running.Job(method, engine)
    return arrays.to_host(job.gathered(job.pieces(rows, whole=True), known_length(rows))[0])


def histogram(
    binned: Any,
    gradients: Any,
    hessians: Any = None,
    *,
    n_bins: object = 256,
    engine: str | None = None,
) -> Histogram:
    """`HistogramBuilder(binned, gradients, hessians).build()` of Dask arrays, frames or series.

    Rows are matched by position, however each argument is chunked. A first pass over the gradients
    and hessians finds the fixed-point scale that a single builder would choose.

    Parameters
    ----------
    binned : Dask array or data frame of int, shape (n_rows, n_features)
        Each value's bin.
    gradients, hessians : Dask array or series of float, shape (n_rows,)
        Finite numbers. No hessians means 1 for every row.
    n_bins : int or array of int
        The number of bins of all features, or of each.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        The engine of every chunk.

    Returns
    -------
    Histogram
        On the host, with the bits that one builder would give.

    Examples
    --------
    >>> import dask.array as da
    >>> from warpwood.integrations.dask import histogram
    >>> binned = da.from_array(np.array([[0], [1], [1]]), chunks=2)
    >>> histogram(binned, da.ones(3, chunks=1), n_bins=2).sum_gradients
    array([[1., 2.]])
    """
    matrix = dask_chunks.ready_to_rechunk(as_dask_array(binned, "binned", ndim=2))
    given = {"gradients": gradients} | ({} if hessians is None else {"hessians": hessians})
    columns = []
    for name, value in given.items():
        column = dask_chunks.ready_to_rechunk(as_dask_array(value, name, ndim=1))
        arrays.check_length(column, name, len(matrix), "row of binned")
        columns.append(row_chunks(column.rechunk(matrix.chunks[:1])))
    scale = Scale.from_exponent_counts(sum_over_chunks(_chunk_exponents, columns, engine).total)
    options = delayed({"n_bins": n_bins, "scale": scale, "engine": engine}, traverse=False)
    result = sum_over_chunks(_chunk_histogram, [row_chunks(matrix), *columns], options)
    total: Histogram = result.total
    total.engine = result.engine
    return total


def _chunk_exponents(engine: str | None, *columns: Any) -> Partial:
    return Partial(count_exponents(*columns, engine=engine))


def _chunk_histogram(options: dict[str, Any], *columns: Any) -> Partial:
    built = HistogramBuilder(*columns, **options).build()
    return Partial(copy.copy(built), frozenset([built.engine]))  # a copy is on the host


def closeness_centrality(
    g: Any, *, weighted: bool = False, engine: str | None = None
) -> NodeScores:
    """Compute `warpwood.closeness_centrality` on the current scheduler.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
    weighted : bool
        Add up weights. If False, count edges.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        The engine of every worker.

    Returns
    -------
    NodeScores

    Examples
    --------
    >>> ww.integrations.dask.closeness_centrality(ww.generators.grid(1, 3)).top(1)
    [(1, 1.0)]
    """
    graph, (reached, total, _), ran = _totals(g, weighted, engine, "closeness")
    return NodeScores(closeness_of(reached, total), ran, graph._labels)


def harmonic_centrality(g: Any, *, weighted: bool = False, engine: str | None = None) -> NodeScores:
    """Compute `warpwood.harmonic_centrality` on the current scheduler.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
    weighted : bool
        Add up weights. If False, count edges.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        The engine of every worker.

    Returns
    -------
    NodeScores

    Examples
    --------
    >>> ww.integrations.dask.harmonic_centrality(ww.generators.grid(1, 3)).scores
    array([1.5, 2. , 1.5])
    """
    graph, (_, _, reciprocals), ran = _totals(g, weighted, engine, "harmonic centrality")
    return NodeScores(reciprocals, ran, graph._labels)


def betweenness_centrality(
    g: Any,
    *,
    weighted: bool = False,
    k: int | None = None,
    seed: int | None = 0,
    sources: Iterable[Hashable] | None = None,
    normalized: bool = True,
    endpoints: bool = False,
    engine: str | None = None,
) -> NodeScores:
    """Compute `warpwood.betweenness_centrality` on the current scheduler.

    Parameters
    ----------
    g, weighted, k, seed, sources, normalized, endpoints
        As on one machine.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        The engine of every worker.

    Returns
    -------
    NodeScores

    Examples
    --------
    >>> ww.integrations.dask.betweenness_centrality(ww.generators.grid(1, 3)).scores
    array([0., 1., 0.])
    """
    study = Study(g, weighted, k, seed, sources, normalized, endpoints, on_edges=False)
    return study.node_scores(*_dependencies(study, engine))


def edge_betweenness_centrality(
    g: Any,
    *,
    weighted: bool = False,
    k: int | None = None,
    seed: int | None = 0,
    sources: Iterable[Hashable] | None = None,
    normalized: bool = True,
    engine: str | None = None,
) -> EdgeScores:
    """Compute `warpwood.edge_betweenness_centrality` on the current scheduler.

    Parameters
    ----------
    g, weighted, k, seed, sources, normalized
        As on one machine.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        The engine of every worker.

    Returns
    -------
    EdgeScores

    Examples
    --------
    >>> ww.integrations.dask.edge_betweenness_centrality(ww.generators.grid(1, 2)).to_dict()
    {(0, 1): 1.0}
    """
    study = Study(g, weighted, k, seed, sources, normalized, True, on_edges=True)
    return study.edge_scores(*_dependencies(study, engine))


def _totals(g: Any, weighted: bool, engine: str | None, user: str) -> tuple[Graph, Array, Any]:
    graph, weighted = as_length_graph(g, weighted, user)
    sources = np.arange(graph.n_nodes, dtype=np.int32)
    return graph, *_spread(_some_totals, graph, sources, CLOSENESS_SOURCES, weighted, engine)


def _dependencies(study: Study, engine: str | None) -> tuple[Array, Any]:
    step = BETWEENNESS_SOURCES
    return _spread(_some_dependencies, study.graph, study.sources, step, study.counting, engine)


def _spread(
    task: Callable[..., Partial], graph: Graph, sources: HostArray, step: int, *settings: Any
) -> tuple[Array, Any]:
    """The sum of `task(graph, *settings, some sources)`, and the engines that made it."""
    step *= len(sources) // (step * MOST_TASKS) + 1
    chunks = np.split(sources, range(step, len(sources), step))
    bare = Graph(graph.to_host()._adjacency, Labels(graph.n_nodes))  # the labels stay here
    result = sum_over_chunks(task, [chunks], dask_chunks.under_one_key(bare), *settings)
    return arrays.placed(result.total, device=graph.on_device), result.engine


def _some_totals(graph: Graph, weighted: bool, engine: str | None, sources: HostArray) -> Partial:
    totals = source_totals(graph, weighted, sources, reverse=True, engine=engine)
    placed = np.zeros((3, graph.n_nodes))
    placed[:, sources] = totals.reached, totals.sum, totals.reciprocals
    return Partial(placed, frozenset([totals.engine]))


def _some_dependencies(
    graph: Graph, counting: Counting, engine: str | None, sources: HostArray
) -> Partial:
    totals, ran = total_dependencies(graph._adjacency, sources, counting, engine)
    return Partial(totals, frozenset([ran]))
