"""Features of events over a cluster, by shuffling on node.

Each node belongs to one shard, which is sent every event from or to it. That is all that the
node's features need, so a shard computes the `target_` columns of the events to its nodes, and the
other columns of the events from them. The parts then go back to their partitions.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from dask import delayed

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.graphs.features.events import features_of
from warpwood.graphs.features.events.definition import NUMBERS, ColumnName, Definition
from warpwood.graphs.features.events.reading import read_events
from warpwood.support.dask_chunks import is_frame, run_chunk, under_one_key

MAX_SHARDS = 128  # there are two tasks for each shard and partition


class Parcel(NamedTuple):
    """A partition's events for one shard."""

    columns: dict[ColumnName, Any]
    rows: HostArray
    owned: HostArray  # (2, events): whether the shard has the source, and the target


def event_features(
    events: Any,
    source: ColumnName,
    target: ColumnName,
    time: ColumnName,
    *,
    values: Sequence[ColumnName] = (),
    windows: Sequence[object] = (None,),
    delays: Mapping[ColumnName, object] | None = None,
    bipartite: bool = False,
    stats: Sequence[str] | None = None,
    dtype: Any = "float32",
    date_format: str | None = None,
    engine: str | None = None,
) -> Any:
    """`warpwood.event_features` of a Dask data frame, as a lazy one.

    Parameters
    ----------
    events : dask.dataframe.DataFrame
        In any order, within and between partitions.
    source, target, time, values, windows, delays, bipartite, stats, dtype, date_format
        As for `warpwood.event_features`.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        With "auto", each worker chooses its own.

    Returns
    -------
    dask.dataframe.DataFrame
        With the partitions, the order and the index of `events`.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> events = dd.from_dict({"a": [1, 2, 1], "b": [2, 3, 3], "t": [1, 2, 3]}, npartitions=2)
    >>> f = ww.integrations.dask.event_features(events, "a", "b", "t")
    >>> f["target_in_count_all"].compute().tolist()
    [0.0, 0.0, 1.0]
    """
    import dask.dataframe as dd

    wanted = Definition(
        source, target, time, values, windows, delays, bipartite, stats, dtype, date_format
    )
    if not (is_frame(events) and events.ndim == 2):
        raise InputError(
            f"events must be a Dask data frame, not {type(events).__name__}; "
            "for events on this machine, call warpwood.event_features"
        )
    read_events(events._meta, wanted)  # a wrong name is refused now
    partitions = events[list(dict.fromkeys([source, target, time, *wanted.values]))].to_delayed()
    n_shards = min(len(partitions), MAX_SHARDS)
    shared = under_one_key(wanted)
    sent = [
        delayed(run_chunk)(_split, number, partition, shared, n_shards)
        for number, partition in enumerate(partitions)
    ]
    shards = [
        delayed(run_chunk)(_compute, shard, [parcels[shard] for parcels in sent], shared, engine)
        for shard in range(n_shards)
    ]
    answers = [
        delayed(_assemble)(parcels[-1], [shard[number] for shard in shards], shared)
        for number, parcels in enumerate(sent)
    ]
    meta = _assemble(events._meta.index, [], wanted)
    return dd.from_delayed(answers, meta, events.divisions, verify_meta=False)


def _split(partition: Any, wanted: Definition, n_shards: int) -> list[Any]:
    """A parcel for each shard, and then the partition's index."""
    from pandas.util import hash_array

    events = read_events(partition, wanted)
    ends = events.sources, events.targets
    times = events.times if events.clock == NUMBERS else events.times.view("datetime64[ns]")
    columns = dict(zip(wanted.values, map(pa.array, events.values), strict=True))
    columns |= {wanted.source: ends[0], wanted.target: ends[1], wanted.time: pa.array(times)}
    homes = np.stack([hash_array(np.asarray(ids)) % n_shards for ids in ends])
    parcels = []
    for shard in range(n_shards):
        rows = np.flatnonzero((homes == shard).any(axis=0))
        taken = {name: column.take(rows) for name, column in columns.items()}
        parcels.append(Parcel(taken, rows, homes[:, rows] == shard))
    return [*parcels, partition.index]


def _compute(parcels: list[Parcel], wanted: Definition, engine: str | None) -> list[Any]:
    """For each partition: its rows and their columns by source, and the same by target."""
    filled = [parcel for parcel in parcels if len(parcel.rows)] or parcels[:1]
    columns = {
        name: pa.chunked_array([parcel.columns[name] for parcel in filled])
        for name in filled[0].columns
    }
    found = features_of(read_events(columns, wanted), wanted, engine, progress=False).values
    blocks = np.split(found, np.cumsum([len(parcel.rows) for parcel in parcels])[:-1])
    return [
        [
            (parcel.rows[owned], block[np.ix_(owned, columns)])
            for owned, columns in zip(parcel.owned, _columns_by_end(wanted), strict=True)
        ]
        for parcel, block in zip(parcels, blocks, strict=True)
    ]


def _columns_by_end(wanted: Definition) -> tuple[HostArray, HostArray]:
    by_target = np.char.startswith(wanted.names, "target_")
    return ~by_target, by_target


def _assemble(index: Any, parts: list[Any], wanted: Definition) -> Any:
    import pandas as pd

    found = np.empty((len(index), len(wanted.names)), wanted.dtype)
    for part in parts:
        for (rows, block), columns in zip(part, _columns_by_end(wanted), strict=True):
            found[np.ix_(rows, columns)] = block
    return pd.DataFrame(found, index, list(wanted.names), copy=False)
