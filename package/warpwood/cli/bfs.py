"""`warpwood bfs`: how far every node is from a source."""

from typing import Annotated, Any

import typer

from warpwood.cli import graph_input, options, output
from warpwood.support.wording import counted

LEVELS_SHOWN = 50  # a road map has thousands; --json lists them all

Sources = Annotated[
    list[str],
    typer.Option("--source", metavar="NODE", help="Where to start. Repeat it for several."),
]
Reverse = Annotated[bool, typer.Option("--reverse", help="Follow edges backwards.")]


def command(
    file: graph_input.GraphFile,
    source: Sources,
    target: Annotated[
        str | None, typer.Option("--target", metavar="NODE", help="Show a shortest path to it.")
    ] = None,
    depth_limit: Annotated[
        int | None,
        typer.Option("--depth-limit", metavar="K", min=0, help="Stop after this many levels."),
    ] = None,
    reverse: Reverse = False,
    parents: Annotated[
        bool, typer.Option("--parents", help="Add each node's parent to --output.")
    ] = False,
    engine: options.Engine = None,
    as_json: options.Json = False,
    output_path: options.Output = None,
) -> None:
    """Search a graph breadth first: the nodes per level, and a shortest path."""
    import numpy as np

    from warpwood.graphs.paths.bfs import bfs

    graph = file.read(weighted=False, output_path=output_path)
    sources = graph_input.find_nodes(graph, source, "--source")
    goals = graph_input.find_nodes(graph, [] if target is None else [target], "--target")
    result = bfs(
        graph,
        sources=sources,
        depth_limit=depth_limit,
        parents=parents,
        reverse=reverse,
        engine=engine,
    )
    levels = np.bincount(result.distances[result.distances >= 0]).tolist()
    summary = graph_input.graph_summary(graph) | {
        "engine": result.engine,
        "sources": sources,
        "n_reached": sum(levels),
        "levels": levels,
    }
    if goals:
        summary |= {"target": goals[0], "path": result.path_to(goals[0])}

    if output_path is not None:
        output.write_table(result.to_arrow(), output_path)
    if as_json:
        output.print_json(summary)
    else:
        _print_summary(summary)


def _print_summary(summary: dict[str, Any]) -> None:
    levels = summary["levels"]
    output.say(
        f"Reached {summary['n_reached']:,} of {counted(summary['n_nodes'], 'node')} "
        f"in {counted(len(levels) - 1, 'step')}, on the {summary['engine']} engine"
    )
    rows = [[level, f"{count:,}"] for level, count in enumerate(levels[:LEVELS_SHOWN])]
    output.print_table(["level", "nodes"], rows)
    if deeper := levels[LEVELS_SHOWN:]:
        output.say(f"and {counted(sum(deeper), 'node')} in {counted(len(deeper), 'deeper level')}")
    if "path" not in summary:
        return
    if (path := summary["path"]) is None:
        output.say(f"No path to {summary['target']} was found")
    else:
        output.say(f"Path of {counted(len(path) - 1, 'edge')}: {' -> '.join(map(str, path))}")
