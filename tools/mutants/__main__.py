"""Break the kernels one place at a time, and list the mutants that the emulated tests miss."""

import argparse
import os
import sys
import tempfile
import tomllib
from collections.abc import Sequence
from pathlib import Path

# Before NumPy and the model libraries load: a child that is forked after OpenMP starts hangs.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest

from tests import emulator
from tools.mutants.places import Mutant, find_mutants
from tools.mutants.report import KILLS, SURVIVORS, Verdict, summarise
from tools.mutants.trials import Trials
from warpwood.runtime.cuda import kernel_folder


def main(arguments: Sequence[str]) -> int:
    files = {path.name: path for path in sorted(kernel_folder().glob("*.cu*"))}
    parser = argparse.ArgumentParser(prog="python -m tools.mutants", description=__doc__)
    parser.add_argument("files", nargs="*", help="kernel files, such as bfs.cu (default: all)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="mutants at a time")
    parser.add_argument("--tests", nargs="+", default=[], help="use only the tests in these paths")
    options = parser.parse_args(arguments)
    names = [Path(name).name for name in options.files] or list(files)
    if unknown := set(names) - files.keys():
        parser.error(f"{sorted(unknown)} are not among {', '.join(files)}")
    if reason := emulator.why_unavailable():
        parser.error(reason)
    mutants = [mutant for name in names for mutant in find_mutants(name, files[name].read_text())]
    verdicts: dict[Mutant, Verdict] = {}

    def report(mutant: Mutant, verdict: Verdict, test: str) -> None:
        verdicts[mutant] = verdict
        place = f"{mutant.file_name}:{mutant.line_number} {mutant.kind}"
        outcome = verdict.name.lower() + (f" in {test}" if verdict in KILLS else "")
        print(f"{len(verdicts)}/{len(mutants)} {place}: {outcome}", flush=True)

    print(f"{len(mutants)} mutants. First the emulated tests run as they are.", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        tempfile.tempdir = scratch  # the children leave without cleaning up
        flags = ["-m", "emulated", "-qq", "-p", "no:cacheprovider", "--tb=no", "--disable-warnings"]
        pytest.main([*flags, *options.tests], [Trials(mutants, max(1, options.jobs), report)])
        tempfile.tempdir = None
    if len(verdicts) < len(mutants):
        return 2
    in_order = {mutant: verdicts[mutant] for mutant in mutants}
    return 0 if summarise(in_order, tomllib.loads(SURVIVORS.read_text())) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
