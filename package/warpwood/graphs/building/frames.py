"""Take a graph's edges from the columns of a data frame."""

from collections.abc import Hashable, Mapping
from typing import Any

from warpwood import arrays
from warpwood.errors import InputError
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.building import edges
from warpwood.graphs.building.compressed import edge_weights
from warpwood.graphs.labels import Labels
from warpwood.support.wording import listed


def convert(
    frame: Any,
    source: Hashable,
    target: Hashable,
    weight: Hashable | None,
    *,
    directed: bool,
    repeats: str,
) -> tuple[Adjacency, Labels]:
    if hasattr(type(frame), "collect"):  # a Polars LazyFrame
        frame = frame.collect()
    elif hasattr(type(frame), "to_table"):  # a pyarrow dataset
        frame = frame.to_table()
    sources, targets = _column(frame, source, "source"), _column(frame, target, "target")
    names = [f"frame[{name!r}]" for name in (source, target, weight)]
    weights = None
    if weight is not None:
        column = _column(frame, weight, "weight")
        device = arrays.on_device(column)
        weights = edge_weights(column, len(sources), device=device, copy=False, name=names[2])
        missing = arrays.namespace(weights).isnan(weights)
        if bool(missing.any()):
            arrays.refuse_first(weights, missing, names[2], "every edge needs a weight")
    return edges.convert(
        sources, targets, weights, directed=directed, nodes=None, repeats=repeats, names=names
    )


def _column(frame: Any, name: Any, role: str) -> Any:
    if isinstance(frame, Mapping):
        columns = list(frame)
    elif hasattr(frame, "columns"):
        columns = list(
            frame.column_names if hasattr(type(frame), "column_names") else frame.columns
        )
    else:
        raise InputError(
            f"frame must be a pandas, Polars or Arrow table, not {type(frame).__name__}"
        )
    if not isinstance(name, Hashable):
        raise InputError(f"{role} must be a column's name; for columns, call Graph.from_edges")
    if name not in columns:
        raise InputError(
            f"{role}: the frame has no column {name!r}; it has {listed(list(map(str, columns)))}"
        )
    if columns.count(name) > 1:
        raise InputError(f"{role}: the frame has {columns.count(name)} columns called {name!r}")
    return frame[name]
