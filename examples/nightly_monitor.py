"""Learn what a normal day of orders looks like, and catch the day on which a feed breaks.

The orders are synthetic. Pass a file name to get the broken day's HTML report too.
"""

import datetime
import sys
import tempfile

import numpy as np
import pyarrow as pa

import warpwood as ww

FIRST_DAY = datetime.date(2030, 1, 1)


def orders(day, n_rows=1000):
    """A day's orders share its weather, so no two days are alike."""
    rng = np.random.default_rng(day)
    return {
        "distance": rng.gamma(3, 1.2, n_rows).round(1),
        "basket": rng.lognormal(3.2, 0.5, n_rows).round(2),
        "hour": rng.integers(10, 23, n_rows),
        "temperature": rng.normal(rng.normal(12, 5), 2, n_rows).round(),
    }


training = pa.concat_tables(pa.table(orders(day)) for day in range(60))
distance, basket, hour, temperature = map(np.asarray, training.columns)
minutes = 12 + 3 * distance + basket / 10 + 6 * (hour >= 18) + np.maximum(8 - temperature, 0)
forest = ww.boost(training, minutes, n_trees=40)

with tempfile.TemporaryDirectory() as history:
    monitor = ww.Monitor(forest, history)
    for day in range(60):
        monitor.record(orders(day), FIRST_DAY + datetime.timedelta(day))

    for day in range(60, 67):
        rows = orders(day)
        if day == 66:  # the planted faults: kilometres for miles, and a basket that is not sent
            rows["distance"] *= 1.609
            rows["basket"][:200] = np.nan
        verdict = monitor.check(rows, FIRST_DAY + datetime.timedelta(day))
        print(f"{verdict.period}: delivery times moved by {verdict.shift.total:+.1f} minutes")
        for alarm in verdict.alarms:
            print(f"  {alarm.message}")

assert {alarm.feature for alarm in verdict.alarms[:2]} == {"distance", "basket"}

if len(sys.argv) > 1:
    verdict.report(sys.argv[1])
