"""Read a graph from a file, in the format that its caller, its header or its extension states."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from warpwood import scalars
from warpwood.errors import InputError
from warpwood.graphs import csr, storage
from warpwood.graphs.files import matrix, records
from warpwood.graphs.files.adjacency import parse_adjlist, read_adjacency, read_metis
from warpwood.graphs.files.columns import HEADER_WORDS
from warpwood.graphs.files.edge_list import read_edge_list
from warpwood.graphs.files.records import read_records
from warpwood.graphs.files.request import Reading, Request, as_requested, top_lines
from warpwood.graphs.graph import Graph
from warpwood.io import tables
from warpwood.io.archive import archive_kind
from warpwood.io.files import Source
from warpwood.io.parts import Parts, Paths, open_parts
from warpwood.io.signatures import ARROW_SIGNATURES
from warpwood.io.tables import TableOptions, plain_name
from warpwood.io.tables.options import check_format
from warpwood.support.memory import within_memory

__all__ = ["Reading", "Request", "read", "read_graph"]

# What each format but the edge list is called in a message, and its reader.
_READERS: dict[str, tuple[str, Callable[[Source, Request], Reading]]] = {
    "mtx": ("a matrix", matrix.read_matrix_market),
    "smat": ("a matrix", matrix.read_smat),
    "dimacs": ("a DIMACS file", matrix.read_dimacs),
    "metis": ("a METIS file", read_metis),
    "adjlist": ("an adjacency list", partial(read_records, "an adjacency list", parse_adjlist)),
    "adjacency": ("an adjacency matrix", read_adjacency),
    "graphml": ("a GraphML file", partial(read_records, "GraphML", records.parse_graphml)),
    "gexf": ("a GEXF file", partial(read_records, "GEXF", records.parse_gexf)),
    "gml": ("a GML file", partial(read_records, "GML", records.parse_gml)),
    "pajek": ("a Pajek file", partial(read_records, "Pajek", records.parse_pajek)),
    "npz": ("a matrix", matrix.read_npz),
}
_HAVE_ATTRIBUTES = ("graphml", "gexf", "gml", "pajek")
# The arguments that only some formats take.
_FOR_EDGE_LISTS = ("source_column", "target_column", "weight_column", "bipartite")
_FOR_ATTRIBUTES = ("weight_column", "label_attribute")

# Other names that `format` takes.
_ALIASES = dict.fromkeys((*tables.FORMATS, "snap", "konect", "ldbc"), "edgelist")
_ALIASES |= {"matrixmarket": "mtx", "gr": "dimacs", "net": "pajek"}

_SUFFIXES = {f".{name}": name for name in _READERS}
_SUFFIXES |= {".paj": "pajek", ".graph": "metis", ".gr": "dimacs"}
_UNREAD_SUFFIXES = {".lgl": "LGL", ".dot": "DOT", ".gv": "DOT", ".dl": "UCINET's DL", ".tgf": "TGF"}
_START_BYTES = 4096
_XML = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?=<)(?s:.*?)<(graphml|gexf)[\s>]")
_GML = re.compile(r"(?:(?:Creator|Version)\s.*\s+|#.*\s+)*+graph\s*\[\s")
_PAJEK = re.compile(r"(?:%.*\s+)*+\*(?:vertices|network)\s", re.IGNORECASE)
_MATRIX_MARKET = re.compile(r".*%%MatrixMarket|%+\s*MatrixMarket\b", re.IGNORECASE)
_DIMACS = re.compile(r"p\s+(?:sp|max|min|asn|edges?|col|tw|td|ds)\s+\d+\s+\d+$")
# Read as tables, these would give nonsense or a puzzling message.
_UNREAD = {
    "JSON": r'(\[\s*)?\{\s*"[^"\n]*"\s*:|\[\s*\[\s*["\d]',
    "DOT": r"(?i)(/\*(?s:.*?)\*/\s*|//.*\s+)*+(strict )?(di)?graph( [^\n{]*)?\s*\{\s",
    "UCINET's DL": r"(?i)dl(\n|[\s,]+((n[rcm]?|format)\s*=|n[rcm]?\s+\d|format\s+\w|labels\s+emb))",
    "GDF, LEDA, VNA or Tulip": r"(?i)nodedef>|(#.*\s+)*+LEDA\.GRAPH|\*(node|tie) data|\(tlp\s",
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
    check_format(request.table, ("edgelist", *_READERS, *_ALIASES))
    with open_parts(path) as parts, within_memory(parts.name):
        source = parts.lead
        if source.signature == "ZIP" and archive_kind(parts.paths[parts.lead_index]) is not None:
            _check_options(parts, "a saved graph", request)
            edges, labels, unused = storage.load_graph(parts.paths[0], request.repeats)
            saved = Graph(edges, labels, unused) if request.weighted else Graph(edges, labels)
            return Reading(as_requested(saved, request, is_matrix=False), ["a saved graph"])
        name = _stated_format(source, request)
        if name is None or name == "edgelist":
            _check_options(parts, "an edge list", request, _FOR_EDGE_LISTS)
            return read_edge_list(parts, request) if name else _read_unstated(parts, request)
        title, reader = _READERS[name]
        try:
            _check_options(
                parts, title, request, _FOR_ATTRIBUTES if name in _HAVE_ATTRIBUTES else ()
            )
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


def _stated_format(source: Source, request: Request) -> str | None:
    """The format that the caller or the file states. Skipping lines leaves an edge list."""
    options = request.table
    if options.format is not None:
        return _ALIASES.get(options.format, options.format)
    if source.signature in ARROW_SIGNATURES:
        return "edgelist"
    if options.skip_rows is not None:
        return None
    if xml := _XML.match(source.start(_START_BYTES)):
        return xml[1].decode()
    named = _SUFFIXES.get(source.suffix)
    if named in ("npz", "graphml", "gexf") and source.signature in ("ZIP", "XML"):
        return named
    return _format_in_text(source, request) or named


def _format_in_text(source: Source, request: Request) -> str | None:
    top = "".join(f"{text[:_START_BYTES]}\n" for _, text in islice(top_lines(source, request), 20))
    if _MATRIX_MARKET.match(top):
        return "mtx"
    lines = (text[:_START_BYTES] for _, text in top_lines(source, request))
    if _DIMACS.match(next((text for text in lines if text.split()[0] != "c"), "")):
        return "dimacs"
    if request.table.delimiter is not None:
        return None
    stated = (name for name, pattern in _UNREAD.items() if re.match(pattern, top))
    if name := next(stated, _UNREAD_SUFFIXES.get(source.suffix)):
        raise InputError(
            f"{source.name} looks like {name}, not an edge list. Save it as GraphML, or call "
            "Graph.from_networkx; if it is a table, pass delimiter= (--delimiter)"
        )
    if _GML.match(top):
        return "gml"
    return "pajek" if _PAJEK.match(top) else None
