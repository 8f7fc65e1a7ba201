"""The commands about this machine: what runs here, whether it is right, and how fast it is."""

import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import warpwood as ww
from warpwood.cli import options, output
from warpwood.errors import InputError


def demo(engine: options.Engine = None, as_json: options.Json = False) -> None:
    """Run a short tour on generated data, check the answers, and race NetworkX."""
    from warpwood.cli.demo_steps import run_steps

    info = ww.device.info()
    chosen = ww.device.named_engine(engine) or info.engines[0]
    where = info.name if chosen == "cuda" else "the CPU"
    output.remark(f"Running on {where} with the {chosen} engine. A first run compiles its kernels.")
    steps = []
    for step in run_steps(chosen):
        steps.append(step)
        if not as_json:
            race = ""
            if step.networkx_seconds is not None:
                ratio = step.networkx_seconds / step.seconds
                race = f"; NetworkX {step.networkx_seconds * 1e3:,.1f} ms, {ratio:,.1f}x as long"
            output.say()
            output.say(f"{step.operation}: {step.work}")
            output.say(f"  {step.finding}")
            output.say(f"  {step.seconds * 1e3:,.2f} ms once warm{race}")
            output.say(f"  {'agrees with' if step.correct else 'DIFFERS FROM'} {step.oracle}")
    if as_json:
        output.print_json({"engine": chosen, "steps": [asdict(step) for step in steps]})
    if not all(step.correct for step in steps):
        raise typer.Exit(1)


def device(
    check: bool = options.switch("--check", "Compare every operation on every engine with NumPy."),
    engine: options.Engine = None,
    as_json: options.Json = False,
) -> None:
    """Show the GPU, or why there is none, and the engines that can run."""
    from warpwood.runtime.cpu import n_threads
    from warpwood.runtime.verdicts import AGREES, kept

    info = ww.device.info()
    named = None if engine is None else ww.device.named_engine(engine)
    if not as_json:
        card = f"{info.name}, {info.memory / 2**30:.0f} GiB" if info.memory else None
        output.say(f"GPU:     {card or f'none. {info.reason}'}")
        output.say(f"Engines: {', '.join(info.engines)}")
        output.say(f"Threads: {n_threads()}")
    checks, on_gpu = {}, {}
    if check:
        from warpwood.operations.checking import compare_with_numpy

        engines = [named] if named else [name for name in info.engines if name != "numpy"]
        checks = compare_with_numpy(engines or ["numpy"])
    if info.gpu_available:
        from warpwood.operations import OPERATIONS

        on_gpu = {name: kept(name) for name in OPERATIONS}
    if as_json:
        facts = {"threads": n_threads(), "checks": checks, "gpu_verdicts": on_gpu}
        output.print_json(asdict(info) | facts)
    elif check:
        output.say()
        headers = ["against NumPy", *next(iter(checks.values()))]
        output.print_table(headers, [[name, *row.values()] for name, row in checks.items()])
    elif on_gpu:
        n_passed, n_open = (list(on_gpu.values()).count(each) for each in (AGREES, None))
        output.say(f"Checks:  {n_passed} operations passed on this GPU, and {n_open} are unchecked")
        for name, verdict in on_gpu.items():
            if verdict not in (AGREES, None):
                output.say(f"         {name} stays on the CPU. {verdict}")
    if any(verdict != AGREES for row in checks.values() for verdict in row.values()):
        raise typer.Exit(1)


def warm_up(engine: options.Engine = None, as_json: options.Json = False) -> None:
    """Compile every operation now, so that no later run waits for it."""
    engines = ww.warm_up(engine=engine, progress=True)
    if as_json:
        output.print_json({"engines": engines})
    else:
        output.say(f"Every operation is ready on {' and '.join(engines)}.")


def profile(
    script: Annotated[Path, typer.Argument(help="A Python program that uses NetworkX.")],
    arguments: Annotated[list[str] | None, typer.Argument(help="The script's own.")] = None,
) -> None:
    """Run a NetworkX script with the backend on, and show where its time goes."""
    if not script.is_file():
        raise InputError(f"there is no script at {script}")
    environment = os.environ | {"NETWORKX_BACKEND_PRIORITY": "warpwood"}
    program = "from warpwood.integrations.networkx.report import profile; profile()"
    line = [sys.executable, "-c", program, str(script), *(arguments or [])]
    status = subprocess.call(line, env=environment)
    raise typer.Exit(status if status >= 0 else 128 - status)  # as a shell reports a signal
