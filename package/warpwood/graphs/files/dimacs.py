"""Read the DIMACS challenges' format: a `p` line of sizes, then an `a` or `e` line per edge."""

import re
from dataclasses import replace
from functools import partial

from warpwood.errors import InputError
from warpwood.graphs.files.matrix import MatrixHeader, checked_sizes, read_entries
from warpwood.graphs.files.request import Reading, Request, top_lines
from warpwood.io.files import Source
from warpwood.io.lines.blocks import Rewritten
from warpwood.support.wording import quoted

_DIRECTED = ("sp", "max", "asn")
_UNDIRECTED = ("edge", "edges", "col", "tw", "td", "ds")
_PROBLEM = re.compile(r"p\s+(\w+)\s+([0-9]{1,30})\s+([0-9]{1,30})")
_NO_EDGE = "cn"  # a comment, and what is said of one node


def read_dimacs(source: Source, request: Request) -> Reading:
    lines = (line for line in top_lines(source, request) if line[1][0] not in _NO_EDGE)
    number, text = next(lines, (1, ""))
    place, problem = f"{source.name}, line {number}", _PROBLEM.fullmatch(text)
    if problem is None or problem[1] not in (*_DIRECTED, *_UNDIRECTED):
        raise InputError(
            f"{place} must be a DIMACS problem line such as 'p sp 3 2', for one of "
            f"{', '.join(_DIRECTED + _UNDIRECTED)}, but is {quoted(text)}"
        )
    n_nodes, n_edges = checked_sizes(place, int(problem[2]), int(problem[3]))
    directed = problem[1] in _DIRECTED
    has_weights = len(next(lines, (0, ""))[1].split()) > 3
    header = MatrixHeader(
        *(f"DIMACS, {problem[1]}", number, n_nodes, n_edges),
        field="real" if has_weights else "pattern",
        symmetry="general" if directed else "symmetric",
        first_label=1,
    )
    rewrite = partial(_numbers_only, b"a" if directed else b"e")
    edges = Rewritten(source, request.table.encoding, rewrite)
    in_utf8 = replace(request, table=replace(request.table, encoding=None))
    return read_entries(edges, header, in_utf8)


def _numbers_only(letter: bytes, data: bytes) -> bytes:
    """The same lines, with each edge's letter and every other kind of line left blank."""
    text = (b"\n" + data).replace(b"\n%s " % letter, b"\n")
    if any(mark in text for mark in letter + _NO_EDGE.encode()):
        text = re.sub(rb"\n[ \t]*(?:%s[ \t]|[%s].*)" % (letter, _NO_EDGE.encode()), b"\n", text)
    return text[1:]
