"""Run every operation at one and ten times the size, and list what grows faster than its job.

Graphs come in the four shapes that expose hidden squares: a hub, a grid, a long path and many
small components. Name some operations to run only those.
"""

import argparse
import math
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

import warpwood as ww

GROWTH = 10
# Ten times the data leaves the caches, which alone can cost this factor.
TIME_SLACK, MEMORY_SLACK = 3, 1.5
LEAST_SECONDS, LEAST_BYTES = 0.02, 1 << 20  # smaller figures are noise
NODES, ALL_SOURCES_NODES, ROWS = 40_000, 600, 20_000
ENGINE = {"engine": "numba"}


@cache
def graph(shape: str, n_nodes: int) -> ww.Graph:
    nodes = np.arange(n_nodes)
    if shape == "grid":
        ends = ww.generators.grid(*[math.isqrt(n_nodes)] * 2).to_scipy().nonzero()
    else:
        ends = {
            "hub": (np.zeros(n_nodes - 1, int), nodes[1:]),
            "path": (nodes[:-1], nodes[1:]),
            "pairs": (nodes[::2], nodes[1::2]),
        }[shape]
    lengths = np.random.default_rng(0).uniform(0.5, 1, len(ends[0]))
    return ww.Graph.from_edges(*ends, lengths, directed=False, repeats="min")


def _steps(ranking: Callable[..., Any], g: ww.Graph, **options: Any) -> None:
    """Twenty steps, since the number that convergence takes is the graph's own affair."""
    try:
        ranking(g, max_iter=20, **options)
    except ww.ConvergenceError as error:
        if "raise max_iter" not in str(error):
            raise


def _event_features(g: ww.Graph, **on: Any) -> object:
    """An event for each direction of each edge."""
    sources = np.repeat(np.arange(g.n_nodes), np.diff(g.indptr))
    events = {"a": sources, "b": g.indices, "time": g.weights, "amount": g.weights}
    return ww.event_features(events, "a", "b", "time", values=["amount"], windows=[0.1], **on)


LINEAR = {
    "bfs": partial(ww.bfs, source=0, parents=True),
    "shortest_paths": partial(ww.shortest_paths, source=0),
    "distance_matrix": lambda g, **on: ww.distance_matrix(g, range(8), **on),
    "pagerank": ww.pagerank,
    "personalized_pagerank": partial(ww.personalized_pagerank, seeds=range(8)),
    "eigenvector_centrality": partial(_steps, ww.eigenvector_centrality),
    "katz_centrality": partial(_steps, ww.katz_centrality, alpha=1e-3),
    "hits": partial(_steps, ww.hits),
    "neighbor_features": lambda g, **on: ww.neighbor_features(g, np.ones((g.n_nodes, 2)), **on),
    "similarity": lambda g, **on: ww.similarity(g, np.zeros(g.n_nodes, int), g.labels, **on),
    "most_similar": partial(ww.most_similar, nodes=range(8)),
    "event_features": _event_features,
    "connected_components": ww.connected_components,
    "core_number": ww.core_number,
    "triangles": ww.triangles,
    "clustering": partial(ww.clustering, weighted=True),
    "leiden": ww.leiden,
    "louvain": ww.louvain,
    "modularity": lambda g, **on: ww.modularity(g, np.arange(g.n_nodes) % 7, **on),
}
# A search from every node of a connected graph needs the square of its size.
ALL_SOURCES = {
    f"{name}{', weighted' * weighted}": partial(getattr(ww, name), weighted=weighted)
    for name in (
        "closeness_centrality",
        "harmonic_centrality",
        "betweenness_centrality",
        "edge_betweenness_centrality",
        "eccentricity",
        "diameter",
        "average_shortest_path_length",
    )
    for weighted in (False, True)
}
CONNECTED_ONLY = ("eccentricity", "diameter", "average_shortest_path_length")


