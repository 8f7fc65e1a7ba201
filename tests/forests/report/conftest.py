import os
import shutil
import subprocess

import pytest

from tests.forests.report.pages import Page

BROWSER_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1200,900"),
]


@pytest.fixture
def browse(tmp_path):
    """Open a file in headless Chromium, and return the page as its script left it."""
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if browser is None:
        pytest.skip("no chromium is on PATH")
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    flags = [*BROWSER_FLAGS, *["--no-sandbox"] * as_root, f"--user-data-dir={tmp_path / 'profile'}"]

    def load(path, fragment=""):
        command = [browser, *flags, "--enable-logging=stderr", "--virtual-time-budget=2000"]
        command += ["--dump-dom", path.as_uri() + fragment]
        run = subprocess.run(
            command, capture_output=True, encoding="utf-8", timeout=180, check=True
        )
        assert ":CONSOLE" not in run.stderr
        return Page(run.stdout)

    return load
