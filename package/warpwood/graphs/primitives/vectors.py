"""A caller's value for each node, given by label or by position, as a float64 vector."""

from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.graphs.graph import Graph


def node_vector(graph: Graph, value: Any, name: str, *, signed: bool = False) -> Array:
    """A mapping by label, in which absent nodes get 0, or an array by position.

    The result lives where it was given, and may be the caller's own array.
    """
    if hasattr(value, "items"):  # a mapping or a pandas Series
        positions, values = entries_by_label(graph, value, name, signed=signed)
        vector = np.zeros(graph.n_nodes)
        vector[positions] = values
        return vector
    if not (isinstance(value, np.ndarray) or arrays.on_device(value)):
        raise InputError(
            f"{name} must be a mapping by label or a NumPy or CuPy array by position; "
            f"a {type(value).__name__} could mean either"
        )
    given = arrays.contiguous(arrays.real_array(value, name), np.float64)
    arrays.check_length(given, name, graph.n_nodes, per="node")
    (arrays.check_finite if signed else arrays.check_not_negative)(given, name)
    return given


def distribution(graph: Graph, value: Any | None, name: str) -> Array | None:
    """`node_vector`, scaled to sum to 1. None stays None, which means uniform."""
    if value is None:
        return None
    vector = node_vector(graph, value, name)
    return summing_to_one(vector, name) if graph.n_nodes else None


def summing_to_one(vector: Array, name: str) -> Array:
    largest = float(vector.max()) if len(vector) else 0
    if largest == 0:
        raise InputError(f"{name} is zero everywhere, but needs a positive value for some node")
    vector = vector / largest  # first, so that the sum cannot overflow
    return vector / float(vector.sum())


def entries_by_label(
    graph: Graph, mapping: Any, name: str, *, signed: bool = False
) -> tuple[HostArray, HostArray]:
    """A mapping's distinct positions and its finite values."""
    items = list(mapping.items())
    positions = graph._labels.positions([label for label, _ in items], name)
    try:
        values = np.array([_number(value) for _, value in items], dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must map labels to numbers: {error}") from error
    wrong = ~np.isfinite(values) | (False if signed else values < 0)
    if wrong.any():
        label, value = items[int(wrong.argmax())]
        rule = "finite" if signed else "finite and 0 or more"
        raise InputError(f"{name}[{label!r}] is {value}, but it must be {rule}")
    _, first, counts = np.unique(positions, return_index=True, return_counts=True)
    if (counts > 1).any():
        raise InputError(f"{name} lists {items[first[counts > 1].min()][0]!r} more than once")
    return positions, values


def _number(value: Any) -> float:
    if isinstance(value, str | bytes | np.complexfloating):
        raise TypeError(f"{value!r} is not a real number")
    return float(value)
