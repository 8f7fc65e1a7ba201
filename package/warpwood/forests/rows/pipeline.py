"""Give a Pipeline's transforms the rows in the form that they were trained on, piece by piece.

scikit-learn's own steps record that form. What other steps depend on is found out by trial.
"""

import copy
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from warpwood import arrays
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import Preprocessing, category_name
from warpwood.forests.rows import categories, columns, fitted_steps, sparse
from warpwood.forests.rows.categories import Categories
from warpwood.forests.rows.fitted_steps import FittedColumn, all_steps, layout_of, runs_user_code
from warpwood.forests.rows.matching import FrameTable, Selection, input_table, table_of_matrix
from warpwood.io import frames
from warpwood.io.columns import Column
from warpwood.io.tables import MISSING, Kind, Table
from warpwood.io.tables.cells import nulled, to_numbers
from warpwood.io.tables.parquet import is_numeric, is_text
from warpwood.support.wording import listed

#: The steps' result (an array, a sparse matrix or a frame), `Batch.inputs` and `Batch.extra`.
Transformed: TypeAlias = tuple[Any, Any, Mapping[str, Column]]

_UNTRACED = FittedColumn()
_TRIAL_ROWS = 512


class Transformer:
    """Runs the steps over one stream of rows."""

    def __init__(self, forest: Forest, steps: Preprocessing, request: columns.Request) -> None:
        self._layout, self._steps, self._request = layout_of(forest, steps), steps, request
        self._fitted, self._known, self._all_known = forest._cached(Transformer, self._traced)
        self._runs_user_code = forest._cached(runs_user_code, lambda: runs_user_code(steps))
        self._step = columns.rows_per_batch(max(forest.n_features, steps.n_columns or 0))
        self._n_pieces = 0
        self._wants_integers: bool | None = None

    def _traced(self) -> tuple[dict[int, FittedColumn], dict[int, Categories], Categories]:
        """The categories of each encoded column, and all encoders' text, for the other columns."""
        encoded = fitted_steps.encoded_columns(self._steps).items()
        known = {column: Categories(tuple(map(category_name, names))) for column, names in encoded}
        lists = (getattr(step, "categories_", ()) for step in all_steps(self._steps.steps or ()))
        words = {name for names in chain(*lists) for name in names if isinstance(name, str)}
        return fitted_steps.fitted_columns(self._steps), known, Categories(tuple(words))

    def of_matrix(self, matrix: Any, name: str) -> Iterator[Transformed]:
        """The transforms run on the host."""
        steps, is_sparse = self._steps, sparse.is_sparse(matrix)
        columns.check_width(name, matrix.shape[-1], steps.n_columns or matrix.shape[-1])
        if is_sparse and arrays.on_device(getattr(matrix, "data", None)):
            matrix = matrix.get()
        for slab in sparse.csr_slabs(matrix, name) if is_sparse else [matrix]:
            for start in range(0, slab.shape[0], self._step):
                piece, inputs = slab[start : start + self._step], None
                if not is_sparse:  # a copy, since a transform may work in place
                    piece = arrays.to_host(arrays.as_array(piece, name, ndim=2)).copy()
                if not is_sparse and steps.column_names and not steps.takes_arrow:
                    table = table_of_matrix(piece, name)
                    yield from self.of_table(Selection(self._layout, table, self._request), False)
                    continue
                if self._request.inputs:
                    table = table_of_matrix(piece.toarray() if is_sparse else piece, name)
                    shown = {c: table.any_objects(c, slice(None)) for c in range(piece.shape[1])}
                    inputs = input_table(self._layout, shown)
                yield self._transform(piece), inputs, {}

    def of_table(self, selection: Selection, progress: bool) -> Iterator[Transformed]:
        table, positions, steps = selection.table, selection.inputs, self._steps
        if isinstance(table, FrameTable) and self._takes_as_it_is(table.frame, positions):
            yield from self._of_own_frame(table, selection)
            return
        kinds = {at: self._kind(table, at, column) for column, at in positions.items()}
        for read in selection.slices(kinds, self._step, progress):
            if steps.takes_arrow:
                parts = [read[at] for at in positions.values()]
                piece = pa.table(parts, names=list(map(str, steps.column_names or positions)))
                piece = piece.replace_schema_metadata({b"text": b""} if table.is_text else None)
            else:
                read |= {at: self._cleaned(read[at], table, at, c) for c, at in positions.items()}
                piece = self._piece({column: read[at] for column, at in positions.items()}, table)
            requested = selection.requested(read)  # first, since a transform may work in place
            yield self._transform(piece), *requested

    def _takes_as_it_is(self, frame: frames.Frame, positions: Mapping[int, int]) -> bool:
        """Whether the steps get the user's own frame: pandas always, Polars if they take it."""
        if (names := self._steps.column_names) is None or self._steps.takes_arrow:
            return False
        if frames.is_polars(frame.original) and self._runs_user_code:
            return _tried(self._steps, frame.rearranged(slice(8), names, positions, {})) is not None
        return frames.is_pandas(frame.original) or frames.is_polars(frame.original)

    def _of_own_frame(self, table: FrameTable, selection: Selection) -> Iterator[Transformed]:
        """A pandas or Polars frame keeps its library and dtypes, which transforms may rely on."""
        names, positions, frame = self._layout.names or (), selection.inputs, table.frame
        wanted = [*selection.extra.values(), *(positions.values() if self._request.inputs else ())]
        for start in range(0, frame.n_rows, self._step):
            span, mended = slice(start, start + self._step), {}
            for column, at in positions.items():
                fitted = self._fitted.get(column, _UNTRACED)
                # scikit-learn refuses pandas.NA, which Dask puts in all columns of text.
                dtype = frame.columns[at].dtype
                has_na = str(getattr(dtype, "na_value", "")) == "<NA>"
                is_ours = fitted.is_direct or (has_na and fitted.holds_objects)
                is_ours |= not (self._runs_user_code or isinstance(dtype, np.dtype))
                if is_ours and not fitted.has_two_blanks:
                    part = pa.nulls(0)
                    with suppress(InputError):  # objects of several types stay as they are
                        part = frame.arrow(at, span)
                    if len(part) and (part.null_count or self._is_of_another_type(part, column)):
                        mended[names[column]] = self._as_fitted(part, column, table)
            mended = {name: part for name, part in mended.items() if isinstance(part, np.ndarray)}
            requested = selection.requested({at: table.any_objects(at, span) for at in wanted})
            piece = frame.rearranged(span, names, positions, mended)
            if self._runs_user_code and frames.is_pandas(piece):
                piece = _without_refused_na(self._steps, piece)
            yield self._transform(piece), *requested

    def _kind(self, table: Table, position: int, column: int) -> Kind:
        """How to read a column of a text file. From other files, `Kind.TEXT` is as it is stored."""
        fitted = self._fitted.get(column, _UNTRACED)
        if column in self._steps.text_columns:
            return Kind.PADDED
        if not table.is_text:
            return Kind.TEXT
        if self._steps.takes_arrow:
            return Kind.NUMBER
        if (known := self._known.get(column)) is not None:
            return Kind.NUMBER if known.are_small_numbers else known.text_kind
        if fitted.is_direct and fitted.was_text:  # a vectorizer's, even if it is all digits
            return Kind.PADDED
        seen = _sampled(table, position)
        if 2 * len(seen.intersection(fitted.names)) > len(seen):  # such as postcodes
            return self._all_known.text_kind
        are_flags = seen and seen <= {"t", "f"} and not self._runs_user_code
        is_number = table.holds_numbers(position) or are_flags
        return Kind.NUMBER if is_number else self._all_known.text_kind

    def _cleaned(self, part: Column, table: Table, position: int, column: int) -> Column:
        """A column that a file gives as text, with the type and the nulls that pandas would."""
        if table.is_text:
            if self._runs_user_code and pa.types.is_floating(part.type):
                seen = set(map(str.lower, _sampled(table, position)))
                return part.cast(pa.bool_()) if seen and seen <= {"true", "false"} else part
            words = self._known.get(column, self._all_known).names
            return nulled(part, MISSING - set(words)) if is_text(part.type) else part
        if position in table.key_columns and table.holds_numbers(position):
            if self._fitted.get(column, _UNTRACED).was_text:
                return part.cast(pa.string())
            return to_numbers(part, ".") if is_text(part.type) else part
        return part

    def _is_of_another_type(self, part: Column, column: int) -> bool:
        """Whether a column's categories must be looked up by their spelling."""
        if (known := self._known.get(column)) is None or not known.names:
            return False
        fitted, stored = self._fitted[column], _value_type(part)
        if is_text(stored):
            return not fitted.was_text
        if known.are_numbers:  # a fraction changes its digits between float32 and float64
            return pa.types.is_floating(stored) and known.has_rounded_twins
        if pa.types.is_temporal(stored):  # pandas keeps dates as objects, unlike timestamps
            return pa.types.is_date(stored) != fitted.holds_objects or fitted.was_text
        return is_numeric(stored)

    def _as_fitted(self, part: Column, column: int, table: Table) -> Any:
        """A column with the categories and the mark for missing values that training had.

        It stays an Arrow array if NumPy has no type for it.
        """
        fitted, stored = self._fitted.get(column, _UNTRACED), _value_type(part)
        is_spelt = table.is_text and is_text(stored) and column in self._known
        if is_spelt or self._is_of_another_type(part, column):
            return self._looked_up(part, column, table.name)
        if pa.types.is_dictionary(part.type) and fitted.is_direct:
            part = categories.coded(part, table.name).dictionary_decode()
        if not (is_numeric(part.type) or is_text(part.type)):
            return part
        if pa.types.is_decimal(stored) or pa.types.is_null(stored):
            values = categories.numbers(part, table.name, own_codes=False).astype(np.float64)
        else:
            values = part.to_numpy(zero_copy_only=False, writable=True)
        is_blank = np.asarray(part.is_null(nan_is_null=True))
        # An encoder of objects that knows a blank refuses an array of numbers.
        knows_blank = column in self._known and len(self._known[column].names) < len(fitted.names)
        if values.dtype == object or (fitted.holds_objects and (knows_blank or is_blank.any())):
            values = values.astype(object, copy=False)
            values[is_blank] = fitted.missing
        return values

    def _looked_up(self, part: Column, column: int, source: str) -> HostArray:
        fitted, known = self._fitted[column], self._known[column]
        place = f"{source}, column {(self._layout.names or {column: column})[column]!r},"
        part = categories.coded(part, place)
        cells = part.dictionary.to_pylist()
        if are_numbers := is_numeric(part.type.value_type):
            known.refuse_unclear_numbers(part, place, n_codes=0)
        distinct = np.full(len(cells) + 1, fitted.missing, dtype=object)
        for at, cell in enumerate(cells):
            if (code := known.code(cell, as_written=True)) >= 0:
                distinct[at] = fitted.names[int(code)]
            elif code == categories.UNKNOWN:
                distinct[at] = str(cell) if are_numbers and not known.are_numbers else cell
        values = distinct[np.asarray(part.indices.cast(pa.int64()).fill_null(len(cells)))]
        if not (fitted.holds_objects or any(isinstance(cell, str) for cell in distinct)):
            values = np.array(values.tolist())
        return np.asarray(values)

    def _piece(self, parts: Mapping[int, Column], table: Table) -> Any:
        """The columns as they were in training, with integers where the user's code had them."""
        values = {column: self._as_fitted(part, column, table) for column, part in parts.items()}
        piece = self._assembled(values)
        if not self._runs_user_code or self._wants_integers is False:
            return piece
        # Neither a text file nor a column with nulls tells integers from floats.
        integers = {
            column: whole
            for column, part in parts.items()
            if not self._fitted.get(column, _UNTRACED).is_direct
            and (table.is_text or (part.null_count and pa.types.is_integer(part.type)))
            and (whole := _as_integers(values[column])) is not None
        }
        if not integers:
            return piece
        other = self._assembled(values | integers)
        if self._wants_integers is None:
            names = self._steps.column_names
            shown = listed([names[column] if names else str(column) for column in integers])
            self._wants_integers = _was_fitted_on_second(self._steps, piece, other, shown)
        return other if self._wants_integers else piece

    def _assembled(self, values: Mapping[int, Any]) -> Any:
        """A data frame if the Pipeline was fitted on one, else an array."""
        if (names := self._steps.column_names) is None:
            return np.column_stack(list(values.values()))
        unread = np.full(len(next(iter(values.values()))), np.nan)
        filled = {name: values.get(column, unread) for column, name in enumerate(names)}
        if (frame := frames.assemble(filled, infer_text=self._runs_user_code)) is not None:
            return frame
        raise InputError("this Pipeline was fitted on a data frame, so it needs pandas or Polars")

    def _transform(self, piece: Any) -> Any:
        n_rows, half = piece.shape[0], None
        self._n_pieces += 1
        if self._runs_user_code and self._n_pieces == 2:  # the rows are being cut into pieces
            half = _tried(self._steps, _first_rows(piece, (n_rows + 1) // 2))
        rows = self._steps.transform(piece)
        if half is not None and not _agree(half, _cells(_first_rows(rows, len(half)))):
            raise InputError(
                "the Pipeline's transforms give a row other values beside other rows, so they "
                "cannot run on one batch at a time. Transform the rows first, and pass them to "
                "load_forest(pipeline[-1])"
            )
        if np.shape(rows)[:1] != (n_rows,):
            raise InputError("the Pipeline's transforms must give one row for each row")
        return rows


def _sampled(table: Table, position: int) -> set[str]:
    return {cells[position] for cells in table.sample if position < len(cells)} - MISSING


def _value_type(part: Column) -> Any:
    return part.type.value_type if pa.types.is_dictionary(part.type) else part.type


def _as_integers(values: Any) -> HostArray | None:
    """A column of floats as integers, if every value that is not missing is whole."""
    if not isinstance(values, np.ndarray) or values.dtype.kind != "f":
        return None
    present = values[~(blank := np.isnan(values))]
    if not len(present) or (np.abs(present) >= 2**53).any() or (present % 1).any():
        return None
    whole = np.where(blank, 0, values).astype(np.int64)
    return np.where(blank, np.nan, whole.astype(object)) if blank.any() else whole


def _was_fitted_on_second(steps: Preprocessing, first: Any, second: Any, shown: str) -> bool:
    """Whether the steps' results show that they were fitted on the second of two readings."""
    one, other = _tried(steps, first), _tried(steps, second)
    if one is not None and other is not None and not _agree(one, other):
        # An encoder that ignores unknown categories still knows its own.
        steps = copy.deepcopy(steps)
        for step in all_steps(steps.steps or ()):
            if hasattr(step, "handle_unknown"):
                step.handle_unknown = "error"
        one, other = _tried(steps, first), _tried(steps, second)
        if (one is None) == (other is None):
            raise InputError(
                f"the Pipeline's own code treats integers and floats differently, and the rows do "
                f"not say which are in {shown}. Pass a data frame with the dtypes used in training"
            )
    return one is None and other is not None


def _without_refused_na(steps: Preprocessing, frame: Any) -> Any:
    """Steps that refuse pandas.NA among numbers cannot have been fitted on it, so they get NaN."""
    kinds = frame.dtypes.items()
    nullable = [name for name, own in kinds if own.kind in "iuf" and not isinstance(own, np.dtype)]
    blanks = frame[nullable].isna()
    if not blanks.any(axis=None) or _tried(steps, frame[blanks.any(axis=1)]) is not None:
        return frame
    return frame.astype({name: np.float64 for name in nullable if blanks[name].any()})


def _tried(steps: Preprocessing, piece: Any) -> HostArray | None:
    """The steps' result for a piece's first rows, or None if they raise an error."""
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        return _cells(steps.transform(copy.deepcopy(_first_rows(piece, _TRIAL_ROWS))))
    return None


def _first_rows(rows: Any, n_rows: int) -> Any:
    return frames.rows_of(rows.tocsr() if sparse.is_sparse(rows) else rows, slice(n_rows))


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
