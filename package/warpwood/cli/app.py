"""The frame of the command line: registers the commands and turns failures into exit statuses.

Each command imports what is heavy inside its own function, so that starting stays quick.
"""

import functools
import io
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from types import ModuleType
from typing import Annotated, Any

import typer

import warpwood
from warpwood.cli.flag_groups import with_groups_spread
from warpwood.cli.output import remark, say
from warpwood.errors import WarpwoodError

# Each is the `command` of the module of that name.
COMMANDS = (
    "demo",
    "device",
    "warm-up",
    "bfs",
    "paths",
    "pagerank",
    "centrality",
    "components",
    "communities",
    "similar",
    "features",
    "histogram",
    "branches",
    "monitor",
    "explain",
    "profile",
)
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
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Graph and tree analytics, with the same answers on a GPU and on a laptop."""


def _register(name: str, module: ModuleType) -> None:
    command: Callable[..., None] = module.command

    @functools.wraps(command)
    def run(**arguments: object) -> None:
        try:
            command(**arguments)
        except BrokenPipeError:  # Typer would exit with 1, which here means drift
            raise typer.Exit(_leave_closed_pipe()) from None

    settings = getattr(module, "CONTEXT_SETTINGS", None)
    app.command(name, context_settings=settings)(with_groups_spread(run))


for _name in COMMANDS:
    _register(_name, import_module(f"warpwood.cli.{_name.replace('-', '_')}"))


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
