"""Read a square matrix in Matrix Market, SMAT, DIMACS or NPZ format.

The entries go through the table reader: it names lines, and reads what `scipy.io.mmread` would
cut short, such as a decimal comma. The nodes are 0..n-1, as in SciPy, except in DIMACS.
"""

import re
import zipfile
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from warpwood.arrays import INT32_MAX, HostArray
from warpwood.errors import InputError
from warpwood.graphs.building.edges import both_ways
from warpwood.graphs.files.edge_list import BYTES_PER_EDGE, present_numbers
from warpwood.graphs.files.request import Reading, Request, as_requested, top_lines
from warpwood.graphs.graph import Graph
from warpwood.io.files import Source, check_expansion
from warpwood.io.lines.blocks import Rewritten
from warpwood.io.tables import Batch, Conventions, Kind, table_of
from warpwood.support.memory import check_fits
from warpwood.support.wording import quoted

BYTES_PER_NODE = 48  # while the graph is built

_BANNER = re.compile(r"%+\s*MatrixMarket\b", re.IGNORECASE)
_BANNER_WORDS = (
    ("matrix",),
    ("coordinate", "array"),
    ("real", "double", "integer", "unsigned-integer", "pattern", "complex"),
    ("general", "symmetric", "skew-symmetric", "hermitian"),
)

# The problems that a DIMACS file may pose.
_DIRECTED = ("sp", "max", "asn")
_UNDIRECTED = ("edge", "edges", "col", "tw", "td", "ds")
_PROBLEM = re.compile(r"p\s+(\w+)\s+([0-9]{1,30})\s+([0-9]{1,30})")
_NO_EDGE = "cn"  # a comment, and what is said of one node


class _Header(NamedTuple):
    note: str
    line: int  # the one that gives the sizes
    n_nodes: int
    n_entries: int
    field: str = "real"
    symmetry: str = "general"
    dense: bool = False
    first_index: int = 1  # what the file calls its first node
    first_label: int = 0  # and what the graph does


def read_matrix_market(source: Source, request: Request) -> Reading:
    number, banner = next(top_lines(source, request), (1, ""))
    if not _BANNER.match(banner):
        raise InputError(
            f"{source.name} must start with a %%MatrixMarket banner, not {quoted(banner)}. To read "
            "it as an edge list, pass skip_rows= (--skip-rows) with the lines above the edges"
        )
    words = _BANNER.sub("", banner).lower().split()
    for word, allowed in zip([*words, "", "", "", ""], _BANNER_WORDS, strict=False):
        if word not in allowed:
            raise InputError(
                f"{source.name}, line {number}: the Matrix Market banner has {quoted(word)} where "
                f"it needs {' or '.join(allowed)}"
            )
    _, layout, field, symmetry = words[:4]
    number, text = next(top_lines(source, request, "%"), (number + 1, ""))
    dense = layout == "array"
    n_nodes, n_entries = _sizes(source.name, number, text, 2 if dense else 3)
    if dense and symmetry != "general":
        n_entries = n_nodes * (n_nodes + (-1 if symmetry == "skew-symmetric" else 1)) // 2
    note = f"Matrix Market, {layout} {field} {symmetry}"
    header = _Header(note, number, n_nodes, n_entries, field, symmetry, dense)
    return _read_entries(source, header, request)


def read_smat(source: Source, request: Request) -> Reading:
    number, text = next(top_lines(source, request), (1, ""))
    sizes = _sizes(source.name, number, text, 3)
    return _read_entries(source, _Header("SMAT", number, *sizes, first_index=0), request)


