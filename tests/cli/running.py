"""Run the command line inside the test's process, or in one of its own."""

import os
import subprocess
import sys

from warpwood.cli.app import main


def run(capsys, *arguments):
    """The exit status, standard output and standard error."""
    status = main(list(map(str, arguments)))
    return status, *capsys.readouterr()


def start(*arguments, python=("-m", "warpwood"), **environment):
    return subprocess.Popen(
        [sys.executable, *python, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
