"""DIMACS, METIS, adjacency lists and matrices, and the formats of NetworkX and SciPy."""

import lzma

import networkx as nx
import numpy as np
import pytest
import scipy.sparse

import warpwood as ww
from tests.graphs.files.contents import edges_of
from tests.io.saving import saved
from warpwood.graphs.files import adjacency
from warpwood.io.lines import blocks

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROADS = "c three small roads\np sp 4 3\na 1 2 7\nc closed in winter\na 2 3 4\na\t3 1 9\n"
MATRIX = np.array([[0, 2, 0, 0], [0, 0, 1.5, 0], [3, 0, 4, 0], [0, 0, 0, 0]])


def assert_same(graph, G):
    """The graph is NetworkX's `G`, weights and nodes without edges included."""
    assert (set(graph.labels.tolist()), graph.directed) == (set(G), G.is_directed())
    assert edges_of(graph) == {(a, b): w for a, b, w in G.to_directed().edges(data="weight")}


@pytest.fixture(params=[2**20, 11], ids=["one block", "many blocks"])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", request.param)
    monkeypatch.setattr(adjacency, "BLOCK_BYTES", request.param)


@pytest.mark.parametrize("name", ["roads.gr", "roads.txt", "roads.gr.xz"])
def test_dimacs_arcs(tmp_path, any_block_size, name):
    content = lzma.compress(ROADS.encode()) if name.endswith("xz") else ROADS
    graph = ww.read_graph(saved(tmp_path, content, name))
    assert edges_of(graph) == {(1, 2): 7, (2, 3): 4, (3, 1): 9}
    assert (graph.labels.tolist(), graph.directed) == ([1, 2, 3, 4], True)


