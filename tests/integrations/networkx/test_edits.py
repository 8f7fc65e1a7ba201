"""No answer comes from an earlier state of the graph, however and whenever it was edited."""

import random
from contextlib import suppress
from functools import partial
from itertools import islice

import networkx as nx
import pytest

from tests.integrations.networkx.parity import (
    CLASSES,
    assert_same,
    assert_same_bits,
    exactly,
    random_graph,
)
from warpwood.integrations.networkx import watching
from warpwood.integrations.networkx.interface import backend

pytest.importorskip("numba")

N_NODES = 14


class Failure(Exception):
    pass


def then_failing(items):
    yield from items
    raise Failure


def edit(G, draw, *, finished):
    """One random edit. One that is not `finished` raises halfway, so NetworkX keeps its cache."""
    nodes, edges = list(G), list(G.edges)
    kind = draw.choice(["add", "add", "remove", "remove", "weigh", "new node", "remove node"])
    if kind == "weigh" or not edges:
        for *_, attributes in islice(G.edges(data=True), draw.randrange(9), None, 9):
            attributes["weight"] = draw.randrange(9) / 4
        return
    method, item = {
        "add": (G.add_edges_from, (*draw.choices(nodes, k=2), {"weight": draw.randrange(9) / 4})),
        "remove": (G.remove_edges_from, draw.choice(edges)),
        "new node": (G.add_edges_from, (draw.choice(nodes), max(nodes) + 1)),
        "remove node": (G.remove_nodes_from, draw.choice([node for node in nodes if node > 1])),
    }[kind]
    with suppress(Failure):
        method([item] if finished else then_failing([item]))


@pytest.fixture(params=["proofs", "comparisons alone"])
def proofs(request, monkeypatch):
    if request.param != "proofs":
        monkeypatch.setattr(watching, "HAS_VERSIONS", False)
        monkeypatch.setattr(watching, "HAS_WATCHERS", False)


@pytest.mark.parametrize("kind", CLASSES)
def test_queries_between_edits_that_raised(kind, proofs):
    components = "weakly_connected_components" if kind().is_directed() else "connected_components"
    queries = [
        *[(name, 0) for name in ("descendants", "ancestors", "bfs_edges", "bfs_layers")],
        *[(name, 0, 1) for name in ("has_path", "bidirectional_dijkstra", "dijkstra_path")],
        *[("single_source_dijkstra", 1), ("all_simple_edge_paths", 0, 1, 3), (components,)],
        *[("pagerank",), ("betweenness_centrality", None, True, "weight")],
    ]
    for seed in range(6):
        G, draw = random_graph(kind, seed, N_NODES, 25), random.Random(seed)
        view = G.subgraph(range(N_NODES - 2))
        for _ in range(15):
            for _ in range(draw.randrange(4)):
                edit(G, draw, finished=False)
            for name, *args in draw.choices(queries, k=3):
                assert_same_bits(name, draw.choice([G, G, view]), *args)


def test_two_edits_that_leave_a_row_as_long(proofs):
    G = nx.DiGraph([(0, 1), (2, 3)])
    for _ in range(3):
        assert backend.descendants(G, 0) == {1}
    with suppress(Failure):
        G.remove_edges_from(then_failing([(0, 1)]))
    with suppress(Failure):
        G.add_edges_from(then_failing([(0, 2)]))
    assert backend.descendants(G, 0) == {2, 3}


def test_a_forest_built_from_a_generator_that_searches_it(priority):
    draw = random.Random(0)
    pairs = [(draw.randrange(60), draw.randrange(60)) for _ in range(200)]
    for has_path in (nx.has_path, backend.has_path):
        G = nx.empty_graph(60)
        G.add_edges_from(pair for pair in pairs if not has_path(G, *pair))
        assert nx.is_forest(G.copy())


def generator_calls(G):
    yield from [("bfs_edges", 0), ("bfs_edges", 0, True, 2), ("bfs_layers", [0, 1])]
    yield from [("bfs_successors", 0), ("all_pairs_dijkstra",), ("all_pairs_shortest_path",)]
    yield from [("all_simple_paths", 0, [1, 2], 4), ("all_simple_edge_paths", 0, 1, 4)]
    if not G.is_multigraph():
        yield from [("shortest_simple_paths", 0, 1), ("shortest_simple_paths", 0, 1, "weight")]
    if G.is_directed():
        yield from [("strongly_connected_components",), ("weakly_connected_components",)]
    else:
        yield ("connected_components",)


