"""Read a binary file without trusting any length that it states."""

import struct
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from warpwood.arrays import HostArray
from warpwood.errors import InputError


class Cursor:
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
