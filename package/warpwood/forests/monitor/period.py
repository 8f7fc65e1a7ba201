"""One period as the history keeps it, and the file that holds it."""

import hashlib
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.branches.ancestry import ancestry_of
from warpwood.forests.drift.shift import mean_raw
from warpwood.forests.drift.unseen import NAMES_KEPT, UnseenTally
from warpwood.forests.forest import Forest
from warpwood.forests.monitor.dependence import dependence_of
from warpwood.forests.monitor.profile import Column, Profile
from warpwood.forests.monitor.watched import watch_of
from warpwood.forests.nodes import offsets_of
from warpwood.io.archive import Archive, load_archive, save_archive
from warpwood.io.files import PathLike

ARCHIVE_KIND = "period"
ARCHIVE_VERSION = 2

UNSIGNED = (np.uint8, np.uint16, np.uint32, np.uint64)


@dataclass(frozen=True)
class Period:
    name: str
    #: How many periods the history held when this name first entered it.
    arrival: int
    #: Whether later periods learn from it.
    good: bool
    n_rows: int
    #: The mean raw prediction, per output.
    mean: HostArray
    columns: list[Column]
    #: For each of the columns: see `dependence_of`.
    dependence: HostArray
    unseen: UnseenTally
    #: The visits to the leaves, which are most of a period's size: deflated, a byte at a time.
    packed_leaves: bytes
    #: As in `Profile`. Format 1 has none of these, and its columns are always the features.
    names: UnseenTally
    predicted: HostArray | None
    scores: Column | None

    @classmethod
    def of(cls, forest: Forest, profile: Profile, name: str, arrival: int) -> "Period":
        leaves = profile.visits[leaves_of(forest)].astype(_width(profile.n_rows))
        planes = leaves.view(np.uint8).reshape(len(leaves), -1).T.tobytes()
        mean = mean_raw(forest, profile.visits)
        dependence = dependence_of(forest, profile)
        described = (profile.n_rows, mean, profile.columns, dependence, profile.unseen)
        packer = zlib.compressobj(strategy=zlib.Z_RLE)  # counts have runs of zeros, but no phrases
        packed, scored = (
            packer.compress(planes) + packer.flush(),
            (profile.predicted, profile.scores),
        )
        return cls(name, arrival, True, *described, packed, profile.names, *scored)

    @property
    def digest(self) -> str:
        """Equal for the same rows in any order."""
        digest = hashlib.sha256(self.packed_leaves)
        for column in self.columns:
            digest.update(
                column.values.astype("<f4").tobytes() + column.counts.astype("<i8").tobytes()
            )
        return digest.hexdigest()[:16]

    def leaf_visits(self, n_leaves: int) -> HostArray:
        width = _width(self.n_rows)
        size = n_leaves * width.itemsize
        try:
            planes = zlib.decompressobj().decompress(self.packed_leaves, size)
            by_leaf = np.stack(list(np.frombuffer(planes, np.uint8).reshape(-1, n_leaves)), axis=1)
            return np.asarray(by_leaf.view(width).reshape(n_leaves))
        except (zlib.error, ValueError) as error:
            raise InputError(f"the counts of period {self.name} are damaged: {error}") from error

    def save(self, path: PathLike, forest: Forest) -> None:
        metadata = {
            "model": forest.fingerprint,
            **{key: getattr(self, key) for key in ("name", "arrival", "good", "n_rows")},
            "mean": self.mean.tolist(),
            "unseen": self.unseen.to_json(),
        }
        columns, version = self.columns, 1
        if self.predicted is not None and self.scores is not None:
            metadata |= {
                "names": self.names.to_json(NAMES_KEPT),
                "predicted": self.predicted.tolist(),
            }
            columns, version = [*columns, self.scores], ARCHIVE_VERSION
        values, counts, exact, n_present = zip(*columns, strict=True)
        stored: dict[str, HostArray] = {
            "leaves": np.frombuffer(self.packed_leaves, np.uint8),
            "columns": np.array([list(map(len, values)), exact, n_present], dtype=np.int64),
            "values": np.concatenate(values),
            "counts": np.concatenate(counts).astype(_width(self.n_rows)),
            "dependence": self.dependence,
        }
        save_archive(path, ARCHIVE_KIND, version, metadata, stored)

    @classmethod
    def load(cls, path: PathLike, forest: Forest) -> "Period":
        archive, watch = load_for(forest, path, ARCHIVE_KIND, ARCHIVE_VERSION), watch_of(forest)
        scored = archive.version > 1
        watched = watch.columns if scored else watch.features
        lacking: dict[str, Any] = {} if scored else {"names": [], "predicted": []}
        match archive.metadata | lacking:
            case {
                "name": str(name),
                "arrival": int(arrival),
                "good": bool(good),
                "n_rows": int(n_rows),
                "mean": list(mean),
                "unseen": unseen,
                "names": names,
                "predicted": list(predicted),
            } if 0 < n_rows < 2**63 and list(map(type, mean)) == [float] * forest.n_outputs:
                columns = _read_columns(archive, len(watched) + scored, n_rows)
                limits = (forest, n_rows, archive.name, watched[-1].key + 1)
                tally = UnseenTally.from_json(unseen, *limits)
                hashed = UnseenTally.from_json(names, *limits)
                leaves = archive.array("leaves", np.uint8).tobytes()
                dependence = archive.array("dependence", np.float32)
                if len(dependence) == len(watched) and set(map(type, predicted)) <= {float}:
                    scores = (np.array(predicted), columns.pop()) if scored else (None, None)
                    described = (n_rows, np.array(mean), columns, dependence, tally)
                    return cls(name, arrival, good, *described, leaves, hashed, *scores)
        raise InputError(f"{archive.name} is damaged: its description is incomplete")


