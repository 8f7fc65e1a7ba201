import networkx as nx
import numpy as np
import pytest

import warpwood as ww
from tests.graphs.files.contents import edges_of
from tests.io.saving import decoding, saved
from warpwood.io.lines import blocks

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

EDGES = [
    ("source", "target", {}),
    ("target", "Zoë", {"weight": 3, "cost": 7}),
    ("Zoë", "007", {"note": "it's \"{'weight': 9}\"; a|b", "weight": np.float64(1e-7)}),
    ("007", "source", {"old": {"weight": 9}, "tags": ["weight", (1, 2)], "kind": "weight"}),
    ("007", "Zoë", {"made": object(), "weight": 1.234, "cost": 0}),
]


@pytest.mark.parametrize("block_bytes", [2**22, 17])
@pytest.mark.parametrize("delimiter", " \t,;|")
@pytest.mark.parametrize(("name", "encoding"), [("a.txt", "utf-8"), ("a.gz", "cp1252")])
def test_weights_are_those_that_networkx_wrote(
    tmp_path, monkeypatch, block_bytes, delimiter, name, encoding
):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    G, path = nx.DiGraph(EDGES), tmp_path / name
    nx.write_edgelist(G, path, delimiter=delimiter, encoding=encoding)
    for column, attribute in [(None, "weight"), (2, "weight"), ("cost", "cost")]:
        expected = {(u, v): w for u, v, w in G.edges(data=attribute, default=1)}
        with decoding(encoding):
            assert edges_of(ww.read_graph(path, weight_column=column)) == expected
    assert ww.read_graph(path, weighted=False, encoding=encoding).weights is None


def test_without_the_attribute_the_graph_is_unweighted(tmp_path):
    path = saved(tmp_path, "# made today\n1 2 {}\n1 2 {'a': 1}\n2 3 {}\n", "a.txt")
    graph = ww.read_graph(path)
    assert (graph.labels.tolist(), graph.n_edges, graph.weights) == ([1, 2, 3], 2, None)
    with pytest.raises(ww.InputError, match="no edge has the attribute 'cost'"):
        ww.read_graph(path, weight_column="cost")


@pytest.mark.parametrize(
    "row",
    [
        "2 3 {'weight': 'very heavy'}",
        "2 3 {'weight': None}",
        "2 3 {'weight': (1, 2)}",
        "2 3 {'weight': 1",
        "New York 3 {}",
        "2 3",
    ],
)
def test_a_bad_row_is_named(tmp_path, row):
    path = saved(tmp_path, f"1 2 {{}}\n3 4 {{}}\n{row}\n4 5 {{}}\n", "a.txt")
    with pytest.raises(ww.InputError, match="line 3"):
        ww.read_graph(path)
