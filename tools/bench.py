"""Run the CPU benchmarks, keep their results, and rewrite the pages that show them.

Name some areas, such as `graphs reading`, to measure only those. With `-k`, a run is only printed,
unless `--keep` lets it replace the results of the works that it measured.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tools import measurements, provenance
from tools.performance_pages import AREAS, write_pages
from warpwood.runtime import cpu

# These need peers that install only on a newer Python.
ON_NEWEST = ("explain",)
# These have peers that take minutes, and run only when they are named.
APART = ("distances", "programs", "scripts")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", help=", ".join(AREAS))
    parser.add_argument("-k", help="pytest's way to choose tests")
    parser.add_argument("--keep", action="store_true", help="keep the results of a run with -k")
    parser.add_argument("--page-only", action="store_true", help="use the kept results")
    parser.add_argument("--newest", help="the Python that has the newest libraries")
    parser.add_argument("--no-pages", action="store_true", help="only keep the results")
    options = parser.parse_args()
    failed, keep = [], options.keep or not options.k
    for area in [] if options.page_only else options.areas or [a for a in AREAS if a not in APART]:
        if options.newest and area in ON_NEWEST:
            command = [options.newest, "-m", "tools.bench", "--no-pages", area]
            narrowing = ["-k", options.k] * bool(options.k) + ["--keep"] * options.keep
            status = subprocess.call(command + narrowing)
        else:
            status = _measure(area, options.k, keep)
        failed += [area] * bool(status)
    if keep and not options.no_pages:
        write_pages()
    if failed:
        print(f"These failed, and keep their earlier results: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


def _measure(area: str, keywords: str | None, keep: bool) -> int:
    """Each area has a process to itself, so that none inherits another's threads or memory."""
    with tempfile.TemporaryDirectory() as folder:
        raw = Path(folder) / "benchmarks.json"
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-m", "not gpu"]
        command += ["--benchmark-quiet", f"--benchmark-json={raw}", "-k", keywords or ""]
        status = subprocess.call([*command, f"benchmarks/test_{area}.py"], cwd=measurements.ROOT)
        records = measurements.condense(raw)
    if status == pytest.ExitCode.NO_TESTS_COLLECTED:  # an area for the GPU alone
        return 0
    print(measurements.summary(records), flush=True)
    if status == 0 and keep:
        facts = provenance.describe() | {"threads": cpu.n_threads()}
        measurements.keep(measurements.RESULTS / "cpu", facts, records, is_part=bool(keywords))
    return status


if __name__ == "__main__":
    sys.exit(main())
