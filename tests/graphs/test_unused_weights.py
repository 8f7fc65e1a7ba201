"""Edges are not counted where the lengths were meant, but stand under another name."""

import pickle

import networkx as nx
import pytest

import warpwood as ww
from tests.cli.running import run
from tests.io.saving import saved

pytestmark = pytest.mark.filterwarnings("ignore:.*ignored:UserWarning")

ROADS = [(0, 1, {"length": 5}), (1, 2, {"length": 7}), (0, 1, {"length": 3}), (2, 0, {"length": 1})]
ASKED = [
    *(ww.pagerank, ww.hits, ww.katz_centrality, ww.eigenvector_centrality, ww.clustering),
    *(ww.closeness_centrality, ww.betweenness_centrality, ww.diameter, ww.distance_matrix),
    ww.leiden,
]


@pytest.fixture(
    params=["NetworkX", "multigraph", "csv", "edge list", "graphml", "saved", "derived"]
)
def roads(request, tmp_path):
    G, path = nx.Graph(ROADS), tmp_path / "g"
    if request.param in ("NetworkX", "multigraph"):
        return G if request.param == "NetworkX" else nx.MultiGraph(ROADS)
    if request.param == "derived":
        return pickle.loads(pickle.dumps(ww.Graph.from_networkx(nx.DiGraph(G)).reverse().ego(0)))
    {
        "csv": lambda: nx.to_pandas_edgelist(G).to_csv(path),
        "edge list": lambda: nx.write_edgelist(G, path),
        "graphml": lambda: nx.write_graphml(G, path),
        "saved": lambda: ww.Graph.from_networkx(G).save(path),
    }[request.param]()
    return ww.read_graph(path, directed=False)


def test_asking_for_weights_names_what_there_is(roads):
    for function in ASKED:
        with pytest.raises(ww.InputError, match=r"no weights.*'length'"):
            function(roads, weighted=True)


def test_distances_by_weight_are_refused_by_default_and_rankings_are_not(roads):
    for call in (
        lambda: ww.shortest_paths(roads, next(iter(roads))),
        lambda: ww.distance_matrix(roads),
    ):
        with pytest.raises(ww.InputError, match=r"no weights.*'length'"):
            call()
    assert ww.distance_matrix(roads, weighted=False, engine="numpy").max() == 1
    assert ww.pagerank(roads, engine="numpy").scores.sum() == pytest.approx(1)


def test_a_graph_that_was_built_without_weights_on_purpose():
    frame = nx.to_pandas_edgelist(nx.Graph(ROADS))
    for graph in (
        ww.Graph.from_frame(frame, "source", "target"),
        ww.Graph.from_networkx(nx.Graph(ROADS), weight=None),
    ):
        assert ww.shortest_paths(graph, 0, engine="numpy")[1] == 1
        with pytest.raises(ww.InputError, match="'length'"):
            graph.degrees(weighted=True)
        with pytest.raises(ww.InputError, match="'length'"):
            ww.closeness_centrality(graph, weighted=True)


def test_the_commands(capsys, tmp_path):
    path = saved(tmp_path, "from,to,length\na,b,5\nb,a,3\n")
    for command in (["centrality", "--weighted"], ["paths", "--source", "a"]):
        status, _, err = run(capsys, *command, path)
        assert (status, "came with 'length'" in err) == (2, True)
    for command in (["centrality"], ["paths", "--source", "a", "--unweighted"]):
        assert run(capsys, *command, path)[0] == 0
