"""Read an edge list: CSV, TSV, Parquet, Feather, SNAP, KONECT, LDBC or NetworkX."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from warpwood.arrays import INT32_MAX, HostArray
from warpwood.errors import InputError
from warpwood.graphs.building.edges import both_ways, from_columns
from warpwood.graphs.building.unused import Unused
from warpwood.graphs.files.columns import HEADER_WORDS, EdgeColumns, choose_columns, undirected_rows
from warpwood.graphs.files.request import Reading, Request, top_lines
from warpwood.graphs.graph import Graph
from warpwood.io import tables
from warpwood.io.columns import Column, from_numpy, to_numpy
from warpwood.io.files import SUFFIXES, Source, as_path, open_source
from warpwood.io.lines.blocks import Rewritten
from warpwood.io.parts import Parts
from warpwood.io.signatures import ARROW_SIGNATURES
from warpwood.io.tables import Batch, Conventions, Kind, Table, TableOptions, plain_name
from warpwood.io.tables.dialect import header_in_doubt
from warpwood.support.memory import check_fits
from warpwood.support.wording import quoted

BYTES_PER_EDGE = 12  # the least that building takes, beyond the ids and weights as read

# Fewer names than this share of the ids, among integers, are more likely slips than nodes.
_RARE = 0.25
# How pandas (7.0), R (1e+05) and `numpy.savetxt` write integers that passed through floating
# point. Spreadsheets round an id from 1E+11 up, so those are not taken for integers.
_WHOLE_FLOAT = r"^-?((0|[1-9]\d{0,14})(\.0+)?|\d(\.\d+)?[eE]\+(0\d|10)|\d\.\d{15,}e\+1[0-4])$"

WEIGHT_COLUMN = 2  # where KONECT and NetworkX have their weights

# In a row that NetworkX wrote: where its dictionary starts, and the pieces of that.
_DICTIONARY = re.compile(r"([ \t,;|])\{(?:\}$|'[^']*+': )")
_STRING_OR_BRACKET = re.compile(r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[][(){}]""")
_VALUE = re.compile(r": (?:np\.\w++\()?([^,)}]*+)")

_KONECT = re.compile(r"%\s*(sym|asym|bip)\s+([a-z]+)\b", re.IGNORECASE)
_KONECT_SIZES = re.compile(r"%\s*(\d{1,20})\s+\d+\s+\d+\s*$")
_SNAP_DIRECTION = re.compile(r"#\s*(un)?directed graph\b", re.IGNORECASE)
_SNAP_SIZES = re.compile(r"#\s*Nodes:\s*\d+\s+Edges:\s*(\d{1,20})", re.IGNORECASE)


