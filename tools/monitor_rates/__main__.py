"""python -m tools.monitor_rates DATA SOURCE: the figures that docs/monitor.md explains."""

import argparse
import warnings
from pathlib import Path

import warpwood as ww
from tools.monitor_rates import faults
from tools.monitor_rates.settings import SOURCES, setting, trained
from tools.monitor_rates.trials import Rates, walk, walk_with_labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("source", choices=SOURCES)
    parser.add_argument("--weekly", action="store_true", help="periods are weeks, not days")
    parser.add_argument(
        "--design", action="store_true", help="use only the periods that rules may be chosen on"
    )
    parser.add_argument(
        "--faults", choices=[*faults.KINDS, "labels"], default="known", help="which to plant"
    )
    parser.add_argument("--per-fault", type=int, default=12, help="trials of each kind")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--models", type=Path, help="a folder in which to keep the trained models")
    given = parser.parse_args()

    warnings.filterwarnings("ignore", ".*never seen")
    periods = setting(given.data, given.source, weekly=given.weekly, design=given.design)
    path = given.models and given.models / f"{given.source}{'-design' * given.design}.forest"
    forest = ww.load_forest(path) if path and path.exists() else trained(periods)
    if path:
        forest.save(path)
    if given.faults == "labels":
        _print(walk_with_labels(forest, periods, given.seed))
    else:
        _print(walk(forest, periods, faults.KINDS[given.faults], given.per_fault, given.seed))


def _print(rates: Rates) -> None:
    print(f"Real periods that alarmed: {len(rates.alarmed)} of {rates.n_periods}")
    for period, messages in rates.alarmed.items():
        print(f"  {period} ({len(messages)}): {messages[0]}")
    named, planted = rates.named.total(), rates.planted.total()
    print(f"Planted faults named: {named} of {planted} ({named / max(planted, 1):.1%})")
    for fault, count in rates.planted.items():
        missed = [f"{at} ({n})" for (kind, at), n in rates.missed.items() if kind == fault]
        print(f"  {fault}: {rates.named[fault]} of {count}. Missed: {', '.join(missed) or None}")


if __name__ == "__main__":
    main()
