"""Typed access to parsed JSON or UBJSON, with errors that say where the document is wrong."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np

from warpwood import scalars
from warpwood.arrays import INT32_MAX, HostArray
from warpwood.errors import InputError

_Value = TypeVar("_Value")
_TYPE_NAMES: dict[type, str] = {dict: "an object", list: "a list", str: "a string"}


@dataclass(frozen=True)
class Section:
    """One object of a document."""

    entries: dict[str, Any]
    where: str = ""

    def __contains__(self, key: str) -> bool:
        return key in self.entries

    def _name(self, key: str) -> str:
        return f"{self.where}.{key}" if self.where else key

    def _entry(self, key: str) -> Any:
        if key not in self.entries:
            raise InputError(f"{self._name(key)} is missing")
        return self.entries[key]

    def get(self, key: str, kind: type[_Value]) -> _Value:
        value = self._entry(key)
        if not isinstance(value, kind):
            raise InputError(f"{self._name(key)} must be {_TYPE_NAMES[kind]}")
        return value

    def section(self, key: str) -> "Section":
        return Section(self.get(key, dict), self._name(key))

    def sections(self, key: str) -> list["Section"]:
        items = self.get(key, list)
        if not all(isinstance(item, dict) for item in items):
            raise InputError(f"{self._name(key)} must be a list of objects")
        return [Section(item, f"{key}[{i}]") for i, item in enumerate(items)]

    def count(self, key: str, *, default: int | None = None, high: int = INT32_MAX) -> int:
        """A whole number, which may be written as a string."""
        value = self._entry(key) if default is None else self.entries.get(key, default)
        if isinstance(value, str) and re.fullmatch(r"[0-9]{1,18}", value):
            value = int(value)
        return scalars.integer(value, self._name(key), high=high)

    def integers(self, key: str) -> HostArray:
        return self._numbers(key, "biu", "whole numbers").astype(np.int64, copy=False)

    def floats(self, key: str) -> HostArray:
        """As they were stored: float32 from UBJSON, else float64."""
        values = self._numbers(key, "iuf", "numbers")
        return values if values.dtype.kind == "f" else values.astype(np.float64)

    def _numbers(self, key: str, kinds: str, wanted: str) -> HostArray:
        values = self._entry(key)
        # Checked first, since NumPy would pad every entry to the longest string among them.
        if isinstance(values, list) and set(map(type, values)) <= {bool, int, float}:
            values = np.array(values)
        if isinstance(values, np.ndarray) and (values.dtype.kind in kinds or values.size == 0):
            return values
        raise InputError(f"{self._name(key)} must be a list of {wanted}")


def as_float32(values: HostArray) -> HostArray:
    """The float32 nearest to each decimal that was parsed into `values`."""
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        narrow = values.astype(np.float32)
        if values.dtype.itemsize == 4:
            return narrow
        # A decimal such as 7.038531e-26 parses to a double exactly between two float32s. Its own
        # digits then say which is nearer; rounding the double would not.
        other = np.nextafter(narrow, np.where(values > narrow, np.inf, -np.inf).astype(np.float32))
        tied = np.isfinite(values) & (values == (narrow.astype(np.float64) + other) / 2)
    for i in np.flatnonzero(tied):
        excess = Decimal(repr(float(values[i]))).compare(Decimal(float(values[i])))
        if excess:
            narrow[i] = (max if excess > 0 else min)(narrow[i], other[i])
    return narrow
