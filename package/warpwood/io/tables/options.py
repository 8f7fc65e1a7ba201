"""What a caller may say about a text table. Whatever is left unsaid is detected."""

from collections.abc import Collection
from dataclasses import dataclass

from warpwood.errors import InputError
from warpwood.io.parts import Paths, describe
from warpwood.scalars import integer

FORMATS = ("csv", "tsv", "parquet", "feather")

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}


@dataclass(frozen=True)
class TableOptions:
    """Settle how a file of rows is read. Whatever is left as None is detected.

    Parameters
    ----------
    delimiter : str, optional
        One character, or "tab". " " or "space" is any run of blanks.
    header : bool, optional
        Whether the first row names the columns.
    skip_rows : int, optional
        Lines to pass over. If it is given, no title rows are looked for.
    decimal : {".", ","}, optional
        The mark that starts a fraction.
    encoding : str, optional
        Any text encoding that Python knows.
    comments : str, optional
        The characters that start a comment line; "" for none.
    format : str, optional
        "csv", "tsv", "parquet", "feather", "npy", "libsvm" or "libsvm-unlabeled".

    Examples
    --------
    >>> from warpwood.io.tables import TableOptions
    >>> TableOptions(delimiter="space", header=False).delimiter
    ' '
    """

    delimiter: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    decimal: str | None = None
    encoding: str | None = None
    comments: str | None = None
    format: str | None = None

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
        if isinstance(self.format, str):
            object.__setattr__(self, "format", self.format.lower().lstrip("."))


def check_format(options: TableOptions, allowed: Collection[str]) -> None:
    if options.format not in (None, *allowed):
        raise InputError(f"format must be one of {', '.join(allowed)}, not {options.format!r}")


def _is_punctuation(text: object) -> bool:
    return isinstance(text, str) and all(
        char.isascii() and not char.isalnum() and char not in '"\r\n\0' for char in text
    )


@dataclass(frozen=True)
class TableFile:
    """A path with its options, to pass wherever rows are taken.

    Parameters
    ----------
    path : path or sequence of paths
        A file, a folder or a glob, or several of them, which are read as one table.
    options : TableOptions
        How to read it.

    Examples
    --------
    >>> from warpwood.io.tables import TableFile, TableOptions
    >>> print(TableFile(["may.csv", "june.csv"], TableOptions(decimal=",")))
    may.csv, june.csv
    """

    path: Paths
    options: TableOptions

    def __fspath__(self) -> str:
        return describe(self.path)  # the path itself, unless there are several

    __str__ = __fspath__


def with_options(path: Paths) -> TableFile:
    return path if isinstance(path, TableFile) else TableFile(path, TableOptions())


@dataclass(frozen=True)
class Conventions:
    """What a reader knows about its kind of table. The defaults suit rows of features."""

    names: frozenset[str] = frozenset()  # likely column names, as `plain_name` gives them
    # In an edge list any word or number can be a node, so a header needs more proof, `#` and `%`
    # always start a comment, and a row of empty cells is blank rather than all missing.
    edge_list: bool = False
    skips_empty_rows: bool = False  # that last rule alone, where no row can be all missing
    by_position: bool = False  # whatever `names` there are, so all parts need one order of columns
    ragged: bool = False  # rows may differ in length, so long as they hold the wanted cells
