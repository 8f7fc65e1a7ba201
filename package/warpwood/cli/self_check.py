"""Run every operation on seeded input, and compare each engine's answers with NumPy's."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from warpwood.arrays import Array, HostArray
from warpwood.boosting import boost
from warpwood.forests.counts import branch_counts
from warpwood.forests.traversal import apply, predict
from warpwood.graphs import generators
from warpwood.graphs.centrality.pagerank import pagerank
from warpwood.graphs.graph import Graph
from warpwood.graphs.paths.bfs import bfs
from warpwood.histograms.binning import fit_bins
from warpwood.histograms.builder import HistogramBuilder
from warpwood.histograms.scatter_add import scatter_add
from warpwood.io.progress import progress_bar

AGREES = "agrees"

# A name, a function of the engine, and the L1 distance allowed: 0 means bit for bit.
Check = tuple[str, Callable[[str], Sequence[HostArray]], float]


def compare_with_numpy(engines: Sequence[str]) -> dict[str, dict[str, str]]:
    """The verdict for each operation and engine."""
    checks = [*_graph_checks(), *_table_checks()]
    verdicts = {}
    with progress_bar("Checking", len(checks), enabled=True) as advance:
        for name, run, tolerance in checks:
            expected = run("numpy")
            verdicts[name] = {
                engine: _verdict(run, engine, expected, tolerance) for engine in engines
            }
            advance(1)
    return verdicts


def _verdict(
    run: Callable[[str], Sequence[HostArray]],
    engine: str,
    expected: Sequence[HostArray],
    tolerance: float,
) -> str:
    try:
        found = run(engine)
    except Exception as error:  # a failing card is what this command is for
        return f"FAILS: {type(error).__name__}: {str(error).partition(chr(10))[0]}"
    for ours, right in zip(found, expected, strict=True):
        if ours.shape != right.shape or not np.abs(ours - 1.0 * right).sum() <= tolerance:
            return "DIFFERS"
    return AGREES


def _graph_checks() -> Iterator[Check]:
    sources, targets = generators.rmat_edges(12)
    hubs = Graph.from_edges(sources, targets, np.random.default_rng(0).random(len(sources)))
    lattice = generators.grid(20, 30)

    def search(engine: str) -> list[Array]:
        starts = [(hubs, int(sources[0])), (hubs.to_undirected(), int(targets[0])), (lattice, 0)]
        results = [bfs(graph, source, parents=True, engine=engine) for graph, source in starts]
        return [array for result in results for array in (result.distances, result.parents)]

    def rank(engine: str) -> list[HostArray]:
        return [pagerank(graph, iterations=10, engine=engine).scores for graph in (hubs, lattice)]

    yield "bfs", search, 0
    yield "pagerank", rank, 1e-10


def _table_checks() -> Iterator[Check]:
    random = np.random.default_rng(0)
    rows = random.normal(size=(5_000, 9)).astype(np.float32)
    rows[:, 1] *= np.float32(1e-39)  # denormals, which a GPU would rather flush to zero
    target = rows[:, 0] * rows[:, 2] + (rows[:, 1] > 0)
    rows[random.random(rows.shape) < 0.05] = np.nan
    gradients, hessians = random.normal(size=len(rows)), random.random(len(rows))
    bins = fit_bins(rows)
    binned = bins.transform(rows, engine="numpy")
    forest = boost(rows, target, n_trees=10, engine="numpy")

    def histograms(engine: str) -> list[HostArray]:
        builder = HistogramBuilder(binned, gradients, hessians, engine=engine)
        left, right = builder.partition(None, 0, 100)
        built = [builder.build() - builder.build(left), builder.build(right, n_folds=3)]
        sums = [part for h in built for part in (h.sum_gradients, h.sum_hessians, h.count)]
        return [*sums, np.asarray(left)]

    def train(engine: str) -> list[HostArray]:
        nodes = boost(rows, target, n_trees=2, max_leaves=6, engine=engine).nodes
        return [nodes.feature, nodes.value]

    yield "binning", lambda engine: [bins.transform(rows, engine=engine)], 0
    yield (
        "scatter_add",
        lambda engine: [scatter_add(binned[:, 0], gradients, 256, engine=engine)],
        0,
    )
    yield "histograms", histograms, 0
    yield "boost", train, 0
    yield "apply", lambda engine: [apply(forest, rows, engine=engine)], 0
    yield "predict", lambda engine: [predict(forest, rows, engine=engine)], 1e-9
    yield "branch_counts", lambda engine: list(branch_counts(forest, rows, engine=engine)), 0