class Table:
    def __init__(self, n_rows: int) -> None:
        self.X = np.random.default_rng(0).normal(size=(n_rows, 8))
        self.y = self.X[:, 0] * self.X[:, 1]
        self.forest = ww.boost(self.X[:2000], self.y[:2000], n_trees=10)
        self.bins = ww.fit_bins(self.X[:2000])
        self.binned = self.bins.transform(self.X)


def _level(t: Table, **on: Any) -> object:
    builder = ww.HistogramBuilder(t.binned, t.y, **on)
    return builder.build_many(builder.partition(None, 0, 100))


ON_ROWS = {
    "binning": lambda t, **on: t.bins.transform(t.X, **on),
    "scatter_add": lambda t, **on: ww.scatter_add(t.binned[:, 0], t.y, 256, **on),
    "histograms": lambda t, **on: ww.HistogramBuilder(t.binned, t.y, **on).build(),
    "build_many": _level,
    "boost": lambda t, **on: ww.boost(t.X, t.y, n_trees=5, **on),
    "apply": lambda t, **on: ww.apply(t.forest, t.X, **on),
    "predict": lambda t, **on: ww.predict(t.forest, t.X, **on),
    "Predictor": lambda t, **on: ww.Predictor(t.forest, **on)(t.X),
    "shap_values": lambda t, **on: ww.shap_values(t.forest, t.X, **on),
    "shap_interactions": lambda t, **on: ww.shap_interactions(t.forest, t.X, **on),
    "branch_counts": lambda t, **on: ww.branch_counts(t.forest, t.X, **on),
    "Monitor": lambda t, **on: ww.Monitor(t.forest).record(t.X, "2030-01-01", **on),
}


class Job(NamedTuple):
    operation: str
    shape: str
    call: Callable[..., Any]
    make_input: Callable[[int], Any]
    size: int
    needed_growth: int = GROWTH


def jobs() -> Iterator[Job]:
    for shape in ("hub", "grid", "path", "pairs"):
        make = partial(graph, shape)
        yield from (Job(name, shape, call, make, NODES) for name, call in LINEAR.items())
        for name, call in ALL_SOURCES.items():
            if shape != "pairs":
                yield Job(name, shape, call, make, ALL_SOURCES_NODES, GROWTH**2)
            elif not name.startswith(CONNECTED_ONLY):
                yield Job(name, shape, call, make, NODES // 2)
    table = cache(Table)
    yield from (Job(name, "rows", call, table, ROWS) for name, call in ON_ROWS.items())


def cost(job: Job, size: int) -> tuple[float, int]:
    """The least seconds of two warm calls, and the peak bytes of a third."""
    run = partial(job.call, job.make_input(size), **ENGINE)
    run()
    seconds = math.inf
    for _ in range(2):
        began = time.perf_counter()
        run()
        seconds = min(seconds, time.perf_counter() - began)
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operations", nargs="*")
    wanted, too_steep = tuple(parser.parse_args().operations) or ("",), []
    print("| Operation | Shape | Size | Time at ten times | Growth | Needed | Peak | Growth |")
    print("|---|---|---|---|---|---|---|---|")
    for job in (job for job in jobs() if job.operation.startswith(wanted)):
        (few_seconds, few_bytes), (seconds, peak) = (cost(job, job.size * n) for n in (1, GROWTH))
        slower, larger = seconds / few_seconds, peak / few_bytes
        row = (
            f"| {job.operation} | {job.shape} | {job.size:,} | {seconds * 1e3:,.1f} ms "
            f"| {slower:.1f} | {job.needed_growth} | {peak / 2**20:.1f} MB | {larger:.1f} |"
        )
        print(row, flush=True)
        is_slow = seconds > LEAST_SECONDS and slower > TIME_SLACK * job.needed_growth
        if is_slow or (peak > LEAST_BYTES and larger > MEMORY_SLACK * GROWTH):
            too_steep.append(row)
    print("\nGrowing faster than the job needs:", *too_steep or ["nothing"], sep="\n")
    return int(bool(too_steep))


if __name__ == "__main__":
    sys.exit(main())
