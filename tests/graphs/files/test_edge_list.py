from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

import warpwood as ww
from tests.graphs.files.contents import edges_of
from tests.io.saving import WAYS, decoding, saved
from warpwood.graphs.files import Request, read
from warpwood.io.lines import blocks
from warpwood.io.tables import parser

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

NAMED = {("Zoë", "NA"): 1.5, ("NA", "007"): 1234.5, ("007", "a#x"): 0.125, ("a#x", "Lee, J"): 3.0}
NUMBERED = {(1, 2**53 + 1): 0.5, (2**53 + 1, 2**53): 2.25, (-4, 1): 1000.0, (0, 10): 7.0}
RING = "".join(f"{a},{b}\n" for a, b in zip("abcdefghijkl", "bcdefghijkla", strict=True))


@pytest.fixture
def graph_of(tmp_path):
    return lambda text, name="edges.txt", **given: ww.read_graph(
        saved(tmp_path, text, name), **given
    )


@pytest.mark.parametrize("block_bytes", [2**22, 17])
@pytest.mark.parametrize("edges", [NAMED, NUMBERED], ids=["names", "integers"])
@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_saving_gives_the_same_graph(graph_of, monkeypatch, way, edges, block_bytes):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    rows = [["source", "target", "weight"], *([*ends, weight] for ends, weight in edges.items())]
    with decoding(way, is_ascii=edges is NUMBERED):
        assert edges_of(graph_of(WAYS[way](rows))) == edges


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("279360686 24702689\n18030304 18553324\n", [(279360686, 24702689), (18030304, 18553324)]),
        ("a#x b\n", [("a#x", "b")]),
        ("# c\n% c\n1 2\n  # c\n#3 4\n\n2 3", [(1, 2), (2, 3)]),
        ("1  2\n 3\t4 \n", [(1, 2), (3, 4)]),
        ("1\t\t2\n3\t\t4\n", [(1, 2), (3, 4)]),
        ("1,2\n,\n2,3\n,\n", [(1, 2), (2, 3)]),
        (
            "New York,San Jose\nSan Jose,El Paso\n",
            [("New York", "San Jose"), ("San Jose", "El Paso")],
        ),
        ("Lee, J;Roe, K\nRoe, K;Poe, E\n", [("Lee, J", "Roe, K"), ("Roe, K", "Poe, E")]),
        ('5" disk,a\na,3" disk\n', [('5" disk', "a"), ("a", '3" disk')]),
        ("A graph of mine\n1 2\n2 3\n", [(1, 2), (2, 3)]),
        ("Edge list\nfrom to\n1 2\n", [(1, 2)]),
        ("u,v\n1,2\n", [(1, 2)]),
        ("a,b\nc,1\n", [("a", "b"), ("c", "1")]),
        ("Title\nsub title here\nmore\nsource;target\na;b\n", [("a", "b")]),
        ("u,v\nv,w\n", [("u", "v"), ("v", "w")]),
        ("Person,Friend\nann,bo\n", [("ann", "bo")]),
        ("when,To,From\nmay,a,b\n", [("b", "a")]),
        ("target,author\n1,2\n", [(2, 1)]),
        ("source,target\nsource,sink\n", [("source", "sink")]),
        ("1.0,2\n2.0,1e+05\n", [(1, 2), (2, 100000)]),
        ("1.000000000000000000e+00 1.200000000000000000e+01\n", [(1, 12)]),
        ("1.1 1.10\n1.10 1.0\n", [("1.1", "1.10"), ("1.10", "1.0")]),
        (f"1 {2**64 - 1}\n", [(1, 2**64 - 1)]),
        (f"1 {2**64}\n", [("1", str(2**64))]),
        ("source,target\n", []),
    ],
)
def test_small_files(graph_of, text, expected):
    graph = graph_of(text)
    assert edges_of(graph) == dict.fromkeys(expected)
    assert graph.labels.tolist() == sorted({node for edge in expected for node in edge})
    assert graph.directed


@pytest.mark.parametrize("name", ["007", "00", "-0", "-07", "+7", "0x7", "NA", "nan", "7e0"])
@pytest.mark.parametrize("at", [0, 150, 300])
def test_a_name_that_parses_as_a_number_survives_anywhere(graph_of, monkeypatch, name, at):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 500)
    edges = [(str(node), str(node + 1)) for node in range(300)]
    edges.insert(at, (name, "7"))
    is_digits = name.lstrip("-").isdigit()
    with nullcontext() if is_digits else pytest.warns(UserWarning, match=f"edge {at + 1}: "):
        graph = graph_of("".join(f"{a} {b}\n" for a, b in edges))
    assert edges_of(graph) == dict.fromkeys(edges)


