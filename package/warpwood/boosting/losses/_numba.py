"""Per-row work of boosting, in Numba."""

from collections.abc import Callable
from functools import partial

import numpy as np

from warpwood.arrays import HostArray
from warpwood.boosting.losses import _numpy as formulas
from warpwood.histograms import workers
from warpwood.runtime import cpu
from warpwood.runtime.jit import inlined, kernel

ROWS_PER_WORKER = 1 << 16

_logistic_derivatives = inlined(formulas.logistic_derivatives)
_squared_decrease = inlined(formulas.squared_decrease)
_logistic_decrease = inlined(formulas.logistic_decrease)


def derivatives(loss: str, y: HostArray, margins: HostArray) -> tuple[HostArray, HostArray | None]:
    gradients = np.empty_like(y)
    if loss == "squared":
        _in_chunks(np.subtract, margins, y, gradients)
        return gradients, None
    hessians = np.empty_like(y)
    _in_chunks(_fill_derivatives, y, margins, gradients, hessians)
    return gradients, hessians


def loss_decrease(loss: str, y: HostArray, margins: HostArray, steps: HostArray) -> HostArray:
    decrease = np.empty_like(y)
    _in_chunks(partial(_fill_decrease, loss == "squared"), y, margins, steps, decrease)
    return decrease


def add_to_margins(margins: HostArray, leaves: HostArray, values: HostArray) -> None:
    _in_chunks(partial(_add_to_margins, values), margins, leaves)


def _in_chunks(fill: Callable[..., object], *columns: HostArray) -> None:
    n_rows = len(columns[0])
    cpu.run_ranges(
        lambda start, stop, _: fill(*(column[start:stop] for column in columns)),
        n_rows,
        *workers.plan(n_rows, ROWS_PER_WORKER),
    )


@kernel
def _fill_derivatives(
    y: HostArray, margins: HostArray, gradients: HostArray, hessians: HostArray
) -> None:
    for row in range(len(y)):
        gradients[row], hessians[row] = _logistic_derivatives(y[row], margins[row])


@kernel
def _fill_decrease(
    squared: bool, y: HostArray, margins: HostArray, steps: HostArray, decrease: HostArray
) -> None:
    for row in range(len(y)):
        if squared:
            decrease[row] = _squared_decrease(y[row], margins[row], steps[row])
        else:
            decrease[row] = _logistic_decrease(y[row], margins[row], steps[row])


@kernel
def _add_to_margins(values: HostArray, margins: HostArray, leaves: HostArray) -> None:
    for row in range(len(margins)):
        margins[row] += values[np.uint32(leaves[row])]
