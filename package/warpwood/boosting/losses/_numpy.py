"""Per-row work of boosting, in NumPy. Numba compiles the same formulas for one row."""

from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.boosting.losses import MAX_MARGIN, SERIES, SQUARINGS

CHUNK_ROWS = 1 << 13  # keeps the temporaries in cache


@np.errstate(under="ignore")
def derivatives(loss: str, y: HostArray, margins: HostArray) -> tuple[HostArray, HostArray | None]:
    if loss == "squared":
        return margins - y, None
    gradients, hessians = np.empty_like(y), np.empty_like(y)
    for start in range(0, len(y), CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        gradients[rows], hessians[rows] = logistic_derivatives(y[rows], margins[rows])
    return gradients, hessians


@np.errstate(under="ignore")
def loss_decrease(loss: str, y: HostArray, margins: HostArray, steps: HostArray) -> HostArray:
    formula = squared_decrease if loss == "squared" else logistic_decrease
    decrease: HostArray = formula(y, margins, steps)
    return decrease


def add_to_margins(margins: HostArray, leaves: HostArray, values: HostArray) -> None:
    margins += values.take(leaves)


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
