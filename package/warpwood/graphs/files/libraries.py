"""The formats that NetworkX and SciPy read: GraphML, GEXF, GML, Pajek, adjacency lists and NPZ."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Real
from typing import Any

from warpwood.errors import InputError
from warpwood.graphs.files import pajek
from warpwood.graphs.files.ids import as_labels
from warpwood.graphs.files.matrix import checked_sizes
from warpwood.graphs.files.request import Reading, Request, as_requested, matrix_as_requested
from warpwood.graphs.graph import Graph
from warpwood.io.compression import check_expansion
from warpwood.io.files import Source
from warpwood.io.lines.blocks import BLOCK_BYTES, read_lines
from warpwood.support.memory import check_fits
from warpwood.support.wording import listed, quoted

TITLES = {"graphml": "GraphML", "gexf": "GEXF", "gml": "GML", "pajek": "Pajek"}

_BYTES_PER_BYTE = 20  # the least that NetworkX's dictionaries take for a byte of the file


def read_through_networkx(name: str, source: Source, request: Request) -> Reading:
    attribute = "weight" if request.weight_column is None else request.weight_column
    with _blaming_the_file(source, TITLES[name]):
        G = _PARSERS[name](source, request)
        used = {key for *_, attributes in G.edges(data=True) for key in attributes}
    weighted = request.weighted and attribute in used
    if request.weighted and not weighted:
        _report_no_weights(source.name, G, request, used)
    try:
        weight = attribute if weighted else None
        graph = Graph.from_networkx(G, weight=weight, repeats=request.repeats)
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from error
    weights = f"weighted by the attribute {quoted(str(attribute))}" if weighted else "no weights"
    graph = as_requested(graph, replace(request, weighted=weighted))
    return Reading(graph, [TITLES[name], weights], G.number_of_edges() - graph.n_edges)


def _report_no_weights(name: str, G: Any, request: Request, used: set[Any]) -> None:
    if request.weight_column is not None:
        found = f"the attributes {listed(sorted(map(str, used)))}" if used else "no attributes"
        raise InputError(f"{name}: no edge has {request.weight_column!r}; the edges have {found}")
    pairs = (pair for *_, attributes in G.edges(data=True) for pair in attributes.items())
    if numeric := {str(key) for key, value in pairs if isinstance(value, Real)} - {"id"}:
        warnings.warn(
            f"{name}: ignored {listed(sorted(numeric))} on the edges. For weights, name the "
            "attribute with weight_column= (--weight-column); else pass weighted=False",
            stacklevel=2,
        )


def _parse_graphml(source: Source, _: Request) -> Any:
    import networkx as nx

    G = nx.read_graphml(_content(source))
    for *_ends, attributes in G.edges(data=True):  # NetworkX only notes the defaults
        attributes.update(G.graph["edge_default"] | attributes)
    return G


def _parse_gexf(source: Source, _: Request) -> Any:
    import networkx as nx

    return nx.read_gexf(_content(source))


def _parse_gml(source: Source, request: Request) -> Any:
    import networkx as nx

    # NetworkX refuses a repeated edge without this word, which other tools do not write.
    text = "\n".join(_lines(source, request))
    G = nx.parse_gml(re.sub(r"(?m)^graph\s*\[", "graph [ multigraph 1 ", text, count=1), label=None)
    labels = dict(G.nodes(data="label"))  # NetworkX's names, but many files give none
    return nx.relabel_nodes(G, labels) if len({*labels.values()} - {None}) == len(G) else G


def _parse_pajek(source: Source, request: Request) -> Any:
    import networkx as nx

    sections = pajek.sections_of(_lines(source, request))
    vertices = [lines for lines in sections if lines[0].lower().startswith("*vertices")]
    if not vertices:
        raise ValueError("it has no *Vertices line")
    sizes = [int(word) for word in vertices[0][0].split() if word.isdecimal()]
    n_nodes, n_first_mode = sizes[0], sum(sizes[1:2])
    check_fits(n_nodes * 40 * _BYTES_PER_BYTE, f"{source.name} claims {n_nodes:,} nodes")
    described = {line.split()[0]: line for line in vertices[0][1:] if len(line.split()) > 1}
    nodes = [described.get(str(node), f"{node} {node}") for node in range(1, n_nodes + 1)]
    edges = pajek.edge_lines(sections, n_first_mode, request.directed)
    G = nx.parse_pajek([f"*vertices {n_nodes}", *nodes, *edges])
    if len(G) != n_nodes:
        raise ValueError(f"it announces {n_nodes:,} vertices, but has {len(G):,} distinct labels")
    return G


_PARSERS: dict[str, Callable[[Source, Request], Any]] = {
    "graphml": _parse_graphml,
    "gexf": _parse_gexf,
    "gml": _parse_gml,
    "pajek": _parse_pajek,
}


def read_adjlist(source: Source, request: Request) -> Reading:
    """Undirected by default, as in NetworkX."""
    import networkx as nx

    marks = "#" if request.table.comments is None else request.table.comments
    delimiter = None if request.table.delimiter == " " else request.table.delimiter
    remark = f" {marks[0]}" if marks else "\n"  # within a line it follows a blank: "a#x" is a name
    with _blaming_the_file(source, "an adjacency list"):
        lines = [line for line in _lines(source, request) if line[0] not in marks]
        G = nx.parse_adjlist(lines, remark, delimiter, nx.DiGraph, str.strip)
    G.remove_nodes_from([""])  # after a delimiter that ends a line
    heads = [line.split(delimiter, 1)[0].strip() for line in lines]
    if request.directed is None and _shows_direction(G, heads):
        warnings.warn(
            f"{source.name} was read as undirected, but lists its edges as a directed graph would. "
            "Pass directed=True (--directed) or directed=False (--undirected)",
            stacklevel=2,
        )
    arcs = Graph.from_networkx(G, weight=None)
    graph = Graph.from_csr(
        arcs.indptr, arcs.indices, labels=as_labels(list(G)), repeats=request.repeats
    )
    graph = as_requested(graph, replace(request, directed=bool(request.directed)))
    return Reading(graph, ["an adjacency list", "no weights"])


def _shows_direction(G: Any, heads: list[str]) -> bool:
    """An undirected edge is listed at both its ends, or else at the one whose line comes first."""
    line = {head: at for at, head in enumerate(heads)}
    leads_back = any(line.get(b, len(heads)) < line[a] for a, b in G.edges)
    return leads_back and not all(G.has_edge(b, a) for a, b in G.edges)


def read_npz(source: Source, request: Request) -> Reading:
    from scipy.sparse import load_npz

    source.refuse_compressed()
    with _blaming_the_file(source, "a matrix that scipy.sparse.save_npz wrote"):
        with zipfile.ZipFile(source.file) as members:
            n_bytes = sum(member.file_size for member in members.infolist())
        check_expansion(source.name, "ZIP", source.size, n_bytes)
        check_fits(3 * n_bytes, f"{source.name} holds a matrix")
        source.file.seek(0)
        matrix = load_npz(source.file)
        checked_sizes(source.name, max(matrix.shape), 0)
        try:
            graph = Graph.from_scipy(matrix, repeats=request.repeats)
        except InputError as error:
            raise InputError(f"{source.name}: {error}") from error
    return Reading(matrix_as_requested(graph, request), [f"a SciPy {matrix.format} matrix"])


def _check_size(source: Source) -> None:
    n_bytes = sum(map(len, source.chunks(BLOCK_BYTES))) if source.codec else source.size
    check_fits(n_bytes * _BYTES_PER_BYTE, f"{source.name} is read through NetworkX")


def _content(source: Source) -> io.BytesIO:
    _check_size(source)
    return io.BytesIO(b"".join(source.chunks(BLOCK_BYTES)))


def _lines(source: Source, request: Request) -> Iterator[str]:
    _check_size(source)
    numbered = read_lines(source, request.table.encoding, 1 + (request.table.skip_rows or 0))
    return filter(None, (line.strip() for _, line in numbered))


@contextmanager
def _blaming_the_file(source: Source, title: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError, Warning):
        raise
    except Exception as error:  # these parsers raise whatever their code trips over
        cause = f"{type(error).__name__}: {error!s:.300}"
        raise InputError(f"{source.name} cannot be read as {title}. {cause}") from error