def read_edge_list(
    parts: Parts, request: Request, other_reading: Callable[[], str] = lambda: ""
) -> Reading:
    """`other_reading` gives advice if the file also fits another format, and else ""."""
    if attributes := _find_attribute_rows(parts.lead, request):
        parts, request = parts.seen_through(attributes.view), attributes.request
    has_chosen_ends = request.source_column is not None and request.target_column is not None
    asked_for = (request.source_column, request.target_column, request.weight_column)
    names = HEADER_WORDS | {plain_name(name) for name in asked_for if isinstance(name, str)}
    conventions = Conventions(names, edge_list=True, ragged=has_chosen_ends)
    table = tables.table_of_parts(parts, request.table, conventions)
    if not table.n_columns:
        only = ", only comments; if names start with # or %, pass comments='' (--comments '')"
        raise InputError(f"{table.name} holds no edges{only if table.comments else ''}")
    preamble = _read_preamble(table)
    weight_column = WEIGHT_COLUMN if preamble.weighted and table.n_columns > 2 else None
    columns = choose_columns(table, request, weight_column)
    ends, weights, undirected, first_place = _read_columns(table, columns, request.progress)
    if undirected is None:
        columns = replace(columns, direction=None)
    notes = [preamble.note] if preamble.note else []
    if attributes:
        notes.append(attributes.note(table.name))
        if not attributes.has_weights:
            columns, weights = replace(columns, weight=None), None
    notes += [*table.notes, *columns.notes(table)]
    if node_file := not request.bipartite and _ldbc_node_file(parts.lead.name):
        ends.append(_read_nodes(node_file))
        notes.append(f"nodes from {node_file}")

    groups = [[end] for end in ends] if request.bipartite else [ends]  # whose ids share one type
    sources, targets, *nodes = (ids for group in groups for ids in _joined(table.name, group))
    if len(sources) < preamble.n_edges:
        raise InputError(
            f"{table.name} announces {preamble.n_edges:,} edges, but holds {len(sources):,}, so it "
            "may have been cut short. To read it anyway, delete that comment, or pass over it with "
            "skip_rows= (--skip-rows)"
        )
    if columns.spare and not preamble.fixes_columns:
        if other_reading():
            raise InputError(f"{table.name} could be an edge list (format='edgelist')")
        if doubt := columns.assumption(table, request):
            warnings.warn(f"{table.name}: {doubt}", stacklevel=2)
    kinds = None
    if request.bipartite:
        header = table.names or {columns.source: "source", columns.target: "target"}
        kinds = header[columns.source], header[columns.target]
        if kinds[0] == kinds[1] or (undirected is not None and np.ptp(undirected.view(np.int8))):
            raise InputError(f"{table.name}: bipartite needs two columns' names, and one direction")
    elif preamble.bipartite:
        sources, targets = _prefixed("L", sources), _prefixed("R", targets)
        notes.append("bipartite, so the two columns' nodes are called L1, L2... and R1, R2...")
    directed = preamble.directed if request.directed is None else request.directed
    if undirected is not None and undirected.any():
        notes.append(f"direction from {table.describe(columns.direction or 0)}")
        if directed := not undirected.all():
            sources, targets, weights = both_ways(sources, targets, weights, undirected)
    unused = Unused()
    if request.weighted and weights is None and not preamble.fixes_columns:
        unused = attributes.unused if attributes else columns.unused(table)
    listed = nodes[0] if nodes else None
    try:
        adjacency, labels = from_columns(
            sources, targets, weights, directed, request.repeats, nodes=listed, kinds=kinds
        )
    except InputError as error:
        raise InputError(f"{node_file or table.name}: {error}") from error
    graph = Graph(adjacency, labels, unused)
    has_names = not (hasattr(sources, "dtype") or hasattr(targets, "dtype"))
    if first_place and has_names and request.table.header is None:
        _check_first_row(graph, [sources[0].as_py(), targets[0].as_py()], kinds, first_place)
    return Reading(graph, notes, len(sources) - graph.n_edges)


def _read_columns(
    table: Table, columns: EdgeColumns, progress: bool
) -> tuple[list[list[Any]], HostArray | None, HostArray | None, str | None]:
    """The ids, the weights, which rows are undirected, and the first row's place if no header."""
    if table.n_rows is not None:
        check_fits(table.n_rows * (8 + BYTES_PER_EDGE), f"{table.name} has {table.n_rows:,} edges")
    kinds = {columns.source: Kind.ID, columns.target: Kind.ID}
    if columns.weight is not None:
        kinds[columns.weight] = Kind.NUMBER
    if columns.direction is not None:
        kinds[columns.direction] = Kind.TEXT
    ends: list[list[Any]] = [[], []]
    weights, types = [np.empty(0)], []
    first_place, n_edges, n_bytes = None, 0, 0
    for batch in table.batches(kinds, progress=progress):
        if n_edges == 0 and table.names is None:
            first_place = batch.where(0)
        for pieces, position in zip(ends, (columns.source, columns.target), strict=True):
            pieces.append(_ids(table, batch, position))
            n_bytes += pieces[-1].nbytes
        if columns.weight is not None:
            weights.append(present_numbers(table, batch, columns.weight))
        if columns.direction is not None:
            types.append(undirected_rows(batch, columns.direction))
        n_edges += batch.n_rows
        n_needed = n_bytes + n_edges * BYTES_PER_EDGE
        check_fits(n_needed, f"{table.name} has at least {n_edges:,} edges")
    known = [each for each in types if each is not None]
    undirected = np.concatenate(known) if known and len(known) == len(types) else None
    joined_weights = None if columns.weight is None else np.concatenate(weights)
    return ends, joined_weights, undirected, first_place


