"""Paths that repeat no node: all of them, or the shortest first."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import closing
from functools import cached_property, partial
from heapq import heappop, heappush
from itertools import count, pairwise
from typing import Any, ClassVar

import networkx as nx
import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.graph import Graph
from warpwood.integrations.networkx import budget, compat
from warpwood.integrations.networkx.algorithms.unweighted_paths import no_path
from warpwood.integrations.networkx.cache import CacheEntry, edit_check, entry_of
from warpwood.integrations.networkx.compat import AnyGraph
from warpwood.integrations.networkx.conversion import Conversion, as_networkx, last_conversion
from warpwood.integrations.networkx.edges import Edges
from warpwood.integrations.networkx.generators import EDITED, resumable
from warpwood.integrations.networkx.replay.searches import Detour, Replay
from warpwood.integrations.networkx.rules import (
    ALWAYS,
    NeedsNetworkX,
    current_call,
    dispatch_rule,
    is_attribute,
    is_limit,
)
from warpwood.integrations.networkx.watching import HAS_VERSIONS, kernels
from warpwood.runtime.loading import load

Path = list[Any]
STEPS_PER_EDGE = 12  # of NetworkX's depth-first search
FIRST_ROOM, MOST_ROOM = 16, 1 << 16  # edges in a batch of paths, since few may be wanted
LONGEST_BRANCH = 100
FEW_NODES = 20  # among which NetworkX finds the next shortest path within our fixed cost
ROWS_PER_STEP = 30  # whose versions can be compared, on a Python with no watchers
# A check of the whole graph for edits is worth so many searches, or one for so many dictionaries.
FEW_REPEATS, CHECKS_PER_SEARCH = 6, 2000
NODES_PER_CALL = 1 << 19  # over all its searches, so that Ctrl-C is heard
DETOUR_SLOWDOWN = 2  # NetworkX filters every edge, and copies every path


def _walking_cost(G: AnyGraph, source: Any, target: Any, cutoff: float | None) -> float | str:
    """Knuth's estimate of a search tree: the products of the choices along one branch."""
    entry = entry_of(G)
    if source not in G or entry is None:
        return budget.TOO_SMALL
    rows, node, branches, steps = compat.rows(G), source, 1, 0
    trail = {source, target} if target in G else {source}
    for depth in range(LONGEST_BRANCH):
        if not (cutoff is None or depth < cutoff) or steps > 100 * budget.LOADING_STEPS:
            break
        steps += STEPS_PER_EDGE * branches * len(rows[node])
        choices = [other for other in rows[node] if other not in trail]
        if not choices:
            break
        node, branches = max(choices[:8], key=lambda each: len(rows[each])), branches * len(choices)
        trail.add(node)
    is_small = steps < budget.ENGINE_CALL_STEPS + entry.n_nodes
    return budget.TOO_SMALL if is_small else steps / budget.size(G, entry)


_walk = dispatch_rule(cost=_walking_cost, compiled=True, cutoff=is_limit)


@_walk
def all_simple_paths(
    G: AnyGraph, source: Any, target: Any, cutoff: float | None = None
) -> Iterator[Path]:
    return _all_paths(G, "all_simple_paths", source, target, cutoff)


@_walk
def all_simple_edge_paths(
    G: AnyGraph, source: Any, target: Any, cutoff: float | None = None
) -> Iterator[list[tuple[Any, ...]]]:
    return _all_paths(G, "all_simple_edge_paths", source, target, cutoff)


@dispatch_rule(
    cost=lambda G, **_: ALWAYS if len(G) > FEW_NODES else budget.TOO_SMALL, weight=is_attribute
)
def shortest_simple_paths(
    G: AnyGraph, source: Any, target: Any, weight: Hashable | None = None
) -> Iterator[Path]:
    budgeted = current_call.by_priority and len(G) > FEW_NODES

    def paths() -> Iterator[Path]:
        with closing(_Detours(G, target, weight, budgeted)) as detours:
            yield from _shortest_first(detours, source)

    return paths()


def _all_paths(
    G: AnyGraph, name: str, source: Any, target: Any, cutoff: float | None
) -> Iterator[Path]:
    if source not in G:
        raise nx.NodeNotFound(f"source node {source} not in graph")
    try:
        targets = {target} if target in G else set(target)
    except TypeError as error:
        raise nx.NodeNotFound(f"target node {target} not in graph") from error
    if targets and (cutoff is None or cutoff >= 0):
        items = partial(_paths, source, targets, cutoff, name == "all_simple_edge_paths")
        yield from resumable(G, name, items, source, [*targets], cutoff)


