"""GraphML, GEXF, GML and Pajek as other tools write them."""

import networkx as nx
import pytest

import warpwood as ww
from tests.graphs.files.contents import edges_of
from tests.io.saving import saved

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

GRAPHML = """<?xml version="1.0"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="d0" for="edge" attr.name="length" attr.type="string"/>
<key id="d1" for="all" attr.name="open" attr.type="boolean"/>
<key id="d2" for="node" attr.name="name" attr.type="string"/>
<graph edgedefault="directed">
<edge source="n0" target="n1"><data key="d0">10.5</data><data key="d1"> true </data></edge>
<node id="n2"><data key="d2">Cy</data></node>
<node id="n0"><data key="d2">A &amp; B</data></node>
<node id="n1"><data key="d2">Zoë</data></node>
<edge source="n1" target="n2" directed="false"><data key="d0">
  3e-05 </data></edge>
</graph></graphml>"""

GEXF = """<gexf xmlns="{}" xmlns:viz="http://www.gexf.net/1.3/viz">
<graph defaultedgetype="directed">
<attributes class="node"><attribute id="0" title="name" type="string"/></attributes>
<attributes class="edge"><attribute id="0" title="km" type="float"><default>4</default></attribute>
</attributes><nodes>
<node id="0" label="Ann"><attvalues><attvalue for="0" value="A"/></attvalues><viz:size value="1"/>
</node><node id="1" label="Bo"><attvalues><attvalue for="0" value="B"/></attvalues></node></nodes>
<edges><edge source="0" target="1" weight="2.5"/>
<edge source="1" target="0"><attvalues><attvalue for="0" value="7"/></attvalues></edge>
</edges></graph></gexf>"""


def test_graphml_with_numbers_as_text_and_mixed_directions(tmp_path):
    path = saved(tmp_path, GRAPHML)
    graph = ww.read_graph(path, weight_column="length", label_attribute="name")
    assert list(graph) == ["Cy", "A & B", "Zoë"]
    assert edges_of(graph) == {("A & B", "Zoë"): 10.5, ("Zoë", "Cy"): 3e-5, ("Cy", "Zoë"): 3e-5}
    plain = ww.read_graph(path, weight_column="length", directed=False)
    assert (list(plain), plain.weights.tolist()) == (["n2", "n0", "n1"], [3e-5, 10.5, 3e-5, 10.5])


@pytest.mark.parametrize("space", ["http://www.gexf.net/1.3", "http://gexf.net/1.2draft", ""])
def test_gexf_in_any_namespace(tmp_path, space):
    path = saved(tmp_path, GEXF.format(space))
    assert edges_of(ww.read_graph(path)) == {("0", "1"): 2.5, ("1", "0"): 1}
    assert list(ww.read_graph(path, label_attribute="label")) == ["Ann", "Bo"]
    by_km = ww.read_graph(path, label_attribute="name", weight_column="km")
    assert edges_of(by_km) == {("A", "B"): 4, ("B", "A"): 7}


def test_a_weight_that_changes_over_time_is_refused(tmp_path):
    twice = '<attvalue for="0" value="7" end="1"/><attvalue for="0" value="8" start="1"/>'
    path = saved(tmp_path, GEXF.format("").replace('<attvalue for="0" value="7"/>', twice))
    with pytest.raises(ww.InputError, match=r"edge \('1', '0'\) has 'km' '7, 8'"):
        ww.read_graph(path, weight_column="km")


@pytest.mark.parametrize("format", ["gml", "graphml", "pajek"])
@pytest.mark.parametrize("directed", [False, True])
def test_what_igraph_writes(tmp_path, format, directed):
    weights, names = [3e-05, 1e20, -2.5, 7], ["O'Brien", "a & b", "x ] # y", "007"]
    made = pytest.importorskip("igraph").Graph([(0, 1), (1, 2), (2, 2), (2, 3)], directed=directed)
    made.es["weight"], made.vs["name"], made.vs["id"] = weights, names, names
    if format != "pajek":
        del made.vs["id"]
    made.write(str(tmp_path / "g"), format)
    graph = ww.read_graph(tmp_path / "g", label_attribute="label" if format == "pajek" else "name")
    assert (list(graph), graph.directed) == (names, directed)
    assert graph.to_arrow()["weight"].to_pylist() == weights


@pytest.mark.parametrize("write", [nx.write_graphml, nx.write_gexf, nx.write_gml])
def test_labels_must_name_each_node_once(tmp_path, write):
    G = nx.path_graph(3)
    nx.set_node_attributes(G, {0: "a", 1: "b", 2: "a"}, "name")
    write(G, tmp_path / "g")
    with pytest.raises(ww.InputError, match="label_attribute 'name' lists 'a' more than once"):
        ww.read_graph(tmp_path / "g", label_attribute="name")
    with pytest.raises(ww.InputError, match=r"has no 'title'; .*'name'"):
        ww.read_graph(tmp_path / "g", label_attribute="title")


def test_a_pajek_project_whose_vertices_share_a_label(tmp_path):
    network = '*Network firms\n*Vertices 3\n1 "Lee" 0.1 0.2\n2 "Park"\n3 "Lee"\n*Edges\n1 2 c Red\n'
    path = saved(tmp_path, f"{network}2 3 2\n\n*Partition size\n*Vertices 3\n1\n2\n1\n", "g.paj")
    graph = ww.read_graph(path)
    assert list(graph.to_networkx().edges(data="weight")) == [("1", "2", 1), ("2", "3", 2)]


def test_gephis_weight_is_known_by_its_id(tmp_path):
    text = GEXF.format("http://gexf.net/1.3").replace('"0" title="km"', '"weight" title="Weight"')
    text = text.replace('for="0" value="7"', 'for="weight" value="7"')
    assert edges_of(ww.read_graph(saved(tmp_path, text))) == {("0", "1"): 2.5, ("1", "0"): 7}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.net", "*Vertices 2\n*Links\n1 2\n", r"the section '\*Links'"),
        (
            "g.net",
            '*Vertices 2\n*Arcs :1 "likes"\n1 2\n*Arcs :2 "hates"\n1 2\n',
            "'likes', 'hates'",
        ),
        ("g.tgf", "1 a\n2 b\n#\n1 2\n", "looks like TGF"),
        ("g.lgl", "# a\nb 5\nc 7\n# b\nc 1\n", "looks like LGL"),
    ],
)
def test_files_that_would_give_another_graph_are_refused(tmp_path, name, text, message):
    with pytest.raises(ww.InputError, match=message):
        ww.read_graph(saved(tmp_path, text, name))


def test_a_nested_graph_with_another_direction_is_refused(tmp_path):
    text = """<graphml><graph edgedefault="directed"><node id="g"><graph edgedefault="{}">
    <node id="a"/><node id="b"/><edge source="a" target="b"/></graph></node>
    <edge source="g" target="a"/></graph></graphml>"""
    alike = ww.read_graph(saved(tmp_path, text.format("directed")))
    assert set(alike.to_networkx().edges) == {("a", "b"), ("g", "a")}
    path = saved(tmp_path, text.format("undirected"))
    with pytest.raises(ww.InputError, match="nested graph has another edgedefault"):
        ww.read_graph(path)
    assert ww.read_graph(path, directed=False).n_edges == 2