def present_numbers(table: Table, batch: Batch, position: int) -> HostArray:
    """A column of weights, none of which may be missing."""
    numbers = batch.numbers(position)
    if np.isnan(numbers).any():
        raise InputError(
            f"{batch.where(int(np.isnan(numbers).argmax()))}: the weight, in "
            f"{table.describe(position)}, is missing. Fill it in, or pass weighted=False "
            "(--unweighted)"
        )
    return numbers


def _ldbc_node_file(name: str) -> Path | None:
    """LDBC lists the nodes of `x.e`, those without edges too, in `x.v`."""
    if edge_file := re.fullmatch(rf"(.+)\.e({'|'.join(map(re.escape, SUFFIXES))})?", name):
        for suffix in ("", *SUFFIXES):
            if (path := as_path(f"{edge_file[1]}.v{suffix}")).is_file():
                return path
    return None


def _read_nodes(path: Path) -> list[Any]:
    with open_source(path) as source:
        table = tables.table_of(source, TableOptions(), Conventions(edge_list=True))
        return [_ids(table, batch, 0) for batch in table.batches({0: Kind.ID})]


def _prefixed(prefix: str, ids: Any) -> Any:
    import pyarrow.compute as pc

    return pc.binary_replace_slice(_as_text(ids), 0, 0, prefix)


def _check_first_row(graph: Graph, names: list[str], kinds: Any, place: str) -> None:
    """Refuse a first edge that touches no other, since it is probably an unrecognised header."""
    if graph.n_edges < 2 or not all(name[0].isalpha() for name in names):
        return
    degrees = np.diff(graph.indptr)
    starts = np.flatnonzero(degrees == 1)
    if graph.directed:
        degrees = degrees + np.bincount(graph.indices, minlength=graph.n_nodes)
    ends = graph.indices[graph.indptr[starts]]
    stray = np.union1d(*np.array([starts, ends])[:, (degrees[starts] == 1) & (degrees[ends] == 1)])
    first = graph.positions(zip(kinds, names, strict=True) if kinds else names)
    if stray.tolist() == sorted(first.tolist()):
        raise header_in_doubt(place, names)


def _ids(table: Table, batch: Batch, position: int) -> Any:
    """One batch's piece of a column of ids: NumPy integers or Arrow strings."""
    ids = batch.columns[position]
    if ids.null_count:
        row = ids.is_valid().to_pylist().index(False)
        raise InputError(
            f"{batch.where(row)}: {table.describe(position)} is empty, "
            "but a node needs a name. Mend or remove the row"
        )
    if pa.types.is_integer(ids.type):
        ids = to_numpy(ids)
        if ids.min() >= 0 and ids.max() <= INT32_MAX:
            ids = ids.astype(np.int32)  # half the memory, for most files
    return ids


def _joined(name: str, columns: Sequence[list[Any]]) -> list[Any]:
    """Each column's pieces as one: integers if every id in the columns is one, and else text."""
    pieces = [piece for column in columns for piece in column]
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        is_huge = any(piece.dtype == np.uint64 for piece in pieces)
        if not is_huge or all(piece.min() >= 0 for piece in pieces):
            dtype = np.uint64 if is_huge else np.result_type(np.int32, *{p.dtype for p in pieces})
            return [_concatenated(column, dtype) for column in columns]
    texts = [pa.chunked_array(map(_as_text, column), pa.large_string()) for column in columns]
    if (integers := _whole_floats(texts)) is not None:
        return integers
    _warn_of_rare_names(name, texts)
    return texts


def _concatenated(pieces: list[Any], dtype: Any) -> HostArray:
    whole = np.concatenate([np.empty(0, dtype), *pieces], dtype=dtype, casting="unsafe")
    pieces.clear()  # let go of them before the graph is built
    return whole


def _as_text(ids: Any) -> Column:
    return (from_numpy(ids) if isinstance(ids, np.ndarray) else ids).cast(pa.large_string())


