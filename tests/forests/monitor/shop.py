"""A model of a shop's orders, and days of rows that share their weather."""

import datetime

import numpy as np
import pyarrow as pa

import warpwood as ww
from tests.forests.handmade import among, forest_of, leaf, split

CITIES = ["Lima", "Oslo", "Pune", "Rome"]
FOREST = forest_of(
    split(0, 20.0, split(1, 2.5, leaf(-1.0), leaf(0.5)), leaf(2.0), missing_left=True),
    among(2, [0, 3], split(3, 15.0, leaf(0.3), leaf(-0.3)), leaf(0.0)),
    split(4, 10.0, leaf(0.2), leaf(-0.2)),
    n_features=6,
    feature_names=["price", "items", "city", "high", "low", "unused"],
    categories={2: CITIES},
)


def date(day):
    return datetime.date(2030, 1, 1) + datetime.timedelta(day)


def orders(day, n_rows=400):
    """The temperatures swing from day to day by far more than a day's rows could by chance."""
    rng = np.random.default_rng(day)
    high = np.round(rng.normal(rng.normal(18, 5), 1, n_rows))
    return {
        "price": rng.lognormal(3, 0.5, n_rows),
        "items": rng.integers(1, 6, n_rows).astype(float),
        "city": rng.choice(CITIES, n_rows, p=[0.4, 0.3, 0.2, 0.1]),
        "high": high,
        "low": high - rng.integers(3, 6, n_rows),
        "unused": rng.normal(size=n_rows),
    }


def learnt(n_days, history=None, n_rows=400, **options):
    monitor = ww.Monitor(FOREST, history, **options)
    for day in range(n_days):
        monitor.record(pa.table(orders(day, n_rows)), date(day), engine="numpy")
    return monitor


def in_part(column, share, value):
    return np.where(np.arange(len(column)) < share * len(column), value, column)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
