"""A histogram: exact integer sums, read as floats."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.device import Engine
from warpwood.errors import InputError
from warpwood.histograms.fixed_point import OVERFLOW, Scale
from warpwood.histograms.layout import BinLayout
from warpwood.histograms.row_lists import Lineage
from warpwood.runtime import cuda

_FLOAT_ROUNDING = 512  # steps; half the gap between float64s just below 2**63
_MEASURING_SLACK = 1 + 2**-20  # covers the rounding of a float64 sum over MAX_CELLS cells


@dataclass  # never changed, but a frozen one takes several times as long to make
class Contents:
    """What is known about a histogram's cells without reading them."""

    layout: BinLayout
    n_folds: int | None
    scale: Scale
    n_terms: int  # how many rounded values a cell can hold
    magnitude: int  # no feature's sum of magnitudes is larger, in any lane
    source: object = None  # names the gradients, if this is the histogram of a known set of rows
    lineage: Lineage | None = None


class Histogram:
    """Sums of gradients and hessians, and counts of rows, for each feature and bin.

    `HistogramBuilder.build` makes these. The arrays are shaped (n_features, n_bins), with a last
    axis of n_folds if folds were asked for, and live where the builder's `binned` did. `+` and
    `-` are exact, whichever engines built the two sides.

    Attributes
    ----------
    engine : str
        The engine that built it, or that built the left operand.

    Examples
    --------
    >>> builder = ww.HistogramBuilder([[0], [1], [1]], [0.5, 1.0, 2.0], n_bins=2)
    >>> (builder.build() - builder.build([1])).sum_gradients
    array([[0.5, 2. ]])
    """

    __array_ufunc__ = None  # NumPy must not take a histogram for a scalar

    def __init__(self, cells: Array, contents: Contents, engine: Engine, on_device: bool) -> None:
        self._stored = cells
        self._contents = contents
        self._on_device = on_device
        self._lanes: dict[tuple[int, float | None], Array] = {}
        self.engine = engine

    @property
    def sum_gradients(self) -> Array:
        """The sum of the gradients in each cell, as float64."""
        return self._lane(0, self.scale.gradients)

    @property
    def sum_hessians(self) -> Array:
        """The sum of the hessians in each cell, as float64; `count` if none were given."""
        return self._lane(1, self.scale.hessians or 1.0)

    @property
    def count(self) -> Array:
        """The number of rows in each cell, as int64."""
        return self._lane(1 if self.scale.hessians is None else 2, None)

    @property
    def scale(self) -> Scale:
        """What one integer step is worth. Pass it as `scale=` to make another builder agree."""
        return self._contents.scale

    @property
    def error_bound(self) -> float:
        """No sum of gradients or of hessians is further than this from the exact sum."""
        step = max(self.scale.gradients, self.scale.hessians or 0.0)
        return step * (self._contents.n_terms / 2 + _FLOAT_ROUNDING)

    def select(self, features: object) -> "Histogram":
        """A copy that holds only `features`, as if it had been built with them.

        Parameters
        ----------
        features : array of int
            The features to keep. The others become zero.

        Returns
        -------
        Histogram
            One from which a child that was built with these `features` can be subtracted.

        Examples
        --------
        >>> histogram = ww.HistogramBuilder([[0, 1]], [1.0], n_bins=2).build()
        >>> histogram.select([1]).count.tolist()
        [[0, 0], [0, 1]]
        """
        own = self._contents.layout
        layout = own.select(features)
        if (absent := layout.selected & ~own.selected).any():
            raise InputError(f"features has {absent.argmax()}, which this histogram leaves out")
        kept = np.repeat(layout.selected, layout.n_bins).astype(np.int64)[:, None, None]
        cells = self._cells * arrays.placed(kept, device=arrays.on_device(self._cells))
        return self._like(cells, replace(self._contents, layout=layout))

    def __add__(self, other: "Histogram") -> "Histogram":
        """The exact sum of two histograms with the same scale, bins, features and folds."""
        return self._combine(other, "add", in_place=False)

    def __sub__(self, other: "Histogram") -> "Histogram":
        """The exact difference of two histograms with the same scale, bins, features and folds."""
        return self._combine(other, "subtract", in_place=False)

    def __iadd__(self, other: "Histogram") -> Self:
        return self._combine(other, "add", in_place=True)  # type: ignore[return-value]

    def __isub__(self, other: "Histogram") -> Self:
        return self._combine(other, "subtract", in_place=True)  # type: ignore[return-value]

    def __reduce__(self) -> tuple[Any, ...]:
        contents = replace(self._contents, source=None, lineage=None)
        return _restore, (arrays.to_host(self._stored), contents, self.engine)

    def __repr__(self) -> str:
        layout, n_folds = self._contents.layout, self._contents.n_folds
        folds = "" if n_folds is None else f" x {n_folds} folds"
        size = f"{layout.n_features} features x {layout.most_bins} bins{folds}"
        return f"<Histogram of {size}, engine {self.engine}>"

    @property
    def _cells(self) -> Array:
        if arrays.on_device(self._stored):
            cuda.check_current_device(self._stored, "the histogram")
        return self._stored

    def _like(self, cells: Array, contents: Contents) -> "Histogram":
        return Histogram(cells, contents, self.engine, self._on_device)

    def _lane(self, lane: int, step: float | None) -> Array:
        """One lane of the cells as callers see it: padded, and as floats if it has a `step`."""
        if (lane, step) not in self._lanes:
            layout, n_folds = self._contents.layout, self._contents.n_folds
            values = arrays.contiguous(self._cells[:, :, lane], copy=True)
            values = arrays.placed(values, device=self._on_device)
            if step is not None:
                values = values.astype(np.float64) * step
            shape = (layout.n_features, layout.most_bins, *([n_folds] if n_folds else []))
            self._lanes[lane, step] = arrays.frozen(layout.padded(values).reshape(shape))
        return self._lanes[lane, step]

    def _combine(self, other: object, operation: str, *, in_place: bool) -> "Histogram":
        if not isinstance(other, Histogram):
            return NotImplemented  # type: ignore[no-any-return]
        contents = self._combined_contents(other, operation)
        ours = self._cells
        theirs = arrays.placed(other._cells, device=arrays.on_device(ours))
        combine = getattr(arrays.namespace(ours), operation)
        if not in_place:
            return self._like(combine(ours, theirs), contents)
        combine(ours, theirs, out=ours)
        self._contents, self._lanes = contents, {}
        return self

    def _combined_contents(self, other: "Histogram", operation: str) -> Contents:
        ours, theirs = self._contents, other._contents
        _check_alike(ours, theirs)
        if operation == "subtract" and (sibling := _sibling(ours, theirs)):
            return sibling
        magnitude = ours.magnitude + theirs.magnitude
        if magnitude >= OVERFLOW:  # the bounds cannot rule it out, so look
            sides = (arrays.to_host(side._cells).astype(np.float64) for side in (self, other))
            sizes = np.abs(getattr(np, operation)(*sides)).sum(axis=1)
            largest = np.add.reduceat(sizes, ours.layout.offsets[:-1]).max()
            magnitude = int(largest * _MEASURING_SLACK) + (magnitude >> 50)
            if magnitude >= OVERFLOW:
                raise InputError(
                    f"to {operation} these histograms would overflow 64 bits; "
                    "build them with a coarser scale="
                )
        n_terms = ours.n_terms + theirs.n_terms
        return Contents(ours.layout, ours.n_folds, ours.scale, n_terms, magnitude)


