import pickle
import threading
import tracemalloc
import uuid
from decimal import Decimal
from fractions import Fraction

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import warpwood as ww
from tests.graphs.samples import SHAPES, weighted
from warpwood import Graph
from warpwood.io import columns
from warpwood.runtime import cpu


def edges_of(graph):
    matrix, labels = graph.to_scipy().tocoo(), graph.labels.tolist()
    entries = zip(matrix.row, matrix.col, matrix.data, strict=True)
    return {(labels[row], labels[column]): weight for row, column, weight in entries}


def random_edges(n_ids=40, n_edges=600):
    random = np.random.default_rng(0)
    return *random.integers(n_ids, size=(2, n_edges)) * 3 - 20, random.random(n_edges)


def assert_like_networkx(graph, sources, targets, weights, directed):
    G = nx.MultiDiGraph() if directed else nx.MultiGraph()
    G.add_weighted_edges_from(zip(sources, targets, weights, strict=True))
    simple = nx.DiGraph(G) if directed else nx.Graph(G)
    if graph.weights is None:
        expected = nx.to_numpy_array(simple, sorted(G), weight=None)
    else:
        expected = nx.to_numpy_array(G, sorted(G))
    assert graph.labels.tolist() == sorted(G)
    assert (graph.n_edges, graph.directed) == (simple.number_of_edges(), directed)
    assert graph.to_scipy().has_canonical_format
    dense = graph.to_scipy().toarray()
    assert_allclose(dense, expected, rtol=1e-14)
    assert_array_equal(graph.reverse().to_scipy().toarray(), dense.T)
    assert directed or (dense == dense.T).all()


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("has_weights", [False, True])
@pytest.mark.parametrize("spread", [1, 10**15], ids=["close ids", "scattered ids"])
def test_from_edges_merges_repeats(directed, has_weights, spread, monkeypatch):
    monkeypatch.setattr("warpwood.graphs.csr.CHUNK", 7)
    sources, targets, weights = random_edges()
    ends = sources * spread, targets * spread
    graph = Graph.from_edges(*ends, weights if has_weights else None, directed=directed)
    assert (graph.weights is not None) == has_weights
    assert_like_networkx(graph, *ends, weights, directed)
    assert_like_networkx(graph.to_undirected(), *ends, weights, False)


@pytest.mark.sanitize
@pytest.mark.launches_nothing
@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("has_weights", [False, True])
def test_from_edges_on_the_device(cp, directed, has_weights):
    edges = random_edges()
    graph = Graph.from_edges(*map(cp.asarray, edges[: 2 + has_weights]), directed=directed)
    assert isinstance(graph.indices, cp.ndarray)
    assert_like_networkx(graph, *edges, directed)
    assert_like_networkx(graph.to_undirected(), *edges, False)
    assert edges_of(pickle.loads(pickle.dumps(graph)).to_host()) == edges_of(graph)


@pytest.mark.launches_nothing
def test_device_input_is_checked_and_copied(cp):
    indptr, indices = cp.asarray([0, 3, 3]), cp.asarray([1, 0, 1])
    graph = Graph.from_csr(indptr, indices, cp.asarray([1.0, 2.0, 4.0]))
    indices[0] = 9
    assert edges_of(graph) == {(0, 0): 2, (0, 1): 5}
    with pytest.raises(ww.InputError, match=r"indices\[0\] is 9"):
        Graph.from_csr(indptr, indices)
    with pytest.raises(ww.InputError, match="0 -> 1 and not the reverse"):
        Graph.from_csr(graph.indptr, graph.indices, directed=False)
    listed = Graph.from_edges(cp.asarray([5]), cp.asarray([7]), nodes=cp.asarray([7, 6, 5]))
    assert (listed.labels.tolist(), edges_of(listed)) == ([7, 6, 5], {(5, 7): 1})
    empty = Graph.from_edges(indices[:0], indices[:0], directed=False)
    assert (empty.n_nodes, empty.n_edges) == (0, 0)


def _polars(values):
    return pytest.importorskip("polars").Series(values)


