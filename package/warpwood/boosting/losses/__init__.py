"""Per-row work of boosting, for squared loss (m - y)**2 / 2 and logistic loss log(1 + e**m) - y m.

Maths libraries round `exp` differently, and one bit in a gradient can change a tree. So logistic
derivatives get e**|m| from a series and repeated squaring, using only operations that IEEE 754
fixes. They are right to 1e-13, and have the same bits on every engine.
"""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from warpwood import arrays, device
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError


class Engines(Protocol):
    def derivatives(self, loss: str, y: Array, margins: Array) -> tuple[Array, Array | None]: ...

    def loss_decrease(self, loss: str, y: Array, margins: Array, steps: Array) -> Array: ...

    def add_to_margins(self, margins: Array, leaves: Array, values: HostArray) -> None:
        """Add `values[leaves[row]]` to each row's margin."""


_Step = Callable[[Engines, list[Array]], Sequence[Array | None]]

OPERATION = device.Operation[Engines](__name__, small=100_000, gpu_from=1 << 62, checks=["boost"])

LOSSES = ("squared", "logistic")
MAX_TARGET = 1e150  # its square must be finite
MAX_WEIGHT = 1e100  # a sum of weighted targets must be finite

MAX_MARGIN = 40.0  # beyond this, a probability is within 5e-18 of 0 or 1
SQUARINGS = 8
SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))  # highest power first


def derivatives(
    y: object, margins: object, *, loss: str = "squared", engine: str | None = None
) -> tuple[Array, Array | None]:
    """Work out the loss's gradient and hessian at each row's margin.

    Parameters
    ----------
    y : array of float, shape (n_rows,)
        The targets: from 0 to 1 for logistic loss.
    margins : array of float, shape (n_rows,)
        The model's raw outputs so far.
    loss : {"squared", "logistic"}
        The loss to differentiate.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        Every engine gives the same bits.

    Returns
    -------
    gradients : array of float64
        On the GPU if an input is.
    hessians : array of float64, or None
        None for squared loss, whose hessians are all 1.

    Examples
    --------
    >>> from warpwood.boosting import derivatives
    >>> derivatives([0, 1], [0.0, 0.0], loss="logistic")
    (array([ 0.5, -0.5]), array([0.25, 0.25]))
    """
    columns = _read_columns(y, loss, margins=margins)
    return _run(lambda module, moved: module.derivatives(loss, *moved), columns, engine)


def loss_decrease(
    y: object, margins: object, steps: object, *, loss: str = "squared", engine: str | None = None
) -> Array:
    """Work out how far each row's loss falls when its step is added to its margin.

    Parameters
    ----------
    y, margins, loss
        As for `derivatives`.
    steps : array of float, shape (n_rows,)
        What is added to each margin.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        Engines may differ by rounding.

    Returns
    -------
    array of float64
        Negative where the loss rises. On the GPU if an input is.

    Examples
    --------
    >>> from warpwood.boosting import loss_decrease
    >>> loss_decrease([3.0, 3.0], [1.0, 1.0], [2.0, -1.0])
    array([ 2. , -2.5])
    """
    columns = _read_columns(y, loss, margins=margins, steps=steps)
    return _run(lambda module, moved: [module.loss_decrease(loss, *moved)], columns, engine)[0]


def read_targets(y: object, loss: object) -> Array:
    """A float64 copy of `y`, checked against `loss`."""
    if not (isinstance(loss, str) and loss in LOSSES):
        raise InputError(f"loss must be 'squared' or 'logistic', not {loss!r}")
    targets = arrays.contiguous(arrays.real_array(y, "y"), np.float64, copy=True)
    low, high = (0, 1) if loss == "logistic" else (-MAX_TARGET, MAX_TARGET)
    allowed = (targets >= low) & (targets <= high)
    if not bool(allowed.all()):
        arrays.refuse_first(targets, ~allowed, "y", f"{loss} loss needs {low} to {high}")
    return targets


def read_weights(sample_weight: object, n_rows: int) -> HostArray:
    given = arrays.to_host(arrays.real_array(sample_weight, "sample_weight"))
    weights: HostArray = arrays.contiguous(given, np.float64, copy=True)
    arrays.check_length(weights, "sample_weight", n_rows, "row of X")
    allowed = (weights >= 0) & (weights <= MAX_WEIGHT)
    if not allowed.all():
        arrays.refuse_first(weights, ~allowed, "sample_weight", f"it must be 0 to {MAX_WEIGHT}")
    if n_rows and not weights.any():
        raise InputError("sample_weight is 0 for every row, so there is nothing to learn from")
    return weights


def best_constant(targets: HostArray, weights: HostArray | None, loss: str) -> float:
    """The one margin for all rows that has the least loss."""
    mean = float(np.average(targets, weights=weights))
    if loss == "squared":
        return mean
    if mean in (0, 1):
        return math.copysign(MAX_MARGIN, mean - 0.5)
    return math.log(mean / (1 - mean))


def _read_columns(y: object, loss: str, **per_row: object) -> list[Array]:
    columns = [read_targets(y, loss)]
    for name, given in per_row.items():
        columns.append(arrays.contiguous(arrays.real_array(given, name), np.float64))
        arrays.check_length(columns[-1], name, len(columns[0]), "entry of y")
        arrays.check_finite(columns[-1], name)
    return columns


def _run(step: _Step, columns: list[Array], engine: str | None) -> tuple[Array, ...]:
    """What `step` gives on the chosen engine, put on the GPU if any of `columns` is there."""
    on_device = any(map(arrays.on_device, columns))

    def compute(chosen: device.Engine) -> tuple[Array, ...]:
        moved = [arrays.placed(column, device=chosen == "cuda") for column in columns]
        found = step(OPERATION.module(chosen), moved)
        return tuple(None if a is None else arrays.placed(a, device=on_device) for a in found)

    return OPERATION.run(engine, len(columns[0]), compute, on_device=on_device)
