"""Sources spread over a real two-process cluster give one machine's scores."""

import networkx as nx
import pytest
from numpy.testing import assert_allclose

import warpwood as ww
from tests.graphs.paths.length_samples import with_lengths
from tests.integrations.test_dask import client, distributed, in_this_process, on_dask  # noqa: F401

CALLS = [
    ("closeness_centrality", {"weighted": True}),
    ("harmonic_centrality", {}),
    ("betweenness_centrality", {"weighted": True, "endpoints": True}),
    ("edge_betweenness_centrality", {"k": 30, "seed": 3, "normalized": False}),
]


def assert_as_on_one_machine(G, name, settings):
    found = getattr(on_dask, name)(G, engine="numpy", **settings)
    expected = getattr(ww, name)(G, engine="numpy", **settings)
    assert (list(found.to_dict()), found.engine) == (list(expected.to_dict()), "numpy")
    assert_allclose(found.scores, expected.scores, rtol=1e-13)


def test_two_workers_share_the_sources_of_one_graph(client, monkeypatch):  # noqa: F811
    for name in ("CLOSENESS_SOURCES", "BETWEENNESS_SOURCES"):
        monkeypatch.setattr(on_dask, name, 4)
    G = with_lengths(nx.gnm_random_graph(60, 200, seed=0, directed=True), "tied")
    for name, settings in CALLS:
        assert_as_on_one_machine(nx.relabel_nodes(G, str), name, settings)

    logs = client.run(
        lambda dask_worker: [
            event[0] for event in dask_worker.state.log if event[1] == "put-in-memory"
        ]
    )
    for keys in logs.values():
        graphs = [key for key in keys if key.startswith("graph-")]
        assert any(key.startswith("run_chunk") for key in keys)
        assert 0 < len(graphs) == len(set(graphs)) <= len(CALLS)


@pytest.mark.parametrize("name", [name for name, _ in CALLS])
def test_a_graph_with_no_nodes(name):
    assert_as_on_one_machine(nx.Graph(), name, {})
