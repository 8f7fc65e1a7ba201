"""Similarity, cohesion, greedy communities, cliques and cycles in the backend, against NetworkX.

Each is a later call: the graph has been converted, but nothing that it answers has been kept.
"""

from collections.abc import Iterator
from functools import cache

import networkx as nx
import numpy as np
import pytest

import warpwood as ww
from tests.integrations.networkx.parity import needs_entry_point

pytestmark = needs_entry_point

FILES = {"wiki-Vote": "wiki-Vote.txt", "Minnesota": "minnesota.smat"}
SIMILARITY = ("jaccard_coefficient", "adamic_adar_index", "resource_allocation_index")
TARGETS = dict.fromkeys(SIMILARITY, 5) | {
    "square_clustering": 20,
    "bridges": 10,
    "has_bridges": 10,
    "greedy_modularity_communities": 50,
    "find_cliques": 15,
    "simple_cycles": 100,
}
# NetworkX takes minutes over the whole of wiki-Vote, so these get its first nodes.
FIRST_NODES = {"greedy_modularity_communities": 2_000, "simple_cycles": 300}
CYCLE_BOUNDS = {"wiki-Vote": 3, "Minnesota": 6}


@pytest.fixture(scope="module")
def work(public_data, size):
    @cache
    def work(name, data):
        """The arguments of the call, and the answer of whoever runs first."""
        directed = (name, data) == ("simple_cycles", "wiki-Vote")
        graph = ww.read_graph(
            public_data / "graphs" / FILES[data], directed=directed, weighted=False
        )
        n_nodes = FIRST_NODES.get(name) if data == "wiki-Vote" else None
        G = graph.subgraph(graph.labels[: size(n_nodes, tiny=150)]).to_networkx()
        if name in SIMILARITY:
            pairs = np.random.default_rng(0).choice(list(G), (size(1_000_000, tiny=500), 2))
            return (G, [(u, v) for u, v in pairs.tolist() if u != v]), []
        return (G, CYCLE_BOUNDS[data]) if name == "simple_cycles" else (G,), []

    return work


def comparable(name, answer):
    if name in ("find_cliques", "simple_cycles"):  # whose order is ours
        return sorted(map(sorted, answer))
    return answer if name in SIMILARITY else repr(answer)


@pytest.mark.parametrize("by", ["warpwood", "NetworkX"])
@pytest.mark.parametrize("data", FILES)
@pytest.mark.parametrize("name", TARGETS)
def test_function(measure, work, name, data, by):
    arguments, answers = work(name, data)
    function = getattr(nx, name, None) or getattr(nx.community, name)

    def run():
        result = function(*arguments, backend=by.lower())
        return list(result) if isinstance(result, Iterator) else result

    def check(answer):
        """NetworkX's turn compares the two, so that it runs only once."""
        answers.append(comparable(name, answer))
        if by == "NetworkX":
            assert answers.pop() == answers.pop()

    part = (
        f", its first {FIRST_NODES[name]:,} nodes"
        if name in FIRST_NODES and data == "wiki-Vote"
        else ""
    )
    measure(
        f"NetworkX backend: {name}, {data}{part}",
        by,
        run,
        check=check,
        against="warpwood",
        slow=by == "NetworkX" and (data == "wiki-Vote" or name in (*SIMILARITY, "simple_cycles")),
        target=None if by == "warpwood" else TARGETS[name],
    )
