"""SpMV: give each node the weighted sum of a vector over its predecessors.

Every engine pulls over the transpose and adds in a fixed order, so a product repeats bit for bit
whatever the thread count. An algorithm written over `Matrix` runs on all three engines. One that
fuses its own update with the sums, as PageRank does, calls its engine's pieces.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.device import Engine, Operation
from warpwood.graphs import inputs
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.graph import Graph
from warpwood.graphs.primitives.placement import graph_call, run_on_graph
from warpwood.graphs.results.node_scores import NodeScores
from warpwood.runtime import cuda
from warpwood.runtime.costs import Cost

TYPICAL_STEPS = 30
_PRUNING_ROUNDS = 8

_Result = TypeVar("_Result")


class Engines(Protocol):
    def multiply(self, graph: Adjacency, vector: Array, weighted: bool, reverse: bool) -> Array: ...


OPERATION: Operation[Engines] = Operation(
    __name__,
    small=400_000,
    cost=Cost(cpu_ns=1.5, gpu_ns=0.01, launches=400, waits=60, modules=40),
    checks=["eigenvector_centrality", "katz_centrality", "hits"],
    same_bits=False,
)


@dataclass(frozen=True)
class Matrix:
    """A graph's adjacency matrix on one engine. Vectors are float64, in that engine's memory."""

    graph: Graph
    weighted: bool
    engine: Engine

    def vector(self, values: float | Array) -> Array:
        """One number for all nodes, or an array by position from either memory."""
        if isinstance(values, int | float):
            xp = cuda.cupy() if self.engine == "cuda" else np
            return xp.full(self.graph.n_nodes, values, dtype=np.float64)
        return arrays.placed(values, device=self.engine == "cuda")

    def pull(self, vector: Array, *, reverse: bool = False) -> Array:
        """Each node's sum over its predecessors, or its successors if `reverse`."""
        module = OPERATION.module(self.engine)
        return module.multiply(self.graph._adjacency, vector, self.weighted, reverse)

    def weight_range(self) -> tuple[float, float]:
        weights: Array = self.graph.weights
        has_weights = self.weighted and len(weights)
        return (float(weights.min()), float(weights.max())) if has_weights else (1, 1)

    def eigenvalue_floor(self, vector: Array, wanted: float) -> float | None:
        """A lower bound of `wanted` or more on the largest eigenvalue, if `vector` proves one.

        With no negative entries, Ax >= rx proves an eigenvalue of r or more (Collatz and Wielandt).
        Entries of `vector` that grow by less than `wanted` are dropped, in case the rest will do.
        """
        for _ in range(_PRUNING_ROUNDS if self.weight_range()[0] >= 0 else 0):
            product, live = self.pull(vector), vector > 0
            growth = product[live] / vector[live]
            if not len(growth):
                break
            if (least := float(growth.min())) >= wanted:
                return least
            vector = vector * (product >= wanted * vector)
        return None

    def scores(self, vector: Array) -> NodeScores:
        placed = arrays.placed(vector, device=self.graph.on_device)
        return NodeScores(placed, self.engine, self.graph._labels)


def solve(
    g: Any,
    weighted: bool | None,
    engine: str | None,
    measure: str,
    method: Callable[[Matrix], _Result],
) -> _Result:
    """Check a caller's graph, choose an engine for some tens of products, and run `method`."""
    graph, weighted = inputs.as_flow_graph(g, weighted)
    inputs.refuse_empty(graph, measure)
    if weighted:
        inputs.check_weights(graph, measure, "finite", arrays.namespace(graph.weights).isfinite)

    def compute(chosen: Engine) -> _Result:
        return method(Matrix(graph, weighted, chosen))

    call = graph_call(graph._adjacency)
    return run_on_graph(OPERATION, graph._adjacency, engine, compute, call, TYPICAL_STEPS)


def hot_first_slots(out_degrees: Array) -> Array:
    """Each node's place in a compiled engine's vector: by falling degree class, then position.

    An entry is read once per outgoing edge, so this packs the most read ones into the fewest cache
    lines, while a pass over the nodes still writes each class in order.
    """
    xp = arrays.namespace(out_degrees)
    exponents = (out_degrees.astype(np.float32).view(np.int32) >> 23).astype(np.uint8)
    order = xp.argsort(~exponents, kind="stable")
    slots = xp.empty(len(order), dtype=np.int32)
    slots[order] = xp.arange(len(order), dtype=np.int32)
    return slots
