"""The commands that read a graph: distances, rankings, groups and similar nodes."""

# ruff: noqa: B008 (Typer takes a flag's description from its default)
import inspect
import math
from typing import Annotated, Any, NamedTuple

import typer

import warpwood as ww
from warpwood.cli import output
from warpwood.cli.graph_input import GraphFile, find_node
from warpwood.cli.options import CommonFlags, option, switch
from warpwood.errors import InputError
from warpwood.support.wording import counted

LEVELS_SHOWN = 50  # a road map has thousands; --json lists them all
PAIRS_SHOWN = 20  # of similar nodes, when no node is named

Sources = Annotated[
    list[str], typer.Option(metavar="NODE", help="Where to start. Repeat it for several.")
]
Reverse = Annotated[bool, typer.Option("--reverse", help="Follow edges backwards.")]
TopNodes = Annotated[int, typer.Option(metavar="K", min=0, help="How many nodes to show.")]
TopGroups = Annotated[int, typer.Option(metavar="K", min=0, help="How many groups to show.")]


def _print_json(graph: "ww.Graph", engine: str, facts: dict[str, Any]) -> None:
    size = {"n_nodes": graph.n_nodes, "n_edges": graph.n_edges, "directed": graph.directed}
    output.print_json(size | {"engine": engine} | facts)


def bfs(
    file: GraphFile,
    common: CommonFlags,
    source: Sources,
    target: str | None = option("NODE", "Show a shortest path to it."),
    depth_limit: int | None = option("K", "Stop after this many levels.", min=0),
    reverse: Reverse = False,
    parents: bool = switch("--parents", "Add each node's parent to --output."),
) -> None:
    """Search a graph breadth first: the nodes per level, and a shortest path."""
    import numpy as np

    graph = file.read(common, weighted=False)
    sources = [find_node(graph, text, "--source") for text in source]
    goal = None if target is None else find_node(graph, target, "--target")
    how: dict[str, Any] = {"depth_limit": depth_limit, "parents": parents, "reverse": reverse}
    result = ww.bfs(graph, sources=sources, engine=common.engine, **how)
    levels = np.bincount(result.distances[result.distances >= 0]).tolist()
    route = {} if target is None else {"target": goal, "path": result.path_to(goal)}
    common.write(result)
    if common.as_json:
        facts = {"sources": sources, "n_reached": sum(levels), "levels": levels}
        _print_json(graph, result.engine, facts | route)
        return
    output.say(
        f"Reached {sum(levels):,} of {counted(graph.n_nodes, 'node')} "
        f"in {counted(len(levels) - 1, 'step')}, on the {result.engine} engine"
    )
    rows = [[level, f"{count:,}"] for level, count in enumerate(levels[:LEVELS_SHOWN])]
    output.print_table(["level", "nodes"], rows)
    if deeper := levels[LEVELS_SHOWN:]:
        output.say(f"and {counted(sum(deeper), 'node')} in {counted(len(deeper), 'deeper level')}")
    if path := route.get("path"):
        output.say(f"Path of {counted(len(path) - 1, 'edge')}: {' -> '.join(map(str, path))}")
    elif route:
        output.say(f"No path to {goal} was found")


def paths(
    file: GraphFile,
    common: CommonFlags,
    source: Sources,
    target: str | None = option("NODE", "Show a shortest path to it, and stop there."),
    cutoff: float | None = option("X", "Stop at this distance."),
    reverse: Reverse = False,
    unweighted: bool = switch("--unweighted", "Count edges."),
    top: TopNodes = 10,
) -> None:
    """Find shortest paths by weight: a route to a target, or the nearest nodes."""
    graph = file.read(common, weighted=not unweighted, repeats="min")
    sources = [find_node(graph, text, "--source") for text in source]
    goal = None if target is None else find_node(graph, target, "--target")
    result = ww.shortest_paths(
        graph, sources=sources, target=goal, cutoff=cutoff, reverse=reverse, engine=common.engine
    )
    greatest = float(result.distances[result.distances < math.inf].max())
    facts = {"sources": sources, "n_reached": len(result), "greatest_distance": greatest}
    if goal is None:
        shown, title = result.nearest(top), "The nearest:"
        facts["nearest"] = [{"node": node, "distance": distance} for node, distance in shown]
    elif path := result.path_to(goal):
        shown = [(node, result[node]) for node in path]
        title = f"Path of {counted(len(path) - 1, 'edge')} and length {result[goal]:g}:"
        facts |= {"target": goal, "distance": result[goal], "path": path}
    else:
        shown, title = [], f"No path to {goal} was found"
        facts |= {"target": goal, "distance": None, "path": None}
    common.write(result)
    if common.as_json:
        _print_json(graph, result.engine, facts)
        return
    output.say(
        f"Reached {len(result):,} of {counted(graph.n_nodes, 'node')} "
        f"within {greatest:g}, on the {result.engine} engine"
    )
    output.say(title)
    if shown or goal is None:
        output.print_table(["node", "distance"], [(str(node), length) for node, length in shown])


