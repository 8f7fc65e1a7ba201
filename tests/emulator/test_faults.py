"""Plant each kind of bug and see it reported; take the bug out and see the kernel pass."""

import threading

import numpy as np
import pytest

from tests import emulator
from tests.emulator.machine import machine
from warpwood.runtime.cuda import read_source

pytestmark = pytest.mark.emulated

BLOCK = 64
KERNEL = """
__global__ void __launch_bounds__(64)
planted(i32* data, i32* fresh, i32* nothing, u32* ticket, bool bug) {{
    __shared__ i32 tile[64];
    __shared__ bool last;
    const i32 t = threadIdx.x, lane = lane_index();
    const i64 g = thread_in_grid();
    {body}
}}
"""
TICKET = """
    data[g] = 1;
    __syncthreads();
    if (t == 0) {{
        if ({release}) __threadfence();
        last = atomicAdd(ticket, 1u) == gridDim.x - 1;
        if ({acquire}) __threadfence();
    }}
    __syncthreads();
    if (last) fresh[t] = data[t] + data[t + 64];
"""

# What must be reported, and a kernel's body that deserves it only when `bug` is set.
PLANTED = {
    "write past the end": ("out-of-bounds write .* byte 512 of data", "data[g + bug] = 1;"),
    "read before the start": ("out-of-bounds read .* byte -4 of data", "fresh[g] = data[g - bug];"),
    "atomic past the end": ("out-of-bounds atomic .* of ticket", "atomicAdd(ticket + bug, 1u);"),
    "null pointer": ("null pointer", "(bug ? nothing : data)[g] = 1;"),
    "shared index": ("out-of-bounds index", "tile[t + bug] = 1;"),
    "shared pointer": ("out-of-bounds write .* of tile", "i32* p = tile; p[t + bug] = 1;"),
    "dynamic shared": ("out-of-bounds .* dynamic shared", "dynamic_shared<i32>()[t + bug] = 1;"),
    "local array": ("out-of-bounds index", "i32 own[2] = {}; data[g] = own[1 + bug];"),
    "struct returned by a call": (
        "out-of-bounds write",
        "struct Three { i32 a, b, c; }; auto make = [] { return Three{1, 2, 3}; };"
        "if (g == 0) reinterpret_cast<Three*>(data)[41 + bug] = make();",
    ),
    "misaligned vector": (
        "misaligned",
        "const uint4 four = *reinterpret_cast<uint4*>(data + 4 - 2 * bug); fresh[g] = four.x;",
    ),
    "read after a shared write": (
        "data race in shared memory",
        "tile[t] = 0; __syncthreads(); tile[t] = t; if (!bug) __syncthreads();"
        "data[g] = tile[63 - t];",
    ),
    "write after a shared read": (
        "data race in shared memory",
        "tile[t] = t; __syncthreads(); data[g] = tile[0]; if (!bug) __syncthreads(); tile[t] = 0;",
    ),
    "warp in lock step": (
        "data race in global memory",
        "data[g] = 1; if (!bug) __syncwarp(); fresh[g] = data[g ^ 1];",
    ),
    "shuffle as a barrier": (
        "data race",
        "data[g] = 1; __shfl_sync(ALL_LANES, t, 0); if (!bug) __syncwarp();fresh[g] = data[g ^ 1];",
    ),
    "syncwarp across warps": (
        "data race",
        "data[g] = 1; __syncwarp(); fresh[g] = data[g ^ (bug ? 32 : 1)];",
    ),
    "syncwarp of half the lanes": (
        "data race",
        "data[g] = 1; __syncwarp(0xffffu << (lane & 16)); fresh[g] = data[g ^ (bug ? 16 : 8)];",
    ),
    "barrier across blocks": (
        "data race .* another block",
        "data[g] = 1; __syncthreads(); fresh[g] = data[g ^ (bug ? 64 : 32)];",
    ),
    "plain increment": (
        "data race in global",
        "if (bug) *ticket += 1; else atomicAdd(ticket, 1u);",
    ),
    "plain read of an atomic": (
        "data race",
        "fresh[g] = bug ? *ticket : racy_load(ticket); atomicAdd(ticket, 1u);",
    ),
    "byte under a word": (
        "data race",
        "if (t == 0) data[g] = 1; if (t == 1) reinterpret_cast<u8*>(data + g)[-bug] = 1;",
    ),
    "no fence before the ticket": ("data race", TICKET.format(release="!bug", acquire="true")),
    "no fence after the ticket": ("data race", TICKET.format(release="true", acquire="!bug")),
    "fence that misses other threads": (
        "data race",
        TICKET.format(release="true", acquire="true").replace("__sync", "if (!bug) __sync", 1),
    ),
    "read-only cache": (
        "stale read",
        "data[g] = 1; __syncthreads(); fresh[g] = bug ? __ldg(data + (g ^ 1)) : data[g ^ 1];",
    ),
    "return before a barrier": ("divergent barrier", "if (bug && t == 9) return; __syncthreads();"),
    "two barriers": (
        "divergent barrier",
        "if (bug && t % 2) { __syncthreads(); data[g] = 1; } else __syncthreads();",
    ),
    "mask without the caller": ("bad shuffle mask", "__ballot_sync(ALL_LANES - bug, t);"),
    "mask with an absent lane": (
        "bad shuffle mask",
        "if (lane < 16) __shfl_sync(bug ? ALL_LANES : 0xffffu, t, 0);",
    ),
    "source outside the mask": (
        "bad shuffle mask",
        "if (lane < 16) __shfl_sync(0xffffu, t, 15 + bug);",
    ),
    "shuffles on two branches": (
        "bad shuffle mask",
        "data[g] = bug && t % 2 ? __shfl_sync(~0u, t, 0) : __shfl_xor_sync(~0u, t, 1);",
    ),
    "shuffle width": ("bad shuffle mask", "__shfl_sync(ALL_LANES, t, 0, 4 - bug);"),
    "unwritten global": (
        "uninitialised global memory: read at byte 20 of fresh",
        "if (!bug || g != 5) fresh[g] = 1; data[g] = fresh[g];",
    ),
    "atomic on unwritten": ("uninitialised global", "atomicAdd(bug ? fresh : data, 1);"),
    "unwritten shared": (
        "uninitialised shared memory: read at byte 20 of tile",
        "if (!bug || t != 5) tile[t] = 1; data[g] = tile[t];",
    ),
    "shared left by another block": (
        "uninitialised shared",
        "if (t == 0) { if (atomicAdd(ticket, 1u) == 0 || !bug) tile[0] = 1; data[g] = tile[0]; }",
    ),
    "32-bit product": ("signed overflow", "data[g] = (65535 + bug) * (32768 + data[g]);"),
    "shift by the width": ("shift", "data[g] = 1u << (lane + bug);"),
    "float out of range": ("float cast", "data[g] = (i32)(bug ? 3e9 : 2e9);"),
    "endless loop": ("endless loop", "while (racy_load(ticket) < bug) {}"),
}


