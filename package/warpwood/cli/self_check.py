"""Run every operation on seeded input, and compare each engine's answers with NumPy's."""

from collections.abc import Sequence

from warpwood.arrays import Array
from warpwood.operations import OPERATIONS, Entry, Samples
from warpwood.support.progress import progress_bar

AGREES = "agrees"
SCALE = 11


def compare_with_numpy(engines: Sequence[str]) -> dict[str, dict[str, str]]:
    """The verdict for each operation and engine."""
    samples, verdicts = Samples(SCALE), {}
    with progress_bar("Checking", len(OPERATIONS), enabled=True) as advance:
        for name, entry in OPERATIONS.items():
            expected = entry.call(samples, "numpy")
            verdicts[name] = {each: _verdict(entry, samples, each, expected) for each in engines}
            advance(1)
    return verdicts


def _verdict(entry: Entry, samples: Samples, engine: str, expected: Sequence[Array]) -> str:
    try:
        found = entry.call(samples, engine)
    except Exception as error:  # a failing card is what this command is for
        return f"FAILS: {type(error).__name__}: {str(error).partition(chr(10))[0]}"
    return AGREES if entry.agree(found, expected) else "DIFFERS"
