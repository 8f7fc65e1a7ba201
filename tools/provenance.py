"""What a set of results was measured on."""

import datetime
import platform
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

from tools.measurements import ROOT

_PACKAGES = (
    "numpy", "scipy", "numba", "networkx", "pyarrow", "scikit-learn", "xgboost", "xgboost-cpu",
    "lightgbm", "tl2cgen", "networkit", "graphblas-algorithms", "cupy-cuda12x", "cupy-cuda13x",
    "torch", "igraph", "rustworkx", "shap", "woodelf-explainer", "catboost", "duckdb", "snapml",
    "osmnx", "momepy", "cdlib", "pgmpy",
)  # fmt: skip


def describe(commit: str | None = None) -> dict[str, Any]:
    installed = {found.name.lower().replace("_", "-"): found for found in metadata.distributions()}
    return {
        "date": datetime.date.today().isoformat(),
        "commit": commit or _commit(),
        "cpu": _cpu_name(),
        "python": platform.python_version(),
        "packages": {name: installed[name].version for name in _PACKAGES if name in installed},
    }


def _commit() -> str:
    """Marked if the code differs from it. Results and pages that an earlier part wrote may."""

    def git(*arguments: str) -> str:
        command = ["git", *arguments]
        return subprocess.check_output(command, cwd=ROOT, text=True, stderr=subprocess.PIPE).strip()

    try:
        changed = git("status", "--porcelain", "package", "gpu_kernels", "benchmarks/*.py")
        return git("describe", "--always") + "-dirty" * bool(changed)
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def _cpu_name() -> str:
    listing = Path("/proc/cpuinfo")
    for line in listing.read_text().splitlines() if listing.exists() else []:
        if line.startswith("model name"):
            return line.split(":", 1)[1].strip()
    return platform.processor() or platform.machine()
