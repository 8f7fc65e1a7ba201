"""What the graph commands share: their file flags, reading the file, and finding typed nodes."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import warpwood as ww
from warpwood.cli import output
from warpwood.cli.options import CommonFlags, TableFlags, option, switch
from warpwood.errors import InputError
from warpwood.io.parts import describe
from warpwood.support.wording import counted, listed

_COLUMN = "its name, or its number from 0."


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
    table: TableFlags
    directed: bool | None = switch(
        "--directed/--undirected",
        "The default is what the file says, or else directed.",
        default=None,
    )
    source_column: str | None = option("COLUMN", f"Where edges start: {_COLUMN}")
    target_column: str | None = option("COLUMN", f"Where edges end: {_COLUMN}")
    weight_column: str | None = option("COLUMN", f"The edges' weights: {_COLUMN}")
    repeats: str | None = option(
        "RULE",
        "How a repeated edge's weights merge: sum, min, max, or count for its number of rows. "
        "Distances take min by default, and all else sum.",
    )
    bipartite: bool = switch(
        "--bipartite", "The two columns hold different kinds of node. Name one as COLUMN=ID."
    )
    label_attribute: str | None = option(
        "NAME", "The attribute that holds the nodes' names in GraphML, GEXF or GML."
    )

    def read(self, common: CommonFlags, *, weighted: bool, repeats: str = "sum") -> "ww.Graph":
        """Read the graph, and say on standard error how. `repeats` is the command's default."""
        from warpwood.graphs.files import Request, read

        output.check_not_input(common.output_path, self.paths)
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
        graph, name = reading.graph, describe(self.paths)
        if graph.n_nodes == 0:
            raise InputError(f"{name} holds no edges")
        output.remark(
            f"Read {name}: {counted(graph.n_nodes, 'node')}, "
            f"{counted(graph.n_edges, 'edge')}, {'directed' if graph.directed else 'undirected'}"
        )
        for note in (*reading.notes, f"{counted(reading.n_repeats, 'repeated edge')} merged"):
            output.remark(f"  {note}")
        return graph


def _readings(text: str) -> list[str | int]:
    is_integer = re.fullmatch(r"-?[0-9]{1,100}", text) and str(int(text)) == text
    return [text, int(text)] if is_integer else [text]


def find_node(graph: "ww.Graph", text: str, flag: str) -> Any:
    """The label that a user typed: a name as it stands, or else an integer."""
    kind, _, own = text.partition("=")  # in a bipartite graph
    for label in (*_readings(text), *((kind, reading) for reading in _readings(own))):
        if label in graph:
            return label
    if graph.labels.dtype == object:  # a saved graph may have tuples or dates for labels
        for label in graph.labels:
            if str(label) == text:
                return label
    first = list(graph.labels[:3])
    problem = f"{flag} {text!r} is not a node of the graph"
    if all(isinstance(label, tuple) and len(label) == 2 for label in first):
        names = listed([f"{kind}={own}" for kind, own in first])
        raise InputError(f"{problem}. Name a bipartite graph's node as KIND=ID, such as {names}")
    raise InputError(f"{problem}, whose nodes look like {listed(list(map(str, first)))}")
