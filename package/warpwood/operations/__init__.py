"""The table of operations, each with a sample call and a tolerance.

It drives the check of a card, `warm_up`, and the cross-engine, device-input and concurrency tests,
so an operation is registered once.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

import warpwood as ww
from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.boosting import best_splits
from warpwood.forests.nodes import Kind


class Variant(NamedTuple):
    """The properties of a table and its forest that select other kernels."""

    dtype: type = np.float32
    max_bins: int = 255
    has_hessians: bool = True
    has_categories: bool = False


_USUAL = Variant()


class Samples:
    """Seeded input that `put` has placed on the host or the GPU.

    The larger graphs have about 2^scale nodes. They have `density` edges for each node, and the
    table has as many rows.
    """

    def __init__(
        self,
        scale: int,
        density: int = 16,
        put: Callable[[HostArray], Any] = np.asarray,
        variant: Variant = _USUAL,
    ) -> None:
        random = np.random.default_rng(0)
        sources, targets = ww.generators.rmat_edges(scale, density)
        self.hub = int(np.bincount(sources).argmax())
        weights = 0.1 + random.random(len(sources))
        self.directed = ww.Graph.from_edges(put(sources), put(targets), put(weights), repeats="min")
        self.undirected = self.directed.to_undirected()
        # Connected, weighted and small enough for a search from every node.
        grid = ww.generators.grid(scale, scale + 1).to_scipy().tocoo()
        lengths = random.integers(1, 4, grid.nnz).astype(np.float64)
        self.roads = ww.Graph.from_edges(
            put(grid.row), put(grid.col), put(lengths), directed=False, repeats="min"
        )

        rows = random.normal(size=(len(sources), 9)).astype(np.float32)
        rows[:, 1] *= np.float32(1e-39)  # denormals, which a GPU would rather flush to zero
        target = rows[:, 0] * rows[:, 2] + (rows[:, 1] > 0)
        rows[random.random(rows.shape) < 0.05] = np.nan
        rows, target = rows.astype(variant.dtype), target.astype(variant.dtype)
        self.variant = variant
        self.forest = ww.boost(rows[:500], target[:500], n_trees=4, max_leaves=8, engine="numpy")
        if variant.has_categories:  # the first split becomes a test for the category 0
            kind, set_size = self.forest.nodes.kind.copy(), self.forest.nodes.set_size.copy()
            kind[0], set_size[0] = Kind.SET, 1
            nodes = replace(self.forest.nodes, kind=kind, set_size=set_size, members=np.zeros(1))
            self.forest = replace(self.forest, nodes=nodes)
        self.bins = ww.fit_bins(rows[:500], max_bins=variant.max_bins)
        self.binned = put(self.bins.transform(rows, engine="numpy"))
        self.rows, self.target = put(rows), put(target)
        self.few_rows, self.other_rows = put(rows[:100]), put(rows[50:250])
        self.slots, self.hessians = put(sources % 256), put(weights)
        self._builders: dict[str | None, ww.HistogramBuilder] = {}

    def builder(self, engine: str | None) -> ww.HistogramBuilder:
        """One for each engine, which every thread shares."""
        if engine not in self._builders:
            hessians = self.hessians if self.variant.has_hessians else None
            n_bins = self.variant.max_bins + 1
            new = ww.HistogramBuilder(
                self.binned, self.target, hessians, n_bins=n_bins, engine=engine
            )
            self._builders.setdefault(engine, new)
        return self._builders[engine]


class Entry(NamedTuple):
    #: Takes the samples and an engine, and gives the answer as arrays.
    call: Callable[[Samples, str | None], Sequence[Array]]
    #: How far engines may differ, as a share of the largest value; 0 means bit for bit.
    tolerance: float = 0
    #: Whether input on the GPU gives arrays there, with no copy through the host.
    stays_on_gpu: bool = True

    def agree(self, found: Sequence[Array], expected: Sequence[Array]) -> bool:
        pairs = zip(map(arrays.to_host, found), map(arrays.to_host, expected), strict=True)
        return all(self._agree(*pair) for pair in pairs)

    def _agree(self, found: HostArray, expected: HostArray) -> bool:
        if found.shape != expected.shape or not self.tolerance:
            return np.array_equal(found, expected)
        return bool(np.abs(found - expected).max() <= self.tolerance * np.abs(expected).max())


def _bfs(s: Samples, engine: str | None) -> list[Array]:
    starts = [(s.directed, s.hub), (s.undirected, s.hub), (s.roads, 0)]
    searches = [ww.bfs(graph, source, parents=True, engine=engine) for graph, source in starts]
    return [array for search in searches for array in (search.distances, search.parents)]


def _shortest_paths(s: Samples, engine: str | None) -> list[Array]:
    starts = [(s.roads, 0), (s.directed, s.hub)]
    return [ww.shortest_paths(*start, engine=engine).distances for start in starts]


def _distance_matrix(s: Samples, engine: str | None) -> list[Array]:
    starts = [(s.roads, [3, 0]), (s.directed, [s.hub])]
    return [ww.distance_matrix(*start, engine=engine) for start in starts]


def _on_roads(
    function: str, hubs_too: Sequence[bool] = (), **options: Any
) -> Callable[..., list[Array]]:
    """A function's scores on the roads, by edges and by weight.

    `hubs_too` lists the values of `weighted` to take on the directed graph as well.
    """
    return lambda s, engine: [
        getattr(ww, function)(graph, weighted=weighted, engine=engine, **options).scores
        for graph, choices in ((s.roads, (False, True)), (s.directed, hubs_too))
        for weighted in choices
    ]


def _pagerank(s: Samples, engine: str | None) -> list[Array]:
    return [
        ww.pagerank(s.directed, weighted=weighted, iterations=3, engine=engine).scores
        for weighted in (False, True)
    ]


def _personalized_pagerank(s: Samples, engine: str | None) -> list[Array]:
    return [
        ww.personalized_pagerank(
            s.directed, [s.hub], weighted=weighted, tol=0.1, engine=engine
        ).scores
        for weighted in (False, True)
    ]


def _histograms(s: Samples, engine: str | None) -> list[Array]:
    builder = s.builder(engine)
    left, right = builder.partition(None, 0, 100)
    built = [builder.build() - builder.build(left), builder.build(right, n_folds=3)]
    return [part for h in built for part in (h.sum_gradients, h.sum_hessians, h.count)]


def _many_nodes(s: Samples, engine: str | None) -> list[Array]:
    builder = s.builder(engine)
    halves = builder.partition(None, 0, 100)
    level = builder.build_many(halves)
    sides = builder.partition_many(halves, best_splits(level, l2=1))
    return [h.sum_gradients for pair in builder.build_children(level, sides) for h in pair]


def _boost(s: Samples, engine: str | None) -> list[Array]:
    is_squared = s.variant.has_hessians  # so that one variant or another takes each loss
    target, loss = (s.target, "squared") if is_squared else (s.target > 0, "logistic")
    options: dict[str, Any] = {"loss": loss, "max_bins": s.variant.max_bins, "engine": engine}
    nodes = ww.boost(s.rows, target, n_trees=2, max_leaves=4, **options).nodes
    return [nodes.feature, nodes.value]


def _shap_values(s: Samples, engine: str | None) -> list[Array]:
    return [
        ww.shap_values(s.forest, s.few_rows, background=background, engine=engine).values
        for background in (None, s.other_rows)
    ]


def _shap_interactions(s: Samples, engine: str | None) -> list[Array]:
    """With the other kernels that `_shap_values` leaves out: pairs of rows, and symmetric trees."""
    odds = replace(s.forest, outputs=replace(s.forest.outputs, link="sigmoid"))
    typical, rows = (arrays.as_array(X, "rows", ndim=2)[:40] for X in (s.few_rows, s.other_rows))
    in_pairs = ww.Explainer(odds, typical, output="probability", engine=engine)
    ramp = np.arange(4.0).repeat(s.forest.n_features).reshape(4, -1)
    stump = ww.boost(ramp, ramp[:, 0], n_trees=1, max_leaves=2, min_leaf_rows=1, engine="numpy")
    return [
        ww.shap_interactions(s.forest, rows, engine=engine).values,
        ww.shap_interactions(s.forest, rows, background=s.few_rows, engine=engine).values,
        in_pairs(rows).values,
        in_pairs.interactions(rows[:4]).values,
        ww.shap_values(replace(stump, library="catboost"), rows, engine=engine).values,
    ]


def _on_both(function: str, field: str, **options: Any) -> Callable[..., list[Array]]:
    """One array of a function's results on the undirected graph and the directed one."""
    return lambda s, engine: [
        getattr(getattr(ww, function)(graph, engine=engine, **options), field)
        for graph in (s.undirected, s.directed)
    ]


