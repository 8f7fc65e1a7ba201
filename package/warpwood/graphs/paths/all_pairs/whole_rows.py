"""Totals and matrices from batches of whole rows of distances, on the host or the GPU."""

from collections.abc import Iterable

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.graphs.primitives.multi_source import GREATEST, REACHED, RECIPROCALS, SUM, Advance


def add_up(batches: Iterable[tuple[slice, Array]], totals: Array, advance: Advance) -> Array:
    xp = arrays.namespace(totals)
    for batch, distances in batches:
        is_reached = distances < np.inf
        finite = xp.where(is_reached, distances, 0.0)
        totals[REACHED, batch] = is_reached.sum(axis=1)
        totals[GREATEST, batch] = finite.max(axis=1)
        with np.errstate(over="ignore"):
            totals[SUM, batch] = finite.sum(axis=1)
            totals[RECIPROCALS, batch] = (1 / xp.where(finite > 0, finite, np.inf)).sum(axis=1)
        advance(len(distances))
    return totals


def copy_columns(
    batches: Iterable[tuple[slice, Array]], targets: Array, matrix: Array, advance: Advance
) -> None:
    for batch, distances in batches:
        matrix[batch] = arrays.placed(distances[:, targets], device=arrays.on_device(matrix))
        advance(len(distances))
