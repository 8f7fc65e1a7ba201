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
from warpwood.io.tables.sampling import MAX_LEADING_LINES

COLUMNS = ("source_column", "target_column", "weight_column")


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

    def refuse_columns(self, why: str, arguments: tuple[str, ...] = COLUMNS) -> None:
        for argument in arguments:
            if getattr(self, argument) is not None:
                raise InputError(f"{why}, which has no columns to choose; leave out {argument}")


@dataclass(frozen=True)
class Reading:
    graph: Graph
    notes: list[str]  # the format, the header, the columns used and ignored, what was skipped
    n_repeats: int = 0  # rows that were merged into an earlier edge


def top_lines(source: Source, request: Request) -> Iterator[tuple[int, str]]:
    """The first lines that are not blank, with their numbers."""
    lines = read_lines(source, request.table.encoding, 1 + (request.table.skip_rows or 0))
    return ((at, line.strip()) for at, line in islice(lines, MAX_LEADING_LINES) if line.strip())


def as_requested(graph: Graph, request: Request) -> Graph:
    """A graph whose file gave it a direction and weights, with those that the caller asks for."""
    edges, is_counted = graph._adjacency.csr, request.repeats == "count"
    if not (request.weighted or is_counted):
        graph = Graph(graph._adjacency, graph._labels)
        edges = Csr(edges.indptr, edges.indices, None)
    graph = graph._with(edges, directed=graph.directed or bool(request.directed))
    repeats = "sum" if is_counted else request.repeats
    return graph.to_undirected(repeats=repeats) if request.directed is False else graph


def matrix_as_requested(graph: Graph, request: Request) -> Graph:
    """Without direction, a symmetric matrix is taken as it is: a->b and b->a are no repeats."""
    is_undirected = request.directed is False
    return as_requested(symmetric_as_undirected(graph) if is_undirected else graph, request)


def symmetric_as_undirected(graph: Graph) -> Graph:
    """The same matrix, which is undirected if it is symmetric."""
    with suppress(InputError):
        return graph._with(as_symmetric(graph._adjacency.csr), directed=False)
    return graph
