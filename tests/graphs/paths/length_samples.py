"""Small graphs with awkward lengths. Nodes are their own positions."""

import networkx as nx
import numpy as np
import pytest

LENGTHS = {
    "random": lambda random: random.random() + 0.01,
    "tied": lambda random: int(random.integers(1, 4)),
    "tenths": lambda random: int(random.integers(1, 4)) / 10,  # 0.1 + 0.2 is not 0.3
    "spread": lambda random: 10 ** random.uniform(-6, 6),
    "zeros": lambda random: int(random.integers(0, 3)) // 2,
    "extreme": lambda random: 10 ** random.uniform(-300, 300),
}
POSITIVE = ["random", "tied", "tenths", "spread"]


def _multigraph():
    G = nx.MultiDiGraph(nx.gnm_random_graph(14, 40, seed=5, directed=True))
    G.add_edges_from([*list(G.edges())[::2], (3, 3), (7, 7)])
    return G


def _islands():
    G = nx.disjoint_union_all([nx.wheel_graph(7), nx.empty_graph(2), nx.path_graph(5)])
    G.add_edges_from([(0, 0), (7, 7)])
    return G


def _hub():
    G = nx.wheel_graph(45)
    G.add_edges_from([(5, 45), (45, 46)])
    return G


SHAPES = {
    "grid": lambda: nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 5)),
    "directed": lambda: nx.gnm_random_graph(24, 50, seed=3, directed=True),
    "multigraph": _multigraph,
    "islands": _islands,
    "hub": _hub,
}


def with_lengths(G, kind, seed=0):
    random = np.random.default_rng(seed)
    for *_, data in G.edges(data=True):
        data["weight"] = LENGTHS[kind](random)
    return G


def sample(shape, kind):
    """A kind of None gives tied weights, which the caller is to ignore."""
    return with_lengths(SHAPES[shape](), kind or "tied")


def by_position(G, values, missing=np.inf):
    return [values.get(node, missing) for node in G]


def options(kind):
    """Our `weighted`, and NetworkX's `weight`."""
    return kind is not None, "weight" if kind else None


@pytest.fixture(autouse=True)
def small_blocks(request, monkeypatch):
    """The emulator's time goes with the number of threads, and these graphs need few."""
    if request.node.get_closest_marker("emulated"):
        monkeypatch.setattr("warpwood.graphs.primitives.multi_source._cuda.SEARCH_BLOCK", 64)
        monkeypatch.setattr("warpwood.graphs.primitives.multi_source._cuda.BLOCK", 64)
        monkeypatch.setattr("warpwood.graphs.paths.shortest._cuda.BLOCK", 32)
