"""Small graphs of awkward shapes, and NetworkX's answers on them."""

import networkx as nx
import numpy as np

import warpwood as ww


def _joined(*graphs):
    return nx.disjoint_union_all(graphs)


def _shuffled(G, seed=0):
    order = np.random.default_rng(seed).permutation(len(G)).tolist()
    H = type(G)()
    H.add_nodes_from(range(len(G)))
    H.add_edges_from((order[u], order[v]) for u, v in G.edges)
    return H


def _two_cores_and_a_bridge():
    """Wide, narrow and wide again, so that a search changes direction both ways."""
    G = _joined(nx.gnm_random_graph(90, 900, seed=1), nx.path_graph(9), nx.complete_graph(40))
    G.add_edges_from([(89, 90), (98, 99)])
    return G


def _late_hub():
    """A hub whose only way in is the last of its many neighbours."""
    G = nx.star_graph(300)
    G.add_edges_from((301 + k, 300) for k in range(40))
    return nx.relabel_nodes(G, {0: 340, 340: 0})


SHAPES = {
    "one node": lambda: nx.empty_graph(1),
    "no edges": lambda: nx.empty_graph(33, nx.DiGraph),
    "path": lambda: nx.path_graph(65),
    "star": lambda: nx.star_graph(1100),
    "late hub": _late_hub,
    "grid": lambda: nx.convert_node_labels_to_integers(nx.grid_2d_graph(9, 14)),
    "two cores": _two_cores_and_a_bridge,
    "scale free": lambda: _shuffled(nx.barabasi_albert_graph(257, 3, seed=2)),
    "directed": lambda: nx.gnm_random_graph(256, 700, seed=3, directed=True),
    "directed hubs": lambda: _shuffled(nx.DiGraph(nx.scale_free_graph(511, seed=4))),
    "islands": lambda: _shuffled(_joined(*(nx.cycle_graph(k) for k in (31, 1, 32)))),
}


def weighted(G, seed=0):
    """`G` with random weights, a tenth of them zero."""
    random = np.random.default_rng(seed)
    for _, _, data in G.edges(data=True):
        data["weight"] = float(random.exponential() * (random.random() > 0.1))
    return G


def to_networkx(graph):
    kind = nx.DiGraph if graph.directed else nx.Graph
    G = nx.from_scipy_sparse_array(graph.to_scipy(), create_using=kind)
    return nx.relabel_nodes(G, dict(enumerate(graph.labels.tolist())))


def expected_search(G, sources, depth_limit=None):
    """Distances and lowest parents by position, from NetworkX's layers."""
    position = {node: index for index, node in enumerate(G)}
    level = {
        node: depth
        for depth, layer in enumerate(nx.bfs_layers(G, list(sources)))
        if depth_limit is None or depth <= depth_limit
        for node in layer
    }
    before = G.pred if G.is_directed() else G.adj
    parent = {
        node: min(position[other] for other in before[node] if level.get(other) == depth - 1)
        for node, depth in level.items()
        if depth
    }
    return [level.get(node, -1) for node in G], [parent.get(node, -1) for node in G]


def converged_pagerank(G, **options):
    scores = nx.pagerank(G, tol=1e-15, max_iter=10_000, **options)
    return np.array([scores[node] for node in G])


def read_edge_list(path):
    ends = np.loadtxt(path, dtype=np.int64)
    return ww.Graph.from_edges(ends[:, 0], ends[:, 1])
