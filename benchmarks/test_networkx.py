"""The NetworkX backend against plain NetworkX: the same call, on the same NetworkX graph."""

import random
import sys
from collections.abc import Iterator
from functools import partial
from itertools import islice
from unittest import mock

import networkx as nx
import pytest

import warpwood as ww
from tests.integrations.networkx.parity import needs_entry_point
from warpwood.integrations.networkx.interface import backend as warpwood_backend

# For each function: whether it takes a source, and the targets of a first call and of later ones.
WORK = {
    "pagerank": (False, 3, 50),
    "single_source_shortest_path_length": (True, 1, 15),
    "single_source_dijkstra_path_length": (True, None, None),
    "bfs_edges": (True, None, None),
    "descendants": (True, None, None),
    "connected_components": (False, None, None),
}

pytestmark = needs_entry_point


@pytest.fixture(scope="module")
def G(size):
    scale = size(16, tiny=7)
    graph = nx.empty_graph(1 << scale)
    sources, targets = ww.generators.rmat_edges(scale)
    graph.add_edges_from(zip(sources.tolist(), targets.tolist(), strict=True))
    return graph


@pytest.fixture(scope="module")
def answers():
    return {}


def finished(result):
    return list(result) if isinstance(result, Iterator) else result


def assert_same(found, expected):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        assert sum(abs(found[node] - expected[node]) for node in expected) < 1e-10
    else:
        assert found == expected


@pytest.mark.parametrize("by", ["warpwood", "NetworkX"])
@pytest.mark.parametrize("call", ["first call", "later calls"])
@pytest.mark.parametrize("name", WORK)
def test_backend(measure, G, answers, name, call, by):
    """A first call converts the graph; later ones find the conversion in NetworkX's cache."""
    takes_source, first_target, later_target = WORK[name]
    arguments = (G, max(G, key=G.degree)) if takes_source else (G,)
    contender = by.lower()

    def run(_=None, backend=contender):
        return finished(getattr(nx, name)(*arguments, backend=backend))

    if name not in answers:
        answers[name] = run(backend="networkx")
    expected = answers[name]
    run(backend="warpwood")
    first = call == "first call"
    measure(
        f"NetworkX backend: {name}, {call}, R-MAT 16",
        by,
        run,
        setup=G.__networkx_cache__.clear if first else None,
        check=lambda found: assert_same(found, expected),
        against="warpwood",
        slow=(by, name) == ("NetworkX", "pagerank"),
        target=None if by == "warpwood" else first_target if first else later_target,
    )


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the target is for Python 3.12 and later")
@pytest.mark.parametrize("by", ["warpwood", "NetworkX"])
def test_repeated_pagerank(measure, size, by):
    """By priority, so to the last bit, on a graph that nothing edits between the calls."""
    graph = nx.barabasi_albert_graph(size(60_000, tiny=300), 8, seed=0)
    expected = nx.pagerank(graph, backend="networkx")

    def run():
        with nx.config.backend_priority(algos=["warpwood"] if by == "warpwood" else []):
            return nx.pagerank(graph)

    def check(found):
        assert found == expected

    work = "NetworkX backend by priority: pagerank again, 480,000 edges"
    measure(work, by, run, check=check, against="warpwood", target={"NetworkX": 50}.get(by))


def wiki_vote(folder, lines):
    listed = (folder / "wiki-Vote.txt").read_text().splitlines()[:lines]
    return nx.parse_edgelist(listed, nodetype=int, create_using=nx.DiGraph)


def minnesota(folder, lines):
    G, rng = nx.Graph(), random.Random(0)
    for line in (folder / "minnesota.smat").read_text().splitlines()[1:lines]:
        G.add_edge(*map(int, line.split()[:2]), weight=rng.uniform(30, 600))
    return G


def hub_and_far_node(G, steps):
    """The node with most neighbours, and the last that a search finds within some steps of it."""
    hub = max(G, key=lambda node: len(G[node]))
    return hub, list(nx.single_source_shortest_path_length(G, hub, steps, backend="networkx"))[-1]


