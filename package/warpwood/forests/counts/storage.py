"""Counts in files, our own and TL2cgen's, and the checks that any counts must pass."""

import json
from typing import TypeAlias

import numpy as np

from warpwood import arrays
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.branches.ancestry import ancestry_of, locate
from warpwood.forests.drift.unseen import UnseenTally
from warpwood.forests.forest import Forest
from warpwood.io.archive import archive_kind, load_archive, save_archive
from warpwood.io.files import PathLike, open_source, write_whole

ARCHIVE_KIND = "counts"
ARCHIVE_VERSION = 2

# Room for any count with any indentation. A larger file is refused before it is parsed.
_TL2CGEN_BYTES_PER_NODE = 64
_TL2CGEN_SPARE_BYTES = 2**20

Saved: TypeAlias = tuple[Forest, HostArray, str, UnseenTally]


def check_same_model(forest: Forest, other: Forest, consequence: str) -> None:
    if forest is not other and forest.fingerprint != other.fingerprint:
        raise InputError(
            f"{consequence}, because the models differ: {forest!r} has fingerprint "
            f"{forest.fingerprint[:8]}, and {other!r} has {other.fingerprint[:8]}"
        )


def check_visits(forest: Forest, visits: HostArray) -> None:
    """Refuse numbers that no rows could have produced."""
    arrays.check_length(visits, "visits", forest.n_nodes, "node")
    ancestry = ancestry_of(forest)
    expected = np.where(forest.depth < 0, 0, visits)
    expected[ancestry.splits] = visits[ancestry.left] + visits[ancestry.right]
    rules = {
        "a count cannot be negative": visits < 0,
        "the leaves below it have another total": visits != expected,
        f"tree 0 has {visits[0]:,} rows": (forest.depth == 0) & (visits != visits[0]),
    }
    for rule, wrong in rules.items():
        if wrong.any():
            tree, node = locate(forest, int(wrong.argmax()))
            found = visits[wrong.argmax()]
            raise InputError(f"tree {tree}, node {node} has {found:,} visits, but {rule}")


def save(
    path: PathLike, forest: Forest, visits: HostArray, engine: str, unseen: UnseenTally
) -> None:
    description, columns = forest._to_parts()
    metadata = {"forest": description, "engine": engine, "unseen": unseen.to_json()}
    version = forest._format_version  # nothing else differs between formats 1 and 2
    save_archive(path, ARCHIVE_KIND, version, metadata, columns | {"visits": visits})


def write_tl2cgen(path: PathLike, forest: Forest, visits: HostArray) -> None:
    """A JSON list that holds one list of counts per tree."""
    with write_whole(path) as file:
        for t in range(forest.n_trees):
            counts = json.dumps(visits[forest._span(t)].tolist(), separators=(",", ":"))
            file.write(f"{',' if t else '['}{counts}".encode())
        file.write(b"]")


def read(path: PathLike, forest: Forest | None) -> Saved:
    """The forest, the visits, the engine and the unseen categories, from either kind of file."""
    if archive_kind(path) is not None:
        return _read_archive(path, forest)
    with open_source(path) as source:
        if forest is None:
            raise InputError(
                f"{source.name} is not a file of saved counts. If it is a TL2cgen annotation "
                "file, which carries no model, pass the model as forest="
            )
        limit = _TL2CGEN_SPARE_BYTES + _TL2CGEN_BYTES_PER_NODE * forest.n_nodes
        text = source.start(limit + 1)
    try:
        if len(text) > limit:
            raise InputError(f"it is far too large for {forest.n_nodes:,} nodes")
        visits = _parse_tl2cgen(text, forest)
        check_visits(forest, visits)
    except InputError as error:
        raise InputError(
            f"{source.name} is neither saved counts nor a TL2cgen annotation of this model: {error}"
        ) from error
    return forest, visits, "tl2cgen", UnseenTally()


def _read_archive(path: PathLike, given: Forest | None) -> Saved:
    archive = load_archive(path, ARCHIVE_KIND, ARCHIVE_VERSION)
    visits = archive.array("visits", np.int64)
    try:
        description, engine = archive.metadata.get("forest"), archive.metadata.get("engine")
        if not (isinstance(description, dict) and isinstance(engine, str) and engine.isprintable()):
            raise InputError("it lacks its forest or its engine")
        forest = Forest._from_parts(description, archive.arrays)
        check_visits(forest, visits)
    except InputError as error:
        raise InputError(f"{archive.name} is damaged: {error}") from error
    if given is not None:
        check_same_model(forest, given, f"the counts in {archive.name} cannot be used")
    entries = archive.metadata.get("unseen", [])  # the first release saved none
    unseen = UnseenTally.from_json(entries, forest, int(visits[0]), archive.name)
    return given or forest, visits, engine, unseen


def _parse_tl2cgen(text: bytes, forest: Forest) -> HostArray:
    try:
        trees = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not readable JSON ({error!s:.100})") from error
    if not (isinstance(trees, list) and all(isinstance(tree, list) for tree in trees)):
        raise InputError("it must be a list that holds one list of counts per tree")
    if len(trees) != forest.n_trees:
        raise InputError(f"it has {len(trees):,} trees, but the model has {forest.n_trees:,}")
    for t, (counts, size) in enumerate(zip(trees, np.diff(forest.tree_offsets), strict=True)):
        if len(counts) != size:
            raise InputError(
                f"its tree {t} has {len(counts):,} nodes, but the model's has {size:,}"
            )
        if not all(type(count) is int and 0 <= count < 2**63 for count in counts):
            raise InputError(f"the counts of its tree {t} must be integers from 0 to 2^63 - 1")
    return np.concatenate([np.array(counts, dtype=np.int64) for counts in trees])