def history(function, G, args, seed, finished):
    """The items of a generator whose graph is edited twice on the way, and how it ends."""
    draw, seen = random.Random(seed), []
    moments = draw.sample(range(5), 2)
    try:
        for number, item in enumerate(islice(function(G, *args), 30)):
            seen.append(exactly(item))
            if number in moments:
                edit(G, draw, finished=finished)
    except (RuntimeError, KeyError, AttributeError, nx.NetworkXException) as error:
        seen.append(type(error))
    return seen


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("finished", [True, False])
def test_a_generator_goes_on_or_raises_as_networkx_s_does(kind, finished):
    endings = set()
    for name, *args in generator_calls(kind()):
        for seed in range(12):
            n_edges = 9 if "components" in name else 30
            ours, theirs = (random_graph(kind, seed, N_NODES, n_edges) for _ in range(2))
            expected = history(getattr(nx, name), theirs, args, seed, finished)
            found = history(getattr(backend, name), ours, args, seed, finished)
            assert found == expected, (name, args, seed)
            endings.add(RuntimeError in expected)
    assert endings == {True, False}


def test_a_changed_layer_steers_the_search():
    def pruned(layers):
        for layer in layers:
            del layer[2:]
            yield list(layer)

    G = nx.barabasi_albert_graph(200, 2, seed=0)
    assert list(pruned(backend.bfs_layers(G, 0))) == list(pruned(nx.bfs_layers(G, 0)))


class Named(nx.Graph):
    def __init__(self):
        super().__init__()
        self._graph = "a name of its own"


class Wrapper(nx.Graph):
    """It shares another graph's dictionaries, whose methods empty only that graph's cache."""

    def __init__(self, inner=None):
        super().__init__()
        self._graph = inner = nx.Graph() if inner is None else inner
        self._node, self._adj = inner._node, inner._adj


class Computed(dict):
    scale = 1

    def get(self, name, default=None):
        return self.scale


class WithComputedWeights(nx.Graph):
    edge_attr_dict_factory = Computed


def test_subclasses_with_attributes_of_their_own(priority, monkeypatch):
    named, inner = nx.path_graph(6, Named), nx.path_graph(6)
    for G, edited in ((named, named), (Wrapper(inner), inner)):
        for change in ([(0, 3)], [(0, 9)]):
            assert nx.descendants(G, 0) == backend.descendants(G, 0)
            edited.remove_edge(0, next(iter(G[0])))
            edited.add_edges_from(change)
            assert_same("single_source_shortest_path", G, 0)
            assert_same_bits("pagerank", G.subgraph(range(5)))
    G = nx.path_graph(3, WithComputedWeights)
    for scale in (1, 2, 3):
        monkeypatch.setattr(Computed, "scale", scale)
        assert backend.dijkstra_path_length(G, 0, 2) == 2 * scale


@pytest.mark.skipif(
    not (watching.HAS_VERSIONS or watching.HAS_WATCHERS), reason="this Python gives no proof"
)
@pytest.mark.parametrize(
    "change",
    [
        *(dict.clear, dict.popitem, lambda d: d.pop(1), lambda d: d.update({1: 5})),
        *(lambda d: d.setdefault(2), lambda d: d.__ior__({3: 4}), lambda d: d.__init__(a=1)),
    ],
)
def test_untouched_dictionaries_are_not_compared_and_every_edit_is_noticed(change):
    watching.kernels()
    dictionaries, compared = [{1: 2} for _ in range(5)], []
    watch = watching.Watch(dictionaries, None, lambda _: not compared.append(1), "structure")
    assert [watch.holds(), watch.holds(), len(compared)] == [True, True, 1]
    change(dictionaries[3])
    assert [watch.holds(), watch.holds(), len(compared)] == [True, True, 2]


@pytest.mark.parametrize("name", ["bfs_edges", "strongly_connected_components"])
@pytest.mark.parametrize("edge", [(0, 4), (1, 4), (2, 4), (3, 4)])
def test_a_view_of_a_multigraph_opens_its_rows_late(name, edge):
    def items(function):
        G, found = nx.MultiDiGraph([(0, 1), (0, 2), (2, 3), (4, 5)]), []
        try:
            for item in function(G.subgraph(range(5)), *[0] * (name == "bfs_edges")):
                found.append(item)
                G.add_edge(*edge)
        except RuntimeError as error:
            found.append(str(error))
        return found

    assert items(getattr(backend, name)) == items(partial(getattr(nx, name), backend="networkx"))
