"""Arguments that several families share, read as NetworkX reads them: weights and sets of nodes."""

from collections.abc import Collection, Hashable
from functools import cached_property
from itertools import chain
from typing import Any

import networkx as nx
import numpy as np

from warpwood import device
from warpwood.arrays import HostArray
from warpwood.graphs.graph import Graph
from warpwood.graphs.paths.all_pairs import Totals, source_totals
from warpwood.graphs.paths.bfs import bfs
from warpwood.integrations.networkx import budget, compat
from warpwood.integrations.networkx.budget import TOO_SMALL
from warpwood.integrations.networkx.cache import entry_of
from warpwood.integrations.networkx.compat import AnyGraph
from warpwood.integrations.networkx.conversion import Conversion, converted
from warpwood.integrations.networkx.replay.brandes import MOST_WORK
from warpwood.integrations.networkx.rules import NeedsNetworkX, current_call, must_be_exact
from warpwood.integrations.networkx.weights import NUMBER_TYPES

FEW_PAIRS = 4_000  # of a source and a node, which NetworkX covers within our fixed cost
LIGHT_WORK = 100_000  # sources times edges, which the replay finishes within an engine's fixed cost


class Weighted:
    """G with one attribute's weights, and the types that NetworkX's arithmetic on them gives."""

    def __init__(self, G: AnyGraph, weight: Hashable | None, repeats: str = "min") -> None:
        self.conversion = conversion = converted(G)
        self.types: set[type] = {int}
        self._repeats, self._weights = repeats, None
        self.of_entries: HostArray | None = None  # None if the edges are just counted
        if weight is not None or (repeats == "sum" and G.is_multigraph()):
            self._weights = weights = conversion.weights(weight)
            merged = weights.merged(repeats)
            self.of_entries = merged if len(merged) else None
            if weights.number_type is None:
                self.types = {NUMBER_TYPES[kind] for kind in np.unique(weights.kinds)}
            else:
                self.types = {weights.number_type}
        self.integral = self.types <= {int, np.int64}
        self._numpy = not self.types <= {int, float}
        if self._numpy and len(self.types) > 1:
            raise NotImplementedError("the weights mix NumPy's numbers with others")

    @cached_property
    def graph(self) -> Graph:
        conversion, weights = self.conversion, self._weights
        return conversion.graph if weights is None else conversion.graph_of(weights, self._repeats)

    @property
    def has_weights(self) -> bool:
        return self.graph.weights is not None

    def totals(self, positions: HostArray | None = None, *, reverse: bool = False) -> Totals:
        """The totals of a search from each of some distinct positions, or from all."""
        graph, reverse = self.graph, reverse and self.graph.directed
        if positions is not None:
            return source_totals(graph, self.has_weights, positions, reverse=reverse)
        # Scripts ask for closeness, the diameter and the like in a row, and one search serves all.
        return graph._adjacency.kept(
            ("source totals", reverse),
            lambda: source_totals(graph, self.has_weights, reverse=reverse),
        )

    def sums(self, values: HostArray) -> list[Any]:
        """Lengths of paths. That of a path with no edges, and no other here, is the int 0."""
        if len(self.types) > 1 and ((values != 0) & (values % 1 == 0)).any():
            raise NotImplementedError("a sum of these ints and floats might be either")
        number_type = float if len(self.types) > 1 else next(iter(self.types))
        return [number_type(value) if value else 0 for value in values.tolist()]

    def scores(self, values: HostArray, from_weights: HostArray | None = None) -> list[Any]:
        """Floats, which are NumPy's where its weights went into them: by default, unless zero."""
        if not self._numpy:
            return list(values.tolist())
        from_weights = values != 0 if from_weights is None else from_weights
        return [
            x if is_numpy else float(x) for x, is_numpy in zip(values, from_weights, strict=True)
        ]

    def score(self, value: float) -> float:
        return np.float64(value) if self._numpy else float(value)