def _whole_floats(texts: Sequence[Any]) -> list[Any] | None:
    """Ids such as `7.0` as integers, if every id is one or an integer."""
    import pyarrow.compute as pc

    chunks = [chunk for text in texts for chunk in text.chunks]
    if any(pc.match_substring_regex(chunk, _WHOLE_FLOAT).false_count for chunk in chunks):
        return None
    if not any(pc.match_substring_regex(chunk, r"[.+]").true_count for chunk in chunks):
        return None
    try:
        floats = (text.combine_chunks().cast(pa.float64()) for text in texts)
        return [to_numpy(column.cast(pa.int64())) for column in floats]
    except pa.ArrowInvalid:  # a fraction
        return None


def _warn_of_rare_names(name: str, texts: Sequence[Any]) -> None:
    import pyarrow.compute as pc

    if any(pc.mean(pc.ascii_is_decimal(text[:200])).as_py() < _RARE for text in texts if len(text)):
        return
    ids = pa.chunked_array([chunk for text in texts for chunk in text.chunks], pa.large_string())
    rows = pc.indices_nonzero(pc.invert(pc.match_substring_regex(ids, r"^-?\d+$")))
    if 0 < len(rows) < _RARE * len(ids):
        place = f"{name}, edge {rows[0].as_py() % len(texts[0]) + 1}"
        fault = f"{quoted(ids.take(rows[:1])[0].as_py())} stands among integer ids, so all are text"
        warnings.warn(f"{place}: {fault}. If it is no node, mend or remove the row", stacklevel=2)


class AttributeRows:
    """Rewrites the rows of `networkx.write_edgelist`, which end in a dictionary of attributes.

    Each dictionary is replaced by its weight as the file is read, and never evaluated. What is left
    is an ordinary table with the same line numbers.
    """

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

    def note(self, name: str) -> str:
        """How the file called `name` was understood, once it has been read."""
        if self.is_named and not self.has_weights:
            raise InputError(f"{name}: no edge has the attribute {quoted(self.attribute)}")
        is_weighted = self.has_weights and self.request.weighted
        weights = f", weighted by the attribute {quoted(self.attribute)}" if is_weighted else ""
        return f"a NetworkX edge list{weights}"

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


def _find_attribute_rows(source: Source, request: Request) -> AttributeRows | None:
    """The rewriter of the file's rows, if the first ends in a dictionary."""
    options = request.table
    if source.signature in ARROW_SIGNATURES:
        return None
    marks = "#%" if options.comments is None else options.comments
    _, first = next(top_lines(source, request, marks), (1, ""))
    start = _DICTIONARY.search(first) if first.endswith("}") else None
    if start is None or options.delimiter not in (None, start[1]):
        return None
    return AttributeRows(first, start[1], request)


class Preamble(NamedTuple):
    """What the comments at the top of a SNAP or KONECT file say about its graph."""

    note: str | None = None
    directed: bool = True
    weighted: bool = False  # the third column, if there is one, holds weights
    bipartite: bool = False  # each column numbers its nodes from 1 again
    n_edges: int = 0  # as many as it announces
    fixes_columns: bool = False  # the format says what each column holds


def _read_preamble(table: Table) -> Preamble:
    comments = table.comments
    if comments and (konect := _KONECT.match(comments[0])):
        structure, weights = konect[1].lower(), konect[2].lower()
        if weights == "dynamic":
            raise InputError(
                f"{table.name} is a dynamic KONECT network, whose rows also remove edges. "
                "To read every row as an edge, pass skip_rows=1 (--skip-rows 1)"
            )
        sizes = _KONECT_SIZES.match("".join(comments[1:2]))
        return Preamble(
            note=f"KONECT, {structure} {weights}",
            directed=structure == "asym",
            weighted=weights != "unweighted",
            bipartite=structure == "bip",
            n_edges=int(sizes[1]) if sizes else 0,
            fixes_columns=True,
        )
    direction = next(filter(None, map(_SNAP_DIRECTION.match, comments)), None)
    sizes = next(filter(None, map(_SNAP_SIZES.match, comments)), None)
    note = direction and f"SNAP, {direction[0].lstrip('# ').lower()}"
    return Preamble(note, not (direction and direction[1]), n_edges=int(sizes[1]) if sizes else 0)
