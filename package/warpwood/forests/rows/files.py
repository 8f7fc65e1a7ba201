"""Open the files of rows at a path, whose format is named or told from their content."""

import io
import math
import tokenize
import warnings
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.rows import libsvm
from warpwood.forests.rows.libsvm import LibSvmFile
from warpwood.io import arrow_files
from warpwood.io.files import Source
from warpwood.io.lines.numbers import is_number
from warpwood.io.parts import Parts, Paths, hive_keys, open_parts
from warpwood.io.tables import Conventions, Table, TableOptions, plain_name, table_of_parts
from warpwood.io.tables.header import header_in_doubt
from warpwood.io.tables.options import FORMATS, check_format, with_options

_NPY_HEADER_BYTES = 1 << 16


class NpyFile(NamedTuple):
    name: str
    rows: HostArray  # memory-mapped


def read_files(
    path: Paths, names: Sequence[str] | None, extra: Sequence[str] = ()
) -> Generator[NpyFile | LibSvmFile | Table, None, None]:
    """All parts as one table, or else each in turn. The names help to find a header."""
    given = with_options(path)
    options = given.options
    check_format(options, (*FORMATS, "npy", *libsvm.FORMATS))
    with open_parts(given.path) as parts:
        filled = (source for source in parts.sources() if source.size or source is parts.lead)
        if options.format == "npy" or parts.lead.signature == "NPY":
            yield from (NpyFile(source.name, _map_npy(source)) for source in filled)
        elif _is_libsvm(parts.lead, options):
            yield from (LibSvmFile(source, options) for source in filled)
        else:
            # A lone file, too, may lie in a folder that holds one of the model's columns.
            wanted = set(map(plain_name, [*(names or ()), *extra]))
            own = {k: v for k, v in hive_keys(parts.paths).items() if plain_name(k) in wanted}
            yield _open_table(replace(parts, keys=parts.keys | own), options, names or (), extra)


def _is_libsvm(source: Source, options: TableOptions) -> bool:
    if options.format is not None:
        return options.format in libsvm.FORMATS
    is_table = source.signature in arrow_files.SIGNATURES or options.delimiter is not None
    return not is_table and libsvm.is_libsvm(source, options.encoding)


def _open_table(
    parts: Parts, options: TableOptions, names: Sequence[str], extra: Sequence[str]
) -> Table:
    conventions = Conventions(frozenset(map(plain_name, [*names, *extra])), by_position=not names)
    table = table_of_parts(parts, options, conventions)
    if table.names is not None or options.header is not None:
        return table
    # Names such as years or wavelengths make a header that looks like any other row.
    if names and all(map(is_number, names)):
        with suppress(InputError):
            headed = table_of_parts(parts, replace(options, header=True), conventions)
            headed.match(names)
            return headed
    if _first_row_stands_apart(table):
        raise header_in_doubt(parts.lead.name, table.sample[0])
    return table


def _first_row_stands_apart(table: Table) -> bool:
    """Whether the first row looks like a header of numbers, such as years, unlike the rest."""
    filled = table.filled_columns()
    rows = np.array([[_number(cells[at]) for at in filled] for cells in table.sample])
    if len(rows) < 2 or not filled or np.isnan(rows[0]).any() or np.isnan(rows[1:]).all():
        return False
    first, below = rows[0], rows[1:]
    with np.errstate(all="ignore"):
        low, high = np.nanmin(below), np.nanmax(below)
        is_far = low < high and (np.abs(first - np.clip(first, low, high)) > 2 * (high - low)).all()
        is_even = np.isclose(np.diff(rows, 2), 0).sum(axis=1) == max(len(filled) - 2, 0)
        is_alone_whole = not (first % 1).any() and (below % 1 > 0).mean() > 0.5
    is_alone_even = is_even[0] and is_even[1:].mean() < 0.1
    return len(set(first)) == len(first) and bool(is_far or is_alone_even or is_alone_whole)


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def _map_npy(source: Source) -> Any:
    source.refuse_compressed()
    header = io.BytesIO(source.start(_NPY_HEADER_BYTES))
    try:
        with warnings.catch_warnings(action="ignore"):  # NumPy parses the header as Python
            old = np.lib.format.read_magic(header) == (1, 0)
            read = (
                np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            )
            shape, fortran_order, dtype = read(header)
    except (ValueError, TypeError, SyntaxError, RecursionError, tokenize.TokenError) as error:
        raise InputError(f"{source.name} has a damaged NPY header: {error}") from error
    if dtype.kind not in "biuf" or len(shape) != 2 or min(shape) < 0 or max(shape) >= 2**56:
        raise InputError(
            f"{source.name} must hold a 2-dimensional array of numbers, "
            f"but has shape {shape} and dtype {dtype}"
        )
    claimed, held = math.prod(shape) * dtype.itemsize, source.size - header.tell()
    if claimed > held:
        raise InputError(
            f"{source.name} is cut off: shape {shape} takes {claimed:,} bytes, but it has {held:,}"
        )
    if claimed == 0:
        return np.empty(shape, dtype)
    return np.memmap(source.file, dtype, "r", header.tell(), shape, "F" if fortran_order else "C")
