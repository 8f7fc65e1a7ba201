"""Compile every kernel as CuPy would, for each architecture. This needs no driver.

`make test` compiles for the cards that are tuned for, and `make test-architectures` for the oldest
and the newest. `make test-oldest-cuda` does the oldest card under the oldest CuPy and NVRTC.
"""

import io
import os
import re
from collections import defaultdict

import pytest

from tests.emulator import discovery
from warpwood.runtime.cuda import COMPILER_OPTIONS, OLDEST_CARD, OLDEST_CUPY, OLDEST_NVRTC

pytestmark = pytest.mark.nvrtc

OLDEST = bool(os.environ.get("WARPWOOD_OLDEST_CUDA"))
WITHOUT_SPILLS = (80, 90)
ARCHITECTURES = [*map(int, os.environ.get("WARPWOOD_ARCHITECTURES", "").split())] or WITHOUT_SPILLS
if OLDEST:
    ARCHITECTURES = ("{}{}".format(*OLDEST_CARD),)
_ARRAY, _INDEXER = 1, 2  # CuPy's kinds of kernel argument


@pytest.fixture(scope="module")
def cupy():
    module = pytest.importorskip("cupy")
    if "emulator" in module.__version__:
        pytest.skip("`import cupy` gives the emulator")
    return module


def compile_for(cupy, architecture, source, instances, options):
    """Each compiled function's spilled bytes. A warning is an error."""
    options = (
        *cupy._core.core.assemble_cupy_compiler_options(options),
        "-ftz=true",
        f"-arch=sm_{architecture}",
        "--device-as-default-execution-space",
        "--ptxas-options=-v",
        "--diag-suppress=177",  # not every file uses all of common.cuh
    )
    if cupy.cuda.nvrtc.getVersion() >= (12, 9):
        options += ("--no-cache",)  # the driver's cache would answer with no report
    program = cupy.cuda.compiler._NVRTCProgram(source, name_expressions=instances, method="cubin")
    log = io.StringIO()
    cubin, _ = program.compile(options, log)
    assert cubin.startswith(b"\x7fELF")
    assert "warning" not in log.getvalue(), log.getvalue()
    reports = re.findall(r"properties for (\w+)\n.* (\d+) bytes spill stores", log.getvalue())
    return {name: int(n_bytes) for name, n_bytes in reports}


def check(cupy, architecture, source, names, *, mangled, options=COMPILER_OPTIONS):
    spills = compile_for(cupy, architecture, source, names if mangled else None, options)
    assert len(spills) >= len(names)
    if architecture in WITHOUT_SPILLS:
        spilled = {name: n_bytes for name, n_bytes in spills.items() if n_bytes}
        assert not spilled, f"bytes spilled: {spilled}"


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("file", discovery.kernel_files(), ids=lambda file: file.file_name)
def test_every_instance_compiles(cupy, file, architecture):
    check(cupy, architecture, file.source, file.instances(), mangled=True)


def generated_code(cupy, kernel):
    """What CuPy generates for contiguous one-dimensional arrays, less the preamble."""
    core = cupy._core._kernel
    arrays = [
        core._ArgInfo(_ARRAY, cupy.ndarray, each.dtype, 1, True, True)
        for each in kernel.params[:-1]
    ]
    indexer = core._ArgInfo(_INDEXER, cupy._core._carray.Indexer, None, 1, True, True)
    return core._get_elementwise_kernel_code(
        (*arrays, indexer), core._TypeMap(()), kernel.params, kernel.operation, kernel.name, ""
    )


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_elementwise_kernel_compiles(cupy, architecture):
    # CuPy's headers are most of the cost, so kernels with one preamble compile together.
    groups = defaultdict(list)
    for declared in discovery.elementwise_kernels():
        kernel = declared.build(cupy)
        groups[kernel.preamble, kernel.kwargs.get("options", ())].append(kernel)
    headers = "".join(f"#include <{name}>\n" for name in cupy._core.core._cupy_header_list)
    assert groups
    for (preamble, options), kernels in groups.items():
        source = headers + preamble + "".join(generated_code(cupy, kernel) for kernel in kernels)
        check(cupy, architecture, source, kernels, mangled=False, options=options)


@pytest.mark.skipif(not OLDEST, reason="for `make test-oldest-cuda`")
def test_these_are_the_oldest_that_the_probe_accepts():
    import cupy

    assert cupy.__version__ == "{}.{}.0".format(*OLDEST_CUPY)
    assert cupy.cuda.nvrtc.getVersion() == OLDEST_NVRTC


def test_a_spill_is_noticed(cupy):
    source = """__global__ void __launch_bounds__(1024, 2) crowded(double* x) {
        double held[40];
        for (int i = 0; i < 40; ++i) held[i] = x[i];
        __syncthreads();
        for (int i = 0; i < 40; ++i) x[i] = held[39 - i];
    }"""
    with pytest.raises(AssertionError, match="crowded"):
        check(cupy, 90, source, ["crowded"], mangled=True)
