"""Run every operation on seeded input, and compare each engine's answers with NumPy's."""

from collections.abc import Iterator, Sequence

from warpwood.operations import OPERATIONS, Samples
from warpwood.operations.checking import failure
from warpwood.runtime import verdicts
from warpwood.support.progress import progress_bar

SCALE = 11


def compare_with_numpy(engines: Sequence[str]) -> dict[str, dict[str, str]]:
    """The verdict for each operation and engine. Those of the card are kept."""
    found: dict[str, dict[str, str]] = {name: {} for name in OPERATIONS}
    with progress_bar("Checking", len(found) * len(engines), enabled=True) as advance:
        for engine in engines:
            checks = verdicts.check_again(list(found)) if engine == "cuda" else _on_cpu(engine)
            for name, verdict in checks:
                found[name][engine] = verdict
                advance(1)
    return found


def _on_cpu(engine: str) -> Iterator[tuple[str, str]]:
    samples = Samples(SCALE)
    for name, entry in OPERATIONS.items():
        try:
            agrees = entry.agree(entry.call(samples, engine), entry.call(samples, "numpy"))
        except Exception as error:  # a failing engine is what this command is for
            yield name, failure(error)
        else:
            yield name, verdicts.AGREES if agrees else verdicts.DIFFERS
