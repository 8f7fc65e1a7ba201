"""BFS and the rankings against NetworkX and the fastest peers."""

from functools import cache

import numpy as np
import pytest
from scipy.sparse import csgraph

import warpwood as ww
from benchmarks import graphs
from benchmarks.graphs import COMMUNITIES, SMALL
from warpwood import arrays, device

STEPS = 20
SLOW = ("NetworkX", "NetworKit")
UPLOADING = "cuda with transfers"
GRID, PATH, DIRECTED = "1000 x 1000 grid", "path of 1M nodes", "directed weighted R-MAT 20"


def cases(table, *, gpu=False):
    """From {workload: {contender: target or None}}."""
    marks = [pytest.mark.gpu] * gpu
    return [
        pytest.param(name, by, target, id=f"{name}-{by}{'-gpu' * gpu}", marks=marks)
        for name, contenders in table.items()
        for by, target in contenders.items()
    ]


def untargeted(*contenders):
    return dict.fromkeys(contenders)


@pytest.fixture(scope="module")
def load(size, request):
    def load(name):
        if name == "wiki-Vote":
            graph = ww.read_graph(request.getfixturevalue("public_data") / "graphs/wiki-Vote.txt")
            return ww.Graph.from_csr(graph.indptr, graph.indices)  # nodes 0..n-1, as peers have
        return graphs.workload(name, size(False, tiny=True))

    yield cache(load)
    graphs.forget()
    sources_and_distances.cache_clear()
    expected_scores.cache_clear()


def run_warpwood(operation, graph, by):
    """`operation(graph, engine)` as the contender `by` calls it."""
    if by == UPLOADING:
        return lambda: arrays.to_host(operation(graph.to_device(), "cuda"))
    if by != "auto":
        device.require(by)
    resident = graphs.on_device(graph) if by == "cuda" else graph
    return lambda: operation(resident, by)


def is_slow(graph, by):
    return by in SLOW and len(graph.indices) > 5_000_000


def figures(by, target, **on_the_gpu):
    """A target for the cuda engine is in milliseconds, and one for a peer is a ratio."""
    return {"target_ms": target, **on_the_gpu} if by == "cuda" else {"target": target}


def reference_engine(graph):
    """Whose answers all must match. NumPy would take most of a GPU run on the largest graph."""
    return "numba" if len(graph.indices) > 10**8 else "numpy"


@cache
def sources_and_distances(graph, thin):
    """A corner of a thin graph; else four random nodes that a hub reaches and that reach it."""
    sources, engine = [0], reference_engine(graph)
    if not thin:
        hub = int(np.diff(graph.indptr).argmax())
        there, back = (ww.bfs(graph, hub, reverse=way, engine=engine) for way in (False, True))
        core = np.flatnonzero((there.distances >= 0) & (back.distances >= 0))
        sources = np.random.default_rng(0).choice(core, 4).tolist()
    return sources, [ww.bfs(graph, source, engine=engine).distances for source in sources]


def searcher(graph, by):
    """A function of the source, and one that checks its result against the distances."""
    if by == "NetworkX":
        import networkx as nx

        G = graphs.as_networkx(graph)
        return (
            lambda source: nx.single_source_shortest_path_length(G, source),
            lambda found, right: found == {v: d for v, d in enumerate(right.tolist()) if d >= 0},
        )
    if by == "SciPy":
        matrix = graphs.as_scipy(graph)
        return (
            lambda source: csgraph.breadth_first_order(matrix, source, return_predecessors=False),
            lambda order, right: np.array_equal(right[order], np.sort(right[right >= 0])),
        )
    if by == "SciPy distances":
        matrix = graphs.as_scipy(graph)
        return (
            lambda source: csgraph.dijkstra(matrix, indices=source, unweighted=True),
            lambda found, right: np.array_equal(np.nan_to_num(found, posinf=-1), right),
        )
    if by == "graphblas-algorithms":
        G = graphs.as_graphblas(graph)
        from graphblas_algorithms import single_source_shortest_path_length

        return (
            lambda source: single_source_shortest_path_length(G, source),
            lambda found, right: np.array_equal(found.to_dense(-1), right),
        )

    def search(source):
        call = run_warpwood(lambda g, engine: ww.bfs(g, source, engine=engine).distances, graph, by)
        return call()

    return search, lambda found, right: np.array_equal(arrays.to_host(found), right)


