"""Category names as XGBoost stores them: joined UTF-8 text, and where each name starts.

Given a pandas frame, XGBoost 3.2 counts those offsets in characters, and then keeps only that
many bytes. So names that are not ASCII shift every later one, and the last are cut off. Given
Arrow's or Polars' strings it counts bytes, and loses nothing. The file does not say which it was.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from warpwood.errors import InputError


@dataclass(frozen=True)
class CutNames:
    hexadecimal: str
    offsets: tuple[int, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "offsets", tuple(map(int, self.offsets)))
        rising = all(start <= stop for start, stop in pairwise(self.offsets))
        if not (rising and self.offsets[:1] == (0,) and self.offsets[-1] == len(self._bytes)):
            raise InputError("the offsets of its category names do not match their text")

    @property
    def _bytes(self) -> bytes:
        return bytes.fromhex(self.hexadecimal)

    @property
    def is_ascii(self) -> bool:
        return self._bytes.isascii()

    def _by_characters(self) -> list[tuple[str, int]]:
        """What is left of each name, and how long it was."""
        text = self._bytes.decode(errors="ignore")
        return [(text[start:stop], stop - start) for start, stop in pairwise(self.offsets)]

    def likeliest(self) -> tuple[str | None, ...]:
        """The names if they came from pandas, with None for those that were cut."""
        return tuple(name if len(name) == size else None for name, size in self._by_characters())

    def restored(self, seen: Sequence[object]) -> tuple[str | None, ...]:
        """The names, completed from those `seen` in the rows as far as that is certain."""
        texts = [name for name in seen if isinstance(name, str)]
        for listed in (texts, sorted(texts)):
            if self._would_store(listed):
                return tuple(listed)
        known, stored = set(texts), self._bytes
        by_bytes = tuple(stored[a:b].decode(errors="replace") for a, b in pairwise(self.offsets))
        names = list(self.likeliest())
        if len(known.intersection(by_bytes)) > len(known.intersection(names)):
            return by_bytes
        spare = known.difference(names)
        for i, (start, size) in enumerate(self._by_characters()):
            if start and names[i] is None:
                fitting = [name for name in spare if len(name) == size and name.startswith(start)]
                names[i] = fitting[0] if len(fitting) == 1 else None
        return tuple(names)

    def _would_store(self, names: list[str]) -> bool:
        same_lengths = tuple(accumulate(map(len, names), initial=0)) == self.offsets
        return same_lengths and "".join(names).encode(errors="replace").startswith(self._bytes)
