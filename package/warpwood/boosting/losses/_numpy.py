"""Per-row work of boosting, in NumPy."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.boosting.losses import formulas

CHUNK_ROWS = 1 << 13  # keeps the temporaries in cache


@np.errstate(under="ignore")
def derivatives(loss: str, y: HostArray, margins: HostArray) -> tuple[HostArray, HostArray | None]:
    if loss == "squared":
        return margins - y, None
    gradients, hessians = np.empty_like(y), np.empty_like(y)
    for start in range(0, len(y), CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        gradients[rows], hessians[rows] = formulas.logistic_derivatives(y[rows], margins[rows])
    return gradients, hessians


@np.errstate(under="ignore")
def loss_decrease(loss: str, y: HostArray, margins: HostArray, steps: HostArray) -> HostArray:
    formula = formulas.squared_decrease if loss == "squared" else formulas.logistic_decrease
    decrease: HostArray = formula(y, margins, steps)
    return decrease


def add_to_margins(margins: HostArray, leaves: HostArray, values: HostArray) -> None:
    margins += values.take(leaves)
