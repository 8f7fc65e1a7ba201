"""The backend under a copy of NetworkX that has gone on to its next release."""

import shutil
from pathlib import Path

import networkx as nx
import pytest

from tests.integrations.networkx.parity import CLASSES, needs_entry_point
from tests.integrations.networkx.test_dispatch import report_of
from tests.integrations.networkx.test_interface import DISPATCHED, FUNCTIONS
from warpwood.integrations.networkx.interface import backend

pytest.importorskip("numba")
pytestmark = needs_entry_point

PROGRAM = """
import networkx as nx
from warpwood.integrations.networkx import compat
compat.NEWEST_TESTED = (3, 0)
G = nx.barabasi_albert_graph(300, 2, seed=0)
for name, options in [
    ("pagerank", {}),
    ("pagerank", {"twice": True}),
    ("betweenness_centrality", {}),
    ("closeness_centrality", {}),
]:
    function = getattr(nx, name)
    print(function(G, **options) == function.orig_func(G, **options))
"""


def change(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


def test_a_new_parameter_and_a_changed_answer(tmp_path, monkeypatch):
    copy = tmp_path / "networkx"
    shutil.copytree(Path(nx.__file__).parent, copy, ignore=shutil.ignore_patterns("tests"))
    change(
        copy / "algorithms/link_analysis/pagerank_alg.py",
        "    alpha=0.85,\n",
        "    twice=False,\n    alpha=0.85,\n",
    )
    change(
        copy / "algorithms/centrality/betweenness.py",
        "delta[w]) / sigma[w]",
        "delta[w]) / sigma[w] / 2",
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    printed, report = report_of(PROGRAM)
    assert printed.split() == ["True"] * 4
    assert report["pagerank"][:2] == (1, 1)
    assert "twice= is newer" in report["pagerank"][2]
    assert report["betweenness_centrality"][:2] == (0, 1)
    assert "sample" in report["betweenness_centrality"][2]
    assert report["closeness_centrality"][:2] == (1, 0)


def test_every_function_matches_the_installed_release_on_the_sample():
    """Or a new release would turn it off for no reason."""
    unmatched = []
    for number, name in enumerate(FUNCTIONS):
        if name in DISPATCHED and "networkx" in DISPATCHED[name].backends:
            kinds = [kind for kind in CLASSES[number % 4 :] + CLASSES if is_allowed(name, kind)]
            function = getattr(backend, name)
            if not function._matches(kinds[0], function._rule.exact):
                unmatched.append((name, kinds[0]))
    assert unmatched == []


def is_allowed(name, kind):
    """NetworkX refuses some classes before it dispatches, and we decline a few others."""
    function = getattr(nx, name, None) or getattr(nx.community, name)
    try:
        function(kind(), backend="absent")
    except nx.NetworkXNotImplemented:
        return False
    except (ImportError, TypeError):
        pass
    if name == "shortest_simple_paths":
        return not kind().is_multigraph()
    return kind is nx.Graph or not name.startswith(("square", "jaccard", "adamic", "resource"))
