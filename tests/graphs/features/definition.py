"""The features of events, written out as the manual defines them; and events to try them on."""

import math
import re
import statistics

import numpy as np

COLUMNS = ("a", "b", "t")
OPTIONS = {"values": ["x", "y"], "windows": [7, None], "delays": {"y": 5}, "dtype": "float64"}


def sample(n, seed=0, nodes=5, span=40):
    """Unordered, with tied times, self-loops, a hub and missing values."""
    random = np.random.default_rng(seed)
    a, b = random.integers(0, nodes, (2, n)) * (random.random((2, n)) < 0.6)
    x, y = random.normal(size=n), random.integers(0, 2, n).astype(float)
    x[random.random(n) < 0.2], y[random.random(n) < 0.2] = np.nan, np.nan
    return {"a": a, "b": b, "t": random.integers(0, span, n), "x": x, "y": y}


def rows_of(events, rows):
    return {name: column[rows] for name, column in events.items()}


def by_definition(events, values=(), windows=(None,), delays=None, bipartite=False, dtype=None):
    rows = [
        dict(zip(events, row, strict=True))
        for row in zip(*map(np.ndarray.tolist, events.values()), strict=True)
    ]
    found = [_describe(row, rows, values, windows, delays or {}, bipartite) for row in rows]
    return {name: [row[name] for row in found] for name in found[0]}


def _describe(event, rows, values, windows, delays, bipartite):
    a, b, t = event["a"], event["b"], event["t"]
    sets = {
        "source_out": ([r for r in rows if r["a"] == a], "b"),
        "source_in": ([r for r in rows if r["b"] == a], "a"),
        "target_out": ([r for r in rows if r["a"] == b], "b"),
        "target_in": ([r for r in rows if r["b"] == b], "a"),
        "pair": ([r for r in rows if (r["a"], r["b"]) == (a, b)], None),
        "reverse": ([r for r in rows if (r["a"], r["b"]) == (b, a)], None),
    }
    found = {}
    for name in ("source_out", "target_in", "pair") if bipartite else sets:
        members, other = sets[name]
        for window in windows:
            start, w = (-math.inf, "all") if window is None else (t - window, window)
            seen = [r for r in members if start <= r["t"] < t]
            found[f"{name}_count_{w}"] = len(seen)
            if other:
                found[f"{name}_distinct_{w}"] = len({r[other] for r in seen})
            for value in values:
                xs = [r[value] for r in members if start <= r["t"] + delays.get(value, 0) < t]
                xs = [x for x in xs if not math.isnan(x)]
                found[f"{name}_{value}_sum_{w}"] = math.fsum(xs)
                for stat, f in (
                    ("mean", statistics.fmean),
                    ("std", _std),
                    ("min", min),
                    ("max", max),
                ):
                    found[f"{name}_{value}_{stat}_{w}"] = f(xs) if xs else math.nan
        found[f"{name}_since"] = min((t - r["t"] for r in members if r["t"] < t), default=math.nan)
    return found


def _std(xs):
    mean = statistics.fmean(xs)
    return math.sqrt(statistics.fmean([(x - mean) ** 2 for x in xs]))


def assert_features(found, expected):
    """For values of about 1. Only sums, means and deviations may differ at all."""
    assert list(found) == list(expected)
    ours, theirs = (np.array(list(table.values()), float) for table in (found, expected))
    limits = [[1e-13 * bool(re.search("_(sum|mean|std)_", name))] for name in found]
    agree = (abs(ours - theirs) <= limits) | (np.isnan(ours) & np.isnan(theirs))
    assert [name for name, row in zip(found, agree, strict=True) if not row.all()] == []
