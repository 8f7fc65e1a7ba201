"""What the graph commands share: their file flags, reading the file, and finding typed nodes."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from warpwood.cli import output
from warpwood.errors import InputError
from warpwood.io.text import counted, listed

if TYPE_CHECKING:
    from warpwood.graphs.graph import Graph
    from warpwood.graphs.readers import Request


def _column(flag: str, about: str) -> Any:
    return typer.Option(flag, metavar="COLUMN", help=f"{about}: its name, or its number from 0.")


GraphFile = Annotated[
    Path,
    typer.Argument(
        metavar="GRAPH",
        help="An edge list (SNAP, KONECT, LDBC, CSV, TSV, Parquet), Matrix Market or saved graph.",
    ),
]
Directed = Annotated[
    bool | None,
    typer.Option(
        "--directed/--undirected",
        show_default=False,
        help="The default is what the file says, or else directed.",
    ),
]
SourceColumn = Annotated[str | None, _column("--source-column", "Where edges start")]
TargetColumn = Annotated[str | None, _column("--target-column", "Where edges end")]
WeightColumn = Annotated[str | None, _column("--weight-column", "The edges' weights")]
Comments = Annotated[
    str | None,
    typer.Option("--comments", metavar="CHARS", help="What starts a comment line (default #%)."),
]


def read_and_tell(path: Path, request: "Request") -> "Graph":
    """Read the graph, and say on standard error how the file was understood."""
    from warpwood.graphs.readers import read

    reading = read(path, request)
    graph = reading.graph
    if graph.n_nodes == 0:
        raise InputError(f"{path} holds no edges")
    output.remark(
        f"Read {path}: {counted(graph.n_nodes, 'node')}, {counted(graph.n_edges, 'edge')}, "
        f"{'directed' if graph.directed else 'undirected'}"
    )
    for note in (*reading.notes, f"{counted(reading.n_repeats, 'repeated edge')} merged"):
        output.remark(f"  {note}")
    return graph


def graph_summary(graph: "Graph") -> dict[str, Any]:
    return {"n_nodes": graph.n_nodes, "n_edges": graph.n_edges, "directed": graph.directed}


def find_nodes(graph: "Graph", typed: Sequence[str], flag: str) -> list[Any]:
    """The labels that a user typed: each is a name as it stands, or else an integer."""
    return [_find_node(graph, text, flag) for text in typed]


def _find_node(graph: "Graph", text: str, flag: str) -> Any:
    readings: list[Any] = [text]
    if re.fullmatch(r"-?[0-9]{1,100}", text) and str(int(text)) == text:
        readings.append(int(text))
    for label in readings:
        try:
            graph.positions([label])
        except InputError:
            continue
        return label
    if graph.labels.dtype == object:  # a saved graph may have tuples or dates for labels
        for label in graph.labels:
            if str(label) == text:
                return label
    examples = listed([str(label) for label in graph.labels[:3]])
    raise InputError(
        f"{flag} {text!r} is not a node of the graph, whose nodes look like {examples}"
    )
