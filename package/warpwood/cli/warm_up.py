"""`warpwood warm-up`: compile everything now, so that no later run waits for a compiler."""

from warpwood.cli import options, output


def command(engine: options.Engine = None, as_json: options.Json = False) -> None:
    """Compile every operation now, so that no later run waits for it."""
    from warpwood.warming import warm_up

    engines = warm_up(engine=engine, progress=True)
    if as_json:
        output.print_json({"engines": engines})
    else:
        output.say(f"Every operation is ready on {' and '.join(engines)}.")
