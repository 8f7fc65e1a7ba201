"""Read a graph from a file: an edge list, a sparse matrix, or one that warpwood saved.

The format is told from the content. Only `.smat` and LDBC's `.e`, which look like any edge list,
are told by their extension.
"""

from warpwood import scalars
from warpwood.graphs import storage
from warpwood.graphs.files.edge_list import read_edge_list
from warpwood.graphs.files.matrix import find_matrix_header, read_matrix
from warpwood.graphs.files.request import Reading, Request
from warpwood.graphs.graph import Graph
from warpwood.io.archive import archive_kind
from warpwood.io.files import PathLike, open_source
from warpwood.io.memory import within_memory
from warpwood.io.tables import TableOptions

__all__ = ["Reading", "Request", "read", "read_graph"]


def read_graph(
    path: PathLike,
    *,
    directed: bool | None = None,
    source_column: str | int | None = None,
    target_column: str | int | None = None,
    weight_column: str | int | None = None,
    weighted: bool = True,
    delimiter: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    comments: str | None = None,
    progress: bool = False,
) -> Graph:
    """Read a SNAP, KONECT, LDBC, CSV, TSV, Parquet, Matrix Market or saved graph, gzipped or not.

    The graph is directed unless the file or `directed` says otherwise. Weights come from Matrix
    Market values, a weighted KONECT file, a column headed `weight`, or `weight_column`;
    `weighted=False` leaves them unread. A column is given by its name or by its number from 0.

    The layout of a text file is detected. Where it is in doubt, the error or warning names the
    line, and which of `delimiter`, `header`, `skip_rows`, `decimal`, `encoding` and `comments`
    settles it. `progress` shows a bar on standard error during a long read.
    """
    request = Request(
        directed=None if directed is None else scalars.flag(directed, "directed"),
        source_column=source_column,
        target_column=target_column,
        weight_column=weight_column,
        weighted=scalars.flag(weighted, "weighted"),
        table=TableOptions(delimiter, header, skip_rows, decimal, encoding, comments),
        progress=scalars.flag(progress, "progress"),
    )
    return read(path, request).graph


def read(path: PathLike, request: Request) -> Reading:
    """The graph, with an account of how the file was understood."""
    if archive_kind(path) is not None:
        request.refuse_columns(f"{path} is a saved graph")
        saved = Graph(*storage.load_graph(path))
        return Reading(_as_requested(saved, request), ["a saved graph"])
    with open_source(path) as source, within_memory(source.name):
        if matrix := find_matrix_header(source, request.table):
            request.refuse_columns(f"{source.name} is a matrix")
            return read_matrix(source, matrix, request)
        return read_edge_list(source, request)


def _as_requested(graph: Graph, request: Request) -> Graph:
    weights = graph.weights if request.weighted else None
    if weights is not graph.weights or (request.directed and not graph.directed):
        directed = graph.directed or bool(request.directed)
        graph = Graph.from_csr(
            graph.indptr, graph.indices, weights, directed=directed, labels=graph.labels
        )
    return graph.to_undirected() if request.directed is False else graph
