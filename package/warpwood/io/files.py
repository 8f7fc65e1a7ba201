"""Open files with clear errors, read through compression, and write whole or not at all."""

import gzip
import lzma
import os
import shutil
import stat
import sys
import tempfile
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, TypeAlias

from warpwood.errors import InputError
from warpwood.io.signatures import START_BYTES, signature_of
from warpwood.support.memory import within_memory

PathLike: TypeAlias = str | os.PathLike[str]

_PROBE_BYTES = 2**18
# Real tables shrink 3 to 100 times; gzip can reach about 1,030, and the others far more.
MAX_EXPANSION = 400
EXPANSION_GRACE_BYTES = 16 * 2**20

SUFFIXES = (".gz", ".bz2", ".xz", ".lzma", ".zst", ".zstd", ".lz4")


def as_path(path: object, name: str = "path") -> Path:
    if isinstance(path, str | bytes | os.PathLike):
        text = os.fsdecode(path)
        if text and "\0" not in text:
            return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises on "~$lock.csv")
    raise InputError(f"{name} must be the name of a file, not {path!r:.80}")


def name_of(path: PathLike) -> str:
    return "standard input" if _is_stdin(path) else os.fsdecode(path)


def _is_stdin(path: PathLike) -> bool:
    return str(as_path(path)) == "-" and not as_path(path).exists()


def open_binary(path: PathLike) -> BinaryIO:
    """Open a file for reading, or raise an `InputError` that says why not."""
    try:
        return as_path(path).open("rb")
    except OSError as error:
        raise InputError(f"cannot read {os.fsdecode(path)}: {error.strerror}") from error


class Source:
    """An open input file whose content, unpacked if it is compressed, can be read many times."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.file = file
        self.name = name
        self.size = file.seek(0, os.SEEK_END)
        self.warned: set[str] = set()  # the parts of one table share it
        file.seek(0)
        outer = signature_of(file.read(START_BYTES))
        self.codec = outer if outer in CODECS else None
        if self.codec:  # meet a bomb now, before anything has been built from it
            for _ in self.chunks(_PROBE_BYTES):
                if file.tell() > _PROBE_BYTES:
                    break
        self.signature = signature_of(self.start(START_BYTES))

    @property
    def suffix(self) -> str:
        """The name's extension in lower case: ".csv" for "ROWS.CSV.gz" too."""
        name = Path(self.name.lower())
        return (name.with_suffix("") if name.suffix in SUFFIXES else name).suffix

    def start(self, n_bytes: int) -> bytes:
        """The first `n_bytes` of the content."""
        return next(self.chunks(n_bytes), b"")

    def chunks(self, n_bytes: int) -> Iterator[bytes]:
        """The content from its start, `n_bytes` at a time. Use one such iterator at a time."""
        self.file.seek(0)
        if self.codec is None:
            return iter(lambda: self.file.read(n_bytes), b"")
        return unpacked_chunks(self.file, self.name, self.codec, n_bytes)

    def refuse_compressed(self) -> None:
        """Refuse a compressed file, for a format that needs random access."""
        if self.codec:
            raise InputError(
                f"{self.name} is {self.signature} inside {self.codec}. Unpack it first"
            )

    def warn_once(self, topic: str, message: str) -> None:
        if topic not in self.warned:
            self.warned.add(topic)
            warnings.warn(message, stacklevel=2)


@contextmanager
def open_source(path: PathLike) -> Iterator[Source]:
    """Open a file, a pipe or "-". A pipe is copied to a temporary file, as readers look ahead."""
    is_stdin, name = _is_stdin(path), name_of(path)
    if is_stdin and not hasattr(sys.stdin, "buffer"):
        raise InputError("cannot read standard input: there is none")
    with nullcontext(sys.stdin.buffer) if is_stdin else open_binary(path) as file:
        if file.seekable() and not is_stdin:
            yield Source(file, name)
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            yield Source(copy, name)


@contextmanager
def write_whole(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once the block has ended well.

    An error, a full disk or a kill leaves the old file as it was. A link is followed, and the
    old file's permissions are kept. A device or a named pipe is written to directly.
    """
    given = as_path(path)
    if given.exists() and not given.is_file():
        with _create(given, "wb", given) as file:
            yield file
        return
    target = Path(os.path.realpath(given))
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"cannot write {given}: the file is read-only")
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        with _create(draft, "xb", given) as file:
            with suppress(OSError):  # no old file, or a file system without permissions
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno is not None and error.filename is None:
            error.filename = str(given)
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def _create(path: Path, mode: str, shown: Path) -> BinaryIO:
    try:
        return path.open(mode)  # type: ignore[return-value]
    except FileNotFoundError as error:
        raise InputError(f"cannot write {shown}: there is no folder {shown.parent}") from error
    except OSError as error:
        raise InputError(f"cannot write {shown}: {error.strerror}") from error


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
