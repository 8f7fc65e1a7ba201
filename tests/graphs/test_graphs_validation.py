"""Whatever arrays come in, the answer is NetworkX's or the error is an InputError."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import warpwood as ww
from tests.graphs.samples import expected_search

seeded = settings(
    derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]


def _mapped(array, folder):
    path = folder / f"{len(list(folder.iterdir()))}.npy"
    np.save(path, array)
    return np.load(path, mmap_mode="r" if array.size else None)


def _unaligned(array, _):
    return np.frombuffer(bytearray(b"x" + array.tobytes()), array.dtype, array.size, offset=1)


FORMS = {
    "plain": lambda array, _: array,
    "read-only": lambda array, _: np.broadcast_to(array, array.shape),
    "strided": lambda array, _: np.repeat(array, 3)[::3],
    "reversed": lambda array, _: array[::-1].copy()[::-1],
    "byte-swapped": lambda array, _: array.astype(array.dtype.newbyteorder()),
    "masked nowhere": lambda array, _: np.ma.array(array, mask=False),
    "unaligned": _unaligned,
    "memory-mapped": _mapped,
}
forms = st.sampled_from(sorted(FORMS))
small_ids = st.integers(0, 11)
edge_lists = st.lists(st.tuples(small_ids, small_ids, st.sampled_from([0, 0.5, 3])), max_size=40)


def scribble_on(*given_arrays):
    for array in given_arrays:
        if array.flags.writeable:
            array[...] = 100


def assert_answers(graph, G, engine):
    assert graph.labels.tolist() == list(G)
    if len(G):
        source = next(iter(G))
        search = ww.bfs(graph, source, parents=True, engine=engine)
        assert (search.distances.tolist(), search.parents.tolist()) == expected_search(G, [source])
        step = np.full(len(G), 1 / len(G)) @ nx.google_matrix(G)
        assert np.abs(ww.pagerank(graph, iterations=1, engine=engine).scores - step).sum() < 1e-14


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("warpwood.graphs.paths.bfs._cuda.PLANNER_BLOCK", 32)
    monkeypatch.setattr("warpwood.graphs.primitives.spmv._cuda.PULL_BLOCK", 32)


@seeded
@given(edges=edge_lists, dtype=st.sampled_from(INTEGERS), form=forms, directed=st.booleans())
def test_edges_in_any_form(engine, tmp_path, edges, dtype, form, directed):
    columns = np.array(edges).reshape(-1, 3).T
    parts = [
        FORMS[form](column.astype(kind), tmp_path)
        for column, kind in zip(columns, (dtype, dtype, "f4"), strict=True)
    ]
    graph = ww.Graph.from_edges(*parts, directed=directed)
    scribble_on(*parts)
    G = nx.MultiDiGraph() if directed else nx.MultiGraph()
    G.add_nodes_from(sorted({node for edge in edges for node in edge[:2]}))
    G.add_weighted_edges_from(edges)
    assert_answers(graph, G, engine)


@seeded
@given(
    rows=st.lists(st.lists(st.integers(0, 3), max_size=5), min_size=4, max_size=6),
    damage=st.tuples(st.booleans(), st.integers(0, 30), st.sampled_from([-1, 0, 2, 7, 2**32])),
    form=forms,
)
def test_csr_in_any_form_and_with_any_damage(engine, tmp_path, rows, damage, form):
    indptr = np.cumsum([0, *map(len, rows)])
    indices = np.array([target for row in rows for target in row], dtype=np.int64)
    in_indptr, place, value = damage
    (indptr if in_indptr else indices)[place : place + 1] = value
    sound = indptr[0] == 0 and indptr[-1] == len(indices) and (np.diff(indptr) >= 0).all()
    parts = [FORMS[form](part.copy(), tmp_path) for part in (indptr, indices)]
    if not (sound and all(0 <= target < len(rows) for target in indices)):
        with pytest.raises(ww.InputError, match=r"indptr|indices"):
            ww.Graph.from_csr(*parts)
        return
    graph = ww.Graph.from_csr(*parts)
    scribble_on(*parts)
    neighbours = dict(enumerate(row.tolist() for row in np.split(indices, indptr[1:-1])))
    assert_answers(graph, nx.DiGraph(neighbours), engine)


@seeded
@given(
    values=st.lists(st.sampled_from([0, 1, 5e-324, 1e308, -1, np.nan, np.inf]), max_size=3),
    name=st.sampled_from(["personalization", "dangling", "nstart"]),
    form=forms,
)
def test_distributions_in_any_form(tmp_path, values, name, form):
    G, vector = nx.DiGraph([(0, 1)]), np.array(values, dtype=float)
    given_vector = FORMS[form](vector.copy(), tmp_path)
    if len(values) != 2 or not (np.isfinite(vector) & (vector >= 0)).all() or not vector.any():
        with pytest.raises(ww.InputError, match=name):
            ww.pagerank(G, **{name: given_vector})
        return
    scores = ww.pagerank(G, tol=1e-12, **{name: given_vector}).scores
    by_label = dict(enumerate(vector / vector.max()))
    expected = nx.pagerank(G, tol=1e-13, max_iter=1000, **{name: by_label})
    assert np.abs(scores - [expected[0], expected[1]]).sum() < 1e-10
    assert_array_equal(given_vector, vector)


@pytest.mark.parametrize("form", FORMS)
def test_labels_in_any_form(tmp_path, form):
    nodes = FORMS[form](np.array([7, 3, 5]), tmp_path)
    graph = ww.Graph.from_edges([3], [5], nodes=nodes)
    assert graph.positions(nodes).tolist() == [0, 1, 2]
    assert ww.bfs(graph, sources=nodes[:2]).to_dict() == {7: 0, 3: 0, 5: 1}
    scribble_on(nodes)
    assert graph.labels.tolist() == [7, 3, 5]


@pytest.mark.parametrize(
    "bad",
    [np.ma.array([0, 1], mask=[0, 1]), np.zeros((2, 1), int), np.array(0), np.array([1j, 1]), 3],
    ids=["masked", "2-D", "0-D", "complex", "a number"],
)
@pytest.mark.parametrize(
    "call",
    [
        lambda bad: ww.Graph.from_edges(bad, [0, 1]),
        lambda bad: ww.Graph.from_edges([0, 1], [0, 1], bad),
        lambda bad: ww.Graph.from_edges([0], [1], nodes=bad),
        lambda bad: ww.Graph.from_csr(bad, [0]),
        lambda bad: ww.Graph.from_csr([0, 1, 2], bad),
        lambda bad: ww.bfs(nx.path_graph(2), sources=bad),
        lambda bad: ww.pagerank(nx.path_graph(2), nstart=bad),
    ],
)
def test_arrays_that_mean_nothing(call, bad):
    with pytest.raises(ww.InputError):
        call(bad)