@pytest.mark.parametrize(
    "column",
    [
        list,
        iter,
        pd.Series,
        pd.Categorical,
        lambda values: pd.Series(values, dtype="category"),
        lambda values: pd.Series(values, dtype=object),
        lambda values: np.array(values, dtype=object),
        pa.array,
        lambda values: pa.chunked_array([values[:1], values[1:]]),
        lambda values: pa.array(values).dictionary_encode(),
        _polars,
    ],
)
@pytest.mark.parametrize("names", [["007", "NA", "é"], [-5, 2**53 + 1, 2**53 + 2]])
def test_every_kind_of_column(column, names):
    a, b, c = names
    graph = Graph.from_edges(column([c, a, c]), column([a, b, a]))
    assert graph.labels.tolist() == names
    assert edges_of(graph) == {(c, a): 1, (a, b): 1}
    assert graph.positions([c, a]).tolist() == [2, 0]


@pytest.mark.parametrize(
    ("sources", "targets", "labels"),
    [
        ([], [], []),
        ([279360686, 18030304], [24702689, 18553324], [18030304, 18553324, 24702689, 279360686]),
        ([2**64 - 1], [2**64 - 2], [2**64 - 2, 2**64 - 1]),
        ([2**64 - 1], [-1], [-1, 2**64 - 1]),
        ([2**70], [1], [1, 2**70]),
        ([10, "a"], [9, "10"], [9, 10, "10", "a"]),
        ([1], ["1"], [1, "1"]),
        ([(1, 2)], [(0, 5)], [(0, 5), (1, 2)]),
        (np.array([-128], dtype=np.int8), np.array([255], dtype=np.uint8), [-128, 255]),
        (np.array(["b"]), np.array(["a"]), ["a", "b"]),
    ],
)
def test_the_nodes_are_those_that_occur(sources, targets, labels):
    graph = Graph.from_edges(sources, targets)
    assert graph.labels.tolist() == labels
    assert edges_of(graph) == dict.fromkeys(zip(sources, targets, strict=True), 1)
    assert graph.positions(labels).tolist() == list(range(len(labels)))


def test_ids_of_opposite_signedness_are_not_confused():
    graph = Graph.from_edges([-1], [2**53])
    for absent in (2**64 - 1, 2**53 + 1):
        with pytest.raises(ww.InputError, match=f"{absent} is not a node"):
            graph.positions(np.array([absent], dtype=np.uint64))


@pytest.mark.parametrize("nodes", [[9, 1, 5], ["z", "a", "m"]])
def test_nodes_gives_the_order_and_the_isolated(nodes):
    graph = Graph.from_edges([nodes[2]], [nodes[0]], nodes=nodes)
    assert graph.labels.tolist() == nodes
    assert edges_of(graph) == {(nodes[2], nodes[0]): 1}


@pytest.mark.parametrize("shape", ["directed hubs", "islands", "one node"])
def test_from_networkx(shape):
    G = nx.relabel_nodes(weighted(SHAPES[shape]()), lambda node: ("n", -node))
    graph = Graph.from_networkx(G)
    assert graph.labels.tolist() == list(G)
    assert (graph.n_edges, graph.directed) == (G.number_of_edges(), G.is_directed())
    assert_array_equal(graph.to_scipy().toarray(), nx.to_numpy_array(G))
    assert Graph.from_networkx(G, weight=None).weights is None


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok"])
def test_from_scipy(layout):
    matrix = sp.random_array((30, 30), density=0.2, random_state=0).asformat(layout)
    assert_array_equal(Graph.from_scipy(matrix).to_scipy().toarray(), matrix.toarray())
    assert Graph.from_scipy(matrix != 0).weights is None
    assert not Graph.from_scipy(matrix + matrix.T, directed=False).directed


def test_a_zero_weight_is_still_an_edge():
    stored_zero = sp.csr_array(([0.0], [1], [0, 1, 1]), shape=(2, 2))
    for graph in (
        Graph.from_scipy(stored_zero),
        Graph.from_scipy(stored_zero).to_undirected(),
        Graph.from_edges([0, 0], [1, 1], [2, -2], directed=False),
    ):
        assert ww.bfs(graph, 0).to_dict() == {0: 0, 1: 1}


