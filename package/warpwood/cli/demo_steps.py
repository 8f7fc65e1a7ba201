"""What the demo runs. Each answer is checked by a route that shares no code with the engines."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar
from unittest import mock

import networkx as nx
import numpy as np

import warpwood as ww
from warpwood.arrays import HostArray
from warpwood.forests.nodes import Nodes

RMAT_SCALE = 15
SCRIPT_NODES = 800
N_ROWS = 200_000
N_PAYMENTS = 50_000
N_REQUESTS = 20

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Step:
    operation: str
    work: str
    finding: str
    oracle: str
    correct: bool
    seconds: float
    networkx_seconds: float | None = None


def run_steps(engine: str) -> Iterator[Step]:
    yield _payments_step(engine)
    yield from _graph_steps(engine)
    if "warpwood" in nx.config.backends:  # NetworkX finds it only once it is installed
        yield _script_step(engine)
    yield from _table_steps(engine)


def _timed(call: Callable[[], _Result], rounds: int = 4) -> tuple[_Result, float]:
    """The result, and the best time of a few calls: the first one compiles and uploads."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return result, min(times)


def _payments_step(engine: str) -> Step:
    """One shop in twenty is robbed. A payment is known to be fraud only a day later."""
    random = np.random.default_rng(0)
    card, shop = (random.integers(N_PAYMENTS // each, size=N_PAYMENTS) for each in (20, 200))
    hour = np.sort(random.random(N_PAYMENTS)) * 30 * 24
    fraud = random.random(N_PAYMENTS) < np.where(shop % 20 == 0, 0.6, 0.005)
    payments = {"card": card, "shop": shop, "hour": hour, "fraud": fraud}
    ends, known = ("card", "shop", "hour"), N_PAYMENTS - N_REQUESTS
    options: dict[str, Any] = {"values": ["fraud"], "delays": {"fraud": 24}, "windows": [168]}
    options |= {"bipartite": True, "stats": ["count", "distinct", "mean"]}

    table, seconds = _timed(lambda: ww.event_features(payments, *ends, **options, engine=engine))
    forest = ww.boost(table[:known:5], fraud[:known:5], loss="logistic", n_trees=10, engine="numpy")
    stream, served = ww.EventStream(*ends, **options), []
    stream.add({name: column[:known] for name, column in payments.items()})
    for row in range(known, N_PAYMENTS):
        request = {name: column[row] for name, column in payments.items()}
        served.append(stream.features(request).values[0])
        stream.add(request)
    risks = ww.predict(forest, np.array(served), engine="numpy")
    riskiest = int(risks.argmax())
    reason = ww.shap_values(forest, served[riskiest][None], engine="numpy").top(0, 1)[0][0]
    work = f"{N_PAYMENTS:,} payments, each described by the week before it, for a fraud model"
    finding = (
        f"of {N_REQUESTS} new ones the riskiest scores {risks[riskiest]:.2f}, for its {reason}"
    )
    correct = np.array_equal(served, table.values[known:], equal_nan=True)
    return Step("Graph features", work, finding, "serving them one by one", correct, seconds)


def _graph_steps(engine: str) -> Iterator[Step]:
    graph = ww.generators.rmat(RMAT_SCALE)
    G = nx.from_scipy_sparse_array(graph.to_scipy())
    work = f"R-MAT graph of {graph.n_nodes:,} nodes and {graph.n_edges:,} edges"
    hub = int(np.diff(graph.indptr).argmax())

    search, seconds = _timed(lambda: ww.bfs(graph, hub, engine=engine))
    # `orig_func` is NetworkX's own code, whichever backends the user has set.
    levels, theirs = _timed(lambda: nx.single_source_shortest_path_length.orig_func(G, hub))
    sizes = np.bincount(search.distances[search.distances >= 0]).tolist()
    finding = f"nodes per level from node {hub}: {sizes}"
    yield Step("BFS", work, finding, "NetworkX", search.to_dict() == levels, seconds, theirs)

    ranks, seconds = _timed(lambda: ww.pagerank(graph, tol=1e-12, engine=engine))
    stop = {"tol": 1e-12 / len(G), "max_iter": 1000}  # the same rule, in NetworkX's terms
    scores, theirs = _timed(lambda: nx.pagerank.orig_func(G, **stop), rounds=2)
    correct = bool(np.abs(ranks.scores - [scores[node] for node in G]).sum() < 1e-10)
    top = ", ".join(f"{node} ({score:.4f})" for node, score in ranks.top(3))
    finding = f"top nodes after {ranks.iterations} steps: {top}"
    yield Step("PageRank", work, finding, "NetworkX", correct, seconds, theirs)


def _script(G: Any) -> list[float]:
    """Plain NetworkX code."""
    return [
        nx.diameter(G),
        nx.average_shortest_path_length(G),
        *nx.closeness_centrality(G).values(),
        *nx.betweenness_centrality(G).values(),
    ]


def _script_step(engine: str) -> Step:
    G = nx.barabasi_albert_graph(SCRIPT_NODES, 4, seed=0)
    copies = [G.copy() for _ in range(3)]  # so that every round pays for its conversion
    # Matching NetworkX's last bit needs compiled code, without which NetworkX itself would answer.
    exactness = nx.config.backends.warpwood(exact=engine != "numpy")
    on_engine = mock.patch.dict(os.environ, WARPWOOD_ENGINE=engine)
    with exactness, nx.config.backend_priority(algos=["warpwood"]), on_engine:
        found, seconds = _timed(lambda: _script(copies.pop()), rounds=len(copies))
    with nx.config.backend_priority(algos=[]):
        expected, theirs = _timed(lambda: _script(G), rounds=1)
    work = f"diameter, path length, closeness and betweenness of {len(G):,} nodes, by the backend"
    finding = f"nodes are {found[1]:.2f} steps apart on average, and {found[0]} at most"
    correct = bool(np.allclose(found, expected, rtol=1e-9, atol=0))
    return Step("A NetworkX script", work, finding, "NetworkX", correct, seconds, theirs)


def _table_steps(engine: str) -> Iterator[Step]:
    random = np.random.default_rng(0)
    rows = random.normal(size=(N_ROWS, 16))
    target = 2 * rows[:, 3] + rows[:, 0] * rows[:, 1]
    rows[random.random(rows.shape) < 0.02] = np.nan
    work = f"{N_ROWS:,} rows x {rows.shape[1]} features with missing values"

    binned = ww.fit_bins(rows).transform(rows, engine=engine)
    builder = ww.HistogramBuilder(binned, target, engine=engine)
    sums, seconds = _timed(lambda: builder.build().sum_gradients)
    plain = [np.bincount(column, target, minlength=256) for column in binned.T]
    correct = bool(np.allclose(sums, plain, rtol=0, atol=1e-8))
    finding = f"the gradient varies most along feature {sums.std(axis=1).argmax()}"
    yield Step("Histograms", work, finding, "numpy.bincount", correct, seconds)

    forest = ww.boost(rows[:5_000], target[:5_000], n_trees=10, engine="numpy")
    counts, seconds = _timed(lambda: ww.branch_counts(forest, rows, engine=engine))
    correct = all(
        np.array_equal(counts[t], _split_rows(forest.tree(t), rows)) for t in range(forest.n_trees)
    )
    first, visits = forest.tree(0), counts[0]
    finding = f"tree 0 sends {visits[first.left[0]]:,} rows left on feature {first.feature[0]}"
    work += f", through {forest.n_trees} boosted trees"
    yield Step("Branch counts", work, finding, "splitting the rows node by node", correct, seconds)


def _split_rows(tree: Nodes, rows: HostArray) -> HostArray:
    visits = np.zeros(len(tree), dtype=np.int64)
    pending = [(0, np.arange(len(rows)))]
    while pending:
        node, members = pending.pop()
        visits[node] = len(members)
        if tree.left[node] >= 0:
            values = rows[members, tree.feature[node]]
            left = np.where(
                np.isnan(values), tree.missing_left[node], values <= tree.threshold[node]
            )
            pending += [(tree.left[node], members[left]), (tree.right[node], members[~left])]
    return visits
