"""A pytest plugin for compute-sanitizer, which cannot see an overrun inside CuPy's memory pool."""

from warpwood.runtime import cuda


def pytest_sessionstart() -> None:
    cuda.cupy().cuda.set_allocator(None)
