"""The same cliques and cycles as NetworkX, in any order, and as lazily."""

from itertools import islice

import networkx as nx
import pytest

from tests.integrations.networkx.parity import CLASSES, random_graph
from warpwood.integrations.networkx.algorithms import cliques_and_cycles
from warpwood.integrations.networkx.interface import backend


@pytest.fixture(autouse=True)
def small_buffer(monkeypatch):
    monkeypatch.setattr(cliques_and_cycles, "BUFFER", 20)


def test_cliques():
    wide = nx.complete_graph(140)  # whose sets take three words
    wide.remove_edges_from([(0, 70), (70, 139), (3, 4), (100, 130)])
    graphs = [random_graph(nx.MultiGraph, n, n_edges=n, name=str) for n in (0, 45, 200, 500)]
    for G in (*graphs, wide, nx.Graph(), nx.star_graph(5)):
        expected = nx.find_cliques(G, backend="networkx")
        assert sorted(map(sorted, backend.find_cliques(G))) == sorted(map(sorted, expected))


def canonical(cycle, directed):
    ways = [cycle] if directed else [cycle, cycle[::-1]]
    return min(way[at:] + way[:at] for way in ways for at in range(len(way)))


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("bound", [0, 1, 2, 3, 4, 5, 6, 7, 10**12])
def test_cycles(kind, bound):
    for G in (random_graph(kind, 0, 20, 32), random_graph(kind, 1, 6, 22), kind()):
        found, expected = (
            sorted(canonical(cycle, G.is_directed()) for cycle in cycles)
            for cycles in (
                backend.simple_cycles(G, bound),
                nx.simple_cycles(G, bound, backend="networkx"),
            )
        )
        assert found == expected


def test_the_first_few_of_astronomically_many_and_none_among_as_many_paths():
    assert len(list(islice(backend.find_cliques(nx.turan_graph(120, 40)), 5))) == 5
    assert len(list(islice(backend.simple_cycles(nx.complete_graph(40), 30), 5))) == 5
    forwards = nx.DiGraph(list(nx.complete_graph(70).edges))
    assert list(backend.simple_cycles(forwards, 60)) == []


def test_by_priority_they_wait_for_leave_to_differ():
    G = nx.path_graph(5)
    assert "EXACT" in backend.should_run("find_cliques", (G,), {})
    assert "EXACT" in backend.should_run("simple_cycles", (G, 4), {})


def test_an_old_generator_leaves_nothing_for_later_calls():
    G = nx.Graph([(0, 0), (1, 2), (2, 3), (3, 1), (4, 5), (5, 6), (0, 7)])
    cycles = backend.simple_cycles(G, 3)
    next(cycles)
    with pytest.raises(TypeError):
        G.add_edges_from([(4, 0), (4, 7), (5, 7), (6, 7), (5, 0), (6, 0), None])
    backend.triangles(G)
    list(cycles)
    assert sorted(map(sorted, backend.find_cliques(G))) == sorted(map(sorted, nx.find_cliques(G)))
