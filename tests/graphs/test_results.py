"""Results index by label, convert, and show themselves."""

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import warpwood as ww

G = nx.les_miserables_graph()


@pytest.fixture(scope="module")
def degrees():
    return ww.Graph.from_networkx(G).degrees()


def test_scores_index_by_label(degrees):
    assert dict(degrees) == dict(degrees.items()) == dict(G.degree)
    assert (type(degrees["Valjean"]), len(degrees)) == (int, 77)
    assert ("Hugo" in degrees, "Javert" in degrees) == (False, True)
    with pytest.raises(ww.InputError, match=r"^label: 'Hugo' is not a node"):
        degrees["Hugo"]
    assert isinstance(ww.pagerank(G, personalization=degrees), ww.NodeScores)


def test_scores_convert(degrees):
    expected = [degree for _, degree in G.degree]
    assert np.asarray(degrees).tolist() == expected
    assert degrees.labels.tolist() == list(G)
    assert pa.table(degrees).to_pydict() == {"node": list(G), "score": expected}
    assert (
        pytest.importorskip("polars").from_arrow(degrees.to_arrow())["score"].to_list() == expected
    )


def test_scores_join_to_a_frame(degrees):
    people = pd.DataFrame({"name": ["Javert", "Hugo", "Myriel"]})
    expected = [G.degree["Javert"], -1, G.degree["Myriel"]]
    assert people.join(degrees.to_pandas(), on="name")["score"].fillna(-1).tolist() == expected
    assert people["name"].map(degrees.to_pandas()).fillna(-1).tolist() == expected


def test_pandas_aligns_a_result_by_label_as_it_does_a_dict():
    graph = ww.Graph.from_edges([1, 1, 2], [2, 3, 3])
    for result in (graph.degrees(), ww.bfs(graph, 2), ww.connected_components(graph)):
        people, plain = pd.DataFrame({"id": [3, 1, 2]}, index=[3, 1, 2]), result.to_dict()
        pd.testing.assert_series_equal(pd.Series(result), pd.Series(plain))
        pd.testing.assert_series_equal(people.id.map(result), people.id.map(plain))
        pd.testing.assert_frame_equal(people.assign(x=result), people.assign(x=plain))
    loads = ww.edge_betweenness_centrality(graph, engine="numpy")
    pd.testing.assert_series_equal(pd.Series(loads), pd.Series(loads.to_dict()))


def test_a_tuple_stays_one_label_in_pandas():
    series = ww.pagerank(nx.grid_2d_graph(2, 2)).to_pandas()
    assert (series.index.nlevels, series.index[1]) == (1, (0, 1))


@pytest.mark.parametrize("k", [0, 1, 30, 77, 100])
def test_top_breaks_ties_by_position(degrees, k):
    assert degrees.top(k) == sorted(G.degree, key=lambda pair: -pair[1])[:k]


def test_reprs_show_labels_as_text(degrees):
    lines = repr(degrees).splitlines()
    assert (lines[2].split(), lines[-1]) == (["Valjean", "36"], "and 67 more")
    hostile = ww.bfs(ww.Graph.from_edges(["<b>\x1b[2J"], ["z"]), "<b>\x1b[2J")
    assert "<td>&lt;b&gt;\\x1b[2J</td><td>0</td>" in hostile._repr_html_()
    assert "\x1b" not in repr(hostile)
    assert repr(ww.pagerank(nx.Graph())).startswith("PageRankResult: 0 nodes")


def test_a_search_lists_what_it_reached():
    search = ww.bfs(nx.path_graph("abc", nx.DiGraph), "b")
    assert dict(search) == search.to_pandas().to_dict() == {"b": 0, "c": 1}
    assert (len(search), np.asarray(search).tolist()) == (2, [-1, 0, 1])
    with pytest.raises(KeyError, match="'a' was not reached"):
        search["a"]


def test_results_on_the_gpu_answer_the_same(cp):
    host = ww.Graph.from_networkx(G)
    found, expected = (
        ww.bfs(graph, "Cosette", depth_limit=1) for graph in (host.to_device(), host)
    )
    assert (dict(found), len(found)) == (dict(expected), len(expected))
    assert np.asarray(found).tolist() == expected.distances.tolist()
    assert found._repr_html_().split("</p>")[1] == expected._repr_html_().split("</p>")[1]
