"""Open files with clear errors, read through gzip safely, and write whole or not at all."""

import gzip
import os
import shutil
import stat
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from warpwood.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

# Real tables shrink 3 to 100 times; gzip can reach about 1,030.
MAX_EXPANSION = 400
EXPANSION_GRACE_BYTES = 16 * 2**20

_PROBE_BYTES = 2**18
_GZIP_MAGIC = b"\x1f\x8b"


def as_path(path: object, name: str = "path") -> Path:
    if isinstance(path, str | bytes | os.PathLike):
        text = os.fsdecode(path)
        if text and "\0" not in text:
            return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises on "~$lock.csv")
    raise InputError(f"{name} must be the name of a file, not {path!r:.80}")


def open_binary(path: PathLike) -> BinaryIO:
    """Open a file for reading, or raise an `InputError` that says why not."""
    try:
        return as_path(path).open("rb")
    except OSError as error:
        raise InputError(f"cannot read {os.fsdecode(path)}: {error.strerror}") from error


class Source:
    """An open input file whose content, unpacked if it is gzip, can be read many times over."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.file = file
        self.name = name
        self.size = file.seek(0, os.SEEK_END)
        file.seek(0)
        self.compressed = file.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC
        if self.compressed:  # meet a bomb now, before anything has been built from it
            for _ in self.chunks(_PROBE_BYTES):
                if file.tell() > _PROBE_BYTES:
                    break

    def start(self, n_bytes: int) -> bytes:
        """The first `n_bytes` of the content."""
        return next(self.chunks(n_bytes), b"")

    def chunks(self, n_bytes: int) -> Iterator[bytes]:
        """The content from its start, `n_bytes` at a time. Use one such iterator at a time."""
        self.file.seek(0)
        if not self.compressed:
            return iter(lambda: self.file.read(n_bytes), b"")
        return self._unpacked_chunks(n_bytes)

    def _unpacked_chunks(self, n_bytes: int) -> Iterator[bytes]:
        try:
            with gzip.GzipFile(fileobj=self.file, mode="rb") as stream:
                while chunk := stream.read(n_bytes):
                    if stream.tell() > EXPANSION_GRACE_BYTES + MAX_EXPANSION * self.file.tell():
                        raise InputError(
                            f"{self.name} unpacks to more than {MAX_EXPANSION} times its size, "
                            "as a gzip bomb does. If you trust it, unpack it first"
                        )
                    yield chunk
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{self.name} is a damaged or cut-off gzip file: {error}") from error


@contextmanager
def open_source(path: PathLike) -> Iterator[Source]:
    """Open a file or a pipe. A pipe is copied to a temporary file, as readers look ahead."""
    with open_binary(path) as file:
        if file.seekable():
            yield Source(file, os.fsdecode(path))
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            yield Source(copy, os.fsdecode(path))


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