def pagerank(
    file: GraphFile,
    common: CommonFlags,
    top: TopNodes = 10,
    personalize: list[str] | None = option("NODE", "Restart here. Repeat it for several."),
    alpha: float = option("X", "The chance of following an edge.", default=0.85),
    tol: float = option("X", "Stop when a step moves less, in L1.", default=1e-6),
    max_iter: int | None = option("K", "Fail after this many steps."),
    iterations: int | None = option("K", "Run exactly this many steps."),
    unweighted: bool = switch("--unweighted", "Ignore weights."),
) -> None:
    """Rank the nodes of a graph by PageRank."""
    graph = file.read(common, weighted=not unweighted)
    restarts = {find_node(graph, text, "--personalize"): 1 for text in personalize or ()} or None
    stop: dict[str, Any] = {"tol": tol, "max_iter": max_iter, "iterations": iterations}
    result = ww.pagerank(graph, alpha=alpha, personalization=restarts, engine=common.engine, **stop)
    output.remark(
        f"PageRank took {counted(result.iterations, 'step')} on the {result.engine} engine; "
        f"the last moved the scores by {result.residual:.2g}"
    )
    facts = {"iterations": result.iterations, "residual": result.residual}
    _show_ranking(graph, result, facts, top, common)


class Measure(NamedTuple):
    function: str  # its public name
    settings: tuple[str, ...] = ()  # the flags that it takes, beside --weighted
    weighted: bool | None = False  # whether it reads weights by default; None if it never does
    repeats: str = "sum"
    part: int | None = None  # which of several results


_STEPS = ("tol", "max_iter")
_SAMPLE = ("k", "seed")
MEASURES = {
    "degree": Measure("degrees", ("direction",)),
    "pagerank": Measure("pagerank", ("alpha", *_STEPS), weighted=True),
    "eigenvector": Measure("eigenvector_centrality", _STEPS),
    "katz": Measure("katz_centrality", ("alpha", *_STEPS)),
    "hubs": Measure("hits", _STEPS, weighted=True, part=0),
    "authorities": Measure("hits", _STEPS, weighted=True, part=1),
    "closeness": Measure("closeness_centrality", repeats="min"),
    "harmonic": Measure("harmonic_centrality", repeats="min"),
    "eccentricity": Measure("eccentricity", repeats="min"),
    "betweenness": Measure("betweenness_centrality", (*_SAMPLE, "endpoints"), repeats="min"),
    "edge-betweenness": Measure("edge_betweenness_centrality", _SAMPLE, repeats="min"),
    "core": Measure("core_number", weighted=None),
    "triangles": Measure("triangles", weighted=None),
    "clustering": Measure("clustering"),
}
_OTHER_SPELLINGS = {"hits": "authorities", "core_number": "core"}


def centrality(
    file: GraphFile,
    common: CommonFlags,
    measure: str = option("NAME", f"One of {', '.join(MEASURES)}.", default="pagerank"),
    top: TopNodes = 10,
    weighted: bool | None = switch(
        "--weighted/--unweighted",
        "Whether to use weights. By default only pagerank, hubs and authorities do.",
        default=None,
    ),
    direction: str | None = option("WAY", "For degree: out (default), in or all."),
    alpha: float | None = option("X", "For pagerank (0.85) and katz (0.1)."),
    tol: float | None = option("X", "Stop when a step moves less, in L1."),
    max_iter: int | None = option("K", "Fail after this many steps."),
    k: int | None = option("K", "Estimate betweenness from K random sources.", "-k", "--k"),
    seed: int | None = option("N", "Which sources -k draws (default 0)."),
    endpoints: bool | None = switch(
        "--endpoints", "For betweenness: a path counts for its ends too.", default=None
    ),
) -> None:
    """Rank the nodes of a graph by a measure of centrality."""
    name = _OTHER_SPELLINGS.get(measure, measure)
    if (chosen := MEASURES.get(name)) is None:
        raise InputError(f"--measure must be one of {', '.join(MEASURES)}, not {name!r}")
    given = {"direction": direction, "alpha": alpha, "tol": tol, "max_iter": max_iter}
    given |= {"k": k, "seed": seed, "endpoints": endpoints}
    settings: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    for key in sorted(settings.keys() - chosen.settings):
        raise InputError(f"--measure {name} takes no --{key.replace('_', '-')}")
    if weighted is None and (file.weight_column is not None or file.repeats == "count"):
        weighted = True  # saying what the weights are asks for them
    if weighted and chosen.weighted is None:
        raise InputError(f"--measure {name} uses no weights")
    if weighted is not None and chosen.weighted is not None:
        settings["weighted"] = weighted

    reads_weights = bool(chosen.weighted if weighted is None else weighted)
    graph = file.read(common, weighted=reads_weights, repeats=chosen.repeats)
    if chosen.function == "degrees":
        scores = graph.degrees(**settings)
    else:
        function = getattr(ww, chosen.function)
        if "progress" in inspect.signature(function).parameters:
            settings["progress"] = True
        result = function(graph, engine=common.engine, **settings)
        scores = result if chosen.part is None else result[chosen.part]
    output.remark(f"Ranked by {name}, on the {scores.engine} engine")
    _show_ranking(graph, scores, {"measure": name}, top, common)


