"""What an analyst asks of a Graph: frames in, degrees, neighbours, subgraphs, and edges out."""

import pickle
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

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


def merged_by_pandas(ends, weights, repeats, directed):
    ends = ends if directed else np.sort(ends, axis=0)
    return pd.Series(weights).groupby(list(ends)).agg(repeats).to_dict()


def weights_of(graph):
    return {(u, v): w for u, v, w in zip(*graph.to_arrow().to_pydict().values(), strict=True)}


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("repeats", ["sum", "min", "max"])
def test_repeats(cp, repeats, directed):
    random = np.random.default_rng(0)
    ends, weights = random.integers(6, size=(2, 90)), random.integers(-9, 9, 90).astype(float)
    G = (nx.MultiDiGraph if directed else nx.MultiGraph)()
    G.add_nodes_from(range(6))
    G.add_weighted_edges_from(zip(*ends.tolist(), weights, strict=True))
    graphs = [ww.Graph.from_networkx(G, repeats=repeats)]
    for put in (np.asarray, cp.asarray):
        columns = [*map(put, ends), put(weights)]
        graphs.append(ww.Graph.from_edges(*columns, directed=directed, repeats=repeats))
        if not directed:
            one_way = ww.Graph.from_edges(*columns, repeats=repeats)
            graphs.append(one_way.to_undirected(repeats=repeats))
    for graph in graphs:
        assert weights_of(graph) == merged_by_pandas(ends, weights, repeats, directed)
        assert graph._adjacency.csr.summed_repeats == (repeats == "sum")


@pytest.mark.parametrize("repeats", ["min", "max"])
def test_a_missing_weight_is_not_hidden_by_a_repeat(cp, repeats):
    for put in (np.asarray, cp.asarray):
        ends, weights = put(np.zeros(3, int)), put(np.array([1, np.nan, 2]))
        assert np.isnan(ww.Graph.from_edges(ends, ends, weights, repeats=repeats).to_host().weights)


def test_an_unknown_rule_for_repeats():
    with pytest.raises(ww.InputError, match="repeats must be 'sum', 'min' or 'max', not 'mean'"):
        ww.Graph.from_edges([0], [1], repeats="mean")


def test_a_graph_remembers_that_it_summed_repeats(tmp_path):
    for sources, summed in (([0, 0], True), ([0, 2], False)):
        graph = ww.Graph.from_edges(sources, [1, 1], [2, 3])
        graph.save(tmp_path / "graph.ww")
        copies = [pickle.loads(pickle.dumps(graph)), ww.read_graph(tmp_path / "graph.ww")]
        for copy in (*copies, graph.reverse(), graph.subgraph([0, 1]), graph.to_undirected()):
            assert copy._adjacency.csr.summed_repeats == summed


def test_a_misspelt_attribute_warns_and_lists_the_real_ones():
    G = nx.MultiGraph([(0, 1, {"amount": 2}), (1, 2, {"day": 3})])
    with pytest.warns(UserWarning, match="no edge has the attribute 'amout'.*'amount', 'day'"):
        ww.Graph.from_networkx(G, weight="amout")
    with warnings.catch_warnings(action="error"):
        assert ww.Graph.from_networkx(G, weight="day").weights.tolist() == [1, 1, 3, 3]
        assert ww.Graph.from_networkx(G).weights is None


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
