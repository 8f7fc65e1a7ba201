"""A forest repacked for the compiled engines, so that a step down a tree has no branch.

Each row is first turned into unsigned *keys*, one per *slot*. A slot is a feature together with
one way of reading it, and takes in every rule about missing values:

- A value slot's key orders as the float does. A missing value gets the lowest key if the slot's
  splits send it left, and the highest if they send it right.
- A category slot's key is 0 if missing, 1 if no split lists the category, and else 2 plus the
  category's position in the slot's vocabulary.

Siblings are neighbours and a leaf is its own child, so a step is
`node = child[node] + (key > limit[node])`. At a set split, bit `limit[node] + key` of `sets`
takes the comparison's place.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.nodes import Kind, below, offsets_of
from warpwood.forests.rows.columns import columns_of, used_features

MISSING_CATEGORY, UNLISTED_CATEGORY, FIRST_CATEGORY = range(3)
MAX_SET_BITS = 2**32
MAX_SLOTS = 2**24  # so that a key's offset within a tile fits 32 bits

Readings: TypeAlias = tuple[HostArray, HostArray, HostArray, HostArray, HostArray, float, float]


class Rule(IntEnum):
    """How a slot reads its feature. From EXACT on, these are `Rounding`'s, in its order."""

    VALUE = 0
    NONZERO_VALUE = 1  # zero is missing too
    EXACT = 2
    TRUNCATE = 3
    FLOOR = 4
    FLOOR_FLOAT32 = 5
    FLOAT32 = 6


@dataclass(frozen=True)
class Slots:
    """One entry per slot. Value slots come first, in the order of their features."""

    feature: HostArray  # int32
    rule: HostArray  # uint8
    missing_left: HostArray
    n_values: int
    vocabulary: HostArray  # float64, rising within a slot
    vocabulary_offsets: HostArray

    def __len__(self) -> int:
        return len(self.feature)


