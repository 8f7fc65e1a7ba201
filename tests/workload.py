"""Every operation on one set of shared objects, for the tests of threads and processes."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from warpwood.operations import OPERATIONS

ROOT = Path(__file__).resolve().parents[1]


def run_all(samples, engine, names=OPERATIONS):
    return {name: OPERATIONS[name].call(samples, engine) for name in names}


def assert_same(answers, expected):
    """One engine repeats itself bit for bit."""
    for name, arrays in expected.items():
        for found, right in zip(answers[name], arrays, strict=True):
            np.testing.assert_array_equal(found, right, err_msg=name)


def python(*arguments, environment=None, package=ROOT / "package", **options):
    """Start a new interpreter that finds `package` and the tests."""
    paths = [os.environ.get("PYTHONPATH"), str(package), str(ROOT)]
    paths = paths if package == ROOT / "package" else [str(package), *paths]
    settings = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, paths))}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, env=settings | (environment or {}), **streams, **options)


def output_of(process):
    try:
        output = process.communicate(timeout=300)[0]
    finally:
        process.kill()
    assert process.returncode == 0, output
    return output
