"""Read a table with one edge per row: SNAP, KONECT, LDBC, CSV, TSV, Parquet or Feather."""

import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.graphs.files.attributes import AttributeRows, find_attribute_rows
from warpwood.graphs.files.columns import HEADER_WORDS, EdgeColumns, choose_columns
from warpwood.graphs.files.gephi import both_ways, undirected_rows
from warpwood.graphs.files.ids import IdColumn, as_text, joined
from warpwood.graphs.files.preamble import Preamble, read_preamble
from warpwood.graphs.files.request import Reading, Request
from warpwood.graphs.graph import Graph
from warpwood.io.compression import SUFFIXES
from warpwood.io.files import as_path, open_source
from warpwood.io.parts import Parts
from warpwood.io.tables import (
    Batch,
    Conventions,
    Kind,
    Table,
    TableOptions,
    plain_name,
    table_of,
    table_of_parts,
)
from warpwood.io.tables.header import header_in_doubt
from warpwood.support.memory import check_fits
from warpwood.support.wording import quoted

BYTES_PER_EDGE = 12  # the least that building takes, beyond the ids and weights as read
# From this many edges, a first row that touches no other is refused as a likely header.
_EDGES_TO_REFUSE_A_STRAY_ROW = 10
_ROWS_TO_JUDGE_A_COLUMN = 200


def read_edge_list(parts: Parts, request: Request, other_reading: Callable[[], str]) -> Reading:
    """`other_reading` gives advice if the file also fits another format, and else ""."""
    if attributes := find_attribute_rows(parts.lead, request):
        parts, request = parts.seen_through(attributes.view), attributes.request
    has_chosen_ends = request.source_column is not None and request.target_column is not None
    asked_for = (request.source_column, request.target_column, request.weight_column)
    names = HEADER_WORDS | {plain_name(name) for name in asked_for if isinstance(name, str)}
    table = table_of_parts(parts, request.table, Conventions(names, True, ragged=has_chosen_ends))
    preamble = read_preamble(table.comments)
    if not table.n_columns:
        only = ", only comments; if names start with # or %, pass comments='' (--comments '')"
        raise InputError(f"{table.name} holds no edges{only if table.comments else ''}")
    if preamble.dynamic:
        raise InputError(
            f"{table.name} is a dynamic KONECT network, whose rows also remove edges. "
            "To read every row as an edge, pass skip_rows=1 (--skip-rows 1)"
        )
    columns = choose_columns(
        table, request, 2 if preamble.weighted and table.n_columns > 2 else None
    )
    ends, weights, undirected, first_place = _read_columns(table, columns, request.progress)
    if undirected is None:
        columns = replace(columns, direction=None)
    notes = [*filter(None, [preamble.note])]
    if attributes:
        notes.append(_attribute_note(table.name, attributes))
        if not attributes.has_weights:
            columns, weights = replace(columns, weight=None), None
    notes += [*table.notes, *columns.notes(table)]
    if node_file := _ldbc_node_file(parts.lead.name):
        ends.append(_read_nodes(node_file))
        notes.append(f"nodes from {node_file}")

    sources, targets, *nodes = joined(ends)
    _warn_if_cut_short(table.name, preamble, len(sources))
    if columns.spare and not preamble.fixes_columns:
        doubt = _relation(table, columns, request, targets) or columns.assumption(table, request)
        if doubt := ". ".join(filter(None, [doubt, other_reading()])):
            warnings.warn(f"{table.name}: {doubt}", stacklevel=2)
    if preamble.bipartite:
        sources, targets = _prefixed("L", sources), _prefixed("R", targets)
        notes.append("bipartite, so the two columns' nodes are called L1, L2... and R1, R2...")
    directed = preamble.directed if request.directed is None else request.directed
    if undirected is not None and undirected.any():
        notes.append(f"direction from {table.describe(columns.direction or 0)}")
        if directed := not undirected.all():
            sources, targets, weights = both_ways(sources, targets, weights, undirected)
    try:
        graph = Graph.from_edges(
            *(sources, targets, weights),
            directed=directed,
            nodes=nodes[0] if nodes else None,
            repeats=request.repeats,
        )
    except InputError as error:
        raise InputError(f"{node_file or table.name}: {error}") from error
    if first_place and graph.labels.dtype == object and request.table.header is None:
        _check_first_row(graph, [sources[0].as_py(), targets[0].as_py()], first_place)
    return Reading(graph, notes, len(sources) - graph.n_edges)