@pytest.mark.parametrize(
    ("text", "given", "expected"),
    [
        ("c x\np edge 3 2\ne 1 2\ne 2 1\n", {}, {(1, 2): None, (2, 1): None}),
        ("p tw 2 1\n1 2\n", {}, {(1, 2): None, (2, 1): None}),
        ("p max 2 1\nn 1 s\nn 2 t\na 1 2 5\n", {}, {(1, 2): 5}),
        ("p sp 2 2\na 1 2 5\na 2 1 5\n", {"directed": False}, {(1, 2): 5, (2, 1): 5}),
        ("p sp 2 1\na 1 2 5\n", {"weighted": False}, {(1, 2): None}),
    ],
)
def test_other_dimacs_problems(tmp_path, text, given, expected):
    assert edges_of(ww.read_graph(saved(tmp_path, text), **given)) == expected


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("% a path\n4 2\n3\n\n% the hub\n1 4\n3\n", (None, None)),
        ("4 2 1\n3 5\n\n1 5 4 .5\n3 .5\n\n\n", (5, 0.5)),
        ("4 2 011 2\n9 9 3 5\n9 9\n9 9 1 5 4 6\n9 9 3 6\n", (5, 6)),
        ("4 2 110\n7 9 3\n7 9\n7 9 1 4\n7 9 3", (None, None)),
    ],
)
def test_metis(tmp_path, any_block_size, text, weights):
    G = nx.empty_graph([1, 2, 3, 4])
    G.add_weighted_edges_from([(1, 3, weights[0]), (3, 4, weights[1])])
    assert_same(ww.read_graph(saved(tmp_path, text, "g.graph")), G)
    assert_same(ww.read_graph(saved(tmp_path, text), format="metis"), G)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("power", (4941, 6594)), ("PGPgiantcompo", (10680, 24316)), ("lesmis", (77, 254))],
)
def test_public_metis_files(public_data, name, sizes):
    graph = ww.read_graph(public_data / f"graphs/{name}.graph")
    assert (graph.n_nodes, graph.n_edges, graph.directed) == (*sizes, False)
    assert graph.labels.tolist() == list(range(1, sizes[0] + 1))
    if name == "lesmis":
        strengths = sorted(dict(nx.les_miserables_graph().degree(weight="weight")).values())
        assert sorted(graph.to_scipy().sum(axis=1)) == strengths


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.gr", "p sp 2 2\na 1 2 1\n", "announces 2 entries, but the file holds 1"),
        ("a.gr", "p sp 2 1\nc\na 0 1 1\n", "line 3: 0 is not an index from 1 to 2"),
        ("a.gr", "p min 2 1\na 1 2 0 5 3\n", "line 1 must be a DIMACS problem line"),
        ("a.graph", "3 2\n2\n1 3\n", "announces 2 edges.*cut short"),
        ("a.graph", "3 2\n2\n1 4\n2\n", "line 3: '4' is not a node from 1 to 3"),
        ("a.graph", "3 2\n2\n1 3\n1\n", "each edge at both its ends"),
        ("a.metis", "2 1\n2\n1\n1\n", "line 4: '1' is past the lines of the 2 nodes"),
        ("a.metis", "2 1 1\n2 7\n1\n", "line 3: '1' has no weight"),
        ("a.metis", "2 1\n2\nx\n", "line 3 holds 'x', which is not a number"),
        ("a.adjacency", "0 1 1\n1 0 1\n", "must hold a square matrix"),
        ("a.adjacency", ",a,b\na,0,1\nc,1,0\n", "only one side has 'b', 'c'"),
        ("a.adjacency", "Roads\n0,1,1\n1,0,1\n1,1,0\n", "line 1 has 1 cell.*skip_rows=1"),
        ("a.adjacency", "a,a\n0,1\n1,0\n", "a label of its own"),
        ("a.graphml", "<graphml><graph>", "cannot be read as GraphML"),
        ("a.gml", "graph [ node [", "cannot be read as GML"),
        ("a.net", "*Vertices 2\n*Arcs\n1 2\n*Edgeslist\n2 3\n", "undeclared node '3'"),
        ("a.net", "*Vertices 2\n3 a\n", "announces 2 vertices, but lists '3'"),
        ("a.net", "*Vertices 2\n*Arcs\n1 2 1,5\n", "has 'weight' '1,5'"),
        ("a.net", "*Vertices 2\n*Matrix\n0 1\n1\n", "matrix has 3 cells"),
        ("a.paj", "*Network x\n*Vertices 1\n*network y\n*Vertices 1", "2 networks, 'x', 'y'"),
        ("a.net", "*Vertices 1\n*Arcs\n*Vertices 1\n", "2 .Vertices lines"),
        ("a.gml", "graph [ node [ id 1 ] ] graph [ node [ id 1 ] ]", "holds 2 graphs"),
        ("a.gml", "graph [ node [ id 1 ] edge [ source 1 ] ]", "lacks 'target'"),
        ("a.gml", "graph [ node [ id 1 ] node [ id 1 ] ]", "two nodes have the id 1"),
        ("a.graphml", "<graphml><graph/><graph/></graphml>", "holds 2 graphs"),
        ("a.graphml", "<graphml><graph><hyperedge/></graph></graphml>", "hyperedge"),
        ("a.npz", b"PK\x03\x04", "cannot be read as a matrix"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, name, text, message):
    with pytest.raises(ww.InputError, match=message):
        ww.read_graph(saved(tmp_path, text, name))


def test_an_edge_list_may_have_another_formats_extension(tmp_path):
    edges, text = {(0, 1): None, (1, 2): None}, "0 1\n1 2\n"
    assert edges_of(ww.read_graph(saved(tmp_path, text, "g.net"))) == edges
    for name in ("g.graph", "g.gr"):
        with pytest.raises(ww.InputError, match="format='edgelist'"):
            ww.read_graph(saved(tmp_path, text, name))
        assert edges_of(ww.read_graph(tmp_path / name, format="edgelist")) == edges


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("3 2\n2\n1 3\n2\n", "metis"),
        ("4 3 0\n2 3 4\n1\n1\n1\n", "metis"),
        (",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\n", "adjacency"),
        ("a b c\na 0 1 0\nb 1 0 1\nc 0 1 0\n", "adjacency"),
        ("a,b,c\n0,1,0\n1,0,1\n0,1,0\n", "adjacency"),
        ("0 1 0\n1 0 1\n0 1 0\n", "adjacency"),
        ("a b c\nb\nc\n", "adjlist"),
        ("1 2\n2 3 4\n3 4\n4\n", "adjlist"),
    ],
)
@pytest.mark.parametrize("weighted", [True, False])
def test_advice_leads_to_the_right_format(tmp_path, text, format, weighted):
    path = saved(tmp_path, text)
    with pytest.raises(ww.InputError, match=f"format='{format}'") as caught:
        ww.read_graph(path, weighted=weighted)
    assert "Mend or remove" not in str(caught.value)
    graph = ww.read_graph(path, format=format, directed=False)
    assert graph.n_nodes >= 3
    assert nx.is_connected(graph.to_networkx())


