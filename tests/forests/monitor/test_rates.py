"""A quick version of `python -m tools.monitor_rates`, whose figures docs/monitor.md gives."""

import pytest

from tools.monitor_rates import faults, settings, trials


def test_the_flights_are_quiet_and_planted_faults_are_named(public_data):
    pytest.importorskip("pandas")
    pytest.importorskip("lightgbm")
    flights = settings.flights(public_data)
    forest = settings.trained(flights, "lightgbm", n_trees=30)
    latest = dict(list(flights.checked.items())[-40:])
    rates = trials.walk(forest, flights.learnt, latest, faults.KNOWN, per_fault=7)
    assert len(rates.alarmed) <= 0.05 * rates.n_periods
    assert (
        "`humid` is missing in 100% of rows; it is usually under 2%" in rates.alarmed["2013-12-31"]
    )
    # So few trials have a standard error of 4 points. The full run measures the 90%.
    assert rates.named.total() >= 0.8 * rates.planted.total() > 35
