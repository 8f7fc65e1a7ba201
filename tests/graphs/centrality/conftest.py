import pytest


@pytest.fixture
def small_tasks(engine, monkeypatch):
    """Thresholds that cut small graphs into many tasks, pieces and blocks."""
    if engine == "numba":
        monkeypatch.setattr("warpwood.graphs.primitives.spmv._numba.EDGES_PER_CHUNK", 100)
    if engine == "cuda":
        sizes = {"EDGES_PER_PIECE": 40, "EDGES_PER_LANE": 1, "HOT_DEGREE": 4}
        for name, value in (sizes | {"BLOCK": 64, "PULL_BLOCK": 64}).items():
            monkeypatch.setattr(f"warpwood.graphs.primitives.spmv._cuda.{name}", value)
        monkeypatch.setattr("warpwood.graphs.centrality.pagerank._cuda.BLOCK", 64)
