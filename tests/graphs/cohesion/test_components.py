import networkx as nx
import numpy as np
import pytest

import warpwood as ww
from warpwood.graphs.cohesion import components


def expected_roots(G):
    position = {node: i for i, node in enumerate(G)}
    roots = np.empty(len(G), dtype=int)
    for component in nx.connected_components(G):
        members = [position[node] for node in component]
        roots[members] = min(members)
    return roots


@pytest.mark.parametrize("n_edges", [0, 1, 40, 100, 150, 1000])
def test_roots_are_each_components_first_node(n_edges):
    G = nx.relabel_nodes(nx.gnm_random_graph(200, n_edges, seed=n_edges), lambda i: f"n{i}")
    G.add_edge("n7", "n7")
    roots = components.component_roots(ww.Graph.from_networkx(G))
    np.testing.assert_array_equal(roots, expected_roots(G))


def test_many_components_cost_one_search(monkeypatch):
    searches = []
    monkeypatch.setattr(components, "bfs", lambda *args: searches.append(args) or ww.bfs(*args))
    pairs = np.arange(0, 2000, 2)
    roots = components.component_roots(ww.Graph.from_edges(pairs, pairs + 1, directed=False))
    np.testing.assert_array_equal(roots, pairs.repeat(2))
    assert len(searches) == 1
