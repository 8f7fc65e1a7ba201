import datetime
import enum
import functools
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

import warpwood as ww
from tests.graphs.files.contents import edges_of
from warpwood.graphs import storage
from warpwood.io.archive import save_archive

NOON = datetime.datetime(2024, 5, 1, 12, tzinfo=datetime.UTC)


def triangle(labels, weights=None):
    return ww.Graph.from_csr([0, 1, 2, 3], [1, 2, 0], weights, labels=labels)


def nested(depth, wrap):
    return functools.reduce(lambda inner, _: wrap([inner]), range(depth), 0)


@pytest.mark.parametrize(
    "labels",
    [
        None,
        [5, -1, 2**62],
        [2**64 - 1, 0, 1],
        [2**70, -1, "1"],
        ["", "=1+1\0\x1b", "\ud800é"],
        [(0, 1), (0, ("a", None)), frozenset({1, "b"})],
        [b"\xff", 1.5, True],
        [NOON, NOON.date(), NOON.time()],
        [uuid.UUID(int=7), Decimal("0.10"), 2j],
    ],
)
@pytest.mark.parametrize("weights", [None, [0.1, 0.0, -np.inf]])
def test_a_saved_graph_comes_back(tmp_path, labels, weights):
    for graph in (triangle(labels, weights), triangle(labels, weights).to_undirected()):
        graph.save(tmp_path / "g")
        loaded = ww.read_graph(tmp_path / "g")
        assert (edges_of(loaded), loaded.directed) == (edges_of(graph), graph.directed)
        assert [(x, type(x)) for x in loaded.labels] == [(x, type(x)) for x in graph.labels]


def test_the_empty_graph_and_numpy_scalars_come_back(tmp_path):
    for graph in (ww.Graph.from_edges([], []), triangle([(np.int32(1), 2), np.str_("a"), 3])):
        graph.save(tmp_path / "g")
        assert ww.read_graph(tmp_path / "g").labels.tolist() == graph.labels.tolist()


@pytest.mark.launches_nothing
def test_a_graph_on_the_gpu_is_saved(tmp_path, cp):
    graph = triangle(["a", "b", "c"], [1, 2, 3])
    graph.to_device().save(tmp_path / "g")
    assert edges_of(ww.read_graph(tmp_path / "g")) == edges_of(graph)


@pytest.mark.parametrize(
    "label", [object(), (1, object()), enum.Enum("Colour", "RED").RED, nested(40, tuple)]
)
def test_other_labels_are_refused_and_nothing_is_written(tmp_path, label):
    with pytest.raises(ww.InputError, match="cannot be saved without pickle"):
        triangle([label, 1, 2]).save(tmp_path / "g")
    assert not list(tmp_path.iterdir())


def test_direction_and_weights_can_be_overridden(tmp_path):
    ww.Graph.from_edges(["a"], ["b"], [2.0]).save(tmp_path / "g")
    both_ways = ww.read_graph(tmp_path / "g", directed=False)
    assert (both_ways.directed, edges_of(both_ways)) == (False, {("a", "b"): 2, ("b", "a"): 2})
    both_ways.save(tmp_path / "g")
    plain = ww.read_graph(tmp_path / "g", directed=True, weighted=False)
    assert (plain.directed, plain.n_edges, plain.weights) == (True, 2, None)
    with pytest.raises(ww.InputError, match="leave out weight_column"):
        ww.read_graph(tmp_path / "g", weight_column=2)


def test_the_sample_of_version_1_still_loads():
    graph = ww.read_graph(Path(__file__).with_name("graph-v1.ww"))
    assert graph.directed
    assert edges_of(graph) == {("Zoë", 7): 0.5, (7, (1, b"x")): 2, ((1, b"x"), "Zoë"): 0}


@pytest.mark.parametrize(
    ("version", "metadata", "arrays", "message"),
    [
        (storage.VERSION + 1, {}, {}, "saved by a newer warpwood"),
        (1, {}, {"indices": np.int32([2])}, r"damaged: indices\[0\] is 2"),
        (1, {}, {"indptr": np.int32([0, 9, 1])}, "damaged: indptr"),
        (1, {}, {"indices": np.float32([1])}, "has dtype float32"),
        (1, {}, {"weights": np.ones(5)}, "damaged: weights has 5"),
        (1, {"directed": False}, {}, "symmetric"),
        (1, {"directed": None}, {}, "damaged: directed"),
        (1, {"labels": ["a"]}, {}, "damaged: labels has 1"),
        (1, {"labels": ["a", "a"]}, {}, "more than once"),
        (1, {"labels": "ab"}, {}, "damaged labels"),
        (1, {"labels": ["a", {"code": "x"}]}, {}, "unknown kind 'code'"),
        (1, {"labels": ["a", {"decimal": "x"}]}, {}, "damaged labels"),
        (1, {"labels": ["a", nested(200, list)]}, {}, "nested more than 32 deep"),
    ],
)
def test_an_inconsistent_file_is_refused(tmp_path, version, metadata, arrays, message):
    sound = {"indptr": np.int32([0, 1, 1]), "indices": np.int32([1])}
    save_archive(tmp_path / "g", "graph", version, {"directed": True} | metadata, sound | arrays)
    with pytest.raises(ww.InputError, match=message):
        ww.read_graph(tmp_path / "g")
