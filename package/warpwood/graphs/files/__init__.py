"""Read a graph from a file, or from the parts of one edge list."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from warpwood import scalars
from warpwood.errors import InputError
from warpwood.graphs import csr, storage
from warpwood.graphs.files import formats, libraries
from warpwood.graphs.files.adjacency import read_adjacency
from warpwood.graphs.files.columns import HEADER_WORDS
from warpwood.graphs.files.dimacs import read_dimacs
from warpwood.graphs.files.edge_list import read_edge_list
from warpwood.graphs.files.matrix import read_matrix_market, read_smat
from warpwood.graphs.files.metis import read_metis
from warpwood.graphs.files.request import COLUMNS, Reading, Request, as_requested
from warpwood.graphs.graph import Graph
from warpwood.io.archive import archive_kind
from warpwood.io.files import Source
from warpwood.io.parts import Parts, Paths, open_parts
from warpwood.io.tables import TableOptions, plain_name
from warpwood.io.tables.options import check_format
from warpwood.support.memory import within_memory

__all__ = ["Reading", "Request", "read", "read_graph"]

# What each format is called in a message, and its reader.
_READERS: dict[str, tuple[str, Callable[[Source, Request], Reading]]] = {
    "mtx": ("a matrix", read_matrix_market),
    "smat": ("a matrix", read_smat),
    "npz": ("a matrix", libraries.read_npz),
    "adjacency": ("an adjacency matrix", read_adjacency),
    "adjlist": ("an adjacency list", libraries.read_adjlist),
    "dimacs": ("a DIMACS file", read_dimacs),
    "metis": ("a METIS file", read_metis),
} | {
    name: (f"a {title} file", partial(libraries.read_through_networkx, name))
    for name, title in libraries.TITLES.items()
}


def read_graph(
    path: Paths,
    *,
    format: str | None = None,
    directed: bool | None = None,
    source_column: str | int | None = None,
    target_column: str | int | None = None,
    weight_column: str | int | None = None,
    weighted: bool = True,
    repeats: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    comments: str | None = None,
    progress: bool = False,
) -> Graph:
    """Read a graph from a file, which may be compressed.

    Where the reader has to assume something that could change the graph, it warns, or raises
    `InputError`, and names the argument that settles it.

    Parameters
    ----------
    path : path or list of paths
        A file, or "-" for standard input. An edge list may also be a folder, a glob or a list.
    format : str, optional
        "edgelist" (CSV, TSV, SNAP, KONECT, LDBC, Parquet or Feather), "mtx", "smat", "dimacs",
        "metis", "adjlist", "adjacency", "graphml", "gexf", "gml", "pajek" or "npz". By default
        what the file's header or its extension says, and else an edge list.
    directed : bool, optional
        By default what the file or its format says, and else True.
    source_column, target_column : str or int, optional
        The ends of an edge list, by name or by number from 0. With both, rows may differ in length.
    weight_column : str or int, optional
        The column of weights, or the edge attribute in NetworkX's formats; by default `weight`.
    weighted : bool
        False leaves weights unread.
    repeats : {"sum", "min", "max", "count"}, optional
        How a repeated edge's weights merge. By default distances take the least, all else the sum.
    delimiter : str, optional
        One character, "tab" or "space".
    header : bool, optional
        Whether the first row names the columns.
    skip_rows : int, optional
        Lines to pass over at the top.
    decimal : {".", ","}, optional
        The mark that starts a fraction.
    encoding : str, optional
        Any text encoding that Python knows.
    comments : str, optional
        The characters that start a comment line; by default "#%".
    progress : bool
        Show a bar on standard error during a long read.

    Returns
    -------
    Graph

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("roads.csv").write_text("from,to,km\\nOslo,Bergen,463\\nBergen,Oslo,478\\n")
    >>> ww.read_graph("roads.csv", weight_column="km", directed=False).lengths
    array([463., 463.])
    """
    request = Request(
        directed=None if directed is None else scalars.flag(directed, "directed"),
        source_column=source_column,
        target_column=target_column,
        weight_column=weight_column,
        weighted=scalars.flag(weighted, "weighted"),
        table=TableOptions(delimiter, header, skip_rows, decimal, encoding, comments, format),
        progress=scalars.flag(progress, "progress"),
        repeats=repeats,
    )
    return read(path, request).graph


def read(path: Paths, request: Request) -> Reading:
    """The graph, with an account of how the file was understood."""
    if csr.check_repeats(request.repeats) == "count":
        request = replace(request, weighted=False)
    check_format(request.table, (*formats.FORMATS, *formats.OTHER_NAMES))
    with open_parts(path) as parts, within_memory(parts.name):
        source = parts.lead
        if source.signature == "ZIP" and archive_kind(parts.paths[parts.lead_index]) is not None:
            _check_single(parts, "a saved graph", request, COLUMNS)
            saved = Graph(*storage.load_graph(parts.paths[0], request.repeats))
            return Reading(as_requested(saved, request), ["a saved graph"])
        name = formats.stated_format(source, request.table)
        if name is None:
            return _read_unstated(parts, request)
        if name == formats.EDGE_LIST:
            return read_edge_list(parts, request, lambda: "")
        title, reader = _READERS[name]
        _check_single(parts, title, request, COLUMNS[:2] if name in libraries.TITLES else COLUMNS)
        return reader(source, request)


def _check_single(parts: Parts, title: str, request: Request, columns: tuple[str, ...]) -> None:
    request.refuse_columns(f"{parts.lead.name} is {title}", columns)
    if len(parts.paths) > 1:
        raise InputError(f"{parts.lead.name} is {title}, but only an edge list can come in parts")


def _read_unstated(parts: Parts, request: Request) -> Reading:
    """An edge list, unless the file fits the format that a loose extension suggests."""
    source = parts.lead
    name = formats.LOOSE_SUFFIXES.get(source.suffix) if request.table.skip_rows is None else None
    if name is None:
        return _read_likely_edge_list(parts, request)
    title, reader = _READERS[name]
    try:
        reading = reader(source, request)
    except InputError as fault:
        try:
            reading = read_edge_list(parts, request, lambda: "")
        except InputError:
            raise InputError(f"{fault}. If it is not {title}, pass format= (--format)") from fault
        message = f"{source.name} was read as an edge list, since it is not {title} ({fault})"
        warnings.warn(
            f"{message}. If that is right, pass format='edgelist' (--format)", stacklevel=2
        )
    else:
        _check_single(parts, title, request, COLUMNS)
    return reading


def _read_likely_edge_list(parts: Parts, request: Request) -> Reading:
    advice = partial(_other_reading, parts, request)
    try:
        return read_edge_list(parts, request, advice)
    except InputError as error:
        if other := advice():  # then the advice for an edge list would lead to a wrong graph
            raise InputError(f"{str(error).partition('. ')[0]}. {other}") from error
        raise


def _other_reading(parts: Parts, request: Request) -> str:
    """Advice, if the whole file fits a format that has no header to say so."""
    if len(parts.paths) > 1 or any(getattr(request, column) is not None for column in COLUMNS):
        return ""
    for name in ("metis", "adjacency"):
        title, reader = _READERS[name]
        with suppress(InputError):
            graph = reader(parts.lead, replace(request, directed=None, progress=False)).graph
            labels = (plain_name(str(label)) for label in graph.labels[:100])
            if graph.n_nodes > 2 and HEADER_WORDS.isdisjoint(labels):
                return f"It could be {title}: if so, pass format={name!r} (--format {name})"
    return ""
