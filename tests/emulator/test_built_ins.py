"""CUDA's built-ins and common.cuh's helpers. On a GPU, this shows that the emulator is faithful."""

import platform

import numpy as np
import pytest

from warpwood.runtime import cuda
from warpwood.runtime.cuda import read_source

T = np.arange(64)
LANE = T % 32
WORD = [0x9E3779B9 * t % 2**32 for t in range(64)]

# Each thread's value of an expression, in a block of two warps.
EXPECTED = {
    "__shfl_sync(~0u, t, 35)": T - LANE + 3,
    "__shfl_sync(~0u, t, 1, 8)": T // 8 * 8 + 1,
    "__shfl_up_sync(~0u, t, 3, 16)": np.where(T % 16 < 3, T, T - 3),
    "__shfl_down_sync(~0u, t, 3, 16)": np.where(T % 16 > 12, T, T + 3),
    "__shfl_xor_sync(~0u, (i64)t << 40, 5)": (T ^ 5) << 40,
    "__shfl_xor_sync(~0u, t + 0.5, 1) * 2": (T ^ 1) * 2 + 1,
    "__ballot_sync(~0u, t % 4 == 0 && t < 40)": np.where(T < 32, 0x11111111, 0x11),
    "__any_sync(~0u, t == 40) != 0": T >= 32,
    "__all_sync(~0u, t != 40) != 0": T < 32,
    "__match_any_sync(~0u, t / 4)": 15 << (LANE // 4 * 4),
    "__syncthreads_count(t % 3 == 0)": 22,
    "__syncthreads_or(t == 40) != 0": 1,
    "__syncthreads_and(t != 40) != 0": 0,
    "__popc(word)": [word.bit_count() for word in WORD],
    "__clz(word)": [32 - word.bit_length() for word in WORD],
    "__ffs(word)": [(word & -word).bit_length() for word in WORD],
    "__ffsll(1ull << t) + __clzll(1ull << t)": 64,
    "__brev(word)": [int(f"{word:032b}"[::-1], 2) for word in WORD],
    "__byte_perm(word, 0xff00u, 0x5012)": [
        int.from_bytes(word.to_bytes(4, "little")[:3], "big") | 0xFF << 24 for word in WORD
    ],
    "__funnelshift_r(0x80000000u, 1u, t)": (3 << 31 >> LANE) % 2**32,
    "__funnelshift_l(0x80000000u, 1u, t)": [(3 << 31 << t % 32 >> 32) % 2**32 for t in range(64)],
    "__umulhi(word, word)": [word * word >> 32 for word in WORD],
    "__double2ll_rn(t * 0.5)": np.rint(T * 0.5),
    "__double2ll_rn(1e300 * (t + 1))": 2**63 - 1,
    "ldexp(1.0, t % 32)": 1 << LANE,
    "min(t - 9, 5u)": np.where(T < 9, 5, np.minimum(T - 9, 5)),
    "warp_sum<8>(t)": T.reshape(8, 8).sum(axis=1).repeat(8),
    "warp_inclusive_sum(t)": T.reshape(2, 32).cumsum(axis=1).ravel(),
    "block_sum(t) + block_sum(2 * t)": 3 * T.sum(),
}


@pytest.mark.launches_nothing  # through the launcher, that is
def test_built_ins_give_what_cuda_documents(cp):
    rows = "\n".join(f"out[{64 * at} + t] = {text};" for at, text in enumerate(EXPECTED))
    body = f"const i32 t = threadIdx.x; const u32 word = 0x9e3779b9u * t;\n{rows}"
    source = f'{read_source("common.cuh")}extern "C" __global__ void show(i64* out) {{ {body} }}'
    out = cp.empty((len(EXPECTED), 64), np.int64)
    cp.RawKernel(source, "show", ("--std=c++17",))((1,), (64,), (out,))
    for (text, expected), row in zip(EXPECTED.items(), out.get(), strict=True):
        assert (row == expected).all(), text


@pytest.mark.skipif(platform.machine() != "x86_64", reason="flushing is emulated on x86-64 only")
def test_float32_denormals_flush_and_float64_ones_do_not(cp):
    kernel = cuda.Elementwise(
        "denormals",
        "float32 single, float64 wide",
        "bool positive, float64 cast, float64 widened, float64 doubled",
        "positive = single > 0; cast = single; widened = widen(single); doubled = wide * 2",
    )
    single = np.array([1e-40, 1e-37], np.float32)
    results = kernel(cp.asarray(single), 1e-310)
    positive, cast, widened, doubled = (result.get().tolist() for result in results)
    assert positive == [False, True]
    assert cast == [0, single[1]]
    assert widened == single.tolist()
    assert doubled == [2 * 1e-310] * 2
    assert cp.asarray(single).astype(np.float64).get().tolist() == cast


def test_elementwise_kernels_broadcast_and_write_through_views(cp):
    kernel = cuda.Elementwise("scaled", "int32 x, int32 by", "int32 y", "y += x * by + i")
    out = cp.ones((3, 4), np.int32)
    kernel(cp.arange(2, dtype=np.int32), cp.full((), 10, np.int32), out[:, ::2])
    assert out.get().tolist() == [[1, 1, 12, 1], [3, 1, 14, 1], [5, 1, 16, 1]]


def test_elementwise_kernels_take_raw_arrays_and_a_size(cp):
    kernel = cuda.Elementwise("reverse", "raw int64 x", "raw int64 y", "y[i] = x[x.size() - 1 - i]")
    out = cp.empty(1000, np.int64)
    kernel(cp.arange(1000), out, size=1000)
    assert out.get().tolist() == list(range(1000))[::-1]
    with pytest.raises(ValueError, match="undecided"):
        kernel(out, out)
    with pytest.raises(TypeError, match="mismatched"):
        kernel(cp.zeros(1000), out, size=1000)
