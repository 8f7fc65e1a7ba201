"""Record batches from Parquet and Feather files."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from warpwood.errors import InputError
from warpwood.io.compression import check_expansion
from warpwood.io.files import Source
from warpwood.support.memory import within_memory

SIGNATURES = ("Parquet", "Feather", "Arrow stream")
CELLS_PER_BATCH = 2**20


class ArrowFile:
    """A Parquet or Feather file. Nothing is read ahead, so Arrow's threads never touch the file."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.n_rows: int | None = None
        source.refuse_compressed()
        with self.wrap_errors():
            if source.signature == "Parquet":
                from pyarrow import parquet

                file = parquet.ParquetFile(source.file, pre_buffer=False, buffer_size=2**16)
                self._parquet, self.schema = file, file.schema_arrow
                self.n_rows = file.metadata.num_rows
            else:
                self.schema = self._open_ipc([]).schema

    def read(self, positions: list[int]) -> Iterator[pa.RecordBatch]:
        """Validated batches of bounded length, which hold at least the columns at `positions`."""
        size = max(1, CELLS_PER_BATCH // max(len(positions), 8))
        with self.wrap_errors():
            if self._source.signature == "Parquet":
                names = [self.schema.field(position).name for position in positions]
                batches = self._parquet.iter_batches(size, columns=names, use_threads=False)
            else:
                batches = self._read_ipc(positions or [0])
            for rows in batches:
                rows.validate(full=True)  # such as text that is not UTF-8
                yield from (rows.slice(start, size) for start in range(0, rows.num_rows, size))

    def _open_ipc(self, positions: list[int]) -> Any:
        self._source.file.seek(0)
        options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=sorted(positions))
        open_ipc = pa.ipc.open_file if self._source.signature == "Feather" else pa.ipc.open_stream
        return open_ipc(self._source.file, options=options)

    def _read_ipc(self, positions: list[int]) -> Iterator[pa.RecordBatch]:
        source, reader, n_bytes = self._source, self._open_ipc(positions), 0
        if source.signature == "Feather":
            reader = map(reader.get_batch, range(reader.num_record_batches))
        for rows in reader:
            # Batches share their dictionaries. A column of nulls takes no bytes at all.
            cells = (getattr(column, "indices", column) for column in rows.columns)
            n_bytes += sum(max(each.get_total_buffer_size(), len(each) // 8) for each in cells)
            held = max(n_bytes, rows.get_total_buffer_size())
            check_expansion(source.name, "compression", source.size, held)
            yield rows

    @contextmanager
    def wrap_errors(self) -> Iterator[None]:
        name, signature = self._source.name, self._source.signature
        try:
            with within_memory(name):
                yield
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(f"{name} cannot be read as {signature}: {error!s:.200}") from error
