"""Run the CPU benchmarks, keep their results, and rewrite docs/performance.md from them.

Further arguments, such as `benchmarks/test_graphs.py -k bfs`, go to pytest; that run is
only printed.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tools import measurements, provenance
from tools.performance_page import write_page
from warpwood.runtime import cpu


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--page-only", action="store_true", help="use the kept results")
    options, narrowing = parser.parse_known_args()
    if options.page_only:
        write_page()
        return 0
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        raw = Path(folder) / "benchmarks.json"
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-m", "not gpu"]
        command += ["--benchmark-quiet", f"--benchmark-json={raw}"]
        status = subprocess.call([*command, *(narrowing or ["benchmarks"])], cwd=measurements.ROOT)
        records = measurements.condense(raw)
    print(measurements.summary(records))
    if status == 0 and not narrowing:
        facts = provenance.describe() | {"threads": cpu.n_threads()}
        facts["minutes"] = round((time.monotonic() - start) / 60, 1)
        measurements.write_results(measurements.RESULTS / "cpu.json", facts, records)
        write_page()
    return status


if __name__ == "__main__":
    sys.exit(main())
