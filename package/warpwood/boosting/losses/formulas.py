"""The losses' formulas, which take NumPy arrays and compile in Numba for one row."""

from typing import Any

import numpy as np

from warpwood.boosting.losses import MAX_MARGIN, SERIES, SQUARINGS


def logistic_derivatives(y: Any, margin: Any) -> tuple[Any, Any]:
    reduced = np.minimum(np.abs(margin), MAX_MARGIN) / 2**SQUARINGS
    odds: Any = 0.0
    for term in range(len(SERIES)):
        odds = odds * reduced + SERIES[term]
    for _ in range(SQUARINGS):
        odds = odds * odds
    unlikely = 1 / (1 + odds)  # the smaller of the two probabilities, which keeps its precision
    gradient = ((margin > 0) - y) + np.copysign(unlikely, 0.0 - margin)
    return gradient, unlikely * (1 - unlikely)


def squared_decrease(y: Any, margin: Any, step: Any) -> Any:
    return step * (y - margin - step / 2)


def logistic_decrease(y: Any, margin: Any, step: Any) -> Any:
    moved = margin + step
    tails = np.log1p(np.exp(-np.abs(margin))) - np.log1p(np.exp(-np.abs(moved)))
    return np.maximum(margin, 0.0) - np.maximum(moved, 0.0) + y * step + tails
