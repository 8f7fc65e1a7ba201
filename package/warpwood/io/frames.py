"""The one adapter for whatever holds named columns in memory, or can compute them.

narwhals knows the libraries of data frames. Mappings of columns, structured arrays, xarray's
matrices and Arrow's streams and datasets are frames too. narwhals and pyarrow are imported only
once a frame is read, so that arrays need neither.
"""

import dataclasses
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from importlib.util import find_spec
from typing import Any, TypeAlias

import numpy as np

from warpwood import arrays
from warpwood.errors import InputError
from warpwood.support.wording import listed

NamedArrays: TypeAlias = Mapping[str, Any]  # columns, as NumPy or Arrow arrays

_PARTITIONS_AT_ONCE = 8  # bounds memory, yet lets Dask share work between partitions
_ARROW_TIMES = re.compile(r".*\[[mun]?s]|datetime64\[D]")


@dataclasses.dataclass
class Frame:
    """Labelled columns, each as its own library holds it."""

    name: str  # what messages call it
    labels: Sequence[Hashable]
    columns: Sequence[Any]
    #: The pandas or Polars frame that the columns are from, if any.
    original: Any = None
    #: The Arrow schema that it has or was read from, in which pandas may have left notes.
    schema: Any = None

    @cached_property
    def n_rows(self) -> int:
        with _wrap_errors(f"{self.name} cannot be read as a table"):
            if len(lengths := set(map(len, self.columns))) > 1:
                raise ValueError("its columns differ in length")
        return max(lengths, default=0)

    @property
    def row_labels(self) -> Any:
        return getattr(self.original, "index", ())

    def position(self, label: object, argument: str) -> int:
        """Where the one column called `label` is. The caller named it in `argument`."""
        if not isinstance(label, Hashable):
            raise InputError(f"{argument} must be a column's name, not {type(label).__name__}")
        found = [at for at, own in enumerate(self.labels) if own == label]
        if len(found) > 1:
            raise InputError(f"{argument}: the frame has {len(found)} columns called {label!r}")
        if not found:
            there = listed(list(map(str, self.labels)))
            raise InputError(f"{argument}: the frame has no column {label!r}; it has {there}")
        return found[0]

    def objects(self, position: int) -> Any:
        """A column that Arrow refuses, as an array of Python's objects."""
        column = self.columns[position]
        return np.array(column.to_list() if hasattr(column, "to_list") else column, dtype=object)

    def arrow(self, position: int, rows: slice = slice(None)) -> Any:
        """Some rows of a column as one Arrow array. Categories stay coded, and NaN may stay NaN."""
        place = f"{self.name}, column {self.labels[position]!r},"
        with _wrap_errors(f"{place} must hold values of one type"):
            return _to_arrow(self.columns[position], rows)

    def rearranged(
        self, rows: slice, names: Sequence[str], positions: Mapping[int, int], new: NamedArrays
    ) -> Any:
        """Some rows of `original`, in its own library, with the columns `names`.

        Column i is the `new` one of its name, or else the one at `positions[i]`, or else NaN.
        """
        if is_polars(self.original):
            piece = self.original[rows]
            found = {names[column]: piece.to_series(at) for column, at in positions.items()}
            found |= {name: _polars_series(name, values) for name, values in new.items()}
            unread = np.full(len(piece), np.nan)
            return type(piece)({name: found.get(name, unread) for name in names})
        piece = self.original.iloc[rows, list(positions.values())]
        piece = piece.set_axis([names[column] for column in positions], axis=1)
        piece = piece.reindex(columns=list(names))
        for name, values in new.items():
            piece[name] = type(piece[name])(values, piece.index, values.dtype)
        return piece


def is_pandas(value: object) -> bool:
    """Whether `value` is a frame or a series of pandas, or of a library that imitates it."""
    return hasattr(value, "iloc")


def is_polars(value: object) -> bool:
    return hasattr(type(value), "with_columns")


def is_dask_collection(value: object) -> bool:
    return hasattr(type(value), "__dask_graph__") and not hasattr(type(value), "coords")


def is_frame(value: object) -> bool:
    """Whether `value` is a table of named columns, eager or lazy. Imports nothing."""
    kind = type(value)
    if hasattr(kind, "tocsr"):  # a sparse matrix, which may be a dict too
        return False
    if isinstance(value, Mapping) or _is_dataset(value) or _is_struct_column(value):
        return True
    if _field_names(value):
        return getattr(value, "ndim", 0) == 1
    if hasattr(kind, "columns") or (hasattr(kind, "coords") and not arrays.on_device(value)):
        return getattr(value, "ndim", 2) == 2
    return hasattr(kind, "__arrow_c_stream__") and not hasattr(kind, "__len__")


