"""What each node's neighbours are like, hop by hop.

One step takes a statistic of all columns at once, so a neighbour's whole row is read together.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array
from warpwood.device import Engine, Operation
from warpwood.errors import InputError
from warpwood.graphs import inputs
from warpwood.graphs.csr import Csr
from warpwood.graphs.features.table import Features
from warpwood.graphs.graph import Graph
from warpwood.graphs.labels import Labels, label_array
from warpwood.graphs.results.node_scores import NodeScores
from warpwood.io import frames
from warpwood.support.memory import check_fits
from warpwood.support.progress import progress_bar
from warpwood.support.wording import listed

STATS = ("mean", "sum", "min", "max")


class Engines(Protocol):
    def aggregate(self, edges: Csr, values: Array, stat: str) -> Array:
        """For each node, a statistic of its row's nodes' `values`, float64 in C order.

        NaN is left out. Any weights count in "mean" and "sum".
        """


# Work is the values read: nodes plus edges, times the answer's columns.
OPERATION: Operation[Engines] = Operation(
    __name__, small=200_000, gpu_from=100_000_000, checks=["neighbor_features"], same_bits=False
)


def neighbor_features(
    g: Any,
    X: Any,
    *,
    hops: int = 2,
    stats: Sequence[str] = ("mean",),
    direction: str = "out",
    weighted: bool = False,
    progress: bool = False,
    engine: str | None = None,
) -> Features:
    """Describe each node by its neighbours' values, then by what they learned of theirs.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
    X : array, data frame or dict
        A row of numbers for each node: by label if it is from pandas, a dict from node to number,
        or this function's own result, and else by position. Missing values are left out.
    hops : int
        Hop h takes each statistic of that statistic at hop h - 1. Hop 0 is `X`.
    stats : sequence of {"mean", "sum", "min", "max"}
        Over no values, a sum is 0 and the others are NaN.
    direction : {"out", "in", "all"}
        Which edges of a directed graph lead to neighbours.
    weighted : bool
        Weigh the means and sums by the edges.
    progress : bool
        Show progress on standard error.
    engine : {"auto", "cuda", "numba", "numpy"}, optional

    Returns
    -------
    Features
        float64, with a row for each node and the columns `{column}_{stat}_{hop}`. An array's
        columns are called x0, x1 and so on.

    Examples
    --------
    >>> g = ww.Graph.from_edges(["a", "a", "b"], ["b", "c", "c"])
    >>> ww.neighbor_features(g, {"age": [20, 30, 50]}, hops=1).to_dict()
    {'age_mean_1': array([40., 50., nan])}
    """
    weighted, shown = scalars.flag(weighted, "weighted"), scalars.flag(progress, "progress")
    graph, hops = inputs.as_graph(g, weighted=weighted), scalars.integer(hops, "hops", low=1)
    stats = list(stats) if isinstance(stats, list | tuple) else [stats]  # type: ignore[list-item]
    if not stats or any(stat not in STATS or stats.count(stat) > 1 for stat in stats):
        raise InputError(f"stats must be some of {listed(STATS)}, each once, not {stats!r}")
    if direction not in ("out", "in", "all"):
        raise InputError(f"direction must be 'out', 'in' or 'all', not {direction!r}")
    if weighted and "mean" in stats:
        inputs.check_weights_not_negative(graph, "a mean")
    elif weighted and graph.weights is not None:
        inputs.check_weights(graph, "a sum", "finite", arrays.namespace(graph.weights).isfinite)
    columns, values = _node_values(graph, X)
    width = len(columns) * hops * len(stats)
    check_fits(8 * graph.n_nodes * width, f"the answer has {width:,} columns")
    steps = [(hop, stat) for hop in range(1, hops + 1) for stat in stats]
    names = tuple(f"{column}_{stat}_{hop}" for hop, stat in steps for column in columns)
    adjacency = graph._adjacency
    if direction == "all" and graph.directed:
        adjacency = adjacency.kept("undirected", graph.to_undirected)._adjacency
    on_device = graph.on_device or arrays.on_device(values)

    def compute(chosen: Engine) -> Features:
        edges = adjacency.successors(reverse=direction == "in", device=chosen == "cuda")
        edges = edges if weighted else replace(edges, weights=None)
        latest = dict.fromkeys(stats, arrays.placed(values, device=chosen == "cuda"))
        out = arrays.namespace(edges.indptr).empty((graph.n_nodes, width))
        with progress_bar("Neighbours", len(steps), enabled=shown) as advance:
            for step, (_, stat) in enumerate(steps if out.size else ()):
                latest[stat] = OPERATION.module(chosen).aggregate(edges, latest[stat], stat)
                out[:, step * len(columns) : (step + 1) * len(columns)] = latest[stat]
                advance(1)
        return Features(arrays.placed(out, device=on_device), names, chosen, graph._labels)

    work = (graph.n_nodes + adjacency.n_entries) * width
    return OPERATION.run(engine, work, compute, **adjacency.placement | {"on_device": on_device})


def _node_values(graph: Graph, X: Any) -> tuple[list[str], Array]:
    """The columns' names, and a row for each position."""
    labels = None
    if isinstance(X, NodeScores):
        X = X.to_pandas()
    elif isinstance(X, Mapping) and X and all(map(np.isscalar, X.values())):
        labels, X = list(X.keys()), list(X.values())
    elif hasattr(X, "toarray"):
        check_fits(8 * int(np.prod(X.shape)), "X is made dense, as the answer is")
        X = X.toarray()
    elif isinstance(X, dict) and any(frames.is_pandas(column) for column in X.values()):
        import pandas as pd

        X = pd.DataFrame(X)  # which matches Series by label
    X = X.to_frame() if hasattr(X, "to_frame") and not frames.is_frame(X) else X
    if isinstance(X, Features):
        names, values = X.feature_names, X.values
        if isinstance(X._index, Labels) and X._index is not graph._labels:
            labels = X._index.at(slice(None))
    elif frames.is_frame(X):
        from warpwood.graphs.features.events.reading import frame_numbers

        frame = frames.collect(X, "X")
        names, values = list(map(str, frame.labels)), np.empty((frame.n_rows, len(frame.labels)))
        for position in range(len(names)):
            values[:, position] = frame_numbers(frame, position)
        if frames.is_pandas(frame.original):
            labels = frame.original.index.tolist()
    else:
        ndim = min(X.ndim if hasattr(X, "ndim") else np.array(X, dtype=object).ndim, 2)
        values = arrays.real_array(X, "X", ndim=max(ndim, 1))
        values = values.reshape(-1, 1) if ndim == 1 else values
        names = [f"x{column}" for column in range(values.shape[1])]
    if labels is not None:
        values = values[_rows_by_label(graph, labels)]
    if len(set(names)) < len(names):
        raise InputError(f"the columns of X need different names, but are {listed(names)}")
    arrays.check_length(values, "X", graph.n_nodes, per="node")
    values = arrays.contiguous(values, np.float64, copy=True)
    if bool((infinite := abs(values) == np.inf).any()):
        node, column = divmod(int(infinite.argmax()), len(names))
        label = graph._labels.at(slice(node, node + 1))[0]
        raise InputError(f"X, node {label!r}: column {names[column]!r} is infinite")
    return names, values


def _rows_by_label(graph: Graph, index: list[Any]) -> Array:
    positions = graph._labels.find(label_array(index))
    rows = np.flatnonzero(positions >= 0)
    counts = np.bincount(positions[rows], minlength=graph.n_nodes)
    if len(wrong := np.flatnonzero(counts != 1)):
        raise InputError(
            f"the index of X must hold each node once, but has {counts[wrong[0]]} rows for "
            f"{graph._labels.at(wrong[:1])[0]!r}. In pandas, X.reindex(g.labels) makes absent "
            "rows missing, and X.to_numpy() gives the rows by position"
        )
    return rows[np.argsort(positions[rows])]
