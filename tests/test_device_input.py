"""Other libraries' GPU arrays go in without a copy through the host, and results stay there."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import warpwood as ww
from tests import emulator
from tests.workload import run_all
from warpwood import arrays
from warpwood.operations import OPERATIONS, Samples
from warpwood.runtime import cuda


class OnlyInterface:
    """An array of a library that predates DLPack, as Numba's are."""

    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


RESIDENT = [name for name, entry in OPERATIONS.items() if entry.stays_on_gpu]
SCALE = 4


def every_operation(put):
    return run_all(Samples(SCALE, put=put), None, RESIDENT)


def assert_on_device_and_right(results):
    for name, expected in run_all(Samples(SCALE), "numpy", RESIDENT).items():
        assert all(isinstance(array, cuda.cupy().ndarray) for array in results[name]), name
        assert OPERATIONS[name].agree(results[name], expected), name


def test_arrays_with_only_the_cuda_array_interface(cp):
    assert_on_device_and_right(every_operation(lambda array: OnlyInterface(cp.asarray(array))))


@pytest.mark.emulated
@pytest.mark.parametrize("name", RESIDENT)
def test_no_row_or_edge_comes_to_the_host(emulated, name):
    """Only the number of looks at a search's state may grow: by under a byte for each new edge."""
    fetched, n_edges = [], []
    for density in (8, 32):
        with emulator.traffic() as traffic:
            samples = Samples(6, density, emulated.asarray)
            OPERATIONS[name].call(samples, None)
        fetched.append(traffic.bytes_to_host)
        n_edges.append(len(samples.directed.indices))
    assert fetched[1] - fetched[0] < n_edges[1] - n_edges[0]


def test_cupy_arrays_on_the_callers_stream(cp):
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
