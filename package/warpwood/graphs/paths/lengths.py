"""A graph whose weights are read as lengths, checked once."""

import os
import sys
import warnings
from pathlib import Path
from typing import Any

import warpwood
from warpwood import scalars
from warpwood.graphs.graph import Graph
from warpwood.graphs.inputs import as_graph, check_weights_not_negative


def as_length_graph(value: Any, weighted: object, user: str) -> tuple[Graph, bool]:
    """The Graph, and whether it has lengths to use. Of parallel edges, the shortest counts."""
    weighted = scalars.flag(weighted, "weighted")
    graph = as_graph(value, weighted=weighted, repeats="min")
    if not weighted or graph.weights is None:
        return graph, False
    check_weights_not_negative(graph, user)
    if graph._adjacency.csr.summed_repeats:
        graph._adjacency.kept("warned of sums", _warn_of_sums)
    return graph, True


def _warn_of_sums() -> None:
    ours, level = f"{Path(warpwood.__file__).parent}{os.sep}", 1
    while sys._getframe(level - 1).f_code.co_filename.startswith(ours):
        level += 1
    warnings.warn(
        "the weights of this graph's repeated edges were added up, which makes those edges too "
        "long; to keep the shortest, build the graph with repeats='min'",
        stacklevel=level,
    )
