import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import warpwood as ww
from tests.graphs.samples import to_networkx
from warpwood.graphs.generators import barabasi_albert, grid, rmat, rmat_edges


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (4, 7)])
def test_grid_equals_networkx(shape):
    expected = nx.to_numpy_array(nx.grid_2d_graph(*shape))
    assert_array_equal(grid(*shape).to_scipy().toarray(), expected)


@pytest.mark.parametrize(("n_nodes", "m"), [(2, 1), (12, 10), (3000, 3)])
def test_barabasi_albert_has_networkx_size(n_nodes, m):
    G = to_networkx(barabasi_albert(n_nodes, m))
    assert G.number_of_edges() == nx.barabasi_albert_graph(n_nodes, m).number_of_edges()
    assert nx.is_connected(G)
    assert nx.number_of_selfloops(G) == 0


def test_barabasi_albert_follows_the_degree_law():
    shares = np.bincount(np.diff(barabasi_albert(50_000, 3).indptr)) / 50_000
    for degree in (3, 4, 5, 10):
        law = 2 * 3 * 4 / (degree * (degree + 1) * (degree + 2))
        assert shares[degree] == pytest.approx(law, rel=0.1)


def test_rmat_draws_graph500_quadrants():
    sources, targets = rmat_edges(1, 100_000)
    shares = np.sort(np.bincount(2 * sources + targets)) / len(sources)
    assert shares == pytest.approx([0.05, 0.19, 0.19, 0.57], abs=0.005)


@pytest.mark.parametrize(
    "make", [lambda seed: rmat(16, seed=seed), lambda seed: barabasi_albert(99, seed=seed)]
)
def test_the_seed_alone_settles_the_graph(make):
    with ww.threads(1):
        first = make(1)
    with ww.threads(3):
        assert_array_equal(make(1).indices, first.indices)
    assert not np.array_equal(make(2).indptr, first.indptr)


@pytest.mark.parametrize(
    "make", [lambda: rmat(31), lambda: grid(-1, 2), lambda: barabasi_albert(3, 3)]
)
def test_bad_sizes(make):
    with pytest.raises(ww.InputError, match="must be an integer"):
        make()
