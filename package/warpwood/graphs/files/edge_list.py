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
from warpwood.graphs.building import edges
from warpwood.graphs.building.unused import Unused
from warpwood.graphs.files.attributes import AttributeRows, find_attribute_rows
from warpwood.graphs.files.columns import HEADER_WORDS, EdgeColumns, choose_columns, undirected_rows
from warpwood.graphs.files.ids import IdColumn, as_text, joined
from warpwood.graphs.files.preamble import read_preamble
from warpwood.graphs.files.request import Reading, Request
from warpwood.graphs.graph import Graph
from warpwood.io import tables
from warpwood.io.compression import SUFFIXES
from warpwood.io.files import as_path, open_source
from warpwood.io.parts import Parts
from warpwood.io.tables import Batch, Conventions, Kind, Table, TableOptions, plain_name
from warpwood.io.tables.header import header_in_doubt
from warpwood.support.memory import check_fits
from warpwood.support.wording import quoted

BYTES_PER_EDGE = 12  # the least that building takes, beyond the ids and weights as read


def read_edge_list(parts: Parts, request: Request, other_reading: Callable[[], str]) -> Reading:
    """`other_reading` gives advice if the file also fits another format, and else ""."""
    if attributes := find_attribute_rows(parts.lead, request):
        parts, request = parts.seen_through(attributes.view), attributes.request
    has_chosen_ends = request.source_column is not None and request.target_column is not None
    asked_for = (request.source_column, request.target_column, request.weight_column)
    names = HEADER_WORDS | {plain_name(name) for name in asked_for if isinstance(name, str)}
    conventions = Conventions(names, True, ragged=has_chosen_ends)
    table = tables.table_of_parts(parts, request.table, conventions)
    preamble = read_preamble(table.comments)
    if not table.n_columns:
        only = ", only comments; if names start with # or %, pass comments='' (--comments '')"
        raise InputError(f"{table.name} holds no edges{only if table.comments else ''}")
    if preamble.dynamic:
        raise InputError(
            f"{table.name} is a dynamic KONECT network, whose rows also remove edges. "
            "To read every row as an edge, pass skip_rows=1 (--skip-rows 1)"
        )
    weight_column = 2 if preamble.weighted and table.n_columns > 2 else None
    columns = choose_columns(table, request, weight_column)
    ends, weights, undirected, first_place = _read_columns(table, columns, request.progress)
    if undirected is None:
        columns = replace(columns, direction=None)
    notes = [*filter(None, [preamble.note])]
    if attributes:
        notes.append(_attribute_note(table.name, attributes))
        if not attributes.has_weights:
            columns, weights = replace(columns, weight=None), None
    notes += [*table.notes, *columns.notes(table)]
    if node_file := not request.bipartite and _ldbc_node_file(parts.lead.name):
        ends.append(_read_nodes(node_file))
        notes.append(f"nodes from {node_file}")

    groups = [[end] for end in ends] if request.bipartite else [ends]  # whose ids share one type
    sources, targets, *nodes = (ids for group in groups for ids in joined(group))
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
            sources, targets, weights = edges.both_ways(sources, targets, weights, undirected)
    unused = Unused()
    if request.weighted and weights is None and not preamble.fixes_columns:
        unused = attributes.unused if attributes else columns.unused(table)
    options: dict[str, Any] = {"directed": directed, "repeats": request.repeats, "kinds": kinds}
    options["nodes"] = nodes[0] if nodes else None
    try:
        graph = Graph(*edges.convert(sources, targets, weights, **options), unused)
    except InputError as error:
        raise InputError(f"{node_file or table.name}: {error}") from error
    has_names = not (hasattr(sources, "dtype") or hasattr(targets, "dtype"))
    if first_place and has_names and request.table.header is None:
        _check_first_row(graph, [sources[0].as_py(), targets[0].as_py()], kinds, first_place)
    return Reading(graph, notes, len(sources) - graph.n_edges)


def _attribute_note(name: str, rows: AttributeRows) -> str:
    if rows.is_named and not rows.has_weights:
        raise InputError(f"{name}: no edge has the attribute {quoted(rows.attribute)}")
    is_weighted = rows.has_weights and rows.request.weighted
    weights = f", weighted by the attribute {quoted(rows.attribute)}" if is_weighted else ""
    return f"a NetworkX edge list{weights}"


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


def _read_nodes(path: Path) -> IdColumn:
    with open_source(path) as source:
        table = tables.table_of(source, TableOptions(), Conventions(edge_list=True))
        nodes = IdColumn(table, 0)
        for batch in table.batches({0: Kind.ID}):
            nodes.add(batch)
    return nodes


def _prefixed(prefix: str, ids: Any) -> Any:
    import pyarrow.compute as pc

    return pc.binary_replace_slice(as_text(ids), 0, 0, prefix)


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
