"""What NetworkX learns about the backend on every `import networkx`. Imports nothing."""

FUNCTIONS: tuple[str, ...] = ()


def get_info() -> dict[str, object]:
    return {
        "backend_name": "warpwood",
        "project": "warpwood",
        "package": "warpwood",
        "short_summary": "NetworkX's exact answers, computed on a GPU or by compiled CPU code.",
        "functions": {name: {} for name in FUNCTIONS},
    }
