"""What the graph commands share: their file flags, reading the file, and finding typed nodes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from warpwood.cli import options, output
from warpwood.errors import InputError
from warpwood.io.parts import describe
from warpwood.support.wording import counted, listed

if TYPE_CHECKING:
    from warpwood.graphs.graph import Graph


def _column(flag: str, about: str) -> Any:
    return typer.Option(flag, metavar="COLUMN", help=f"{about}: its name, or its number from 0.")


@dataclass(frozen=True)
class GraphFile:
    """The file that a graph command reads, and the flags that say how."""

    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="GRAPH",
            help="A graph file, or - for standard input. An edge list may be several files, a "
            "folder or a glob. The formats are edgelist, mtx, smat, dimacs, metis, adjlist, "
            "adjacency, graphml, gexf, gml, pajek and npz.",
        ),
    ]
    table: options.TableFlags
    directed: Annotated[
        bool | None,
        typer.Option(
            "--directed/--undirected",
            show_default=False,
            help="The default is what the file says, or else directed.",
        ),
    ] = None
    source_column: Annotated[str | None, _column("--source-column", "Where edges start")] = None
    target_column: Annotated[str | None, _column("--target-column", "Where edges end")] = None
    weight_column: Annotated[str | None, _column("--weight-column", "The edges' weights")] = None
    repeats: Annotated[
        str | None,
        typer.Option(
            "--repeats",
            metavar="RULE",
            help="How a repeated edge's weights merge: sum, min, max, or count for its number of "
            "rows. Distances take min by default, and all else sum.",
        ),
    ] = None
    bipartite: Annotated[
        bool,
        typer.Option(
            "--bipartite",
            help="The two columns hold different kinds of node. Name one as COLUMN=ID.",
        ),
    ] = False
    label_attribute: Annotated[
        str | None,
        typer.Option(
            "--label-attribute",
            metavar="NAME",
            help="The attribute that holds the nodes' names in GraphML, GEXF or GML.",
        ),
    ] = None

    def __str__(self) -> str:
        return describe(self.paths)

    def read(self, *, weighted: bool, output_path: Path | None, repeats: str = "sum") -> "Graph":
        """Read the graph, and say on standard error how. `repeats` is the command's default."""
        from warpwood.graphs.files import Request, read

        output.check_not_input(output_path, self.paths)
        if self.repeats is not None and (weighted or self.repeats != "count"):
            repeats = self.repeats
        request = Request(
            self.directed,
            self.source_column,
            self.target_column,
            self.weight_column,
            weighted=weighted,
            table=self.table.options(),
            progress=True,
            repeats=repeats,
            bipartite=self.bipartite,
            label_attribute=self.label_attribute,
        )
        reading = read(self.paths, request)
        graph = reading.graph
        if graph.n_nodes == 0:
            raise InputError(f"{self} holds no edges")
        output.remark(
            f"Read {self}: {counted(graph.n_nodes, 'node')}, "
            f"{counted(graph.n_edges, 'edge')}, {'directed' if graph.directed else 'undirected'}"
        )
        for note in (*reading.notes, f"{counted(reading.n_repeats, 'repeated edge')} merged"):
            output.remark(f"  {note}")
        return graph


def graph_summary(graph: "Graph") -> dict[str, Any]:
    return {"n_nodes": graph.n_nodes, "n_edges": graph.n_edges, "directed": graph.directed}


def find_nodes(graph: "Graph", typed: Sequence[str], flag: str) -> list[Any]:
    """The labels that a user typed: each is a name as it stands, or else an integer."""
    return [_find_node(graph, text, flag) for text in typed]


def _readings(text: str) -> list[str | int]:
    is_integer = re.fullmatch(r"-?[0-9]{1,100}", text) and str(int(text)) == text
    return [text, int(text)] if is_integer else [text]


def _find_node(graph: "Graph", text: str, flag: str) -> Any:
    kind, _, own = text.partition("=")  # in a bipartite graph
    for label in (*_readings(text), *((kind, reading) for reading in _readings(own))):
        if label in graph:
            return label
    if graph.labels.dtype == object:  # a saved graph may have tuples or dates for labels
        for label in graph.labels:
            if str(label) == text:
                return label
    first = list(graph.labels[:3])
    if all(isinstance(label, tuple) and len(label) == 2 for label in first):
        raise InputError(
            f"{flag} {text!r} is not a node of the graph. Name a bipartite graph's node as "
            f"KIND=ID, such as {listed([f'{kind}={own}' for kind, own in first])}"
        )
    examples = listed([str(label) for label in first])
    raise InputError(
        f"{flag} {text!r} is not a node of the graph, whose nodes look like {examples}"
    )
