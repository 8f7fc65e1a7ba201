"""The frame of the command line: registers the commands and turns failures into exit statuses.

Each command imports what is heavy inside its own function, so that starting stays quick.
"""

import functools
import inspect
import io
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from dataclasses import is_dataclass
from typing import Any

import typer

import warpwood
from warpwood.cli import branches, explain, features, graph_commands, histogram, machine, monitor
from warpwood.cli.options import CommonFlags
from warpwood.cli.output import remark, say
from warpwood.errors import WarpwoodError

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": machine.demo,
    "device": machine.device,
    "warm-up": machine.warm_up,
    "bfs": graph_commands.bfs,
    "paths": graph_commands.paths,
    "pagerank": graph_commands.pagerank,
    "centrality": graph_commands.centrality,
    "components": graph_commands.components,
    "communities": graph_commands.communities,
    "similar": graph_commands.similar,
    "features": features.command,
    "histogram": histogram.command,
    "branches": branches.command,
    "monitor": monitor.command,
    "explain": explain.command,
    "profile": machine.profile,
}
BAD_INPUT = 2
OWN_FAULT = 3
INTERRUPTED = 130  # what a shell reports for SIGINT
PIPE_CLOSED = 141  # and for SIGPIPE

# Newer Typers carry their own copy of Click, and export its usage error only as this base class.
_UsageError: Any = typer.BadParameter.__base__

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"warpwood {warpwood.__version__}")
        raise typer.Exit


@app.callback()
def _frame(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Graph and tree analytics, with the same answers on a GPU and on a laptop."""


def _flags_of(function: Any) -> list[inspect.Parameter]:
    """The parameters of `function`, with each dataclass spread into its fields, in help order."""
    parameters = inspect.signature(function).parameters.values()
    return [
        flag.replace(kind=flag.KEYWORD_ONLY)
        for each in sorted(parameters, key=lambda each: each.annotation is CommonFlags)
        for flag in (_flags_of(each.annotation) if is_dataclass(each.annotation) else [each])
    ]


def _call(function: Any, values: dict[str, Any]) -> Any:
    """Call `function` with the values of its flags, gathered into their dataclasses again."""
    given = {
        name: _call(each.annotation, values) if is_dataclass(each.annotation) else values[name]
        for name, each in inspect.signature(function).parameters.items()
    }
    return function(**given)


def _register(name: str, command: Callable[..., None]) -> None:
    @functools.wraps(command)
    def run(**values: object) -> None:
        try:
            _call(command, values)
        except BrokenPipeError:  # Typer would exit with 1, which here means drift
            raise typer.Exit(_leave_closed_pipe()) from None

    flags = _flags_of(command)
    run.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    run.__annotations__ = {flag.name: flag.annotation for flag in flags}
    # Whatever follows the name of a profiled script is the script's, even if it looks like a flag.
    app.command(name, context_settings={"allow_interspersed_args": name != "profile"})(run)


for _name, _command in COMMANDS.items():
    _register(_name, _command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line on `arguments`, by default the process's, and return the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the console cannot show
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: remark(f"warning: {message}")
            return _run(list(sys.argv[1:] if arguments is None else arguments))
    except BrokenPipeError:
        return _leave_closed_pipe()
    except KeyboardInterrupt:
        return INTERRUPTED


def _run(arguments: list[str]) -> int:
    try:
        command = typer.main.get_command(app)
        status = command.main(arguments or ["--help"], "warpwood", standalone_mode=False)
        sys.stdout.flush()
        return int(status or 0)
    except BrokenPipeError:
        raise
    except _UsageError as error:
        usage = error.ctx.command_path if error.ctx else "warpwood"
        message = f"{error.format_message()} (see `{usage} --help`)"
    except WarpwoodError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError as error:
        message = f"out of memory. {error}"
    except Exception as error:  # Python would exit with 1, which here means drift
        for line in "".join(traceback.format_exception(error)).splitlines():
            remark(line)
        remark("error: warpwood failed unexpectedly; please report this, with the lines above")
        return OWN_FAULT
    remark(f"error: {message}")
    return BAD_INPUT


def _leave_closed_pipe() -> int:
    """Point the output at nothing, or Python would complain as it flushes at exit."""
    nothing = os.open(os.devnull, os.O_WRONLY)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(nothing, stream.fileno())
    return PIPE_CLOSED