def _show_ranking(
    graph: "ww.Graph",
    scores: "ww.NodeScores | ww.EdgeScores",
    facts: dict[str, Any],
    top: int,
    common: CommonFlags,
) -> None:
    common.write(scores)
    best: list[tuple[Any, Any]]
    if isinstance(scores, ww.EdgeScores):
        columns, best = ["source", "target"], scores.top(top)
    else:
        columns, best = ["node"], [((node,), score) for node, score in scores.top(top)]
    if common.as_json:
        ranking = [dict(zip(columns, ends, strict=True), score=score) for ends, score in best]
        _print_json(graph, scores.engine, facts | {"top": ranking})
    else:
        rows = [[rank, *map(str, ends), score] for rank, (ends, score) in enumerate(best, 1)]
        output.print_table(["rank", *columns, "score"], rows)


def components(
    file: GraphFile,
    common: CommonFlags,
    strong: bool = switch("--strong", "Group nodes that reach each other along directions."),
    top: TopGroups = 10,
) -> None:
    """Find the connected components of a graph."""
    graph = file.read(common, weighted=False)
    groups = ww.connected_components(graph, strong=strong, engine=common.engine)
    _show_groups(graph, groups, {"strong": strong}, top, common)


def communities(
    file: GraphFile,
    common: CommonFlags,
    method: str = option("NAME", "leiden or louvain.", default="leiden"),
    resolution: float = option("X", "Higher gives smaller communities.", default=1.0),
    seed: int = option("N", "One seed gives one partition.", default=0, min=0),
    unweighted: bool = switch("--unweighted", "Ignore weights."),
    top: TopGroups = 10,
) -> None:
    """Find the communities of a graph."""
    from warpwood.graphs.communities.quality import checked_resolution

    detect = {"leiden": ww.leiden, "louvain": ww.louvain}.get(method)
    if detect is None:
        raise InputError(f"--method must be leiden or louvain, not {method!r}")
    checked_resolution(resolution, "--resolution")
    graph = file.read(common, weighted=not unweighted)
    found = detect(graph, resolution=resolution, seed=seed, progress=True, engine=common.engine)
    facts = {"method": method, "resolution": resolution, "seed": seed}
    _show_groups(graph, found, facts | {"modularity": found.modularity}, top, common)


def _show_groups(
    graph: "ww.Graph", groups: "ww.NodeGroups", facts: dict[str, Any], top: int, common: CommonFlags
) -> None:
    common.write(groups)
    if common.as_json:
        keys = ("group", "size", "first_members")
        largest = [dict(zip(keys, group, strict=True)) for group in groups._largest(top)]
        _print_json(graph, groups.engine, facts | {"n_groups": groups.n_groups, "top": largest})
        return
    table = groups._preview(top)
    output.say(table.title)
    output.print_table(table.headers, table.rows)
    if groups.n_groups > top:
        n_nodes = int(groups.sizes[top:].sum())
        output.say(f"and {groups.n_groups - top:,} more, with {counted(n_nodes, 'node')}")


def similar(
    file: GraphFile,
    common: CommonFlags,
    node: list[str] | None = option("NODE", "Match only this node. Repeat it for several."),
    measure: str = option(
        "NAME", "jaccard, common, cosine, adamic_adar or resource_allocation.", default="jaccard"
    ),
    top: int = option("K", "How many matches for each node.", default=10, min=1),
    unlinked: bool = switch("--unlinked", "Leave out present neighbours, to predict links."),
) -> None:
    """Find the nodes that share the most neighbours with each node."""
    graph = file.read(common, weighted=False)
    nodes = [find_node(graph, text, "--node") for text in node] if node else None
    how: dict[str, Any] = {"measure": measure.replace("-", "_"), "linked": not unlinked}
    found = ww.most_similar(graph, top, nodes=nodes, progress=True, engine=common.engine, **how)
    output.remark(f"Found {counted(len(found), 'pair')} on the {found.engine} engine")
    common.write(found)
    headers = ["node", "other", "score"]
    if common.as_json:
        pairs = [dict(zip(headers, row, strict=True)) for row in found.rows()]
        _print_json(graph, found.engine, {"pairs": pairs})
        return
    rows = found.rows(None if nodes else PAIRS_SHOWN)
    output.print_table(headers, rows)
    if len(found) > len(rows):
        output.say(f"and {len(found) - len(rows):,} more; --output writes them all")
