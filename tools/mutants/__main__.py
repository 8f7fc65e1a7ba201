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
from tools.mutants.trials import Trials, Verdict
from warpwood.runtime.signatures import kernel_folder

SURVIVORS = Path(__file__).with_name("survivors.toml")
LEAST_KILLED = 0.9


def summarise(verdicts: dict[Mutant, Verdict], explanations: dict[str, dict[str, str]]) -> bool:
    """Print the survivors and the score, and return whether they are acceptable."""
    names = {(mutant.file_name, mutant.name) for mutant in verdicts}
    problems = [
        f"{file_name}: {SURVIVORS.name} explains a mutant that is gone: {name}"
        for file_name in sorted({mutant.file_name for mutant in verdicts})
        for name in explanations.get(file_name, {})
        if (file_name, name) not in names
    ]
    for mutant, verdict in verdicts.items():
        place = f"{mutant.file_name}:{mutant.line_number}: {mutant.name}"
        why = explanations.get(mutant.file_name, {}).get(mutant.name)
        if verdict == Verdict.BROKE_THE_TOOL:
            problems.append(f"{place}\n    did not compile, or its trial crashed")
        elif verdict == Verdict.SURVIVED and why:
            print(f"{place}\n    survives: {why}")
        elif verdict == Verdict.SURVIVED:
            problems.append(f"{place}\n    SURVIVED: kill it, or explain it in {SURVIVORS.name}")
    killed = list(verdicts.values()).count(Verdict.KILLED)
    score = f"{killed} of {len(verdicts)} mutants killed ({killed / len(verdicts):.1%})"
    print(*problems, f"{score}; {LEAST_KILLED:.0%} must be", sep="\n")
    return not problems and killed >= LEAST_KILLED * len(verdicts)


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

    def report(mutant: Mutant, verdict: Verdict) -> None:
        verdicts[mutant] = verdict
        place = f"{mutant.file_name}:{mutant.line_number} {mutant.kind}"
        print(f"{len(verdicts)}/{len(mutants)} {place}: {verdict.name.lower()}", flush=True)

    print(f"{len(mutants)} mutants. First the emulated tests run once as they are.", flush=True)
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
