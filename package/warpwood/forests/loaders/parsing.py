"""Read a model's file without trusting it: parsed documents, binary fields and UBJSON."""

import re
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from warpwood import scalars
from warpwood.arrays import INT32_MAX, HostArray
from warpwood.errors import InputError

# LightGBM's files state only their format, which is numbered as its major releases are.
NEWEST_TESTED = {"XGBoost": (3, 5), "LightGBM": (4,), "Treelite": (4, 8)}
MAX_NESTING = 64  # in UBJSON

_Value = TypeVar("_Value")
_TYPE_NAMES: dict[type, str] = {dict: "an object", list: "a list", str: "a string"}
# UBJSON's markers.
_INTEGERS = {b"i": ">b", b"U": ">B", b"I": ">h", b"l": ">i", b"L": ">q"}
_NUMBERS = _INTEGERS | {b"d": ">f", b"D": ">d"}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


@dataclass(frozen=True)
class Section:
    """One object of parsed JSON or UBJSON. Its errors say where the document is wrong."""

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


class Cursor:
    """A place in a binary file. It checks every length that the file states."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.position = 0

    def skip(self, n_bytes: int) -> int:
        """Move on, and return where the skipped bytes start."""
        start = self.position
        left = len(self.content) - start
        if not 0 <= n_bytes <= left:
            raise InputError(
                f"it is cut short or damaged: {n_bytes:,} bytes should follow byte {start:,}, "
                f"but {left:,} do"
            )
        self.position += n_bytes
        return start

    def take(self, n_bytes: int) -> bytes:
        return self.content[self.skip(n_bytes) : self.position]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack_from(layout, self.content, self.skip(struct.calcsize(layout)))

    def array(self, dtype: DTypeLike, count: int) -> HostArray:
        item = np.dtype(dtype)
        return np.frombuffer(self.content, item, count, self.skip(count * item.itemsize))

    def counted_array(self, dtype: DTypeLike) -> HostArray:
        """An array that follows its length, a little-endian 64-bit number."""
        return self.array(dtype, *self.unpack("<Q"))

    def counted_text(self) -> str:
        return self.take(*self.unpack("<Q")).decode(errors="replace")

    def check_finished(self) -> None:
        if self.position != len(self.content):
            raise InputError(
                f"it is damaged: the model ends at byte {self.position:,}, not the file"
            )


def parse_ubjson(content: bytes) -> Any:
    """Universal Binary JSON (ubjson.org, draft 12). Typed arrays become NumPy arrays."""
    reader = _UbjsonReader(content)
    document = reader.value(reader.take(1), depth=0)
    reader.check_finished()
    return document


class _UbjsonReader(Cursor):
    def value(self, marker: bytes, depth: int) -> Any:
        if marker in _NUMBERS:
            return self.unpack(_NUMBERS[marker])[0]
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        if marker in (b"S", b"C"):
            return self._text(self._length() if marker == b"S" else 1)
        if marker in (b"[", b"{"):
            return self._container(marker == b"{", depth + 1)
        raise self._damaged(f"{marker!r} starts no value")

    def _container(self, keyed: bool, depth: int) -> Any:
        if depth > MAX_NESTING:
            raise InputError(f"its UBJSON is nested more than {MAX_NESTING} deep")
        marker = self.take(1) if self._next_is(b"$") else None
        count = self._length() if self._next_is(b"#") else None
        if marker is not None:
            # A constant takes no bytes, so the file's size would not bound the count.
            if count is None or marker in _CONSTANTS:
                raise self._damaged("a typed container needs a count, and a type with content")
            if marker in _NUMBERS and not keyed:
                return self.array(_NUMBERS[marker], count)
        keys: list[str] = []
        values: list[Any] = []
        while len(values) != count:
            if count is None and self._next_is(b"}" if keyed else b"]"):
                break
            if keyed:
                keys.append(self._text(self._length()))
            values.append(self.value(marker or self.take(1), depth))
        return dict(zip(keys, values, strict=True)) if keyed else values

    def _next_is(self, marker: bytes) -> bool:
        found = self.content.startswith(marker, self.position)
        self.position += found
        return found

    def _length(self) -> int:
        layout = _INTEGERS.get(self.take(1))
        length: int = self.unpack(layout)[0] if layout else -1
        if length < 0:
            raise self._damaged("a length must be an integer, 0 or more")
        return length

    def _text(self, n_bytes: int) -> str:
        try:
            return self.take(n_bytes).decode()
        except UnicodeDecodeError:
            raise self._damaged("a string is not UTF-8") from None

    def _damaged(self, fault: str) -> InputError:
        return InputError(f"its UBJSON is damaged near byte {self.position:,}: {fault}")


@contextmanager
def reading_file_of(library: str, version: Sequence[int]) -> Iterator[None]:
    """Warn of a file from a release that is newer than any tested, or say so in its refusal."""
    tested = NEWEST_TESTED[library]
    stated = tuple(version[: len(tested)])
    newer = f"{library} {_dotted(stated)}, and warpwood is tested only up to {_dotted(tested)}"
    try:
        yield
    except InputError as error:
        if stated > tested:
            raise InputError(f"{error} (it was saved by {newer})") from error
        raise
    if stated > tested:
        warnings.warn(
            f"This model was saved by {newer}. Compare some predictions with {library}'s, or "
            "give load_forest the model object, which it checks",
            stacklevel=3,
        )


def _dotted(version: Sequence[int]) -> str:
    return ".".join(map(str, version))
