"""`warpwood demo`: a fraud model, four operations and a NetworkX script, checked and timed."""

import typer

from warpwood.cli import options, output


def command(engine: options.Engine = None, as_json: options.Json = False) -> None:
    """Run a short tour on generated data, check the answers, and race NetworkX."""
    from dataclasses import asdict

    from warpwood import device
    from warpwood.cli.demo_steps import run_steps

    info = device.info()
    chosen = device.named_engine(engine) or info.engines[0]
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
