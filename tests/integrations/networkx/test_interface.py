"""The backend as NetworkX meets it: entry points, signatures, and NetworkX's own tests."""

import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pytest

from tests.integrations.networkx.parity import needs_entry_point
from tools.networkx_table import with_current_table
from warpwood.integrations.networkx.compat import SHADOWED_NAMES
from warpwood.integrations.networkx.info import get_info
from warpwood.integrations.networkx.interface import backend

FUNCTIONS = [name for name in get_info()["functions"] if name not in SHADOWED_NAMES]
DISPATCHED = nx.utils.backends._registered_algorithms
NETWORKX_TESTS = [
    "networkx.algorithms.link_analysis.tests.test_pagerank",
    "networkx.algorithms.traversal.tests.test_bfs",
    "networkx.algorithms.shortest_paths.tests.test_unweighted",
    "networkx.algorithms.shortest_paths.tests.test_generic",
    "networkx.algorithms.shortest_paths.tests.test_weighted",
    "networkx.algorithms.components.tests.test_connected",
    "networkx.algorithms.components.tests.test_weakly_connected",
    "networkx.algorithms.tests.test_dag",
    "networkx.algorithms.tests.test_distance_measures",
    "networkx.algorithms.tests.test_wiener",
    "networkx.algorithms.tests.test_efficiency",
    "networkx.algorithms.centrality.tests.test_closeness_centrality",
    "networkx.algorithms.centrality.tests.test_harmonic_centrality",
    "networkx.algorithms.centrality.tests.test_betweenness_centrality",
    "networkx.algorithms.centrality.tests.test_betweenness_centrality_subset",
    "networkx.algorithms.tests.test_simple_paths",
    "networkx.algorithms.centrality.tests.test_eigenvector_centrality",
    "networkx.algorithms.centrality.tests.test_katz_centrality",
    "networkx.algorithms.link_analysis.tests.test_hits",
    "networkx.algorithms.tests.test_cluster",
    "networkx.algorithms.tests.test_core",
    "networkx.algorithms.components.tests.test_strongly_connected",
    "networkx.algorithms.assortativity.tests.test_correlation",
    "networkx.algorithms.community.tests.test_louvain",
    "networkx.algorithms.community.tests.test_leiden",
    "networkx.algorithms.community.tests.test_quality",
    "networkx.algorithms.community.tests.test_modularity_max",
    "networkx.algorithms.tests.test_bridges",
    "networkx.algorithms.tests.test_link_prediction",
    "networkx.algorithms.tests.test_clique",
    "networkx.algorithms.tests.test_cycles",
    # These algorithms are built on ours.
    "networkx.algorithms.tests.test_d_separation",
    "networkx.algorithms.tests.test_euler",
    "networkx.algorithms.tree.tests.test_recognition",
]


def python(*arguments, cwd=None, **environment):
    done = subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | environment,
        cwd=cwd,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("name", FUNCTIONS)
def test_signatures_are_networkx_s(name):
    def parameters(function):
        return [
            (parameter.name, parameter.default)
            for parameter in inspect.signature(function).parameters.values()
            if parameter.name not in ("backend", "backend_kwargs")
        ]

    if name not in DISPATCHED:
        pytest.skip("this release of NetworkX has no such function")
    theirs = parameters(DISPATCHED[name])
    ours = parameters(getattr(backend, name).__wrapped__)
    assert ours[: len(theirs)] == theirs  # a later release may have more


def test_the_manual_s_table_is_current():
    page = (Path(__file__).parents[3] / "docs" / "networkx.md").read_text(encoding="utf-8")
    assert page == with_current_table(page), "run python -m tools.networkx_table"


def test_the_description_imports_nothing_else():
    script = (
        "import os, random, sys; before = set(sys.modules)\n"
        "from warpwood.integrations.networkx.info import get_info; get_info()\n"
        "print(*sorted(set(sys.modules) - before))"
    )
    assert python("-c", script).split() == [
        "warpwood",
        "warpwood.integrations",
        "warpwood.integrations.networkx",
        "warpwood.integrations.networkx.info",
    ]


@needs_entry_point
def test_priority_needs_no_change_of_code_and_small_work_no_compiler():
    script = (
        "import sys, networkx as nx\n"
        "G = nx.karate_club_graph(); scores = nx.pagerank(G)\n"
        "print('warpwood' in G.__networkx_cache__, max(scores, key=scores.get))\n"
        "print(len(list(nx.bfs_edges(G, 0))))\n"
        "print('numba' in sys.modules, 'cupy' in sys.modules)"
    )
    output = python("-c", script, NETWORKX_BACKEND_PRIORITY="warpwood", WARPWOOD_ENGINE="auto")
    assert output.split() == ["True", "33", "33", "False", "False"]


@needs_entry_point
def test_the_centroid_of_a_tree_is_not_taken_for_the_barycentre():
    centroid = getattr(nx.tree, "centroid", None) or pytest.skip("it came with NetworkX 3.6")
    with pytest.raises(NotImplementedError):
        centroid(nx.cycle_graph(4), backend="warpwood")


@needs_entry_point
def test_networkx_s_own_tests_pass_and_really_reach_the_backend(tmp_path):
    (tmp_path / "pytest.ini").touch()
    python(
        *("-m", "pytest", "-q", "-p", "count_calls", "--pyargs", *NETWORKX_TESTS),
        *("-k", "not naive and not resolution_parameter_impact"),  # slow, and NetworkX's own code
        cwd=tmp_path,
        PYTHONPATH=os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")]),
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
        NETWORKX_TEST_BACKEND="warpwood",
        NETWORKX_FALLBACK_TO_NX="True",  # for the functions that the backend does not have
    )
    tests_by_function = json.loads((tmp_path / "calls.json").read_text())
    assert sorted(tests_by_function) == sorted(DISPATCHED.keys() & FUNCTIONS)
    assert len(set().union(*tests_by_function.values())) >= 90
