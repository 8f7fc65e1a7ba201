"""warpwood's own graph file: the CSR arrays and the labels in an archive, with no pickle."""

import datetime
import uuid
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.building import compressed
from warpwood.graphs.building.unused import Unused
from warpwood.graphs.csr import Csr
from warpwood.graphs.labels import Labels
from warpwood.io.archive import Archive, load_archive, save_archive
from warpwood.io.files import PathLike
from warpwood.support.memory import within_memory

KIND = "graph"
VERSION = 1
MAX_LABEL_NESTING = 32

# Labels that JSON lacks are stored as {tag: text}. A datetime is also a date, so it comes first.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "complex": (complex, repr, complex),
    "decimal": (Decimal, str, Decimal),
    "uuid": (uuid.UUID, str, uuid.UUID),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
}


def save_graph(
    path: PathLike, edges: Csr, labels: HostArray, unused: Unused, *, directed: bool
) -> None:
    metadata: dict[str, Any] = {"directed": directed}
    if edges.lengths_lost or edges.lengths is not None:
        metadata["summed_repeats"] = True
    if unused.names:
        metadata["unused"] = unused._asdict()
    parts = {name: getattr(edges, name) for name in ("indptr", "indices", "weights", "lengths")}
    arrays = {name: array for name, array in parts.items() if array is not None}
    if labels.dtype == object:
        metadata["labels"] = [x if type(x) is str else _stored(x) for x in labels.tolist()]
    elif not np.array_equal(labels, np.arange(len(labels))):
        arrays["labels"] = labels
    save_archive(path, KIND, VERSION, metadata, arrays)


def load_graph(path: PathLike, repeats: str | None) -> tuple[Adjacency, Labels, Unused]:
    """Read the arrays, and check them as a caller's would be. `repeats` picks sums or lengths."""
    archive = load_archive(path, KIND, VERSION)
    indptr = archive.array("indptr", np.int32, np.int64)
    indices = archive.array("indices", np.int32)
    weights, lengths = (
        archive.array(name, np.float64) if name in archive.arrays else None
        for name in ("weights", "lengths")
    )
    with within_memory(archive.name):
        labels, directed = _labels(archive), archive.metadata.get("directed")
        try:
            edges = compressed.from_arrays(indptr, indices, weights)
            if lengths is not None and weights is not None:
                edges = edges.with_lengths(compressed.from_arrays(indptr, indices, lengths).weights)
            elif archive.metadata.get("summed_repeats") is True:
                edges = replace(edges, lengths_lost=True)
            adjacency, names = compressed.with_labels(edges, directed, labels)
            unused = _unused(archive)
        except InputError as error:
            raise InputError(f"{archive.name} is damaged: {error}") from error
    if repeats == "count" or (repeats == "max" and (edges.lengths_lost or lengths is not None)):
        raise InputError(
            f"{archive.name} is a saved graph, whose repeated edges have already merged; "
            f"repeats={repeats!r} needs the rows that it was built from"
        )
    if repeats == "sum":
        sums = Csr(edges.indptr, edges.indices, edges.weights)
        adjacency = Adjacency(sums, symmetric=adjacency.symmetric)
    return adjacency.by_length() if repeats == "min" else adjacency, names, unused


def _unused(archive: Archive) -> Unused:
    stored = archive.metadata.get("unused", {})
    try:
        return Unused(**{field: tuple(map(str, names)) for field, names in stored.items()})
    except (AttributeError, TypeError) as error:
        raise InputError("its list of unused columns is not one") from error


def _labels(archive: Archive) -> Any | None:
    if "labels" in archive.arrays:
        return archive.array("labels", np.int64, np.uint64)
    stored = archive.metadata.get("labels")
    if stored is None:
        return None
    try:
        if not isinstance(stored, list):
            raise TypeError("they are not a list")
        return [item if type(item) is str else _decoded(item) for item in stored]
    except (TypeError, ValueError, ArithmeticError) as error:
        raise InputError(f"{archive.name} has damaged labels: {error!s:.200}") from error


def _stored(label: object) -> Any:
    """A label as JSON, provided that what comes back would find the same node."""
    try:
        encoded = _encoded(label)
        restored = _decoded(encoded)
        if restored == label and hash(restored) == hash(label):
            return encoded
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"a label of type {type(label).__name__} cannot be saved without pickle. Labels may be "
        "strings, numbers, bytes, dates, times, UUIDs, and tuples and frozensets of those, up to "
        f"{MAX_LABEL_NESTING} deep; relabel the nodes"
    )


def _encoded(label: Any, depth: int = 0) -> Any:
    if depth > MAX_LABEL_NESTING:
        raise ValueError("nested too deeply")
    if isinstance(label, np.generic):
        label = label.item()
    for plain in (bool, int, float, str):
        if isinstance(label, plain):
            return plain(label)
    if isinstance(label, tuple):
        return [_encoded(item, depth + 1) for item in label]
    if isinstance(label, frozenset):
        return {"frozenset": sorted((_encoded(item, depth + 1) for item in label), key=repr)}
    for tag, (kind, to_text, _) in _AS_TEXT.items():
        if isinstance(label, kind):
            return {tag: to_text(label)}
    if label is not None:
        raise TypeError("not a kind that is stored")
    return None


def _decoded(stored: Any, depth: int = 0) -> Any:
    if depth > MAX_LABEL_NESTING:
        raise ValueError(f"one is nested more than {MAX_LABEL_NESTING} deep")
    if isinstance(stored, list):
        return tuple(_decoded(item, depth + 1) for item in stored)
    if not isinstance(stored, dict):
        return stored
    ((tag, content),) = stored.items()
    if tag == "frozenset" and isinstance(content, list):
        return frozenset(_decoded(item, depth + 1) for item in content)
    if tag in _AS_TEXT and isinstance(content, str):
        return _AS_TEXT[tag][2](content)
    raise ValueError(f"one is of the unknown kind {tag!r}")
