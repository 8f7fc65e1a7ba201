"""Checks for scalar arguments."""

import math
import numbers

import numpy as np

from warpwood.errors import InputError

# The built-in types come first, since asking an abstract class takes many times as long.
_INTEGERS = (int, numbers.Integral)
_REALS = (float, int, numbers.Real)
_FLAGS = (int, np.bool_, numbers.Integral)


def integer(value: object, name: str, *, low: int = 0, high: int | None = None) -> int:
    """A whole-number argument in low..high, both included."""
    if isinstance(value, _INTEGERS) and not isinstance(value, bool):
        whole = int(value)
        if whole >= low and (high is None or whole <= high):
            return whole
    allowed = f"of at least {low}" if high is None else f"from {low} to {high}"
    raise InputError(f"{name} must be an integer {allowed}, not {value!r}")


def real(value: object, name: str, *, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite real argument in low..high, both included."""
    if isinstance(value, _REALS) and not isinstance(value, bool):
        try:
            number = float(value)
        except OverflowError:  # an integer too large for a float
            number = math.inf
        if math.isfinite(number) and low <= number <= high:
            return number
    raise InputError(f"{name} must be a finite number from {low} to {high}, not {value!r}")


def flag(value: object, name: str) -> bool:
    """A yes-or-no argument. A string is refused, since "false" would count as true."""
    if isinstance(value, _FLAGS) and value in (0, 1):
        return bool(value)
    raise InputError(f"{name} must be True or False, not {value!r}")