@pytest.mark.parametrize("labels", ["abcd", ["Zoë B", "NA", "007", "x"], [5, 3, 9, 1], range(4)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sep": "\t", "index_label": "id"},
        {"sep": ";", "decimal": ","},
        {"sep": " ", "index_label": False},
        {"lineterminator": ",\n"},
    ],
    ids=str,
)
def test_an_adjacency_matrix_as_pandas_writes_it(tmp_path, any_block_size, labels, options):
    frame = pytest.importorskip("pandas").DataFrame(MATRIX, list(labels), list(labels))
    frame.iloc[::-1].to_csv(tmp_path / "m.csv", **options)
    expected = nx.from_pandas_adjacency(frame, nx.DiGraph)
    assert_same(ww.read_graph(tmp_path / "m.csv", format="adjacency"), expected)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("# saved\n0 2 0\n0 0 1\n3 0 0\n", [0, 1, 2]),
        (",2,\n,,1\n3,inf,NA\n", [0, 1, 2]),
        ("0,1,2\n0,2,0\n0,0,1\n3,0,0\n", [0, 1, 2]),
        ("a,b,c\n0,2,0\n0,0,1\n3,0,0\n", "abc"),
        ("a,0,2,0\nb,0,0,1\nc,3,0,0\n", "abc"),
        ('"","a","b","c"\n"1",0,2,0\n"2",0,0,1\n"3",3,0,0\n', "abc"),
    ],
)
def test_an_adjacency_matrix_with_labels_on_one_side_or_none(tmp_path, text, labels):
    a, b, c = labels
    graph = ww.read_graph(saved(tmp_path, text), format="adjacency")
    assert edges_of(graph) == {(a, b): 2, (b, c): 1, (c, a): 3}


def test_a_number_in_the_corner_needs_the_option(tmp_path):
    path = saved(tmp_path, "0,1,2,3\n1,0,1,0\n2,0,0,1\n3,0,0,0\n")
    with pytest.raises(ww.InputError, match="could be a header"):
        ww.read_graph(path, format="adjacency")
    assert ww.read_graph(path, format="adjacency", header=False).n_nodes == 4
    assert list(edges_of(ww.read_graph(path, format="adjacency", header=True))) == [(1, 2), (2, 3)]


WRITERS = {"graphml": nx.write_graphml, "gexf": nx.write_gexf, "gml": nx.write_gml}


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("suffix", [None, ".txt", ".gz"])
@pytest.mark.parametrize("format", [*WRITERS, "pajek"])
def test_what_networkx_writes_comes_back(tmp_path, format, suffix, kind):
    G = nx.from_numpy_array(MATRIX, create_using=kind, nodelist=["Zoë B", "NA", "007", "x"])
    path = tmp_path / f"g{suffix or '.' + format}"
    WRITERS.get(format, nx.write_pajek)(G, path)
    assert_same(ww.read_graph(path), G)
    assert_same(ww.read_graph(path, format=format), G)
    assert ww.read_graph(path, weighted=False).weights is None


