"""`warpwood components`: the pieces that a graph falls into."""

from typing import Annotated

import typer

from warpwood.cli import graph_input, options
from warpwood.cli.grouping import Top, show_groups


def command(
    file: graph_input.GraphFile,
    strong: Annotated[
        bool, typer.Option("--strong", help="Group nodes that reach each other along directions.")
    ] = False,
    top: Top = 10,
    engine: options.Engine = None,
    as_json: options.Json = False,
    output_path: options.Output = None,
) -> None:
    """Find the connected components of a graph."""
    from warpwood.graphs.cohesion.components import connected_components

    graph = file.read(weighted=False, output_path=output_path)
    groups = connected_components(graph, strong=strong, engine=engine)
    show_groups(graph, groups, {"strong": strong}, top, as_json, output_path)
