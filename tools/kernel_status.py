"""Which kernels, as they stand, have passed their checks on which card."""

import ast
import hashlib
import json
import re
from pathlib import Path
from typing import Any

from tools.measurements import RESULTS, ROOT

CARDS = RESULTS / "cards"
STEPS = ("tests", "memcheck", "racecheck")
_SHARED_LAUNCH_CODE = ("runtime/launcher.py", "runtime/staging.py")


def fingerprints(root: Path = ROOT) -> dict[str, dict[str, str]]:
    """For each .cu file, hashes of its code and of the Python that launches it, less comments."""
    package, folder = root / "package" / "warpwood", root / "gpu_kernels"
    modules = {path: path.read_text(encoding="utf-8") for path in sorted(package.rglob("*.py"))}
    shared = [modules[package / name] for name in _SHARED_LAUNCH_CODE]
    return {
        path.name: {
            "kernels": _digest(_cuda_code(path)),
            "launch code": _digest(
                "".join(
                    map(
                        _python_code,
                        [*shared, *_launching(path.name, modules)],
                    )
                )
            ),
        }
        for path in sorted(folder.glob("*.cu"))
    }


def _launching(file_name: str, modules: dict[Path, str]) -> list[str]:
    """The modules that name a kernel file, and those below them that import its KERNELS."""
    naming = [path for path, text in modules.items() if f'"{file_name}"' in text]
    return [
        text
        for path, text in modules.items()
        if path in naming
        or ("import KERNELS" in text and any(n.parent in path.parents for n in naming))
    ]


def _cuda_code(path: Path) -> str:
    text = re.sub(r"//.*", "", path.read_text(encoding="utf-8"))
    return re.sub(r'#include "(.+)"', lambda found: _cuda_code(path.with_name(found[1])), text)


def _python_code(text: str) -> str:
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""  # a docstring
    return ast.unparse(tree)


def _digest(code: str) -> str:
    # Python versions differ in the quotes and brackets that they write back.
    return hashlib.sha256(re.sub(r"""[\s'"()]""", "", code).encode()).hexdigest()[:12]


def record(
    folder: Path, facts: dict[str, Any], steps: dict[str, Any], files: dict[str, Any]
) -> None:
    name = re.sub(r"\W+", "-", facts["card"].lower())
    folder.mkdir(parents=True, exist_ok=True)
    checked = facts | {"steps": steps, "files": files}
    (folder / f"{name}.json").write_text(json.dumps(checked, indent=1) + "\n", encoding="utf-8")


def table() -> str:
    runs = [json.loads(path.read_text(encoding="utf-8")) for path in sorted(CARDS.glob("*.json"))]
    rows: dict[str, list[str]] = {}
    for name, now in fingerprints().items():
        status = " | ".join(_status(now, run["files"].get(name)) for run in runs)
        rows.setdefault(status, []).append(f"`{name}`")
    lines = [
        f"| Kernels | {' | '.join(run['card'] for run in runs)} |",
        "|---" * (len(runs) + 1) + "|",
    ]
    lines += [f"| {', '.join(rows[status])} | {status} |" for status in sorted(rows, reverse=True)]
    return "\n".join(lines) + "\n"


def _status(now: dict[str, str], then: dict[str, str] | None) -> str:
    if then is None or then["tests"] == "not run":
        return "Have not run"
    if now["kernels"] != then["kernels"]:
        return "Only an earlier version has run"
    if any(then[step] == "failed" for step in STEPS):
        return "Failed"
    if then["tests"] != "passed":
        return "Did not finish"
    lacking = " or ".join(step for step in STEPS if then[step] != "passed")
    status = f"Passed, without {lacking}" if lacking else "Passed"
    is_current = now["launch code"] == then["launch code"]
    return status if is_current else f"{status}, but with earlier launch code"
