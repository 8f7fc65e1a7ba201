"""Per-row work of boosting, for squared loss (m - y)**2 / 2 and logistic loss log(1 + e**m) - y m.

Maths libraries round `exp` differently, and one bit in a gradient can change a tree. So logistic
derivatives get e**|m| from a series and repeated squaring, using only operations that IEEE 754
fixes. They are right to 1e-13, and have the same bits on every engine.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from warpwood import arrays, device
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError

OPERATION = device.Operation(__name__, small=100_000, gpu_from=1 << 62)

LOSSES = ("squared", "logistic")
MAX_TARGET = 1e150  # its square must be finite

MAX_MARGIN = 40.0  # beyond this, a probability is within 5e-18 of 0 or 1
SQUARINGS = 8
SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))  # highest power first


def derivatives(
    y: object, margins: object, *, loss: str = "squared", engine: str | None = None
) -> tuple[Array, Array | None]:
    """Each row's gradient and hessian, as float64. Squared loss's hessians of 1 come as None."""

    def compute(module: Any, columns: list[Array], on_device: bool) -> tuple[Array, Array | None]:
        gradients, hessians = module.derivatives(loss, *columns)
        if hessians is not None:
            hessians = arrays.placed(hessians, device=on_device)
        return arrays.placed(gradients, device=on_device), hessians

    result: tuple[Array, Array | None] = _run(compute, engine, y, loss, margins=margins)
    return result


def loss_decrease(
    y: object, margins: object, steps: object, *, loss: str = "squared", engine: str | None = None
) -> Array:
    """How far each row's loss falls when its step is added to its margin, as float64."""

    def compute(module: Any, columns: list[Array], on_device: bool) -> Array:
        return arrays.placed(module.loss_decrease(loss, *columns), device=on_device)

    return _run(compute, engine, y, loss, margins=margins, steps=steps)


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


def best_constant(targets: HostArray, loss: str) -> float:
    """The one margin for all rows that has the least loss."""
    mean = float(targets.mean())
    if loss == "squared":
        return mean
    if mean in (0, 1):
        return math.copysign(MAX_MARGIN, mean - 0.5)
    return math.log(mean / (1 - mean))


def _run(
    compute: Callable[[Any, list[Array], bool], Any],
    engine: str | None,
    y: object,
    loss: str,
    **per_row: object,
) -> Any:
    columns = [read_targets(y, loss)]
    for name, given in per_row.items():
        columns.append(arrays.contiguous(arrays.real_array(given, name), np.float64))
        arrays.check_length(columns[-1], name, len(columns[0]), "entry of y")
        arrays.check_finite(columns[-1], name)
    on_device = any(map(arrays.on_device, columns))

    def on_engine(chosen: device.Engine) -> Any:
        moved = [arrays.placed(column, device=chosen == "cuda") for column in columns]
        return compute(OPERATION.module(chosen), moved, on_device)

    return OPERATION.run(engine, len(columns[0]), on_engine, on_device=on_device)