def load_for(forest: Forest, path: PathLike, kind: str, version: int) -> Archive:
    archive = load_archive(path, kind, version)
    if (model := str(archive.metadata.get("model"))) != forest.fingerprint:
        raise InputError(
            f"{archive.name} belongs to the history of another model, whose fingerprint "
            f"is {model[:8]!r}; this one's is {forest.fingerprint[:8]!r}. "
            "Give each model a history folder of its own"
        )
    return archive


def pooled_visits(forest: Forest, periods: list[Period]) -> HostArray:
    """The branch counts of all the rows of `periods`."""
    leaves = leaves_of(forest)
    at_leaves, total = np.zeros(forest.n_nodes, np.int64), np.zeros(len(leaves), np.uint64)
    for period in periods:
        total += period.leaf_visits(len(leaves))
    at_leaves[leaves] = total
    return ancestry_of(forest).sum_upwards(at_leaves)


def leaves_of(forest: Forest) -> HostArray:
    return forest._cached(leaves_of, lambda: np.flatnonzero(forest.nodes.is_leaf))


def _width(n_rows: int) -> np.dtype[Any]:
    return np.min_scalar_type(n_rows).newbyteorder("<")


def _read_columns(archive: Archive, n_columns: int, n_rows: int) -> list[Column]:
    table, values = archive.array("columns", np.int64, ndim=2), archive.array("values", np.float32)
    counts = archive.array("counts", *UNSIGNED).astype(np.int64)
    if not (
        table.shape == (3, n_columns)
        and table[0].sum() == len(values) == len(counts)
        and ((table >= 0) & (table <= n_rows)).all()
        and np.array_equal(table[0] > 0, table[2] > 0)
        and (counts > 0).all()
        and not np.isnan(values).any()
    ):
        raise InputError(f"{archive.name} is damaged: its columns do not fit its rows")
    ends = offsets_of(table[0]).tolist()
    return [
        Column(values[start:stop], counts[start:stop], bool(exact), n_present)
        for start, stop, exact, n_present in zip(ends, ends[1:], *table[1:].tolist(), strict=False)
    ]
