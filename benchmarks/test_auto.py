"""`auto` beside the engines it chooses from, warm, on host input on both sides of its limits."""

from functools import cache, lru_cache, partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import warpwood as ww
from benchmarks.forests import N_FEATURES, made_forest, make_rows
from tests.workload import output_of, python
from warpwood.histograms.builder import EXPECTED_PASSES

DISTINCT_ROWS = 10_000


def rows_of(n_rows):
    return np.resize(make_rows(DISTINCT_ROWS), (n_rows, N_FEATURES))


def branch_counts(n_rows, n_trees):
    forest, rows = made_forest("depth-8", n_trees), rows_of(n_rows)
    return lambda engine: ww.branch_counts(forest, rows, engine=engine)[n_trees - 1]


def binning(n_rows, _):
    bins, rows = ww.fit_bins(make_rows(DISTINCT_ROWS)), rows_of(n_rows)
    return lambda engine: bins.transform(rows, engine=engine)


def histograms(n_rows, _):
    rng = np.random.default_rng(0)
    binned = rng.integers(0, 256, (n_rows, N_FEATURES), np.uint8)
    gradients, hessians = rng.standard_normal(n_rows), rng.random(n_rows)

    def run(engine):
        builder = ww.HistogramBuilder(binned, gradients, hessians, engine=engine)
        return [builder.build().sum_gradients for _ in range(EXPECTED_PASSES)][-1]

    return run


def scatter_add(n_rows, _):
    rng = np.random.default_rng(0)
    index, values = rng.integers(0, 1000, n_rows, np.int32), rng.standard_normal(n_rows)
    return lambda engine: ww.scatter_add(index, values, 1000, engine=engine)


JOBS = {
    "Branch counts, {:,} x 32, 100 trees": branch_counts,
    "Binning, {:,} x 32": binning,
    f"A builder and {EXPECTED_PASSES} histograms, {{:,}} x 32": histograms,
    "scatter_add, {:,} values": scatter_add,
}


def cases(sizes, engines, marks=()):
    return [
        pytest.param(
            name, n_rows, by, id=f"{job.__name__}-{n_rows}-{by}{'-gpu' * bool(marks)}", marks=marks
        )
        for name, job in JOBS.items()
        for n_rows in sizes
        for by in ("auto", *engines)
    ]


@pytest.fixture(scope="module")
def prepared(size):
    @cache
    def prepared(name, n_rows):
        run = JOBS[name](size(n_rows, tiny=70), size(100, tiny=2))
        return run, run("numba" if n_rows > DISTINCT_ROWS else "numpy")

    return prepared


@pytest.mark.parametrize(
    ("name", "n_rows", "by"),
    cases([100, 10_000], ["numba", "numpy"])
    + cases([10_000, 100_000, 1_000_000], ["cuda", "numba"], [pytest.mark.gpu]),
)
def test_auto(measure, prepared, name, n_rows, by):
    run, expected = prepared(name, n_rows)
    measure(
        f"{name.format(n_rows)}, from the host",
        by,
        lambda: run(by),
        check=lambda found: assert_array_equal(found, expected),
        against="auto",
    )


GRAPH_JOBS = {
    "BFS": lambda g, hub, e: ww.bfs(g, hub, engine=e).distances,
    "Shortest paths": lambda g, hub, e: ww.shortest_paths(g, hub, engine=e).distances,
    "PageRank": lambda g, _, e: ww.pagerank(g, engine=e).scores,
    "Components": lambda g, _, e: ww.connected_components(g, engine=e).groups,
    "Core number": lambda g, _, e: ww.core_number(g, engine=e).scores,
    "Triangles": lambda g, _, e: ww.triangles(g, engine=e).scores,
    "Leiden": lambda g, _, e: ww.leiden(g, engine=e).groups,
    "Betweenness of 64": lambda g, _, e: (
        ww.betweenness_centrality(g, k=min(64, g.n_nodes), engine=e).scores
    ),
}
# Each gives a frame, and the column of it that should match ours.
CUGRAPH_JOBS = {
    "BFS": lambda cugraph, G, hub: (cugraph.bfs(G, hub, return_predecessors=False), "distance"),
    "Shortest paths": lambda cugraph, G, hub: (cugraph.sssp(G, hub), "distance"),
    "PageRank": lambda cugraph, G, _: (cugraph.pagerank(G, tol=1e-6), "pagerank"),
    "Triangles": lambda cugraph, G, _: (cugraph.triangle_count(G), "counts"),
}
GRAPH_SIZES = {"roads": (50, 300, 1500), "R-MAT": (12, 16, 20)}  # a grid's side, and a scale


