"""`warpwood profile`: run a NetworkX script with the backend on, and show where its time goes."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from warpwood.errors import InputError

# Whatever follows the script's name is the script's, even if it looks like one of our flags.
CONTEXT_SETTINGS = {"allow_interspersed_args": False}
_RUN = "from warpwood.integrations.networkx.report import profile; profile()"


def command(
    script: Annotated[Path, typer.Argument(help="A Python program that uses NetworkX.")],
    arguments: Annotated[list[str] | None, typer.Argument(help="The script's own.")] = None,
) -> None:
    """Run a NetworkX script with the backend on, and show where its time goes."""
    if not script.is_file():
        raise InputError(f"there is no script at {script}")
    environment = os.environ | {"NETWORKX_BACKEND_PRIORITY": "warpwood"}
    line = [sys.executable, "-c", _RUN, str(script), *(arguments or [])]
    status = subprocess.call(line, env=environment)
    raise typer.Exit(status if status >= 0 else 128 - status)  # as a shell reports a signal
