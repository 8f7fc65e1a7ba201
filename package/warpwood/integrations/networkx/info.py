"""What NetworkX learns about the backend on every `import networkx`. It must load quickly."""

import os
import random

OFF = ("0", "false", "no", "off")  # as the value of an environment variable
FIRST_RANDOM_STATE = random.getstate()  # which the program may have seeded already

# Each module of `algorithms`, and the functions of NetworkX that it holds.
FUNCTIONS = {
    "link_analysis": ("pagerank",),
    "traversal": (
        "bfs_edges",
        "bfs_tree",
        "bfs_layers",
        "bfs_predecessors",
        "bfs_successors",
    ),
    "generic_paths": ("shortest_path", "shortest_path_length", "has_path"),
    "unweighted_paths": (
        "bidirectional_shortest_path",
        "single_source_shortest_path",
        "single_source_shortest_path_length",
        "single_target_shortest_path",
        "single_target_shortest_path_length",
        "all_pairs_shortest_path",
        "all_pairs_shortest_path_length",
    ),
    "weighted_paths": (
        "dijkstra_path",
        "dijkstra_path_length",
        "bidirectional_dijkstra",
        "single_source_dijkstra",
        "single_source_dijkstra_path",
        "single_source_dijkstra_path_length",
        "multi_source_dijkstra",
        "multi_source_dijkstra_path",
        "multi_source_dijkstra_path_length",
        "all_pairs_dijkstra",
        "all_pairs_dijkstra_path",
        "all_pairs_dijkstra_path_length",
    ),
    "simple_paths": ("shortest_simple_paths", "all_simple_paths", "all_simple_edge_paths"),
    "reachability": (
        "descendants",
        "ancestors",
        "descendants_at_distance",
        "node_connected_component",
        "is_connected",
        "connected_components",
        "number_connected_components",
        "is_weakly_connected",
        "weakly_connected_components",
        "number_weakly_connected_components",
    ),
    "distances": (
        "average_shortest_path_length",
        "eccentricity",
        "diameter",
        "radius",
        "center",
        "periphery",
        "barycenter",
        "centroid",
        "wiener_index",
        "global_efficiency",
    ),
    "centrality": ("closeness_centrality", "harmonic_centrality"),
    "betweenness": (
        "betweenness_centrality",
        "edge_betweenness_centrality",
        "betweenness_centrality_subset",
        "edge_betweenness_centrality_subset",
    ),
    "spectral": ("eigenvector_centrality", "katz_centrality", "hits"),
    "cohesion": (
        "triangles",
        "clustering",
        "average_clustering",
        "transitivity",
        "core_number",
        "k_core",
        "strongly_connected_components",
        "number_strongly_connected_components",
        "is_strongly_connected",
        "degree_assortativity_coefficient",
    ),
    "communities": ("louvain_communities", "leiden_communities", "modularity"),
    "greedy_modularity": ("greedy_modularity_communities",),
    "square_clustering": ("square_clustering",),
    "bridges": ("bridges", "has_bridges"),
    "similarity": ("jaccard_coefficient", "adamic_adar_index", "resource_allocation_index"),
    "cliques_and_cycles": ("find_cliques", "simple_cycles"),
}


def get_info() -> dict[str, object]:
    inexact = os.environ.get("WARPWOOD_NETWORKX_EXACT", "").lower() in OFF
    return {
        "backend_name": "warpwood",
        "project": "warpwood",
        "package": "warpwood",
        "short_summary": "NetworkX's exact answers, computed on a GPU or by compiled CPU code.",
        "default_config": {"exact": not inexact, "trust_cache": False},
        "functions": {name: {} for names in FUNCTIONS.values() for name in names},
    }
