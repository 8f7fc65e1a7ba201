"""Who answers a call by priority, as the user of the report sees it."""

import os
import re
import subprocess
import sys
from decimal import Decimal

import networkx as nx
import pytest

from tests.integrations.networkx.parity import needs_entry_point
from warpwood.integrations.networkx.interface import backend

PROGRAM = """
import random, sys
from itertools import islice
import networkx as nx

def town(side, seed=0):
    G, draw = nx.convert_node_labels_to_integers(nx.grid_2d_graph(side, side)), random.Random(seed)
    nx.set_edge_attributes(G, {edge: draw.uniform(1, 2) for edge in G.edges}, "weight")
    return G

G = town(30)
for source in range(500):
    list(islice(nx.bfs_layers(G, source), 2))
for node in range(20):
    G.add_edge(node, node + 2)
    nx.descendants(G, 0)
nx.dijkstra_path(G, 0, 5, weight=lambda *_: 1)
print("numba" in sys.modules)
for seed in range(30):
    nx.edge_betweenness_centrality(town(9, seed), weight="weight")
for source in range(200):
    nx.bidirectional_dijkstra(G, source, 899 - source)
for source in range(100):
    G[0][1]["weight"] += 1
    nx.single_source_dijkstra_path_length(G, source)
"""


class Complement(nx.Graph):
    def neighbors(self, n):
        return (other for other in self if other != n and other not in self._adj[n])


class Titled(nx.Graph):
    title = "a subclass that changes nothing"


def report_of(program, **environment):
    """What a program prints, and each function's calls by warpwood and by NetworkX, and why."""
    settings = {"NETWORKX_BACKEND_PRIORITY": "warpwood", "WARPWOOD_REPORT": "1"}
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | settings | {"WARPWOOD_ENGINE": "auto"} | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    rows = re.findall(r"^(\w+) +[\d,]+ +(\d+) +(\d+) +[\d.]+ *(.*)$", done.stderr, re.MULTILINE)
    return done.stdout, {name: (int(ours), int(theirs), why) for name, ours, theirs, why in rows}


@pytest.mark.parametrize(
    ("name", "args", "kwargs", "reason"),
    [
        ("bfs_edges", (0,), {"sort_neighbors": sorted}, "sort_neighbors"),
        ("bfs_successors", (0, None, sorted), {}, "sort_neighbors"),
        ("bfs_tree", (0,), {"depth_limit": "2"}, "depth_limit"),
        ("single_source_shortest_path", (0, Decimal(2)), {}, "cutoff"),
        ("descendants_at_distance", (0, None), {}, "distance"),
        ("dijkstra_path", (0, 1, min), {}, "weight"),
        ("shortest_path", (), {"method": "bellman-ford"}, "method"),
        ("multi_source_dijkstra", (iter([0]),), {}, "sources"),
        ("single_source_dijkstra", (0,), {"cutoff": 2**60}, "cutoff"),
        ("pagerank", (1.5,), {}, "alpha"),
        ("pagerank", (), {"max_iter": 10.0}, "max_iter"),
        ("pagerank", (), {"tol": None}, "tol"),
        ("pagerank", (), {"weight": True}, "weight"),
    ],
)
def test_arguments_that_cannot_be_matched(name, args, kwargs, reason):
    assert reason in backend.can_run(name, (nx.path_graph(3), *args), kwargs)


def test_only_a_subclass_that_reads_differently_is_declined():
    assert "class" in backend.can_run("descendants", (), {"G": Complement(), "source": 0})
    assert backend.can_run("descendants", (), {"G": Titled(), "source": 0}) is True


def test_declining_never_spells_out_an_argument():
    class Large(dict):
        def __repr__(self):
            raise AssertionError

    assert "sp=" in backend.can_run("eccentricity", (nx.path_graph(3),), {"sp": Large()})


@needs_entry_point
def test_a_call_that_does_not_fit_raises_what_python_does(priority):
    for options in ({}, {"backend": "warpwood"}):
        with pytest.raises(TypeError, match="colour"):
            nx.pagerank(nx.path_graph(3), colour=1, **options)


@needs_entry_point
def test_work_goes_to_whoever_is_quicker():
    pytest.importorskip("numba")
    printed, report = report_of(PROGRAM)
    assert printed == "False\n"  # nothing so far was worth loading the compiled code
    assert report["bfs_layers"][:2] == (0, 500)
    assert "small" in report["bfs_layers"][2]
    assert report["descendants"][:2] == (0, 20)
    assert "edit" in report["descendants"][2]
    assert report["dijkstra_path"][:2] == (0, 1)
    assert "edge attribute" in report["dijkstra_path"][2]
    assert report["edge_betweenness_centrality"][0] > 25
    assert report["bidirectional_dijkstra"][0] > 170
    assert 0 < report["single_source_dijkstra_path_length"][0] < 40  # each must read all weights


def test_a_view_that_cannot_be_kept_is_converted_only_where_one_call_repays_it():
    view = nx.restricted_view(nx.path_graph(600), [1], [])
    assert "kept" in backend.should_run("descendants", (view, 0), {})
    assert backend.should_run("pagerank", (view,), {}) is True


@needs_entry_point
def test_louvain_is_ours_only_where_nobody_could_tell_or_the_user_allows_it():
    program = """
import random, networkx as nx
G = nx.ring_of_cliques(50, 11)
nx.community.louvain_communities(G)
nx.community.louvain_communities(G)
nx.community.louvain_communities(G, seed=1)
random.seed(1)
nx.community.louvain_communities(G)
nx.config.backends.warpwood.exact = False
nx.community.louvain_communities(G, seed=1)
"""
    ours, theirs, why = report_of(program)[1]["louvain_communities"]
    assert (ours, theirs) == (3, 2)
    assert "WARPWOOD_NETWORKX_EXACT=0" in why


@needs_entry_point
@pytest.mark.parametrize("first", ["seed(1)", "seed('text')", "seed(1); random.random()"])
def test_a_seed_from_before_the_import_of_networkx_is_respected(first):
    program = f"""
import random; random.{first}
import networkx as nx
nx.community.louvain_communities(nx.ring_of_cliques(50, 11))
"""
    assert report_of(program)[1]["louvain_communities"][:2] == (0, 1)


@needs_entry_point
def test_a_profiled_script_is_the_main_module_to_the_end(tmp_path):
    script = tmp_path / "late.py"
    script.write_text(
        "import atexit, pickle\n"
        "class Saved: pass\n"
        "atexit.register(lambda: print(pickle.loads(pickle.dumps(Saved)), __file__))\n"
    )
    line = [sys.executable, "-m", "warpwood", "profile", script.name]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == f"<class '__main__.Saved'> {script.resolve()}\n"


@needs_entry_point
def test_the_environment_turns_exact_off():
    program = "import networkx as nx; print(nx.config.backends.warpwood.exact)"
    assert report_of(program, WARPWOOD_NETWORKX_EXACT="0")[0] == "False\n"
    assert nx.config.backends.warpwood.exact is True


@needs_entry_point
def test_by_priority_networkx_answers_what_is_declined():
    negative = nx.DiGraph([(0, 1, {"weight": -1}), (0, 2, {"weight": 3})])
    expected = nx.pagerank(negative)
    with nx.config.backend_priority(algos=["warpwood"]):
        assert nx.pagerank(negative) == expected
    with pytest.raises(NotImplementedError):
        nx.pagerank(negative, backend="warpwood")
