"""Components, cores, clustering and communities against the fastest peers."""

import tracemalloc
from functools import cache

import numpy as np
import pytest
from scipy.sparse import csgraph, triu

import warpwood as ww
from benchmarks import graphs
from warpwood import device
from warpwood.runtime import cpu

RMAT, LARGER = "R-MAT 18", "R-MAT 21 with ten times the edges"
ROADS, STREETS, GRID = "Minnesota's roads", "700 x 700 street grid", "1000 x 1000 grid"
FUNCTIONS = {
    "Components": ww.connected_components,
    "Core number": ww.core_number,
    "Clustering": ww.clustering,
    "Leiden": ww.leiden,
    "Louvain": ww.louvain,
}
# The ratio to reach on R-MAT 18. Where that is to the fastest peer, it holds for both.
TARGETS = {
    "Components": {"SciPy": 4, "NetworKit": None, "igraph": None},
    "Core number": {"NetworKit": 1.5, "igraph": 1.5},
    "Clustering": {"NetworKit": 3, "igraph": 3},
    "Leiden": {"NetworKit": 3, "igraph": 3},
    "Louvain": {"NetworKit": 1},
}


@pytest.fixture(scope="module")
def load(size, request):
    def load(name):
        tiny = size(False, tiny=True)
        if name == ROADS:
            path = request.getfixturevalue("public_data") / "graphs/minnesota.smat"
            edges = ww.read_graph(path, weighted=False).to_undirected().to_scipy()
        elif name == STREETS:  # three streets in ten are missing, which gives a road map's degrees
            edges = triu(ww.generators.grid(*size((700, 700), tiny=(9, 9))).to_scipy())
            edges.data = np.random.default_rng(0).random(edges.nnz) < 0.7
        elif name == LARGER:
            return ww.generators.rmat(size(21, tiny=8), 20)
        elif name != RMAT:
            return graphs.workload(name, tiny)
        else:
            edges = graphs.workload(name, tiny).to_scipy()
        ends = triu(edges, k=1).nonzero()  # NetworKit refuses self-loops
        return ww.Graph.from_edges(*ends, directed=False, nodes=np.arange(edges.shape[0]))

    yield cache(load)
    graphs.forget()
    for cached in (as_networkit, as_igraph, ours):
        cached.cache_clear()


@cache
def as_networkit(graph):
    nk = pytest.importorskip("networkit")
    nk.setNumberOfThreads(cpu.n_threads())
    G = nk.Graph(graph.n_nodes)
    G.addEdges(tuple(end.astype(np.uint64) for end in triu(graphs.as_scipy(graph)).nonzero()))
    return G


@cache
def as_igraph(graph):
    """Never asked anything itself: igraph remembers answers, and each round gets a copy."""
    igraph = pytest.importorskip("igraph")
    return igraph.Graph(graph.n_nodes, np.column_stack(triu(graphs.as_scipy(graph)).nonzero()))


def peer(work, by, graph):
    """Its untimed set-up, its call, and the way from its result to an array by node."""
    if by == "SciPy":
        return lambda: graphs.as_scipy(graph), csgraph.connected_components, lambda pair: pair[1]
    if by == "igraph":
        run = {
            "Components": lambda G: G.connected_components().membership,
            "Core number": lambda G: G.coreness(),
            "Clustering": lambda G: G.transitivity_local_undirected(mode="zero"),
            "Leiden": lambda G: G.community_leiden("modularity").membership,
        }[work]
        return as_igraph(graph).copy, run, np.array
    nk = pytest.importorskip("networkit")
    algorithm = {
        "Components": nk.components.ParallelConnectedComponents,
        "Core number": nk.centrality.CoreDecomposition,
        "Clustering": nk.centrality.LocalClusteringCoefficient,
        "Leiden": nk.community.ParallelLeiden,
        "Louvain": nk.community.PLM,
    }[work]

    @cache  # ParallelLeiden gives its partition up only once
    def values(done):
        scores = work in ("Core number", "Clustering")
        return np.array(done.scores() if scores else done.getPartition().getVector())

    return lambda: as_networkit(graph), lambda G: algorithm(G).run(), values


@cache
def ours(function, graph):
    device.require("numba")
    return function(graph, engine="numba")