def read_dimacs(source: Source, request: Request) -> Reading:
    """A `p` line gives the sizes, and each edge has an `a` or `e` line. The nodes are 1..n."""
    lines = top_lines(source, request, _NO_EDGE)
    number, text = next(lines, (1, ""))
    place, problem = f"{source.name}, line {number}", _PROBLEM.fullmatch(text)
    if problem is None or problem[1] not in (*_DIRECTED, *_UNDIRECTED):
        raise InputError(
            f"{place} must be a DIMACS problem line such as 'p sp 3 2', for one of "
            f"{', '.join(_DIRECTED + _UNDIRECTED)}, but is {quoted(text)}"
        )
    n_nodes, n_edges = checked_sizes(place, int(problem[2]), int(problem[3]))
    directed = problem[1] in _DIRECTED
    field = "real" if len(next(lines, (0, ""))[1].split()) > 3 else "pattern"
    note, symmetry = f"DIMACS, {problem[1]}", "general" if directed else "symmetric"
    header = _Header(note, number, n_nodes, n_edges, field, symmetry, first_label=1)
    rewrite = partial(_numbers_only, b"a" if directed else b"e")
    edges = Rewritten(source, request.table.encoding, rewrite)
    in_utf8 = replace(request, table=replace(request.table, encoding=None))
    return _read_entries(edges, header, in_utf8)


def _numbers_only(letter: bytes, data: bytes) -> bytes:
    """The same lines, with each edge's letter and every other kind of line left blank."""
    text = (b"\n" + data).replace(b"\n%s " % letter, b"\n")
    if any(mark in text for mark in letter + _NO_EDGE.encode()):
        text = re.sub(rb"\n[ \t]*(?:%s[ \t]|[%s].*)" % (letter, _NO_EDGE.encode()), b"\n", text)
    return text[1:]


def read_npz(source: Source, request: Request) -> Reading:
    from scipy.sparse import load_npz

    source.refuse_compressed()
    try:
        n_bytes = sum(member.file_size for member in zipfile.ZipFile(source.file).infolist())
        check_expansion("it", "ZIP", source.size, n_bytes)
        check_fits(3 * n_bytes, "it holds a matrix")
        source.file.seek(0)
        matrix = load_npz(source.file)
        checked_sizes("its shape", max(matrix.shape), 0)
        graph = Graph.from_scipy(matrix, repeats=request.repeats)
    except Exception as error:  # SciPy raises whatever its code trips over
        title = "a matrix that scipy.sparse.save_npz wrote"
        raise InputError(f"{source.name} cannot be read as {title}: {error!s:.400}") from error
    return Reading(as_requested(graph, request), [f"a SciPy {matrix.format} matrix"])


def _sizes(name: str, number: int, text: str, count: int) -> tuple[int, int]:
    """The numbers of nodes and of entries."""
    place, words = f"{name}, line {number}", text.split()
    if len(words) != count or not all(re.fullmatch("[0-9]{1,30}", word) for word in words):
        needed = "rows, columns and entries" if count == 3 else "rows and columns"
        raise InputError(f"{place} must give the number of {needed}, but is {quoted(text)}")
    n_rows, n_columns = int(words[0]), int(words[1])
    if n_rows != n_columns:
        raise InputError(f"{place}: a graph's matrix must be square, not {n_rows} by {n_columns}")
    return checked_sizes(place, n_rows, int(words[2]) if count == 3 else n_rows**2)


def checked_sizes(place: str, n_nodes: int, n_entries: int) -> tuple[int, int]:
    """The sizes that a header claims, if such a graph can be built here."""
    if n_nodes >= INT32_MAX:
        raise InputError(f"{place}: a graph holds under {INT32_MAX:,} nodes, not {n_nodes:,}")
    n_bytes = n_nodes * BYTES_PER_NODE + n_entries * (8 + BYTES_PER_EDGE)
    check_fits(n_bytes, f"{place} claims {n_nodes:,} nodes and {n_entries:,} entries")
    return n_nodes, n_entries


