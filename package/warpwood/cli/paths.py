"""`warpwood paths`: how far every node is from a source, by weight."""

from typing import Annotated, Any

import typer

from warpwood.cli import graph_input, options, output
from warpwood.cli.bfs import Reverse, Sources
from warpwood.cli.ranking import Top
from warpwood.support.wording import counted


def command(
    file: graph_input.GraphFile,
    source: Sources,
    target: Annotated[
        str | None,
        typer.Option(
            "--target", metavar="NODE", help="Show a shortest path to it, and stop there."
        ),
    ] = None,
    cutoff: Annotated[
        float | None, typer.Option("--cutoff", metavar="X", help="Stop at this distance.")
    ] = None,
    reverse: Reverse = False,
    unweighted: Annotated[bool, typer.Option("--unweighted", help="Count edges.")] = False,
    top: Top = 10,
    engine: options.Engine = None,
    as_json: options.Json = False,
    output_path: options.Output = None,
) -> None:
    """Find shortest paths by weight: a route to a target, or the nearest nodes."""
    from warpwood.graphs.paths.shortest import shortest_paths

    graph = file.read(weighted=not unweighted, output_path=output_path, repeats="min")
    sources = graph_input.find_nodes(graph, source, "--source")
    goal = None if target is None else graph_input.find_nodes(graph, [target], "--target")[0]
    result = shortest_paths(
        graph, sources=sources, target=goal, cutoff=cutoff, reverse=reverse, engine=engine
    )
    summary = graph_input.graph_summary(graph) | {
        "engine": result.engine,
        "sources": sources,
        "n_reached": len(result),
        "greatest_distance": float(result.distances[result.distances < float("inf")].max()),
    }
    if goal is None:
        shown = result.nearest(top)
        summary["nearest"] = [{"node": node, "distance": distance} for node, distance in shown]
    else:
        path = result.path_to(goal)
        shown = [(node, result[node]) for node in path or []]
        summary |= {"target": goal, "distance": result[goal] if path else None, "path": path}

    if output_path is not None:
        output.write_table(result.to_arrow(), output_path)
    if as_json:
        output.print_json(summary)
    else:
        _print_summary(summary, shown)


def _print_summary(summary: dict[str, Any], shown: list[tuple[Any, float]]) -> None:
    output.say(
        f"Reached {summary['n_reached']:,} of {counted(summary['n_nodes'], 'node')} "
        f"within {summary['greatest_distance']:g}, on the {summary['engine']} engine"
    )
    if "target" not in summary:
        output.say("The nearest:")
    elif shown:
        output.say(f"Path of {counted(len(shown) - 1, 'edge')} and length {summary['distance']:g}:")
    else:
        output.say(f"No path to {summary['target']} was found")
        return
    output.print_table(["node", "distance"], [(str(node), distance) for node, distance in shown])
