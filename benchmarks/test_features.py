"""Graph features: their speed beside DuckDB, Snap ML and SciPy, and what they add to a model."""

import tracemalloc
from functools import cache
from itertools import islice

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import warpwood as ww
from warpwood import arrays
from warpwood.runtime import cpu

ENDS = ("card", "shop", "time")
DAY = 86_400
PER_DAY = 33_000  # however many there are, so that a window holds as much


@cache
def payments(n_events, hub_share=0.0):
    """In order of time, with Zipf-like cards and shops."""
    random = np.random.default_rng(0)
    card = (n_events // 10 * random.random(n_events) ** 2).astype(np.int64)
    shop = (max(n_events // 100, 2) ** random.random(n_events)).astype(np.int64)
    shop[random.random(n_events) < hub_share] = 0
    time = np.sort(random.integers(0, n_events * DAY // PER_DAY, n_events))
    amount = random.lognormal(3, 1, n_events).round(2)
    return {"card": card, "shop": shop, "time": time, "amount": amount}


def features(events, engine="numba", **options):
    options = {"values": ["amount"], "windows": [DAY], "bipartite": True} | options
    return ww.event_features(events, *ENDS, **options, engine=engine)


def check_some_rows(events):
    def check(found):
        for row in (len(events["time"]) // 3, len(events["time"]) - 1):
            age = events["time"][row] - events["time"]
            seen = (events["shop"] == events["shop"][row]) & (age > 0) & (age <= DAY)
            total = float(found[f"target_in_amount_sum_{DAY}"][row] or 0)
            assert_allclose(total, events["amount"][seen].sum(), rtol=1e-6)

    return check


def in_duckdb(events):
    """The same 23 columns, in the same order of rows."""
    database = pytest.importorskip("duckdb").connect(config={"threads": cpu.n_threads()})
    database.register("given", pa.table(events | {"row": np.arange(len(events["time"]))}))
    database.execute("CREATE TABLE events AS SELECT * FROM given")
    sets = {
        "source_out": ("card", "shop"),
        "target_in": ("shop", "card"),
        "pair": ("card, shop", ""),
    }
    stats = {"sum": "sum", "mean": "avg", "std": "stddev_pop", "min": "min", "max": "max"}
    columns = []
    for name, (key, other) in sets.items():
        over = (
            f"OVER (PARTITION BY {key} ORDER BY time RANGE BETWEEN {{}} PRECEDING AND 1 PRECEDING)"
        )
        calls = {"count": "count(*)"} | ({"distinct": f"count(DISTINCT {other})"} if other else {})
        calls |= {f"amount_{stat}": f"{function}(amount)" for stat, function in stats.items()}
        columns += [f"{call} {over.format(DAY)} AS {name}_{x}_{DAY}" for x, call in calls.items()]
        columns.append(f"time - max(time) {over.format('UNBOUNDED')} AS {name}_since")
    query = f"SELECT {', '.join(columns)} FROM events ORDER BY row"
    return lambda: {
        name: np.ma.filled(x, 0) for name, x in database.sql(query).fetchnumpy().items()
    }


@pytest.mark.parametrize("by", ["numba", "DuckDB"])
def test_a_million_events(measure, size, by):
    events = payments(size(1_000_000, tiny=2000))
    measure(
        "Event features, 1M skewed events, one window and one value",
        by,
        in_duckdb(events) if by == "DuckDB" else lambda: features(events).to_dict(),
        check=check_some_rows(events),
        target={"DuckDB": 5}.get(by),
        slow=by == "DuckDB",
    )


@pytest.mark.gpu
@pytest.mark.parametrize("by", ["cuda", "numba"])
def test_on_the_gpu(measure, size, by):
    events = payments(size(4_000_000, tiny=300))
    placed = {k: arrays.placed(x, device=by == "cuda") for k, x in events.items()}
    check = check_some_rows(events)
    measure(
        "Event features, 4M skewed events",
        by,
        lambda: features(placed, by),
        check=lambda found: check(found.to_dict()),
    )


def in_snap_ml(events):
    """Fans, degrees and five statistics of the amount, out of each source and into each target."""
    snapml = pytest.importorskip("snapml")
    shops = events["shop"] + events["card"].max() + 1
    rows = np.arange(len(shops)), events["card"], shops, events["time"], events["amount"]
    edges, preprocessor = np.column_stack(rows).astype(float), snapml.GraphFeaturePreprocessor()
    patterns = ("fan", "degree", "scatter-gather", "temp-cycle", "lc-cycle")
    settings = {"num_threads": cpu.n_threads(), "time_window": DAY, "vertex_stats_tw": DAY}
    settings |= {"vertex_stats": True, "vertex_stats_cols": [4]}
    preprocessor.set_params(
        settings | {"vertex_stats_feats": [0, 1, 3, 4, 5, 6, 8]} | dict.fromkeys(patterns, False)
    )
    return lambda: np.concatenate(
        [preprocessor.transform(edges[at : at + 128]) for at in range(0, len(edges), 128)]
    )


@pytest.mark.parametrize("by", ["numba", "Snap ML"])
def test_beside_snap_ml(measure, size, by):
    """Its events see the later ones of their batch, so only the answers' shapes can agree."""
    events = payments(size(200_000, tiny=2000))

    def check(found):
        assert found.shape[0] == len(events["time"])
        assert found.shape[1] >= 20

    measure(
        "Event features, 200,000 skewed events, Snap ML in batches of 128",
        by,
        in_snap_ml(events) if by == "Snap ML" else lambda: features(events),
        check=check,
        target={"Snap ML": 20}.get(by),
        slow=by == "Snap ML",
    )


@pytest.mark.parametrize("hub_share", [0, 0.5])
@pytest.mark.parametrize("by", ["numba", "a tenth of the events, 13 times"])
def test_ten_times_the_events(measure, size, by, hub_share):
    n_events, repeats = size(1_000_000, tiny=20_000), 1 if by == "numba" else 13
    events = payments(n_events, hub_share)
    features(payments(1000))  # compiles
    tracemalloc.start()
    answer_bytes = features(events).values.nbytes
    extra = (tracemalloc.get_traced_memory()[1] - answer_bytes) / n_events
    tracemalloc.stop()
    assert extra < 250
    if by == "numba":
        events = payments.__wrapped__(10 * n_events, hub_share)

    def run():
        for _ in range(repeats):
            found = features(events)
        return found.to_dict()

    measure(
        f"Event features, 10M events{', half at one hub' if hub_share else ''}",
        by,
        run,
        check=check_some_rows(events),
        target=None if by == "numba" else 1,
        slow=True,
        note=f"{extra:.0f} bytes an event beside the answer, at a million",
    )


@pytest.mark.parametrize("bipartite", [True, False])
def test_one_record(measure, size, bipartite):
    n_known, calls = size(50_000, tiny=500), size(200, tiny=10)
    events = payments(n_known + 300 * calls)
    options = {"values": ["amount"], "windows": [600, 3600, DAY], "bipartite": bipartite}
    stream = ww.EventStream(*ENDS, **options)
    stream.add({name: column[:n_known] for name, column in events.items()})
    expected = features(events, **options).values[n_known:]
    records = enumerate(pa.table(events)[n_known:].to_pylist())

    def run(requests):
        for number, record in requests:  # noqa: B007
            found = stream.features(record)
            stream.add(record)
        return found.values[0], expected[number]

    measure(
        f"One record through a stream, three windows, {3 if bipartite else 6} sets",
        "warpwood",
        run,
        setup=lambda: list(islice(records, calls)),
        check=lambda rows: assert_allclose(*rows, rtol=1e-6),
        against="warpwood",
        calls=calls,
        target_ms=0.1,
    )


@pytest.mark.parametrize("by", ["numba", "SciPy's product alone"])
def test_most_similar(measure, size, by):
    graph = ww.generators.rmat(size(14, tiny=7))
    matrix, hub = graph.to_scipy(), int(np.diff(graph.indptr).argmax())
    G = graph.to_networkx()
    pairs = [(hub, other) for other in G if other != hub and len(G[other]) > len(G[hub]) / 4]
    best = max(score for _, _, score in nx.jaccard_coefficient.orig_func(G, pairs))

    def check(found):
        if by == "numba":
            assert next(score for node, _, score in found.rows() if node == hub) == best
        else:
            assert found[hub, hub] == len(G[hub])

    measure(
        "The ten most similar nodes of every node, R-MAT 14",
        by,
        (lambda: ww.most_similar(graph, engine=by)) if by == "numba" else lambda: matrix @ matrix,
        check=check,
        target=None if by == "numba" else 5,
    )


def average_precision(X, labels, train, test):
    lightgbm, metrics = map(pytest.importorskip, ["lightgbm", "sklearn.metrics"])
    settings = {"objective": "binary", "learning_rate": 0.05, "num_threads": 1, "verbose": -1}
    model = lightgbm.train(settings, lightgbm.Dataset(X[train], labels[train]), 200)
    return metrics.average_precision_score(labels[test], model.predict(X[test]))


def test_average_precision_on_bitcoin_otc(public_data):
    """Is this rating negative? `-s` shows the figures."""
    path = public_data / "events" / "bitcoin-otc.csv.gz"
    _, _, rating, time = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
    X = ww.event_features(
        path, "Source", "Target", "Timestamp", values=["Weight"], windows=["7d", "60d", None],
        date_format="epoch-s",
    ).values  # fmt: skip
    test = time >= np.quantile(time, 0.7)
    found = average_precision(X, rating < 0, ~test, test)
    print(f"Bitcoin OTC: {(rating < 0)[test].mean():.3f} by chance, {found:.3f} with features")
    assert found >= 0.80


def test_average_precision_on_tolokers(public_data):
    """Was this worker banned? On the first of the published splits."""
    data = np.load(public_data / "graphs" / "tolokers.npz")
    own, labels = data["node_features"], data["node_labels"]
    graph = ww.Graph.from_edges(*data["edges"].T, directed=False, nodes=np.arange(len(own)))
    near = ww.neighbor_features(graph, own, hops=2).values
    split = data["train_masks"][0], data["test_masks"][0]
    alone, found = (average_precision(X, labels, *split) for X in (own, np.hstack([own, near])))
    print(f"Tolokers: {alone:.3f} alone, {found:.3f} with features")
    assert found >= 0.55
