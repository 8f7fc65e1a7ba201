"""Record a release: `python -m tests.released.record NAME` writes the folder of that name.

Run it once, at the commit that is released. A recorded folder is never written again.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np

import warpwood as ww
from tests.released import interface


def rows():
    values = np.arange(240.0).reshape(80, 3) * [7, 11, 13] % 17
    values[::9, 1] = np.nan
    return values


def objects():
    """Everything that the manual says can be pickled, and what comes with it."""
    X = rows()
    forest = ww.boost(X, X[:, 0] * X[:, 2], n_trees=3, max_leaves=4, engine="numpy")
    bins = ww.fit_bins(X, max_bins=7)
    builder = ww.HistogramBuilder(bins.transform(X), X[:, 0] - 8, X[:, 2], n_bins=8, engine="numpy")
    left, _ = builder.partition(None, 0, 3)
    return {
        "graph": ww.Graph.from_edges(list("abccd"), list("bcadd"), [1, 2, 0.5, 4, 3]),
        "undirected graph": ww.generators.grid(3, 4),
        "forest": forest,
        "counts": ww.branch_counts(forest, X, engine="numpy"),
        "bins": bins,
        "builder": builder,
        "rows": left,
        "histogram": builder.build(left),
        "predictor": ww.Predictor(forest, engine="numpy"),
        "explainer": ww.Explainer(forest, engine="numpy"),
        "explainer with background": ww.Explainer(forest, background=X[:9], engine="numpy"),
    }


def results():
    """The manual does not say that these can be pickled, but caches such as joblib's hold them."""
    graph, on_numpy = objects()["graph"], {"engine": "numpy"}
    return {
        "bfs": ww.bfs(graph, "a", **on_numpy),
        "shortest paths": ww.shortest_paths(graph, "a", **on_numpy),
        "pagerank": ww.pagerank(graph, **on_numpy),
        "personalized": ww.personalized_pagerank(graph, ["b"], **on_numpy),
        "components": ww.connected_components(graph, **on_numpy),
        "communities": ww.leiden(graph.to_undirected(), **on_numpy),
        "edges": ww.edge_betweenness_centrality(graph, **on_numpy),
    }


PERIODS = [f"2030-01-{day:02}" for day in range(1, 9)]


def write_files(held, folder):
    """Each saved format, and a monitor's history."""
    for name in ("graph", "forest", "counts"):
        held[name].save(folder / f"saved.{name}")
    monitor = ww.Monitor(held["forest"], folder / "history")
    for day, period in enumerate(PERIODS):
        monitor.record(rows_of_day(day), period)


def rows_of_day(day):
    return rows()[np.random.RandomState(day).randint(80, size=400)]


def answers(held):
    """What each object says when it is used, as plain lists."""
    found = {}
    for name in ("graph", "undirected graph"):
        graph = held[name]
        found[name] = [graph.labels, graph.to_scipy().toarray(), graph.directed]
        found[f"{name}: bfs"] = [ww.bfs(graph, graph.labels[0], engine="numpy").distances]
    found["forest"] = [ww.predict(held["forest"], rows(), engine="numpy")]
    found["fingerprint"] = [held["forest"].fingerprint]
    found["counts"] = [(held["counts"] + ww.branch_counts(held["forest"], rows())).visits]
    found["bins"] = [held["bins"].transform(rows())]
    histograms = {
        "builder": held["builder"].build(held["rows"]),
        "histogram": held["histogram"],
        "difference": held["builder"].build() - held["histogram"],
    }
    for name, histogram in histograms.items():
        found[name] = [histogram.sum_gradients, histogram.sum_hessians, histogram.count]
    if "predictor" in held:
        found["predictor"] = [held["predictor"](rows()), held["predictor"](rows()[1])]
        for name in ("explainer", "explainer with background"):  # last bits depend on the machine
            found[name] = [held[name](rows()[:5]).values.round(7)]
    return {name: [np.asarray(part).tolist() for part in parts] for name, parts in found.items()}


def _write_json(path, entries):
    lines = (f" {json.dumps(name)}: {json.dumps(value)}" for name, value in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    folder = Path(__file__).parent / sys.argv[1]
    folder.mkdir()
    held = objects()
    (folder / "objects.pickle").write_bytes(pickle.dumps(held))
    (folder / "results.pickle").write_bytes(pickle.dumps(results()))
    write_files(held, folder)
    _write_json(folder / "answers.json", answers(held))
    _write_json(folder / "signatures.json", interface.signatures())
    _write_json(folder / "flags.json", interface.flags())
