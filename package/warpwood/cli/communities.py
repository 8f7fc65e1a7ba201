"""`warpwood communities`: the closely knit groups of a graph."""

from typing import Annotated

import typer

from warpwood.cli import graph_input, options
from warpwood.cli.grouping import Top, show_groups
from warpwood.errors import InputError


def command(
    file: graph_input.GraphFile,
    method: Annotated[
        str, typer.Option("--method", metavar="NAME", help="leiden or louvain.")
    ] = "leiden",
    resolution: Annotated[
        float, typer.Option("--resolution", metavar="X", help="Higher gives smaller communities.")
    ] = 1.0,
    seed: Annotated[
        int, typer.Option("--seed", metavar="N", min=0, help="One seed gives one partition.")
    ] = 0,
    unweighted: Annotated[bool, typer.Option("--unweighted", help="Ignore weights.")] = False,
    top: Top = 10,
    engine: options.Engine = None,
    as_json: options.Json = False,
    output_path: options.Output = None,
) -> None:
    """Find the communities of a graph."""
    from warpwood.graphs.communities.detection import leiden, louvain
    from warpwood.graphs.communities.quality import checked_resolution

    detect = {"leiden": leiden, "louvain": louvain}.get(method)
    if detect is None:
        raise InputError(f"--method must be leiden or louvain, not {method!r}")
    checked_resolution(resolution, "--resolution")
    graph = file.read(weighted=not unweighted, output_path=output_path)
    found = detect(graph, resolution=resolution, seed=seed, progress=True, engine=engine)
    facts = {"method": method, "resolution": resolution, "seed": seed}
    show_groups(graph, found, facts | {"modularity": found.modularity}, top, as_json, output_path)