@pytest.mark.parametrize("line", ["10 200", "10\t200\r", "10,200,1.05", "  10   200 ", "-1;200"])
def test_clean_integers_go_straight_through_arrow(graph_of, monkeypatch, line):
    monkeypatch.setattr(parser, "to_ids", None)
    monkeypatch.setattr(parser.BlockParser, "parse_by_row", None)
    assert graph_of("# a comment\n" + f"{line}\n" * 50, weighted=False).labels[-1] == 200


@pytest.mark.parametrize(
    ("text", "message", "cure", "n_edges"),
    [
        ("3 3 2\n1 2\n2 3\n", r"line 1 has 3 cells.*--skip-rows 1", {"skip_rows": 1}, 2),
        ("My own graph\na b\nb c\n", r"line 1 has 3 cells.*--skip-rows 1", {"skip_rows": 1}, 2),
        (
            "1 2\n2 3\n3 4 5\n4 5\n",
            r"line 3 has 3.*--source-column",
            {"source_column": 0, "target_column": 1},
            4,
        ),
        (
            "1 2 3\n2 3\n3 1 4\n",
            r"line 2 has 2.*--source-column",
            {"source_column": 0, "target_column": 1},
            3,
        ),
        (
            "Wer,Wen\n" + RING,
            r"line 1: 'Wer', 'Wen' could be a header.*--header",
            {"header": True},
            12,
        ),
        ("Wer,Wen\n" + RING, r"--no-header", {"header": False}, 13),
        ("start end\nend start\n", r"line 1.*could be a header or a row", {"header": False}, 2),
        (
            "Edge list\nfrom to\na b\n",
            r"line 2 looks like a header.*--skip-rows 1",
            {"skip_rows": 1},
            1,
        ),
        ("Wer,Wen\na,b\nb,c\n", r"line 1.*could be a header", {"header": True}, 2),
        ("# Nodes: 3 Edges: 5\n1 2\n", r"announces 5 edges, but holds 1", {"skip_rows": 1}, 1),
        ("a,b\n#tag,b\nb,c\n", r"line 2 could be a comment.*--comments", {"comments": ""}, 3),
        ("#tag,b\na,b\nb,c\n", r"line 1 could be a comment", {"comments": "#"}, 2),
        ("1,2\n#REF!,3\n", r"line 2 could be a comment", {"comments": "#"}, 1),
        ("1:2\n2:3\n", r"has 1 column.*--delimiter", {"delimiter": ":"}, 2),
        ("a;b;weight\n1;2;1,500\n", r"line 2.*--decimal", {"decimal": ","}, 1),
        ("a,b,weight\n1,2,3\n2,3,\n", r"line 3.*is missing.*--unweighted", {"weighted": False}, 2),
        (
            "% asym dynamic\n1 2 +1\n1 2 -1\n",
            r"remove edges.*--skip-rows 1",
            {"skip_rows": 1, "weighted": False},
            1,
        ),
    ],
)
def test_a_doubt_names_the_line_and_the_option(graph_of, text, message, cure, n_edges):
    with pytest.raises(ww.InputError, match=message):
        graph_of(text)
    assert graph_of(text, **cure).n_edges == n_edges


@pytest.mark.parametrize(
    ("text", "message", "n_edges"),
    [
        ("1 2\n2 3\n3 4\n4 1\nTotal 4\n", r"edge 5: 'Total' stands among integer ids", 5),
        ("Some friends\na,b\nb,c\n", r"1 title row from line 1: 'Some friends'", 2),
        ("Friends\n\na,b\nb,c\n", r"1 title row from line 1: 'Friends'", 2),
    ],
)
def test_nothing_is_dropped_or_guessed_silently(graph_of, text, message, n_edges):
    with pytest.warns(UserWarning, match=message):
        assert graph_of(text).n_edges == n_edges


