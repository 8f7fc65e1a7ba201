"""`warpwood similar`: the nodes that share the most neighbours with each node."""

from typing import Annotated

import typer

from warpwood.cli import graph_input, options, output
from warpwood.support.wording import counted

ROWS_SHOWN = 20  # when no node is named


def command(
    file: graph_input.GraphFile,
    nodes: Annotated[
        list[str] | None,
        typer.Option("--node", metavar="NODE", help="Match only this node. Repeat it for several."),
    ] = None,
    measure: Annotated[
        str,
        typer.Option(
            "--measure",
            metavar="NAME",
            help="jaccard, common, cosine, adamic_adar or resource_allocation.",
        ),
    ] = "jaccard",
    top: Annotated[
        int, typer.Option("--top", metavar="K", min=1, help="How many matches for each node.")
    ] = 10,
    unlinked: Annotated[
        bool, typer.Option("--unlinked", help="Leave out present neighbours, to predict links.")
    ] = False,
    engine: options.Engine = None,
    as_json: options.Json = False,
    output_path: options.Output = None,
) -> None:
    """Find the nodes that share the most neighbours with each node."""
    from warpwood.graphs.features.similarity import most_similar

    graph = file.read(weighted=False, output_path=output_path)
    asked = graph_input.find_nodes(graph, nodes, "--node") if nodes else None
    found = most_similar(
        graph, top, nodes=asked, measure=measure.replace("-", "_"), linked=not unlinked,
        progress=True, engine=engine,
    )  # fmt: skip
    output.remark(f"Found {counted(len(found), 'pair')} on the {found.engine} engine")
    if output_path is not None:
        output.write_table(found.to_arrow(), output_path)
    headers = ["node", "other", "score"]
    if as_json:
        pairs = [dict(zip(headers, row, strict=True)) for row in found.rows()]
        summary = graph_input.graph_summary(graph)
        output.print_json({**summary, "engine": found.engine, "pairs": pairs})
        return
    rows = found.rows(None if nodes else ROWS_SHOWN)
    output.print_table(headers, rows)
    if len(found) > len(rows):
        output.say(f"and {len(found) - len(rows):,} more; --output writes them all")
