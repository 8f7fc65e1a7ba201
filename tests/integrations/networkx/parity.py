"""Call one function in NetworkX and in the backend, and compare everything a caller can see."""

from collections.abc import Iterator
from importlib.metadata import entry_points
from unittest import mock

import networkx as nx
import numpy as np
import pytest

from warpwood.integrations.networkx.interface import backend

CLASSES = [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]

needs_entry_point = pytest.mark.skipif(
    not entry_points(group="networkx.backends", name="warpwood"),
    reason="warpwood is not installed, so NetworkX cannot find the backend",
)


def random_graph(kind, seed, n_nodes=30, n_edges=45, name=int):
    """Shuffled nodes, with self-loops, repeats, isolated nodes and some weights, zero included."""
    rng = np.random.default_rng(seed)
    G = kind()
    G.add_nodes_from(map(name, rng.permutation(n_nodes).tolist()))
    for u, v in rng.integers(0, n_nodes, (n_edges, 2)).tolist():
        attributes = {"weight": int(rng.integers(0, 9)) / 3} if rng.random() < 0.7 else {}
        G.add_edge(name(u), name(v), **attributes)
    return G


def exactly(value):
    """A form of `value` whose equality takes in order, types and every bit."""
    if isinstance(value, nx.Graph):
        return type(value), exactly(value._adj), exactly(value._pred)
    if isinstance(value, dict):
        return type(value), [exactly(item) for item in value.items()]
    if isinstance(value, Iterator):
        return Iterator, [exactly(item) for item in value]
    if isinstance(value, list | tuple):
        return type(value), [exactly(item) for item in value]
    if isinstance(value, set):
        return set, [exactly(item) for item in value]
    return type(value), repr(value)


def outcome(function, *args, **kwargs):
    """The result, or the exception and whether the call or the iteration raised it."""
    stage = "call"
    try:
        result = function(*args, **kwargs)
        stage = "iteration"
        return exactly(result)
    except (nx.NetworkXException, KeyError, TypeError, ValueError, ZeroDivisionError) as error:
        return stage, type(error), str(error)


def by_priority(name, *args, **kwargs):
    """Our answer as the user of a priority gets it, however little work the call is."""
    function = getattr(backend, name)
    assert function.can_run(args, kwargs) is True
    with mock.patch.object(function, "_why_slower", return_value=None):
        assert function.should_run(args, kwargs) is True
    return function(*args, **kwargs)


def assert_same_bits(name, *args, **kwargs):
    expected = outcome(getattr(nx, name), *args, **kwargs, backend="networkx")
    assert outcome(by_priority, name, *args, **kwargs) == expected, (name, args[1:], kwargs)


def assert_same(name, *args, **kwargs):
    assert backend.can_run(name, args, kwargs) is True
    expected = outcome(getattr(nx, name), *args, **kwargs, backend="networkx")
    assert outcome(getattr(backend, name), *args, **kwargs) == expected, (name, args[1:], kwargs)


def assert_same_pagerank(G, **options):
    assert backend.can_run("pagerank", (G,), options) is True
    expected = nx.pagerank(G, **options, backend="networkx")
    scores = backend.pagerank(G, **options)
    assert list(scores) == list(expected)
    assert all(type(score) is float for score in scores.values())
    assert sum(abs(scores[node] - expected[node]) for node in G) < 1e-10
