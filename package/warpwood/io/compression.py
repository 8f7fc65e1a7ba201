"""Unpack a stream, up to a limit on how far it may expand."""

import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any, BinaryIO

from warpwood.errors import InputError
from warpwood.support.memory import within_memory

# Real tables shrink 3 to 100 times; gzip can reach about 1,030, and the others far more.
MAX_EXPANSION = 400
EXPANSION_GRACE_BYTES = 16 * 2**20

SUFFIXES = (".gz", ".bz2", ".xz", ".lzma", ".zst", ".zstd", ".lz4")


def _by_arrow(codec: str, file: BinaryIO) -> Any:
    import pyarrow as pa

    borrowed = SimpleNamespace(read=file.read, closed=False, close=lambda: None)
    return pa.CompressedInputStream(pa.PythonFile(borrowed, mode="r"), codec)


# By signature. Arrow has no xz, and refuses a gzip file that is padded with zeros.
CODECS: dict[str, Callable[[BinaryIO], Any]] = {
    "gzip": gzip.open,
    "xz": lzma.open,
    "bzip2": partial(_by_arrow, "bz2"),
    "Zstandard": partial(_by_arrow, "zstd"),
    "LZ4": partial(_by_arrow, "lz4"),
}


def unpacked_chunks(file: BinaryIO, name: str, codec: str, n_bytes: int) -> Iterator[bytes]:
    n_unpacked = 0
    try:
        with within_memory(name), CODECS[codec](file) as stream:
            while chunk := stream.read(n_bytes):
                n_unpacked += len(chunk)
                check_expansion(name, codec, file.tell(), n_unpacked)
                yield chunk
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{name} is a damaged or cut-off {codec} file: {error}") from error


def check_expansion(name: str, codec: str, n_packed: int, n_unpacked: int) -> None:
    if n_unpacked > EXPANSION_GRACE_BYTES + MAX_EXPANSION * n_packed:
        raise InputError(
            f"{name} unpacks to more than {MAX_EXPANSION} times its size, "
            f"as a {codec} bomb does. If you trust it, unpack it first"
        )
