"""`warpwood pagerank`: the most central nodes of a graph."""

from typing import Annotated

import typer

from warpwood.cli import graph_input, options, output
from warpwood.cli.ranking import Top, show_ranking
from warpwood.support.wording import counted


def command(
    file: graph_input.GraphFile,
    top: Top = 10,
    personalize: Annotated[
        list[str] | None,
        typer.Option("--personalize", metavar="NODE", help="Restart here. Repeat it for several."),
    ] = None,
    alpha: Annotated[
        float, typer.Option("--alpha", metavar="X", help="The chance of following an edge.")
    ] = 0.85,
    tol: Annotated[
        float, typer.Option("--tol", metavar="X", help="Stop when a step moves less, in L1.")
    ] = 1e-6,
    max_iter: Annotated[
        int | None, typer.Option("--max-iter", metavar="K", help="Fail after this many steps.")
    ] = None,
    iterations: Annotated[
        int | None, typer.Option("--iterations", metavar="K", help="Run exactly this many steps.")
    ] = None,
    unweighted: Annotated[bool, typer.Option("--unweighted", help="Ignore weights.")] = False,
    engine: options.Engine = None,
    as_json: options.Json = False,
    output_path: options.Output = None,
) -> None:
    """Rank the nodes of a graph by PageRank."""
    from warpwood.graphs.centrality.pagerank import pagerank

    graph = file.read(weighted=not unweighted, output_path=output_path)
    restarts = graph_input.find_nodes(graph, personalize or [], "--personalize")
    result = pagerank(
        graph,
        alpha=alpha,
        personalization=dict.fromkeys(restarts, 1) or None,
        tol=tol,
        max_iter=max_iter,
        iterations=iterations,
        engine=engine,
    )
    output.remark(
        f"PageRank took {counted(result.iterations, 'step')} on the {result.engine} engine; "
        f"the last moved the scores by {result.residual:.2g}"
    )
    facts = {"iterations": result.iterations, "residual": result.residual}
    show_ranking(graph, result, facts, top, as_json, output_path)
