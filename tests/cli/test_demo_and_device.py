import json
import os
from dataclasses import replace

import networkx as nx
import pytest

from tests.integrations.networkx.parity import needs_entry_point
from warpwood import device
from warpwood.cli import demo_steps
from warpwood.cli.app import main
from warpwood.graphs.paths.bfs import OPERATION
from warpwood.operations import OPERATIONS, checking


@pytest.fixture(autouse=True)
def small_demo(monkeypatch):
    monkeypatch.setattr(demo_steps, "RMAT_SCALE", 7)
    monkeypatch.setattr(demo_steps, "SCRIPT_NODES", 30)
    monkeypatch.setattr(demo_steps, "N_ROWS", 600)
    monkeypatch.setattr(demo_steps, "N_PAYMENTS", 400)
    monkeypatch.setattr(checking, "LARGE_SCALE", 4)


def test_the_demo_checks_every_step(engine, capsys):
    assert main(["demo", "--engine", engine, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["engine"] == engine
    assert all(step["correct"] for step in report["steps"])
    raced = {step["operation"]: step["networkx_seconds"] is not None for step in report["steps"]}
    assert raced.pop("Graph features") is False
    assert raced.pop("A NetworkX script", True)
    assert raced == {"BFS": True, "PageRank": True, "Histograms": False, "Branch counts": False}


def test_the_demo_s_ranks_agree_where_the_steps_are_extrapolated(monkeypatch):
    monkeypatch.setattr(demo_steps, "RMAT_SCALE", 11)
    assert [step.correct for step in demo_steps._graph_steps("numpy")] == [True, True]


@needs_entry_point
def test_the_demo_s_script_runs_on_the_backend_and_leaves_no_setting(monkeypatch):
    monkeypatch.delenv("WARPWOOD_ENGINE", raising=False)
    score = "warpwood.integrations.networkx.algorithms.arguments.Weighted.score"
    monkeypatch.setattr("warpwood.integrations.networkx.algorithms.arguments.FEW_PAIRS", 0)
    monkeypatch.setattr(score, lambda *_: 1.0)
    priority = list(nx.config.backend_priority.algos)
    assert not demo_steps._script_step("numpy").correct
    assert "WARPWOOD_ENGINE" not in os.environ
    assert nx.config.backend_priority.algos == priority


def spoil_distances(monkeypatch, engine):
    module = OPERATION.module(engine)
    honest = module.distances

    def spoilt(*arguments):
        reached = honest(*arguments)
        return replace(reached, values=reached.values.clip(max=1))

    monkeypatch.setattr(module, "distances", spoilt)


@needs_entry_point
def test_the_demo_fails_on_a_wrong_answer(monkeypatch, capsys):
    spoil_distances(monkeypatch, "numpy")
    assert main(["demo", "--engine", "numpy"]) == 1
    printed = capsys.readouterr().out
    assert (printed.count("DIFFERS FROM NetworkX"), printed.count("agrees with")) == (1, 5)
    assert [line.split(":")[0] for line in printed.splitlines()[1::5]] == [
        "Graph features", "BFS", "PageRank", "A NetworkX script", "Histograms", "Branch counts",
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
    monkeypatch.setattr(
        checking, "OPERATIONS", {name: OPERATIONS[name] for name in ("bfs", "pagerank")}
    )
    assert main(["device", "--check", "--engine", "numba"]) == 1
    *_, search, ranks = capsys.readouterr().out.splitlines()
    assert search.split() == ["bfs", "DIFFERS"]
    assert "FAILS: ZeroDivisionError" in ranks
