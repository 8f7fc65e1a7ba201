"""Open a file of rows, whose format is told from its content."""

import io
import math
import tokenize
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from warpwood.errors import InputError
from warpwood.forests.rows import libsvm
from warpwood.io.files import PathLike, Source, open_source
from warpwood.io.tables import Conventions, Table, TableFile, TableOptions, plain_name, table_of
from warpwood.io.tables.cells import is_number

_NPY_MAGIC = b"\x93NUMPY"
_NPY_HEADER_BYTES = 1 << 16
_PARQUET_MAGIC = b"PAR1"


@dataclass(frozen=True)
class LibSvmFile:
    source: Source
    encoding: str | None


@contextmanager
def open_rows(path: PathLike, names: Sequence[str] | None) -> Iterator[Any]:
    """A memory-mapped array, a `LibSvmFile` or a `Table`. `names` help to find a header."""
    options = path.options if isinstance(path, TableFile) else TableOptions()
    with open_source(path) as source:
        start = source.start(len(_NPY_MAGIC))
        may_be_libsvm = not start.startswith(_PARQUET_MAGIC) and options.delimiter is None
        if start == _NPY_MAGIC:
            yield _map_npy(source)
        elif may_be_libsvm and libsvm.is_libsvm(source, options.encoding):
            yield LibSvmFile(source, options.encoding)
        else:
            yield _open_table(source, options, names or ())


def _open_table(source: Source, options: TableOptions, names: Sequence[str]) -> Table:
    conventions = Conventions(frozenset(map(plain_name, names)))
    table = table_of(source, options, conventions)
    # Names such as years or wavelengths make a header that looks like any other row.
    if table.names is None and options.header is None and names and all(map(is_number, names)):
        with suppress(InputError):
            headed = table_of(source, replace(options, header=True), conventions)
            headed.match(names)
            return headed
    return table


def _map_npy(source: Source) -> Any:
    if source.compressed:
        raise InputError(f"{source.name} is a gzipped NPY file. Unpack it first")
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
