"""GPU-accelerated graph and tree analytics, with the same answers on CUDA, Numba and NumPy."""

# `import networkx` runs this file, so it imports nothing: public names load on first use.
__version__ = "0.2.0"

_HOMES = {
    "WarpwoodError": "errors",
    "InputError": "errors",
    "EngineUnavailableError": "errors",
    "ConvergenceError": "errors",
    "warm_up": "warming",
    "threads": "runtime.cpu",
    "Graph": "graphs.graph",
    "NodeScores": "graphs.results.node_scores",
    "read_graph": "graphs.files",
    "bfs": "graphs.paths.bfs",
    "BfsResult": "graphs.paths.bfs",
    "shortest_paths": "graphs.paths.shortest",
    "ShortestPaths": "graphs.paths.shortest",
    "distance_matrix": "graphs.paths.all_pairs",
    "eccentricity": "graphs.paths.eccentricity",
    "diameter": "graphs.paths.eccentricity",
    "average_shortest_path_length": "graphs.paths.eccentricity",
    "closeness_centrality": "graphs.centrality.closeness",
    "harmonic_centrality": "graphs.centrality.closeness",
    "betweenness_centrality": "graphs.centrality.betweenness",
    "edge_betweenness_centrality": "graphs.centrality.betweenness",
    "EdgeScores": "graphs.results.edge_scores",
    "pagerank": "graphs.centrality.pagerank",
    "PageRankResult": "graphs.centrality.pagerank",
    "personalized_pagerank": "graphs.centrality.personalized",
    "PersonalizedPageRank": "graphs.centrality.personalized",
    "eigenvector_centrality": "graphs.centrality.eigenvector",
    "katz_centrality": "graphs.centrality.katz",
    "hits": "graphs.centrality.hits",
    "NodeGroups": "graphs.results.node_groups",
    "connected_components": "graphs.cohesion.components",
    "core_number": "graphs.cohesion.cores",
    "triangles": "graphs.cohesion.triangles",
    "clustering": "graphs.cohesion.triangles",
    "leiden": "graphs.communities.detection",
    "louvain": "graphs.communities.detection",
    "modularity": "graphs.communities.quality",
    "Communities": "graphs.communities.result",
    "event_features": "graphs.features.events",
    "EventStream": "graphs.features.stream",
    "load_stream": "graphs.features.stream",
    "neighbor_features": "graphs.features.neighbors",
    "Features": "graphs.features.table",
    "similarity": "graphs.features.similarity",
    "most_similar": "graphs.features.similarity",
    "SimilarNodes": "graphs.features.similarity",
    "scatter_add": "histograms.scatter_add",
    "fit_bins": "histograms.binning",
    "Bins": "histograms.binning",
    "HistogramBuilder": "histograms.builder",
    "Histogram": "histograms.histogram",
    "Forest": "forests.forest",
    "load_forest": "forests.loaders",
    "apply": "forests.traversal",
    "predict": "forests.traversal",
    "Predictor": "forests.predictor",
    "branch_counts": "forests.counts",
    "BranchCounts": "forests.counts",
    "load_counts": "forests.counts",
    "Monitor": "forests.monitor",
    "shap_values": "forests.explain",
    "shap_interactions": "forests.explain",
    "Explainer": "forests.explain",
    "Explanation": "forests.explain",
    "Interactions": "forests.explain",
    "boost": "boosting",
}
_MODULES = {"device": "device", "generators": "graphs.generators", "integrations": "integrations"}

__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name in _MODULES:
        value: object = import_module(f"{__name__}.{_MODULES[name]}")
    elif name in _HOMES:
        value = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    else:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