@dataclass(frozen=True)
class PackedForest:
    """Nodes lie tree by tree and level by level, with pruned ones left out."""

    forest_nodes: HostArray  # int32: each node's place in `Forest.nodes`
    child: HostArray  # uint32: the left one
    slot: HostArray  # uint32
    threshold: HostArray  # float64
    set_nodes: HostArray
    first_bit: HostArray  # of each of `set_nodes`
    sets: HostArray | None  # uint8; 1 is right. Bits 0 and 1 are 0 and 1, for comparisons
    tree_start: HostArray  # int32 (n_trees + 1,)
    tree_depth: HostArray  # int32
    slots: Slots

    def limits(self, dtype: np.dtype[Any]) -> HostArray:
        """Each node's limit, in the keys of rows that have this float dtype."""
        with np.errstate(over="ignore", under="ignore"):
            nearest = self.threshold.astype(dtype)
        last_left = np.where(nearest > self.threshold, below(nearest), nearest)
        last_left[last_left == 0] = 0.0  # -0.0 has a lower key than 0.0, and both must go left
        bits = last_left.view(key_dtype(dtype))
        sign = bits.dtype.type(1 << (8 * bits.itemsize - 1))
        limits = np.where(bits & sign, ~bits, bits | sign)
        limits[self.child == np.arange(len(limits))] = np.iinfo(bits.dtype).max
        limits[self.set_nodes] = self.first_bit
        return limits

    def groups(self, max_nodes: int) -> HostArray:
        """Where runs of trees start: few, even, and each within `max_nodes` or a single tree."""
        sizes = np.diff(self.tree_start)
        n_groups = len(self._filled_groups(max_nodes)) - 1
        even = -(-int(self.tree_start[-1]) // n_groups) + int(sizes.max()) - 1
        return self._filled_groups(min(max_nodes, even))

    def _filled_groups(self, max_nodes: int) -> HostArray:
        tree_start = self.tree_start.astype(np.int64)
        reach = (np.searchsorted(tree_start, tree_start + max_nodes, side="right") - 1).tolist()
        starts = [0]
        while starts[-1] < len(self.tree_depth):
            starts.append(max(reach[starts[-1]], starts[-1] + 1))
        return np.array(starts, dtype=np.int32)


def key_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(f"u{dtype.itemsize}")


def packed_forest(forest: Forest) -> PackedForest:
    return forest._cached(PackedForest, lambda: _pack(forest))


def packed_values(forest: Forest) -> HostArray:
    """`nodes.value`, in the order of the packed nodes."""
    origin = packed_forest(forest).forest_nodes
    return forest._cached(packed_values, lambda: forest.nodes.value[origin])


def slot_readings(forest: Forest, n_columns: int) -> Readings:
    """How `encode_rows` fills each slot from a batch of this width, and what counts as missing."""
    slots = packed_forest(forest).slots
    return (
        columns_of(forest, slots.feature, n_columns),
        *(slots.rule, slots.missing_left, slots.vocabulary_offsets, slots.vocabulary),
        *(forest.inputs.missing_range or (np.inf, -np.inf)),
    )


def _pack(forest: Forest) -> PackedForest:
    nodes, roots = forest.nodes, forest.tree_offsets[:-1]
    splits = np.flatnonzero(nodes.is_split)
    splits = splits[np.lexsort((forest.depth[splits], forest._node_tree[splits]))]
    tree = forest._node_tree[splits]
    tree_start = offsets_of(1 + 2 * np.bincount(tree, minlength=forest.n_trees))
    left = 2 * np.arange(len(splits)) + tree + 1  # past all earlier pairs, and the roots

    origin = np.empty(tree_start[-1], dtype=np.int32)
    origin[tree_start[:-1]] = roots
    origin[left] = roots[tree] + nodes.left[splits]
    origin[left + 1] = roots[tree] + nodes.right[splits]
    place = np.empty(forest.n_nodes, dtype=np.int32)
    place[origin] = np.arange(len(origin))
    child = np.arange(len(origin), dtype=np.uint32)
    child[place[splits]] = left

    feature, rule, missing_left, node_slot = _assign_slots(forest)
    sets = np.flatnonzero(nodes.kind == Kind.SET)
    member_slot = np.repeat(node_slot[sets], nodes.set_size[sets])
    vocabulary, offsets, member_key = _vocabularies(nodes.members, member_slot, len(feature))
    bits, first_bit = _set_bits(forest, sets, np.diff(offsets)[node_slot[sets]], member_key)
    n_values = int(np.count_nonzero(rule < Rule.EXACT))
    return PackedForest(
        forest_nodes=origin,
        child=child,
        slot=node_slot[origin],
        threshold=nodes.threshold[origin],
        set_nodes=place[sets],
        first_bit=first_bit,
        sets=bits if len(sets) else None,
        tree_start=tree_start.astype(np.int32),
        tree_depth=np.maximum.reduceat(forest.depth, roots),
        slots=Slots(feature, rule, missing_left, n_values, vocabulary, offsets),
    )


def _assign_slots(forest: Forest) -> tuple[HostArray, HostArray, HostArray, HostArray]:
    """Each slot's feature, rule and missing side, and each node's slot."""
    nodes = forest.nodes
    splits = np.flatnonzero(nodes.is_split)
    is_set = nodes.kind[splits] == Kind.SET
    rule = np.where(is_set, Rule.EXACT + nodes.rounding[splits], nodes.zero_missing[splits])
    traits = (is_set, nodes.feature[splits], rule, nodes.missing_left[splits] & ~is_set)
    shape = (2, forest.n_features, len(Rule), 2)
    codes = np.ravel_multi_index(traits, shape)
    distinct = np.unique(codes)
    if is_set.all():  # leaves read slot 0, which must be a value slot
        spare = np.ravel_multi_index((0, used_features(forest)[0], Rule.VALUE, 0), shape)
        distinct = np.insert(distinct, 0, spare)
    if len(distinct) > MAX_SLOTS:
        raise InputError(
            f"the trees read their features in {len(distinct):,} ways, but the compiled engines "
            f"take at most {MAX_SLOTS:,}; pass engine='numpy'"
        )
    node_slot = np.zeros(forest.n_nodes, dtype=np.uint32)
    node_slot[splits] = np.searchsorted(distinct, codes)
    _, feature, rules, missing_left = np.unravel_index(distinct, shape)
    return feature.astype(np.int32), rules.astype(np.uint8), missing_left.astype(bool), node_slot


def _vocabularies(
    members: HostArray, member_slot: HostArray, n_slots: int
) -> tuple[HostArray, HostArray, HostArray]:
    """All slots' vocabularies, where each starts, and each member's key."""
    order = np.argsort(member_slot, kind="stable")
    slots, starts = np.unique(member_slot[order], return_index=True)
    sizes = np.zeros(n_slots, dtype=np.int64)
    member_key = np.empty(len(members), dtype=np.int64)
    vocabularies = [np.empty(0)]
    for slot, own in zip(slots, np.split(order, starts)[1:], strict=True):
        listed = np.unique(members[own])
        # With the gaps filled, a small whole category is its own position and needs no search.
        filled = np.arange(np.clip(listed[-1], 0, max(256, 2 * len(listed))))
        vocabularies.append(np.union1d(listed, filled))
        sizes[slot] = len(vocabularies[-1])
        member_key[own] = FIRST_CATEGORY + np.searchsorted(vocabularies[-1], members[own])
    return np.concatenate(vocabularies), offsets_of(sizes), member_key


def _set_bits(
    forest: Forest, sets: HostArray, vocabulary_size: HostArray, member_key: HostArray
) -> tuple[HostArray, HostArray]:
    """For each set split, one bit per key of its slot; and where those bits start."""
    nodes = forest.nodes
    n_bytes = (FIRST_CATEGORY + vocabulary_size + 7) // 8
    offsets = 1 + offsets_of(n_bytes)
    if 8 * offsets[-1] > MAX_SET_BITS:
        raise InputError(
            f"the categorical splits times their features' categories come to {8 * offsets[-1]:,}, "
            f"but the compiled engines take at most {MAX_SET_BITS:,}; pass engine='numpy'"
        )
    first_bit, others_right = 8 * offsets[:-1], nodes.members_left[sets]
    bits = np.insert(np.repeat(others_right * np.uint8(0xFF), n_bytes), 0, 0b10)
    missing_unlike_others = nodes.missing_left[sets] == others_right
    flipped = np.concatenate(
        [
            first_bit[missing_unlike_others] + MISSING_CATEGORY,
            np.repeat(first_bit, nodes.set_size[sets]) + member_key,
        ]
    )
    np.bitwise_xor.at(bits, flipped // 8, (1 << flipped % 8).astype(np.uint8))
    return bits, first_bit
