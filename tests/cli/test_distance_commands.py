import json

import networkx as nx
import pytest

from tests.cli.running import run
from tests.io.saving import saved


@pytest.fixture
def roads(tmp_path):
    return saved(tmp_path, "source,target,weight\na,b,1\na,b,7\nb,c,2.5\na,c,4\nc,d,1\nd,a,9\n")


def summary(capsys, *arguments):
    status, out, err = run(capsys, *arguments, "--json")
    assert status == 0, err
    assert "warning" not in err
    return json.loads(out)


def test_a_route_takes_the_shortest_of_repeated_edges(capsys, roads):
    status, out, _ = run(capsys, "paths", roads, "--source", "a", "--target", "c")
    assert status == 0
    assert "Reached 3 of 4 nodes within 3.5" in out
    assert "Path of 2 edges and length 3.5" in out
    assert out.split()[-6:] == ["a", "0", "b", "1", "c", "3.5"]
    hops = summary(capsys, "paths", roads, "--source", "a", "--target", "c", "--unweighted")
    assert (hops["path"], hops["distance"]) == (["a", "c"], 1)


def test_a_cutoff_limits_the_nearest_the_output_and_the_route(capsys, roads, tmp_path):
    search = ["paths", roads, "--source", "d", "--reverse", "--cutoff", 4]
    found = summary(capsys, *search, "--top", 2, "-o", tmp_path / "near.csv")
    assert found["nearest"] == [{"node": "d", "distance": 0}, {"node": "c", "distance": 1}]
    assert (tmp_path / "near.csv").read_text().split() == [
        "node,distance",
        '"b",3.5',
        '"c",1',
        '"d",0',
    ]
    assert "No path to a was found" in run(capsys, *search, "--target", "a")[1]
    assert summary(capsys, *search, "--target", "a")["path"] is None


@pytest.mark.parametrize(
    ("flags", "oracle"),
    [
        ("closeness --weighted", lambda G: nx.closeness_centrality(G, distance="weight")),
        ("harmonic", nx.harmonic_centrality),
        ("eccentricity --weighted", lambda G: nx.eccentricity(G, weight="weight")),
        ("betweenness --endpoints", lambda G: nx.betweenness_centrality(G, endpoints=True)),
        ("betweenness -k 2 --seed 5", lambda G: nx.betweenness_centrality(G, k=2, seed=5)),
        (
            "edge-betweenness --weighted",
            lambda G: nx.edge_betweenness_centrality(G, weight="weight"),
        ),
    ],
)
def test_measures_match_networkx(capsys, roads, flags, oracle):
    G = nx.DiGraph()
    G.add_weighted_edges_from(zip("abacd", "bccda", [1, 2.5, 4, 1, 9], strict=True))
    top = summary(capsys, "centrality", roads, "--measure", *flags.split())["top"]
    found = {row.get("node") or (row["source"], row["target"]): row["score"] for row in top}
    assert found == pytest.approx(oracle(G))


def test_a_sample_is_for_betweenness_alone(capsys, roads):
    status, _, err = run(capsys, "centrality", roads, "--measure", "closeness", "-k", 2)
    assert (status, err.strip()) == (2, "error: --measure closeness takes no --k")
