"""How the commands show scores of nodes or edges."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from warpwood.cli import graph_input, output

if TYPE_CHECKING:
    from warpwood.graphs.graph import Graph
    from warpwood.graphs.results.edge_scores import EdgeScores
    from warpwood.graphs.results.node_scores import NodeScores

Top = Annotated[int, typer.Option("--top", metavar="K", min=0, help="How many nodes to show.")]


def show_ranking(
    graph: "Graph",
    scores: "NodeScores | EdgeScores",
    facts: dict[str, Any],
    top: int,
    as_json: bool,
    output_path: Path | None,
) -> None:
    from warpwood.graphs.results.edge_scores import EdgeScores

    if output_path is not None:
        output.write_table(scores.to_arrow(), output_path)
    best: list[tuple[Any, Any]]
    if isinstance(scores, EdgeScores):
        columns, best = ["source", "target"], scores.top(top)
    else:
        columns, best = ["node"], [((node,), score) for node, score in scores.top(top)]
    if as_json:
        ranking = [dict(zip(columns, ends, strict=True), score=score) for ends, score in best]
        summary = graph_input.graph_summary(graph) | {"engine": scores.engine}
        output.print_json(summary | facts | {"top": ranking})
    else:
        rows = [[rank, *map(str, ends), score] for rank, (ends, score) in enumerate(best, 1)]
        output.print_table(["rank", *columns, "score"], rows)
