"""What algorithms are given, checked once: the graph, its weights, its nodes and their values."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.graphs.building.networkx import is_networkx_graph
from warpwood.graphs.graph import Graph


def as_graph(value: Any, *, weighted: bool | None, repeats: str = "sum") -> Graph:
    """What an algorithm was given, as a Graph. `repeats` merges a multigraph's parallel edges.

    `weighted` is None where an algorithm uses weights by default, and True where the user asked
    for them. Then a graph is refused whose weights may have been left behind in its source.
    """
    if isinstance(value, Graph):
        graph = value
    elif is_networkx_graph(value):
        weight = None if weighted is False else "weight"
        graph = Graph.from_networkx(value, weight=weight, repeats=repeats)
    elif hasattr(value, "tocsr"):
        graph = Graph.from_scipy(value, repeats=repeats)
    else:
        kinds = "a warpwood Graph, a NetworkX graph or a SciPy sparse matrix"
        raise InputError(f"g must be {kinds}, not {type(value).__name__}")
    if weighted and graph._unused.names:
        raise graph._unused.refusal("weighted=True")
    return graph


def as_flow_graph(value: Any, weighted: object) -> tuple[Graph, bool]:
    """The Graph, and whether to use its weights, for algorithms in which parallel edges add up."""
    asked = None if weighted is None else scalars.flag(weighted, "weighted")
    graph = as_graph(value, weighted=asked)
    # Read without weights, a NetworkX multigraph still counts its parallel edges.
    return graph, (asked is not False or is_networkx_graph(value)) and graph.weights is not None


def refuse_empty(graph: Graph, measure: str) -> None:
    if graph.n_nodes == 0:
        raise InputError(f"the graph has no nodes, so it has no {measure}")


def check_weights(graph: Graph, user: str, rule: str, holds: Callable[[Array], Array]) -> None:
    """Refuse the first edge whose weight fails `holds`. A graph is checked once for each `rule`."""

    def check() -> None:
        weights: Array = graph.weights
        if not bool((fits := holds(weights)).all()):
            entry, edges = int(arrays.to_host(fits).argmin()), graph._adjacency.successors()
            row = np.searchsorted(edges.indptr, entry, side="right") - 1
            source, target = graph._labels.at(np.array([row, edges.indices[entry]]))
            raise InputError(
                f"the edge {source!r} -> {target!r} has weight {float(weights[entry])}, but {user} "
                f"needs weights that are {rule}; to ignore weights, pass weighted=False "
                "(--unweighted)"
            )

    if graph.weights is not None:
        graph._adjacency.kept(("weights are", rule), check)


def check_weights_not_negative(graph: Graph, user: str) -> None:
    check_weights(graph, user, "finite and not negative", lambda w: (w >= 0) & (w < np.inf))


def source_positions(
    graph: Graph, source: Hashable | None, sources: Iterable[Hashable] | None
) -> HostArray:
    """The distinct positions, ascending, at which a search starts."""
    if (source is None) == (sources is None):
        raise InputError("give either source, one node, or sources, a collection of nodes")
    if sources is None:
        return graph._labels.positions([source], "source")
    starts = np.unique(graph._labels.positions(sources, "sources"))
    if len(starts) == 0:
        raise InputError("sources is empty, but needs at least one node")
    return starts
