"""Imports point one way, and the public names are all there."""

import ast
from graphlib import CycleError, TopologicalSorter
from itertools import count

import pytest

import warpwood as ww
from tests.workload import ROOT

PACKAGE = ROOT / "package" / "warpwood"
LAYERS = [
    ["graphs", "histograms", "forests"],
    ["integrations", "boosting"],
    ["operations"],
    ["warming"],
    ["cli", "__main__"],
]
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


def test_the_graph_families_stand_on_the_primitives(imports):
    families = {"paths", "centrality", "cohesion", "communities", "features"}
    edges = {
        (path.parts[1], name[2])
        for path, name in imports
        if path.parts[0] == "graphs" and name[:2] == ["warpwood", "graphs"]
    }
    assert ("paths", "primitives") in edges
    assert {source for source, target in edges if target in families} <= families
    assert {source for source, target in edges if target == "primitives"} <= {
        *families,
        "primitives",
    }


def module_edges(imports):
    """Importer and imported, as tuples of names. Imports in functions and for typing count."""
    for path, name in imports:
        if name[0] == "warpwood":
            target = tuple(name[1:])
            while target and not _is_module(PACKAGE.joinpath(*target)):
                target = target[:-1]
            yield tuple(part for part in path.parts if part != "__init__"), target


def _is_module(path):
    return path.is_dir() or path.with_suffix(".py").is_file()


def find_circle(edges):
    """A circle among modules, or among the files and folders of one folder; else None."""
    modules, siblings = TopologicalSorter(), TopologicalSorter()
    for source, target in edges:
        modules.add(source, target)
        depth = next(n for n in count(1) if source[:n] != target[:n])
        if depth <= min(len(source), len(target)):
            siblings.add(source[:depth], target[:depth])
    try:
        modules.prepare()
        siblings.prepare()
    except CycleError as error:
        return " <- ".join(map(".".join, error.args[1]))
    return None


def test_no_imports_form_a_circle(imports):
    assert find_circle(module_edges(imports)) is None


@pytest.mark.parametrize("circle", ["a>b b>c c>a", "a>a.x a.x>a", "a.x>b.y b.z>a.w"])
def test_a_circle_is_noticed(circle):
    edges = [[tuple(end.split(".")) for end in edge.split(">")] for edge in circle.split()]
    assert find_circle(edges)
    assert not find_circle(edges[1:])


def test_one_module_imports_cupy(imports):
    importers = {path.as_posix() for path, name in imports if name[0] in ("cupy", "cupyx")}
    assert importers == {"runtime/cuda"}


def test_the_stub_lists_the_public_names():
    stubbed = {name.rpartition(".")[2] for name in imports_of(PACKAGE / "__init__.pyi")}
    assert stubbed == set(ww.__all__)
    assert all(getattr(ww, name) is not None for name in ww.__all__)