def _paths(
    source: Any, targets: set[Any], cutoff: float | None, as_edges: bool, conversion: Conversion
) -> Iterator[Path]:
    edges = conversion.searchable()
    edges.read_keys()
    with Replay(conversion) as replay:
        limit = replay.levels(cutoff)
        # The only rows that NetworkX can read on its way from one path to the next.
        near = replay.tree_of(edges, [source], limit - 1)[0]
    if source in targets:
        yield [] if as_edges else [source]
    ends = [conversion.position(node) for node in targets if node in conversion.source]
    for found, offsets, n_edges in _batches(edges, conversion.position(source), ends, limit):
        check_steps = (len(offsets) - 1) * len(near) / ROWS_PER_STEP if HAS_VERSIONS else 0
        if check_steps > STEPS_PER_EDGE * (n_edges + 12 * len(offsets)) + budget.LOADING_STEPS:
            raise NeedsNetworkX("looking for edits between so many paths would take too long")
        steps = conversion.named(edges.heads[found])
        if as_edges:
            tails = [source, *steps[:-1]]
            for first in offsets[:-1]:
                tails[first] = source
            keys = () if edges.keys is None else (map(edges.keys.__getitem__, found.tolist()),)
            steps = list(zip(tails, steps, *keys, strict=False))
        for first, stop in pairwise(offsets):
            if not edges.holds(near):
                raise NeedsNetworkX(EDITED)
            yield steps[first:stop] if as_edges else [source, *steps[first:stop]]
    if not edges.holds(near):
        raise NeedsNetworkX(EDITED)


def _batches(
    edges: Edges, source: int, targets: list[int], cutoff: int
) -> Iterator[tuple[HostArray, list[int], int]]:
    """Paths end to end as numbers of edges, their offsets, and how many edges were looked at."""
    n_nodes, n_targets = len(edges.indptr) - 1, len(targets) - (source in targets)
    if not (cutoff and n_targets):
        return
    scratch = kernels().new_scratch(n_nodes)[0]
    back = edges.transpose[:2]
    near = kernels().breadth_first(*back, np.array(targets), cutoff, n_nodes, scratch)
    steps_left = np.full(n_nodes, cutoff, dtype=np.int32)
    steps_left[near[0]] = near[2]
    trail, on_trail = np.empty((2, cutoff + 1), dtype=np.int64), np.zeros(n_nodes, dtype=bool)
    trail[:, 0], on_trail[source] = (source, edges.first_edges[source]), True
    search = load("warpwood.integrations.networkx.replay._numba_simple_paths").next_paths
    depth, room = 0, FIRST_ROOM
    while depth >= 0:
        state = trail, on_trail, depth, n_targets
        found, offsets, n_edges, depth, n_targets = search(
            edges.first_edges, edges.heads, steps_left, cutoff, *state, room
        )
        yield found, offsets.tolist(), n_edges
        room = min(4 * room, MOST_ROOM)