def test_from_csr_takes_int64_unsorted_and_repeated():
    graph = Graph.from_csr(np.array([0, 3, 3, 4]), np.array([2, 1, 2, 0]), labels=list("xyz"))
    assert edges_of(graph) == {("x", "y"): 1, ("x", "z"): 1, ("z", "x"): 1}
    assert Graph.from_csr([0, 0], []).n_nodes == 1
    assert repr(graph) == "<Graph: 3 nodes, 3 edges, directed>"


def test_a_graph_cannot_be_changed():
    original = Graph.from_edges([3], [5], [0.5])
    original.to_scipy().data[:] = 7
    for graph in (original, original.reverse(), pickle.loads(pickle.dumps(original))):
        assert graph.weights.tolist() == [0.5]
        for array in (graph.indptr, graph.indices, graph.weights, graph.labels):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 1


def _corrupt(layout, name):
    matrix = sp.eye_array(3, format=layout)
    getattr(matrix, name)[1] = 50
    return matrix


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Graph.from_csr([0, 2, 1, 2], [0, 1]), r"indptr\[1\] is 2, but the next is less"),
        (lambda: Graph.from_csr([1, 2], [0, 0]), "must run from 0 to 2"),
        (lambda: Graph.from_csr([0, 3], [0, 0]), "must run from 0 to 2"),
        (lambda: Graph.from_csr([], []), "indptr is empty"),
        (lambda: Graph.from_csr([0, 1], [1]), r"indices\[0\] is 1, but it must lie in 0..0"),
        (lambda: Graph.from_csr([0, 1], [2**32]), "4294967296"),
        (lambda: Graph.from_csr([0, 1], [0.0]), "indices must hold integers"),
        (lambda: Graph.from_csr([0, 1], [0], [1, 2]), "weights has 2 entries, but needs 1"),
        (lambda: Graph.from_csr([0, 1, 1], [1], directed=False), "0 -> 1 and not the reverse"),
        (lambda: Graph.from_csr([0, 1, 2], [1, 0], [1, 2], directed=False), "differ in weight"),
        (lambda: Graph.from_csr([0, 0], [], labels=[1, 2]), "labels has 2 entries"),
        (lambda: Graph.from_scipy(sp.eye_array(2, 3)), "must be square"),
        (lambda: Graph.from_scipy(np.eye(2)), "must be a sparse matrix"),
        (lambda: Graph.from_scipy(sp.eye_array(2, dtype=complex)), "real numbers"),
        (lambda: Graph.from_scipy(_corrupt("csc", "indices")), r"indices\[1\] is 50"),
        (lambda: Graph.from_scipy(_corrupt("coo", "row")), r"matrix.row\[1\] is 50"),
        (lambda: Graph.from_networkx({0: [1]}), "must be a NetworkX graph"),
        (lambda: Graph.from_edges([1, None], [2, 3]), r"sources\[1\] is None"),
        (lambda: Graph.from_edges(["a"], pa.array([None], pa.string())), r"targets\[0\] is null"),
        (lambda: Graph.from_edges(np.array([1.0]), [2]), "must be integers or strings"),
        (lambda: Graph.from_edges(pd.Series([1.0]), [2]), "must be integers or strings"),
        (lambda: Graph.from_edges([1], [2.0]), "neither null nor floating-point"),
        (lambda: Graph.from_edges([1, 2], [2]), "targets has 1 entries, but needs 2"),
        (lambda: Graph.from_edges([[1]], [[2]]), "must be hashable"),
        (lambda: Graph.from_edges("ab", "cd"), "must be a collection"),
        (lambda: Graph.from_edges([1], [2], ["x"]), "weights must hold real numbers"),
        (lambda: Graph.from_edges([1], [2], nodes=[1]), "lacks 2"),
        (lambda: Graph.from_edges([1], [2], nodes=[1, 2, 1]), "lists 1 more than once"),
        (lambda: Graph.from_edges([1], [2], directed="False"), "directed must be True or False"),
        (lambda: ww.bfs([[0, 1]], 0), "g must be a warpwood Graph"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(ww.InputError, match=message):
        build()


@pytest.mark.launches_nothing
def test_a_large_upload_goes_in_chunks(cp, monkeypatch):
    monkeypatch.setattr("warpwood.runtime.staging.CHUNK_BYTES", 200)
    monkeypatch.setattr("warpwood.runtime.staging.UPLOAD_FROM_BYTES", 200)
    graph = Graph.from_edges(*random_edges())
    assert edges_of(graph.to_device()) == edges_of(graph)


@pytest.mark.parametrize("n_threads", [1, 5])
def test_a_large_build_is_sorted_in_parts_off_the_main_thread(monkeypatch, n_threads):
    monkeypatch.setattr("warpwood.graphs.csr.CHUNK", 7)
    monkeypatch.setattr("warpwood.runtime.cpu.PATIENCE", 0)
    edges = random_edges()
    with ww.threads(n_threads):
        assert_like_networkx(Graph.from_edges(*edges[:2]), *edges, directed=True)
        assert_like_networkx(Graph.from_edges(*edges), *edges, directed=True)


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("has_weights", [False, True])
def test_building_peaks_under_four_times_the_csr(directed, has_weights):
    ends = np.random.default_rng(0).integers(100_000, size=(2, 2_000_000))
    weights = np.ones(ends.shape[1]) if has_weights else None
    tracemalloc.start()
    with ww.threads(2):
        graph = Graph.from_edges(*ends, weights, directed=directed)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * (graph.indptr.nbytes + graph.indices.nbytes * (3 if has_weights else 1))


@pytest.mark.parametrize(
    "ids",
    [
        ["a", b"a"],
        [(0, 1), (1, 0)],
        [uuid.UUID(int=1), uuid.UUID(int=2)],
        ["\ud800", "b"],
        [np.timedelta64(1, "D"), np.timedelta64(2, "D")],
    ],
    ids=ascii,
)
def test_a_pandas_column_of_objects_keeps_its_ids(ids):
    column = pd.Series(ids, dtype=object)
    graph = Graph.from_edges(column, column[::-1])
    assert edges_of(graph) == {(ids[0], ids[1]): 1, (ids[1], ids[0]): 1}


@pytest.mark.parametrize("many", [1, columns.MANY_STRINGS])
def test_names_survive_both_ways_to_and_from_arrow(monkeypatch, many):
    monkeypatch.setattr(columns, "MANY_STRINGS", many)
    names = ["", "a\0", "Zoë", "\U0001f332"]
    table = ww.bfs(Graph.from_edges(names[:-1], names[1:]), "", parents=True).to_arrow()
    rows = {row["node"]: row["parent"] for row in table.to_pylist()}
    assert rows == dict(zip(names, [None, *names[:-1]], strict=True))
    assert table.schema.types == [pa.string(), pa.int32(), pa.string()]


def test_weights_may_be_any_real_numbers():
    graph = Graph.from_edges([0, 1, 2], [1, 2, 0], [Decimal("1.5"), Fraction(1, 4), 2**70])
    assert graph.weights.tolist() == [1.5, 0.25, 2.0**70]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Graph.from_edges([0, 1], [1, 0], [Decimal(1), None]), r"weights\[1\] is None"),
        (lambda: Graph.from_edges([0], [1], [10**400]), r"weights\[0\]"),
        (lambda: Graph.from_edges({"a", "b"}, ["c", "d"]), "sources is a set"),
        (lambda: Graph.from_networkx(nx.path_graph(2), weight=max), "not be a function"),
        (lambda: ww.pagerank(Graph.from_edges(["\ud800"], ["b"])).to_arrow(), "not valid Unicode"),
        (lambda: ww.pagerank(nx.path_graph(2), nstart={0: np.complex128(1j)}), "not a real"),
    ],
)
def test_input_that_would_be_misread_is_refused(call, message):
    with pytest.raises(ww.InputError, match=message):
        call()


def test_many_names_are_sorted_aside_and_indexed_in_steps(monkeypatch):
    """Either way, the calling thread stays free to see Ctrl-C."""
    threads, sort = [], pc.sort_indices

    def watched_sort(ids):
        threads.append(threading.current_thread())
        return sort(ids)

    monkeypatch.setattr(pc, "sort_indices", watched_sort)
    monkeypatch.setattr(cpu, "PATIENCE", 1)
    monkeypatch.setattr("warpwood.graphs.labels.LABELS_PER_STEP", 2)
    graph = Graph.from_edges(list("edcb"), list("dcba"))
    assert graph.positions(list("eadbc")).tolist() == [4, 0, 3, 1, 2]
    assert threads
    assert threading.current_thread() not in threads
