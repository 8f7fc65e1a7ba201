import json

import networkx as nx
import numpy as np
import pytest

import warpwood as ww
from tests.cli.running import run
from tests.io.saving import saved

UNREACHED = 2**63 - 1  # in LDBC's expected outputs


@pytest.fixture
def roads(tmp_path):
    text = "Roads\nFrom;To;Note;Weight\n7;007;x;1,5\n007;b;;1\n7;c;;2\n7;c;;2\nd;7;;1\n"
    return saved(tmp_path, text)


@pytest.fixture
def values(capsys, tmp_path):
    """Run a command, and return {node: value} from the CSV that it writes."""

    def values(*arguments):
        status, _, err = run(capsys, *arguments, "--output", tmp_path / "out.csv")
        assert status == 0, err
        return by_node((tmp_path / "out.csv").read_text().replace(",", " ").splitlines()[1:])

    return values


def by_node(lines):
    return {int(node): json.loads(value) for node, value in map(str.split, lines)}


def test_bfs_tells_what_it_read_and_found(capsys, roads):
    status, out, err = run(capsys, "bfs", roads, "--source=7", "--target=b", "--engine=numpy")
    assert (status, out.splitlines()) == (
        0,
        [
            "Reached 4 of 5 nodes in 2 steps, on the numpy engine",
            *("level  nodes", "    0      1", "    1      2", "    2      1"),
            "Path of 2 edges: 7 -> 007 -> b",
        ],
    )
    assert err.splitlines() == [
        f"Read {roads}: 5 nodes, 4 edges, directed",
        "  text delimited by semicolons",
        "  skipped 1 title row from line 1: 'Roads'",
        "  header on line 2: 'From', 'To', 'Note', 'Weight'",
        "  source column 'From', target column 'To', no weights",
        "  ignored column 'Note', column 'Weight'",
        "  1 repeated edge merged",
    ]


@pytest.mark.parametrize(
    ("flags", "levels", "path"),
    [
        ([], [1, 2, 1], None),
        (["--undirected"], [1, 3, 1], ["7", "d"]),
        (["--reverse"], [1, 1], ["7", "d"]),
        (["--depth-limit", 1], [1, 2], None),
        (["--source", "d"], [2, 2, 1], ["d"]),
        (["--source-column", "to", "--target-column", 0], [1, 1], ["7", "d"]),
    ],
)
def test_bfs_flags(capsys, roads, flags, levels, path):
    _, out, _ = run(capsys, "bfs", roads, "--source", "7", "--target", "d", "--json", *flags)
    assert (json.loads(out)["levels"], json.loads(out)["path"]) == (levels, path)


def test_bfs_writes_parents_on_request_and_shortens_a_long_list(capsys, tmp_path):
    chain = saved(tmp_path, "".join(f"{node} {node + 1}\n" for node in range(60)))
    _, out, _ = run(capsys, "bfs", chain, "--source", 0, "--parents", "-o", tmp_path / "o.csv")
    assert out.endswith("and 11 nodes in 11 deeper levels\n")
    assert (tmp_path / "o.csv").read_text().startswith("node,distance,parent\n0,0,\n1,1,0\n")


def test_nodes_of_a_saved_graph_are_typed_as_they_print(capsys, tmp_path):
    ww.Graph.from_networkx(nx.grid_2d_graph(2, 2)).save(tmp_path / "grid")
    _, out, _ = run(capsys, "bfs", tmp_path / "grid", "--source", "(0, 0)", "--target", "(0, 1)")
    assert out.endswith("Path of 1 edge: (0, 0) -> (0, 1)\n")


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ([], {}),
        (["--unweighted"], {"weight": None}),
        (["--alpha", 0.5], {"alpha": 0.5}),
        (["--personalize", "007", "--personalize", "d"], {"personalization": {"007": 1, "d": 1}}),
    ],
)
def test_pagerank_flags(capsys, roads, flags, arguments):
    oracle = nx.DiGraph()
    oracle.add_weighted_edges_from(
        [("7", "007", 1.5), ("007", "b", 1), ("7", "c", 4), ("d", "7", 1)]
    )
    expected = nx.pagerank(oracle, tol=1e-14, max_iter=1000, **arguments)
    _, out, _ = run(capsys, "pagerank", roads, "--json", "--tol", 1e-12, *flags)
    scores = {entry["node"]: entry["score"] for entry in json.loads(out)["top"]}
    assert scores == pytest.approx(expected, abs=1e-10)
    assert list(scores.values()) == sorted(scores.values(), reverse=True)