class _Detours:
    """For each start of a path, the shortest way on to the target by a step not yet tried.

    By priority NetworkX finds them until that has paid for our searches, so a single call can
    change hands halfway. Each path's detours are those of the graph as it is then.
    """

    # What NetworkX spent on its latest such search, for each scale of graph.
    _latest_steps: ClassVar[dict[int, int]] = {}

    def __init__(self, G: AnyGraph, target: Any, weight: Hashable | None, budgeted: bool) -> None:
        self.graph, self.target, self._weight = G, target, weight
        self._budgeted, self._scale = budgeted, len(G).bit_length()
        self._replay: Replay | None = None
        self._entry: CacheEntry | None = None  # whose balance falls when weights are edited
        self._read: list[object] = []  # the arrays of our first search
        self._is_current, self._per_call = edit_check(G), 1 + NODES_PER_CALL // (len(G) + 1)

    def close(self) -> None:
        if self._replay:
            self._replay.close()

    def find(
        self, nodes: Path, tried: Sequence[Collection[Any]], n_repeats: int = 0
    ) -> list[Detour | None]:
        """From each of `nodes`, avoiding those before it and the steps that it has `tried`.

        The first `n_repeats` have been searched with the same steps before. By Lawler's rule, they
        would only find paths that are waiting, unless the graph has changed.
        """
        can_skip = n_repeats >= FEW_REPEATS and self._is_unchanged(n_repeats)
        found: list[Detour | None] = [None] * n_repeats if can_skip else []
        while (first := len(found)) < len(nodes):
            if self.target not in nodes and (replay := self._ours(len(nodes) - first)):
                stop, options = first + self._per_call, (self.target, self._weight)
                try:
                    found += replay.detours(nodes[:stop], tried[first:stop], *options)
                    # Weights alone can come back to what they were, so only they need watching.
                    if not self._read or self._weight is not None:
                        read = replay.arrays(self._weight)
                        self._read = read if self._read in ([], read) else [None]
                    continue
                except (NotImplementedError, KeyError):  # odd weights, or a removed node
                    self._budgeted, self._replay = True, None
            found.append(self._theirs(nodes[: first + 1], tried[first]))
            if tried[first]:
                self._read = [None]
        return found

    def _is_unchanged(self, n_searches: int) -> bool:
        """Whether all searches so far were ours and of this graph, where that is quick to tell."""
        G, replay, weight = self.graph, self._replay, self._weight
        if not (replay and self._is_current()):
            return False
        n_checks = len(G) if weight is None or isinstance(G, Graph) else budget.size(G, entry_of(G))
        if n_checks > CHECKS_PER_SEARCH * n_searches:
            return False
        return replay.arrays(weight) == self._read and replay.holds(weight)

    def step_lengths(self, path: Path) -> list[Any]:
        if self._weight is None:
            return [1] * (len(path) - 1)
        if not isinstance(self.graph, Graph):
            return [self.graph.get_edge_data(*step).get(self._weight, 1) for step in pairwise(path)]
        conversion = last_conversion(self.graph)
        edges, lengths = conversion.adjacency(), conversion.weights(self._weight).merged("min")
        steps = pairwise(map(conversion.position, path))
        rows = ((slice(*edges.indptr[tail : tail + 2]), head) for tail, head in steps)
        return [lengths[row][edges.indices[row] == head].item() for row, head in rows]

    def _ours(self, n_searches: int) -> Replay | None:
        """The compiled searches, if they are worth running."""
        G, entry = self.graph, self._entry
        if self._replay and self._is_current() and not (entry and entry.balance < 0):
            return self._replay
        if not isinstance(G, Graph):
            entry, steps = entry_of(G), n_searches * self._latest_steps.get(self._scale, 0)
            if entry is None:  # each search would have to convert it again
                return None
            if self._budgeted and budget.why_unpaid(G, entry, steps, search=True, compiled=True):
                return None
        if not budget.can_compile():
            return None
        self._replay, self._is_current = Replay(last_conversion(G)), edit_check(G)
        self._entry = entry if self._budgeted else None
        return self._replay

    @cached_property
    def _plain(self) -> AnyGraph:
        return as_networkx(self.graph, lengths=self._weight == "weight")

    def _theirs(self, root: Path, tried: Collection[Any]) -> Detour | None:
        counter = budget.StepCounter()
        try:
            return compat.detour_search(self._weight is not None)(
                *(counter.counted(self._plain), root[-1], self.target),
                ignore_nodes=set(root[:-1]),
                ignore_edges={(root[-1], node) for node in tried},
                weight=self._weight,
            )
        except nx.NetworkXNoPath:
            return None
        finally:
            slowdown = DETOUR_SLOWDOWN * budget.slowdown(self.graph, self._weight)
            self._latest_steps[self._scale] = slowdown * counter.steps


def _shortest_first(detours: _Detours, source: Any) -> Iterator[Path]:
    """Yen, "Finding the K Shortest Loopless Paths in a Network". Ties go to the first found."""
    for role, node in (("source", source), ("target", detours.target)):
        if node not in detours.graph:
            raise nx.NodeNotFound(f"{role} node {node} not in graph")
    first = (0, [source]) if source == detours.target else detours.find([source], [()])[0]
    if first is None:
        raise no_path(source, detours.target)
    given: dict[Any, Any] = {}  # the paths so far as a tree: by each next node, the same again
    is_intact = True
    tickets, candidates, waiting = count(1), [(first[0], 0, first[1])], {tuple(first[1])}
    while candidates:
        path = heappop(candidates)[2]
        waiting.remove(key := tuple(path))
        yield path
        is_intact = is_intact and tuple(path) == key  # NetworkX goes on from the caller's changes
        tried, n_repeats, lengths = [given], -1, detours.step_lengths(path[:-1])
        for node in path:
            n_repeats += node in tried[-1]
            tried.append(tried[-1].setdefault(node, {}))
        for start, found in enumerate(detours.find(path[:-1], tried[1:-1], n_repeats * is_intact)):
            if (
                found is not None
                and (key := tuple(whole := path[:start] + found[1])) not in waiting
            ):
                waiting.add(key)
                heappush(candidates, (sum(lengths[:start]) + found[0], next(tickets), whole))
