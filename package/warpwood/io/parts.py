"""The files that make up one input: a path, a folder, a glob, or several of those."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias
from urllib.parse import unquote

from warpwood.errors import InputError
from warpwood.io.files import PathLike, Source, as_path, name_of, open_source

Paths: TypeAlias = PathLike | Sequence[PathLike]

_KEY = re.compile(r"(?<![^/])([^/=]+)=([^/]*)/")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_HIDDEN = ("_", ".")  # such as _SUCCESS and checksums
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Parts:
    name: str
    paths: list[PathLike]
    #: Each part's value of the keys in Hive-style folder names, such as `year=2024`.
    keys: dict[str, list[str | None]]
    #: The part that stands for all when the format and the columns are told. It stays open.
    lead: Source
    lead_index: int
    view: Callable[[Source], Source] = lambda source: source

    def sources(self) -> Iterator[Source]:
        """Each part in order, open until the next is asked for."""
        for index, path in enumerate(self.paths):
            if index == self.lead_index:
                yield self.lead
            else:
                with open_source(path) as source:
                    source.warned = self.lead.warned
                    yield self.view(source)

    def seen_through(self, view: Callable[[Source], Source]) -> "Parts":
        return replace(self, lead=view(self.lead), view=view)


@contextmanager
def open_parts(paths: Paths) -> Iterator[Parts]:
    files = find_files(paths)
    sizes = list(map(_size, files))
    enough = max(sizes) / 2  # a smaller part may hold no row to judge by
    index = next(index for index, size in enumerate(sizes) if size >= enough)
    with open_source(files[index]) as lead:
        if len(files) == 1 and files == _several(paths):
            yield Parts(lead.name, files, {}, lead, index)
        else:
            yield Parts(describe(paths), files, hive_keys(files), lead, index)


def describe(paths: Paths) -> str:
    """The input, as a message should call it."""
    names = list(map(name_of, _several(paths)))
    if len(names) > _NAMES_SHOWN:
        return f"{names[0]} and {len(names) - 1:,} more files"
    return ", ".join(names)


def find_files(paths: Paths) -> list[PathLike]:
    """Every file, in the order given. Those of a folder or a glob come sorted by path."""
    if not _several(paths):
        raise InputError("path must name at least one file, but is empty")
    return [file for path in _several(paths) for file in _files_in(path)]


def _size(path: PathLike) -> int:
    try:
        return as_path(path).stat().st_size
    except OSError:  # opening it will say why
        return 0


def _several(paths: Paths) -> list[PathLike]:
    return list(paths) if isinstance(paths, list | tuple) else [paths]  # type: ignore[list-item]


def _files_in(given: PathLike) -> list[PathLike]:
    path = as_path(given)
    if os.path.isdir(path):  # noqa: PTH112 (Path's raises on a name that is too long)
        files = _files_below(path)
    elif not os.path.lexists(path) and glob.escape(str(path)) != str(path):
        matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207 (it may be absolute)
        shown = (match for match in matches if not match.name.startswith(_HIDDEN))
        files = {file for at in shown for file in (_files_below(at) if at.is_dir() else [str(at)])}
    else:
        return [given]
    if not files:
        raise InputError(f"cannot read {os.fsdecode(given)}: no file was found there")
    return [*sorted(files)]


def _files_below(folder: Path) -> set[str]:
    import pyarrow as pa
    from pyarrow import dataset, fs

    # Given a schema, Arrow lists the files without opening them.
    found = dataset.dataset(
        os.path.abspath(folder),  # noqa: PTH100 (links are not to be resolved)
        pa.schema([]),
        filesystem=fs.LocalFileSystem(),
    )
    return {str(folder / os.path.relpath(file, folder)) for file in found.files}


def hive_keys(files: list[PathLike]) -> dict[str, list[str | None]]:
    pairs = [
        {unquote(key): unquote(value) for key, value in _KEY.findall(as_path(file).as_posix())}
        for file in files
    ]
    return {
        key: [None if part[key] == _HIVE_NULL else part[key] for part in pairs]
        for key in pairs[0]
        if all(key in part for part in pairs)
    }
