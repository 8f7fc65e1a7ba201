"""The sizes that an Arrow file's compressed batches claim, which pyarrow tells only by unpacking.

Each compressed buffer opens with its unpacked length, and FlatBuffers tables say where the buffers
lie. The field numbers are those of `File.fbs` and `Message.fbs` in Arrow's specification.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from warpwood.io.compression import check_expansion
from warpwood.io.files import Source
from warpwood.support.memory import check_fits

_FOOTER_DICTIONARIES, _FOOTER_BATCHES = 2, 3
_MESSAGE_KIND, _MESSAGE_HEADER, _MESSAGE_BODY_LENGTH = 1, 2, 3
_DICTIONARY_DATA, _BATCH_BUFFERS, _BATCH_COMPRESSION = 1, 2, 3
_IS_DICTIONARY, _IS_BATCH = 2, 3
_CONTINUATION = -1
_OLD_COMPRESSION = b"ARROW:experimental_compression"  # how Arrow 0.17 said it
_TRAILER_BYTES = 10  # the footer's length, and "ARROW1"


class _Table(NamedTuple):
    data: bytes
    start: int

    def find(self, field: int) -> int | None:
        index = self.start - self._read("<i", self.start)
        is_listed = 4 + 2 * field < self._read("<H", index)
        offset = self._read("<H", index + 4 + 2 * field) if is_listed else 0
        return self.start + offset if offset else None

    def number(self, field: int, layout: str) -> int:
        return 0 if (at := self.find(field)) is None else self._read(layout, at)

    def table(self, field: int) -> "_Table":
        if (at := self.find(field)) is None:
            raise OSError("its metadata is incomplete")
        return _Table(self.data, at + self._read("<I", at))

    def structs(self, field: int, layout: str) -> Iterator[tuple[int, ...]]:
        if self.find(field) is not None:
            at = self.table(field).start
            n_bytes = self._read("<I", at) * struct.calcsize(layout)
            yield from struct.iter_unpack(layout, self.data[at + 4 : at + 4 + n_bytes])

    def _read(self, layout: str, at: int) -> int:
        return int(struct.unpack_from(layout, self.data, at)[0])


def check_claims(source: Source) -> None:
    """Refuse a bomb, and a batch that cannot fit in memory. Damage raises `OSError`."""
    n_unpacked = largest = 0
    try:
        for message, body in _listed(source) if source.signature == "Feather" else _walked(source):
            n_bytes = sum(_unpacked_lengths(source, message, body))
            n_unpacked, largest = n_unpacked + len(message.data) + n_bytes, max(largest, n_bytes)
            check_expansion(source.name, "compression", source.size, n_unpacked)
    except struct.error as error:
        raise OSError("its metadata is damaged") from error
    check_fits(largest, f"{source.name} holds a compressed batch")


def _listed(source: Source) -> Iterator[tuple[_Table, int]]:
    """The messages that a file's footer lists, each with the offset of its body."""
    end = source.size - _TRAILER_BYTES
    length = _integer(source, end, 4)
    footer = _root(_bytes(source, end - length, length))
    for field in (_FOOTER_DICTIONARIES, _FOOTER_BATCHES):
        for offset, metadata_length, _ in footer.structs(field, "<qi4xq"):
            yield _root(_metadata(source, offset)[0]), offset + metadata_length


def _walked(source: Source) -> Iterator[tuple[_Table, int]]:
    """Likewise for a stream, where each message follows the last."""
    offset = 0
    while offset < source.size:
        metadata, body = _metadata(source, offset)
        if not metadata:
            return
        message = _root(metadata)
        yield message, body
        offset = body + message.number(_MESSAGE_BODY_LENGTH, "<Q")


def _unpacked_lengths(source: Source, message: _Table, body: int) -> Iterator[int]:
    kind = message.number(_MESSAGE_KIND, "<B")
    if kind not in (_IS_DICTIONARY, _IS_BATCH):
        return
    header = message.table(_MESSAGE_HEADER)
    batch = header.table(_DICTIONARY_DATA) if kind == _IS_DICTIONARY else header
    if batch.find(_BATCH_COMPRESSION) is not None or _OLD_COMPRESSION in message.data:
        for offset, length in batch.structs(_BATCH_BUFFERS, "<qq"):
            if length > 0:  # a buffer that was stored as it is claims -1
                yield max(0, _integer(source, body + offset, 8))


def _metadata(source: Source, offset: int) -> tuple[bytes, int]:
    """A message's metadata, and the offset at which it ends."""
    start = offset + (8 if _integer(source, offset, 4) == _CONTINUATION else 4)
    length = _integer(source, start - 4, 4)
    return _bytes(source, start, length), start + length


def _root(data: bytes) -> _Table:
    return _Table(data, int.from_bytes(data[:4], "little"))


def _integer(source: Source, offset: int, n_bytes: int) -> int:
    return int.from_bytes(_bytes(source, offset, n_bytes), "little", signed=True)


def _bytes(source: Source, offset: int, n_bytes: int) -> bytes:
    if not 0 <= offset <= offset + n_bytes <= source.size:
        raise OSError("it is damaged or cut off")
    source.file.seek(offset)
    return source.file.read(n_bytes)
