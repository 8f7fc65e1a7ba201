"""Install the last commit as users do, and run it far from the checkout."""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# An older release, in which a helper that the kernels inline sends missing values the wrong way.
OLDER_RELEASE = {
    "__init__.py": ('__version__ = "', '__version__ = "0.0.'),
    "forests/traversal/_numba_intrinsics.py": ("word(0), word(-1)", "word(-1), word(0)"),
}
ENGINES_AGREE = """
import os, sys
os.environ["NUMBA_CACHE_DIR"] = sys.argv[1]
import numpy as np, warpwood as ww
X = np.arange(100.0)[:, None]
forest = ww.boost(X, X[:, 0], n_trees=1, engine="numpy")
print(len({ww.predict(forest, [[np.nan]], engine=each)[0] for each in ("numba", "numpy")}) == 1)
"""


def run(*command: object, cwd: Path) -> str:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.check_output(list(map(str, command)), cwd=cwd, env=environment, text=True)


def check_install(python: Path, requirement: str, folder: Path) -> None:
    run(python, "-m", "pip", "install", "--quiet", requirement, cwd=folder)
    package = Path(run(python, "-c", "import warpwood; print(*warpwood.__path__)", cwd=folder)[:-1])
    tracked = run("git", "ls-tree", "-r", "--name-only", "HEAD", cwd=ROOT).split()
    shipped = [name for name in tracked if name.startswith(("package/", "gpu_kernels/"))]
    absent = [n for n in shipped if not (package / n.removeprefix("package/warpwood/")).exists()]
    if absent or not package.is_relative_to(folder):
        sys.exit(f"{requirement} installed to {package} without {absent}")
    print(run(python.with_name("warpwood"), "demo", cwd=folder))
    print(f"{requirement}: all {len(shipped)} files are installed, and the demo passes")
    run(python, "-m", "pip", "uninstall", "--quiet", "--yes", "warpwood", cwd=folder)


def build_older_wheel(python: Path, folder: Path) -> Path:
    run("git", "clone", "--quiet", ROOT, "older", cwd=folder)
    for name, (new, old) in OLDER_RELEASE.items():
        file = folder / "older" / "package" / "warpwood" / name
        file.write_text(file.read_text("utf-8").replace(new, old), "utf-8")
    run(python, "-m", "pip", "wheel", "--quiet", "--no-deps", ".", cwd=folder / "older")
    return next((folder / "older").glob("*.whl"))


def check_upgrade(python: Path, wheel: Path, folder: Path) -> None:
    """Code that an older wheel compiled outlives it on disk, and must not run."""
    cache = folder / "cache"
    for each, expected in ((build_older_wheel(python, folder), "False"), (wheel, "True")):
        run(python, "-m", "pip", "install", "--quiet", "--upgrade", each, cwd=folder)
        agree = run(python, "-c", ENGINES_AGREE, cache, cwd=folder).strip()
        if agree != expected or not any(cache.rglob("*.nbc")):
            sys.exit(f"{each.name}: that the engines agree is {agree}, or nothing was cached")
    print(f"{wheel.name}: an upgrade runs none of the older wheel's compiled code")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        venv.create(folder / "env", with_pip=True, symlinks=os.name != "nt")
        python = folder / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"
        run("git", "clone", "--quiet", ROOT, "clone", cwd=folder)
        run(python, "-m", "pip", "wheel", "--quiet", "--no-deps", "./clone", cwd=folder)
        wheel = next(folder.glob("*.whl"))
        check_upgrade(python, wheel, folder)
        check_install(python, str(wheel), folder)
        check_install(python, f"git+{(folder / 'clone').as_uri()}", folder)


if __name__ == "__main__":
    main()
