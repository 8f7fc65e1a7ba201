import json

import networkx as nx
import pytest

from tests.cli.running import run

G = nx.les_miserables_graph()


@pytest.fixture
def novel(tmp_path):
    nx.to_pandas_edgelist(G).to_csv(tmp_path / "novel.csv", index=False)
    return tmp_path / "novel.csv", "--undirected"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["degree"], lambda: dict(G.degree)),
        (["degree", "--weighted", "--direction", "in"], lambda: dict(G.degree(weight="weight"))),
        (["pagerank", "--alpha", 0.5], lambda: nx.pagerank(G, 0.5, tol=1e-12)),
        (["pagerank", "--unweighted"], lambda: nx.pagerank(G, weight=None, tol=1e-12)),
        (["eigenvector"], lambda: nx.eigenvector_centrality_numpy(G)),
        (["katz", "--alpha", 0.05], lambda: nx.katz_centrality_numpy(G, 0.05)),
        (["hubs"], lambda: nx.hits(G)[0]),
        (["authorities"], lambda: nx.hits(G)[1]),
    ],
)
def test_each_measure_matches_networkx(capsys, novel, flags, expected):
    status, out, err = run(capsys, "centrality", *novel, "--json", "--top", 99, "--measure", *flags)
    assert status == 0, err
    found = {entry["node"]: entry["score"] for entry in json.loads(out)["top"]}
    assert found == pytest.approx(expected(), abs=1e-5)


def test_hubs_and_authorities_are_told_apart(capsys, tmp_path):
    (tmp_path / "links.txt").write_text("1 2\n1 3\n4 3\n")
    for measure, best in (("hubs", "1"), ("authorities", "3"), ("hits", "3")):
        _, out, _ = run(capsys, "centrality", tmp_path / "links.txt", "--measure", measure)
        assert out.splitlines()[1].split()[:2] == ["1", best]


def test_the_full_ranking_is_written(capsys, novel, tmp_path):
    run(capsys, "centrality", *novel, "--measure", "degree", "-o", tmp_path / "out.csv")
    header, *rows = (tmp_path / "out.csv").read_text().splitlines()
    assert (header, len(rows)) == ("node,score", len(G))
    assert '"Valjean",36' in rows


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["fame"], "--measure must be one of degree, pagerank"),
        (["degree", "--alpha", 1], "--measure degree takes no --alpha"),
        (["katz"], "diverges at alpha=0.1"),
    ],
)
def test_refusals(capsys, novel, flags, message):
    status, out, err = run(capsys, "centrality", *novel, "--measure", *flags)
    assert (status, out) == (2, "")
    assert message in err
