"""What NetworkX learns about the backend on every `import networkx`. Imports nothing."""

# Each module of the backend, and the functions of NetworkX that it holds.
FUNCTIONS = {
    "link_analysis": ("pagerank",),
    "traversal": (
        "bfs_edges",
        "bfs_tree",
        "bfs_layers",
        "bfs_predecessors",
        "bfs_successors",
        "single_source_shortest_path_length",
        "single_target_shortest_path_length",
        "single_source_shortest_path",
        "all_pairs_shortest_path_length",
    ),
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
}


def get_info() -> dict[str, object]:
    return {
        "backend_name": "warpwood",
        "project": "warpwood",
        "package": "warpwood",
        "short_summary": "NetworkX's exact answers, computed on a GPU or by compiled CPU code.",
        "default_config": {"trust_cache": False},
        "functions": {name: {} for names in FUNCTIONS.values() for name in names},
    }
