import pickle

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import warpwood as ww
from tests.graphs.samples import SHAPES, expected_search, read_edge_list, to_networkx


def assert_search(G, engine, sources, *, depth_limit=None, reverse=False):
    result = ww.bfs(
        G, sources=sources, depth_limit=depth_limit, parents=True, reverse=reverse, engine=engine
    )
    followed = G.reverse() if reverse and G.is_directed() else G
    distances, parents = expected_search(followed, sources, depth_limit)
    assert result.engine == engine
    assert result.distances.dtype == result.parents.dtype == np.int32
    assert_array_equal(result.distances, distances)
    assert_array_equal(result.parents, parents)


@pytest.fixture(params=["narrow", "push", "pull", "mixed"])
def strategy(request, engine, monkeypatch):
    """Thresholds that send small graphs down each path of the engine."""
    from warpwood.graphs.paths.bfs import OPERATION

    narrow, ratio = {"narrow": (10**6, 0), "push": (0, 0), "pull": (0, 10**6), "mixed": (6, 4)}[
        request.param
    ]
    settings = {
        "cuda": {"NARROW_EDGES": narrow, "PULL_RATIO": ratio, "NARROW_LEVELS_PER_LAUNCH": 5},
        "numba": {"NARROW_EDGES": narrow, "PULL_RATIO": ratio, "NODES_PER_NARROW_EDGE": 10**6}
        | {"EDGES_PER_CALL": 20},
        "numpy": {"SHALLOW_LEVELS": ratio},
    }[engine]
    if engine == "cuda":
        settings |= {"PLANNER_BLOCK": 96, "BLOCK": 64, "FEWEST_STEPS": 2}
    elif engine == "numba":
        monkeypatch.setattr("warpwood.graphs.paths.bfs._numba.WORDS_PER_TASK", 2)
    else:
        monkeypatch.setattr("warpwood.graphs.paths.bfs._numpy.EDGES_PER_PIECE", narrow + 1)
    for name, value in settings.items():
        monkeypatch.setattr(OPERATION.module(engine), name, value)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_strategy_matches_networkx(engine, strategy, shape):
    assert_search(SHAPES[shape](), engine, [0])


@pytest.mark.parametrize("shape", ["star", "late hub", "two cores", "directed hubs"])
def test_default_thresholds_match_networkx(engine, shape):
    assert_search(SHAPES[shape](), engine, [5])


@pytest.mark.sanitize
@pytest.mark.parametrize("reverse", [False, True])
def test_several_sources_in_either_direction(engine, strategy, reverse):
    assert_search(SHAPES["directed"](), engine, [200, 7, 255, 7], reverse=reverse)


@pytest.mark.parametrize("n_sources", [31, 33, 257])
def test_many_sources(engine, n_sources):
    assert_search(SHAPES["scale free"](), engine, range(n_sources))


@pytest.mark.parametrize("depth_limit", [0, 1, 3, 7])
def test_depth_limit(engine, strategy, depth_limit):
    assert_search(SHAPES["two cores"](), engine, [3, 4], depth_limit=depth_limit)


def test_64_bit_offsets(engine, strategy, monkeypatch):
    monkeypatch.setattr("warpwood.graphs.csr.MAX_NARROW_EDGES", 0)
    G = SHAPES["two cores"]().to_directed()
    G.remove_edges_from(list(G.edges)[::7])
    assert ww.Graph.from_networkx(G).indptr.dtype == np.int64
    assert_search(G, engine, [0])


@pytest.mark.parametrize("n_threads", [1, 3, 8])
def test_thread_count_changes_nothing(n_threads, monkeypatch):
    pytest.importorskip("numba")
    monkeypatch.setattr("warpwood.graphs.paths.bfs._numba.WORDS_PER_TASK", 1)
    graph = ww.generators.rmat(11, directed=True)
    with ww.threads(n_threads):
        assert_search(to_networkx(graph), "numba", [int(np.diff(graph.indptr).argmax())])


def test_thousands_of_levels(engine, monkeypatch):
    monkeypatch.setattr("warpwood.graphs.paths.bfs._cuda.PLANNER_BLOCK", 64)
    nodes = np.arange(5000)
    result = ww.bfs(ww.Graph.from_edges(nodes[:-1], nodes[1:]), 0, engine=engine)
    assert_array_equal(result.distances, nodes)
    assert result.parents is None


def test_a_long_thin_graph_needs_no_round_trip_per_level(cp, launched):
    result = ww.bfs(ww.generators.grid(2, 150).to_device(), 0)
    assert int(result.distances.max()) == 150
    assert launched() == {"bfs_clear": 1, "bfs_seed": 1, "bfs_plan": 1}


