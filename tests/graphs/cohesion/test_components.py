import networkx as nx
import numpy as np
import pytest

import warpwood as ww
from warpwood.graphs import csr


def largest_first(G, sets):
    position = {node: index for index, node in enumerate(G)}
    return sorted(sets, key=lambda nodes: (-len(nodes), min(map(position.get, nodes))))


def expected_components(G):
    return largest_first(G, nx.connected_components(G.to_undirected()))


def test_components_are_networkxs(G, engine):
    parts = ww.connected_components(G, engine=engine)
    assert parts.to_sets() == expected_components(G)
    assert parts.sizes.tolist() == list(map(len, expected_components(G)))
    assert (parts.groups.dtype, parts.engine) == (np.int32, engine)


def test_strong_components_are_networkxs(G):
    expected = largest_first(G, nx.strongly_connected_components(G.to_directed()))
    assert ww.connected_components(G, strong=True).to_sets() == expected


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("wide", [False, True])
def test_edges_that_the_sample_misses_are_linked(engine, directed, wide, monkeypatch):
    if wide:
        monkeypatch.setattr(csr, "MAX_NARROW_EDGES", 0)
    G = nx.disjoint_union_all([nx.complete_graph(k) for k in (40, 3, 3, 36, 3, 3)]).to_directed()
    # Each is the last of its row, and the first leaves the hub's component.
    G.add_edges_from([(39, 42), (45, 81), (84, 87)])
    G = G if directed else G.to_undirected()
    assert ww.connected_components(G, engine=engine).to_sets() == expected_components(G)


@pytest.mark.parametrize("engine", ["numpy", "numba"], indirect=True)
def test_a_path_of_a_million_nodes(engine):
    order = np.random.default_rng(0).permutation(1_000_000)
    path = ww.Graph.from_edges(order[:-1], order[1:])
    assert ww.connected_components(path, engine=engine).sizes.tolist() == [1_000_000]
    assert ww.connected_components(path, strong=True).n_groups == 1_000_000
    ring = ww.Graph.from_edges(order, np.roll(order, 1))
    strong = ww.connected_components(ring, strong=True, engine=engine)
    assert (strong.sizes.tolist(), strong.engine) == ([1_000_000], "numpy")


@pytest.mark.launches_nothing
def test_a_graph_with_no_nodes_has_no_groups(engine):
    parts = ww.connected_components(nx.Graph(), engine=engine)
    assert (parts.n_groups, parts.to_sets(), dict(parts)) == (0, [], {})
    with pytest.raises(ww.InputError, match="no groups"):
        parts.members(0)


@pytest.mark.sanitize
def test_a_graph_on_the_gpu_has_its_groups_there(cp):
    G = nx.gnm_random_graph(300, 330, seed=5, directed=True)
    graph = ww.Graph.from_networkx(G).to_device()
    parts = ww.connected_components(graph)
    assert parts.to_sets() == expected_components(G)
    for result in (parts, ww.connected_components(graph, strong=True)):
        assert isinstance(result.groups, cp.ndarray)
        assert isinstance(result.sizes, cp.ndarray)


def test_groups_speak_in_labels():
    parts = ww.connected_components(ww.Graph.from_edges(list("acdefg"), list("bdefgh")))
    assert (parts["a"], parts.n_groups, parts.members(1)) == (1, 2, ["a", "b"])
    assert parts.to_arrow().column_names == ["node", "group"]
    assert np.asarray(parts).tolist() == [1, 1, 0, 0, 0, 0, 0, 0]
    assert "c, d, e, f, g, ..." in parts._repr_html_()
    with pytest.raises(ww.InputError, match="from 0 to 1, not 2"):
        parts.members(2)


def test_long_chains_of_parents_are_flattened(cp):
    parts = ww.connected_components(ww.generators.grid(1, 2000), engine="cuda")
    assert parts.sizes.tolist() == [2000]
