"""Turn a file in any usual encoding and line ending into UTF-8 blocks of whole lines."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from warpwood.errors import InputError
from warpwood.io.files import Source

BLOCK_BYTES = 4 * 2**20
MAX_LINE_BYTES = 16 * 2**20

_ENCODING_HINT = "Name the encoding with encoding= (--encoding), or save the file as UTF-8"
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_TEXT = {
    b"PK\x03\x04": "a ZIP file or an Excel workbook. Unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    b"BZh91AY": "compressed with bzip2. Unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it, or use gzip",
    b"\x1f\x8b": "compressed twice. Unpack it once",
    b"\x80\x04\x95": "a pickle, which is never opened. Save the table as CSV or Parquet",
    b"\x80\x05\x95": "a pickle, which is never opened. Save the table as CSV or Parquet",
    b"<?xml": "XML, not a table. Export it as CSV or Parquet",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the real file with `git lfs pull`",
}


@dataclass(frozen=True)
class Block:
    data: bytes  # UTF-8; every line, the last included, ends with "\n"
    first_line: int  # counted from 1
    n_lines: int
    is_last: bool = False  # set only by readers that look ahead

    def from_line(self, line: int) -> "Block":
        """The part of this block that starts at `line` or later."""
        skipped = min(line - self.first_line, self.n_lines)
        if skipped <= 0:
            return self
        rest = self.data.split(b"\n", skipped)[-1]
        return Block(rest, self.first_line + skipped, self.n_lines - skipped)

    def joined(self, following: "Block") -> "Block":
        return Block(self.data + following.data, self.first_line, self.n_lines + following.n_lines)


def read_blocks(
    source: Source, encoding: str | None = None, n_bytes: int | None = None
) -> Iterator[Block]:
    """The whole text. With no `encoding` it is UTF-8, 16 or 32, or else Windows-1252."""
    encoding = encoding or _wide_encoding(source)
    chunks = source.chunks(n_bytes or BLOCK_BYTES)
    if encoding is not None:
        chunks = _transcoded(chunks, encoding, source.name)
    narrow = _NarrowText(source.name)
    line = 1
    for data in _whole_lines(chunks, source.name):
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        data = narrow.as_utf8(data, line)
        n_lines = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        yield Block(data, line, n_lines)
        line += n_lines


def read_lines(
    source: Source, encoding: str | None, first_line: int = 1
) -> Iterator[tuple[int, str]]:
    """Each line with its number, for a look at the top of a file."""
    for whole in read_blocks(source, encoding, 2**16):
        block = whole.from_line(first_line)
        yield from enumerate(block.data.decode().split("\n")[:-1], block.first_line)


def _wide_encoding(source: Source) -> str | None:
    start = source.start(512)
    for magic, what in _NOT_TEXT.items():
        if start.startswith(magic):
            raise InputError(f"{source.name} is {what}")
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) // 16 + 4 * min(even, odd):  # the high bytes of ASCII
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _transcoded(chunks: Iterator[bytes], encoding: str, name: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for chunk in chain(chunks, [b""]):
            yield decoder.decode(chunk, final=not chunk).encode()
    except UnicodeError as error:
        raise InputError(f"{name} is not {encoding} text: {error}. {_ENCODING_HINT}") from error


def _whole_lines(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    rest = bytearray()
    for chunk in chunks:
        # A carriage return at the very end may be the first half of a line ending.
        if cut := chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1:
            yield b"".join((rest, memoryview(chunk)[:cut]))
            rest.clear()
        rest += chunk[cut:]
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(f"{name} has a line of over {MAX_LINE_BYTES // 2**20} MB")
    if rest := rest.removesuffix(b"\x1a"):  # DOS marks the end of a file
        yield bytes(rest) + b"\n"


class _NarrowText:
    """Chooses between UTF-8 and Windows-1252 where the first byte beyond ASCII turns up."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._encoding: str | None = None

    def as_utf8(self, data: bytes, first_line: int) -> bytes:
        if b"\0" in data:
            place = self._place(data, data.index(0), first_line)
            raise InputError(f"{place}: this is not text, as it holds a zero byte")
        if data.isascii():
            return data
        if self._encoding is None:
            some_utf8 = not data.decode(errors="ignore").isascii()
            self._encoding = "utf-8" if some_utf8 else "cp1252"
        try:
            # Files that were joined end to end have byte-order marks in the middle too.
            return data.decode(self._encoding).replace("\ufeff", "").encode()
        except UnicodeDecodeError as error:
            raise InputError(
                f"{self._place(data, error.start, first_line)}: byte {data[error.start]:#x} does "
                f"not fit {self._encoding}, which the rest suggests. {_ENCODING_HINT}"
            ) from error

    def _place(self, data: bytes, offset: int, first_line: int) -> str:
        line = first_line + data.count(b"\n", 0, offset)
        return f"{self._name}, line {line}"