HOST = untargeted("numba", "numpy")
SMALL_ON_HOST = dict.fromkeys(SMALL, HOST | untargeted("auto", "NetworkX"))
SMALL_ON_GPU = dict.fromkeys(SMALL, untargeted("cuda", UPLOADING, "numba", "auto"))


@pytest.mark.parametrize(
    ("name", "by", "target"),
    cases(
        {
            "R-MAT 16": HOST | {"auto": None, "NetworkX": 250, "SciPy": None},
            "R-MAT 20": HOST | {"SciPy": 15, "graphblas-algorithms": 5},
            DIRECTED: HOST | {"SciPy": None},
            GRID: HOST | {"SciPy": 1.3, "SciPy distances": 1 / 3},
            PATH: HOST | {"SciPy": None, "SciPy distances": 1 / 3},
            "wiki-Vote": HOST | untargeted("auto", "NetworkX", "SciPy"),
        }
        | SMALL_ON_HOST
    )
    + cases(
        {
            "R-MAT 22": {"cuda": 0.3} | untargeted(UPLOADING, "numba"),
            "R-MAT 25": untargeted("cuda"),
            "R-MAT 18": untargeted("cuda", UPLOADING, "numba", "auto") | {"NetworkX": 250},
            DIRECTED: untargeted("cuda", "numba"),
            GRID: {"cuda": 15} | untargeted(UPLOADING, "numba"),
        }
        | SMALL_ON_GPU,
        gpu=True,
    ),
)
def test_bfs(measure, load, name, by, target):
    graph = load(name)
    sources, distances = sources_and_distances(graph, thin=name in (GRID, PATH))
    search, is_right = searcher(graph, by)

    def check(results):
        assert all(map(is_right, results, distances))

    measure(
        f"BFS, {name}",
        by,
        lambda: [search(source) for source in sources],
        check=check,
        calls=len(sources),
        slow=is_slow(graph, by),
        against="numpy" if by == "SciPy distances" else None,
        # Each node's offset, first neighbour and distance: a search need not read most edges.
        **figures(by, target, bytes_moved=12 * graph.n_nodes),
    )


def power_loop(xp, inflow, out_weights, steps, tol=0):
    """The plain way with SciPy, or with cuSPARSE if `xp` is CuPy."""
    n_nodes = len(out_weights)
    sinks = xp.flatnonzero(out_weights == 0)
    share = 1 / xp.where(out_weights == 0, 1, out_weights)

    def run():
        scores = xp.full(n_nodes, 1 / n_nodes)
        for _ in range(steps):
            jumps = (0.85 * scores[sinks].sum() + 0.15) / n_nodes
            scores, previous = 0.85 * (inflow @ (scores * share)) + jumps, scores
            if tol and abs(scores - previous).sum() < tol:
                break
        return scores

    return run


@cache
def expected_scores(graph):
    return ww.pagerank(graph, iterations=STEPS, engine=reference_engine(graph)).scores


def stepper(graph, by):
    """A function that runs STEPS steps, and one that turns its result into scores."""
    if by == "SciPy loop":
        matrix = graphs.as_scipy(graph)
        return power_loop(np, matrix.T.tocsr(), matrix.sum(axis=1), STEPS), np.asarray
    if by == "cuSPARSE loop":
        sparse = pytest.importorskip("cupyx.scipy.sparse")
        matrix = graphs.as_scipy(graph)
        inflow = sparse.csr_matrix(matrix.T.tocsr() if graph.directed else matrix)
        out_weights = arrays.to_device(matrix.sum(axis=1))
        return power_loop(arrays.namespace(out_weights), inflow, out_weights, STEPS), arrays.to_host
    if by == "NetworKit":
        G = graphs.as_networkit(graph)
        from networkit import centrality

        def run():
            sinks = centrality.SinkHandling.DistributeSinks
            ranks = centrality.PageRank(G, tol=0, distributeSinks=sinks)
            ranks.maxIterations = STEPS
            return ranks.run()

        return run, lambda ranks: np.array(ranks.scores())
    if by in ("NetworkX", "graphblas-algorithms"):
        # These have no fixed step count, so they get the tolerance that step STEPS first meets.
        last = [ww.pagerank(graph, iterations=k, engine="numba") for k in (STEPS - 1, STEPS)]
        tol = np.sqrt(last[0].residual * last[1].residual) / graph.n_nodes
        return converger(graph, by, tol)

    def operation(g, engine):
        return ww.pagerank(g, iterations=STEPS, engine=engine).scores

    return run_warpwood(operation, graph, by), arrays.to_host


