"""What the graph readers are asked, and what they answer."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from warpwood.errors import InputError
from warpwood.graphs.building.compressed import as_symmetric
from warpwood.graphs.csr import Csr
from warpwood.graphs.graph import Graph
from warpwood.io.files import Source
from warpwood.io.lines.blocks import read_lines
from warpwood.io.tables import TableOptions
from warpwood.io.tables.dialect import MAX_LEADING_LINES


@dataclass(frozen=True)
class Request:
    """The arguments of `read_graph`."""

    directed: bool | None = None
    source_column: str | int | None = None
    target_column: str | int | None = None
    weight_column: str | int | None = None
    weighted: bool = True
    table: TableOptions = field(default_factory=TableOptions)
    progress: bool = False
    repeats: str | None = None
    bipartite: bool = False
    label_attribute: str | None = None

    def given(self, options: tuple[str, ...]) -> list[str]:
        return [name for name in options if getattr(self, name) is not getattr(Request, name)]


@dataclass(frozen=True)
class Reading:
    graph: Graph
    notes: list[str]  # the format, the header, the columns used and ignored, what was skipped
    n_repeats: int = 0  # rows that were merged into an earlier edge


def top_lines(source: Source, request: Request, comments: str = "") -> Iterator[tuple[int, str]]:
    """The first lines with their numbers, except those that are blank or start with `comments`."""
    lines = read_lines(source, request.table.encoding, 1 + (request.table.skip_rows or 0))
    stripped = ((number, line.strip()) for number, line in islice(lines, MAX_LEADING_LINES))
    return ((number, text) for number, text in stripped if text and text[0] not in comments)


def text_lines(source: Source, request: Request) -> Iterator[str]:
    numbered = read_lines(source, request.table.encoding, 1 + (request.table.skip_rows or 0))
    return filter(None, (line.strip() for _, line in numbered))


def as_requested(graph: Graph, request: Request, *, is_matrix: bool = True) -> Graph:
    """A graph whose file gave it a direction and weights, with those that the caller asks for."""
    edges, is_counted = graph._adjacency.csr, request.repeats == "count"
    directed = graph.directed or bool(request.directed)
    if is_matrix and directed and request.directed is False:
        with suppress(InputError):  # in a symmetric matrix, a->b and b->a are no repeats
            edges, directed = as_symmetric(edges), False
    if not (request.weighted or is_counted):
        edges = Csr(edges.indptr, edges.indices, None)
    graph, repeats = graph._with(edges, directed=directed), "sum" if is_counted else request.repeats
    return graph.to_undirected(repeats=repeats) if request.directed is False else graph
