"""Read the formats with a line for each node: adjacency lists, METIS, and matrices as tables."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.graphs.building.compressed import as_symmetric
from warpwood.graphs.files.edge_list import BYTES_PER_EDGE
from warpwood.graphs.files.matrix import checked_sizes
from warpwood.graphs.files.records import Collector
from warpwood.graphs.files.request import Reading, Request, as_requested, text_lines, top_lines
from warpwood.graphs.graph import Graph
from warpwood.io.columns import from_strings, to_numpy, to_strings
from warpwood.io.files import Source
from warpwood.io.lines.blocks import Block, read_blocks, read_lines
from warpwood.io.lines.numbers import is_number
from warpwood.io.lines.splitting import split_line
from warpwood.io.lines.words import BLOCK_BYTES, split_words
from warpwood.io.tables import MISSING, Conventions, Kind, Table, table_of
from warpwood.io.tables.cells import CellError, to_ids, to_numbers
from warpwood.io.tables.dialect import find_dialect, header_in_doubt
from warpwood.support.memory import check_fits
from warpwood.support.progress import progress_bar
from warpwood.support.wording import counted, listed, quoted

Entries = tuple[HostArray, HostArray, HostArray]  # rows, columns and values

# METIS's nodes, edges, flags for node sizes, node weights and edge weights, and weights per node.
_SIZES = re.compile(r"([0-9]{1,30})\s+([0-9]{1,30})(?:\s+([01]{1,3})(?:\s+([0-9]{1,6}))?)?")


def parse_adjlist(source: Source, found: Collector) -> None:
    """Undirected by default, as in NetworkX."""
    request, options = found.request, found.request.table
    marks = "#" if options.comments is None else options.comments
    remark = f" {marks[0]}" if marks else "\n"  # within a line it follows a blank: "a#x" is a name
    delimiter = None if options.delimiter == " " else options.delimiter
    lines = (line for line in text_lines(source, request) if line[0] not in marks)
    cells = (map(str.strip, line.partition(remark)[0].split(delimiter)) for line in lines)
    rows = list(filter(None, (list(filter(None, row)) for row in cells)))
    names = list(dict.fromkeys(name for row in rows for name in row))
    found.labels = dict(zip(names, _as_labels(names).tolist(), strict=True))
    arcs = [(head, other) for head, *others in rows for other in others]
    # An undirected edge is listed at both its ends, or else at the one whose line comes first.
    place = {row[0]: at for at, row in enumerate(rows)}
    leads_back = any(place.get(b, len(rows)) < place[a] for a, b in arcs)
    if request.directed is None and leads_back and set(arcs) != {(b, a) for a, b in arcs}:
        raise ValueError(
            "it lists its edges as a directed graph would. Pass directed=True (--directed) or "
            "directed=False (--undirected)"
        )
    for head, other in arcs:
        found.edge(head, other, {}, request.directed)


def read_adjacency(source: Source, request: Request) -> Reading:
    """Read a matrix. Only its size shows whether the top row and the left column are labels."""
    options = replace(request.table, header=False, skip_rows=request.table.skip_rows or 0)
    dialect = find_dialect(source, options, Conventions())
    if not dialect.width:
        raise InputError(f"{source.name} holds no matrix")
    line, text = next(read_lines(source, options.encoding, dialect.first_line))
    top = split_line(text, dialect.delimiter)
    below = replace(options, delimiter=dialect.delimiter, decimal=dialect.decimal, skip_rows=line)
    body = table_of(source, below, Conventions())
    width = body.n_columns or len(top)
    if len(top) not in (width, width - 1):
        raise InputError(
            f"{source.name}, line {line} has {counted(len(top), 'cell')}, but the matrix has "
            f"{width:,} columns. If it is a title, pass skip_rows={line} (--skip-rows {line})"
        )
    if len(top) > 2 and not top[-1] and all(top[1:-1]) and body.is_blank(width - 1):
        top, width = top[:-1], width - 1  # every line ends in a delimiter
    left, inner = _read_body(body, width, request.progress)

    header = request.table.header
    if header is None:
        header = _is_header(f"{source.name}, line {line}", top, left, width)
    n_nodes = len(left) + (not header)
    left_labels = width == n_nodes + 1 and (header or not _are_values([top[0], *left]))
    if width != n_nodes + left_labels or len(top) not in (width, n_nodes if header else width):
        raise InputError(
            f"{source.name} must hold a square matrix, but has {counted(n_nodes, 'row')} of "
            f"{counted(width, 'cell')}{f' below {len(top)} labels' if header else ''}. If its "
            "first row was misjudged, pass header= (--header, --no-header)"
        )
    # The cells by their place in the file: the top row is row 0, and the left column column 0.
    pieces = [inner]
    if not left_labels:
        rows, _, values = _entries(_values(source.name, left, dialect.decimal)[:, None])
        pieces.append((rows + 1, np.zeros_like(rows), values))
    if not header:
        cells = _values(source.name, top[left_labels:], dialect.decimal)
        rows, columns, values = _entries(cells[None, :])
        pieces.append((rows, columns + left_labels, values))
    rows, columns, values = map(np.concatenate, zip(*pieces, strict=True))
    rows, columns = rows - header, columns - left_labels

    names = top[-n_nodes:] if header else [top[0], *left] if left_labels else None
    if names is not None and (len(set(names)) < n_nodes or "" in names):
        raise InputError(f"{source.name} needs a label of its own for each node: {listed(names)}")
    if names is not None and header and left_labels:
        rows = _places(source.name, left, names)[rows]
    labels = np.arange(n_nodes) if names is None else _as_labels(names)
    weights = None if (values == 1).all() else values
    sources, targets = labels[rows], labels[columns]
    graph = Graph.from_edges(sources, targets, weights, nodes=labels, repeats=request.repeats)
    notes = [f"an adjacency matrix {'without' if names is None else 'with'} labels"]
    return Reading(as_requested(graph, request), notes)


def _read_body(body: Table, width: int, progress: bool) -> tuple[list[str], Entries]:
    """The left column as text, and the entries to its right."""
    left: list[str] = []
    pieces, n_entries = [_entries(np.empty((0, 0)))], 0
    kinds = {0: Kind.TEXT} | dict.fromkeys(range(1, width), Kind.NUMBER)
    for batch in body.batches(kinds, progress=progress):
        if len(left) + batch.n_rows > width:
            place = batch.where(width - len(left))
            raise InputError(f"{place}: a matrix of {counted(width, 'column')} has no more rows")
        cells = np.array([batch.numbers(position) for position in range(1, width)], ndmin=2)
        rows, columns, values = _entries(cells.T)
        pieces.append((rows + len(left) + 1, columns + 1, values))
        left += [cell or "" for cell in batch.columns[0].to_pylist()]
        n_entries += len(rows)
        check_fits(n_entries * (48 + BYTES_PER_EDGE), f"{body.name} has {n_entries:,} edges so far")
    rows, columns, values = map(np.concatenate, zip(*pieces, strict=True))
    return left, (rows, columns, values)


def _entries(cells: HostArray) -> Entries:
    """The edges among the cells. A zero, a blank or an infinite distance is not an edge."""
    rows, columns = np.nonzero(np.isfinite(cells) & (cells != 0))
    return rows, columns, cells[rows, columns]


def _values(name: str, cells: list[str], decimal: str | None) -> HostArray:
    try:
        return to_numpy(to_numbers(from_strings(cells), decimal))
    except CellError as error:
        raise InputError(f"{name}: the matrix holds {error}") from None


def _are_values(cells: list[str]) -> bool:
    return all(is_number(cell) or cell in MISSING for cell in cells)


def _counts_up(cells: list[str]) -> bool:
    return any(cells == [str(n + first) for n in range(len(cells))] for first in (0, 1))


def _is_header(place: str, top: list[str], left: list[str], width: int) -> bool:
    if not _are_values(top[1:]) or len(top) == width - 1:
        return True
    if len(left) == width:  # one row too many for a square
        return _counts_up(top) or not _are_values(top)
    repeats_left = sorted(top[1:]) == sorted(set(left))
    if repeats_left and is_number(top[0]) and len(left) > 2 and _counts_up(left):
        raise header_in_doubt(place, top)
    return repeats_left and bool(left) and not is_number(top[0])


def _places(name: str, left: list[str], names: list[str]) -> HostArray:
    """Each row's node, as a position among the columns' `names`."""
    if sorted(left) == sorted(names):
        position = {label: at for at, label in enumerate(names)}
        return np.array([position[label] for label in left], np.int64)
    if _counts_up(left):  # pandas and R number rows that have no names
        return np.arange(len(left))
    raise InputError(
        f"{name} must have the same labels for its rows and its columns, "
        f"but only one side has {listed(sorted(set(left) ^ set(names)))}"
    )


def _as_labels(names: list[str]) -> HostArray:
    """Distinct names, as integers if each is written as one."""
    ids = to_ids(from_strings(names))
    return to_numpy(ids) if pa.types.is_integer(ids.type) else to_strings(ids)


class _MetisLayout(NamedTuple):
    n_nodes: int
    n_leading: int  # numbers about the node itself, before its neighbours
    weighted: bool


def read_metis(source: Source, request: Request) -> Reading:
    """A line of sizes comes first, then each node's neighbours. The nodes are 1..n."""
    line, text = next(top_lines(source, request, "%"), (1, ""))
    place, sizes = f"{source.name}, line {line}", _SIZES.fullmatch(text)
    if sizes is None:
        raise InputError(f"{place} must give the numbers of nodes and edges, but is {quoted(text)}")
    n_nodes, n_announced = checked_sizes(place, int(sizes[1]), 2 * int(sizes[2]))
    has_size, has_weights, weighted = map(int, (sizes[3] or "").zfill(3))
    n_leading = has_size + has_weights * max(int(sizes[4] or 1), 1)
    layout = _MetisLayout(n_nodes, n_leading, bool(weighted))
    announced = f"{place} announces {n_announced // 2:,} edges"
    pieces = [(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))]
    node, n_entries = 1, 0
    with progress_bar(f"Reading {source.name}", n_announced, enabled=request.progress) as advance:
        for whole in read_blocks(source, request.table.encoding, BLOCK_BYTES):
            if (block := whole.from_line(line + 1)).data:
                entries, node = _metis_entries(source.name, block, layout, node)
                pieces.append(entries)
                advance(len(entries[0]))
                if (n_entries := n_entries + len(entries[0])) > n_announced:
                    raise InputError(f"{announced}, but the file holds more")
    nodes, neighbours, values = map(np.concatenate, zip(*pieces, strict=True))
    # A loop may be listed once. The blank lines of the last nodes may have been trimmed.
    is_whole = n_announced in (n_entries, n_entries + np.count_nonzero(nodes == neighbours))
    if not is_whole or n_nodes > max(2 * (node - 1), 1):
        raise InputError(
            f"{announced} among {n_nodes:,} nodes, but the file lists {n_entries:,} "
            f"neighbours of {node - 1:,} nodes; it may have been cut short"
        )
    weights = values if weighted else None
    labels = np.arange(1, n_nodes + 1)
    arcs = Graph.from_edges(nodes, neighbours, weights, nodes=labels, repeats=request.repeats)
    try:
        graph = arcs._with(as_symmetric(arcs._adjacency.csr), directed=False)
    except InputError:
        raise InputError(f"{source.name} must list each edge at both its ends, alike") from None
    notes = ["METIS", "weighted" if weighted and request.weighted else "no weights"]
    return Reading(as_requested(graph, request), notes, (n_entries - arcs.n_edges) // 2)


def _metis_entries(
    name: str, block: Block, layout: _MetisLayout, first_node: int
) -> tuple[Entries, int]:
    """A block's nodes, neighbours and weights, and the node whose line comes next."""
    words, line = split_words(block.data)
    is_node = np.ones(block.n_lines, bool)
    if b"%" in block.data:
        is_node[:] = [not text.lstrip().startswith(b"%") for text in block.data.split(b"\n")[:-1]]
        words, line = words.filter(is_node[line]), line[is_node[line]]

    def check(is_wrong: HostArray, fault: str) -> None:
        if is_wrong.any():
            at = int(is_wrong.argmax())
            word = quoted(words[at].as_py())
            raise InputError(f"{name}, line {block.first_line + line[at]}: {word} {fault}")

    try:
        numbers = to_numpy(to_numbers(words, "."))
    except CellError as error:
        number = block.first_line + line[error.row]
        raise InputError(f"{name}, line {number} holds {error}") from None
    node = (first_node - 1 + np.cumsum(is_node))[line]
    check(np.isnan(numbers), "is not a number")
    check(node > layout.n_nodes, f"is past the lines of the {layout.n_nodes:,} nodes")
    n_words = np.bincount(line, minlength=block.n_lines)
    place = np.arange(len(line)) - (np.cumsum(n_words) - n_words)[line] - layout.n_leading
    is_neighbour = place >= 0
    if layout.weighted:
        is_neighbour &= place % 2 == 0
        check(is_neighbour & (np.diff(line, append=block.n_lines) > 0), "has no weight after it")
    is_node_number = (numbers >= 1) & (numbers <= layout.n_nodes) & (numbers == np.floor(numbers))
    check(is_neighbour & ~is_node_number, f"is not a node from 1 to {layout.n_nodes:,}")
    at = np.flatnonzero(is_neighbour)
    weights = numbers[at + 1] if layout.weighted else np.empty(0)
    entries = node[at].astype(np.int32), numbers[at].astype(np.int32), weights
    return entries, first_node + int(is_node.sum())