def subset_arguments(G, weight):
    """About 200 sources, for which NetworkX takes seconds."""
    return list(G)[:: max(len(G) // 200, 1)], list(G)[::7], False, weight


# For each call: its arguments, how many items to take, and the target.
PATH_WORK = {
    ("shortest_simple_paths", "Minnesota"): (
        lambda G: (*hub_and_far_node(G, 40), "weight"),
        25,
        10,
    ),
    ("shortest_simple_paths", "wiki-Vote"): (lambda G: hub_and_far_node(G, 3), 300, 10),
    ("all_simple_paths", "Minnesota"): (lambda G: (*hub_and_far_node(G, 12), 22), None, 10),
    ("all_simple_paths", "wiki-Vote"): (lambda G: (*hub_and_far_node(G, 1), 3), None, 10),
    ("all_simple_edge_paths", "Minnesota"): (lambda G: (*hub_and_far_node(G, 12), 22), None, 10),
    ("all_simple_edge_paths", "wiki-Vote"): (lambda G: (*hub_and_far_node(G, 1), 3), None, 10),
    **{
        (name, graph): (partial(subset_arguments, weight=weight), None, 100)
        for name in ("betweenness_centrality_subset", "edge_betweenness_centrality_subset")
        for graph, weight in (
            ("Minnesota", None),
            ("Minnesota with random lengths", "weight"),
            ("wiki-Vote", None),
        )
    },
}


@pytest.mark.parametrize("by", ["warpwood", "NetworkX"])
@pytest.mark.parametrize(("name", "graph"), PATH_WORK)
def test_routes_and_subsets(measure, size, public_data, answers, name, graph, by):
    """Later calls, which find the graph converted."""
    arguments_of, count, target = PATH_WORK[name, graph]
    read = wiki_vote if graph == "wiki-Vote" else minnesota
    G = read(public_data / "graphs", size(None, tiny=1200))
    arguments = arguments_of(G)

    def run():
        found = getattr(nx, name)(G, *arguments, backend=by.lower())
        return list(islice(found, count)) if isinstance(found, Iterator) else found

    def check(found):
        assert repr(found) == answers.setdefault((name, graph), repr(found))

    sources = ", 200 sources" * name.endswith("subset")
    work, is_peer = f"NetworkX backend: {name}, {graph}{sources}", by == "NetworkX"
    target = target if is_peer else None
    measure(work, by, run, check=check, against="warpwood", slow=is_peer, target=target)


def chains(n_nodes):
    G = nx.empty_graph(n_nodes, nx.DiGraph)
    G.add_edges_from((node, node + 1) for node in range(n_nodes - 1) if (node + 1) % 100)
    return G


def undirected_chains(n_nodes):
    return nx.Graph(chains(n_nodes))


def social(n_nodes):
    return nx.barabasi_albert_graph(n_nodes // 2, 3, seed=0)


def roads(n_nodes):
    side, rng = int((n_nodes / 4) ** 0.5), random.Random(0)
    G = nx.convert_node_labels_to_integers(nx.grid_2d_graph(side, side))
    nx.set_edge_attributes(G, {edge: rng.uniform(1, 2) for edge in G.edges}, "weight")
    return G


def converted_roads(n_nodes):
    G = roads(n_nodes)
    nx.bidirectional_dijkstra(G, 0, 1, backend="warpwood")
    return G


def abandon_searches(G):
    return [list(islice(nx.bfs_edges(G, source), 10)) for source in range(500)]


def edit_then_descend(G):
    found = []
    for start in range(0, 1000, 100):
        G.add_edge(start, start + 2)
        found.append(nx.descendants(G, start))
    return found


def peel_components(G):
    found = []
    for _ in range(10):
        found.append(next(nx.connected_components(G)))
        G.remove_nodes_from(found[-1])
    return found


def remove_then_label(G):
    found = []
    for node in range(60):
        G.remove_node(node)
        found.append([len(component) for component in nx.connected_components(G)])
    return found


def near_routes(G):
    return [nx.shortest_path(G, node, node + 2, weight="weight") for node in range(200)]


def edit_then_route(G):
    found = []
    for node in range(200):
        for attributes in G[node].values():
            attributes["weight"] = 1 + node / 200
        found.append(nx.dijkstra_path_length(G, node, node + 2))
    return found


def tiny_graphs(_):
    return [nx.shortest_path(nx.cycle_graph(5 + number % 7), 0, 3) for number in range(500)]


# For each loop: its graph, whether it uses the graph up, and the most it may take beside NetworkX.
LOOPS = {
    "the first 10 of bfs_edges": (abandon_searches, social, False, 1.2),
    "add_edge, then descendants": (edit_then_descend, chains, False, 1.2),
    "remove the first component": (peel_components, undirected_chains, True, 1.2),
    "remove a node, then connected_components": (remove_then_label, roads, True, 1.2),
    "near routes": (near_routes, roads, False, 2),
    "near routes in a converted graph": (near_routes, converted_roads, False, 2),
    "edit a weight, then route": (edit_then_route, converted_roads, False, 2),
    "tiny graphs": (tiny_graphs, lambda n_nodes: nx.Graph(), False, 2),
}


@pytest.mark.parametrize("by", ["warpwood", "NetworkX after dispatch", "NetworkX"])
@pytest.mark.parametrize("name", LOOPS)
def test_loops(measure, size, name, by):
    """The second contender is a backend that declines at once, the least that any can cost."""
    loop, build, uses_up, slowdown = LOOPS[name]
    graph = build(size(20_000 if uses_up else 100_000, tiny=1000))
    if not uses_up:
        loop(graph)  # from the second time on, its edits find the graph as they leave it
    expected = loop(graph.copy() if uses_up else graph)
    can_run = warpwood_backend.can_run if by == "warpwood" else lambda *call: False

    def setup():
        """The settings change here, untimed, since the contenders take turns."""
        warpwood_backend.can_run = can_run
        nx.config.backend_priority.algos = [] if by == "NetworkX" else ["warpwood"]
        return graph.copy() if uses_up else graph

    def check(found):
        assert found == expected

    with mock.patch.object(warpwood_backend, "can_run"), nx.config.backend_priority(algos=[]):
        measure(
            f"NetworkX backend by priority: {name}",
            by,
            loop,
            setup=setup,
            check=check,
            against="warpwood",
            target=round(1 / slowdown, 2) if by == "NetworkX after dispatch" else None,
        )
