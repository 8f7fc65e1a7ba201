"""What an analyst asks of a Graph: frames in, degrees, neighbours, subgraphs, and edges out."""

import pickle
import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import warpwood as ww
from tests import emulator
from tests.graphs.samples import weighted

PAYMENTS = {"payer": list("aabcb"), "payee": list("bbacc"), "amount": [5, 2, 9, 1, 4]}


@pytest.fixture(params=[nx.Graph, nx.DiGraph])
def G(request):
    G = request.param(nx.gnm_random_graph(30, 80, seed=0, directed=True))
    G.add_edges_from([(3, 3), (29, 29)])
    G.add_node(30)
    return weighted(nx.relabel_nodes(G, lambda node: (-node, "n") if node % 2 else f"n{node}"))


def assert_same_graph(graph, G):
    back = graph.to_networkx()
    assert (type(back), list(back)) == (type(G), list(G))
    assert nx.to_dict_of_dicts(back) == nx.to_dict_of_dicts(G)


def frames(columns):
    yield from (columns, pd.DataFrame(columns), pa.table(columns), pa.record_batch(columns))
    yield pytest.importorskip("pyarrow.dataset").dataset(pa.table(columns))
    yield pd.DataFrame(columns, index=range(9, 4, -1)).astype({"payer": "category"})
    polars = pytest.importorskip("polars")
    yield from (polars.DataFrame(columns), polars.LazyFrame(columns))


def test_every_kind_of_frame():
    totals = pd.DataFrame(PAYMENTS).groupby(["payer", "payee"], as_index=False).sum()
    for frame in frames(PAYMENTS):
        graph = ww.Graph.from_frame(frame, "payer", "payee", "amount")
        assert graph.to_arrow().to_pandas().to_numpy().tolist() == totals.to_numpy().tolist()


def test_a_frame_with_gaps_names_the_column_and_the_row():
    for column in ("payee", "amount"):
        for frame in frames(PAYMENTS | {column: [*PAYMENTS[column][:4], None]}):
            with pytest.raises(ww.InputError, match=rf"frame\['{column}'\]\[4\] is"):
                ww.Graph.from_frame(frame, "payer", "payee", "amount")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            (PAYMENTS, "payer", "to"),
            "target: the frame has no column 'to'; it has 'payer', 'payee'",
        ),
        ((PAYMENTS, "payer", "payee", "payer"), r"frame\['payer'\] must hold real numbers"),
        ((PAYMENTS, ["a"], ["b"]), "call Graph.from_edges"),
        (([(0, 1)], 0, 1), "frame must be a pandas, Polars or Arrow table, not list"),
        ((pd.DataFrame([[0, 1]], columns=["a", "a"]), "a", "a"), "2 columns called 'a'"),
    ],
)
def test_bad_frames(arguments, message):
    with pytest.raises(ww.InputError, match=message):
        ww.Graph.from_frame(*arguments)


@pytest.mark.parametrize("shops", [[7, 9, 7, 7], ["b", "c", "b", "b"], [(1,), (2,), (1,), (1,)]])
def test_a_bipartite_graph_keeps_its_columns_apart(tmp_path, shops):
    visits = {"card": [9, 7, 7, 9], "shop": shops}
    graph = ww.Graph.from_frame(visits, "card", "shop", bipartite=True, repeats="count")
    graph.save(tmp_path / "g")
    first, second = ("shop", shops[0]), ("shop", shops[1])
    for copy in (graph, ww.read_graph(tmp_path / "g"), pickle.loads(pickle.dumps(graph))):
        assert list(copy) == [("card", 7), ("card", 9), first, second]
        assert list(copy.to_networkx().edges(data="weight")) == [
            (("card", 7), first, 1),
            (("card", 7), second, 1),
            (("card", 9), first, 2),
        ]
    with pytest.raises(ww.InputError, match="needs two columns"):
        ww.Graph.from_frame(visits, "card", "card", bipartite=True)


@pytest.mark.launches_nothing
def test_a_bipartite_graph_on_the_gpu(cp):
    visits = {"card": cp.asarray([9, 7]), "shop": cp.asarray([7, 8])}
    graph = ww.Graph.from_frame(visits, "card", "shop", bipartite=True, directed=False)
    assert (graph.on_device, graph.neighbors(("shop", 7))) == (True, [("card", 9)])


@pytest.mark.parametrize("direction", ["out", "in", "all"])
@pytest.mark.parametrize("radius", [0, 1, 2, 10**9])
def test_an_ego_graph_is_networkx_s(radius, direction):
    G = nx.gnm_random_graph(400, 700, seed=0, directed=True)
    found = ww.Graph.from_networkx(G).ego(5, radius, direction=direction)
    near = nx.ego_graph(
        G.reverse() if direction == "in" else G, 5, radius, True, direction == "all"
    )
    assert nx.utils.graphs_equal(found.to_networkx(), G.subgraph(near))


def test_an_ego_graph_costs_its_own_size():
    graph = ww.generators.grid(400, 400)
    graph.ego(0)
    tracemalloc.start()
    try:
        assert graph.ego(5000, 2).n_nodes == 13
        assert tracemalloc.get_traced_memory()[1] < graph.n_nodes  # bytes
    finally:
        tracemalloc.stop()


def test_a_matrix_takes_labels():
    matrix = sparse.csr_array([[0, 2], [0, 0]])
    assert ww.Graph.from_scipy(matrix, labels=pd.Index(["y", "x"])).neighbors("y") == ["x"]
    with pytest.raises(ww.InputError, match="labels has 1"):
        ww.Graph.from_scipy(matrix, labels=["y"])