def test_weights_under_another_attribute(tmp_path):
    text = 'Creator "x"\ngraph\n[ node [ id 4 ] node [ id 7 ] edge [ source 4 target 7 value 2 ] ]'
    path = saved(tmp_path, text, "g.gml")
    with pytest.warns(UserWarning, match="ignored 'value'.*weight_column="):
        assert ww.read_graph(path).weights is None
    assert edges_of(ww.read_graph(path, weight_column="value")) == {(4, 7): 2, (7, 4): 2}
    with pytest.raises(ww.InputError, match=r"no edge has 'cost'; the edges have .*'value'"):
        ww.read_graph(path, weight_column="cost")
    with pytest.raises(ww.InputError, match=r"is a GML file.*leave out source_column"):
        ww.read_graph(path, source_column=0)


def test_a_graphml_default_is_a_weight(tmp_path):
    G = nx.DiGraph([("a", "b", {"weight": 2.0}), ("b", "c", {})], edge_default={"weight": 5.0})
    nx.write_graphml(G, tmp_path / "g.graphml")
    assert edges_of(ww.read_graph(tmp_path / "g.graphml")) == {("a", "b"): 2, ("b", "c"): 5}


def test_pajek_with_an_empty_section_and_no_labels(tmp_path):
    graph = ww.read_graph(saved(tmp_path, "% x\n*Vertices 3\n*Arcs\n*Edges\n1 2\n", "g.net"))
    assert_same(graph, nx.Graph({"1": ["2"], "3": []}))


@pytest.mark.parametrize(
    ("text", "directed", "expected"),
    [
        ("3\n*Arcs\n1 2 5\n*Edges\n2 3 2 c Red\n3 3", None, {"12": 5, "23": 2, "32": 2, "33": 1}),
        ("3\n*Edges\n2 3 2\n*Arcs :1 'likes'\n1 2 5", False, {"12": 5, "23": 2}),
        ("3\n*Arcslist\n1 2 3\n*Edgeslist\n2 3\n*Arcs\n1 2 4", None,
         {"12": 5, "13": 1, "23": 1, "32": 1}),
        ("2\n*Matrix\n0.000 1.500\n2 0", None, {"12": 1.5, "21": 2}),
        ("3 1\n*Matrix\n4 5", None, {"12": 4, "13": 5}),
    ],
)  # fmt: skip
def test_pajek_sections_of_every_kind(tmp_path, text, directed, expected):
    graph = ww.read_graph(saved(tmp_path, f"*Vertices {text}\n", "g.net"), directed=directed)
    assert graph.directed == (directed is None)
    assert {a + b: w for a, b, w in graph.to_networkx().edges(data="weight")} == expected


def test_gml_with_a_repeated_edge(tmp_path):
    edges = "".join(f"edge [ source 1 target 2 weight {weight} ]\n" for weight in (2, 3))
    text = f'Creator "x"\ngraph\n[\ndirected 1\nnode [ id 1 ]\nnode [ id 2 ]\n{edges}]\n'
    assert edges_of(ww.read_graph(saved(tmp_path, text, "g.gml"))) == {(1, 2): 5}


def test_adjacency_lists(tmp_path):
    path = tmp_path / "g.adjlist"
    for G in (nx.gnm_random_graph(30, 25, seed=0), nx.Graph({"a#x": ["007"], "7": []})):
        nx.write_adjlist(G, path)
        assert_same(ww.read_graph(path), G)
    cycle = nx.cycle_graph(3, nx.DiGraph)
    nx.write_adjlist(cycle, path, delimiter=",")
    assert_same(ww.read_graph(path, directed=True, delimiter=","), cycle)
    with pytest.raises(ww.InputError, match=r"as a directed graph would.*directed=True"):
        ww.read_graph(path, delimiter=",")
    assert_same(ww.read_graph(path, delimiter=",", directed=False), nx.cycle_graph(3))


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dia", "bsr"])
def test_what_scipy_saves_comes_back(tmp_path, layout):
    path = tmp_path / "m.npz"
    scipy.sparse.save_npz(path, scipy.sparse.coo_array(MATRIX + MATRIX.T).asformat(layout))
    for directed in (None, False):
        graph = ww.read_graph(path, directed=directed)
        np.testing.assert_array_equal(graph.to_scipy().toarray(), MATRIX + MATRIX.T)
        assert graph.directed == (directed is None)
