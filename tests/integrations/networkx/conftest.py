import pytest


@pytest.fixture
def backend_engine(engine, monkeypatch):
    """The backend has no engine argument, so each engine is chosen through the environment."""
    monkeypatch.setenv("WARPWOOD_ENGINE", engine)
    return engine
