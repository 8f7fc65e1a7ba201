import gzip

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import warpwood as ww
from tests.graphs.files.contents import edges_of
from tests.io.saving import saved

BANNER = "%%MatrixMarket matrix coordinate real general\n"


@pytest.mark.parametrize("layout", [scipy.sparse.coo_array, np.asarray])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("directed", [None, True])
def test_what_scipy_writes_comes_back(tmp_path, layout, symmetry, directed):
    random = np.random.default_rng(0)
    dense = random.normal(size=(9, 9)) * (random.random((9, 9)) < 0.3)
    dense[-1] = dense[:, -1] = 0  # a node with no edges
    dense = {"general": dense, "symmetric": dense + dense.T}.get(symmetry, dense - dense.T)
    scipy.io.mmwrite(tmp_path / "m.mtx", layout(dense), symmetry=symmetry, precision=17)
    graph = ww.read_graph(tmp_path / "m.mtx", directed=directed)
    np.testing.assert_array_equal(graph.to_scipy().toarray(), dense)
    assert graph.labels.tolist() == list(range(9))
    assert graph.directed == (directed or symmetry != "symmetric")


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: "\ufeff\n" + text.upper().replace(" ", " \t ").rstrip(),
        lambda text: text.replace(".", ",") + "\n% the end\n",
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_a_matrix_as_people_save_it(tmp_path, change):
    pytest.importorskip("chardet")
    path = saved(tmp_path, change(BANNER + "% note\n\n3 3 3\n1 2 0.5\n3 3 0\n1 2 1\n"), "no-suffix")
    assert edges_of(ww.read_graph(path)) == {(0, 1): 1.5, (2, 2): 0}


def test_undirected_keeps_a_symmetric_matrix_and_folds_any_other(tmp_path):
    for back, weight in ((2, 2), (3, 5)):
        path = saved(tmp_path, f"{BANNER}2 2 2\n1 2 2\n2 1 {back}\n")
        assert edges_of(ww.read_graph(path, directed=False)) == {(0, 1): weight, (1, 0): weight}


def test_a_matrix_without_entries_has_its_nodes(tmp_path):
    graph = ww.read_graph(saved(tmp_path, BANNER + "3 3 0\n"))
    assert (graph.n_nodes, graph.n_edges) == (3, 0)


def test_complex_entries_are_edges_only(tmp_path):
    path = saved(tmp_path, BANNER.replace("real", "complex") + "2 2 1\n1 2 0.5 1\n")
    with pytest.raises(ww.InputError, match=r"complex.*--unweighted"):
        ww.read_graph(path)
    assert edges_of(ww.read_graph(path, weighted=False)) == {(0, 1): None}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BANNER + "2 3 1\n1 2 1\n", "line 2: a graph's matrix must be square"),
        (BANNER + "2 2\n", "line 2 must give the number of rows, columns and entries"),
        (BANNER + "2 2 2\n1 2 1\n", "announces 2 entries, but the file holds 1"),
        (BANNER + "2 2 1\n1 2 1\n2 1 1\n", "line 4 is past the 1 entries"),
        (BANNER + "2 2 2\n1 2 1\n0 1 1\n", "line 4: 0 is not an index from 1 to 2"),
        (BANNER + "2 2 1\n1 3 1\n", "line 3: 3 is not an index"),
        (BANNER + "2 2 1\n1.5 2 1\n", "line 3: 1.5 is not an index"),
        (BANNER + "2 2 1\n1 2\n", "have 2 numbers each, but its header calls for 3"),
        (BANNER + f"{2**31} {2**31} 0\n", "a graph holds under"),
        (BANNER + f"2 2 {10**15}\n", "MB of memory"),
        (BANNER.replace("real", "quaternion"), "banner has 'quaternion'"),
        ("2 2 1\n1 2 1\n", "must start with a %%MatrixMarket banner"),
    ],
)
def test_a_broken_matrix_is_refused(tmp_path, text, message):
    with pytest.raises(ww.InputError, match=message):
        ww.read_graph(saved(tmp_path, text, "m.mtx"))


@pytest.mark.parametrize(
    ("name", "summary"),
    [("chesapeake.mtx", (39, 170, False, False)), ("bips98_606.mtx", (7135, 34738, True, True))],
)
def test_public_matrices_read_as_in_scipy(public_data, name, summary):
    path = public_data / "graphs" / name
    graph = ww.read_graph(path)
    assert (graph.n_nodes, graph.n_edges, graph.directed, graph.weights is not None) == summary
    assert (graph.to_scipy() != scipy.sparse.csr_array(scipy.io.mmread(path))).nnz == 0


@pytest.mark.parametrize("options", [{}, {"skip_rows": 1, "weight_column": 2}])
def test_the_public_smat_file(public_data, options):
    path = public_data / "graphs/minnesota.smat"
    expected = {(a, b): w for a, b, w in np.loadtxt(path, dtype=int, skiprows=1).tolist()}
    graph = ww.read_graph(path, **options)
    assert (graph.n_nodes, edges_of(graph)) == (2642, expected)
