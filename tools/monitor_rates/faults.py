"""Faults to plant in a period's rows. Each takes a pandas column, and returns a broken one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Rng = np.random.Generator
UNITS = [(1.609, 0), (0.3048, 0), (0.447, 0), (2.205, 0), (0.01, 0), (1000, 0), (5 / 9, -160 / 9)]
SENTINELS = [-999, -1, 0, 9999]


@dataclass(frozen=True)
class Fault:
    name: str
    #: The columns that it can strike: "numbers", "categories", "all", "clocks" or "pairs".
    #: Otherwise it strikes the whole table, and this is the kind of alarm that names it.
    strikes: str
    plant: Callable[[Any, Rng], Any]


def _part(column: Any, rng: Rng) -> Any:
    """From a tenth to four tenths of the rows."""
    return rng.random(len(column)) < rng.uniform(0.1, 0.4)


def _a_value(column: Any, rng: Rng) -> Any:
    present = column.dropna()
    return present.iloc[rng.integers(len(present))] if len(present) else 1.0


def _unit(column: Any, rng: Rng) -> Any:
    factor, offset = UNITS[rng.integers(len(UNITS))]
    return column * factor + offset


def _renamed(column: Any, rng: Rng) -> Any:
    return column.mask(column == (name := _a_value(column, rng)), f"{name} (new)")


def _merged(column: Any, rng: Rng) -> Any:
    return column.mask(column == _a_value(column, rng), _a_value(column, rng))


def _rounded(column: Any, _: Rng) -> Any:
    """To one significant digit of the column's size."""
    step = 10 ** np.floor(np.log10(np.fmax(column.abs().max(), 1e-9)))
    return (column / step).round() * step


def _stuck(column: Any, _: Rng) -> Any:
    half = len(column) // 2
    return column.mask(np.arange(len(column)) > half, column.iloc[half])


def _repeated(rows: Any, rng: Rng) -> Any:
    """As a join on a key that is not unique does: each row two to four times."""
    return rows.loc[rows.index.repeat(rng.integers(2, 5, len(rows)))]


def misjoined(labels: Any, scores: Any, rng: Rng, cost: float = 0.1) -> Any:
    """Labels shuffled among ever more of the rows, until the AUC has fallen by `cost`; or None."""
    from scipy.stats import rankdata

    ranks, labels, order = rankdata(scores), labels.copy(), rng.permutation(len(labels))
    needed = ranks @ labels - cost * labels.sum() * (len(labels) - labels.sum())
    for count, row in enumerate(order):  # Fisher and Yates's shuffle, stopped early
        other = order[rng.integers(count + 1)]
        labels[[row, other]] = labels[[other, row]]
        if count % 10 == 0 and ranks @ labels <= needed:
            return labels
    return None


#: The monitor's rules were chosen with these in view. "stale" is given the rows of a week before.
KNOWN = [
    Fault("rows tripled", "rows", lambda rows, _: rows.loc[rows.index.repeat(3)]),
    Fault(
        "most rows lost", "rows", lambda rows, rng: rows.iloc[: len(rows) // rng.integers(4, 11)]
    ),
    Fault("an old file again", "stale", lambda rows, rng: rows.sample(frac=1, random_state=rng)),
    Fault("change of unit", "numbers", _unit),
    Fault("nulls in part", "all", lambda c, rng: c.mask(_part(c, rng))),
    Fault(
        "sentinel in part", "numbers", lambda c, rng: c.mask(_part(c, rng), rng.choice(SENTINELS))
    ),
    Fault("renamed category", "categories", _renamed),
    Fault("constant", "all", lambda c, rng: c.mask(np.ones(len(c), bool), _a_value(c, rng))),
    Fault("two columns swapped", "pairs", lambda pair, _: pair.iloc[:, ::-1].to_numpy()),
    Fault(
        "shifted clock", "clocks", lambda c, rng: (c + 100 * rng.choice([-5, -1, 1, 3, 5])) % 2400
    ),
]
#: So were these, which are harder.
FURTHER = [
    Fault("sign flipped", "numbers", lambda c, _: -c),
    Fault("logarithm taken", "numbers", lambda c, _: np.log1p(c.abs())),
    Fault("rounded", "numbers", _rounded),
    Fault("capped at its median", "numbers", lambda c, _: c.clip(upper=c.median())),
    Fault("unit changed in part", "numbers", lambda c, rng: c.mask(_part(c, rng), _unit(c, rng))),
    Fault("mean filled in part", "numbers", lambda c, rng: c.mask(_part(c, rng), c.mean())),
    Fault("noise added", "numbers", lambda c, rng: c + rng.normal(size=len(c)) * c.std()),
    Fault("lower case", "categories", lambda c, _: c.str.lower()),
    Fault("categories merged", "categories", _merged),
    Fault("shuffled among rows", "all", lambda c, rng: rng.permutation(c.to_numpy())),
]
#: No rule was chosen with these.
HELD_BACK = [
    Fault("rows repeated unevenly", "rows", _repeated),
    Fault("squared", "numbers", lambda c, _: c**2),
    Fault("standardised", "numbers", lambda c, _: (c - c.mean()) / c.std()),
    Fault("last digit lost", "numbers", lambda c, _: c // 10),
    Fault("doubled in part", "numbers", lambda c, rng: c.mask(_part(c, rng), 2 * c)),
    Fault("highest fifth nulled", "numbers", lambda c, _: c.mask(c > c.quantile(0.8))),
    Fault("sorted by itself", "all", lambda c, _: c.sort_values().to_numpy()),
    Fault("stuck from halfway", "all", _stuck),
    Fault("names cut short", "categories", lambda c, _: c.str[:-1]),
]
KINDS = {"known": KNOWN, "further": FURTHER, "held-back": HELD_BACK}
