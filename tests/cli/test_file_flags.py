"""The flags and arguments by which the commands read their files."""

import gzip
import io
import json

import pytest

from tests.cli.running import run
from tests.forests.handmade import forest_of, leaf, split
from tests.io.saving import saved


def as_json(capsys, *arguments):
    status, out, err = run(capsys, *arguments, "--json")
    assert status == 0, err
    return json.loads(out)


def test_several_files_a_folder_a_glob_and_standard_input(capsys, monkeypatch, tmp_path):
    model, folder = tmp_path / "model", tmp_path / "parts"
    forest_of(split(1, 2, leaf(), leaf()), feature_names=("from", "to")).save(model)
    folder.mkdir()
    paths = [saved(folder, f"from,to\n{n},{n + 1}\n", f"{n}.csv") for n in (1, 2)]
    commands = {
        ("pagerank",): "n_edges",
        ("branches", model): "n_rows",
        ("histogram", "--gradient", "to"): "n_rows",
    }
    for command, count in commands.items():
        piped = io.BytesIO(gzip.compress(paths[1].read_bytes()))
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(piped))
        for given in (paths, [folder], [folder / "*.csv"], [paths[0], "-"]):
            assert as_json(capsys, *command, *given)[count] == 2
        status, _, err = run(capsys, *command, folder, "-o", paths[1])
        assert (status, "would be overwritten" in err) == (2, True)
    drift = as_json(capsys, "branches", model, paths[0], "--reference", folder)["drift"]
    assert drift["reference_rows"] == 2


def test_a_doubt_names_the_flag_that_settles_it(capsys, tmp_path):
    path = saved(tmp_path, "0.0 1.0 0.5\n1.0 2.0 1.5\n2.0 0.0 0\n")
    status, _, err = run(capsys, "pagerank", path)
    assert (status, err.count("error: ")) == (2, 1)
    assert "--format adjacency" in err
    assert as_json(capsys, "pagerank", path, "--format", "adjacency")["n_edges"] == 6
    assert as_json(capsys, "pagerank", path, "--weight-column", 2)["n_edges"] == 3


@pytest.mark.parametrize("flag", ["--format", "--repeats"])
def test_a_wrong_choice_lists_the_right_ones(capsys, tmp_path, flag):
    status, _, err = run(capsys, "pagerank", saved(tmp_path, "1 2\n"), flag, "x")
    assert (status, f"{flag[2:]} must be " in err) == (2, True)


def test_the_flag_overrides_a_commands_rule_for_repeats(capsys, tmp_path):
    path = saved(tmp_path, "from,to,weight\n1,2,3\n1,2,2\n")
    degrees = as_json(capsys, "centrality", path, "--measure", "degree", "--weighted")
    assert degrees["top"][0]["score"] == 5
    route = ("paths", path, "--source", 1, "--target", 2)
    assert as_json(capsys, *route)["distance"] == 2
    assert as_json(capsys, *route, "--repeats", "max")["distance"] == 3
