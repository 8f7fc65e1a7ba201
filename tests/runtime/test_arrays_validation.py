"""The coercions and checks that every public function starts with."""

from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

from warpwood import arrays, scalars
from warpwood.errors import InputError

pytestmark = pytest.mark.launches_nothing

VALUES = np.array([3, 0, 70000, 2])


@pytest.fixture(
    params=[
        "host",
        pytest.param("emulated", marks=pytest.mark.emulated),
        pytest.param("gpu", marks=pytest.mark.gpu),
    ]
)
def place(request):
    """A function that puts a host array where the test wants it."""
    if request.param == "emulated":
        request.getfixturevalue("emulated")
    return lambda values: arrays.placed(np.asarray(values), device=request.param != "host")


AWKWARD = {
    "list": VALUES.tolist(),
    "byte-swapped": VALUES.astype(VALUES.dtype.newbyteorder()),
    "unaligned": np.frombuffer(b"\0" + VALUES.tobytes(), VALUES.dtype, offset=1),
    "reversed": VALUES[::-1].copy()[::-1],
    "unmasked": np.ma.masked_array(VALUES, mask=False),
    "arrow": pa.array(VALUES),
}


@pytest.mark.parametrize("value", AWKWARD.values(), ids=AWKWARD)
def test_awkward_host_arrays_become_plain_ones(value):
    assert not arrays.on_device(value)
    array = arrays.contiguous(arrays.integer_array(value, "x"))
    assert type(array) is np.ndarray
    assert array.dtype.isnative
    assert array.flags.aligned
    assert array.flags.c_contiguous
    assert array.tolist() == VALUES.tolist()


@pytest.mark.parametrize("coerce", [arrays.integer_array, arrays.real_array])
@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.ma.masked_array([1, 2], mask=[0, 1]), "masked entries"),
        ([[1], [2, 3]], "cannot be read"),
        ([[1], [2]], r"1-dimensional, but has shape \(2, 1\)"),
        (None, "1-dimensional"),
        (["1"], "must hold"),
        ([1j], "must hold"),
        ([2**70], "must hold"),
        (pa.array(["a", None]), "must hold"),
    ],
)
def test_what_is_not_a_vector_of_numbers_is_refused(coerce, value, message):
    with pytest.raises(InputError, match=f"^x .*{message}"):
        coerce(value, "x")


def test_integers_are_never_made_from_floats_or_flags_unless_there_are_none(place):
    assert arrays.integer_array(place([]), "x").dtype == np.int64
    for values in ([1.0], [True]):
        with pytest.raises(InputError, match="must hold integers"):
            arrays.integer_array(place(values), "x")


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2", "f4", "f8"])
def test_only_float32_stays_narrow(place, dtype):
    array = arrays.real_array(place(np.array([0, 1], dtype)), "x")
    assert array.dtype == (np.float32 if dtype == "f4" else np.float64)
    assert array.tolist() == [0, 1]


def test_widening_keeps_denormals_and_gives_c_order(place):
    values = np.array([[1e-45, -1e-39, 0], [-0.0, np.inf, 1.1]], np.float32)
    wide = arrays.contiguous(place(values).T, np.float64)
    assert wide.flags.c_contiguous
    assert arrays.to_host(wide).tobytes() == values.T.astype(np.float64).tobytes()


def test_a_copy_is_safe_from_the_caller(place):
    original = place(VALUES.copy())
    assert arrays.contiguous(original) is original
    kept = arrays.frozen(arrays.contiguous(original, copy=True))
    original[0] = -1
    assert kept.tolist() == VALUES.tolist()
    assert arrays.on_device(kept) or not kept.flags.writeable


@pytest.mark.parametrize(
    ("values", "stop", "message"),
    [
        (np.array([0, 5, 6]), 5, r"x\[1\] is 5, but it must lie in 0..4"),
        (np.array([[0, 1], [-1, 0]], np.int8), 300, r"x\[1, 0\] is -1"),
        (np.array([1, 2**32]), 5, r"x\[1\] is 4294967296"),
        (np.array([2**63], np.uint64), 5, r"x\[0\] is 9223372036854775808"),
        (np.array([0]), 0, "nothing for it to refer to"),
    ],
)
def test_the_first_index_out_of_range_is_named(place, values, stop, message):
    with pytest.raises(InputError, match=message):
        arrays.check_range(place(values), "x", stop)
    arrays.check_range(place(values[:0]), "x", stop)
    arrays.check_range(place([0, stop]), "x", stop + 1)


@pytest.mark.parametrize("check", [arrays.check_finite, arrays.check_not_negative])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_the_first_value_that_is_not_finite_is_named(place, check, bad):
    with pytest.raises(InputError, match=rf"x\[2\] is {bad}, but it must be finite"):
        check(place([1.0, 0.0, bad, bad, 2.0]), "x")
    check(place([-0.0, 1e308]), "x")
    check(place([]), "x")


def test_a_negative_number_is_refused_however_small(place):
    with pytest.raises(InputError, match=r"x\[1\] is -5e-324"):
        arrays.check_not_negative(place([1, -5e-324]), "x")


def test_a_wrong_length_names_both():
    with pytest.raises(InputError, match="x has 4 entries, but needs 1,000: one per row"):
        arrays.check_length(VALUES, "x", 1000, "row")


def test_scalars_become_python_numbers():
    results = (
        scalars.integer(np.uint8(9), "x", high=9),
        scalars.real(Fraction(1, 2), "x", low=0.5),
        scalars.flag(np.True_, "x"),
    )
    assert [(type(each), each) for each in results] == [(int, 9), (float, 0.5), (bool, True)]


@pytest.mark.parametrize(
    "value", [-1, 10, pytest.param(10**400, id="huge"), True, "1", None, np.nan, np.inf, [1]]
)
@pytest.mark.parametrize("check", [scalars.integer, scalars.real])
def test_a_bad_scalar_is_refused(check, value):
    with pytest.raises(InputError, match=r"^x must be .* from 0 to 9"):
        check(value, "x", low=0, high=9)


@pytest.mark.parametrize("value", ["false", None, 2, 0.5, np.array([True, False])])
def test_a_bad_flag_is_refused(value):
    with pytest.raises(InputError, match="x must be True or False"):
        scalars.flag(value, "x")