@pytest.mark.parametrize(
    ("text", "taken", "n_edges"),
    [
        ("tx_id,ts,p,q,amount\n1,7,a,b,5\n", "'tx_id' to column 'ts'", 1),
        ("tx_id,ts,p,q,amount\n1,7,2,3,5\n", "'tx_id' to column 'ts'", 1),
        ("subject,predicate,object\na,b,c\n", "'subject' to column 'predicate'", 1),
        (":START_ID,role,:END_ID,:TYPE\n1,x,2,IN\n", "':START_ID' to column 'role'", 1),
        ("id,a,b\n0,5,6\n1,6,7\n", "'a' to column 'b'", 2),
        ("1,2,a;b\n2,3,c;d\n", "0 to column 1", 2),
        ("1,2,x\n2,3\n3,4,y\n", "0 to column 1", 3),
        ("1 2 a,b\n2 3 c,d\n", "0 to column 1", 2),
        ("day,buyer,seller\n1,5,6\n", "'day' to column 'buyer'", 1),
        ("1 -> 2\n2 -> 3\n", "0 to column 1", 2),
        ("a pp b\nb pp c\n", "0 to column 1", 2),
    ],
)
@pytest.mark.parametrize("weighted", [True, False])
def test_ends_that_could_only_be_assumed_are_asked_for(graph_of, text, taken, n_edges, weighted):
    with pytest.raises(ww.InputError, match=f"from column {taken}.*source_column="):
        graph_of(text, weighted=weighted)
    assert graph_of(text, source_column=1, target_column=0).n_edges == n_edges


@pytest.mark.parametrize(
    "text", ["1 2\t0.5\n2 3\t1.5\n", "1 2 0,5\n2 3 1,5\n", "u,v,w\n1,2,.5\n2,3,1.5"]
)
def test_numbers_after_the_ends_are_ignored_with_a_warning(graph_of, text):
    with pytest.warns(UserWarning, match=r": ignored column .*weight_column=2") as caught:
        assert edges_of(graph_of(text)) == {(1, 2): None, (2, 3): None}
    assert len(caught) == 1
    assert "source_column" not in str(caught[0].message)
    assert edges_of(graph_of(text, weight_column=2)) == {(1, 2): 0.5, (2, 3): 1.5}


def test_ids_that_passed_through_floating_point_beside_weights(graph_of):
    text = "0.0 1.0 0.5\n1.0 2.0 1.5\n2.0 0.0 2.5\n0.0 1.0 0\n0.0 1.0 0\n"
    with pytest.warns(UserWarning, match="ignored column 2"):
        assert list(edges_of(graph_of(text))) == [(0, 1), (1, 2), (2, 0)]
    assert edges_of(graph_of(text, weight_column=2)) == {(0, 1): 0.5, (1, 2): 1.5, (2, 0): 2.5}


@pytest.mark.parametrize("name", [str, ord], ids=["names", "integers"])
@pytest.mark.parametrize(
    ("types", "given", "directed", "backwards"),
    [
        (["Undirected"] * 3, None, False, ["ba", "cb"]),
        (["Undirected"] * 3, True, True, []),
        (["Directed"] * 3, None, True, []),
        (["undirected", "", "Undirected"], None, True, ["ba"]),
        (["Undirected", "Bus", "Undirected"], None, True, []),
    ],
)
def test_gephi_says_which_edges_have_a_direction(tmp_path, name, types, given, directed, backwards):
    weights = {"ab": 2.0, "bc": 3.0, "cc": 4.0}
    sources, targets = ([name(edge[end]) for edge in weights] for end in (0, 1))
    columns = {"Source": sources, "Target": targets, "Type": types, "Weight": [*weights.values()]}
    weights |= {edge: weights[edge[::-1]] for edge in backwards}
    for write in (csv.write_csv, parquet.write_table):
        write(pa.table(columns), tmp_path / "edges")
        graph = ww.read_graph(tmp_path / "edges", directed=given)
        assert edges_of(graph) == {(name(a), name(b)): w for (a, b), w in weights.items()}
        assert graph.directed == directed


@pytest.mark.parametrize(("repeats", "weight"), [("sum", 10), ("min", 2), ("max", 5)])
@pytest.mark.parametrize(
    "text",
    [
        "from,to,weight\n1,2,3\n1,2,2\n2,1,5\n",
        "1 2 {'weight': 3}\n1 2 {'weight': 2}\n2 1 {'weight': 5}\n",
        "%%MatrixMarket matrix coordinate real general\n3 3 3\n2 3 3\n2 3 2\n3 2 6\n",
        "p sp 2 3\na 1 2 3\na 1 2 2\na 2 1 6\n",
        "*Vertices 2\n*Arcs\n1 2 3\n1 2 2\n2 1 5\n",
    ],
)
def test_repeats_merge_as_asked(graph_of, text, repeats, weight):
    weight += "6" in text and repeats != "min"  # 5 would make the summed matrix symmetric
    assert graph_of(text, directed=False, repeats=repeats).weights.tolist() == [weight] * 2