def test_a_search_names_the_nodes_of_a_subgraph():
    graph = ww.generators.grid(5, 5)
    assert list(graph.subgraph(ww.bfs(graph, 0, depth_limit=2))) == [0, 1, 2, 5, 6, 10]
    assert ww.bfs(graph, sources=ww.bfs(graph, 0, depth_limit=2))[24] == 6


def test_networkx_finds_the_density(G):
    assert nx.density(ww.Graph.from_networkx(G)) == nx.density(G)


def test_a_misspelt_attribute_is_refused_with_the_real_ones():
    G = nx.MultiGraph([(0, 1, {"amount": 2}), (0, 1), (1, 2, {"day": 3})])
    with pytest.raises(ww.InputError, match=r"no edge has the attribute 'amout'.*'amount', 'day'"):
        ww.Graph.from_networkx(G, weight="amout")
    assert ww.Graph.from_networkx(G, weight="day").weights.tolist() == [2, 2, 3, 3]


def test_length_membership_and_neighbours(G):
    graph = ww.Graph.from_networkx(G)
    assert (len(graph), list(graph)) == (len(G), list(G))
    assert [label in graph for label in ("n0", (-1, "n"), "n1", 0, [])] == [1, 1, 0, 0, 0]
    for node in G:
        assert set(graph.neighbors(node)) == set(G[node])
        assert set(graph.neighbors(node, reverse=True)) == {u for u in G if G.has_edge(u, node)}
    with pytest.raises(ww.InputError, match="'nobody' is not a node"):
        graph.neighbors("nobody")


@pytest.mark.parametrize("direction", ["out", "in", "all"])
def test_degrees(cp, G, direction):
    name = f"{direction}_degree" if G.is_directed() and direction != "all" else "degree"
    host = ww.Graph.from_networkx(G)
    for graph, kind in ((host, np.ndarray), (host.to_device(), cp.ndarray)):
        counts, totals = graph.degrees(direction), graph.degrees(direction, weighted=True)
        assert (type(counts.scores), counts.scores.dtype) == (kind, np.int64)
        assert counts.to_dict() == dict(getattr(G, name))
        assert_allclose(totals, [total for _, total in getattr(G, name)(weight="weight")])


def test_an_unknown_direction():
    with pytest.raises(ww.InputError, match="direction must be 'out', 'in' or 'all'"):
        ww.generators.grid(2, 2).degrees("both")


@pytest.mark.parametrize("picked", [slice(0), slice(None), slice(None, None, -2), slice(3, 20)])
def test_subgraphs(G, picked):
    nodes, expected = list(G)[picked], G.copy()
    expected.remove_nodes_from(set(G) - set(nodes))
    for labels in (nodes * 2, set(nodes), iter(nodes)):
        assert_same_graph(ww.Graph.from_networkx(G).subgraph(labels), expected)


def test_a_subgraph_of_numbered_nodes_keeps_their_numbers():
    part = ww.generators.grid(3, 3).subgraph(np.array([8, 4, 5]))
    assert (part.labels.tolist(), ww.bfs(part, 8).to_dict()) == ([4, 5, 8], {4: 2, 5: 1, 8: 0})
    with pytest.raises(ww.InputError, match="0 is not a node"):
        part.subgraph([0])


@pytest.mark.emulated
def test_subgraphs_and_degrees_stay_on_the_gpu(emulated, G):
    host, nodes = ww.Graph.from_networkx(G), list(G)[5:]
    graph = host.to_device()
    with emulator.traffic() as traffic:
        part = graph.subgraph(nodes)
        degrees = part.degrees("all", weighted=True)
    assert traffic.bytes_to_host <= 16
    assert part.on_device
    assert_same_graph(part, host.subgraph(nodes).to_networkx())
    assert_allclose(degrees.scores.get(), host.subgraph(nodes).degrees("all", True).scores)
    assert graph.neighbors("n0") == host.neighbors("n0")


def test_the_way_back_to_networkx_and_to_a_table(G):
    graph = ww.Graph.from_networkx(G)
    assert_same_graph(graph, G)
    table = graph.to_arrow()
    assert (table.column_names, table.num_rows) == (["source", "target", "weight"], len(G.edges))
    again = ww.Graph.from_frame(table, "source", "target", "weight", directed=graph.directed)
    edges = nx.to_dict_of_dicts(nx.relabel_nodes(G, str))
    assert nx.to_dict_of_dicts(again.to_networkx()) == {
        u: row for u, row in edges.items() if row or u in again
    }
    assert ww.Graph.from_networkx(G, weight=None).to_arrow().column_names == ["source", "target"]


def test_a_long_column_of_names_is_looked_up_by_arrow():
    names = [f"user {number}" for number in range(300)]
    picks = np.random.default_rng(0).integers(300, size=20_000)
    wanted = [names[pick] for pick in picks]
    graph = ww.Graph.from_edges(names[:1], names[1:2], nodes=names)
    vars(graph._labels).pop("_by_label")
    series = pd.Series(wanted)
    for column in (pa.array(wanted), series, series.astype("category"), series.astype(object)):
        assert_array_equal(graph.positions(column), picks)
    assert "_by_label" not in vars(graph._labels)
    for stranger in ("nobody", None):
        with pytest.raises(ww.InputError, match=f"{stranger!r} is not a node"):
            graph.positions(pa.array([*wanted, stranger]))
