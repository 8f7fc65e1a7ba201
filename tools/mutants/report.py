"""Judge a run: enough mutants must die, and each survivor needs an explanation."""

import signal
from enum import IntEnum
from pathlib import Path

from tools.mutants.places import Mutant

SURVIVORS = Path(__file__).with_name("survivors.toml")
LEAST_KILLED = 0.9


class Verdict(IntEnum):
    """How a trial ended, as its process's exit code."""

    SURVIVED = 10
    FAULTED = 11  # the emulator reported it
    FAILED = 12  # a test's own check did
    HUNG = -getattr(signal, "SIGPROF", 27)  # Windows has none
    BROKE_THE_TOOL = 13


KILLS = (Verdict.FAULTED, Verdict.FAILED, Verdict.HUNG)


def summarise(verdicts: dict[Mutant, Verdict], explanations: dict[str, dict[str, str]]) -> bool:
    """Print the survivors and the score, and return whether they are acceptable."""
    problems = []
    for mutant, verdict in verdicts.items():
        place = f"{mutant.file_name}:{mutant.line_number}: {mutant.name}"
        why = explanations.get(mutant.file_name, {}).get(mutant.name)
        if verdict == Verdict.BROKE_THE_TOOL:
            problems.append(f"{place}\n    did not compile, or its trial crashed")
        elif verdict == Verdict.SURVIVED and why:
            print(f"{place}\n    survives: {why}")
        elif verdict == Verdict.SURVIVED:
            problems.append(f"{place}\n    SURVIVED: kill it, or explain it in {SURVIVORS.name}")
    killed = sum(verdict in KILLS for verdict in verdicts.values())
    score = f"{killed} of {len(verdicts)} mutants killed ({killed / len(verdicts):.1%})"
    print(*problems, f"{score}; {LEAST_KILLED:.0%} must be", sep="\n")
    return not problems and killed >= LEAST_KILLED * len(verdicts)