def differences(parents: Sequence[Histogram], children: Sequence[Histogram]) -> list[Histogram]:
    """Each parent less its child, for histograms of one builder: on the GPU, in one subtraction."""
    pairs = list(zip(parents, children, strict=True))
    contents = [parent._combined_contents(child, "subtract") for parent, child in pairs]
    if arrays.on_device(parents[0]._stored):
        cp = cuda.cupy()
        cells = cp.concatenate([parent._cells for parent in parents])
        cells -= cp.concatenate([child._cells for child in children])
        rests = cells.reshape(len(pairs), *parents[0]._stored.shape)
    else:
        rests = [parent._stored - child._stored for parent, child in pairs]
    return list(map(parents[0]._like, rests, contents))


def _restore(cells: Array, contents: Contents, engine: Engine) -> Histogram:
    return Histogram(np.array(cells), contents, engine, on_device=False)


def _sibling(parent: Contents, child: Contents) -> Contents | None:
    """The contents of `parent - child`, if `child` is one side of a partition of `parent`."""
    if parent.lineage is None or child.lineage is None or parent.source is not child.source:
        return None
    if child.lineage.parent is not parent.lineage.own:
        return None
    lineage = Lineage(child.lineage.sibling, parent.lineage.own, child.lineage.own)
    shape, n_terms = (parent.layout, parent.n_folds, parent.scale), parent.n_terms - child.n_terms
    return Contents(*shape, n_terms, parent.magnitude, parent.source, lineage)


def _check_alike(ours: Contents, theirs: Contents) -> None:
    shared = ours.layout is theirs.layout
    if ours.scale != theirs.scale:
        difference = f"scales, {ours.scale} and {theirs.scale}; give both builders one scale="
    elif ours.n_folds != theirs.n_folds:
        difference = f"n_folds, {ours.n_folds} and {theirs.n_folds}"
    elif not (shared or np.array_equal(ours.layout.n_bins, theirs.layout.n_bins)):
        difference = "numbers of features or bins"
    elif not (shared or np.array_equal(ours.layout.selected, theirs.layout.selected)):
        difference = "features; build both with the same features=, or use select()"
    else:
        return
    raise InputError(f"histograms cannot be combined when they have different {difference}")
