"""How the commands show groups of nodes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from warpwood.cli import graph_input, output
from warpwood.support.wording import counted

if TYPE_CHECKING:
    from warpwood.graphs.graph import Graph
    from warpwood.graphs.results.node_groups import NodeGroups

Top = Annotated[int, typer.Option("--top", metavar="K", min=0, help="How many groups to show.")]


def show_groups(
    graph: "Graph",
    groups: "NodeGroups",
    facts: dict[str, Any],
    top: int,
    as_json: bool,
    output_path: Path | None,
) -> None:
    if output_path is not None:
        output.write_table(groups.to_arrow(), output_path)
    if as_json:
        largest = [
            {"group": group, "size": size, "first_members": first}
            for group, size, first in groups._largest(top)
        ]
        summary = graph_input.graph_summary(graph) | {"engine": groups.engine}
        output.print_json(summary | facts | {"n_groups": groups.n_groups, "top": largest})
        return
    table = groups._preview(top)
    output.say(table.title)
    output.print_table(table.headers, table.rows)
    if groups.n_groups > top:
        n_nodes = int(groups.sizes[top:].sum())
        output.say(f"and {groups.n_groups - top:,} more, with {counted(n_nodes, 'node')}")
