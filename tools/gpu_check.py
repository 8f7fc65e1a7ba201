"""Check and time every kernel on this machine's GPU. Installs nothing, and goes on after a failure.

It comes in three parts of under eight minutes each: the checks, and two of benchmarks. Each leaves
a .json and a .log file in one folder, which `--take` then copies into the repository.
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
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tools import kernel_status, measurements, provenance
from tools.measurements import ROOT

THIRD_PART = ("distances", "structure", "explain", "interactions", "features")
PART_SECONDS, CHECKS_SECONDS = 465, 330  # `device --check` has what the tests leave of part 1
SANITIZERS = ("memcheck", "racecheck")
_PYTEST = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--require-gpu"]
_PYTEST += ["-p", "no:cacheprovider", "-p", "tools.gpu_check_plugin"]
_PYTEST += ["--continue-on-collection-errors", "-o", "faulthandler_timeout=120"]
# The checks run side by side, and would starve each other with a pool per process and core.
_FEW_THREADS = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "WARPWOOD_NUM_THREADS": "2"}
_NOTHING_SELECTED = 5  # pytest's exit status


class Ended(NamedTuple):
    """How one process ended."""

    outcome: str
    printed: str
    tests: dict[str, tuple[str, list[str]]]  # each test's outcome, and the kernel files it used


class Part:
    def __init__(self, log: Path, scratch: Path, *, rehearse: bool) -> None:
        self.log, self.scratch, self.rehearse = log, scratch, rehearse
        self.began = time.monotonic()
        paths = [ROOT / "tests/emulator/site"] * rehearse + [ROOT / "package", ROOT]
        search_path = [*map(str, paths), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.environment = os.environ | {"PYTHONPATH": os.pathsep.join(search_path)}
        if rehearse:
            self.environment |= {"WARPWOOD_EMULATED": "1", "WARPWOOD_REHEARSAL": "1"}
            self.environment["WARPWOOD_CACHE_DIR"] = str(scratch)

    def command(self, command: list[str], until: int = PART_SECONDS, **variables: str) -> Ended:
        """At `until` seconds into the part it gets Ctrl-C, so that pytest saves what it has."""
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            process = subprocess.Popen(
                command, cwd=ROOT, env=self.environment | variables,
                stdout=output, stderr=output, process_group=0,
            )  # fmt: skip
            try:
                status = process.wait(
                    None if self.rehearse else self.began + until - time.monotonic()
                )
                outcome = "passed" if status in (0, _NOTHING_SELECTED) else "FAILED"
            except subprocess.TimeoutExpired:
                outcome = "TIMED OUT"
            finally:
                _stop(process)
            output.seek(0)
            printed = output.read()
        with self.log.open("a", encoding="utf-8") as log:
            log.write(f"$ {' '.join(command)}\n{printed}--- {outcome}\n\n")
        return Ended(outcome, printed, {})

    def pytest(self, arguments: list[str], wrapper: tuple[str, ...] = (), **options: Any) -> Ended:
        journal = Path(tempfile.mkdtemp(dir=self.scratch), "journal")
        journal.touch()
        arguments = [f"--journal={journal}", *["--sample"] * self.rehearse, *arguments]
        ended = self.command([*wrapper, *_PYTEST, *arguments], **options)
        lines = map(json.loads, journal.read_text(encoding="utf-8").splitlines())
        return ended._replace(tests={test: (outcome, files) for test, outcome, files in lines})

    def checks(self) -> dict[str, Any]:
        """Each folder of tests has a process of its own, so a fault or a hang spoils no other."""
        collected = self.pytest(["--collect-only", "-m", "gpu", "tests"])
        folders = defaultdict(set)
        for file in (line.partition("::")[0] for line in collected.printed.splitlines()):
            if file.startswith("tests/") and file.endswith(".py"):
                folders[Path(file).parent].add(file)
        shards = [sorted(files) for files in folders.values()]
        if self.rehearse:  # starting a process is most of the cost
            shards = [[file for shard in shards[half::2] for file in shard] for half in (0, 1)]

        def run(tool: str, files: list[str]) -> Ended:
            if tool == "tests":
                return self.pytest(["-m", "gpu", *files], until=CHECKS_SECONDS, **_FEW_THREADS)
            wrapper = ("compute-sanitizer", "--tool", tool, "--error-exitcode", "99")
            if tool == "racecheck":  # it warns of CuPy's own scan kernels, which rely on warp order
                wrapper += ("--kernel-name-exclude", "kns=cupy_")
            arguments = ["-m", "gpu and sanitize", "--no-pool", *files]
            return self.pytest(arguments, wrapper, until=CHECKS_SECONDS, **_FEW_THREADS)

        tools = ["tests", *SANITIZERS * (not self.rehearse and _has_sanitizer())]
        with ThreadPoolExecutor(max(2, min(12, (os.cpu_count() or 1) * 3 // 4))) as pool:
            started = {tool: [pool.submit(run, tool, files) for files in shards] for tool in tools}
        runs = {tool: [future.result() for future in futures] for tool, futures in started.items()}
        steps = {"collection": _step([collected])} | {tool: _step(runs[tool]) for tool in tools}
        for tool in SANITIZERS:
            steps.setdefault(tool, {"outcome": "not run: there is no compute-sanitizer"})
        check = [sys.executable, "-m", "warpwood", "device", "--check", "--engine", "cuda"]
        steps["self-check"] = _step([self.command(check)])
        files = {
            name: hashes
            | {tool: outcome_of(name, runs.get(tool, [])) for tool in kernel_status.STEPS}
            for name, hashes in kernel_status.fingerprints().items()
        }
        return {"steps": steps, "files": files}

    def benchmarks(self, part: int) -> dict[str, Any]:
        results = self.scratch / "benchmarks.json"
        files = sorted(ROOT.glob("benchmarks/test_*.py"))
        arguments = [str(path) for path in files if (path.stem[5:] in THIRD_PART) == (part == 3)]
        arguments += ["-m", "gpu", f"--benchmark-json={results}", "--benchmark-quiet"]
        ended = self.pytest([*arguments, "--scale", "tiny" if self.rehearse else "full"])
        spoiled = [test for test, (outcome, _) in ended.tests.items() if outcome == "failed"]
        spoiled += list(ended.tests)[-1:] * (ended.outcome == "TIMED OUT")
        return {
            "steps": {"benchmarks": _step([ended])},
            "incomplete": sorted({Path(test.partition("::")[0]).stem[5:] for test in spoiled}),
            "measurements": measurements.condense(results),
        }

    def card(self) -> dict[str, Any]:
        command = [sys.executable, "-m", "warpwood", "device", "--json"]
        return dict(json.loads(subprocess.check_output(command, cwd=ROOT, env=self.environment)))


def _has_sanitizer() -> bool:
    return shutil.which("compute-sanitizer") is not None


def _stop(process: subprocess.Popen[bytes]) -> None:
    for number in (signal.SIGINT, signal.SIGKILL):
        if process.poll() is None:
            os.killpg(process.pid, number)
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)


def _step(runs: list[Ended]) -> dict[str, Any]:
    worst = next((run.outcome for run in runs if run.outcome != "passed"), "passed")
    counts = Counter(outcome for run in runs for outcome, _ in run.tests.values())
    return {"outcome": worst if runs else "FAILED", **counts}


def outcome_of(file_name: str, runs: list[Ended]) -> str:
    """What the tests that used one kernel file say of it."""
    found = set()
    for run in runs:
        own = {outcome for outcome, files in run.tests.values() if file_name in files} - {"skipped"}
        all_outcomes = {outcome for outcome, _ in run.tests.values()}
        # A sanitizer fails the whole process, and a process that was cut short may have had more.
        is_unexplained = run.outcome == "FAILED" and not all_outcomes & {"failed", "unfinished"}
        if own and is_unexplained:
            own.add("failed")
        elif own and (run.outcome == "TIMED OUT" or "unfinished" in all_outcomes):
            own.add("unfinished")
        found |= own
    return next((each for each in ("failed", "unfinished", "passed") if each in found), "not run")


def wrong_choices(records: list[measurements.Measurement]) -> list[str]:
    """The works on which `auto` took half as long again as an engine that it could have chosen."""
    lines = []
    for work, contenders in measurements.by_work([r for r in records if r["area"] == "auto"]):
        seconds = {record["by"]: record["seconds"] for record in contenders}
        best = min(seconds.keys() & {"cuda", "numba"}, key=seconds.__getitem__, default=None)
        if best and seconds.get("auto", 0) > 1.5 * seconds[best] + 1e-4:
            times = (measurements.duration(seconds[by]) for by in ("auto", best))
            lines.append(f"{work}: auto took {next(times)}, and {best} {next(times)}")
    return lines


def report(record: dict[str, Any]) -> str:
    lines = []
    for name, file in record.get("files", {}).items():
        lines.append(f"{name:<20}" + "".join(f"{s}: {file[s]:<12}" for s in kernel_status.STEPS))
    if (records := record.get("measurements")) and not record["facts"]["emulated"]:
        lines.append(measurements.summary(records, only_targets=True))
        if any(each["area"] == "auto" for each in records):
            lines += ["Where auto chose wrongly:", *(wrong_choices(records) or ["nowhere"])]
    for name, step in record["steps"].items():
        counts = ", ".join(f"{value} {key}" for key, value in step.items() if key != "outcome")
        lines.append(f"{name:<11} {step['outcome']:<10} {counts}")
    return "\n".join(lines)


def take(folder: Path, results: Path = measurements.RESULTS) -> None:
    """Copy a run into the repository: the kernels' record as it is, and each complete area."""
    parts = [json.loads(path.read_text("utf-8")) for path in sorted(folder.glob("part?.json"))]
    if not parts or any(part["facts"]["emulated"] for part in parts):
        raise SystemExit(f"{folder} holds no results from a real GPU.")
    for part in parts:
        if "files" in part:
            kernel_status.record(results / "cards", part["facts"], part["steps"], part["files"])
        left_out = part.get("incomplete", [])
        whole = [each for each in part.get("measurements", []) if each["area"] not in left_out]
        measurements.keep(results / "gpu", part["facts"], whole)
        for area in left_out:
            print(f"The {area} benchmarks did not all pass, so the old figures stay.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "build" / "gpu-check")
    parser.add_argument("--part", type=int, nargs="+", choices=(1, 2, 3), default=(1, 2, 3))
    parser.add_argument("--commit", help="the commit to record, where the checkout has no .git")
    parser.add_argument("--rehearse", action="store_true", help="a sample, on the emulator")
    parser.add_argument("--take", action="store_true", help="copy --output into the repository")
    options = parser.parse_args()
    if options.take:
        take(options.output)
        return 0
    options.output.mkdir(parents=True, exist_ok=True)
    has_failed = False
    for number in options.part:
        log = options.output / f"part{number}.log"
        with tempfile.TemporaryDirectory() as scratch:
            part = Part(log, Path(scratch), rehearse=options.rehearse)
            card = part.card()
            if not card["gpu_available"]:
                print(f"There is no GPU to check. {card['reason']}", file=sys.stderr)
                return 2
            log.write_text("")
            record = part.checks() if number == 1 else part.benchmarks(number)
        facts = {"card": card["name"], "emulated": options.rehearse}
        record["facts"] = facts | provenance.describe(options.commit) | {"threads": card["threads"]}
        log.with_suffix(".json").write_text(json.dumps(record, indent=1), encoding="utf-8")
        print(
            f"\nPart {number} on the {card['name']}, written to {options.output}\n{report(record)}"
        )
        if any(step["outcome"] in ("FAILED", "TIMED OUT") for step in record["steps"].values()):
            has_failed = True
            lines = log.read_text(encoding="utf-8").splitlines()
            print(*[line for line in lines if "FAIL" in line or line[:5] == "ERROR"][:30], sep="\n")
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
