"""Read METIS's format: a line of sizes, then each node's neighbours on a line of its own."""

import re
from dataclasses import dataclass

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.graphs.building.compressed import as_symmetric
from warpwood.graphs.files.matrix import checked_sizes
from warpwood.graphs.files.request import Reading, Request, as_requested, top_lines
from warpwood.graphs.graph import Graph
from warpwood.io.columns import to_numpy
from warpwood.io.files import Source
from warpwood.io.lines.blocks import Block, read_blocks
from warpwood.io.lines.words import BLOCK_BYTES, split_words
from warpwood.io.tables.cells import CellError, to_numbers
from warpwood.support.progress import progress_bar
from warpwood.support.wording import quoted

# Nodes, edges, flags for the nodes' sizes, their weights and the edges' weights, weights per node.
_SIZES = re.compile(r"([0-9]{1,30})\s+([0-9]{1,30})(?:\s+([01]{1,3})(?:\s+([0-9]{1,6}))?)?")


@dataclass(frozen=True)
class _Header:
    line: int
    n_nodes: int
    n_edges: int
    n_leading: int  # numbers about the node itself, before its neighbours
    weighted: bool


def read_metis(source: Source, request: Request) -> Reading:
    header = _read_header(source, request)
    announced = f"{source.name}, line {header.line} announces {header.n_edges:,} edges"
    pieces = [(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))]
    node, n_entries = 1, 0
    meter = progress_bar(f"Reading {source.name}", 2 * header.n_edges, enabled=request.progress)
    with meter as advance:
        for whole in read_blocks(source, request.table.encoding, BLOCK_BYTES):
            if (block := whole.from_line(header.line + 1)).data:
                entries, node = _parse(source.name, block, header, node)
                pieces.append(entries)
                advance(len(entries[0]))
                if (n_entries := n_entries + len(entries[0])) > 2 * header.n_edges:
                    raise InputError(f"{announced}, but the file holds more")
    nodes, neighbours, weights = map(np.concatenate, zip(*pieces, strict=True))
    # A loop may be listed once. The blank lines of the last nodes may have been trimmed.
    is_whole = 2 * header.n_edges in (n_entries, n_entries + np.count_nonzero(nodes == neighbours))
    if not is_whole or header.n_nodes > max(2 * (node - 1), 1):
        raise InputError(
            f"{announced} among {header.n_nodes:,} nodes, but the file lists {n_entries:,} "
            f"neighbours of {node - 1:,} nodes; it may have been cut short"
        )
    arcs = Graph.from_edges(
        *(nodes, neighbours, weights if header.weighted else None),
        nodes=np.arange(1, header.n_nodes + 1),
        repeats=request.repeats,
    )
    try:
        graph = arcs._with(as_symmetric(arcs._adjacency.csr), directed=False)
    except InputError:
        raise InputError(f"{source.name} must list each edge at both its ends, alike") from None
    notes = ["METIS", "weighted" if header.weighted and request.weighted else "no weights"]
    return Reading(as_requested(graph, request), notes, (n_entries - arcs.n_edges) // 2)


def _read_header(source: Source, request: Request) -> _Header:
    lines = (line for line in top_lines(source, request) if not line[1].startswith("%"))
    number, text = next(lines, (1, ""))
    place, sizes = f"{source.name}, line {number}", _SIZES.fullmatch(text)
    if sizes is None:
        raise InputError(f"{place} must give the numbers of nodes and edges, but is {quoted(text)}")
    n_nodes, n_entries = checked_sizes(place, int(sizes[1]), 2 * int(sizes[2]))
    has_size, has_weights, weighted = map(int, (sizes[3] or "").zfill(3))
    n_leading = has_size + has_weights * max(int(sizes[4] or 1), 1)
    return _Header(number, n_nodes, n_entries // 2, n_leading, bool(weighted))


def _parse(
    name: str, block: Block, header: _Header, first_node: int
) -> tuple[tuple[HostArray, HostArray, HostArray], int]:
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
    check(node > header.n_nodes, f"is past the lines of the {header.n_nodes:,} nodes")
    n_words = np.bincount(line, minlength=block.n_lines)
    place = np.arange(len(line)) - (np.cumsum(n_words) - n_words)[line] - header.n_leading
    is_neighbour = place >= 0
    if header.weighted:
        is_neighbour &= place % 2 == 0
        check(is_neighbour & (np.diff(line, append=block.n_lines) > 0), "has no weight after it")
    is_node_number = (numbers >= 1) & (numbers <= header.n_nodes) & (numbers == np.floor(numbers))
    check(is_neighbour & ~is_node_number, f"is not a node from 1 to {header.n_nodes:,}")
    at = np.flatnonzero(is_neighbour)
    weights = numbers[at + 1] if header.weighted else np.empty(0)
    entries = node[at].astype(np.int32), numbers[at].astype(np.int32), weights
    return entries, first_node + int(is_node.sum())
