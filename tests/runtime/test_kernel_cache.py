"""Compiled code on disk may be stale, damaged or unwritable, and the answers are still right."""

import errno
import io
import os
import sys
from contextlib import redirect_stderr
from importlib import import_module
from pathlib import Path

import pytest

from tests.workload import ROOT, output_of, python

pytest.importorskip("numba")

from warpwood.runtime import kernel_cache

SOURCES = {
    "__init__": "",
    "constants": """
from enum import IntEnum
from typing import NamedTuple
import numpy as np
SCALE = 10
BY_ATTRIBUTE = 1
TABLE = np.array([2, 3])
UNUSED = 5
class Side(IntEnum):
    LEFT = 100
class Pair(NamedTuple):
    low: int; high: int
""",
    "steps": """
from warpwood.runtime.jit import inlined, intrinsic, kernel
from library.constants import SCALE
def emit(builder, word):
    return builder.add(word, word.type(1000))
@intrinsic
def shifted(typing_context, word):
    return word(word), lambda context, builder, signature, arguments: emit(builder, arguments[0])
@inlined
def scaled(x):
    return x * SCALE + 0
@kernel
def called(x):
    return x - 0
""",
    "main": """
from warpwood.runtime.jit import kernel
from library import constants
from library.constants import TABLE, Side
from library.steps import called, scaled, shifted
@kernel
def total(pair):
    x = shifted(called(scaled(pair.low)))
    return x + constants.BY_ATTRIBUTE + TABLE[1] + Side.LEFT.value
""",
}
ANSWER = 1114


class Library:
    """A small package of kernels, which each `run` imports afresh as a new process would."""

    def __init__(self, folder):
        self.folder = folder / "library"
        self.folder.mkdir()
        for name, source in SOURCES.items():
            (self.folder / f"{name}.py").write_text(source)

    def edit(self, name, old, new):
        assert old in SOURCES[name]
        (self.folder / f"{name}.py").write_text(SOURCES[name].replace(old, new))

    def forget(self):
        for name in [name for name in sys.modules if name.partition(".")[0] == "library"]:
            del sys.modules[name]

    def load(self):
        self.forget()
        return import_module("library.main")

    def run(self, main=None):
        """The answer, and whether it came from the cache."""
        main = main or self.load()
        return main.total(main.constants.Pair(1, 2)), bool(main.total.stats.cache_hits)

    def files(self):
        return sorted(self.folder.glob("__pycache__/*"))


@pytest.fixture
def library(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    library = Library(tmp_path)
    yield library
    library.forget()


@pytest.mark.parametrize(
    ("name", "old", "new", "change"),
    [
        ("steps", "SCALE + 0", "SCALE + 7", 7),
        ("steps", "x - 0", "x - 7", -7),
        ("steps", "builder.add", "builder.sub", -2000),
        ("constants", "SCALE = 10", "SCALE = 17", 7),
        ("constants", "BY_ATTRIBUTE = 1", "BY_ATTRIBUTE = 8", 7),
        ("constants", "[2, 3]", "[2, 4]", 1),
        ("constants", "LEFT = 100", "LEFT = 107", 7),
        ("constants", "low: int; high: int", "high: int; low: int", 10),
    ],
)
def test_a_change_in_another_file_is_noticed(library, name, old, new, change):
    assert library.run() == (ANSWER, False)
    library.edit(name, old, new)
    assert library.run() == (ANSWER + change, False)
    assert library.run() == (ANSWER + change, True)


def test_a_change_to_nothing_that_is_compiled_costs_no_compile(library):
    library.run()
    library.edit("constants", "UNUSED = 5", "UNUSED = 6")
    library.edit("main", "@kernel", "# a comment\n@kernel")
    assert library.run() == (ANSWER, True)


def test_a_named_tuple_may_move_to_another_module(library):
    library.run()
    definition = "class Pair(NamedTuple):\n    low: int; high: int"
    (library.folder / "pairs.py").write_text(f"from typing import NamedTuple\n{definition}")
    library.edit("constants", definition, "")
    total = library.load().total
    assert total(import_module("library.pairs").Pair(1, 2)) == ANSWER


def test_a_process_that_outlives_an_upgrade_does_not_pass_its_code_on(library):
    running = library.load()
    library.edit("steps", "SCALE + 0", "SCALE + 7")
    assert library.run(running) == (ANSWER, False)
    assert library.run() == (ANSWER + 7, False)


def test_damaged_files_are_compiled_again_and_mended(library):
    library.run()
    for damage in (
        lambda whole: whole[: len(whole) // 2],
        lambda whole: b"",
        lambda whole: whole[:2000] + bytes(64) + whole[2064:],
    ):
        for file in library.files():
            file.write_bytes(damage(file.read_bytes()))
        assert library.run() == (ANSWER, False)
    assert library.run() == (ANSWER, True)


def test_a_full_disk_leaves_no_litter_and_no_old_code(library, monkeypatch):
    def fill_up(path, contents):
        path.touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    library.run()
    before = library.files()
    library.edit("steps", "SCALE + 0", "SCALE + 7")
    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert library.run() == library.run() == (ANSWER + 7, False)
    assert library.files() == before


@pytest.mark.parametrize("named", [False, True], ids=["beside the package", "NUMBA_CACHE_DIR"])
def test_a_folder_that_another_user_filled_is_read(library, monkeypatch, tmp_path, named):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache") if named else "")
    library.run()
    monkeypatch.setattr(kernel_cache.KernelCache, "cache_path", None)  # no folder can be written
    assert library.run() == (ANSWER, True)


@pytest.mark.parametrize("on_a_terminal", [True, False])
def test_a_compile_is_announced_once_and_only_on_a_terminal(library, on_a_terminal):
    def said():
        kernel_cache._announce_compiling.cache_clear()
        with redirect_stderr(io.StringIO()) as stream:
            stream.isatty = lambda: on_a_terminal
            library.run()
        return stream.getvalue()

    assert said().count("warpwood warm-up") == on_a_terminal
    assert said() == ""


def test_every_kernel_has_the_same_fingerprint_in_each_process():
    """Else it would compile every time, as it would if it reached an object's address."""
    files = (ROOT / "package").rglob("_numba*.py")
    modules = [".".join(f.relative_to(ROOT / "package").with_suffix("").parts) for f in files]
    script = f"""
from importlib import import_module
from warpwood.runtime.kernel_cache import fingerprint
for module in {modules}:
    for name, value in vars(import_module(module)).items():
        if hasattr(value, "py_func"):
            print(module, name, fingerprint(value).hex())
"""
    runs = [python("-c", script, environment={"PYTHONHASHSEED": seed}) for seed in "12"]
    first, second = (output_of(run).splitlines() for run in runs)
    assert len(first) > 20
    assert first == second


def test_a_load_imports_no_compiler(library):
    library.run()
    script = (
        "import sys; from library.main import *;"
        "print(total(constants.Pair(1, 2)), 'numba.np.linalg' in sys.modules)"
    )
    process = python("-c", script, cwd=library.folder.parent, environment={"NUMBA_CACHE_DIR": ""})
    assert output_of(process) == f"{ANSWER} False\n"
