import networkx as nx
import pytest

from tests.graphs.samples import weighted


def _with_loops(G):
    G.add_edges_from((node, node) for node in list(G)[::5])
    G.add_nodes_from(["alone", "apart"])
    return G


GRAPHS = {
    "no edges": lambda: nx.empty_graph(3),
    "sparse": lambda: _with_loops(nx.gnm_random_graph(70, 60, seed=1)),
    "hubs": lambda: _with_loops(nx.powerlaw_cluster_graph(60, 4, 0.6, seed=2)),
    "wheel and clique": lambda: nx.disjoint_union(nx.wheel_graph(70), nx.complete_graph(9)),
    "sparse directed": lambda: _with_loops(nx.gnm_random_graph(70, 90, seed=3, directed=True)),
    "dense directed": lambda: _with_loops(nx.gnm_random_graph(20, 150, seed=4, directed=True)),
}


@pytest.fixture(params=GRAPHS)
def G(request):
    """Weighted graphs with self-loops, isolated nodes, hubs and edges that go both ways."""
    return weighted(GRAPHS[request.param]())