@pytest.fixture(scope="module")
def weighted_graph(size):
    @lru_cache(maxsize=1)
    def weighted_graph(kind, n):
        n = size(n, tiny=4)
        shape = ww.generators.grid(n, n) if kind == "roads" else ww.generators.rmat(n)
        edges = sparse.triu(shape.to_scipy(), k=1).tocoo()
        lengths = np.random.default_rng(0).uniform(1, 10, edges.nnz)
        graph = ww.Graph.from_edges(edges.row, edges.col, lengths, directed=False)
        graph = ww.Graph.from_scipy(graph.to_scipy(), directed=False)  # nodes 0..n-1, as in cuGraph
        hub = int(np.diff(graph.indptr).argmax())
        return graph, hub, cache(lambda job: GRAPH_JOBS[job](graph, hub, "numba"))

    return weighted_graph


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("kind", "n", "job", "by"),
    [
        (kind, n, job, by)
        for kind, sizes in GRAPH_SIZES.items()
        for n in sizes
        for job in GRAPH_JOBS
        for by in ("cuda", "numba", "auto", *["cuGraph"] * (job in CUGRAPH_JOBS))
    ],
)
def test_graphs_on_both_sides_of_the_choice(measure, weighted_graph, kind, n, job, by):
    """The graph is on the host, and the card keeps its upload after the first call."""
    cugraph = pytest.importorskip("cugraph") if by == "cuGraph" else None
    graph, hub, expected = weighted_graph(kind, n)
    right = expected(job)
    work = f"{job}, {f'{n} x {n} roads' if kind == 'roads' else f'R-MAT {n}'}"
    if cugraph is None:
        run = partial(GRAPH_JOBS[job], graph, hub, by)
        measure(work, by, run, check=lambda found: assert_allclose(found, right, 1e-6, 1e-6))
        return

    def check(answer):
        found = answer[0].to_pandas().sort_values("vertex")[answer[1]].to_numpy()
        reached = np.isfinite(right) & (right >= 0)
        assert_allclose(found[reached], right[reached], 1e-3, 1e-5)

    edges, G = sparse.triu(graph.to_scipy()).tocoo(), cugraph.Graph()
    frame = pytest.importorskip("cudf").DataFrame({"s": edges.row, "t": edges.col, "w": edges.data})
    G.from_cudf_edgelist(frame, source="s", destination="t", edge_attr="w", renumber=False)
    measure(work, by, partial(CUGRAPH_JOBS[job], cugraph, G, hub), check=check)


SINGLE_ROWS = """
import numpy as np, warpwood as ww
from benchmarks.forests import made_forest, make_rows
forest, rows = made_forest("depth-8", 100), make_rows({n_rows})
answers = [ww.predict(forest, row[None], engine={engine!r}) for row in rows]
print(np.array_equal(np.concatenate(answers), ww.predict(forest, rows, engine="numpy")))
"""


@pytest.mark.parametrize("by", ["auto", "numba", "numpy"])
def test_single_rows_in_a_new_process(measure, size, by):
    """`auto` starts on NumPy, and moves once that has cost as much as loading Numba does."""
    n_rows = size(20_000, tiny=3)
    ww.predict(made_forest("depth-8", 100), make_rows(n_rows), engine="numba")  # fills the cache
    measure(
        f"A new process that predicts {n_rows:,} rows one at a time",
        by,
        lambda: output_of(python("-c", SINGLE_ROWS.format(n_rows=n_rows, engine=by))),
        check=lambda output: assert_array_equal(output, "True\n"),
        against="auto",
        slow=True,
    )