@pytest.mark.parametrize(
    "text",
    [
        "from,to,weight\n1,2,3\n1,2,2\n2,1,6\n",
        "p sp 2 3\na 1 2 3\na 1 2 2\na 2 1 6\n",
        "*Vertices 2\n*Arcs\n1 2 3\n1 2 2\n2 1 6\n",
    ],
)
def test_repeats_with_no_rule_and_counted(graph_of, text):
    graph = graph_of(text, directed=False)
    assert (graph.weights.tolist(), graph.lengths.tolist()) == ([11, 11], [2, 2])
    assert graph_of(text, repeats="count").weights.tolist() == [2, 1]
    assert graph_of(text, repeats="count", directed=False).lengths.tolist() == [3, 3]


def test_two_kinds_of_node(graph_of):
    graph = graph_of("card,shop\n7,007\n8,7\n", bipartite=True)
    assert list(edges_of(graph)) == [(("card", 7), ("shop", "007")), (("card", 8), ("shop", "7"))]
    assert list(graph_of("7 7\n", bipartite=True)) == [("source", 7), ("target", 7)]
    with pytest.raises(ww.InputError, match="could be a header"):
        graph_of("card,shop\nc1,s1\nc2,s1\n", bipartite=True)
    with pytest.raises(ww.InputError, match="is a DIMACS file, so leave out bipartite"):
        graph_of("p sp 2 1\na 1 2 3\n", bipartite=True)


def test_names_in_another_code_page_are_not_misread_silently(graph_of):
    content = "{0},{1}\n{1},{2}\n".format("Москва", "Тверь", "Псков").encode("cp1251")
    with decoding("1252") as caught:
        graph_of(content)
    assert len(caught) == 1
    assert graph_of(content, encoding="cp1251").labels.tolist() == ["Москва", "Псков", "Тверь"]


def test_names_may_start_with_a_hash_on_request(graph_of):
    assert list(edges_of(graph_of("#a,#b\n%c,#a\n", comments=""))) == [("#a", "#b"), ("%c", "#a")]


@pytest.mark.parametrize(
    ("text", "given", "message"),
    [
        ("", {}, "holds no edges"),
        ("a,b\n1,2\n\n,3\n", {}, "line 4: column 'a' is empty"),
        ("a,b\n1,2\n", {"weight_column": "cost"}, "no column 'cost'. Its columns are 'a', 'b'"),
        ("1,2\n", {"weight_column": 2}, "weight_column must be .* from 0 to 1"),
        ("1,2\n", {"source_column": True}, "source_column must be"),
        ("1,2\n", {"source_column": 0, "target_column": 0}, "must all differ"),
        ("1,2\n", {"directed": "no"}, "directed must be"),
        ("1,2\n", {"repeats": "mean"}, "repeats must be"),
        ("1,2\n", {"format": "xls"}, "format must be one of edgelist, mtx"),
        ("1,2\n", {"format": ["csv"]}, "format must be"),
        ("1,2\n", {"format": "parquet"}, "does not start as a Parquet file"),
        (b"PK\x03\x04" + b"x" * 99, {}, "Excel workbook"),
        (b"\x80\x04\x95" + b"x" * 99, {}, "a pickle, which is never opened"),
    ],
)
def test_bad_input(graph_of, text, given, message):
    with pytest.raises(ww.InputError, match=message):
        graph_of(text, **given)


def test_columns_by_name_and_by_number(graph_of):
    text = "cost,b,a\n0.5,1,2\n"
    assert edges_of(graph_of(text, weight_column="COST")) == {(1, 2): 0.5}
    assert edges_of(graph_of(text, source_column="a", weight_column=0)) == {(2, 1): 0.5}
    assert edges_of(graph_of("1 2 3\n", weight_column=np.int64(2))) == {(1, 2): 3}


