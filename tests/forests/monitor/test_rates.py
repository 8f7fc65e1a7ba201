"""A quick version of `python -m tools.monitor_rates`, whose figures docs/monitor.md gives."""

import pytest

from tools.monitor_rates import faults, settings, trials


def test_weeks_of_bookings_are_quiet_and_planted_faults_are_named(public_data):
    pytest.importorskip("pandas")
    pytest.importorskip("lightgbm")
    weeks = settings.setting(public_data, "hotels", weekly=True)
    rates = trials.walk(settings.trained(weeks, n_trees=30), weeks, faults.KNOWN, per_fault=4)
    assert len(rates.alarmed) <= 0.05 * rates.n_periods
    # So few trials have a standard error of 5 points. The full run measures the rate.
    assert rates.named.total() >= 0.8 * rates.planted.total() > 25