def check_peer(work, graph, values):
    expected = np.asarray(ours(FUNCTIONS[work], graph))
    if work == "Components":
        n_pairs = len(np.unique(values.astype(np.int64) * graph.n_nodes + expected))
        assert n_pairs == len(np.unique(values)) == expected.max() + 1
    elif work in ("Leiden", "Louvain"):  # ours must not be fast by being worse
        share = 0.99 if work == "Leiden" and graph.n_nodes > 1000 else 0.9  # tiny ones vary
        assert ww.modularity(graph, expected) >= share * ww.modularity(graph, values)
    else:
        np.testing.assert_allclose(values, expected, rtol=1e-12)


def check_by_definition(work, graph, result):
    """On a sample of the nodes, so that it also suits graphs too large for the peers."""
    values = np.asarray(result)

    def row(node):
        others = graph.indices[graph.indptr[node] : graph.indptr[node + 1]]
        return others[others != node]

    if work in ("Leiden", "Louvain"):
        assert result.modularity == pytest.approx(ww.modularity(graph, values), abs=1e-12)
        assert result.modularity > 0.05
        return
    for node in np.random.default_rng(0).integers(graph.n_nodes, size=50):
        others = row(node)
        if work == "Components":
            assert (values[others] == values[node]).all()
            assert len(others) or result.sizes[values[node]] == 1
        elif work == "Core number":  # the largest k for which k neighbours have k or more
            assert values[node] == (np.sort(values[others])[::-1] > np.arange(len(others))).sum()
        else:
            closed = sum(np.isin(row(other), others).sum() for other in others)
            assert values[node] == pytest.approx(closed / max(len(others) * (len(others) - 1), 1))


@pytest.mark.parametrize(
    ("name", "work", "by"),
    [
        (name, work, by)
        for name in (RMAT, ROADS, STREETS)
        for work, peers in TARGETS.items()
        for by in ("numba", *peers)
    ]
    + [(GRID, "Clustering", "numba"), (GRID, "Clustering", "NetworKit")],
)
def test_against_peers(measure, benchmark, load, name, work, by):
    device.require("numba")
    graph, title = load(name), f"{work}, {name}"
    if by == "numba":
        result = measure(
            title,
            by,
            lambda: FUNCTIONS[work](graph, engine="numba"),
            check=lambda result: check_by_definition(work, graph, result),
        )
    else:
        setup, run, to_array = peer(work, by, graph)
        result = measure(
            title,
            by,
            run,
            setup=setup,
            check=lambda result: check_peer(work, graph, to_array(result)),
            target={RMAT: TARGETS[work][by], GRID: 1}.get(name),
            slow=name in (RMAT, STREETS) and work in ("Clustering", "Leiden"),
        )
    if work in ("Leiden", "Louvain"):
        values = np.asarray(result) if by == "numba" else to_array(result)
        benchmark.extra_info["note"] = f"modularity {ww.modularity(graph, values):.4f}"


@pytest.mark.parametrize("work", FUNCTIONS)
@pytest.mark.parametrize("name", [RMAT, LARGER])
def test_time_and_memory_at_ten_times_the_size(measure, benchmark, load, size, name, work):
    graph = load(name)
    ours(FUNCTIONS[work], ww.generators.rmat(6))  # the compiler's memory is not the job's

    def run():
        tracemalloc.start()
        try:
            return FUNCTIONS[work](graph, engine="numba"), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    _, peak = measure(
        f"{work} and its memory, {name}",
        "numba",
        run,
        check=lambda pair: check_by_definition(work, graph, pair[0]),
        slow=True,
    )
    multiple = peak / (graph.indptr.nbytes + graph.indices.nbytes)
    benchmark.extra_info["note"] = f"peak of {peak / 2**20:.0f} MB, {multiple:.1f}x its CSR arrays"
    assert multiple < size(4, tiny=np.inf)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("work", "function", "name", "target_ms"),
    [
        ("Components", ww.connected_components, "R-MAT 22", 3),
        ("Triangles", ww.triangles, "R-MAT 20", 50),
        ("Core number", ww.core_number, "R-MAT 20", None),
        ("Leiden", ww.leiden, "R-MAT 20", 500),
    ],
)
def test_on_the_gpu(measure, load, work, function, name, target_ms):
    graph = load(name)
    resident, expected = graphs.on_device(graph), np.asarray(ours(function, graph))
    measure(
        f"{work}, {name}",
        "cuda",
        lambda: function(resident),
        check=lambda result: np.testing.assert_array_equal(np.asarray(result), expected),
        target_ms=target_ms,
    )
