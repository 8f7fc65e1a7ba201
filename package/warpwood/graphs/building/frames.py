"""Take a graph's edges from the columns of a data frame."""

from collections.abc import Hashable
from typing import Any

from warpwood import arrays
from warpwood.errors import InputError
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.building import edges
from warpwood.graphs.building.compressed import edge_weights
from warpwood.graphs.building.unused import Unused
from warpwood.graphs.labels import Labels
from warpwood.io import frames


def convert(
    frame: Any,
    source: Hashable,
    target: Hashable,
    weight: Hashable | None,
    *,
    directed: bool,
    repeats: str | None,
    bipartite: bool,
) -> tuple[Adjacency, Labels, Unused]:
    if not all(isinstance(name, Hashable) for name in (source, target, weight)):
        raise InputError(
            "from_frame takes the names of columns; for columns, call Graph.from_edges"
        )
    # Without weights, the other columns' names are wanted too.
    table = frames.collect(frame, "frame", () if weight is None else (source, target, weight))
    sources = table.columns[table.position(source, "source")]
    targets = table.columns[table.position(target, "target")]
    names = [f"frame[{name!r}]" for name in (source, target, weight)]
    weights = None
    if bipartite and source == target:
        raise InputError(f"a bipartite graph needs two columns, but both ends are {source!r}")
    if weight is not None:
        column = table.columns[table.position(weight, "weight")]
        device = arrays.on_device(column)
        weights = edge_weights(column, len(sources), device=device, copy=False, name=names[2])
        missing = arrays.namespace(weights).isnan(weights)
        if bool(missing.any()):
            arrays.refuse_first(weights, missing, names[2], "every edge needs a weight")
    options: dict[str, Any] = {"directed": directed, "repeats": repeats, "names": names}
    kinds = (source, target) if bipartite else None
    adjacency, labels = edges.convert(sources, targets, weights, nodes=None, kinds=kinds, **options)
    others = tuple(str(name) for name in table.labels if name not in (source, target))
    return adjacency, labels, Unused(others if adjacency.csr.weights is None else ())
