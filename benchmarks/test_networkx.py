"""The NetworkX backend against plain NetworkX: the same call, on the same NetworkX graph."""

from collections.abc import Iterator

import networkx as nx
import pytest

import warpwood as ww
from tests.integrations.networkx.parity import needs_entry_point

# For each function: whether it takes a source, and the targets of a first call and of later ones.
WORK = {
    "pagerank": (False, 3, 50),
    "single_source_shortest_path_length": (True, 1, 15),
    "bfs_edges": (True, None, None),
    "descendants": (True, None, None),
    "connected_components": (False, None, None),
}

pytestmark = [needs_entry_point, pytest.mark.filterwarnings("ignore:Note. conversions to backend")]


@pytest.fixture(scope="module")
def G(size):
    scale = size(16, tiny=7)
    graph = nx.empty_graph(1 << scale)
    sources, targets = ww.generators.rmat_edges(scale)
    graph.add_edges_from(zip(sources.tolist(), targets.tolist(), strict=True))
    return graph


@pytest.fixture(scope="module")
def answers():
    return {}


def finished(result):
    return list(result) if isinstance(result, Iterator) else result


def assert_same(found, expected):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        assert sum(abs(found[node] - expected[node]) for node in expected) < 1e-10
    else:
        assert found == expected


@pytest.mark.parametrize("by", ["warpwood", "NetworkX"])
@pytest.mark.parametrize("call", ["first call", "later calls"])
@pytest.mark.parametrize("name", WORK)
def test_backend(measure, G, answers, name, call, by):
    """A first call converts the graph; later ones find the conversion in NetworkX's cache."""
    takes_source, first_target, later_target = WORK[name]
    arguments = (G, max(G, key=G.degree)) if takes_source else (G,)
    contender = by.lower()

    def run(_=None, backend=contender):
        return finished(getattr(nx, name)(*arguments, backend=backend))

    if name not in answers:
        answers[name] = run(backend="networkx")
    expected = answers[name]
    run(backend="warpwood")
    first = call == "first call"
    measure(
        f"NetworkX backend: {name}, {call}, R-MAT 16",
        by,
        run,
        setup=G.__networkx_cache__.clear if first else None,
        check=lambda found: assert_same(found, expected),
        against="warpwood",
        slow=(by, name) == ("NetworkX", "pagerank"),
        target=None if by == "warpwood" else first_target if first else later_target,
    )
