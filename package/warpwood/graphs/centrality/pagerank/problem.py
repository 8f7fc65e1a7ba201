"""A checked PageRank problem, as the engines take it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.graph import Graph
from warpwood.graphs.labels import Labels

# Within these, a node's total weight and its score divided by that total are normal doubles.
_LIGHTEST, _HEAVIEST = 1e-300, 1e270


@dataclass(frozen=True)
class Problem:
    """Each distribution sums to 1 and lives where it was given; None is uniform."""

    graph: Adjacency
    weighted: bool
    alpha: float
    teleport: Array | None
    dangling: Array | None
    start: Array | None
    tol: float  # stop at the first residual below this
    max_steps: int

    def check_weights(self, labels: Labels) -> None:
        if self.weighted:
            self.graph.kept("weights suit PageRank", lambda: _check_weights(self.graph, labels))

    def host_vector(self, vector: Array | None) -> HostArray:
        """A distribution on the host; a uniform one has a single entry, which broadcasts."""
        return np.full(1, 1 / self.graph.n_nodes) if vector is None else arrays.to_host(vector)

    def host_start(self) -> HostArray:
        return np.broadcast_to(self.host_vector(self.start), self.graph.n_nodes).copy()

    def host_share_per_weight(self) -> HostArray:
        """One over each node's total outgoing weight; zero for a dangling node."""

        def build() -> HostArray:
            rows = self.graph.successors()
            totals: HostArray = rows.degrees().astype(np.float64)
            if self.weighted and rows.weights is not None:
                totals[totals > 0] = np.add.reduceat(rows.weights, rows.indptr[:-1][totals > 0])
            np.divide(1, totals, out=totals, where=totals > 0)
            return totals

        return self.graph.kept(("share per weight", self.weighted), build)


def _check_weights(graph: Adjacency, labels: Labels) -> None:
    weights: Array = graph.csr.weights
    wrong = ~((weights == 0) | ((weights >= _LIGHTEST) & (weights <= _HEAVIEST)))
    if bool(wrong.any()):
        entry = int(arrays.to_host(wrong).argmax())
        rows, weight = graph.successors(), float(weights[entry])
        row = np.searchsorted(rows.indptr, entry, side="right") - 1
        source, target = labels.at(np.array([row, rows.indices[entry]]))
        rule = "weights that are finite and not negative"
        if 0 < weight < math.inf:
            rule = f"weights that are 0 or from {_LIGHTEST} to {_HEAVIEST}"
        raise InputError(
            f"the edge {source!r} -> {target!r} has weight {weight}, but PageRank needs {rule}; "
            "to ignore weights, pass weighted=False (--unweighted)"
        )


def distribution(graph: Graph, value: Any | None, name: str) -> Array | None:
    """A mapping by label or an array by position, scaled to sum to 1."""
    if value is None:
        return None
    if hasattr(value, "items"):  # a mapping or a pandas Series
        vector = _by_label(graph, list(value.items()), name)
    elif isinstance(value, np.ndarray) or arrays.on_device(value):
        vector = arrays.contiguous(arrays.real_array(value, name), np.float64)
        arrays.check_length(vector, name, graph.n_nodes, per="node")
        arrays.check_not_negative(vector, name)
    else:
        raise InputError(
            f"{name} must be a mapping by label or a NumPy or CuPy array by position; "
            f"a {type(value).__name__} could mean either"
        )
    if graph.n_nodes == 0:
        return None
    largest = float(vector.max())
    if largest == 0:
        raise InputError(f"{name} is zero everywhere, but needs a positive value for some node")
    vector = vector / largest  # first, so that the sum cannot overflow
    return vector / float(vector.sum())


def _by_label(graph: Graph, items: list[tuple[Any, Any]], name: str) -> HostArray:
    positions = graph._labels.positions([label for label, _ in items], name)
    try:
        values = np.array([_number(value) for _, value in items], dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must map labels to numbers: {error}") from error
    wrong = ~np.isfinite(values) | (values < 0)
    if wrong.any():
        label, value = items[int(wrong.argmax())]
        raise InputError(f"{name}[{label!r}] is {value}, but it must be finite and 0 or more")
    repeats = np.bincount(positions, minlength=graph.n_nodes)[positions] > 1
    if repeats.any():
        raise InputError(f"{name} lists {items[int(repeats.argmax())][0]!r} more than once")
    vector = np.zeros(graph.n_nodes)
    vector[positions] = values
    return vector


def _number(value: Any) -> float:
    if isinstance(value, str | bytes | np.complexfloating):
        raise TypeError(f"{value!r} is not a real number")
    return float(value)


def hot_first_slots(out_degrees: Array) -> Array:
    """Each node's place in the array of shares: by falling degree class, then by position.

    A share is read once per outgoing edge, so this packs the most read ones into the fewest cache
    lines, while a pass over the nodes still writes each class in order.
    """
    xp = arrays.namespace(out_degrees)
    exponents = (out_degrees.astype(np.float32).view(np.int32) >> 23).astype(np.uint8)
    order = xp.argsort(~exponents, kind="stable")
    slots = xp.empty(len(order), dtype=np.int32)
    slots[order] = xp.arange(len(order), dtype=np.int32)
    return slots
