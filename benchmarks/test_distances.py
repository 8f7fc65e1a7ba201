"""Shortest paths, closeness, betweenness and the diameter against the fastest peers."""

import tracemalloc
from functools import cache, partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csgraph

import warpwood as ww
from benchmarks import distance_peers as peers
from benchmarks import graphs
from warpwood import arrays
from warpwood.runtime import cpu

ROADS, GRID, BIG_GRID = "Minnesota's roads", "70 x 70 grid", "weighted 1000 x 1000 grid"
PEERS = ("igraph", "NetworKit", "rustworkx")


def cases(targets, names):
    """Ours and then each peer, all of which must meet a workload's target."""
    return [
        pytest.param(name, by, None if by == "numba" else target, id=f"{name}-{by}")
        for name, target in targets.items()
        for by in ("numba", *names)
    ]


def with_weights(graph, low):
    """Uniform from `low` to 1."""
    edges = graph.to_scipy().tocoo()
    once = edges.row < edges.col
    weights = np.random.default_rng(0).uniform(low, 1, np.count_nonzero(once))
    nodes = np.arange(graph.n_nodes)
    return ww.Graph.from_edges(
        edges.row[once], edges.col[once], weights, directed=False, nodes=nodes
    )


def hub(graph):
    return int(np.diff(graph.indptr).argmax())


@pytest.fixture(scope="module")
def load(size, request):
    @cache
    def load(name):
        if name == ROADS:  # its own weights are all 1 or 2, so lengths are drawn
            path = request.getfixturevalue("public_data") / "graphs/minnesota.smat"
            return with_weights(ww.read_graph(path).subgraph(range(size(2642, tiny=60))), 0.1)
        if name.startswith("weighted "):
            return with_weights(load(name.removeprefix("weighted ")), 0.001)
        if name.startswith("giant of "):
            whole = load(name.removeprefix("giant of "))
            giant = whole.subgraph(ww.connected_components(whole).members(0))
            return ww.Graph.from_csr(giant.indptr, giant.indices, directed=False)
        if name.endswith("grid"):
            return ww.generators.grid(*[size(int(name.split()[0]), tiny=8)] * 2)
        return graphs.workload(name, size(False, tiny=True))

    yield load
    graphs.forget()
    peers.forget()
    answer.cache_clear()


OURS = {
    "Closeness": partial(ww.closeness_centrality, weighted=True),
    "Betweenness": partial(ww.betweenness_centrality, weighted=True, normalized=False),
}


@cache
def answer(kind, graph):
    """Ours, which every peer's then confirms."""
    return OURS[kind](graph, engine="numba").scores


def measure_scores(measure, kind, name, graph, by, target):
    if by == "numba":
        run, read = partial(OURS[kind], graph, engine=by), np.asarray
    else:
        run, read = getattr(peers, kind.lower())(graph, by)

    def check(found):
        assert_allclose(read(found), answer(kind, graph), rtol=1e-9)

    slow = by != "numba" and name != ROADS
    measure(f"{kind}, {name}", by, run, check=check, target=target, slow=slow)


@pytest.mark.parametrize(
    ("name", "by", "target"), cases({"R-MAT 13": 40, GRID: 3, ROADS: 3}, [*PEERS, "SciPy"])
)
def test_closeness(measure, load, name, by, target):
    measure_scores(measure, "Closeness", name, load(name), by, target)


@pytest.mark.parametrize(
    ("name", "by", "target"), cases({"R-MAT 13": 10, GRID: 4}, PEERS) + cases({ROADS: 3}, PEERS[:2])
)
def test_betweenness(measure, load, name, by, target):
    measure_scores(measure, "Betweenness", name, load(name), by, target)


@pytest.mark.parametrize("by", ["numba", "SciPy", *PEERS])
@pytest.mark.parametrize("name", ["weighted R-MAT 18", BIG_GRID])
def test_one_search(measure, load, name, by):
    graph = load(name)
    source = hub(graph)
    expected = csgraph.dijkstra(graphs.as_scipy(graph), indices=source)
    if by == "numba":
        run, read = lambda: ww.shortest_paths(graph, source, engine=by).distances, np.asarray
    else:
        run, read = peers.search(graph, by, source)
    measure(
        f"Shortest paths, {name}", by, run,
        check=lambda found: assert_array_equal(read(found), expected),
        target={"SciPy": 2.5}.get(by),
    )  # fmt: skip
    peers.forget()


@pytest.mark.parametrize("by", ["numba", "whole search", "SciPy"])
@pytest.mark.parametrize("stop", ["near target", "small cutoff"])
def test_a_search_that_stops_early(measure, load, stop, by):
    graph = load(BIG_GRID)
    source = graph.n_nodes // 2 + int(graph.n_nodes**0.5) // 2
    goal, matrix = source + 3, graphs.as_scipy(graph)
    whole = csgraph.dijkstra(matrix, indices=source)
    limit = {"near target": {"target": goal}, "small cutoff": {"cutoff": whole[goal]}}[stop]

    def route(**limit):
        found = ww.shortest_paths(graph, source, engine="numba", **limit)
        assert found.path_to(goal)[0] == source
        return found[goal]

    run = {
        "numba": partial(route, **limit),
        "whole search": route,
        "SciPy": lambda: csgraph.dijkstra(matrix, indices=source, limit=whole[goal])[goal],
    }[by]
    check = partial(assert_array_equal, whole[goal])
    measure(f"A route, {stop}, {BIG_GRID}", by, run, check=check)