def should_replay(conversion: Conversion, n_sources: int) -> bool:
    """Whether to search from so many sources in NetworkX's own way, rather than on an engine."""
    work = n_sources * len(conversion.adjacency().indices) / (1 if conversion.directed else 2)
    if not current_call.by_priority or device.named_engine(None) == "cuda":
        return False
    if not must_be_exact():
        return work <= LIGHT_WORK and budget.can_compile()
    if work <= MOST_WORK and not budget.can_compile():
        raise NeedsNetworkX("only compiled code matches every bit; install Numba")
    return work <= MOST_WORK


def once_loaded(G: AnyGraph, passes: float) -> float | str:
    """The cost of a call that needs compiled code, on an engine or not, to be worth taking."""
    steps = passes * budget.size(G, entry_of(G))
    if steps < budget.ENGINE_CALL_STEPS:
        return TOO_SMALL
    return passes if budget.pays_for_loading(steps) else budget.NOT_LOADED


def is_nbunch(value: object) -> bool:
    """Anything but an iterator, which a call that is then declined would have used up."""
    return not hasattr(value, "__next__")


def nodes_alone(G: AnyGraph) -> Any:
    """A NetworkX graph with G's nodes, whose `in` and `nbunch_iter` raise what NetworkX's do."""
    if not isinstance(G, Graph):
        return G

    def build() -> Any:
        nodes = nx.Graph()
        nodes.add_nodes_from(G)
        return nodes

    return converted(G).cached("nodes alone", build)


def chosen(G: AnyGraph, conversion: Conversion, nbunch: Any) -> tuple[list[Any], HostArray | None]:
    """The distinct nodes that `nbunch` names, and their positions, or None for all in order."""
    if nbunch is None:
        return conversion.nodes.labels, None
    nodes = list(dict.fromkeys(nodes_alone(G).nbunch_iter(nbunch)))
    return nodes, positions_of(conversion, nodes)


def positions_of(conversion: Conversion, nodes: Collection[Any]) -> HostArray:
    return np.fromiter(map(conversion.nodes.position.__getitem__, nodes), np.int32, len(nodes))


def n_named(G: AnyGraph, nbunch: Any) -> int:
    """About how many nodes `nbunch` names."""
    if nbunch is None:
        return len(G)
    return len(nbunch) if nbunch not in G and isinstance(nbunch, Collection) else 1


def has_size(G: AnyGraph, least: float) -> bool:
    """Whether G's nodes and the entries of its adjacency are together at least so many."""
    return len(G) >= least or len(G) + sum(map(len, compat.rows(G).values())) >= least


def searches(G: AnyGraph, n_searches: int) -> float | str:
    return n_searches if n_searches * len(G) >= FEW_PAIRS else TOO_SMALL


def searches_if_connected(G: AnyGraph, n_searches: int) -> float | str:
    """The passes of a call whose searches cover the graph only if it is (strongly) connected."""
    if n_searches < 2:
        return "one search is no quicker here"
    if n_searches * len(G) < FEW_PAIRS:
        return TOO_SMALL
    return n_searches if is_connected(G) else "NetworkX's searches of this graph may end early"


def is_connected(G: AnyGraph) -> bool:
    """Strongly so, if G is directed. One search is not worth a conversion, or loading an engine."""
    directions = (False, True)[: 1 + G.is_directed()]
    return all(_first_node_reaches_all(G, reverse) for reverse in directions)


def _first_node_reaches_all(G: AnyGraph, reverse: bool) -> bool:
    if isinstance(G, Graph):
        return bool(bfs(converted(G).graph, 0, reverse=reverse).distances.min() >= 0)
    rows = compat.rows(G, reverse)
    seen = frontier = {next(iter(G))}
    while frontier and len(seen) < len(G):
        frontier = set(chain.from_iterable(map(rows.__getitem__, frontier))) - seen
        seen |= frontier
    return len(seen) == len(G)
