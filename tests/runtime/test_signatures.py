import pytest

from warpwood.runtime import cuda
from warpwood.runtime.cuda import read_source
from warpwood.runtime.launcher import DTYPES, Parameter, Signature, parse_signatures


def test_templates_bounds_qualifiers_and_comments_are_understood():
    source = """
    // __global__ void commented_out(int x)
    template <typename T> __device__ T helper(T x) { return x; }
    template <typename Offset, bool Weighted, i32 Width>
    __global__ void __launch_bounds__(BLOCK, 2) pull(
        const Offset* __restrict__ offsets,  // n + 1 of them, (sorted)
        i64 n, /* damping, */ double *ranks) {}
    extern "C" __global__ void bare() {}
    """
    parameters = (
        Parameter("offsets", "Offset", True),
        Parameter("n", "i64", False),
        Parameter("ranks", "double", True),
    )
    assert parse_signatures(source) == {
        "pull": Signature("pull", ("Offset", "Weighted", "Width"), parameters),
        "bare": Signature("bare", (), ()),
    }


@pytest.mark.parametrize("parameter", ["int n", "Node* nodes", "i32** rows", "i32& n", "i32 n[4]"])
def test_a_parameter_that_cannot_be_checked_is_refused(parameter):
    with pytest.raises(TypeError, match="kernel: `"):
        parse_signatures(f"__global__ void kernel({parameter}) {{}}")


@pytest.mark.parametrize("other", ["__global__ static void b() {}", "__global__ void a(i32 n) {}"])
def test_no_kernel_is_silently_left_out(other):
    with pytest.raises(TypeError, match="unreadable signature"):
        parse_signatures("__global__ void a() {}\n" + other)


def test_headers_are_inlined_once_each(tmp_path, monkeypatch):
    (tmp_path / "a.cuh").write_bytes(b"A\r\n")
    (tmp_path / "b.cuh").write_bytes(b'#include "a.cuh"\r\nB\r\n')
    (tmp_path / "main.cu").write_text('#include "b.cuh"\n#include "a.cuh"\nMAIN\n')
    monkeypatch.setattr(cuda, "kernel_folder", lambda: tmp_path)
    assert read_source("main.cu").split() == ["A", "B", "MAIN"]


def test_every_type_name_is_defined_by_the_common_header():
    header = read_source("common.cuh")
    for name in DTYPES.keys() - {"bool", "float", "double"}:
        assert f" {name};" in header
