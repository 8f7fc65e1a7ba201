import json

import pytest

from tests.cli.running import run


@pytest.fixture
def edges(tmp_path):
    """Two triangles, joined by one heavy edge, and a pair apart."""
    path = tmp_path / "edges.csv"
    rows = ["a,b,1", "b,c,1", "c,a,1", "c,x,50", "x,y,1", "y,z,1", "z,x,1", "p,q,1"]
    path.write_text("\n".join(["source,target,weight", *rows]))
    return path


def test_components_prints_sizes_and_writes_groups(capsys, edges, tmp_path):
    written = tmp_path / "groups.csv"
    status, out, _ = run(
        capsys, "components", edges, "--top", 1, "--engine", "numpy", "-o", written
    )
    assert (status, out.splitlines()) == (
        0,
        [
            "8 nodes in 2 groups, on numpy",
            "group  size  members",
            "    0     6  a, b, c, x, y, ...",
            "and 1 more, with 2 nodes",
        ],
    )
    assert written.read_text().splitlines()[:5] == [
        "node,group",
        '"a",0',
        '"b",0',
        '"c",0',
        '"p",1',
    ]


def test_strong_components(capsys, edges):
    answer = json.loads(run(capsys, "components", edges, "--strong", "--json")[1])
    assert [group["size"] for group in answer["top"]] == [3, 3, 1, 1]


@pytest.mark.parametrize("method", ["leiden", "louvain"])
def test_communities_use_weights_unless_told_not_to(capsys, edges, method):
    def groups(*flags):
        _, out, _ = run(capsys, "communities", edges, "--method", method, "--json", *flags)
        return ["".join(group["first_members"]) for group in json.loads(out)["top"]]

    assert groups("--undirected", "--unweighted") == ["abc", "xyz", "pq"]
    assert "cx" in groups("--undirected")
    assert len(groups("--resolution", 1000)) == 8


@pytest.mark.parametrize("flags", [("--method", "best"), ("--resolution", "0"), ("--seed", "-1")])
def test_a_bad_flag_is_refused_before_the_file_is_read(capsys, flags):
    status, _, err = run(capsys, "communities", "missing.csv", *flags)
    assert status == 2
    assert flags[0] in err


@pytest.mark.parametrize(("measure", "score"), [("core", 2), ("triangles", 1), ("clustering", 0.5)])
def test_centrality_has_the_measures_of_cohesion(capsys, edges, measure, score):
    answer = json.loads(run(capsys, "centrality", edges, "--measure", measure, "--json")[1])
    assert answer["top"][0] == {"node": "a", "score": score}