def test_the_account_of_a_reading(tmp_path):
    text = "Roads\nFrom;To;Name;Weight\n1;2;x;0,5\n# closed\n2;1;y;1\n"
    reading = read(saved(tmp_path, text), Request(directed=False))
    assert (edges_of(reading.graph), reading.n_repeats) == ({(1, 2): 1.5, (2, 1): 1.5}, 1)
    assert reading.notes == [
        "text delimited by semicolons",
        "skipped 1 title row from line 1: 'Roads'",
        "header on line 2: 'From', 'To', 'Name', 'Weight'",
        "skipped 1 line of comment among the rows, first on line 4",
        "source column 'From', target column 'To', weight column 'Weight'",
        "ignored column 'Name'",
    ]


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ("% asym unweighted", {(1, 2): None}),
        ("% asym signed", {(1, 2): -1}),
        ("% sym weighted", {(1, 2): -1, (2, 1): -1}),
        ("% bip unweighted", {("L1", "R2"): None, ("R2", "L1"): None}),
        ("# Undirected graph: x.txt", {(1, 2): None, (2, 1): None}),
    ],
)
def test_konect_and_snap_say_what_they_hold(graph_of, top, expected):
    rest = "-1 1234567890 " if top.startswith("%") else ""
    assert edges_of(graph_of(f"{top}\n1 2 {rest}\n")) == expected


def test_ldbc_nodes_without_edges_come_from_the_node_file(graph_of, tmp_path):
    saved(tmp_path, "1\n2\n9\n", "g.v")
    assert graph_of("1 2 0.5\n", "g.e", weight_column=2).labels.tolist() == [1, 2, 9]
    with pytest.raises(ww.InputError, match=r"g\.v: nodes must list every node, but lacks 3"):
        graph_of("1 3\n", "g.e")


@pytest.mark.parametrize("edges", [NAMED, NUMBERED, {(2**64 - 1, 1): 1.0}])
def test_parquet(tmp_path, edges):
    kind = pa.uint64() if len(edges) == 1 else None
    sources, targets = (pa.array(ends, kind) for ends in zip(*edges, strict=True))
    columns = {"Weight": list(edges.values()), "dst": targets, "src": sources.dictionary_encode()}
    parquet.write_table(pa.table(columns), tmp_path / "g.parquet", row_group_size=3)
    assert edges_of(ww.read_graph(tmp_path / "g.parquet")) == edges


@pytest.mark.parametrize(("ids", "message"), [([1, None], "row 2.*empty"), ([1.0, 2.5], "double")])
def test_parquet_ids_are_neither_null_nor_floating(tmp_path, ids, message):
    parquet.write_table(pa.table({"a": [1, 2], "b": ids}), tmp_path / "g.parquet")
    with pytest.raises(ww.InputError, match=message):
        ww.read_graph(tmp_path / "g.parquet")


@pytest.mark.parametrize(
    ("name", "comments", "data", "sizes"),
    [
        ("wiki-Vote.txt", "#", False, (7115, 103_689)),
        ("foodweb-baydry.konect", "%", [("weight", float)], (128, 2137)),
    ],
)
def test_public_edge_lists_read_as_in_networkx(public_data, name, comments, data, sizes):
    path = public_data / "graphs" / name
    graph = ww.read_graph(path)
    oracle = nx.read_edgelist(path, comments, create_using=nx.DiGraph, nodetype=int, data=data)
    assert (graph.n_nodes, graph.n_edges) == sizes
    assert edges_of(graph) == {(a, b): weight for a, b, weight in oracle.edges(data="weight")}


def test_threads_read_side_by_side_and_get_the_same_graph(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2000)
    edges = np.random.default_rng(0).integers(1000, size=(3000, 2)).tolist()
    path = saved(tmp_path, "".join(f"{a} {b}\n" + "# odd\n" * (a == 7) for a, b in edges))

    def edges_read(n_threads):
        with ww.threads(n_threads):
            return edges_of(ww.read_graph(path))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(edges_read, range(1, 9))) == [dict.fromkeys(map(tuple, edges))] * 8


@pytest.mark.parametrize(
    "text",
    [
        '{"source": 1, "target": 2}\n{"source": 2, "target": 3}\n',
        '[\n {"source": 1, "target": 2}\n]',
        "[[1, 2], [2, 3]]",
        "digraph G {\n a -> b;\n}\n",
        "DL\nN=4\nFORMAT = EDGELIST1\nDATA:\n1 2\n",
        "dl nr=2, nc=2\ndata:\n0 1\n1 0\n",
        "DL n = 2 format=nodelist1\ndata:\n1 2\n",
        "DL N 4\n1 2\n",
        "dl format edgelist1 n 4\ndata:\n1 2\n",
        "/* Created by igraph */\ngraph {\n 0 -- 1;\n}\n",
        "nodedef>name VARCHAR,label VARCHAR\na,b\nedgedef>node1,node2\na,a\n",
    ],
)
def test_other_graph_formats_are_not_read_as_tables(graph_of, text):
    with pytest.raises(ww.InputError, match=r"looks like .*from_networkx"):
        graph_of(text)
