"""What a monitor has seen: a file for each period, and one for each delivery of its labels.

No file depends on another, and each is replaced whole. So there is no index to repair and no lock
to hold, and jobs that run at once can only fail to see each other's files.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from urllib.parse import quote

import numpy as np

from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.monitor.disorder import Disorder
from warpwood.forests.monitor.names import natural_key, standard_names
from warpwood.forests.monitor.outcomes import SUMS, Outcomes
from warpwood.forests.monitor.period import UNSIGNED, Period, load_for
from warpwood.io.archive import save_archive
from warpwood.io.files import as_path

PERIOD, OUTCOMES = ".period", ".outcomes"
OUTCOMES_VERSION = 1
MAX_NAME = 233  # characters, so that a file's name has under 256


@dataclass(frozen=True)
class Delivery:
    """The labels of some of a period's rows."""

    #: Of the period, and of those rows.
    name: str
    digest: str
    #: Higher for the later of one period's deliveries.
    arrival: int
    #: Whether later periods learn from the period's outcomes, if this is its latest delivery.
    good: bool
    outcomes: Outcomes

    def save(self, path: Path, forest: Forest) -> None:
        metadata = {key: getattr(self, key) for key in ("name", "digest", "arrival", "good")}
        metadata |= {"model": forest.fingerprint, "sums": list(map(str, self.outcomes.sums))}
        cells = self.outcomes.cells.astype(np.min_scalar_type(self.outcomes.cells.max(initial=0)))
        metadata["disorder"] = list(self.outcomes.disorder)
        save_archive(path, "outcomes", OUTCOMES_VERSION, metadata, {"cells": cells})

    @classmethod
    def load(cls, path: Path, forest: Forest) -> "Delivery":
        archive = load_for(forest, path, "outcomes", OUTCOMES_VERSION)
        cells = archive.array("cells", *UNSIGNED, ndim=2).astype(np.int64)
        match {"disorder": list(Disorder())} | archive.metadata:
            case {
                "name": str(name),
                "digest": str(digest),
                "arrival": int(arrival),
                "good": bool(good),
                "sums": list(sums),
                "disorder": [float(), float(), float(), float(), float()] as disorder,
            } if len(sums) == len(SUMS) and len(cells) == 2 and (cells >= 0).all():
                with suppress(ValueError, TypeError, ZeroDivisionError):
                    exact = np.array(list(map(Fraction, sums)))
                    outcomes = Outcomes(exact, cells, Disorder(*disorder))
                    if outcomes.n_rows > 0:
                        return cls(name, digest, arrival, good, outcomes)
        raise InputError(f"{archive.name} is damaged: its description is incomplete")


