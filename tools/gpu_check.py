"""Check and time every kernel on this machine's GPU. Installs nothing, and goes on after a failure.

It comes in three parts of under eight minutes each. In the first, the tests and the two sanitizer
runs share the card, and then `device --check` has it alone. The other two are benchmarks.
`--rehearse` runs the same steps on the emulator at tiny sizes.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from tools import kernel_status, measurements, provenance
from tools.measurements import ROOT

STEPS = ("tests", "memcheck", "racecheck", "self-check", "benchmarks")
THIRD_PART = ("test_distances", "test_structure", "test_explain")
# In seconds, for one part. The benchmarks have what other steps leave of it.
WHOLE_LIMIT, CHECKS_LIMIT, SELF_CHECK_LIMIT = 465, 340, 110
_PYTEST = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--require-gpu"]
_PYTEST += ["-p", "no:cacheprovider", "--durations=15", "-o", "faulthandler_timeout=60"]
# The checks run side by side, and would starve each other with a pool per process and core.
_FEW_THREADS = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "WARPWOOD_NUM_THREADS": "2"}


class Run:
    def __init__(self, logs: Path, *, rehearse: bool) -> None:
        self.logs, self.rehearse = logs, rehearse
        self.deadline = time.monotonic() + WHOLE_LIMIT
        paths = [ROOT / "tests/emulator/site"] * rehearse + [ROOT / "package", ROOT]
        search_path = [*map(str, paths), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.environment = os.environ | {"PYTHONPATH": os.pathsep.join(search_path)}
        if rehearse:
            self.environment["WARPWOOD_EMULATED"] = "1"

    def command(self, name: str, command: list[str], limit: int) -> dict[str, Any]:
        """Run one step into its log. At the limit it gets Ctrl-C, so that pytest saves its part."""
        start = time.monotonic()
        environment = self.environment | (_FEW_THREADS if name in STEPS[:3] else {})
        with (self.logs / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                command, cwd=ROOT, env=environment, stdout=log, stderr=log, process_group=0
            )
            try:
                outcome = "passed" if process.wait(limit) == 0 else "FAILED"
            except subprocess.TimeoutExpired:
                outcome = "TIMED OUT"
                os.killpg(process.pid, signal.SIGINT)
                try:
                    process.wait(10)
                except subprocess.TimeoutExpired:
                    os.killpg(process.pid, signal.SIGKILL)
        return {"outcome": outcome, "seconds": round(time.monotonic() - start)}

    def pytest(
        self, name: str, arguments: list[str], limit: int, wrapper: tuple[str, ...] = ()
    ) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder) / "report.xml"
            step = self.command(
                name, [*wrapper, *_PYTEST, f"--junitxml={report}", *arguments], limit
            )
            if report.exists():
                totals = ElementTree.parse(report).getroot()[0].attrib
                failed, skipped = int(totals["failures"]) + int(totals["errors"]), totals["skipped"]
                passed = int(totals["tests"]) - failed - int(skipped)
                step |= {"passed": passed, "failed": failed, "skipped": int(skipped)}
        return step

    def check(self, name: str) -> dict[str, Any]:
        if name == "tests":
            workers = min(12, (os.cpu_count() or 1) * 3 // 4)
            parallel = ["-n", str(workers), "--dist", "worksteal"] if find_spec("xdist") else []
            marks = "gpu and sanitize" if self.rehearse else "gpu"
            return self.pytest(name, ["-m", marks, *parallel], CHECKS_LIMIT)
        sanitizer = shutil.which("compute-sanitizer")
        if sanitizer is None and not self.rehearse:
            return {"outcome": "skipped: compute-sanitizer is not on the PATH"}
        wrapper = (str(sanitizer), "--tool", name, "--error-exitcode", "99")
        if name == "racecheck":  # it warns of CuPy's own scan kernels, which rely on warp order
            wrapper += ("--kernel-name-exclude", "kns=cupy_")
        arguments = ["-m", "gpu and sanitize", "-p", "tools.exact_allocations"]
        return self.pytest(name, arguments, CHECKS_LIMIT, () if self.rehearse else wrapper)

    def self_check(self) -> dict[str, Any]:
        command = [sys.executable, "-m", "warpwood", "device", "--check"]
        return self.command("self-check", command, SELF_CHECK_LIMIT)

    def benchmarks(self, part: int) -> tuple[dict[str, Any], list[measurements.Measurement]]:
        with tempfile.TemporaryDirectory() as folder:
            results = Path(folder) / "benchmarks.json"
            files = sorted(ROOT.glob("benchmarks/test_*.py"))
            chosen = [path for path in files if (path.stem in THIRD_PART) == (part == 3)]
            arguments = [*map(str, chosen), "-m", "gpu", f"--benchmark-json={results}"]
            arguments += ["--benchmark-quiet"]
            arguments += ["--scale", "tiny" if self.rehearse else "full"]
            step = self.pytest("benchmarks", arguments, int(self.deadline - time.monotonic()))
            return step, measurements.condense(results)

    def card(self) -> dict[str, Any]:
        command = [sys.executable, "-m", "warpwood", "device", "--json"]
        described: dict[str, Any] = json.loads(
            subprocess.check_output(command, cwd=ROOT, env=self.environment)
        )
        return described


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, help="default: benchmarks/results")
    parser.add_argument("--logs", type=Path, default=ROOT / "build" / "gpu-check")
    parser.add_argument("--commit", help="the commit to record, where the checkout has no .git")
    parser.add_argument("--steps", nargs="+", choices=STEPS)
    parser.add_argument("--part", type=int, choices=(1, 2, 3), default=1)
    parser.add_argument("--rehearse", action="store_true")
    options = parser.parse_args()
    options.steps = options.steps or (STEPS[:4] if options.part == 1 else STEPS[4:])
    return options


def main() -> int:
    options = _parse_arguments()
    options.logs.mkdir(parents=True, exist_ok=True)
    run = Run(options.logs, rehearse=options.rehearse)
    card = run.card()
    if not card["gpu_available"]:
        print(f"There is no GPU to check. {card['reason']}", file=sys.stderr)
        return 2

    checks = [name for name in STEPS[:3] if name in options.steps]
    with ThreadPoolExecutor() as pool:
        steps = dict(zip(checks, pool.map(run.check, checks), strict=True))
    if "self-check" in options.steps:
        steps["self-check"] = run.self_check()
    records: list[measurements.Measurement] = []
    if "benchmarks" in options.steps:
        steps["benchmarks"], records = run.benchmarks(options.part)

    facts = {"card": card["name"], "emulated": options.rehearse}
    facts |= provenance.describe(options.commit) | {"threads": card["threads"]}
    failed = [name for name, step in steps.items() if step["outcome"] in ("FAILED", "TIMED OUT")]
    # Only a clean run on hardware may replace the committed results.
    output = options.output or (
        options.logs if options.rehearse or failed else measurements.RESULTS
    )
    measurements.keep(output / "gpu", facts, records)
    if set(STEPS[:4]) <= steps.keys():
        kernel_status.record(output / "cards", facts, steps)

    for name in failed:
        print(f"--- the end of {name}.log\n{(options.logs / f'{name}.log').read_text()[-1500:]}")
    print(f"\n{card['name']}, written to {output}")
    print(measurements.summary(records, only_targets=True))
    for name, step in steps.items():
        details = ", ".join(f"{value} {key}" for key, value in step.items() if key != "outcome")
        print(f"{name:<11} {step['outcome']:<10} {details}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
