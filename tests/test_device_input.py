"""Other libraries' GPU arrays go in without a copy through the host, and results stay there."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import warpwood as ww
from tests import emulator
from warpwood import arrays
from warpwood.runtime import cuda


class OnlyInterface:
    """An array of a library that predates DLPack, as Numba's are."""

    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


def every_operation(put, n_rows=2000):
    """Each operation's main result, from input that `put` has placed."""
    random = np.random.default_rng(0)
    sources, targets = random.integers(40, size=(2, n_rows))
    values, rows = random.random(n_rows), random.normal(size=(n_rows, 3)).astype(np.float32)
    forest = ww.boost(rows[:200], rows[:200, 0], n_trees=2, max_leaves=4, engine="numpy")
    bins = ww.fit_bins(rows, max_bins=7)
    sources, targets, values, rows = map(put, (sources, targets, values, rows))
    graph = ww.Graph.from_edges(sources, targets, values)
    builder = ww.HistogramBuilder(bins.transform(rows), values, values, n_bins=8)
    return {
        "bfs": ww.bfs(graph, 0).distances,
        "pagerank": ww.pagerank(graph, iterations=2).scores,
        "scatter_add": ww.scatter_add(sources, values, 40),
        "histogram": builder.build(builder.partition(None, 0, 3)[0]).sum_gradients,
        "apply": ww.apply(forest, rows),
        "predict": ww.predict(forest, rows),
        "branch_counts": ww.branch_counts(forest, rows)[1],
    }


def assert_on_device_and_right(results):
    for name, expected in every_operation(np.asarray).items():
        assert isinstance(results[name], cuda.cupy().ndarray), name
        slack = 1e-12 if name in ("pagerank", "predict") else 0
        assert np.abs(results[name].get() - expected).max() <= slack, name


def test_cupy_arrays(cp):
    assert_on_device_and_right(every_operation(cp.asarray))


def test_arrays_with_only_the_cuda_array_interface(cp):
    assert_on_device_and_right(every_operation(lambda array: OnlyInterface(cp.asarray(array))))


@pytest.mark.emulated
def test_what_comes_to_the_host_does_not_grow_with_the_input(emulated):
    fetched = []
    for n_rows in (2000, 4000):
        with emulator.traffic() as traffic:
            every_operation(emulated.asarray, n_rows)
        fetched.append(traffic.bytes_to_host)
    assert fetched[0] == fetched[1]


def test_work_runs_on_the_callers_stream(cp):
    with cp.cuda.Stream(non_blocking=True) as stream:
        results = every_operation(cp.asarray)
        stream.synchronize()
    assert_on_device_and_right(results)


@pytest.mark.gpu
def test_pytorch_tensors():
    torch = pytest.importorskip("torch")

    def put(array):
        tensor = torch.from_numpy(array).cuda()
        return tensor.requires_grad_(tensor.is_floating_point())

    tensor = put(np.ones(3))
    assert arrays.as_array(tensor, "tensor", ndim=1).data.ptr == tensor.data_ptr()
    assert_on_device_and_right(every_operation(put))


@pytest.mark.gpu
@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_cupyx_matrices(layout):
    sparse = pytest.importorskip("cupyx.scipy.sparse")
    matrix = sp.random_array((300, 300), density=0.02, random_state=0).asformat(layout)
    on_gpu = getattr(sparse, f"{layout}_matrix")(matrix)
    assert_array_equal(ww.Graph.from_scipy(on_gpu).to_scipy().toarray(), matrix.toarray())
    assert_array_equal(ww.bfs(on_gpu, 0).distances.get(), ww.bfs(matrix, 0).distances)
