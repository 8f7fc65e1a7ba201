"""Whether a function still agrees with a release of NetworkX that is newer than any tested.

Both are called on two small graphs of the caller's class, with the default options and then with
each option changed in turn.
"""

import inspect
import math
import random
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, islice
from typing import Any

import networkx as nx

from warpwood import device
from warpwood.integrations.networkx import compat
from warpwood.integrations.networkx.compat import AnyGraph
from warpwood.integrations.networkx.rules import setting

MOST_ITEMS = 60  # of a generator
_GROUPS = ([40, 8, 72, 3], [16, 5, 64, 9], [24, 2, 56, 7])  # many collide in a small set
# Values for the parameters with these names: those that must be given, and the options to try.
_VALUES = {
    **{"source": 8, "target": 56, "n": 8, "sources": [8, 2, 64], "targets": [3, 56, 9]},
    **{"distance": 2, "communities": _GROUPS},
}
_OPTIONS = {
    **{"weight": "weight", "distance": "weight", "cutoff": 3, "depth_limit": 2, "k": 3},
    **{"source": 8, "target": 56, "u": 5, "v": 5, "nodes": [5, 8], "nbunch": [5, 8]},
    **{"personalization": {8: 1, 5: 2}, "resolution": 0.9, "length_bound": 4},
    "metric": "modularity",
}
_TO_THE_BIT = ("pagerank", "closeness_centrality", "betweenness_centrality", "edge_betweenness")


def matches_networkx(
    name: str,
    ours: Callable[[dict[str, Any]], Any],
    defaults: dict[str, Any],
    kind: Any,
    ordered: bool,
) -> bool:
    theirs: Any = compat.declaration(name)
    declared = inspect.signature(theirs).parameters.keys() & defaults.keys()
    ordered = ordered and name not in ("louvain_communities", "leiden_communities")
    to_the_bit = (
        name.startswith(_TO_THE_BIT) and setting("exact") and device.named_engine(None) != "cuda"
    )
    agreements = []
    with warnings.catch_warnings(action="ignore"):
        for G in _graphs(kind):
            alone = compat.stand_in(G, compat.node_table(G), compat.rows(G), compat.rows(G, True))
            for call in _calls({key: defaults[key] for key in declared}):
                found = _outcome(partial(ours, defaults | call() | {"G": G}), ordered)
                if found is not NotImplemented:
                    expected = _outcome(partial(theirs, **call() | {"G": alone}), ordered)
                    agreements.append(_agree(found, expected, 0 if to_the_bit else 1e-9))
    return bool(agreements) and all(agreements)


def _graphs(kind: Any) -> Iterator[AnyGraph]:
    """A ring of three cliques with ties among its paths; then the same with more components."""
    G, draw = kind(), random.Random(0)
    for number, group in enumerate(_GROUPS):
        for tail, head in [*combinations(group, 2), (group[3], group[0]), (group[2], group[0])]:
            G.add_edge(tail, head, weight=draw.choice([1.1, 1.1, 2.2]))
        G.add_edge(group[1], _GROUPS[number - 1][2], weight=0.3)
    yield G
    G = G.copy()
    G.add_edge(3, 32, weight=0.7)
    G.add_edge(48, 0, weight=0.7)
    G.add_node(80)
    yield G


def _calls(defaults: dict[str, Any]) -> Iterator[Callable[[], dict[str, Any]]]:
    """Each call's arguments are made afresh for each side, since a seed is used up."""
    empty = inspect.Parameter.empty
    usual = {key: _VALUES.get(key) if value is empty else value for key, value in defaults.items()}
    flags = {key: not value for key, value in defaults.items() if isinstance(value, bool)}
    options = {
        key: value for key, value in _OPTIONS.items() if defaults.get(key, empty) is not empty
    }
    changes = [{key: value} for key, value in (options | flags).items()]

    def arguments(change: dict[str, Any]) -> dict[str, Any]:
        return usual | change | ({"seed": random.Random(0)} if "seed" in usual else {})

    ends = {key: options[key] for key in options.keys() & {"source", "target"}}
    return (partial(arguments, change) for change in [{}, *changes, ends, options])


def _outcome(call: Callable[[], Any], ordered: bool) -> Any:
    try:
        return _listed(call()) if ordered else sorted(map(sorted, call()))
    except NotImplementedError:
        return NotImplemented
    except Exception as error:  # whatever one raises, the other must raise too
        return [type(error), str(error)]


def _listed(value: Any) -> Any:
    """Nested lists that show every order and type."""
    if isinstance(value, nx.Graph):
        return _listed((list(value), list(value.edges(data=True))))
    if isinstance(value, Iterator):
        return [Iterator, *map(_listed, islice(value, MOST_ITEMS))]
    if isinstance(value, dict | list | tuple | set | frozenset):
        return [type(value), *map(_listed, value.items() if isinstance(value, dict) else value)]
    return value


def _agree(found: Any, expected: Any, tolerance: float) -> bool:
    if type(found) is not type(expected):
        return False
    if isinstance(found, list):
        pairs = zip(found, expected, strict=False)
        return len(found) == len(expected) and all(_agree(*pair, tolerance) for pair in pairs)
    if isinstance(found, float):
        return math.isclose(found, expected, rel_tol=tolerance, abs_tol=tolerance / 1000)
    return bool(found == expected)
