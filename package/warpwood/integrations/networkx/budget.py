"""Rough prices, in seconds. They decide only who answers a call, never what the answer is."""

from itertools import repeat
from typing import Any

import networkx as nx

from warpwood.integrations.networkx.cache import CacheEntry, is_view

# One breadth-first search by NetworkX, per entry of the adjacency. A node costs as much as four.
SECONDS_PER_ENTRY = 0.08e-6
ENTRIES_PER_NODE = 4
# A conversion with its weights, in such searches. A search may need both directions and the
# weights' types too, and is often the last before an edit, so it assumes the worst.
CONVERSION_PASSES, SEARCH_CONVERSION_PASSES = 8, 24
# Our fixed cost for a call that runs on an engine.
ENGINE_CALL_SECONDS = 400e-6
# Accepting a call would add a fifth or more to one that NetworkX finishes within this time.
SHORT_CALL_SECONDS = 250e-6


def pass_seconds(G: Any, memory: CacheEntry | None) -> float:
    """What NetworkX spends on one search of the whole graph."""
    if memory is None:
        return SECONDS_PER_ENTRY * _size(G)
    if memory.size is None:
        memory.size = _size(G)
    return SECONDS_PER_ENTRY * memory.size


def pays_for_conversion(G: Any, memory: CacheEntry | None, seconds: float, *, search: bool) -> bool:
    if memory is not None and memory.conversion is not None:
        return seconds >= 0
    passes = seconds / (SEARCH_CONVERSION_PASSES if search else CONVERSION_PASSES)
    # Counting the edges visits every node, which a short search must not have to wait for.
    least = 0 if memory is None else SECONDS_PER_ENTRY * ENTRIES_PER_NODE * memory.n_nodes
    return passes >= least and passes >= pass_seconds(G, memory)


def _size(G: Any) -> int:
    """A view's rows are counted whole, since NetworkX has to filter every entry."""
    shown = None
    while is_view(G):
        if shown is None and type(getattr(G, "_NODE_OK", None)) is nx.filters.show_nodes:
            shown = G._NODE_OK.nodes
        G = G._graph
    rows = G._adj.values() if shown is None else list(map(G._adj.get, shown, repeat(())))
    return sum(map(len, rows)) + ENTRIES_PER_NODE * len(rows)
