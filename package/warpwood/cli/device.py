"""`warpwood device`: what runs here, and whether it gives the right answers."""

from dataclasses import asdict
from typing import Annotated

import typer

from warpwood.cli import options, output


def command(
    check: Annotated[
        bool, typer.Option("--check", help="Compare every operation on every engine with NumPy.")
    ] = False,
    engine: options.Engine = None,
    as_json: options.Json = False,
) -> None:
    """Show the GPU, or why there is none, and the engines that can run."""
    from warpwood import device
    from warpwood.runtime import cpu
    from warpwood.runtime.verdicts import AGREES

    info = device.info()
    named = None if engine is None else device.named_engine(engine)
    if not as_json:
        card = f"{info.name}, {info.memory / 2**30:.0f} GiB" if info.memory else None
        output.say(f"GPU:     {card or f'none. {info.reason}'}")
        output.say(f"Engines: {', '.join(info.engines)}")
        output.say(f"Threads: {cpu.n_threads()}")
    verdicts: dict[str, dict[str, str]] = {}
    if check:
        from warpwood.cli.self_check import compare_with_numpy

        engines = [named] if named else [name for name in info.engines if name != "numpy"]
        verdicts = compare_with_numpy(engines or ["numpy"])
    kept = _kept_verdicts() if info.gpu_available else {}
    if as_json:
        facts = {"threads": cpu.n_threads(), "checks": verdicts, "gpu_verdicts": kept}
        output.print_json(asdict(info) | facts)
    elif kept and not check:
        n_passed, n_open = (list(kept.values()).count(each) for each in (AGREES, None))
        output.say(f"Checks:  {n_passed} operations passed on this GPU, and {n_open} are unchecked")
        for name, verdict in kept.items():
            if verdict not in (AGREES, None):
                output.say(f"         {name} stays on the CPU. {verdict}")
    elif check:
        output.say()
        headers = ["against NumPy", *next(iter(verdicts.values()))]
        output.print_table(headers, [[name, *row.values()] for name, row in verdicts.items()])
    if any(verdict != AGREES for row in verdicts.values() for verdict in row.values()):
        raise typer.Exit(1)


def _kept_verdicts() -> dict[str, str | None]:
    from warpwood.operations import OPERATIONS
    from warpwood.runtime import verdicts

    return {name: verdicts.kept(name) for name in OPERATIONS}
