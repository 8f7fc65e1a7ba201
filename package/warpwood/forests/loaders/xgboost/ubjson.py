"""A reader of Universal Binary JSON (ubjson.org, draft 12). Typed arrays become NumPy arrays."""

from typing import Any

from warpwood.errors import InputError
from warpwood.forests.loaders.cursor import Cursor

MAX_NESTING = 64

_INTEGERS = {b"i": ">b", b"U": ">B", b"I": ">h", b"l": ">i", b"L": ">q"}
_NUMBERS = _INTEGERS | {b"d": ">f", b"D": ">d"}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def parse(content: bytes) -> Any:
    reader = _Reader(content)
    document = reader.value(reader.take(1), depth=0)
    reader.check_finished()
    return document


class _Reader(Cursor):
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
