"""Awkward graphs, and parity for functions whose floats may differ from NetworkX's by rounding."""

import inspect
import re

import networkx as nx
import numpy as np
import pytest

from tests.integrations.networkx.parity import CLASSES, exactly, random_graph
from warpwood.integrations.networkx.interface import backend

NUMBER_TYPES = [int, float, np.int64, np.float64]


def connected(kind, seed=0, number_type=float, name=str, n_nodes=14):
    """Strongly connected, with self-loops, repeats, and weights that tie. Floats are not whole."""
    G, rng = random_graph(kind, seed, n_nodes, 2 * n_nodes, name), np.random.default_rng(seed)
    nx.add_cycle(G, map(name, range(n_nodes)))
    for *_, attributes in G.edges(data=True):
        weight = rng.integers(1, 4)
        attributes["weight"] = number_type(
            weight * 0.3 if issubclass(number_type, float) else weight
        )
    return G


def awkward(kind):
    """Null, single, edgeless and disconnected graphs, a tree, and two kinds of view."""
    whole = connected(kind, 1, int)
    return [
        kind(),
        nx.empty_graph(1, kind),
        kind([(0, 0)]),
        nx.empty_graph(3, kind),
        kind([(1, 0)]),
        kind([(3, 2), (0, 1), (1, 2)]),
        random_graph(kind, 0, 12, 14, name=lambda number: (number, "x")),
        whole.subgraph(list(whole)[2:]),
        nx.restricted_view(whole, list(whole)[:1], []),
    ]


every_class = pytest.mark.parametrize("kind", CLASSES)
simple_classes = pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
every_number_type = pytest.mark.parametrize("number_type", NUMBER_TYPES)


def networkx_function(name):
    return getattr(nx, name, None) or getattr(nx.community, name)


def takes(name, parameter):
    return parameter in inspect.signature(networkx_function(name)).parameters


def assert_close(name, *args, **kwargs):
    """The same exception, or the same order and types, and floats within 1e-9."""
    assert backend.can_run(name, args, kwargs) is True
    try:
        expected = networkx_function(name)(*args, **kwargs, backend="networkx")
    except (nx.NetworkXException, ArithmeticError, AttributeError, TypeError, ValueError) as error:
        with pytest.raises(type(error), match=f"^{re.escape(str(error))}$"):
            getattr(backend, name)(*args, **kwargs)
    else:
        assert_near(getattr(backend, name)(*args, **kwargs), expected, (name, args, kwargs))


def assert_near(found, expected, call):
    assert type(found) is type(expected), call
    if isinstance(expected, dict):
        assert exactly(list(found)) == exactly(list(expected)), call
        found, expected = tuple(found.values()), tuple(expected.values())
    if isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_near(*pair, call)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-12, nan_ok=True), call
    else:
        assert exactly(found) == exactly(expected), call


def assert_declined(name, *args, **kwargs):
    if backend.can_run(name, args, kwargs) is True:
        with pytest.raises(NotImplementedError):
            getattr(backend, name)(*args, **kwargs)


def left_to_networkx(name, *args, **kwargs):
    return isinstance(backend.should_run(name, args, kwargs), str)
