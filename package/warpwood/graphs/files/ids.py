"""Gather a file's node ids, batch by batch: as integers if all of them are, else as text."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from warpwood import arrays
from warpwood.errors import InputError
from warpwood.io.columns import Column, from_numpy, from_strings, to_numpy, to_strings
from warpwood.io.tables import Batch, Table
from warpwood.io.tables.cells import to_ids
from warpwood.support.wording import quoted

# With fewer names than this per row among integers, the names are more likely slips than nodes.
_RARE = 0.5
# How pandas (7.0), R (1e+05) and `numpy.savetxt` write integers that passed through floating
# point. Spreadsheets round an id from 1E+11 up, so those are not taken for integers.
_WHOLE_FLOAT = r"^-?((0|[1-9]\d{0,14})(\.0+)?|\d(\.\d+)?[eE]\+(0\d|10)|\d\.\d{15,}e\+1[0-4])$"


class IdColumn:
    def __init__(self, table: Table, position: int) -> None:
        self._table = table
        self._position = position
        self.pieces: list[Any] = []  # NumPy integers and Arrow strings
        self.n_bytes = 0
        self.n_names = 0  # cells that are not integers, counted while they are rare
        self.first_name: tuple[str, Callable[[], str]] | None = None  # and its place

    def add(self, batch: Batch) -> None:
        ids = batch.columns[self._position]
        if ids.null_count:
            row = ids.is_valid().to_pylist().index(False)
            raise InputError(
                f"{batch.where(row)}: {self._table.describe(self._position)} is empty, "
                "but a node needs a name. Mend or remove the row"
            )
        if pa.types.is_integer(ids.type):
            ids = _narrowed(to_numpy(ids))
        elif self.n_names <= _RARE * sum(map(len, self.pieces)):
            self._count_names(batch, ids)
        else:
            self.n_names += len(ids)
        self.pieces.append(ids)
        self.n_bytes += ids.nbytes

    def _count_names(self, batch: Batch, ids: Column) -> None:
        import pyarrow.compute as pc

        is_name = pc.invert(pc.match_substring_regex(ids, r"^-?\d+$"))
        self.n_names += is_name.true_count
        if self.first_name is None and is_name.true_count:
            row = pc.indices_nonzero(is_name)[0].as_py()
            self.first_name = ids[row].as_py(), partial(batch.where, row)


def _warn_of_rare_names(columns: Sequence[IdColumn]) -> None:
    n_cells = sum(len(piece) for column in columns for piece in column.pieces)
    if 0 < sum(column.n_names for column in columns) < _RARE * n_cells / len(columns):
        name, where = next(column.first_name for column in columns if column.first_name)
        warnings.warn(
            f"{where()}: {quoted(name)} stands among integer ids, so all node names are read as "
            "text. If it is not a node, mend or remove the row",
            stacklevel=2,
        )


def _narrowed(ids: arrays.HostArray) -> arrays.HostArray:
    """Half the memory, for most files."""
    fits = ids.min() >= 0 and ids.max() <= arrays.INT32_MAX
    return ids.astype(np.int32) if fits else ids


def joined(columns: Sequence[IdColumn]) -> list[Any]:
    """Each column whole, all of them integer arrays or all of them Arrow strings."""
    pieces = [piece for column in columns for piece in column.pieces]
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        is_huge = any(piece.dtype == np.uint64 for piece in pieces)
        if not is_huge or all(piece.min() >= 0 for piece in pieces):
            dtype = np.uint64 if is_huge else np.result_type(np.int32, *{p.dtype for p in pieces})
            return [_concatenated(column, dtype) for column in columns]
    texts = [pa.chunked_array(map(as_text, column.pieces), pa.large_string()) for column in columns]
    if (integers := _whole_floats(texts)) is not None:
        return integers
    _warn_of_rare_names(columns)
    return texts


def _concatenated(column: IdColumn, dtype: Any) -> arrays.HostArray:
    pieces, column.pieces = column.pieces, []  # let go of them before the graph is built
    return np.concatenate([np.empty(0, dtype), *pieces], dtype=dtype, casting="unsafe")


def as_labels(names: Sequence[str]) -> arrays.HostArray:
    """Distinct names, as integers if each is written as one."""
    ids = to_ids(from_strings(names))
    return to_numpy(ids) if pa.types.is_integer(ids.type) else to_strings(ids)


def as_text(ids: Any) -> Column:
    return (from_numpy(ids) if isinstance(ids, np.ndarray) else ids).cast(pa.large_string())


def _whole_floats(texts: Sequence[Any]) -> list[Any] | None:
    """Ids such as `7.0` as integers, if every id is one or an integer."""
    import pyarrow.compute as pc

    chunks = [chunk for text in texts for chunk in text.chunks]
    if any(pc.match_substring_regex(chunk, _WHOLE_FLOAT).false_count for chunk in chunks):
        return None
    if not any(pc.match_substring_regex(chunk, r"[.+]").true_count for chunk in chunks):
        return None
    try:
        return [
            to_numpy(text.combine_chunks().cast(pa.float64()).cast(pa.int64())) for text in texts
        ]
    except pa.ArrowInvalid:  # a fraction
        return None
