"""Another library may refill its GPU buffer, on its own stream, as soon as it has control again."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import warpwood as ww
from tests.emulator import StreamFault
from warpwood.runtime import cuda

ROWS = np.random.default_rng(0).normal(size=(60, 3)).astype(np.float32)
EDGES = np.random.default_rng(0).integers(9, size=(2, 30), dtype=np.int32)


class Tensor:
    """A DLPack producer with one buffer and a stream of its own, as a data loader has."""

    def __init__(self, cp, values):
        self._stream = cp.cuda.Stream(non_blocking=True)
        self._buffer = cp.empty(values.shape, values.dtype)
        self.shape = values.shape
        self.refill(values)

    def refill(self, values):
        self._buffer.set(np.ascontiguousarray(values), stream=self._stream)
        self._stream.synchronize()
        return self

    def __dlpack_device__(self):
        return self._buffer.__dlpack_device__()

    def __dlpack__(self, **options):
        return self._buffer.__dlpack__(**options)


@pytest.fixture(scope="module")
def forest():
    return ww.boost(ROWS, ROWS[:, 0], n_trees=2, max_leaves=3, engine="numpy")


def batches(cp):
    tensor = Tensor(cp, ROWS[:20])
    return (tensor.refill(part) for part in np.split(ROWS, 3))


def test_between_batches(cp, forest):
    assert_array_equal(ww.apply(forest, batches(cp)).get(), ww.apply(forest, ROWS))


CALLS = {
    "apply": (ROWS, ww.apply),
    "predict": (ROWS, ww.predict),
    "branch_counts": (ROWS, lambda forest, rows: ww.branch_counts(forest, rows)[0]),
    "binning": (ROWS, lambda _, rows: ww.fit_bins(ROWS).transform(rows)),
    "scatter_add": (EDGES[0], lambda _, index: ww.scatter_add(index, np.ones(30), 9)),
    "a graph": (EDGES[0], lambda _, ends: ww.bfs(ww.Graph.from_edges(ends, ends), 0).distances),
}


@pytest.mark.parametrize("name", CALLS)
def test_after_a_call(cp, forest, name):
    values, call = CALLS[name]
    tensor = Tensor(cp, values)
    result = call(forest, tensor)
    tensor.refill(np.zeros_like(values))
    assert_array_equal(result.get(), call(forest, values))


@pytest.mark.emulated
def test_the_emulator_would_catch_either_missing_wait(emulated, forest, monkeypatch):
    monkeypatch.setattr(cuda, "synchronize", lambda: None)
    with pytest.raises(StreamFault):
        ww.apply(forest, batches(emulated))
    monkeypatch.setattr(cuda, "_wait_for", lambda *_: None)
    values, call = CALLS["binning"]
    call(forest, tensor := Tensor(emulated, values))
    with pytest.raises(StreamFault):
        tensor.refill(values)