def _attribute_note(name: str, rows: AttributeRows) -> str:
    if rows.is_named and not rows.has_weights:
        raise InputError(f"{name}: no edge has the attribute {quoted(rows.attribute)}")
    is_weighted = rows.has_weights and rows.request.weighted
    weights = f", weighted by the attribute {quoted(rows.attribute)}" if is_weighted else ""
    return f"a NetworkX edge list{weights}"


def _relation(table: Table, columns: EdgeColumns, request: Request, targets: Any) -> str | None:
    """In `a -> b` and `a likes b`, the second column is no node."""
    third = columns.target + 1
    is_assumed = table.names is None and request.target_column is None and third in columns.spare
    if not is_assumed or hasattr(targets, "dtype"):
        return None
    first, *others = targets[:_ROWS_TO_JUDGE_A_COLUMN].to_pylist() or [""]
    if set(others) != {first} or not (re.fullmatch("<?[-=]+>?", first) or table.holds_text(third)):
        return None
    return (
        f"the first rows all have the target {quoted(first)}. If that only joins the two ends, "
        f"pass target_column={third} (--target-column {third})"
    )


def _read_columns(
    table: Table, columns: EdgeColumns, progress: bool
) -> tuple[list[IdColumn], HostArray | None, HostArray | None, str | None]:
    """The ids, the weights, which rows are undirected, and the first row's place if no header."""
    if table.n_rows is not None:
        check_fits(table.n_rows * (8 + BYTES_PER_EDGE), f"{table.name} has {table.n_rows:,} edges")
    kinds = {columns.source: Kind.ID, columns.target: Kind.ID}
    if columns.weight is not None:
        kinds[columns.weight] = Kind.NUMBER
    if columns.direction is not None:
        kinds[columns.direction] = Kind.TEXT
    ends = [IdColumn(table, columns.source), IdColumn(table, columns.target)]
    weights, types = [np.empty(0)], []
    first_place, n_edges = None, 0
    for batch in table.batches(kinds, progress=progress):
        if n_edges == 0 and table.names is None:
            first_place = batch.where(0)
        for end in ends:
            end.add(batch)
        if columns.weight is not None:
            weights.append(present_numbers(table, batch, columns.weight))
        if columns.direction is not None:
            types.append(undirected_rows(batch, columns.direction))
        n_edges += batch.n_rows
        n_bytes = sum(end.n_bytes for end in ends) + n_edges * BYTES_PER_EDGE
        check_fits(n_bytes, f"{table.name} has at least {n_edges:,} edges")
    known = [each for each in types if each is not None]
    undirected = np.concatenate(known) if known and len(known) == len(types) else None
    return (
        ends,
        None if columns.weight is None else np.concatenate(weights),
        undirected,
        first_place,
    )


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


def _read_nodes(path: Path) -> IdColumn:
    with open_source(path) as source:
        table = table_of(source, TableOptions(), Conventions(edge_list=True))
        nodes = IdColumn(table, 0)
        for batch in table.batches({0: Kind.ID}):
            nodes.add(batch)
    return nodes


def _prefixed(prefix: str, ids: Any) -> Any:
    import pyarrow.compute as pc

    return pc.binary_replace_slice(as_text(ids), 0, 0, prefix)


def _warn_if_cut_short(name: str, preamble: Preamble, n_rows: int) -> None:
    # A comment outlives the editing of its file, so this is no proof.
    if preamble.n_edges is not None and n_rows < preamble.n_edges:
        message = f"{name} announces {preamble.n_edges:,} edges, but holds {n_rows:,}"
        warnings.warn(f"{message}; it may have been cut short", stacklevel=2)


def _check_first_row(graph: Graph, names: list[str], place: str) -> None:
    """Among names, a header of unknown words shows as the one edge that touches no other."""
    if graph.n_edges < 2 or not all(name[0].isalpha() for name in names):
        return
    degrees = np.diff(graph.indptr)
    starts = np.flatnonzero(degrees == 1)
    if graph.directed:
        degrees = degrees + np.bincount(graph.indices, minlength=graph.n_nodes)
    ends = graph.indices[graph.indptr[starts]]
    stray = np.union1d(*np.array([starts, ends])[:, (degrees[starts] == 1) & (degrees[ends] == 1)])
    if stray.tolist() != sorted(graph.positions(names).tolist()):
        return
    doubt = header_in_doubt(place, names)
    has_header_word = not HEADER_WORDS.isdisjoint(map(plain_name, names))
    if has_header_word or graph.n_edges >= _EDGES_TO_REFUSE_A_STRAY_ROW:
        raise doubt
    warnings.warn(f"{doubt}. It was read as a row", stacklevel=2)
