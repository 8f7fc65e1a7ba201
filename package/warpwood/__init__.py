"""GPU-accelerated graph and tree analytics, with the same answers on CUDA, Numba and NumPy."""

# `import networkx` runs this file, so it imports nothing: public names load on first use.
__version__ = "0.2.0"

_NAMES = {
    "errors": ["WarpwoodError", "InputError", "EngineUnavailableError", "ConvergenceError"],
    "warming": ["warm_up"],
    "runtime.cpu": ["threads"],
    "graphs.graph": ["Graph"],
    "graphs.results.node_scores": ["NodeScores"],
    "graphs.files": ["read_graph"],
    "graphs.paths.bfs": ["bfs", "BfsResult"],
    "graphs.paths.shortest": ["shortest_paths", "ShortestPaths"],
    "graphs.paths.all_pairs": ["distance_matrix"],
    "graphs.paths.eccentricity": ["eccentricity", "diameter", "average_shortest_path_length"],
    "graphs.centrality.closeness": ["closeness_centrality", "harmonic_centrality"],
    "graphs.centrality.betweenness": ["betweenness_centrality", "edge_betweenness_centrality"],
    "graphs.results.edge_scores": ["EdgeScores"],
    "graphs.centrality.pagerank": ["pagerank", "PageRankResult"],
    "graphs.centrality.personalized": ["personalized_pagerank", "PersonalizedPageRank"],
    "graphs.centrality.eigenvector": ["eigenvector_centrality"],
    "graphs.centrality.katz": ["katz_centrality"],
    "graphs.centrality.hits": ["hits"],
    "graphs.results.node_groups": ["NodeGroups"],
    "graphs.cohesion.components": ["connected_components"],
    "graphs.cohesion.cores": ["core_number"],
    "graphs.cohesion.triangles": ["triangles", "clustering"],
    "graphs.communities.detection": ["leiden", "louvain"],
    "graphs.communities.quality": ["modularity"],
    "graphs.communities.result": ["Communities"],
    "graphs.features.events": ["event_features"],
    "graphs.features.stream": ["EventStream", "load_stream"],
    "graphs.features.neighbors": ["neighbor_features"],
    "graphs.features.table": ["Features"],
    "graphs.features.similarity": ["similarity", "most_similar", "SimilarNodes"],
    "histograms.scatter_add": ["scatter_add"],
    "histograms.binning": ["fit_bins", "Bins"],
    "histograms.builder": ["HistogramBuilder"],
    "histograms.histogram": ["Histogram"],
    "forests.forest": ["Forest"],
    "forests.loaders": ["load_forest"],
    "forests.traversal": ["apply", "predict"],
    "forests.predictor": ["Predictor"],
    "forests.counts": ["branch_counts", "BranchCounts", "load_counts"],
    "forests.monitor": ["Monitor"],
    "forests.explain": [
        "shap_values",
        "shap_interactions",
        "Explainer",
        "Explanation",
        "Interactions",
    ],
    "boosting": ["boost"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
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
