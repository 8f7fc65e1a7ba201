"""`help()` is enough: every public callable says what it takes and gives, with an example."""

import doctest
import inspect
import re

import numpy as np
import pytest

import warpwood as ww
from tests.released.interface import public_objects

pytest.importorskip("dask")

CALLABLES = {
    value: name
    for name, value in reversed(list(public_objects()))
    if callable(value) and not name.endswith("__")
}


@pytest.fixture(params=CALLABLES, ids=CALLABLES.get)
def documented(request):
    return request.param


def sections(docstring):
    parts = re.split(r"^(\w+)\n-+\n", docstring, flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def test_the_docstring_covers_the_signature(documented):
    found = sections(inspect.getdoc(documented))
    assert ">>>" in found.get("Examples", "")
    if inspect.isclass(documented):
        return
    signature = inspect.signature(documented)
    entries = re.findall(r"^([\w*, ]+?)(?: :.*)?$", found.get("Parameters", ""), re.M)
    described = {name.strip(" *") for entry in entries for name in entry.split(",")}
    assert signature.parameters.keys() - {"self"} <= described
    assert signature.return_annotation is None or {"Returns", "Yields"} & found.keys()


def test_the_example_prints_what_it_shows(documented, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WARPWOOD_ENGINE", "numpy")  # results name their engine
    parser, name = doctest.DocTestParser(), CALLABLES[documented]
    example = parser.get_doctest(inspect.getdoc(documented), {"ww": ww, "np": np}, name, None, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert outcome.attempted
    assert not outcome.failed
