"""Turn a file in any usual encoding and line ending into UTF-8 blocks of whole lines."""

import codecs
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from warpwood.errors import InputError
from warpwood.io.files import CODECS, Source

BLOCK_BYTES = 4 * 2**20
MAX_LINE_BYTES = 16 * 2**20

_ASCII = bytes(range(128))
_SAMPLE_BYTES = 4096
# With every encoding to choose from, chardet takes short Windows-1252 text for others.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_ENCODING_HINT = "Name the encoding with encoding= (--encoding), or save the file as UTF-8"
_NOT_TEXT = dict.fromkeys(CODECS, "compressed twice. Unpack it once") | {
    "ZIP": "a ZIP file or an Excel workbook. Unpack it, or save the sheet as CSV",
    "Excel": "an Excel workbook. Save the sheet as CSV",
    "pickle": "a pickle, which is never opened. Save the table as CSV or Parquet",
    "XML": "XML, not a table. Export it as CSV or Parquet",
    "Feather 1": "in version 1 of Feather. Save it in version 2",
    "Git LFS": "a Git LFS pointer. Fetch the real file with `git lfs pull`",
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
    if encoding is None:
        if source.signature in _NOT_TEXT:
            raise InputError(f"{source.name} is {_NOT_TEXT[source.signature]}")
        if b"\0" in (start := source.start(_SAMPLE_BYTES)):  # its lines are found only once decoded
            encoding = _encoding_of(start, source)
    chunks = source.chunks(n_bytes or BLOCK_BYTES)
    if encoding is not None:
        chunks, encoding = _transcoded(chunks, encoding, source.name), "utf-8"
    line = 1
    for data in _whole_lines(chunks, source.name):
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if b"\0" in data:
            place = _place(source, data, data.index(0), line)
            raise InputError(
                f"{place}: this is not text, as it holds a zero byte. {_ENCODING_HINT}"
            )
        if not data.isascii():
            data, encoding = _as_utf8(source, data, line, encoding)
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


class Rewritten(Source):
    """A view of `source` in UTF-8, whose blocks have passed through `rewrite`, line for line."""

    def __init__(
        self, source: Source, encoding: str | None, rewrite: Callable[[bytes], bytes]
    ) -> None:
        vars(self).update(vars(source))
        self._source, self._encoding, self._rewrite = source, encoding, rewrite

    def chunks(self, n_bytes: int) -> Iterator[bytes]:
        blocks = read_blocks(self._source, self._encoding, n_bytes)
        return (self._rewrite(block.data) for block in blocks)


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


def _as_utf8(source: Source, data: bytes, line: int, encoding: str | None) -> tuple[bytes, str]:
    """A block and its encoding, which is told where the first byte beyond ASCII turns up."""
    encoding = encoding or _encoding_of(data.lstrip(_ASCII).partition(b"\n")[0] + b"\n", source)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise InputError(
            f"{_place(source, data, error.start, line)}: byte {data[error.start]:#x} does "
            f"not fit {encoding}, which the rest suggests. {_ENCODING_HINT}"
        ) from error
    # Files that were joined end to end have byte-order marks in the middle too.
    return text.replace("\ufeff", "").encode(), encoding


def _encoding_of(sample: bytes, source: Source) -> str:
    import chardet

    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    if found is None:
        raise InputError(f"{source.name} is not text in any usual encoding. {_ENCODING_HINT}")
    if found == "cp1252":
        assumed = f"{source.name} is not UTF-8, so Windows-1252 was assumed"
        source.warn_once("encoding", f"{assumed}. {_ENCODING_HINT}")
    return str(found)


def _place(source: Source, data: bytes, offset: int, first_line: int) -> str:
    line = first_line + data.count(b"\n", 0, offset)
    return f"{source.name}, line {line}"
