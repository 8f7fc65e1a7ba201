"""What a caller may say about a text table. Whatever is left unsaid is detected."""

import os
from dataclasses import dataclass

from warpwood.errors import InputError
from warpwood.io.files import PathLike
from warpwood.scalars import integer

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}


@dataclass(frozen=True)
class TableOptions:
    """The user's word on a file that could be read in more than one way."""

    delimiter: str | None = None  # one character or "tab"; " " or "space" is any run of blanks
    header: bool | None = None
    skip_rows: int | None = None  # lines to pass over; if given, no title rows are looked for
    decimal: str | None = None
    encoding: str | None = None
    comments: str | None = None  # each character starts a comment line; "" for none

    def __post_init__(self) -> None:
        if self.delimiter is not None:
            delimiter = _DELIMITER_NAMES.get(str(self.delimiter), self.delimiter)
            if not _is_punctuation(delimiter) or len(delimiter) != 1:
                raise InputError(
                    "delimiter must be one punctuation character, 'tab' or 'space', "
                    f"not {self.delimiter!r}"
                )
            object.__setattr__(self, "delimiter", delimiter)
        if not isinstance(self.header, bool | None):
            raise InputError(f"header must be True, False or None, not {self.header!r}")
        if self.skip_rows is not None:
            object.__setattr__(self, "skip_rows", integer(self.skip_rows, "skip_rows"))
        if not isinstance(self.decimal, str | None) or self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}")
        if self.comments is not None and not _is_punctuation(self.comments):
            raise InputError(f"comments must be characters such as '#%', not {self.comments!r}")
        if self.encoding is not None:
            try:
                "\n".encode(self.encoding)
            except (LookupError, TypeError, ValueError) as error:
                raise InputError(
                    f"encoding must name a text encoding such as 'cp1251', not {self.encoding!r}"
                ) from error


def _is_punctuation(text: object) -> bool:
    return isinstance(text, str) and all(
        char.isascii() and not char.isalnum() and char not in '"\r\n\0' for char in text
    )


@dataclass(frozen=True)
class TableFile:
    """A path that carries its options through code that only passes it on."""

    path: PathLike
    options: TableOptions

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return os.fspath(self.path)


@dataclass(frozen=True)
class Conventions:
    """What a reader knows about its kind of table. The defaults suit rows of features."""

    names: frozenset[str] = frozenset()  # likely column names, as `plain_name` gives them
    # In an edge list any word or number can be a node, so a header needs more proof, `#` and `%`
    # always start a comment, and a row of empty cells is blank rather than all missing.
    edge_list: bool = False
    ragged: bool = False  # rows may differ in length, so long as they hold the wanted cells
