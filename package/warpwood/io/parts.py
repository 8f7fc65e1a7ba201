"""The files that make up one input: a path, a folder, a glob, or several of those."""

import glob
import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias
from urllib.parse import unquote

from warpwood.errors import InputError
from warpwood.io.files import SUFFIXES, PathLike, Source, as_path, name_of, open_source

Paths: TypeAlias = PathLike | Sequence[PathLike]

_KEY = re.compile(r"(?<![^/])([^/=]+)=([^/]*)/")
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_NEVER_EMPTY = (".parquet", ".parq", ".pq", ".feather", ".arrow", ".ipc", ".npy", *SUFFIXES)
_LOGS = {
    "_delta_log": ("a Delta Lake", "polars.scan_delta"),
    "metadata/*.metadata.json*": ("an Iceberg", "polars.scan_iceberg"),
    ".hoodie": ("a Hudi", "Hudi's library"),
    "snapshot/LATEST": ("a Paimon", "Paimon's library"),
    "_spark_metadata": ("a Spark streaming", "Spark"),
    "ducklake-*.parquet": ("a DuckLake", "DuckDB"),
}
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Parts:
    name: str
    paths: list[PathLike]
    #: Each part's value of the keys in Hive-style folder names, such as `year=2024`.
    keys: dict[str, list[str | None]]
    #: The first part, used to detect the format and the columns of all. It stays open.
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
    for file, size in zip(files, sizes, strict=True):
        if not size and as_path(file).suffix.lower() in _NEVER_EMPTY and as_path(file).is_file():
            raise InputError(f"{name_of(file)} has no bytes, so it was never written or was lost")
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
    """Every file, in the order given. Those of a folder or a glob come once each, by name."""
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
        matches = [path]
    elif not os.path.lexists(path) and glob.escape(str(path)) != str(path):
        # A broken link in the place of a folder would hide its files from the pattern.
        found = _glob(path) + [at for at in _glob(path.parent) if not at.suffix and not at.exists()]
        # A hidden name counts only where the pattern spells it out.
        matches = [at for at in found if not any(map(_is_hidden, set(at.parts) - set(path.parts)))]
    else:
        return [given]
    real: dict[str, Path] = {}
    for match in matches:
        for file in _files_below(match, ()):
            # Of several ways to one file, the direct one has the right names for its folders.
            target = os.path.realpath(file)
            real[target] = min(real.get(target, file), file, key=_links_then_name)
    if not real:
        raise InputError(f"cannot read {os.fsdecode(given)}: no file was found there")
    for folder in {folder for target in real for folder in Path(target).parents}:
        _refuse_table_with_log(folder)
    return [str(file) for file in sorted(real.values(), key=_by_numbers)]


def _glob(pattern: Path) -> list[Path]:
    return list(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207 (it may be absolute)


def _is_hidden(name: str) -> bool:
    """Whether to skip a name such as _SUCCESS or _temporary. A key such as _year=2024 is kept."""
    is_copy = name.endswith(("~", "._COPYING_"))  # an editor's backup, or Hadoop's half upload
    return name.startswith(".") or ((name.startswith("_") or is_copy) and "=" not in name)


def _files_below(path: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    try:
        if not stat.S_ISDIR(path.stat().st_mode):
            yield path
        elif (real := path.resolve()) not in above:  # a link may lead back up
            for inner in path.iterdir():
                yield from () if _is_hidden(inner.name) else _files_below(inner, (*above, real))
    except OSError as error:
        cause = "it is a broken link, so a part is lost" if path.is_symlink() else error.strerror
        raise InputError(f"cannot read {path}: {cause}") from error


def _links_then_name(path: Path) -> tuple[int, str]:
    return sum(step.is_symlink() for step in (path, *path.parents)), str(path)


def _by_numbers(path: Path) -> tuple[list[int | str], str]:
    """Puts part.2 before part.10, as Dask does."""
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)], str(path)


def _refuse_table_with_log(folder: Path) -> None:
    for pattern, (kind, reader) in _LOGS.items():
        if glob.glob(pattern, root_dir=folder):  # noqa: PTH207 (Path's raises where it may not look)
            raise InputError(
                f"{folder} is {kind} table, whose files also hold rows that its log has dropped. "
                f"Read it with {reader} and pass the frame, or pass a list of its live files"
            )


def hive_keys(files: list[PathLike]) -> dict[str, list[str | None]]:
    pairs = [
        {unquote(key): unquote(value) for key, value in _KEY.findall(as_path(file).as_posix())}
        for file in files
    ]
    # Older releases of DuckDB write NULL, which beside Hive's own mark is a name.
    null = _NULL_KEY if any(_NULL_KEY in part.values() for part in pairs) else "NULL"
    return {
        key: [None if part[key] == null else part[key] for part in pairs]
        for key in pairs[0]
        if all(key in part for part in pairs)
    }
