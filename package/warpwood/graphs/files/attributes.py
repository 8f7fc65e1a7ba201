"""The edge lists of `networkx.write_edgelist`, whose rows end in a dictionary of attributes.

Each dictionary is replaced by its weight as the file is read, and never evaluated. What is left is
an ordinary table with the same line numbers.
"""

import re
from dataclasses import replace
from functools import lru_cache

from warpwood.graphs.building.unused import Unused
from warpwood.graphs.files.request import Request, top_lines
from warpwood.io import arrow_files
from warpwood.io.files import Source
from warpwood.io.lines.blocks import Rewritten

WEIGHT_COLUMN = 2

_START = re.compile(r"([ \t,;|])\{(?:\}$|'[^']*+': )")
_STRING_OR_BRACKET = re.compile(r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[][(){}]""")
_VALUE = re.compile(r": (?:np\.\w++\()?([^,)}]*+)")


class AttributeRows:
    """Rewrites an edge list as it is read, replacing each attribute dictionary by its weight."""

    def __init__(self, first_row: str, delimiter: str, request: Request) -> None:
        sample = dict(re.findall(f"'([^']*)'{_VALUE.pattern}", first_row))
        self.unused = Unused.among(sample, sought=True)
        self._opening = delimiter + "{"
        self._encoding = request.table.encoding
        column = request.weight_column
        self.is_named = isinstance(column, str) and not column.isdecimal()
        self.attribute = str(column) if self.is_named else "weight"
        self.has_weights = False  # whether any row so far had the attribute
        layout = replace(request.table, delimiter=delimiter, header=bool(request.table.header))
        layout = replace(layout, decimal=".", encoding=None)
        weights = WEIGHT_COLUMN if self.is_named or column is None else column
        self.request = replace(request, weight_column=weights, table=layout)

    def view(self, source: Source) -> Source:
        return Rewritten(source, self._encoding, self._rewrite)

    def _rewrite(self, data: bytes) -> bytes:
        weight_in = lru_cache(maxsize=4096)(self._weight_in)
        lines = data.decode().split("\n")
        for at, line in enumerate(lines):
            ends, opening, attributes = line.partition(self._opening)
            if attributes.rstrip().endswith("}"):
                lines[at] = ends + opening[0] + weight_in(attributes)
        return "\n".join(lines).encode()

    def _weight_in(self, attributes: str) -> str:
        """The cell for a dictionary's text after its first brace. As in NetworkX, 1 by default."""
        key, depth = repr(self.attribute), 0
        for token in _STRING_OR_BRACKET.finditer(attributes) if key in attributes else ():
            depth += (token[0] in "([{") - (token[0] in ")]}")
            if depth == 0 and token[0] == key and (value := _VALUE.match(attributes, token.end())):
                self.has_weights = True
                return re.sub(r'[\s";|]', "_", value[1])  # still one cell, if it is no number
        return "1"


def find_attribute_rows(source: Source, request: Request) -> AttributeRows | None:
    """The views, if the file's first row ends in a dictionary."""
    options = request.table
    if source.signature in arrow_files.SIGNATURES:
        return None
    marks = "#%" if options.comments is None else options.comments
    first = next((text for _, text in top_lines(source, request) if text[0] not in marks), "")
    start = _START.search(first) if first.endswith("}") else None
    if start is None or options.delimiter not in (None, start[1]):
        return None
    return AttributeRows(first, start[1], request)