def as_record(value: Any) -> Mapping[Any, Any] | None:
    """One row whose values have names, such as a dict, a named tuple or a Series; else None."""
    if (kind := type(value)) is dict or (isinstance(value, Mapping) and is_frame(value)):
        for cell in value.values():
            if not hasattr(cell, "__len__") or isinstance(cell, str):
                return value  # type: ignore[no-any-return]
        return None  # it maps names to columns
    if kind in (list, tuple, np.ndarray) or is_dask_collection(value):
        return None
    for method in ("_asdict", "asDict", "model_dump"):  # named tuples, Spark and pydantic
        if hasattr(kind, method):
            return dict(getattr(value, method)())
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, np.void) and value.dtype.names:
        return {field: value[field] for field in value.dtype.names}
    if getattr(value, "ndim", 1) != 1 or is_frame(value):
        return None
    value = _labelled(value) if hasattr(kind, "coords") else value
    return {key: value[key] for key in value.keys()} if hasattr(value, "keys") else None  # noqa: SIM118


def collect(value: Any, name: str, wanted: Sequence[Hashable] = ()) -> Frame:
    """All rows at once. A lazy frame computes only the `wanted` columns, if it has them all."""
    if not is_frame(value):
        kind = type(value).__name__
        raise InputError(f"{name} must be a pandas, Polars or Arrow table, not {kind}")
    with _wrap_errors(f"{name} cannot be read as a table"):
        if _is_dataset(value):
            _check_fragments(value)
            value = value.to_table()
        elif is_dask_collection(value):
            has_all = wanted and set(wanted) <= set(getattr(value, "columns", ()))
            value = (value[list(dict.fromkeys(wanted))] if has_all else value).compute()
        elif hasattr(lazy := _wrapped(value), "collect"):
            if wanted and all(label in lazy.collect_schema().names() for label in wanted):
                lazy = lazy.select(*dict.fromkeys(wanted))
            value = lazy.collect().to_native()
        return _eager(value, name)


def pieces(value: Any, name: str) -> Iterator[Frame]:
    """The consecutive pieces of a frame: one if it is in memory, else a few rows at a time."""
    import pyarrow as pa

    with _wrap_errors(f"{name} cannot be read"):
        if is_dask_collection(value) and not _field_names(value):
            import dask

            parts, schema = value.to_delayed(), parquet_schema_behind(value)
            for start in range(0, len(parts), _PARTITIONS_AT_ONCE):
                for part in dask.compute(*parts[start : start + _PARTITIONS_AT_ONCE]):
                    yield dataclasses.replace(_eager(part, name), schema=schema)
            return
        if _is_dataset(value):
            _check_fragments(value)
            parts = value.to_batches()
        elif hasattr(type(value), "collect_batches"):  # from Polars 1.34
            parts = value.collect_batches()
        elif is_arrow_stream(value):
            parts = pa.RecordBatchReader.from_stream(value)
        else:
            yield collect(value, name)
            return
        yield from (_eager(part, name) for part in parts)


def rows_of(value: Any, rows: slice) -> Any:
    """Some rows of an array, a column or a frame, by position."""
    return value.iloc[rows] if is_pandas(value) else value[rows]


def assemble(columns: NamedArrays, *, infer_text: bool) -> Any:
    """A pandas frame, or else a Polars one, or None if neither library is installed."""
    import pyarrow as pa

    if find_spec("pandas"):
        import pandas

        try:
            return pandas.DataFrame({n: _pandas_series(c, infer_text) for n, c in columns.items()})
        except (pa.ArrowException, TypeError) as error:
            raise InputError(f"the rows cannot be made a pandas frame: {error}") from error
    if find_spec("polars"):
        import polars

        return polars.DataFrame([_polars_series(name, part) for name, part in columns.items()])
    return None


def parquet_schema_behind(dask_frame: Any) -> Any:
    """The schema of the Parquet files that a Dask frame was read from, if any."""
    steps = dask_frame.expr.walk() if hasattr(dask_frame, "expr") else ()
    schemas = (getattr(step, "_dataset_info", {}).get("schema") for step in steps)
    return next(filter(None, schemas), None)


def _field_names(value: object) -> tuple[str, ...] | None:
    return getattr(value.dtype, "names", None) if hasattr(type(value), "dtype") else None  # type: ignore[attr-defined]


def _is_struct_column(value: object) -> bool:
    """A Polars or Arrow column of records, whose names NumPy would drop."""
    if not hasattr(kind := type(value), "null_count") or hasattr(kind, "columns"):
        return False
    stored = getattr(value, "dtype" if hasattr(kind, "dtype") else "type", "")
    return str(stored).lower().startswith("struct")


def _is_dataset(value: object) -> bool:
    return hasattr(type(value), "to_batches") and hasattr(type(value), "count_rows")


def is_arrow_stream(value: object) -> bool:
    """A reader, or a database's query: it gives Arrow batches, and is not in memory already."""
    kind = type(value)
    in_memory = any(hasattr(kind, n) for n in ("items", "itercolumns", "iter_columns", "coords"))
    return hasattr(kind, "__arrow_c_stream__") and not in_memory