def converger(graph, by, tol_per_node):
    if by == "NetworkX":
        import networkx as nx

        G = graphs.as_networkx(graph)
        return lambda: nx.pagerank(G, tol=tol_per_node), lambda ranks: np.array([*ranks.values()])
    G = graphs.as_graphblas(graph)
    from graphblas_algorithms import pagerank

    return lambda: pagerank(G, tol=tol_per_node), lambda ranks: ranks.to_dense(0)


@pytest.mark.parametrize(
    ("name", "by", "target"),
    cases(
        {
            "R-MAT 20": HOST
            | dict.fromkeys(["SciPy loop", "NetworKit", "graphblas-algorithms"], 3),
            DIRECTED: HOST | untargeted("SciPy loop"),
            GRID: HOST | untargeted("SciPy loop"),
            "wiki-Vote": HOST | untargeted("auto", "NetworkX", "SciPy loop"),
        }
        | SMALL_ON_HOST
    )
    + cases(
        {
            "R-MAT 22": {"cuda": 0.55 * STEPS} | untargeted(UPLOADING, "cuSPARSE loop", "numba"),
            "R-MAT 18": untargeted("cuda", UPLOADING, "numba", "auto") | {"NetworkX": 250},
            DIRECTED: untargeted("cuda", "cuSPARSE loop"),
            GRID: untargeted("cuda", "cuSPARSE loop"),
        }
        | SMALL_ON_GPU,
        gpu=True,
    ),
)
def test_pagerank_steps(measure, load, name, by, target):
    graph = load(name)
    run, scores_of = stepper(graph, by)

    def check(result):
        assert np.abs(scores_of(result) - expected_scores(graph)).sum() < 1e-10

    per_edge = 4 if graph.weights is None else 12
    least_bytes = STEPS * (per_edge * len(graph.indices) + 28 * graph.n_nodes)
    work = f"PageRank, {STEPS} steps, {name}"
    reported = figures(by, target, bytes_moved=least_bytes)
    measure(work, by, run, check=check, slow=is_slow(graph, by), **reported)


@pytest.mark.parametrize(
    ("name", "by", "target"),
    cases({"R-MAT 16": HOST | {"NetworkX": 100}, COMMUNITIES: {"numba": None, "SciPy loop": 5}}),
)
def test_pagerank_converged(measure, load, name, by, target):
    graph, tol = load(name), 1e-6
    exact = ww.pagerank(graph, tol=1e-13, engine="numpy").scores
    if by == "NetworkX":
        run, scores_of = converger(graph, by, tol / graph.n_nodes)
    elif by == "SciPy loop":
        matrix, scores_of = graphs.as_scipy(graph), np.asarray
        run = power_loop(np, matrix.T.tocsr(), matrix.sum(axis=1), 200, tol)
    else:
        run, scores_of = lambda: ww.pagerank(graph, tol=tol, engine=by), lambda ranks: ranks.scores

    def check(result):
        assert np.abs(scores_of(result) - exact).sum() < tol * 0.85 / 0.15

    measure(f"PageRank, converged, {name}", by, run, check=check, target=target)


@pytest.mark.parametrize("by", ["numba", "numpy", "NetworkX"])
@pytest.mark.parametrize("ranking", ["eigenvector_centrality", "katz_centrality", "hits"])
def test_rankings(measure, load, ranking, by):
    import networkx as nx

    graph, tol = load("R-MAT 14"), 1e-6
    options = {"alpha": 0.001} if ranking == "katz_centrality" else {}

    def scores_of(result):
        scores = result[1] if ranking == "hits" else result
        return np.array([score for _, score in scores.items()])

    def run(engine=by):
        if engine == "NetworkX":
            return getattr(nx, ranking)(graphs.as_networkx(graph), tol=tol / len(graph), **options)
        return getattr(ww, ranking)(graph, tol=tol, engine=engine, **options)

    def check(result):
        assert np.abs(scores_of(result) - scores_of(run("numpy"))).sum() < 10 * tol

    measure(f"{ranking}, R-MAT 14", by, run, check=check)


@pytest.mark.gpu
def test_copy_bandwidth(measure, size):
    """The ceiling that `bytes_moved` is set against: bytes read plus bytes written."""
    from warpwood.runtime import cuda

    source = cuda.cupy().arange(size(1 << 29, tiny=64), dtype=np.int64)

    def check(copy):
        assert bool((copy == source).all())

    measure("Copy in GPU memory", "cuda", source.copy, check=check, bytes_moved=2 * source.nbytes)