def _modularity(s: Samples, engine: str | None) -> list[Array]:
    groups = np.arange(s.directed.n_nodes) % 3
    return [np.array([ww.modularity(s.directed, groups, resolution=0.5, engine=engine)])]


def _similarity(s: Samples, engine: str | None) -> list[Array]:
    return [
        ww.similarity(graph, graph.labels[:12], graph.labels[:12][::-1], measure, engine=engine)
        for graph in (s.directed, s.roads)
        for measure in ("jaccard", "resource_allocation")
    ]


def _event_features(s: Samples, engine: str | None) -> list[Array]:
    x = arrays.as_array(s.rows, "rows", ndim=2)[:, 0]
    rows = arrays.namespace(x).arange(len(x))
    events = {"from": s.slots, "to": rows % 7, "time": rows * 13 % 101, "x": x}
    found = ww.event_features(
        events, "from", "to", "time", values=["x"], windows=[20], delays={"x": 3},
        bipartite=True, dtype="float64", engine=engine,
    )  # fmt: skip
    return _apart_from_missing(found.values)


def _neighbor_features(s: Samples, engine: str | None) -> list[Array]:
    X = arrays.as_array(s.rows, "rows", ndim=2)[: s.directed.n_nodes]
    found = ww.neighbor_features(s.directed, X, stats=["mean", "min"], weighted=True, engine=engine)
    return _apart_from_missing(found.values)


