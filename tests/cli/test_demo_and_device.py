import json
from itertools import islice

import pytest

from warpwood import device
from warpwood.cli import demo_steps, self_check
from warpwood.cli.app import main
from warpwood.graphs.paths.bfs import OPERATION
from warpwood.operations import OPERATIONS


@pytest.fixture(autouse=True)
def small_demo(monkeypatch):
    monkeypatch.setattr(demo_steps, "RMAT_SCALE", 7)
    monkeypatch.setattr(demo_steps, "N_ROWS", 600)
    monkeypatch.setattr(self_check, "SCALE", 4)


def test_the_demo_checks_all_four_operations(engine, capsys):
    assert main(["demo", "--engine", engine, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["engine"] == engine
    assert [step["correct"] for step in report["steps"]] == [True] * 4
    assert [step["networkx_seconds"] is not None for step in report["steps"]] == [1, 1, 0, 0]


def spoil_distances(monkeypatch, engine):
    module = OPERATION.module(engine)
    honest = module.distances
    monkeypatch.setattr(module, "distances", lambda *arguments: honest(*arguments).clip(max=1))


def test_the_demo_fails_on_a_wrong_answer(monkeypatch, capsys):
    spoil_distances(monkeypatch, "numpy")
    assert main(["demo", "--engine", "numpy"]) == 1
    printed = capsys.readouterr().out
    assert (printed.count("DIFFERS FROM NetworkX"), printed.count("agrees with")) == (1, 3)
    assert [line.split(":")[0] for line in printed.splitlines()[1::5]] == [
        "BFS", "PageRank", "Histograms", "Branch counts",
    ]  # fmt: skip


def test_device_says_what_runs(capsys):
    assert main(["device"]) == 0
    info, printed = device.info(), capsys.readouterr().out
    assert (info.name or info.reason) in printed
    assert ", ".join(info.engines) in printed


def test_check_compares_every_operation(engine, capsys):
    assert main(["device", "--check", "--engine", engine, "--json"]) == 0
    checks = json.loads(capsys.readouterr().out)["checks"]
    assert {"bfs", "pagerank", "histograms", "branch_counts"} < checks.keys()
    assert all(verdicts == {engine: "agrees"} for verdicts in checks.values())


def test_check_names_what_is_wrong_and_goes_on(monkeypatch, capsys):
    pytest.importorskip("numba")
    spoil_distances(monkeypatch, "numba")
    monkeypatch.setattr("warpwood.graphs.centrality.pagerank._numba.iterate", lambda _: 1 / 0)
    monkeypatch.setattr(self_check, "OPERATIONS", dict(islice(OPERATIONS.items(), 2)))
    assert main(["device", "--check", "--engine", "numba"]) == 1
    *_, search, ranks = capsys.readouterr().out.splitlines()
    assert search.split() == ["bfs", "DIFFERS"]
    assert "FAILS: ZeroDivisionError" in ranks
