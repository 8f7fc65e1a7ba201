"""Counting nodes without CuPy's bincount."""

from collections import Counter

import numpy as np
import pytest

from warpwood.graphs.primitives.occurrences import occurrences


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_counts_match_a_counter_in_both_memories(cp, monkeypatch, dtype):
    monkeypatch.delattr(cp, "bincount")
    numbers = np.random.default_rng(0).integers(1, 40, 700).astype(dtype)
    for some in (numbers, numbers[:0]):
        counter = Counter(some.tolist())
        for counts in (occurrences(some, 50), occurrences(cp.asarray(some), 50)):
            assert counts.dtype == np.int64
            assert counts.tolist() == [counter[number] for number in range(50)]