@pytest.mark.parametrize("by", ["numba", "NetworKit", "igraph"])
def test_diameter(measure, load, by):
    graph = load("giant of R-MAT 16")
    expected = ww.eccentricity(graph, engine="numba").scores.max()
    ours = partial(ww.diameter, graph, engine="numba"), int
    run, read = ours if by == "numba" else peers.diameter(graph, by)
    measure(
        "Diameter, giant of R-MAT 16", by, run, slow=by == "igraph",
        check=lambda found: assert_array_equal(read(found), expected),
        target={"igraph": 100}.get(by),
    )  # fmt: skip


def check_closeness(graph, found):
    nodes = np.random.default_rng(0).choice(np.flatnonzero(np.diff(graph.indptr)), 8)
    rows = csgraph.dijkstra(graphs.as_scipy(graph), indices=nodes)
    others, sums = (rows < np.inf).sum(axis=1) - 1, rows.sum(axis=1, where=rows < np.inf)
    expected = others**2 / np.where(sums > 0, sums, 1) / (graph.n_nodes - 1)
    assert_allclose(arrays.to_host(found.scores)[nodes], expected, rtol=1e-9)


def check_betweenness(graph, found):
    """Without weights, a path counts once for each node inside it."""
    others = (
        np.bincount(parts := csgraph.connected_components(graphs.as_scipy(graph))[1])[parts] - 1
    )
    nearness = answer("Closeness", graph) * (graph.n_nodes - 1)
    lengths = others**2 / np.where(nearness > 0, nearness, 1)
    assert_allclose(found.scores.sum(), (lengths - others).sum() / 2, rtol=1e-9)


def check_search(graph, found):
    expected = csgraph.dijkstra(graphs.as_scipy(graph), indices=hub(graph))
    assert_array_equal(arrays.to_host(found.distances), expected)


LARGE = {
    "Closeness": (OURS["Closeness"], check_closeness),
    "Betweenness": (OURS["Betweenness"], check_betweenness),
    "Shortest paths": (lambda g, engine: ww.shortest_paths(g, hub(g), engine=engine), check_search),
}


@pytest.mark.parametrize(
    ("kind", "name"),
    [(kind, name) for kind in OURS for name in ("R-MAT 13 x 10", "253 x 253 grid")]
    + [("Closeness", "weighted 163 x 163 grid"), ("Shortest paths", "weighted 3163 x 3163 grid")],
)
def test_ten_times_the_size(measure, load, size, kind, name):
    """The note gives the peak memory of a first call, and its share of the bound."""
    if name == "R-MAT 13 x 10":  # the edges of ten, among eight times the nodes
        graph, name = ww.generators.rmat(size(16, tiny=6), 20), "R-MAT 16 with 20 edges a node"
    else:
        graph = load(name)
    call, check = LARGE[kind]
    call(load("weighted 8 x 8 grid" if "weighted" in name else "8 x 8 grid"), engine="numba")
    sample = {"k": size(512, tiny=8)} if kind == "Betweenness" else {}  # takes the same memory
    tracemalloc.start()
    answer_bytes = np.asarray(call(graph, engine="numba", **sample)).nbytes
    peak = tracemalloc.get_traced_memory()[1] - answer_bytes
    tracemalloc.stop()
    bound = cpu.n_threads() * (300 * graph.n_nodes + 16 * graph.n_edges)
    assert size(peak, tiny=0) <= bound
    measure(
        f"{kind}, {name}", "numba", partial(call, graph, engine="numba"), slow=True,
        check=partial(check, graph), note=f"{peak / 1e6:.0f} MB, {peak / bound:.0%} of the bound",
    )  # fmt: skip


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("kind", "name", "target_ms"),
    [("Shortest paths", "weighted R-MAT 22", 15), ("Closeness", "R-MAT 18", 1000)],
)
def test_on_the_gpu(measure, load, kind, name, target_ms):
    graph = load(name)
    resident, source = graph.to_device(), hub(graph)
    call = partial(ww.shortest_paths, source=source) if kind == "Shortest paths" else OURS[kind]
    check = partial(LARGE[kind][1], graph)
    measure(f"{kind}, {name}", "cuda", partial(call, resident), check=check, target_ms=target_ms)


@pytest.mark.gpu
def test_sampled_betweenness_on_the_gpu(measure, load, size):
    graph = load("R-MAT 20")
    call = partial(ww.betweenness_centrality, k=size(512, tiny=4))
    expected = call(graph, engine="numba").scores
    measure(
        "Betweenness from 512 sources, R-MAT 20", "cuda", partial(call, graph.to_device()),
        check=lambda found: assert_allclose(found.scores.get(), expected, rtol=1e-9),
        target_ms=1000,
    )  # fmt: skip
