"""The container of everything that warpwood saves: versioned, checksummed, free of pickle.

An archive is an uncompressed ZIP file. `warpwood.json` holds the kind, the version and the
metadata, and each array is an NPY member, so `numpy.load` opens one too. Nothing is compressed,
so no archive can claim more memory than its own size.
"""

import json
import math
import os
import struct
import tokenize
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike, NDArray

from warpwood.errors import InputError
from warpwood.io.files import PathLike, as_path, open_binary, write_whole
from warpwood.support.memory import check_fits, within_memory

_MANIFEST = "warpwood.json"
_ZIP_MAGIC = b"PK\x03\x04"
_ZIP_NAME_OFFSET = 30  # where the first member's name starts
_READ_BYTES = 4 * 2**20

# What zipfile, json and NumPy's header parser raise on damaged bytes.
_DAMAGE = (
    *(zipfile.BadZipFile, EOFError, OSError, struct.error, RuntimeError),
    *(ValueError, TypeError, LookupError, OverflowError, SyntaxError, tokenize.TokenError),
)


@dataclass(frozen=True)
class Archive:
    """A loaded archive. Its content came from a file, so check it before trusting it."""

    name: str
    version: int
    metadata: dict[str, Any]
    arrays: dict[str, NDArray[Any]]

    def array(self, key: str, *dtypes: DTypeLike, ndim: int = 1) -> NDArray[Any]:
        """The array `key`, which must exist and have `ndim` axes and one of `dtypes`."""
        array = self.arrays.get(key)
        if array is None:
            raise InputError(f"{self.name} is damaged: it has no array {key!r}")
        if array.ndim != ndim or (dtypes and array.dtype not in dtypes):
            found = f"dtype {array.dtype} and shape {array.shape}"
            raise InputError(f"{self.name} is damaged: its array {key!r} has {found}")
        return array


def save_archive(
    path: PathLike,
    kind: str,
    version: int,
    metadata: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
) -> None:
    """Write JSON `metadata` and host `arrays`. The same content always gives the same bytes."""
    manifest = json.dumps({"kind": kind, "version": version, "metadata": dict(metadata)})
    with write_whole(path) as file, zipfile.ZipFile(file, "w") as members:
        members.writestr(zipfile.ZipInfo(_MANIFEST), manifest)
        for key, array in arrays.items():
            with members.open(zipfile.ZipInfo(f"{key}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def load_archive(path: PathLike, kind: str, newest_version: int) -> Archive:
    """Read an archive of `kind`. Its arrays are writable and in native byte order."""
    name = str(as_path(path))
    if not _starts_as_archive(path):
        raise InputError(f"{name} is not a file that warpwood saved; a saved {kind} is needed")
    with _open_members(path) as members:
        found, version, metadata = _read_manifest(members)
        if found != kind:
            raise InputError(f"{name} holds a saved {found}, but a saved {kind} is needed")
        if version > newest_version:
            raise InputError(
                f"{name} was saved by a newer warpwood: it has {kind} format version {version}, "
                f"and this release reads up to version {newest_version}. Upgrade warpwood"
            )
        stored = [info for info in members.infolist() if info.filename != _MANIFEST]
        check_fits(sum(info.file_size for info in stored), f"{name} holds a {kind}")
        arrays = {info.filename.removesuffix(".npy"): _read_array(members, info) for info in stored}
    return Archive(name, version, metadata, arrays)


def archive_kind(path: PathLike) -> str | None:
    """What an archive holds, or None for any other file. A damaged archive raises."""
    if not os.path.isfile(as_path(path)) or not _starts_as_archive(path):  # noqa: PTH113
        return None
    with _open_members(path) as members:
        return _read_manifest(members)[0]


def _starts_as_archive(path: PathLike) -> bool:
    if as_path(path).is_fifo():
        return False  # looking would eat the start of the stream
    with open_binary(path) as file:
        start = file.read(_ZIP_NAME_OFFSET + len(_MANIFEST))
    return start.startswith(_ZIP_MAGIC) and start.endswith(_MANIFEST.encode())


@contextmanager
def _open_members(path: PathLike) -> Iterator[zipfile.ZipFile]:
    name = as_path(path)
    with open_binary(path) as file, within_memory(name):
        try:
            with zipfile.ZipFile(file) as members:
                listing = members.infolist()
                if any(info.compress_type != zipfile.ZIP_STORED for info in listing):
                    raise ValueError("it has compressed members")
                if sum(info.file_size for info in listing) > os.fstat(file.fileno()).st_size:
                    raise ValueError("it claims more than it holds")
                # The directory has no checksum, and damage to it can hide the members after it.
                if any(info.comment for info in listing):
                    raise ValueError("its directory is garbled")
                yield members
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(f"{name} is damaged or cut off: {error!s:.200}") from error


def _read_manifest(members: zipfile.ZipFile) -> tuple[str, int, dict[str, Any]]:
    match json.loads(members.read(_MANIFEST)):
        case {"kind": str(kind), "version": int(version), "metadata": dict(metadata)}:
            if kind.isprintable() and version >= 1:
                return kind, version, metadata
    raise ValueError(f"its {_MANIFEST} lacks a kind, a version or metadata")


def _read_array(members: zipfile.ZipFile, info: zipfile.ZipInfo) -> NDArray[Any]:
    with members.open(info) as member:
        if npy.read_magic(member) != (1, 0):
            raise ValueError(f"{info.filename!r} is not in NPY format 1.0")
        shape, fortran_order, dtype = npy.read_array_header_1_0(member)
        if dtype.hasobject or dtype.itemsize == 0:
            raise ValueError(f"{info.filename!r} has dtype {dtype}")
        if math.prod(shape) * dtype.itemsize != info.file_size - member.tell():
            raise ValueError(f"{info.filename!r} claims shape {shape}, which it does not hold")
        content = np.empty(info.file_size - member.tell(), dtype=np.uint8)
        for start in range(0, len(content), _READ_BYTES):  # a short piece raises ValueError
            content.data[start : start + _READ_BYTES] = member.read(_READ_BYTES)
    array = content.view(dtype).reshape(shape, order="F" if fortran_order else "C")
    return array.astype(dtype.newbyteorder("="), copy=False)