@pytest.fixture(autouse=True)
def short_patience(monkeypatch):
    monkeypatch.setattr(machine, "steps_per_launch", 100_000)


def run(cp, body, *, bug, block=BLOCK, data=None):
    kernel = cp.RawKernel(read_source("common.cuh") + KERNEL.format(body=body), "planted")
    data = cp.zeros(2 * BLOCK, np.int32) if data is None else data
    arguments = (data, cp.empty(2 * BLOCK, np.int32), None, cp.zeros(1, np.uint32), bug)
    kernel((2,), (block,), arguments, shared_mem=4 * BLOCK)
    return data.get()


@pytest.mark.parametrize(("report", "body"), PLANTED.values(), ids=PLANTED)
def test_a_planted_bug_is_reported_in_any_order_of_threads(emulated, report, body):
    for _ in range(10):
        with pytest.raises(emulator.KernelFault, match=f"^planted: .*{report}"):
            run(emulated, body, bug=True)
        run(emulated, body, bug=False)


def test_a_race_is_reported_with_both_lines(emulated):
    body = "data[g] = 1;  // first\n fresh[g] = data[g ^ 1];  // second"
    with pytest.raises(emulator.KernelFault) as caught:
        run(emulated, body, bug=True)
    assert "// first" in str(caught.value)
    assert "// second" in str(caught.value)


def test_a_view_is_bounded_by_itself_and_not_by_its_base(emulated):
    view = emulated.zeros(1000, np.int32)[: 2 * BLOCK]
    with pytest.raises(emulator.KernelFault, match="out-of-bounds"):
        run(emulated, PLANTED["write past the end"][1], bug=True, data=view)


def test_what_the_host_sets_counts_as_written(emulated):
    data = emulated.empty(2 * BLOCK, np.int32)
    data[::2] = 1
    data[1:-1:2] += 0
    with pytest.raises(emulator.KernelFault, match=r"uninitialised .* byte 508 of data"):
        run(emulated, "data[g] |= 1;", bug=False, data=data)
    data[-1:].set(np.ones(1, np.int32))
    assert run(emulated, "data[g] |= 1;", bug=False, data=data)[-1] == 1


def test_launches_that_a_gpu_would_refuse_or_misread(emulated):
    with pytest.raises(emulator.KernelFault, match="__launch_bounds__ allows 64"):
        run(emulated, "", bug=False, block=96)
    with pytest.raises(emulator.KernelFault, match="bug cannot take a int64"):
        run(emulated, "", bug=1)


def test_the_order_of_threads_and_blocks_follows_the_seed(emulated):
    def order(seed):
        with emulator.emulate(seed):
            return run(emulated, "data[g] = atomicAdd(ticket, 1u);", bug=False)

    assert np.array_equal(order(1), order(1))
    assert not np.array_equal(order(1), order(2))
    assert {order(seed)[0] < BLOCK for seed in range(12)} == {False, True}


def test_python_threads_may_launch_at_once(emulated):
    body = "data[g] = block_sum(t);"
    results = []
    threads = [
        threading.Thread(target=lambda: results.append(run(emulated, body, bug=False)))
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert np.array_equal(results, np.full((4, 2 * BLOCK), sum(range(BLOCK))))
