"""Give a Pipeline's transforms the rows in the form that they were trained on, piece by piece."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from warpwood import arrays
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import Preprocessing, category_name
from warpwood.forests.rows import categories, columns, sparse, user_code
from warpwood.forests.rows.batch import Request
from warpwood.forests.rows.categories import Categories
from warpwood.forests.rows.fitted_steps import (
    FittedColumn,
    all_steps,
    encoded_columns,
    fitted_columns,
    layout_of,
    runs_user_code,
)
from warpwood.forests.rows.frame_table import FrameTable, table_of_matrix
from warpwood.forests.rows.matching import Selection, input_table
from warpwood.io.columns import Column
from warpwood.io.tables import MISSING, Kind, Table
from warpwood.io.tables.cells import nulled, to_numbers
from warpwood.io.tables.parquet import is_numeric, is_text
from warpwood.support.wording import listed

_UNTRACED = FittedColumn()


class Transformed(NamedTuple):
    rows: Any  # an array, a sparse matrix or a data frame
    inputs: Any
    extra: Mapping[str, Column]


class Transformer:
    """Runs the steps over one stream of rows."""

    def __init__(self, forest: Forest, steps: Preprocessing, request: Request) -> None:
        self._layout, self._steps, self._request = layout_of(forest, steps), steps, request
        self._fitted, self._known, self._all_known = forest._cached(Transformer, self._traced)
        self._runs_user_code = forest._cached(runs_user_code, lambda: runs_user_code(steps))
        self._step = columns.rows_per_batch(max(forest.n_features, steps.n_columns or 0))
        self._n_pieces = 0
        self._wants_integers: bool | None = None

    def _traced(self) -> tuple[dict[int, FittedColumn], dict[int, Categories], Categories]:
        """The categories of each encoded column, and all encoders' text, for the other columns."""
        known = {
            column: Categories(tuple(map(category_name, names)))
            for column, names in encoded_columns(self._steps).items()
        }
        lists = (getattr(step, "categories_", ()) for step in all_steps(self._steps.steps or ()))
        words = {
            name for each in lists for names in each for name in names if isinstance(name, str)
        }
        return fitted_columns(self._steps), known, Categories(tuple(words))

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
                yield Transformed(self._transform(piece), inputs, {})

    def of_table(self, selection: Selection, progress: bool) -> Iterator[Transformed]:
        table, positions, steps = selection.table, selection.inputs, self._steps
        if isinstance(table, FrameTable) and self._takes_as_it_is(table.frame.original, positions):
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
            yield Transformed(self._transform(piece), *requested)

    def _takes_as_it_is(self, frame: Any, positions: Mapping[int, int]) -> bool:
        """Whether the steps get the user's own frame: pandas always, Polars if they take it."""
        if (names := self._steps.column_names) is None or self._steps.takes_arrow:
            return False
        if hasattr(frame, "with_columns") and self._runs_user_code:
            first_rows = _own_piece(frame, slice(8), names, positions, {})
            return user_code.tried(self._steps, first_rows) is not None
        return hasattr(frame, "iloc") or hasattr(frame, "with_columns")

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
            piece = _own_piece(frame.original, span, names, positions, mended)
            if self._runs_user_code and hasattr(piece, "iloc"):
                piece = user_code.without_refused_na(self._steps, piece)
            yield Transformed(self._transform(piece), *requested)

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
        if table.is_key(position) and table.holds_numbers(position):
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
            known.refuse_unclear_numbers(cells, place, n_codes=0)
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
        """A data frame if the Pipeline was fitted on one, else an array."""
        names, is_exposed = self._steps.column_names, self._runs_user_code
        values = {column: self._as_fitted(part, column, table) for column, part in parts.items()}
        piece = _assembled(values, names, infer_text=is_exposed)
        if not is_exposed or self._wants_integers is False:
            return piece
        # Neither a text file nor a column with nulls tells integers from floats.
        integers = {
            column: whole
            for column, part in parts.items()
            if not self._fitted.get(column, _UNTRACED).is_direct
            and (table.is_text or (part.null_count and pa.types.is_integer(part.type)))
            and (whole := user_code.as_integers(values[column])) is not None
        }
        if not integers:
            return piece
        other = _assembled(values | integers, names, infer_text=True)
        if self._wants_integers is None:
            shown = listed([names[column] if names else str(column) for column in integers])
            self._wants_integers = user_code.was_fitted_on_second(self._steps, piece, other, shown)
        return other if self._wants_integers else piece

    def _transform(self, piece: Any) -> Any:
        n_rows, self._n_pieces = piece.shape[0], self._n_pieces + 1
        if self._runs_user_code and self._n_pieces == 2:  # the rows are being cut into pieces
            rows = user_code.transform_checking_rows(self._steps, piece)
        else:
            rows = self._steps.transform(piece)
        if np.shape(rows)[:1] != (n_rows,):
            raise InputError("the Pipeline's transforms must give one row for each row")
        return rows


def _sampled(table: Table, position: int) -> set[str]:
    return {cells[position] for cells in table.sample if position < len(cells)} - MISSING


def _value_type(part: Column) -> Any:
    return part.type.value_type if pa.types.is_dictionary(part.type) else part.type


def _assembled(values: Mapping[int, Any], names: Sequence[str] | None, infer_text: bool) -> Any:
    if names is None:
        return np.column_stack(list(values.values()))
    unread = np.full(len(next(iter(values.values()))), np.nan)
    filled = {name: values.get(column, unread) for column, name in enumerate(names)}
    if find_spec("pandas"):
        import pandas

        try:
            return pandas.DataFrame({n: _series(part, infer_text) for n, part in filled.items()})
        except (pa.ArrowException, TypeError) as error:
            raise InputError(f"the rows cannot be made a pandas frame: {error}") from error
    if find_spec("polars"):
        import polars

        return polars.DataFrame([_polars_series(name, part) for name, part in filled.items()])
    raise InputError("this Pipeline was fitted on a data frame, so it needs pandas or Polars")


def _series(values: Any, infer_text: bool) -> Any:
    import pandas

    if not isinstance(values, np.ndarray):
        return values.to_pandas()
    # pandas 3 has a dtype for text, which a user's code may ask for, but which has no None.
    if values.dtype != object or (infer_text and not (values == None).any()):  # noqa: E711
        return values
    return pandas.Series(values, dtype=object)


def _polars_series(name: str, values: Any) -> Any:
    import polars

    if not isinstance(values, np.ndarray) or values.dtype != object:
        return polars.Series(name, values)
    is_text = all(isinstance(cell, str | None) for cell in values)  # NaN cannot stand among text
    return polars.Series(name, values.tolist(), polars.String if is_text else polars.Object)


def _own_piece(
    frame: Any,
    span: slice,
    names: Sequence[str],
    positions: Mapping[int, int],
    mended: Mapping[str, HostArray],
) -> Any:
    if not hasattr(frame, "iloc"):
        piece = frame[span]
        found = {names[column]: piece.to_series(at) for column, at in positions.items()}
        found |= {name: _polars_series(name, values) for name, values in mended.items()}
        unread = np.full(len(piece), np.nan)
        return type(frame)({name: found.get(name, unread) for name in names})
    piece = frame.iloc[span, list(positions.values())]
    piece = piece.set_axis([names[column] for column in positions], axis=1)
    piece = piece.reindex(columns=list(names))
    for name, values in mended.items():
        piece[name] = type(piece[name])(values, piece.index, values.dtype)
    return piece
