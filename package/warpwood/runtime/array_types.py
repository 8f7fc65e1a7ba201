"""The two names that annotations use for arrays."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

HostArray: TypeAlias = NDArray[Any]
Array: TypeAlias = Any  # a NumPy or a CuPy array; CuPy ships no types
