"""Steps that several loaders take in filling the columns of `Nodes`."""

from collections.abc import Sequence

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.nodes import Kind, below, offsets_of, through_float32

Columns = dict[str, HostArray]


def kinds(is_leaf: HostArray, is_set: HostArray | bool = False) -> HostArray:
    return np.where(is_leaf, Kind.LEAF, np.where(is_set, Kind.SET, Kind.THRESHOLD)).astype(np.uint8)


def with_comparisons(
    columns: Columns, stated: HostArray, strict: HostArray | bool, *, float32: bool
) -> Columns:
    """Add "left iff x < stated" where `strict`, else "x <= stated"; of float32(x) if `float32`."""
    with np.errstate(invalid="ignore"):  # a signalling NaN, which Forest refuses
        stated = stated.astype(np.float64)
        limit = np.where(strict, below(stated), stated)
        threshold = through_float32(limit) if float32 else limit
    # No threshold says "x < -inf", but an empty set does.
    never = (columns["kind"] == Kind.THRESHOLD) & strict & (stated == -np.inf)
    return columns | {
        "kind": np.where(never, np.uint8(Kind.SET), columns["kind"]),
        "members_left": never | columns.get("members_left", False),
        "threshold": threshold,
        "stated_threshold": stated,
        "strict": np.broadcast_to(strict, stated.shape),
    }


def sets(n_nodes: int, owner: HostArray, members: HostArray) -> Columns:
    """The set columns, from (node, category) pairs in any order, repeats allowed."""
    order = np.lexsort((members, owner))
    owner, members = owner[order], members[order]
    first = np.ones(len(owner), dtype=bool)
    first[1:] = (owner[1:] != owner[:-1]) | (members[1:] != members[:-1])
    return {"set_size": np.bincount(owner[first], minlength=n_nodes), "members": members[first]}


def bits_of(words: HostArray) -> HostArray:
    """32 booleans for each word along the last axis, lowest bit first."""
    as_bytes = np.ascontiguousarray(words, dtype="<u4").view(np.uint8)
    return np.unpackbits(as_bytes, axis=-1, bitorder="little").view(bool)


def runs(starts: HostArray, sizes: HostArray) -> HostArray:
    """The ranges start..start+size-1, joined."""
    offsets = offsets_of(sizes)
    return np.asarray(np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes))


def check_lengths(
    name: str, found: Sequence[int] | HostArray, expected: Sequence[int] | HostArray
) -> None:
    """Refuse the first tree whose array `name` is not as long as the tree says."""
    if (wrong := np.not_equal(found, expected)).any():
        t = int(wrong.argmax())
        raise InputError(f"tree {t}: {name} has {found[t]:,} entries, but needs {expected[t]:,}")


def refuse_trees(wrong: HostArray, tree: HostArray, fault: str) -> None:
    """Name the tree of the first wrong entry; `tree` gives each entry's tree."""
    if wrong.any():
        raise InputError(f"tree {tree[wrong.argmax()]}: {fault}")


def owners(sizes: Sequence[int] | HostArray) -> HostArray:
    """For each entry of these consecutive runs, the run that it is in."""
    return np.repeat(np.arange(len(sizes)), sizes)
