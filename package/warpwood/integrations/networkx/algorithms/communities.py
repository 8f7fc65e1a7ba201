"""Modularity, and communities. A seed gives one partition here, but not NetworkX's for it."""

import math
import random
from collections.abc import Callable, Hashable, Iterable
from functools import cache
from itertools import chain, pairwise
from typing import Any

import networkx as nx
import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.communities import detection, quality
from warpwood.graphs.communities.result import Communities
from warpwood.integrations.networkx import compat
from warpwood.integrations.networkx.algorithms.arguments import (
    Weighted,
    has_size,
    nodes_alone,
    positions_of,
)
from warpwood.integrations.networkx.budget import TOO_SMALL
from warpwood.integrations.networkx.compat import RELEASE, AnyGraph
from warpwood.integrations.networkx.info import FIRST_RANDOM_STATE
from warpwood.integrations.networkx.rules import (
    dispatch_rule,
    is_attribute,
    is_none,
    is_real,
    setting,
)

# NetworkX's least cost.
SEARCH_PASSES, MODULARITY_PASSES = 100, 5
# Our many small steps take as long as NetworkX's whole search of a graph of this size.
SMALL_SIZE = 5_000
# Hashes of the states that Python's global generator, never seeded, was left in by our draws.
_unseeded_states: set[int] = set()


@cache
def _is_from_entropy() -> bool:
    """Undo the Mersenne Twister's `init_by_array` on the first state: a program's seed repeats."""

    def mixed(words: HostArray, factor: int) -> HostArray:
        return np.asarray((words[:-1] ^ words[:-1] >> 30) * np.uint32(factor))

    words = np.array(FIRST_RANDOM_STATE[1][:624], np.uint32)
    start: Any = np.random.RandomState(19650218).get_state()
    halfway = (words[3:] + np.arange(3, 624, dtype=np.uint32)) ^ mixed(words[2:], 1566083941)
    key = halfway[1:] - (start[1][4:] ^ mixed(halfway, 1664525))
    return bool(words[0] == 1 << 31 and key[0] not in key[1:])  # the first draw changes that word


def _is_unseeded(seed: Any) -> bool:
    """Whether NetworkX's own answer would differ from run to run, so that ours cannot be told."""
    if nx.utils.create_py_random_state(seed) is not random._inst:
        return False
    state = random.getstate()
    return _is_from_entropy() if state == FIRST_RANDOM_STATE else hash(state) in _unseeded_states


def _search_cost(G: AnyGraph, seed: Any, **_: Any) -> float | str:
    if setting("exact") and not _is_unseeded(seed):
        return "the random numbers may be seeded; set WARPWOOD_NETWORKX_EXACT=0 to accept ours"
    return SEARCH_PASSES if has_size(G, SMALL_SIZE) else TOO_SMALL


def _modularity_cost(G: AnyGraph, **_: Any) -> float | str:
    return MODULARITY_PASSES if has_size(G, SMALL_SIZE) else TOO_SMALL


def _is_resolution(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < math.inf


@dispatch_rule(
    cost=_search_cost,
    weight=is_attribute,
    resolution=_is_resolution,
    threshold=lambda threshold: is_real(threshold) and 0 <= threshold <= 1e-07,
    max_level=is_none,
)
def louvain_communities(
    G: AnyGraph,
    weight: Hashable | None = "weight",
    resolution: float = 1,
    threshold: float = 1e-07,
    max_level: None = None,
    seed: Any = None,
) -> list[set[Any]]:
    return _detect(detection.louvain, G, weight, resolution, seed)


def _other_metric(metric: str, **_: Any) -> str | None:
    """Before NetworkX 3.7 there is no such argument, and modularity is meant."""
    return None if metric == "modularity" or RELEASE < (3, 7) else "the metric is not modularity"


@dispatch_rule(
    cost=_search_cost,
    declines=_other_metric,
    weight=is_attribute,
    resolution=_is_resolution,
    max_level=is_none,
    theta=lambda theta: theta == 0.01,
)
def leiden_communities(
    G: AnyGraph,
    weight: Hashable | None = "weight",
    resolution: float = 1,
    max_level: None = None,
    seed: Any = None,
    *,
    metric: str = "cpm",
    theta: float = 0.01,
) -> list[set[Any]]:
    return _detect(detection.leiden, G, weight, resolution, seed)


@dispatch_rule(
    cost=_modularity_cost,
    weight=is_attribute,
    resolution=_is_resolution,
)
def modularity(
    G: AnyGraph,
    communities: Iterable[Any],
    weight: Hashable | None = "weight",
    resolution: float = 1,
) -> float:
    weighted = _with_weight(G, weight)
    if not weighted.graph.n_edges:
        raise NotImplementedError("the graph has no edges")
    communities = communities if isinstance(communities, list) else list(communities)
    is_partition: Any = compat.declaration("is_partition")
    if not is_partition(nodes_alone(G), communities):
        raise nx.community.quality.NotAPartition(G, communities)
    groups = np.empty(len(G), dtype=np.int32)
    members = positions_of(weighted.conversion, list(chain.from_iterable(communities)))
    groups[members] = np.arange(len(communities)).repeat(list(map(len, communities)))
    return weighted.score(quality.modularity(weighted.graph, groups, resolution=resolution))


def _detect(
    method: Callable[..., Communities],
    G: AnyGraph,
    weight: Hashable | None,
    resolution: float,
    seed: Any,
) -> list[set[Any]]:
    weighted = _with_weight(G, weight)
    was_unseeded = _is_unseeded(seed)
    drawn = int(nx.utils.create_py_random_state(seed).randrange(2**31))
    if was_unseeded:
        _unseeded_states.add(hash(random.getstate()))
    positions, offsets = method(weighted.graph, resolution=resolution, seed=drawn)._by_group
    members = weighted.conversion.named(positions)
    return [set(members[start:stop]) for start, stop in pairwise(offsets.tolist())]


def _with_weight(G: AnyGraph, weight: Hashable | None) -> Weighted:
    weighted = Weighted(G, weight, "sum")
    if weighted.graph.weights is not None and not weighted.graph.weights.any():
        raise NotImplementedError("every weight is zero")
    return weighted
