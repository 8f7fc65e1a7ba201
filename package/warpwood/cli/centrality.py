"""`warpwood centrality`: rank a graph's nodes by any measure."""

import inspect
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

import warpwood
from warpwood.cli import graph_input, options, output
from warpwood.cli.ranking import Top, show_ranking
from warpwood.errors import InputError

if TYPE_CHECKING:
    from warpwood.graphs.graph import Graph
    from warpwood.graphs.results.edge_scores import EdgeScores
    from warpwood.graphs.results.node_scores import NodeScores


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


def command(
    file: graph_input.GraphFile,
    name: Annotated[
        str, typer.Option("--measure", metavar="NAME", help=f"One of {', '.join(MEASURES)}.")
    ] = "pagerank",
    top: Top = 10,
    weighted: Annotated[
        bool | None,
        typer.Option(
            "--weighted/--unweighted",
            show_default=False,
            help="Whether to use weights. By default only pagerank, hubs and authorities do.",
        ),
    ] = None,
    direction: Annotated[
        str | None,
        typer.Option("--direction", metavar="WAY", help="For degree: out (default), in or all."),
    ] = None,
    alpha: Annotated[
        float | None,
        typer.Option("--alpha", metavar="X", help="For pagerank (0.85) and katz (0.1)."),
    ] = None,
    tol: Annotated[
        float | None, typer.Option("--tol", metavar="X", help="Stop when a step moves less, in L1.")
    ] = None,
    max_iter: Annotated[
        int | None, typer.Option("--max-iter", metavar="K", help="Fail after this many steps.")
    ] = None,
    k: Annotated[
        int | None,
        typer.Option("-k", "--k", metavar="K", help="Estimate betweenness from K random sources."),
    ] = None,
    seed: Annotated[
        int | None, typer.Option("--seed", metavar="N", help="Which sources -k draws (default 0).")
    ] = None,
    endpoints: Annotated[
        bool | None,
        typer.Option("--endpoints", help="For betweenness: a path counts for its ends too."),
    ] = None,
    engine: options.Engine = None,
    as_json: options.Json = False,
    output_path: options.Output = None,
) -> None:
    """Rank the nodes of a graph by a measure of centrality."""
    name = _OTHER_SPELLINGS.get(name, name)
    if name not in MEASURES:
        raise InputError(f"--measure must be one of {', '.join(MEASURES)}, not {name!r}")
    measure = MEASURES[name]
    given = {"direction": direction, "alpha": alpha, "tol": tol, "max_iter": max_iter}
    given |= {"k": k, "seed": seed, "endpoints": endpoints}
    settings: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    for key in sorted(settings.keys() - measure.settings):
        raise InputError(f"--measure {name} takes no --{key.replace('_', '-')}")
    if weighted is None and (file.weight_column is not None or file.repeats == "count"):
        weighted = True  # saying what the weights are asks for them
    if weighted and measure.weighted is None:
        raise InputError(f"--measure {name} uses no weights")
    if weighted is not None and measure.weighted is not None:
        settings["weighted"] = weighted

    reads_weights = bool(measure.weighted if weighted is None else weighted)
    graph = file.read(weighted=reads_weights, output_path=output_path, repeats=measure.repeats)
    scores = _scores(measure, graph, settings, engine)
    output.remark(f"Ranked by {name}, on the {scores.engine} engine")
    show_ranking(graph, scores, {"measure": name}, top, as_json, output_path)


def _scores(
    measure: Measure, graph: "Graph", settings: dict[str, Any], engine: str | None
) -> "NodeScores | EdgeScores":
    if measure.function == "degrees":
        return graph.degrees(**settings)
    function = getattr(warpwood, measure.function)
    if "progress" in inspect.signature(function).parameters:
        settings = settings | {"progress": True}
    result = function(graph, engine=engine, **settings)
    scores: NodeScores | EdgeScores = result if measure.part is None else result[measure.part]
    return scores
