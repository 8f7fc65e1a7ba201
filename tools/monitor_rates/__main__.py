"""python -m tools.monitor_rates DATA: the figures in docs/monitor.md, which gives the method."""

import argparse
from pathlib import Path

import warpwood as ww
from tools.monitor_rates import faults
from tools.monitor_rates.settings import SETTINGS, Setting, trained
from tools.monitor_rates.trials import Rates, walk


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("--setting", choices=SETTINGS, default="flights")
    parser.add_argument("--library", choices=["lightgbm", "xgboost"], default="lightgbm")
    parser.add_argument("--faults", choices=faults.KINDS, default="known", help="which to plant")
    parser.add_argument("--per-fault", type=int, default=112, help="trials of each kind")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--models", type=Path, help="a folder in which to keep the trained models")
    given = parser.parse_args()

    setting = SETTINGS[given.setting](given.data)
    forest = _model(setting, given.library, given.models)
    kinds = faults.KINDS[given.faults]
    _print(walk(forest, setting.learnt, setting.checked, kinds, given.per_fault, given.seed))


def _model(setting: Setting, library: str, folder: Path | None) -> ww.Forest:
    if folder is None:
        return trained(setting, library)
    path = folder / f"{setting.task}-{library}.forest"
    if not path.exists():
        trained(setting, library).save(path)
    return ww.load_forest(path)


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
