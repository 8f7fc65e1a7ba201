"""Gather a file's node ids, batch by batch: as integers if all of them are, else as text."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from warpwood import arrays
from warpwood.errors import InputError
from warpwood.io.columns import Column, from_numpy, from_strings, to_numpy, to_strings
from warpwood.io.tables import Batch, Table
from warpwood.io.tables.cells import to_ids
from warpwood.support.wording import quoted

# Fewer names than this share of the ids, among integers, are more likely slips than nodes.
_RARE = 0.25
# How pandas (7.0), R (1e+05) and `numpy.savetxt` write integers that passed through floating
# point. Spreadsheets round an id from 1E+11 up, so those are not taken for integers.
_WHOLE_FLOAT = r"^-?((0|[1-9]\d{0,14})(\.0+)?|\d(\.\d+)?[eE]\+(0\d|10)|\d\.\d{15,}e\+1[0-4])$"


class IdColumn:
    def __init__(self, table: Table, position: int) -> None:
        self._table = table
        self._position = position
        self.pieces: list[Any] = []  # NumPy integers and Arrow strings
        self.n_bytes = 0

    def add(self, batch: Batch) -> None:
        ids = batch.columns[self._position]
        if ids.null_count:
            row = ids.is_valid().to_pylist().index(False)
            raise InputError(
                f"{batch.where(row)}: {self._table.describe(self._position)} is empty, "
                "but a node needs a name. Mend or remove the row"
            )
        if pa.types.is_integer(ids.type):
            ids = to_numpy(ids)
            if ids.min() >= 0 and ids.max() <= arrays.INT32_MAX:
                ids = ids.astype(np.int32)  # half the memory, for most files
        self.pieces.append(ids)
        self.n_bytes += ids.nbytes


def _warn_of_rare_names(name: str, texts: Sequence[Any]) -> None:
    import pyarrow.compute as pc

    if any(pc.mean(pc.ascii_is_decimal(text[:200])).as_py() < _RARE for text in texts if len(text)):
        return
    ids = pa.chunked_array([chunk for text in texts for chunk in text.chunks], pa.large_string())
    rows = pc.indices_nonzero(pc.invert(pc.match_substring_regex(ids, r"^-?\d+$")))
    if 0 < len(rows) < _RARE * len(ids):
        place = f"{name}, edge {rows[0].as_py() % len(texts[0]) + 1}"
        fault = f"{quoted(ids.take(rows[:1])[0].as_py())} stands among integer ids, so all are text"
        warnings.warn(f"{place}: {fault}. If it is no node, mend or remove the row", stacklevel=2)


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
    _warn_of_rare_names(columns[0]._table.name, texts)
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
