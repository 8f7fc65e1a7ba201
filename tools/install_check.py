"""Install the last commit as users do, and run it far from the checkout."""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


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


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        venv.create(folder / "env", with_pip=True, symlinks=os.name != "nt")
        python = folder / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"
        run("git", "clone", "--quiet", ROOT, "clone", cwd=folder)
        run(python, "-m", "pip", "wheel", "--quiet", "--no-deps", "./clone", cwd=folder)
        check_install(python, str(next(folder.glob("*.whl"))), folder)
        check_install(python, f"git+{(folder / 'clone').as_uri()}", folder)


if __name__ == "__main__":
    main()
