import networkx as nx
import pytest

from tests.integrations.networkx.parity import CLASSES, assert_same, outcome, random_graph
from warpwood.integrations.networkx.algorithms import square_clustering
from warpwood.integrations.networkx.interface import backend


@pytest.mark.parametrize("kind", CLASSES)
def test_square_clustering(kind, monkeypatch):
    monkeypatch.setattr(square_clustering, "PATHS_PER_TASK", 100)
    for n_edges in (0, 30, 150):
        G = random_graph(kind, n_edges, n_edges=n_edges, name=str)
        for nodes in (None, "7", ["9", "2", "absent", "9"], 99):
            assert_same("square_clustering", G, nodes)
    assert_same("square_clustering", kind())


@pytest.mark.parametrize("kind", [nx.Graph, nx.MultiGraph])
def test_bridges(kind):
    graphs = [random_graph(kind, n_edges, n_edges=n_edges) for n_edges in (0, 20, 30, 45, 200)]
    for G in (*graphs, graphs[3].subgraph(range(12)), kind([(0, 1), (0, 1)]), kind()):
        for root in (None, 1, "absent"):
            assert_same("bridges", G, root)
            assert_same("has_bridges", G, root)


def raise_halfway(G, u, v):
    with pytest.raises(nx.NetworkXError):
        G.add_edges_from([(8, 5), ()])


@pytest.mark.parametrize("kind", [nx.Graph, nx.MultiGraph])
@pytest.mark.parametrize(
    "edit",
    [
        lambda G, u, v: G.remove_edge(u, v),
        lambda G, u, v: G.add_edge(8, 5),
        lambda G, u, v: G.add_edge(6, 7),
        lambda G, u, v: G.remove_edges_from([(7, 8), (2, 3)]),
        lambda G, u, v: G.add_node("new"),
        raise_halfway,
    ],
)
def test_an_edit_between_two_bridges(kind, edit):
    def edited(bridges):
        G = kind([(0, 1), (1, 2), (2, 3), (3, 4), (4, 2), (4, 5), (5, 6), (6, 7), (7, 8)])
        for edge in bridges(G):
            yield edge
            edit(G, *edge)

    def all_of(bridges):
        try:
            return outcome(edited, bridges)
        except RuntimeError as error:
            return str(error)

    assert all_of(backend.bridges) == all_of(lambda G: nx.bridges(G, backend="networkx"))
