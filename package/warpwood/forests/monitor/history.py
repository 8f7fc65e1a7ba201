"""The periods that a monitor has seen: a folder with one file each, or a dictionary.

No file depends on another, and each is replaced whole. So there is no index to repair and no lock
to hold, and jobs that run at once can only fail to see each other's periods.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.monitor.period import Period
from warpwood.io.files import as_path

SUFFIX = ".period"
MAX_FILE_NAME = 240


class History:
    def __init__(self, forest: Forest, folder: object) -> None:
        self._forest = forest
        self.folder = None if folder is None else as_path(folder, "history")
        #: By file name, with what the file system said of the file when it was read.
        self._known: dict[str, tuple[object, Period]] = {}

    def periods(self) -> list[Period]:
        """In order. Other jobs may have written since the last call, so the folder is listed."""
        if self.folder is not None:
            self._known = {path.name: self._read(path) for path in _files_in(self.folder)}
        return in_order(period for _, period in self._known.values())

    def _read(self, path: Path) -> tuple[object, Period]:
        status = path.stat()
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns)
        known = self._known.get(path.name)
        if known is not None and known[0] == stamp:
            return known
        period = Period.load(path, self._forest)
        if _file_name(period.name) != path.name:
            raise InputError(
                f"{path} holds the period {period.name!r}, so it must be called "
                f"{_file_name(period.name)}. Rename it, or move it out of the history"
            )
        return stamp, period

    def keep(self, period: Period) -> None:
        name = _file_name(period.name)
        if self.folder is None:
            self._known[name] = None, period
        else:
            self.folder.mkdir(parents=True, exist_ok=True)
            period.save(self.folder / name, self._forest)


def _files_in(folder: Path) -> list[Path]:
    try:
        names = os.listdir(folder)  # noqa: PTH208 (glob hides a folder that cannot be read)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise InputError(f"cannot use {folder} as a history folder: {error.strerror}") from error
    return [folder / name for name in sorted(names) if name.endswith(SUFFIX) and name[0] != "."]


def _file_name(period: str) -> str:
    name = re.sub(r"^\.", "%2E", quote(period, safe="")) + SUFFIX
    if len(name) > MAX_FILE_NAME:
        raise InputError(f"the period {period[:40]!r}... is too long to name a file")
    return name


def in_order(periods: Iterable[Period]) -> list[Period]:
    """Names that start with the same word, or with none, go by their numbers, as dates do.

    Nothing says whether "friday" comes before "monday", so other names go as they arrived.
    """
    by_arrival = sorted(periods, key=lambda period: (period.arrival, period.name))
    families: dict[object, int] = {}
    keys = {}
    for period in by_arrival:
        word, *rest = natural_key(period.name)
        keys[period.name] = families.setdefault(word, len(families)), rest
    return sorted(by_arrival, key=lambda period: keys[period.name])


def natural_key(name: str) -> list[str | int]:
    """Puts "day 9" before "day 10"."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split("([0-9]+)", name))]
