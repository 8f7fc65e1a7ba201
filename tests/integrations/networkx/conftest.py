import networkx as nx
import pytest


@pytest.fixture
def priority(monkeypatch):
    """Give the backend priority, in a process that has loaded the compiled code."""
    if "warpwood" not in nx.config.backends:
        pytest.skip("warpwood is not installed, so NetworkX cannot find the backend")
    pytest.importorskip("numba")
    monkeypatch.delenv("WARPWOOD_ENGINE", raising=False)
    with nx.config.backend_priority(algos=["warpwood"]):
        nx.betweenness_centrality(nx.path_graph(400))
        yield


@pytest.fixture
def backend_engine(engine, monkeypatch):
    """The backend has no engine argument, so each engine is chosen through the environment."""
    monkeypatch.setenv("WARPWOOD_ENGINE", engine)
    return engine
