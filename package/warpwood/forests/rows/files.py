"""Open the files of rows at a path, whose format is named or told from their content."""

import io
import math
import tokenize
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib import format as npy

from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.rows import libsvm
from warpwood.forests.rows.columns import Batch, Request
from warpwood.forests.rows.fitted_steps import InputLayout
from warpwood.io.files import Source
from warpwood.io.lines.numbers import is_number
from warpwood.io.parts import Parts, Paths, hive_keys, open_parts
from warpwood.io.tables import Conventions, Table, TableOptions, plain_name, table_of_parts
from warpwood.io.tables.dialect import header_in_doubt
from warpwood.io.tables.options import FORMATS, check_format, with_options
from warpwood.support.progress import progress_bar

_NPY_HEADER_BYTES = 1 << 16


def file_batches(
    path: Paths,
    forest: Forest,
    layout: InputLayout,
    request: Request,
    progress: bool,
    batches_of: Callable[[Any, str], Iterator[Batch]],
) -> Iterator[Batch]:
    """`batches_of` all the parts as one table, or of each matrix in NPY or LibSVM files."""
    given = with_options(path)
    options = given.options
    check_format(options, (*FORMATS, "npy", *libsvm.FORMATS))
    with open_parts(given.path) as parts:
        filled = (source for source in parts.sources() if source.size or source is parts.lead)
        if options.format == "npy" or parts.lead.signature == "NPY":
            for source in filled:
                rows = _map_npy(source)
                with progress_bar(f"Reading {source.name}", len(rows), enabled=progress) as advance:
                    for batch in batches_of(rows, source.name):
                        yield batch
                        advance(len(batch.values))
        elif libsvm.is_libsvm(parts.lead, options):
            width = layout.n_columns or forest.n_features
            for source in filled:
                for matrix in libsvm.read_csr(source, options, width, forest.library, progress):
                    yield from batches_of(matrix, source.name)
        else:
            table = _open_table(parts, options, layout.names or (), request.extra)
            yield from batches_of(table, table.name)


def _open_table(
    parts: Parts, options: TableOptions, names: Sequence[str], extra: Sequence[str]
) -> Table:
    conventions = Conventions(frozenset(map(plain_name, [*names, *extra])), by_position=not names)
    # A lone file, too, may lie in a folder that holds one of the model's columns.
    own = {k: v for k, v in hive_keys(parts.paths).items() if plain_name(k) in conventions.names}
    parts = replace(parts, keys=parts.keys | own)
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
            is_old = npy.read_magic(header) == (1, 0)
            read = npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0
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
