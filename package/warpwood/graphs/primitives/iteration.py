"""Repeat a step on a vector until it stops moving, on any engine, and extrapolate on the way.

After each round of plain steps, find the weights, summing to 1, that make the weighted sum of the
round's changes shortest, and go on from the same weighted sum of its vectors. This is Anderson
acceleration, restarted each round. The weights come from a sample of the nodes, so only that
sample leaves a GPU. An answer is always the result of a plain step, which keeps the meaning of a
tolerance.
"""

import math
from collections.abc import Callable

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.errors import ConvergenceError, InputError
from warpwood.support.progress import progress_bar

# A road map's two largest eigenvalues are close enough to need tens of thousands.
DEFAULT_MAX_STEPS = 100_000
_FIRST_WATCH = 32

ROUND_STEPS = 5
# Each extrapolation magnifies rounding errors, and hundreds would make the engines disagree.
MAX_ROUNDS = 12
MIN_NODES = 1000  # a shorter vector's steps cost less than finding the weights
SAMPLED_NODES = 8192

_RIDGE = 1e-10  # keeps the weights finite when the changes are almost parallel
_WORTHWHILE = 0.8  # extrapolate only if that promises a change of under this share of the last
_FLOOR = 1 / 16  # of a node's last score, so that positive scores stay positive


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


class Acceleration:
    """The state of one iteration's extrapolations. Once not `active`, take plain steps."""

    def __init__(self, n_nodes: int, tol: float) -> None:
        self.active = n_nodes >= MIN_NODES
        self._tol = tol
        self._stride = n_nodes // SAMPLED_NODES | 1
        self._rounds = 0
        self._residual_to_beat = math.inf

    def next_start(self, trail: list[Array], residual: float) -> Array:
        """Where to go on from, given a round's start, its steps' results and its last residual."""
        last, self._rounds = trail[-1], self._rounds + 1
        if self._rounds > MAX_ROUNDS or residual >= self._residual_to_beat:
            self.active = False
            return last
        xp = arrays.namespace(last)
        sample = arrays.to_host(xp.stack([vector[:: self._stride] for vector in trail]))
        weights = _weights(sample[1:] - sample[:-1], self._tol / residual)
        if weights is None or float(last.min()) < 0:
            return last
        self._residual_to_beat = residual
        # Products and sums apart, with no BLAS, give nodes with equal scores equal bits.
        start = weights[-1] * last
        for weight, vector in zip(weights[:-1], trail[1:-1], strict=True):
            start += weight * vector
        return xp.maximum(start, _FLOOR * last, out=start)


def _weights(changes: HostArray, still_to_shrink: float) -> list[float] | None:
    """The weights of a round's results, or None where plain steps are as good or are safer."""
    changes = changes / (np.abs(changes).max() or 1)
    products = np.einsum("in,jn->ij", changes, changes)
    # The second test is whether two more plain steps, shrinking as the last did, would finish.
    if not products[-1, -1] > 0 or products[-1, -1] < still_to_shrink * products[-2, -2]:
        return None
    products /= products[-1, -1]
    scale = np.sqrt(np.maximum(products.diagonal(), 1))
    system = products / np.outer(scale, scale) + _RIDGE * np.eye(len(scale))
    weights = np.linalg.solve(system, 1 / scale) / scale
    weights /= weights.sum()
    if not weights @ products @ weights < _WORTHWHILE**2:
        return None
    # The weights are a polynomial that multiplies each eigenvector's part. With a root beyond 1 it
    # would cancel a part that grows, which is the answer, or the proof that there is none.
    if np.roots(weights[::-1]).real.max(initial=0) >= 1:
        return None
    return [float(weight) for weight in weights]


def not_converged(measure: str, residual: float, steps: int, tol: float) -> ConvergenceError:
    return ConvergenceError(
        f"{measure} moved by {residual:.3g} in step {steps}, its last, but tol is {tol:.3g}; "
        "raise max_iter or tol"
    )


def unit_length(vector: Array) -> Array:
    """`vector` over its Euclidean length. Zeros stay as they are."""
    vector = vector / (float(abs(vector).max()) or 1)  # first, so that no square overflows
    return vector / (math.sqrt((vector * vector).sum()) or 1)
