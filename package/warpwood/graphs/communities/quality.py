"""Modularity: the share of the weight that lies within groups, less the share expected there."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.device import Engine
from warpwood.errors import InputError
from warpwood.graphs.communities import steps
from warpwood.graphs.communities.levels import modularity_of_nodes
from warpwood.graphs.graph import Graph
from warpwood.graphs.inputs import as_flow_graph, check_weights_not_negative
from warpwood.graphs.labels import as_list
from warpwood.graphs.primitives.placement import graph_call, run_on_graph
from warpwood.graphs.results.node_values import NodeValues


def modularity(
    g: Any,
    groups: Any,
    *,
    resolution: float = 1.0,
    weighted: bool | None = None,
    engine: str | None = None,
) -> float:
    """Measure how much more weight lies within some groups of nodes than chance would put there.

    Parameters
    ----------
    g : Graph, NetworkX graph or sparse matrix
        A directed graph gets directed modularity, as in NetworkX.
    groups : NodeGroups, collection of sets, mapping or array
        One group for every node: sets of labels, a mapping or pandas Series from each label to
        any name for its group, or an integer array by position.
    resolution : float
        Above 1 favours smaller groups, and below 1 larger ones.
    weighted : bool, optional
        Use the weights, which must not be negative.
        By default, weights count if the graph has any.
    engine : {"auto", "cuda", "numba", "numpy"}, optional

    Returns
    -------
    float
        It is at most 1, and is 0 for a graph whose edges weigh nothing.

    Examples
    --------
    >>> g = ww.Graph.from_edges(["a", "c"], ["b", "d"], directed=False)
    >>> ww.modularity(g, [{"a", "b"}, {"c", "d"}])
    0.5
    >>> ww.modularity(g, {"a": "red", "b": "blue", "c": "red", "d": "blue"})
    -0.5
    """
    graph, weighted, resolution = checked_inputs(g, weighted, resolution, "modularity")
    adjacency, ids = graph._adjacency, _group_ids(graph, groups)
    distinct, numbers = arrays.namespace(ids).unique(ids, return_inverse=True)

    def compute(chosen: Engine) -> float:
        level = steps.first_level(adjacency, weighted, device=chosen == "cuda")
        placed = arrays.placed(numbers.astype(np.int32), device=chosen == "cuda")
        top = steps.contracted(steps.OPERATION.module(chosen), level, placed, len(distinct))
        return modularity_of_nodes(top, resolution)

    return run_on_graph(steps.OPERATION, adjacency, engine, compute, graph_call(adjacency, 4))


def checked_inputs(
    g: Any, weighted: object, resolution: object, user: str
) -> tuple[Graph, bool, float]:
    resolution = checked_resolution(resolution, "resolution")
    graph, weighted = as_flow_graph(g, weighted)
    if weighted:
        check_weights_not_negative(graph, user)
    return graph, weighted, resolution


def checked_resolution(value: object, name: str) -> float:
    if (resolution := scalars.real(value, name)) <= 0:
        raise InputError(f"{name} must be above 0, not {resolution:g}")
    return resolution


def _group_ids(graph: Graph, groups: Any) -> Array:
    """By position, an integer that each node's group alone has."""
    if isinstance(groups, NodeValues) and groups._labels is graph._labels:
        groups = groups._values
    if isinstance(groups, np.ndarray) or arrays.on_device(groups):
        ids = arrays.integer_array(groups, "groups")
        arrays.check_length(ids, "groups", graph.n_nodes, per="node")
        return ids
    labels, numbers = _by_name(groups.items()) if hasattr(groups, "items") else _by_set(groups)
    positions = graph._labels.positions(labels, "groups")
    times = np.bincount(positions, minlength=graph.n_nodes)
    for wrong, problem in ((times == 0, "in no group"), (times > 1, "listed more than once")):
        if wrong.any():
            first, *rest = graph._labels.at(np.flatnonzero(wrong))
            more = f", and so are {len(rest):,} more" if rest else ""
            raise InputError(f"groups must hold every node once, but {first!r} is {problem}{more}")
    return numbers[positions.argsort()]


def _by_name(pairs: Iterable[tuple[Any, Any]]) -> tuple[list[Any], HostArray]:
    labels, numbers, number_of = [], [], dict[Any, int]()
    for label, name in pairs:
        try:
            is_missing = name is None or bool(name != name)
            numbers.append(number_of.setdefault(name, len(number_of)))
        except (TypeError, ValueError):  # a list, or pandas' NA
            is_missing = True
        if is_missing:
            raise InputError(f"groups[{label!r}] is {name!r:.80}, which cannot name a group")
        labels.append(label)
    return labels, np.array(numbers, dtype=np.int64)


def _by_set(groups: Any) -> tuple[list[Any], HostArray]:
    sets = [
        as_list(members, "each of groups, unless they are a NumPy array or a mapping,")
        for members in as_list(groups, "groups")
    ]
    numbers = np.repeat(np.arange(len(sets)), np.fromiter(map(len, sets), np.int64))
    return [label for members in sets for label in members], numbers