def _wrapped(value: object) -> Any:
    """A narwhals frame, or else `value`. narwhals refuses repeated labels, which may be unused."""
    kind = type(value)
    if not hasattr(kind, "columns") or hasattr(kind, "items") or hasattr(kind, "itercolumns"):
        return value
    import narwhals

    return narwhals.from_native(value, pass_through=True)


def _labelled(xarray: Any) -> Any:
    """As pandas holds it. An axis's names may be in a coordinate that is not its index."""
    for dim in xarray.dims:
        texts = [n for n, c in xarray.coords.items() if c.dims == (dim,) and c.dtype.kind in "OUST"]
        if texts and dim not in texts:
            xarray = xarray.swap_dims({dim: texts[0]})
    return xarray.to_pandas()


def _eager(value: Any, name: str) -> Frame:
    import pyarrow as pa

    if fields := _field_names(value):
        return Frame(name, fields, [np.asanyarray(value[field]) for field in fields])
    if _is_struct_column(value):
        in_polars = hasattr(value, "to_arrow")
        value = value.struct.unnest() if in_polars else pa.Table.from_struct_array(value)
    if isinstance(value, Mapping):
        indexes = [column.index for column in value.values() if is_pandas(column)]
        if not all(index.equals(indexes[0]) for index in indexes):
            raise InputError(f"{name} holds Series whose indexes differ. Make one frame of them")
        columns = [  # another library's GPU array may not even have a length
            arrays.as_array(column, name, ndim=1) if arrays.on_device(column) else column
            for column in value.values()
        ]
        return Frame(name, list(value), columns)
    if hasattr(type(value), "coords"):
        value = _labelled(value)
    if hasattr(type(value), "items"):  # pandas and its imitators
        return Frame(name, list(value.columns), [column for _, column in value.items()], value)
    if hasattr(wrapped := _wrapped(value), "iter_columns"):
        columns = [column.to_native() for column in wrapped.iter_columns()]
        return Frame(name, wrapped.columns, columns, wrapped.to_native())
    if not isinstance(value, pa.Table | pa.RecordBatch):
        if not hasattr(value, "__arrow_c_stream__"):
            return Frame(name, list(value.columns), [value[label] for label in value.columns])
        value = pa.RecordBatchReader.from_stream(value).read_all()
    return Frame(name, value.column_names, value.columns, schema=value.schema)


def _to_arrow(column: Any, rows: slice) -> Any:
    import pyarrow as pa

    if not hasattr(column, "__getitem__") or isinstance(column, str | Mapping):
        raise TypeError(f"it is {column!r:.40}, which is no column")
    part = rows_of(column, rows)
    if hasattr(part, "to_arrow"):
        is_wide = str(getattr(part, "dtype", "")).endswith("Int128")  # which Arrow lacks
        part = (part.cast(int) if is_wide else part).to_arrow()
    elif is_pandas(part):
        part = _from_pandas(part)
    elif isinstance(part, list | tuple):
        part = [str(cell) if hasattr(cell, "closed") else cell for cell in part]  # intervals
    elif not isinstance(part, pa.Array | pa.ChunkedArray | np.ndarray | range):
        part = arrays.to_host(arrays.as_array(part, "it", ndim=1))
    kind = part.dtype.kind if isinstance(part, np.ndarray) else "O"
    if kind in "biuf":
        return pa.array(part.astype(part.dtype.newbyteorder("="), copy=False))
    if kind == "S":
        part = part.astype(str)
    elif kind in "mM" and not _ARROW_TIMES.fullmatch(part.dtype.name):
        part = part.astype(f"{kind}8[s]")
    if not isinstance(part, pa.Array | pa.ChunkedArray):
        part = pa.array(part, from_pandas=True)
    if isinstance(part, pa.ChunkedArray):
        return part.chunk(0) if part.num_chunks == 1 else part.combine_chunks()
    return part


def _from_pandas(series: Any) -> Any:
    if isinstance(series.dtype, np.dtype) or hasattr(series, "sparse"):
        return series.to_numpy()
    stored = series.dtype.categories.dtype if series.dtype.name == "category" else series.dtype
    if stored.name.startswith(("interval", "period")):  # Arrow would keep only the numbers inside
        return series.astype("category").cat.rename_categories(str).array
    return series.array


def _pandas_series(values: Any, infer_text: bool) -> Any:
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


def _check_fragments(dataset: Any) -> None:
    """Arrow would fill a column that a file lacks with nulls."""
    fragments = dataset.get_fragments() if hasattr(dataset, "files") else ()
    stored = {part.path: set(part.physical_schema.names) for part in fragments}
    for column in set().union(*stored.values()):
        lacking = [path for path, names in stored.items() if column not in names]
        if lacking and column in dataset.schema.names:
            raise InputError(f"{lacking[0]} lacks the column {column!r}, which other parts have")


@contextmanager
def _wrap_errors(subject: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError, Warning):
        raise
    except Exception as error:  # each library has its own classes
        raise InputError(f"{subject}: {error!s:.400}") from error