class History:
    def __init__(self, forest: Forest, folder: object, date_format: str | None) -> None:
        self._forest, self._date_format = forest, date_format
        self.folder = None if folder is None else as_path(folder, "history")
        #: By file name, with what the file system said of the file when it was read.
        self._files: dict[str, tuple[object, Period | Delivery]] = {}
        self._listed: object = None  # what it said of the folder
        self._held: list[Period | Delivery] | None = None
        self._refresh()

    def _refresh(self) -> None:
        """Other jobs may have written since the last call."""
        if self.folder is not None and self._held is None:
            self._listed = _stamp(self.folder)
            self._files = {path.name: self._read(path) for path in _files_in(self.folder)}
        self._periods: dict[str, Period] = {}
        self._deliveries: dict[str, dict[str, Delivery]] = {}
        for _, item in self._files.values():
            self._index(item)
        #: Earlier releases kept a date's name as it was spelled.
        self._standard = standard_names(list(self._periods), self._date_format)
        self._spelled = {standard: name for name, standard in self._standard.items()}

    def _index(self, item: Period | Delivery) -> None:
        if isinstance(item, Period):
            self._periods[item.name] = item
        else:
            self._deliveries.setdefault(item.name, {})[item.digest] = item

    def _read(self, path: Path) -> tuple[object, Period | Delivery]:
        stamp, known = _stamp(path), self._files.get(path.name)
        if known is not None and known[0] == stamp:
            return known
        item = (Period if path.suffix == PERIOD else Delivery).load(path, self._forest)
        if _file_name(item) != path.name:
            raise InputError(
                f"{path} holds the period {item.name!r}, so it must be called "
                f"{_file_name(item)}. Rename it, or move it out of the history"
            )
        return stamp, item

    def __len__(self) -> int:
        return len(self._periods)

    def get(self, name: str) -> Period | None:
        """The folder is listed only if another job changed it, so learning takes linear time."""
        if self.folder is not None and _stamp(self.folder) != self._listed:
            self._refresh()
        return self._periods.get(name) or self._periods.get(self._spelled.get(name, ""))

    def periods(self, *added: Period) -> list[Period]:
        """Names that start with the same word, or with none, go by their numbers, as dates do.

        Nothing says whether "friday" comes before "monday", so other names go as they arrived.
        """
        self._refresh()
        periods = (self._periods | {period.name: period for period in added}).values()
        by_arrival = sorted(periods, key=lambda period: (period.arrival, period.name))
        families: dict[object, int] = {}
        keys = {}
        for period in by_arrival:
            word, *rest = natural_key(self.standard_name(period))
            keys[period.name] = families.setdefault(word, len(families)), rest
        return sorted(by_arrival, key=lambda period: keys[period.name])

    def standard_name(self, period: Period) -> str:
        return self._standard.get(period.name, period.name)

    def deliveries(self, period: Period, *added: Delivery) -> list[Delivery]:
        """In the order of their arrival."""
        found = self._deliveries.get(period.name, {}) | {each.digest: each for each in added}
        return sorted(found.values(), key=lambda each: (each.arrival, each.digest))

    def counted_deliveries(self, period: Period, *added: Delivery) -> list[Delivery]:
        """Deliveries add up while the period has rows for them.

        Then one must repeat the others. It replaces them, unless they are good and twice its size.
        Those with too many rows for the period also give way to the labels that came with it.
        """
        chosen: list[Delivery] = []
        for each in self.deliveries(period, *added):
            n_before, n_rows = sum(d.outcomes.n_rows for d in chosen), each.outcomes.n_rows
            if n_before + n_rows <= period.n_rows:
                chosen.append(each)
            elif (
                2 * n_rows >= n_before
                or not chosen[-1].good
                or (n_before > period.n_rows and each.digest == period.digest)
            ):
                chosen = [each]
        return chosen

    def keep(self, item: Period | Delivery) -> None:
        name = _file_name(item)
        if self._held is not None:
            self._held.append(item)
        elif self.folder is not None:
            self.folder.mkdir(parents=True, exist_ok=True)
            item.save(self.folder / name, self._forest)
            self._listed = _stamp(self.folder)
        self._files[name] = None, item
        self._index(item)

    @contextmanager
    def holding_back(self) -> Iterator[None]:
        """Write nothing until the block ends, and nothing at all if it raises."""
        held = self._held = []
        try:
            yield
        finally:
            self._held = None
        for item in held:
            self.keep(item)


def _stamp(path: Path) -> object:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return ()


def _files_in(folder: Path) -> list[Path]:
    try:
        names = os.listdir(folder)  # noqa: PTH208 (glob hides a folder that cannot be read)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise InputError(f"cannot use {folder} as a history folder: {error.strerror}") from error
    return [
        folder / name
        for name in sorted(names)
        if name.endswith((PERIOD, OUTCOMES)) and name[0] != "."
    ]


def _file_name(item: Period | Delivery) -> str:
    name = re.sub(r"^\.", "%2E", quote(item.name, safe=""))
    ending = PERIOD if isinstance(item, Period) else f".{item.digest[:8]}{OUTCOMES}"
    if len(name) > MAX_NAME:
        raise InputError(f"the period {item.name[:40]!r}... is too long to name a file")
    return name + ending
