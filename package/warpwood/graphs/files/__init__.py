"""Read a graph from a file, or from the parts of one edge list."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from warpwood import scalars
from warpwood.errors import InputError
from warpwood.graphs import csr, storage
from warpwood.graphs.files import formats, markup, matrix
from warpwood.graphs.files.adjacency import parse_adjlist, read_adjacency
from warpwood.graphs.files.collector import read_collected
from warpwood.graphs.files.columns import HEADER_WORDS
from warpwood.graphs.files.dimacs import read_dimacs
from warpwood.graphs.files.edge_list import read_edge_list
from warpwood.graphs.files.metis import read_metis
from warpwood.graphs.files.pajek import parse_pajek
from warpwood.graphs.files.request import Reading, Request, as_requested
from warpwood.graphs.graph import Graph
from warpwood.io.archive import archive_kind
from warpwood.io.files import Source
from warpwood.io.parts import Parts, Paths, open_parts
from warpwood.io.tables import TableOptions, plain_name
from warpwood.io.tables.options import check_format
from warpwood.support.memory import within_memory

__all__ = ["Reading", "Request", "read", "read_graph"]

# The formats whose nodes and edges have attributes.
_PARSERS = {
    "graphml": ("GraphML", markup.parse_graphml),
    "gexf": ("GEXF", markup.parse_gexf),
    "gml": ("GML", markup.parse_gml),
    "pajek": ("Pajek", parse_pajek),
}
# What each format is called in a message, and its reader.
_READERS: dict[str, tuple[str, Callable[[Source, Request], Reading]]] = {
    "mtx": ("a matrix", matrix.read_matrix_market),
    "smat": ("a matrix", matrix.read_smat),
    "npz": ("a matrix", matrix.read_npz),
    "adjacency": ("an adjacency matrix", read_adjacency),
    "adjlist": ("an adjacency list", partial(read_collected, "an adjacency list", parse_adjlist)),
    "dimacs": ("a DIMACS file", read_dimacs),
    "metis": ("a METIS file", read_metis),
    **{name: (f"a {how[0]} file", partial(read_collected, *how)) for name, how in _PARSERS.items()},
}
# The arguments that only some formats take.
_FOR_EDGE_LISTS = ("source_column", "target_column", "weight_column", "bipartite")
_FOR_ATTRIBUTES = ("weight_column", "label_attribute")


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
    bipartite: bool = False,
    label_attribute: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    comments: str | None = None,
    progress: bool = False,
) -> Graph:
    """Read a graph from a file, which may be compressed.

    A file that could be read in two ways raises an `InputError` that names the argument to pass.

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
        The column of weights, or the edges' attribute; by default `weight`.
    weighted : bool
        False leaves weights unread.
    repeats : {"sum", "min", "max", "count"}, optional
        How a repeated edge's weights merge. By default distances take the least, all else the sum.
    bipartite : bool
        An edge list's two columns hold different kinds of node, as in `Graph.from_frame`.
    label_attribute : str, optional
        The attribute that holds the nodes' names in GraphML, GEXF or GML.
    delimiter, header, skip_rows, decimal, encoding, comments : optional
        The layout of a text file, where it is not detected: one character, "tab" or "space";
        whether the first row names the columns; lines to pass over at the top; "." or ","; any
        encoding that Python knows; and the characters that start a comment, by default "#%".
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
        bipartite=scalars.flag(bipartite, "bipartite"),
        label_attribute=None if label_attribute is None else str(label_attribute),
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
            _check_options(parts, "a saved graph", request)
            edges, labels, unused = storage.load_graph(parts.paths[0], request.repeats)
            saved = Graph(edges, labels, unused) if request.weighted else Graph(edges, labels)
            return Reading(as_requested(saved, request, is_matrix=False), ["a saved graph"])
        name = formats.stated_format(source, request.table)
        if name is None or name == formats.EDGE_LIST:
            _check_options(parts, "an edge list", request, _FOR_EDGE_LISTS)
            return read_edge_list(parts, request, str) if name else _read_unstated(parts, request)
        title, reader = _READERS[name]
        try:
            _check_options(parts, title, request, _FOR_ATTRIBUTES if name in _PARSERS else ())
            return reader(source, request)
        except InputError as error:
            if source.suffix in (".graph", ".gr") and request.table.format is None:
                cure = "If it is an edge list, pass format='edgelist' (--format edgelist)"
                raise InputError(f"{error}. {cure}") from error
            raise


def _check_options(parts: Parts, title: str, request: Request, taken: tuple[str, ...] = ()) -> None:
    for option in request.given(_FOR_EDGE_LISTS + _FOR_ATTRIBUTES):
        if option not in taken:
            raise InputError(f"{parts.lead.name} is {title}, so leave out {option}")
    if len(parts.paths) > 1 and taken != _FOR_EDGE_LISTS:
        raise InputError(f"{parts.lead.name} is {title}, but only an edge list can come in parts")


def _read_unstated(parts: Parts, request: Request) -> Reading:
    advice = partial(_other_reading, parts, request)
    try:
        return read_edge_list(parts, request, advice)
    except InputError as error:
        if other := advice():  # then the advice for an edge list would lead to a wrong graph
            raise InputError(f"{str(error).partition('. ')[0]}. {other}") from error
        raise


def _other_reading(parts: Parts, request: Request) -> str:
    """Advice, if the whole file fits a format that has no header to say so."""
    if len(parts.paths) > 1 or request.given(_FOR_EDGE_LISTS):
        return ""
    for name in ("metis", "adjacency"):
        title, reader = _READERS[name]
        with suppress(InputError):
            graph = reader(parts.lead, replace(request, directed=None, progress=False)).graph
            labels = (plain_name(str(label)) for label in graph.labels[:100])
            if graph.n_nodes > 2 and HEADER_WORDS.isdisjoint(labels):
                return f"It could be {title}: if so, pass format={name!r} (--format {name})"
    return ""
