"""Repeat a step on a vector until it stops moving."""

import math
from collections.abc import Callable

import numpy as np

from warpwood import scalars
from warpwood.arrays import Array
from warpwood.errors import ConvergenceError, InputError
from warpwood.graphs.primitives.acceleration import ROUND_STEPS, Acceleration
from warpwood.support.progress import progress_bar

# A road map's two largest eigenvalues are close enough to need tens of thousands.
DEFAULT_MAX_STEPS = 100_000
_FIRST_WATCH = 32


class Iteration:
    """The checked limits of an iteration that computes `measure`."""

    def __init__(self, measure: str, tol: float, max_iter: int | None, progress: bool) -> None:
        self.measure = measure
        self.tol = scalars.real(tol, "tol", low=0)
        if self.tol == 0:
            raise InputError("tol must be above 0, since no step moves by less than that")
        limit = DEFAULT_MAX_STEPS if max_iter is None else max_iter
        self.max_steps = scalars.integer(limit, "max_iter")
        self.progress = scalars.flag(progress, "progress")

    def run(
        self,
        step: Callable[[Array], Array],
        vector: Array,
        watch: Callable[[Array], None] = lambda _: None,
    ) -> Array:
        """The first vector that is within `tol`, in L1, of the one that `step` made it from.

        Now and then in a long run, `watch` sees the change over the second half of the steps.
        """
        residual, halfway, trail = math.inf, vector, [vector]
        acceleration = Acceleration(len(vector), self.tol)
        bar = progress_bar(f"{self.measure}, steps", enabled=self.progress)
        with bar as advance, np.errstate(over="ignore", invalid="ignore"):
            for steps in range(1, self.max_steps + 1):
                vector, previous = step(vector), vector
                residual = float(abs(vector - previous).sum())
                if residual < self.tol:
                    return vector
                if not math.isfinite(residual):
                    raise ConvergenceError(
                        f"{self.measure} overflowed in step {steps}; "
                        "scale the weights, or any alpha, down"
                    )
                if steps.bit_count() == 1:
                    if steps >= _FIRST_WATCH:
                        watch(vector - halfway)
                    halfway = vector
                if acceleration.active:
                    trail.append(vector)
                    if len(trail) > ROUND_STEPS:
                        vector = acceleration.next_start(trail, residual)
                        trail = [vector]
                advance(1)
        raise not_converged(self.measure, residual, self.max_steps, self.tol)


def not_converged(measure: str, residual: float, steps: int, tol: float) -> ConvergenceError:
    return ConvergenceError(
        f"{measure} moved by {residual:.3g} in step {steps}, its last, but tol is {tol:.3g}; "
        "raise max_iter or tol"
    )


def unit_length(vector: Array) -> Array:
    """`vector` over its Euclidean length. Zeros stay as they are."""
    vector = vector / (float(abs(vector).max()) or 1)  # first, so that no square overflows
    return vector / (math.sqrt((vector * vector).sum()) or 1)
