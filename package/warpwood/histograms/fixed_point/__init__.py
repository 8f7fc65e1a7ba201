"""Turn gradients and hessians into 64-bit integers, whose sums do not depend on order.

A value is stored as a whole number of steps, and the step is a power of two that keeps the sum of
all magnitudes within 2**61 steps. That sum is bounded from integer counts of each binary exponent,
so the step does not depend on order or chunking either.
"""

import math
import numbers
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, Self

import numpy as np

from warpwood import arrays, device
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError

N_EXPONENTS = 2048  # float64's exponent field; the last value means NaN or infinity
SUM_BITS = 61  # leaves room to add four such sums
OVERFLOW = 2**63

_NAMES = ("gradients", "hessians")
_LOWEST_POWER = -1074
_CEILING_POWER = -1022  # a value whose exponent field is e lies below 2**(e + _CEILING_POWER)


class Engines(Protocol):
    def count_exponents(self, columns: list[Array]) -> HostArray:
        """A row of N_EXPONENTS counts for each column."""

    def quantise(self, columns: list[Array], steps: list[float]) -> Array:
        """The columns side by side, each rounded to whole steps."""


OPERATION = device.Operation[Engines](
    __name__, small=300_000, gpu_from=1 << 62, checks=["histograms"]
)


class Scale(NamedTuple):
    """What one integer step is worth: a power of two each for gradients and hessians.

    Parameters
    ----------
    gradients : float
        The step of the gradients.
    hessians : float, optional
        The step of the hessians, or None where every hessian is 1.

    Examples
    --------
    >>> from warpwood.histograms.fixed_point import Scale
    >>> ww.HistogramBuilder([[0]], [0.8], n_bins=1, scale=Scale(0.25)).build().sum_gradients
    array([[0.75]])
    """

    gradients: float
    hessians: float | None = None

    @classmethod
    def from_exponent_counts(cls, counts: object) -> Self:
        """The scale that one builder would choose for all the rows that `counts` describes.

        Parameters
        ----------
        counts : array of int
            A result of `count_exponents`, or the sum of one for each chunk of rows.

        Returns
        -------
        Scale
            The finest with which no sum can overflow.

        Examples
        --------
        >>> from warpwood.histograms.fixed_point import Scale, count_exponents
        >>> scale = Scale.from_exponent_counts(count_exponents([1.0]) + count_exponents([8.0]))
        >>> scale == ww.HistogramBuilder([[0], [0]], [1.0, 8.0]).scale
        True
        """
        table = arrays.to_host(arrays.integer_array(counts, "counts", ndim=2))
        if table.shape not in ((1, N_EXPONENTS), (2, N_EXPONENTS)) or table.min() < 0:
            raise InputError("counts must be a result of count_exponents, or a sum of them")
        return cls(*(_step_for(_ceiling(row)) for row in table))


@dataclass(frozen=True, eq=False)
class Quantised:
    """One set of gradients and hessians, as an engine holds it."""

    values: Array  # int64, (n_rows, 1) without hessians and (n_rows, 2) with
    scale: Scale
    magnitude: int  # no column's sum of magnitudes is larger
    token: object = field(default_factory=object)  # names them without keeping them alive


def count_exponents(
    gradients: object, hessians: object = None, *, engine: str | None = None
) -> HostArray:
    """Count how often each binary exponent occurs among gradients and hessians.

    Add up the counts of every chunk, and `Scale.from_exponent_counts` gives the scale to share.

    Parameters
    ----------
    gradients, hessians : array of float, shape (n_rows,)
        Finite numbers. The hessians may be None.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        Where to count.

    Returns
    -------
    array of int64, shape (1, 2048) or (2, 2048)
        Counts by float64's exponent field: a row for the gradients, and one for any hessians.

    Examples
    --------
    >>> from warpwood.histograms.fixed_point import count_exponents
    >>> count_exponents([1.0, -1.5, 2.0])[0, 1023:1025]
    array([2, 1])
    """
    columns = read_columns(gradients, hessians)
    return OPERATION.run(
        engine,
        len(columns[0]),
        lambda chosen: _count(_placed(columns, chosen), chosen),
        on_device=arrays.on_device(columns[0]),
    )


def read_columns(gradients: object, hessians: object) -> list[Array]:
    """The gradients, and the hessians if there are any, as float arrays of one length."""
    columns = [arrays.real_array(gradients, "gradients")]
    if hessians is not None:
        columns.append(arrays.real_array(hessians, "hessians"))
        arrays.check_length(columns[1], "hessians", len(columns[0]), "gradient")
    return columns


def read_scale(scale: object) -> Scale:
    if isinstance(scale, tuple | list) and len(scale) == 2:
        gradients, hessians = scale
        if _is_power_of_two(gradients) and (hessians is None or _is_power_of_two(hessians)):
            return Scale(float(gradients), None if hessians is None else float(hessians))
    raise InputError(
        "scale must be a histogram's scale, or a pair of powers of two for gradients and "
        f"hessians, not {scale!r}"
    )


def quantise(columns: list[Array], scale: Scale | None, engine: device.Engine) -> Quantised:
    """Round `columns` to whole steps of `scale`, or of the finest scale that cannot overflow."""
    columns = _placed(columns, engine)
    ceilings = [_ceiling(row) for row in _count(columns, engine)]
    steps, magnitude = [], 0
    for name, ceiling, given in zip(_NAMES, ceilings, scale or (None, None), strict=False):
        if scale is not None and given is None:
            raise InputError("scale has no step for hessians, but hessians were given")
        step = _step_for(ceiling) if given is None else given
        # Rounding can add up to one step per row.
        magnitude = max(magnitude, _in_steps(ceiling, step) + len(columns[0]))
        if magnitude >= OVERFLOW:
            raise InputError(
                f"{name} would overflow 64 bits in steps of {step:g}; "
                f"they need a scale of {_step_for(ceiling):g}"
            )
        steps.append(step)
    return Quantised(OPERATION.module(engine).quantise(columns, steps), Scale(*steps), magnitude)


def _placed(columns: list[Array], engine: device.Engine) -> list[Array]:
    dtype = np.result_type(*(column.dtype for column in columns))
    return [
        arrays.contiguous(arrays.placed(column, device=engine == "cuda"), dtype)
        for column in columns
    ]


def _count(columns: list[Array], engine: device.Engine) -> HostArray:
    counts = OPERATION.module(engine).count_exponents(columns)
    for name, column, row in zip(_NAMES, columns, counts, strict=False):
        if row[-1]:
            arrays.check_finite(column, name)
    return counts


def _ceiling(counts: HostArray) -> int:
    """An exact bound on the sum of magnitudes, in units of 2**_CEILING_POWER."""
    exponents = np.flatnonzero(counts)
    return sum(n << e for e, n in zip(exponents.tolist(), counts[exponents].tolist(), strict=True))


def _step_for(ceiling: int) -> float:
    power = (ceiling - 1).bit_length() + _CEILING_POWER - SUM_BITS
    return math.ldexp(1.0, min(max(power, _LOWEST_POWER), 1023))


def _in_steps(ceiling: int, step: float) -> int:
    numerator, denominator = step.as_integer_ratio()
    return -(-ceiling * denominator // (numerator << -_CEILING_POWER))


def _is_power_of_two(value: object) -> bool:
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        return False
    try:
        return math.frexp(value)[0] == 0.5
    except OverflowError:
        return False