@pytest.mark.parametrize("shape", ["grid", "scale free", "path"])
def test_a_wide_search_takes_few_launches_beyond_its_levels(cp, launched, monkeypatch, shape):
    monkeypatch.setattr("warpwood.graphs.paths.bfs._cuda.NARROW_EDGES", 0)
    monkeypatch.setattr("warpwood.graphs.paths.bfs._cuda.PLANNER_BLOCK", 64)
    monkeypatch.setattr("warpwood.graphs.paths.bfs._cuda.BLOCK", 64)
    n_levels = ww.bfs(SHAPES[shape](), 0, engine="cuda").distances.max() + 1
    assert n_levels <= launched().total() <= n_levels + 3 + max(4, n_levels // 4)


def test_the_gpu_switches_direction_both_ways(cp, monkeypatch):
    from warpwood.graphs.paths.bfs import _cuda

    monkeypatch.setattr(_cuda, "NARROW_EDGES", 24)
    monkeypatch.setattr(_cuda, "PULL_RATIO", 4)
    G = SHAPES["two cores"]()
    adjacency = ww.Graph.from_networkx(G)._adjacency
    distances, steps = _cuda.search(adjacency, np.zeros(1, dtype=np.int32), len(G), False)
    assert_array_equal(distances.get(), expected_search(G, [0])[0])
    assert min(steps[[_cuda.PUSH, _cuda.GATHER, _cuda.NARROW]]) >= 1
    assert steps[_cuda.PULL] >= 2


def test_depth_limit_one_takes_one_step(cp):
    from warpwood.graphs.paths.bfs import _cuda

    adjacency = ww.generators.grid(20, 20)._adjacency
    _, steps = _cuda.search(adjacency, np.zeros(1, dtype=np.int32), 1, False)
    assert steps.sum() == 1


def test_results_live_where_the_graph_lives(cp):
    G = SHAPES["directed"]()
    graph = ww.Graph.from_networkx(G).to_device()
    distances, parents = expected_search(G, [1])
    for engine, ran in [(None, "cuda"), ("numpy", "numpy")]:
        result = ww.bfs(graph, 1, parents=True, engine=engine)
        assert result.engine == ran
        assert isinstance(result.distances, cp.ndarray)
        assert_array_equal(result.distances.get(), distances)
        assert_array_equal(result.parents.get(), parents)
        assert result.to_dict() == nx.single_source_shortest_path_length(G, 1)


@pytest.mark.parametrize("parents", [False, True])
def test_results_speak_in_labels(engine, parents):
    graph = ww.Graph.from_edges(list("aacbz"), list("cbdda"), weights=[0, 1, 1, 1, 1])
    result = pickle.loads(pickle.dumps(ww.bfs(graph, "a", parents=parents, engine=engine)))
    assert result.to_dict() == {"a": 0, "b": 1, "c": 1, "d": 2}
    assert [result.path_to(node) for node in "adz"] == [["a"], ["a", "b", "d"], None]
    table = {"node": list("abcd"), "distance": [0, 1, 1, 2]}
    table |= {"parent": [None, "a", "a", "b"]} if parents else {}
    assert result.to_arrow().to_pydict() == table


def test_a_tuple_is_one_source(engine):
    G = nx.grid_2d_graph(3, 4)
    expected = nx.single_source_shortest_path_length(G, (1, 2))
    assert ww.bfs(G, (1, 2), engine=engine).to_dict() == expected


def test_wiki_vote(engine, public_data):
    path = public_data / "graphs" / "wiki-Vote.txt"
    G = nx.read_edgelist(path, create_using=nx.DiGraph, nodetype=int)
    result = ww.bfs(read_edge_list(path), 30, engine=engine)
    assert result.to_dict() == nx.single_source_shortest_path_length(G, 30)


@pytest.mark.gpu
@pytest.mark.parametrize("directed", [False, True])
def test_a_large_graph_on_hardware_equals_scipy(directed):
    from scipy.sparse.csgraph import dijkstra

    graph = ww.generators.rmat(17, directed=directed)
    for source in np.argsort(np.diff(graph.indptr))[[-1, -30_000, -60_000]].tolist():
        expected = dijkstra(graph.to_scipy(), indices=source, unweighted=True)
        result = ww.bfs(graph, source, parents=True, engine="cuda")
        assert_array_equal(result.distances, np.nan_to_num(expected, posinf=-1))
        on_host = ww.bfs(graph, source, parents=True, engine="numpy")
        assert_array_equal(result.parents, on_host.parents)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": 99}, "source: 99 is not a node"),
        ({"source": "0"}, "'0' is not a node of the graph, whose labels look like 0, 1, 2"),
        ({"source": -1}, "-1 is not a node"),
        ({"source": 2**32}, "4294967296 is not a node"),
        ({"source": [0]}, r"\[0\] is not a node"),
        ({"sources": [0, 7]}, "sources: 7 is not a node"),
        ({"sources": []}, "sources is empty"),
        ({"sources": 0}, "sources must be a collection"),
        ({}, "either source"),
        ({"source": 0, "sources": [0]}, "either source"),
        ({"source": 0, "depth_limit": -1}, "depth_limit must be an integer of at least 0"),
        ({"source": 0, "depth_limit": 1.5}, "depth_limit must be an integer"),
        ({"source": 0, "reverse": "no"}, "reverse must be True or False"),
        ({"source": 0, "engine": "gpu"}, "engine must be 'auto'"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ww.InputError, match=message):
        ww.bfs(ww.generators.grid(2, 2), **arguments)


@pytest.mark.parametrize("shape", ["path", "two cores", "directed"])
def test_a_search_ends_with_its_targets_level(engine, strategy, shape):
    G = SHAPES[shape]()
    graph, whole = ww.Graph.from_networkx(G), expected_search(G, [0])[0]
    for target in (0, 3, 60, int(np.argmin(whole))):  # the last is unreached, if any is
        result = ww.bfs(graph, 0, target=target, parents=True, engine=engine)
        distances, parents = expected_search(G, [0], whole[target] if whole[target] >= 0 else None)
        assert_array_equal(result.distances, distances)
        assert_array_equal(result.parents, parents)


def test_a_hub_behind_a_long_path_is_handed_over_whole(engine):
    """Its level looks as narrow as those before it, until its edges are counted."""
    path, leaves = np.arange(50), np.arange(52, 5000)
    sources = np.r_[path[:-1], 49, 49, 50, np.full(len(leaves), 51)]
    targets = np.r_[path[1:], 50, 51, 5000, leaves]
    graph = ww.Graph.from_edges(sources, targets)
    expected = np.r_[path, 50, 50, np.full(len(leaves) + 1, 51)]
    assert ww.bfs(graph, 0, engine=engine).distances.tolist() == expected.tolist()
