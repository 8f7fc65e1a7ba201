"""The launcher's checks, which are the same on the emulator and on a GPU."""

import numpy as np
import pytest

from tests import emulator
from warpwood.runtime import cuda
from warpwood.runtime.cuda import read_source
from warpwood.runtime.launcher import KernelFile, blocks_for

pytestmark = pytest.mark.launches_nothing

KERNELS = KernelFile("examples.cu", T=(np.int32, np.float64), Negated=(False, True))
KERNELS.source = (
    read_source("common.cuh")
    + """
template <typename T, bool Negated>
__global__ void shifted(const T* values, i32 n, T shift, T* out) {
    for (i64 at = thread_in_grid(); at < n; at += threads_in_grid())
        out[at] = (values ? values[at] : 0) + (Negated ? -shift : shift);
}

__global__ void echo(u8 small, i64 large, float single, bool flag, double* out) {
    if (threadIdx.x == 0) out[0] = small, out[1] = large, out[2] = single, out[3] = flag;
}

__global__ void reach(i32 last, i32* out) {
    if (threadIdx.x == 0) dynamic_shared<i32>()[last] = 1;
    __syncthreads();
    const i32 total = block_sum(dynamic_shared<i32>()[last]);
    if (threadIdx.x == 0) atomicAdd(out + blockIdx.y, total);
}
"""
)


def test_instances_are_the_product_of_the_choices():
    shifted = [f"shifted<{t}, {flag}>" for t in ("i32", "double") for flag in ("false", "true")]
    assert KERNELS.instances() == [*shifted, "echo", "reach"]


@pytest.mark.parametrize("dtype", [np.int32, np.float64])
def test_types_are_deduced_and_flags_given_by_keyword(cp, launched, dtype):
    out = cp.empty(100, dtype)
    KERNELS.launch("shifted", 2, 32, cp.arange(100, dtype=dtype), 100, 3, out, Negated=True)
    assert out.tolist() == list(range(-3, 97))
    KERNELS.launch("shifted", 1, 32, None, np.int64(100), 3, out, Negated=False)
    assert out.tolist() == [3] * 100
    assert launched() == {"shifted": 2}


def test_scalars_reach_the_kernel_at_the_parameters_width(cp):
    out = cp.empty(4)
    KERNELS.launch("echo", 1, 32, np.int64(255), -(2**40), 0.1, np.True_, out)
    assert out.tolist() == [255, -(2**40), float(np.float32(0.1)), 1]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("small", 256),
        ("small", np.int64(-1)),
        ("small", True),
        ("large", 2**63),
        ("large", 1.0),
        ("large", None),
        ("large", np.array([1])),
        ("single", "1"),
        ("flag", 1),
    ],
)
def test_a_scalar_that_does_not_fit_is_refused(cp, name, value):
    scalars = {"small": 1, "large": 1, "single": 1.0, "flag": True, name: value}
    with pytest.raises(TypeError, match=f"echo: {name} must be a .* scalar"):
        KERNELS.launch("echo", 1, 32, *scalars.values(), cp.empty(4))


def test_a_wrong_argument_is_refused_before_anything_runs(cp, launched):
    def refused(message, *arguments):
        with pytest.raises(TypeError, match=message):
            KERNELS.launch("echo", 1, 32, 1, *arguments)

    refused("takes 5 arguments, not 4", 1, 1.0, True)
    refused("out must be a device array, not ndarray", 1, 1.0, True, np.empty(4))
    refused("out must have dtype float64, not float32", 1, 1.0, True, cp.empty(8, np.float32))
    refused("out must be C-contiguous", 1, 1.0, True, cp.empty(8)[::2])
    refused("out must be C-contiguous", 1, 1.0, True, cp.empty((2, 2)).T)
    refused("large must be a int64 scalar", cp.zeros((), np.int64), 1.0, True, cp.empty(4))
    assert not launched()


def test_a_wrong_template_argument_is_refused(cp):
    def refused(message, array, **template):
        with pytest.raises(TypeError, match=message):
            KERNELS.launch("shifted", 1, 32, array, 1, 1, array, **template)

    refused("T must be one of", cp.zeros(1, np.int64), Negated=True)
    refused("no argument settles the template parameter Negated", cp.zeros(1))
    refused("no argument settles the template parameter T", None, Negated=True)
    refused("no template parameter", cp.zeros(1), Negated=True, Width=4)
    refused("values must have dtype int32", cp.zeros(1), Negated=True, T=np.int32)


def test_an_array_on_another_device_is_refused(cp):
    if cp.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two GPUs")
    with cp.cuda.Device(1):
        out = cp.zeros(4)
        KERNELS.launch("echo", 1, 32, 1, 2, 3.0, False, out)
        assert out.tolist() == [1, 2, 3, 0]
    with pytest.raises(TypeError, match="on device 1, not on the current device 0"):
        KERNELS.launch("echo", 1, 32, 1, 2, 3.0, False, out)


@pytest.mark.parametrize(("grid", "expected"), [(0, [0, 0]), ((3, 0), [0, 0]), ((3, 2), [192] * 2)])
def test_a_bound_launch_repeats_and_an_empty_grid_does_nothing(cp, grid, expected):
    out = cp.zeros(2, np.int32)
    launch = KERNELS.bind("reach", grid, 32, 0, out, shared_bytes=4)
    launch()
    launch()
    assert out.tolist() == expected


def test_all_of_the_cards_shared_memory_can_be_used_and_no_more(cp):
    most = cuda.card().shared_bytes_per_block - 32 * 4  # block_sum's own
    out = cp.zeros(1, np.int32)
    KERNELS.launch("reach", 1, 32, most // 4 - 1, out, shared_bytes=most)
    assert out.tolist() == [32]
    with pytest.raises(TypeError, match=f"may use {most} shared bytes"):
        KERNELS.launch("reach", 1, 32, 0, out, shared_bytes=most + 1)


@pytest.mark.emulated
def test_a_launch_goes_to_the_callers_stream(emulated):
    with emulator.traffic() as seen, emulated.cuda.Stream(non_blocking=True) as stream:
        KERNELS.launch("echo", 1, 32, 1, 2, 3.0, False, emulated.empty(4))
    assert seen.streams == {stream.ptr}


def test_blocks_cover_the_work_up_to_what_fills_the_card(cp):
    assert [blocks_for(size, 256) for size in (0, 1, 256, 257)] == [0, 1, 1, 2]
    assert blocks_for(2**40, 256, per_multiprocessor=3) == 3 * cuda.card().multiprocessors