def test_a_doubt_is_refused_and_a_flag_settles_it(capsys, tmp_path):
    tags = saved(tmp_path, "a,b\n#c,a\n")
    status, _, message = run(capsys, "pagerank", tags)
    assert (status, "line 2" in message, "--comments" in message) == (2, True, True)
    assert "3 nodes, 2 edges" in run(capsys, "pagerank", tags, "--comments", "")[2]


@pytest.mark.parametrize(("direction", "source"), [("directed", 1), ("undirected", 2)])
def test_ldbc_examples_reproduce_their_expected_outputs(
    values, public_data, engine, direction, source
):
    stem = public_data / f"graphs/ldbc/example-{direction}"
    graph = (stem.with_suffix(".e"), f"--{direction}", "--engine", engine)
    distances, scores = (
        by_node(stem.with_name(f"{stem.name}-{kind}").read_text().splitlines())
        for kind in ("BFS", "PR")
    )
    reached = {node: distance for node, distance in distances.items() if distance != UNREACHED}
    assert values("bfs", *graph, "--source", source) == reached
    assert values("pagerank", *graph, "--iterations", 2) == pytest.approx(scores, rel=1e-4)


@pytest.fixture(scope="module")
def wiki_vote(public_data):
    path = public_data / "graphs/wiki-Vote.txt"
    oracle = nx.read_edgelist(path, create_using=nx.DiGraph, nodetype=int)
    scores = nx.pagerank(oracle, tol=1e-14, max_iter=1000)
    return path, nx.single_source_shortest_path_length(oracle, 30), scores


def test_wiki_vote_agrees_with_networkx(values, wiki_vote, engine):
    path, distances, scores = wiki_vote
    assert values("bfs", path, "--source", 30, "--engine", engine) == distances
    found = values("pagerank", path, "--engine", engine)
    assert found.keys() == scores.keys()
    assert np.abs([found[node] - scores[node] for node in scores]).sum() < 1e-5


def test_negative_weights_stop_only_weighted_pagerank(capsys, public_data):
    path = public_data / "graphs/bips98_606.mtx"
    status, _, err = run(capsys, "pagerank", path)
    assert (status, "--unweighted" in err) == (2, True)
    assert run(capsys, "pagerank", path, "--unweighted")[0] == 0
    assert run(capsys, "bfs", path, "--source", 0)[0] == 0


@pytest.mark.parametrize("command", ["pagerank", "bfs --source 1", "histogram --gradient 0"])
def test_the_output_never_replaces_the_input(capsys, tmp_path, monkeypatch, command):
    path = saved(tmp_path, "1,2\n2,3\n", "edges.csv")
    monkeypatch.chdir(tmp_path)
    status, _, err = run(capsys, *command.split(), path, "--output", "edges.csv")
    assert (status, path.read_text()) == (2, "1,2\n2,3\n")
    assert "is the input file" in err


def test_an_output_name_may_start_with_a_tilde(capsys, roads, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run(capsys, "pagerank", roads, "--output", "~ranks.csv")[0] == 0
    assert (tmp_path / "~ranks.csv").read_text().startswith("node,score")


def test_two_kinds_of_node_and_counted_rows(capsys, tmp_path):
    path = saved(tmp_path, "card,shop\n7,7\n7,7\n7,8\n")
    flags = ["--bipartite", "--repeats", "count", "--json"]
    top = json.loads(run(capsys, "centrality", path, *flags, "--measure", "degree")[1])["top"][0]
    assert top == {"node": ["card", 7], "score": 3}
    assert json.loads(run(capsys, "bfs", path, *flags, "--source", "card=7")[1])["levels"] == [1, 2]
    status, _, err = run(capsys, "bfs", path, *flags, "--source", "7")
    assert status == 2
    assert "KIND=ID, such as 'card=7'" in " ".join(err.split())


def test_names_from_an_attribute(capsys, tmp_path):
    path = saved(tmp_path, 'graph [ node [ id 0 name "Ann" ] edge [ source 0 target 0 ] ]', "g.gml")
    assert "Ann" in run(capsys, "pagerank", path, "--label-attribute", "name")[1]