def _read_entries(source: Source, header: _Header, request: Request) -> Reading:
    weighted = request.weighted and header.field != "pattern"
    if header.field == "complex" and (weighted or header.dense):
        raise InputError(
            f"{source.name} holds complex numbers, which cannot be weights. A coordinate file's "
            "edges can be read with weighted=False (--unweighted)"
        )
    rows, columns, values = _entries(source, header, request, weighted or header.dense)
    weights = values if weighted else None
    mirrored = header.symmetry != "general"
    directed = request.directed
    if directed is None:
        directed = header.symmetry in ("general", "skew-symmetric")
    elif not directed and weighted and header.symmetry == "skew-symmetric":
        raise InputError(
            f"{source.name} is skew-symmetric, so its weights have a direction. "
            "To read it as undirected, pass weighted=False (--unweighted) too"
        )
    if mirrored and directed:
        n_listed = len(rows)
        rows, columns, weights = both_ways(rows, columns, weights, undirected=True)
        if weights is not None and header.symmetry == "skew-symmetric":
            weights[n_listed:] *= -1

    first = header.first_label
    rows += first
    columns += first
    nodes, directed = np.arange(header.n_nodes) + first, directed or not mirrored
    graph = Graph.from_edges(
        rows, columns, weights, directed=directed, nodes=nodes, repeats=request.repeats
    )
    graph = as_requested(graph, request)
    notes = [header.note, "values are the weights" if weighted else "no weights"]
    if not weighted and header.field != "pattern":
        notes.append("ignored the values")
    return Reading(graph, notes, len(rows) - graph.n_edges)


def _entries(
    source: Source, header: _Header, request: Request, with_values: bool
) -> tuple[HostArray, HostArray, HostArray]:
    """The row, column and value of each entry, counted from 0. A dense matrix's zeros are none."""
    options = replace(request.table, delimiter=" ", header=False, skip_rows=header.line)
    table = table_of(source, options, Conventions(edge_list=True))
    n_indices = 0 if header.dense else 2
    n_wanted = n_indices + with_values
    if table.n_columns and (table.n_columns < n_wanted or (header.dense and table.n_columns > 1)):
        raise InputError(
            f"{source.name}: the lines after line {header.line} have {table.n_columns} numbers "
            f"each, but its header calls for {n_wanted}"
        )
    rows, columns, values = [np.empty(0, np.int32)], [np.empty(0, np.int32)], [np.empty(0)]
    n_read = 0
    kinds = dict.fromkeys(range(n_wanted), Kind.NUMBER)
    for batch in table.batches(kinds, progress=request.progress):
        if n_read + batch.n_rows > header.n_entries:
            raise InputError(
                f"{batch.where(header.n_entries - n_read)} is past the {header.n_entries:,} "
                f"entries that line {header.line} announces"
            )
        n_read += batch.n_rows
        for position, pieces in enumerate((rows, columns)[:n_indices]):
            pieces.append(_indices(batch, position, header))
        if with_values:
            values.append(present_numbers(table, batch, n_indices))
    if n_read < header.n_entries:
        raise InputError(
            f"{source.name}, line {header.line} announces {header.n_entries:,} entries, but the "
            f"file holds {n_read:,}; it may have been cut short"
        )
    if header.dense:
        return _nonzeros(np.concatenate(values), header)
    return np.concatenate(rows), np.concatenate(columns), np.concatenate(values)


def _indices(batch: Batch, position: int, header: _Header) -> HostArray:
    indices = batch.numbers(position) - header.first_index
    is_right = (indices >= 0) & (indices < header.n_nodes) & (indices == np.floor(indices))
    if not is_right.all():
        row = int(is_right.argmin())
        raise InputError(
            f"{batch.where(row)}: {batch.numbers(position)[row]:.15g} is not an index from "
            f"{header.first_index} to {header.n_nodes - 1 + header.first_index}"
        )
    return np.asarray(indices, np.int32)


def _nonzeros(values: HostArray, header: _Header) -> tuple[HostArray, HostArray, HostArray]:
    """A dense matrix comes column by column, and only its lower triangle if it has a symmetry."""
    kept = np.flatnonzero(values)
    if header.symmetry == "general":
        columns, rows = np.divmod(kept, max(header.n_nodes, 1))
        return rows, columns, values[kept]
    columns, rows = np.triu_indices(header.n_nodes, int(header.symmetry == "skew-symmetric"))
    return rows[kept], columns[kept], values[kept]
