"""Unchanged programs on libraries that call NetworkX, each in a fresh process.

The time runs from just after the imports to the last answer. It takes in building the graph, the
backend's own imports, its conversions, and loading compiled code from Numba's cache. Every digit
and every order in the answers must be NetworkX's.
"""

from contextlib import ExitStack, closing
from importlib.util import find_spec

import pytest

from benchmarks.scripts.process import Script
from tests.integrations.networkx.parity import needs_entry_point

# Each program's library, its title and its target.
PROGRAMS = {
    "osmnx_routes": ("osmnx", "OSMnx: 1,500 routes and 25 alternatives", 8),
    "momepy_streets": ("momepy", "momepy: global and local betweenness, and closeness", 4),
    "cdlib_communities": ("cdlib", "cdlib: greedy modularity, distances and Girvan-Newman", 8),
    "pgmpy_queries": ("pgmpy", "pgmpy: d-connection queries", 0.95),
}

pytestmark = needs_entry_point


@pytest.fixture(scope="module")
def start(size, tmp_path_factory):
    with ExitStack() as running:

        def start(name, by):
            running.close()
            script = Script(name, by, size(1, tiny=0.3), tmp_path_factory.mktemp(name))
            return running.enter_context(closing(script))

        yield start


@pytest.fixture(scope="module")
def first_answers():
    return {}


@pytest.mark.parametrize("by", ["warpwood", "NetworkX"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_program(measure, start, first_answers, name, by):
    library, title, target = PROGRAMS[name]
    if find_spec(library) is None:
        pytest.skip(f"{library} is not installed")

    def check(script):
        printed = script.answers()
        assert printed == first_answers.setdefault(name, printed)

    if by == "warpwood":
        check(start(name, by).run())  # which compiles whatever Numba's cache lacks
    measure(
        title,
        by,
        Script.run,
        setup=lambda: start(name, by),
        check=check,
        against="warpwood",
        slow=True,
        target=target if by == "NetworkX" else None,
    )
