import math

import pytest

from warpwood.integrations.networkx import ordered_search


@pytest.fixture
def backend_engine(engine, monkeypatch):
    """The backend has no engine argument, so each engine is chosen through the environment."""
    monkeypatch.setenv("WARPWOOD_ENGINE", engine)
    return engine


@pytest.fixture(params=[math.inf, 2 * ordered_search.LEVEL_COST + 200, -math.inf])
def route(request, monkeypatch):
    """Ordered searches step all the way, hand over to SciPy midway, or go to it at once."""
    monkeypatch.setattr(ordered_search, "SCIPY_CALL_COST", request.param)
    monkeypatch.setattr(ordered_search, "BLOCK_ENTRIES", 5)
