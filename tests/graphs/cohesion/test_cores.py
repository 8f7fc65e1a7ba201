import networkx as nx
import numpy as np
import pytest

import warpwood as ww
from warpwood.graphs import csr
from warpwood.graphs.cohesion.cores import _cuda


@pytest.fixture(autouse=True)
def few_idle_steps(monkeypatch):
    monkeypatch.setattr(_cuda, "STEPS_PER_LOOK", 3)
    monkeypatch.setattr(_cuda, "BLOCK", 64)


def expected_cores(G):
    G = G.copy()
    G.remove_edges_from(list(nx.selfloop_edges(G)))
    return nx.core_number(G)


@pytest.mark.sanitize
def test_cores_are_networkxs(G, engine):
    cores = ww.core_number(G, engine=engine)
    assert cores.to_dict() == expected_cores(G)
    assert (cores.scores.dtype, cores.engine) == (np.int64, engine)


def test_wide_offsets(cp, monkeypatch):
    monkeypatch.setattr(csr, "MAX_NARROW_EDGES", 0)
    G = nx.karate_club_graph()
    cores = ww.core_number(ww.Graph.from_networkx(G).to_device())
    assert isinstance(cores.scores, cp.ndarray)
    assert cores.to_dict() == expected_cores(G)


def test_one_block_peels_a_path_with_few_launches(cp, launched, monkeypatch):
    monkeypatch.setattr(_cuda, "NARROW_ROUNDS_PER_STEP", 20)
    assert ww.core_number(ww.generators.grid(1, 100), engine="cuda").scores.tolist() == [1] * 100
    assert launched()["cores_step"] == 6


@pytest.mark.parametrize(
    ("engine", "n_nodes"), [("numpy", 20_000), ("numba", 1_000_000)], indirect=["engine"]
)
def test_a_long_path(engine, n_nodes):
    assert (ww.core_number(ww.generators.grid(1, n_nodes), engine=engine).scores == 1).all()


@pytest.mark.launches_nothing
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_no_nodes(engine, kind):
    assert ww.core_number(kind(), engine=engine).to_dict() == {}