def _apart_from_missing(values: Array) -> list[Array]:
    xp = arrays.namespace(values)
    return [xp.where(xp.isnan(values), 0, values), xp.isnan(values).astype(np.float64)]


def _most_similar(s: Samples, engine: str | None) -> list[Array]:
    nodes = s.undirected.labels[:4]
    return [
        ww.most_similar(s.undirected, 3, nodes=nodes, measure=measure, engine=engine).scores
        for measure in ("jaccard", "adamic_adar")
    ]


def _monitor(samples: Samples, engine: str | None) -> list[Array]:
    monitor = ww.Monitor(samples.forest)
    monitor.record(samples.rows[::2], "day 1", engine=engine)
    verdict = monitor.check(samples.rows, "day 2", engine=engine)
    shares = [(column.missing, column.out_of_range) for column in verdict.columns.values()]
    return [verdict.counts.visits, np.array(shares)]


def _number_for_roads(function: str) -> Callable[..., list[Array]]:
    return lambda s, engine: [np.array([getattr(ww, function)(s.roads, engine=engine)])]


OPERATIONS = {
    "bfs": Entry(_bfs),
    "shortest_paths": Entry(_shortest_paths),
    "distance_matrix": Entry(_distance_matrix),
    "closeness_centrality": Entry(_on_roads("closeness_centrality", [False]), 1e-12),
    "harmonic_centrality": Entry(_on_roads("harmonic_centrality"), 1e-12),
    "eccentricity": Entry(_on_roads("eccentricity")),
    "diameter": Entry(_number_for_roads("diameter"), stays_on_gpu=False),
    "average_shortest_path_length": Entry(
        _number_for_roads("average_shortest_path_length"), 1e-12, stays_on_gpu=False
    ),
    "edge_betweenness_centrality": Entry(_on_roads("edge_betweenness_centrality", k=2), 1e-12),
    "betweenness_centrality": Entry(_on_roads("betweenness_centrality", [False, True], k=2), 1e-12),
    "pagerank": Entry(_pagerank, 1e-13),
    "personalized_pagerank": Entry(_personalized_pagerank, 1e-12),
    "eigenvector_centrality": Entry(
        lambda s, e: [ww.eigenvector_centrality(s.undirected, tol=0.1, engine=e).scores], 1e-12
    ),
    "katz_centrality": Entry(
        lambda s, e: [ww.katz_centrality(s.directed, alpha=1e-4, tol=0.1, engine=e).scores], 1e-12
    ),
    "hits": Entry(lambda s, e: [x.scores for x in ww.hits(s.directed, tol=0.1, engine=e)], 1e-12),
    "connected_components": Entry(_on_both("connected_components", "groups")),
    "core_number": Entry(_on_both("core_number", "scores")),
    "triangles": Entry(lambda s, e: [ww.triangles(s.undirected, engine=e).scores]),
    "clustering": Entry(_on_both("clustering", "scores", weighted=True), 1e-12),
    "leiden": Entry(lambda s, e: [ww.leiden(s.roads, engine=e).groups], stays_on_gpu=False),
    "louvain": Entry(
        lambda s, e: [ww.louvain(s.directed, weighted=False, engine=e).groups], stays_on_gpu=False
    ),
    "modularity": Entry(_modularity, 1e-12, stays_on_gpu=False),
    "event_features": Entry(_event_features, 1e-12),
    "neighbor_features": Entry(_neighbor_features, 1e-12),
    "similarity": Entry(_similarity),
    "most_similar": Entry(_most_similar, stays_on_gpu=False),
    "binning": Entry(lambda s, e: [s.bins.transform(s.rows, engine=e)]),
    "scatter_add": Entry(
        lambda s, e: [ww.scatter_add(s.slots, s.target, n, engine=e) for n in (256, 5000)]
    ),
    "histograms": Entry(_histograms),
    "build_many": Entry(_many_nodes),
    "boost": Entry(_boost, stays_on_gpu=False),
    "apply": Entry(lambda s, e: [ww.apply(s.forest, s.rows, engine=e)]),
    "predict": Entry(lambda s, e: [ww.predict(s.forest, s.rows, engine=e)], 1e-14),
    "Predictor": Entry(lambda s, e: [ww.Predictor(s.forest, engine=e)(s.rows)], 1e-14),
    "shap_values": Entry(_shap_values, 1e-12),
    "shap_interactions": Entry(_shap_interactions, 1e-11),
    "branch_counts": Entry(lambda s, e: list(ww.branch_counts(s.forest, s.rows, engine=e))),
    "Monitor": Entry(_monitor, stays_on_gpu=False),
}
