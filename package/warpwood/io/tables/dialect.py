"""How a text table is laid out."""

from dataclasses import dataclass, field

from warpwood.io.lines.delimiters import NAMES
from warpwood.io.lines.numbers import MISSING, is_number
from warpwood.io.lines.splitting import Row


@dataclass
class Dialect:
    delimiter: str
    comment_marks: str
    first_line: int  # where the rows start
    width: int = 0
    names: list[str] | None = None
    header: Row | None = None
    may_miss_header: bool = False  # none was found, and the caller did not say that there is none
    decimal: str | None = None
    comments: list[str] = field(default_factory=list)
    sample: list[list[str]] = field(default_factory=list)  # the first rows of the full width
    notes: list[str] = field(default_factory=list)
    guesses_comments: bool = False  # the caller did not name the marks
    hashes: bool = False  # whether a row may start as a comment does, like the category "# 1"
    numeric: list[int] = field(default_factory=list)  # the columns that then tell the two apart

    @property
    def delimiter_name(self) -> str:
        return NAMES.get(self.delimiter, repr(self.delimiter))

    def could_be_row(self, comment: Row) -> bool:
        """Whether a comment line could also be a row whose first cell starts with the mark."""
        first = comment.cells[0]
        return len(comment.cells) == self.width and len(first) > 1 and first[1] not in " \t#%"

    def is_row(self, comment: Row) -> bool:
        """Whether a comment line among a model's rows has a row's cells, numbers included."""
        if self.could_be_row(comment) or not self.hashes or len(comment.cells) != self.width:
            return self.could_be_row(comment)
        return all(is_number(cell := comment.cells[at]) or cell in MISSING for at in self.numeric)

    def is_clearly_row(self, comment: Row) -> bool:
        has_number = any(map(is_number, comment.cells))
        return self.could_be_row(comment) or (has_number and self.is_row(comment))
