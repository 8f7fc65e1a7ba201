"""Find out by trial what a Pipeline's steps depend on, where they are not scikit-learn's own."""

import copy
import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.inputs import Preprocessing
from warpwood.forests.rows import sparse
from warpwood.forests.rows.fitted_steps import all_steps

_TRIAL_ROWS = 512


def as_integers(values: Any) -> HostArray | None:
    """A column of floats as integers, if every value that is not missing is whole."""
    if not isinstance(values, np.ndarray) or values.dtype.kind != "f":
        return None
    present = values[~(blank := np.isnan(values))]
    if not len(present) or (np.abs(present) >= 2**53).any() or (present % 1).any():
        return None
    whole = np.where(blank, 0, values).astype(np.int64)
    return np.where(blank, np.nan, whole.astype(object)) if blank.any() else whole


def was_fitted_on_second(steps: Preprocessing, first: Any, second: Any, shown: str) -> bool:
    """Whether the steps' results show that they were fitted on the second of two readings."""
    one, other = tried(steps, first), tried(steps, second)
    if one is not None and other is not None and not _agree(one, other):
        # An encoder that ignores unknown categories still knows its own.
        steps = copy.deepcopy(steps)
        for step in all_steps(steps.steps or ()):
            if hasattr(step, "handle_unknown"):
                step.handle_unknown = "error"
        one, other = tried(steps, first), tried(steps, second)
        if (one is None) == (other is None):
            raise InputError(
                f"the Pipeline's own code treats integers and floats differently, and the rows do "
                f"not say which are in {shown}. Pass a data frame with the dtypes used in training"
            )
    return one is None and other is not None


def without_refused_na(steps: Preprocessing, frame: Any) -> Any:
    """Steps that refuse pandas.NA among numbers cannot have been fitted on it, so they get NaN."""
    kinds = frame.dtypes.items()
    nullable = [name for name, own in kinds if own.kind in "iuf" and not isinstance(own, np.dtype)]
    blanks = frame[nullable].isna()
    if not blanks.any(axis=None) or tried(steps, frame[blanks.any(axis=1)]) is not None:
        return frame
    return frame.astype({name: np.float64 for name in nullable if blanks[name].any()})


def transform_checking_rows(steps: Preprocessing, piece: Any) -> Any:
    """`steps.transform(piece)`, unless a row's result depends on the other rows."""
    half = tried(steps, _first_rows(piece, (piece.shape[0] + 1) // 2))
    rows = steps.transform(piece)
    if half is not None and not _agree(half, _cells(_first_rows(rows, len(half)))):
        raise InputError(
            "the Pipeline's transforms give a row other values beside other rows, so they "
            "cannot run on one batch at a time. Transform the rows first, and pass them to "
            "load_forest(pipeline[-1])"
        )
    return rows


def tried(steps: Preprocessing, piece: Any) -> HostArray | None:
    """The steps' result for a piece's first rows, or None if they raise an error."""
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        return _cells(steps.transform(copy.deepcopy(_first_rows(piece, _TRIAL_ROWS))))
    return None


def _first_rows(rows: Any, n_rows: int) -> Any:
    return getattr(rows, "iloc", rows.tocsr() if sparse.is_sparse(rows) else rows)[:n_rows]


def _cells(rows: Any) -> HostArray:
    cells = np.asarray(rows.toarray() if sparse.is_sparse(rows) else rows)
    return cells[:, None] if cells.ndim == 1 else cells


def _agree(one: HostArray, other: HostArray) -> bool:
    if one.shape != other.shape:
        return False
    if one.dtype.kind in "biuf" and other.dtype.kind in "biuf":
        # Matrix products round by their size.
        return np.allclose(one, other, atol=1e-6, equal_nan=True)
    return all(map(_columns_agree, one.T, other.T))


def _columns_agree(one: HostArray, other: HostArray) -> bool:
    """1 and 1.0 are one number, but "1" and "1.0" are two categories."""
    if not any(isinstance(cell, str) for cell in (*one, *other)):
        with suppress(TypeError, ValueError):
            return _agree(one.astype(np.float64), other.astype(np.float64))
    return np.array_equal(one.astype(str), other.astype(str))
