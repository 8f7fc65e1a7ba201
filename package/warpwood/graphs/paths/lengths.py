"""A graph whose weights are read as lengths, checked once."""

from typing import Any

from warpwood import scalars
from warpwood.graphs.graph import Graph
from warpwood.graphs.inputs import as_graph, check_weights_not_negative


def as_length_graph(value: Any, weighted: object, user: str) -> tuple[Graph, bool]:
    """The Graph, and whether it has lengths to use. Of repeated edges, the shortest counts."""
    asked = None if weighted is None else scalars.flag(weighted, "weighted")
    graph = as_graph(value, weighted=asked, repeats="min")
    if asked is False:
        return graph, False
    if graph._unused.numeric:  # counting edges would pass for an answer in metres or minutes
        raise graph._unused.refusal(user)
    graph = Graph(graph._adjacency.by_length(), graph._labels)
    check_weights_not_negative(graph, user)
    return graph, graph.weights is not None
