"""Category names as XGBoost stores them: joined UTF-8 text, and where each name starts.

Given a pandas frame, XGBoost before 3.4 counts those offsets in characters, and then keeps only
that many bytes. So names that are not ASCII shift every later one, and the last are cut off. Given
Arrow's or Polars' strings it counts bytes, and loses nothing. The file does not say which it was.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from warpwood.errors import InputError
from warpwood.support.wording import listed


@dataclass(frozen=True)
class CutNames:
    hexadecimal: str
    offsets: tuple[int, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "offsets", tuple(map(int, self.offsets)))
        rising = all(start <= stop for start, stop in pairwise(self.offsets))
        if not (rising and self.offsets[:1] == (0,) and self.offsets[-1] == len(self._bytes)):
            raise InputError("the offsets of its category names do not match their text")

    @classmethod
    def of(cls, names: Iterable[str]) -> "CutNames":
        """Whole names, counted in bytes."""
        encoded = [name.encode(errors="replace") for name in names]
        return cls(b"".join(encoded).hex(), tuple(accumulate(map(len, encoded), initial=0)))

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

    def by_bytes(self) -> tuple[str, ...] | None:
        """The names if the offsets count bytes, or None if they cannot."""
        stored = self._bytes
        try:
            return tuple(stored[start:stop].decode() for start, stop in pairwise(self.offsets))
        except UnicodeDecodeError:
            return None

    def likeliest(self) -> tuple[str | None, ...]:
        """The names if they came from pandas, with None for those that were cut."""
        return tuple(name if len(name) == size else None for name, size in self._by_characters())

    def restored(self, seen: Sequence[object]) -> tuple[str | None, ...]:
        """The names, completed from those `seen` in the rows as far as that is certain."""
        texts = [name for name in seen if isinstance(name, str)]
        for whole in (texts, sorted(texts)):
            if self._would_store(whole):
                return tuple(whole)
        known, names, by_bytes = set(texts), list(self.likeliest()), self.by_bytes() or ()
        found_by_bytes, found = known.intersection(by_bytes), known.intersection(names)
        if len(found_by_bytes) > len(found):
            return by_bytes
        if len(found_by_bytes) == len(found) and (
            moved := sorted(name for name in found if _code(name, by_bytes) != _code(name, names))
        ):
            raise _unsettled(f"the categories {listed(moved)} so that they can be read in two ways")
        spare = known.difference(names)
        for i, (start, size) in enumerate(self._by_characters()):
            if names[i] is None:
                fitting = [name for name in spare if len(name) == size and name.startswith(start)]
                if len(fitting) > (1 if start else 0):
                    raise _unsettled(
                        f"too little of its names to recognise {listed(sorted(fitting))}"
                    )
                names[i] = next(iter(fitting), None)
                spare -= set(fitting)
        return tuple(names)

    def _would_store(self, names: list[str]) -> bool:
        same_lengths = tuple(accumulate(map(len, names), initial=0)) == self.offsets
        return same_lengths and "".join(names).encode(errors="replace").startswith(self._bytes)


def _unsettled(what: str) -> InputError:
    return InputError(
        f"XGBoost before 3.4 stores {what}. Give the column the categorical dtype that it had in "
        "training, which lists all the categories, or train the model with a newer XGBoost"
    )


def _code(name: str, names: Sequence[str | None]) -> int | None:
    return names.index(name) if name in names else None
