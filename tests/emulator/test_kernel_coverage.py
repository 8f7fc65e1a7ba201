"""The plugin that demands a launch of every kernel, run on a small suite of its own."""

import os
import re
import subprocess
import sys

import pytest

from tests import emulator
from tests.emulator import discovery
from warpwood.runtime.cuda import kernel_folder

CONFTEST = """
from tests.emulator import discovery
pytest_plugins = ["tests.emulator.kernel_coverage"]
discovery.instances = lambda: {kernels!r}
"""
SUITE = """
import pytest
from tests import emulator

@pytest.mark.emulated
@pytest.mark.parametrize("name", ["first<i32>", "second"])
def test_launch(name):
    emulator.launches[name] += 1
"""


def run_suite(folder, kernels, *options):
    (folder / "pytest.ini").write_text("[pytest]\ntestpaths = suite\nmarkers = emulated\n")
    (folder / "conftest.py").write_text(CONFTEST.format(kernels=kernels))
    (folder / "suite").mkdir()
    (folder / "suite" / "test_suite.py").write_text(SUITE)
    root = emulator.SITE.parents[2]
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(root), str(root / "package")]),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    command = [sys.executable, "-m", "pytest", *options]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.usefixtures("emulated")
@pytest.mark.parametrize("workers", [0, 2])
def test_a_whole_run_fails_naming_only_what_was_never_launched(tmp_path, workers):
    if workers:
        pytest.importorskip("xdist")
    options = ["-p", "xdist.plugin", "-n", str(workers)] if workers else ["-m", "not gpu"]
    done = run_suite(tmp_path, ["first<i32>", "first<i64>", "second"], *options)
    assert done.returncode == 1, done.stdout + done.stderr
    report = done.stdout.partition("these kernels")[2]
    assert re.findall(r"first<\w+>|second", report) == ["first<i64>"]


@pytest.mark.usefixtures("emulated")
@pytest.mark.parametrize(
    ("kernels", "options"),
    [(["second"], []), (["third"], ["-k", "second"]), (["third"], ["suite/test_suite.py"])],
)
def test_a_covering_or_narrowed_run_passes(tmp_path, kernels, options):
    done = run_suite(tmp_path, kernels, *options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_cu_file_is_discovered():
    declared = {file.file_name for file in discovery.kernel_files()}
    assert declared == {path.name for path in kernel_folder().glob("*.cu")}


def test_no_two_kernels_share_a_name():
    names = discovery.instances()
    assert "widen_float32" in names
    assert sorted(names) == sorted(set(names))
