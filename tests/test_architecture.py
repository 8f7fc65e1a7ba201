"""Imports point one way, and the public names are all there."""

import ast

import pytest

import warpwood as ww
from tests.workload import ROOT

PACKAGE = ROOT / "package" / "warpwood"
LAYERS = [["graphs", "histograms", "forests"], ["integrations", "boosting"], ["cli", "__main__"]]
HEIGHT = {name: height for height, names in enumerate(LAYERS, start=1) for name in names}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.fixture(scope="module")
def imports():
    return [
        (path.relative_to(PACKAGE).with_suffix(""), name.split("."))
        for path in PACKAGE.rglob("*.py")
        for name in imports_of(path)
    ]


def test_imports_point_down_and_never_across_domains(imports):
    ours = [
        (path, path.parts[0], name[1]) for path, name in imports if name[:1] == ["warpwood"] != name
    ]
    assert len(ours) > 100
    wrong = [
        f"{path} imports {target}"
        for path, source, target in ours
        if source != target != "__version__"
        and target in HEIGHT
        and HEIGHT[target] >= HEIGHT.get(source, 0)
        and (source, target) != ("__main__", "cli")
    ]
    assert wrong == []


def test_one_module_imports_cupy(imports):
    importers = {path.as_posix() for path, name in imports if name[0] in ("cupy", "cupyx")}
    assert importers == {"runtime/cuda"}


def test_the_stub_lists_the_public_names():
    stubbed = {name.rpartition(".")[2] for name in imports_of(PACKAGE / "__init__.pyi")}
    assert stubbed == set(ww.__all__)
    assert all(getattr(ww, name) is not None for name in ww.__all__)
