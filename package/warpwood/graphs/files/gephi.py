"""The column `Type`, in which Gephi says of each edge whether it has a direction."""

from typing import Any

import numpy as np
import pyarrow as pa

from warpwood.arrays import HostArray
from warpwood.io.tables import Batch, Table, plain_name

_IS_UNDIRECTED = {"directed": False, "": False, "undirected": True, "mutual": True}


def find_type_column(table: Table) -> int | None:
    """A column of that name, unless its first rows show that it holds something else."""
    for position, name in enumerate(table.names or ()):
        if plain_name(name) == "type" and table.holds_text(position):
            words = {cells[position].lower() for cells in table.sample}
            return position if words <= _IS_UNDIRECTED.keys() else None
    return None


def undirected_rows(batch: Batch, position: int) -> HostArray | None:
    """Whether each row is an undirected edge; None if the column holds other words."""
    cells = batch.columns[position]
    if cells.type not in (pa.string(), pa.large_string(), pa.string_view()):
        return None
    coded = cells.cast(pa.large_string()).fill_null("").dictionary_encode()
    meanings = [_IS_UNDIRECTED.get(word.lower()) for word in coded.dictionary.to_pylist()]
    return None if None in meanings else np.array(meanings, bool)[np.asarray(coded.indices)]


def both_ways(
    sources: Any, targets: Any, weights: HostArray | None, undirected: HostArray
) -> tuple[Any, Any, HostArray | None]:
    """A mixed graph's edges as directed ones: each undirected edge is also listed backwards."""
    if isinstance(sources, np.ndarray):
        ends = np.concatenate([sources, targets])
    else:
        ends = pa.chunked_array([*sources.chunks, *targets.chunks])
    n_edges = len(undirected)
    mirrored = np.flatnonzero(undirected & np.not_equal(sources, targets))
    rows = np.arange(n_edges)
    return (
        ends.take(np.r_[rows, mirrored + n_edges]),
        ends.take(np.r_[rows + n_edges, mirrored]),
        None if weights is None else weights[np.r_[rows, mirrored]],
    )
