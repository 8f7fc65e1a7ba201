"""What was known about each event's two ends at the moment that it happened."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from warpwood import arrays, scalars
from warpwood.arrays import HostArray
from warpwood.device import Engine, Operation
from warpwood.graphs.features.events.batch import Batch, Engines
from warpwood.graphs.features.events.definition import ColumnName, Definition
from warpwood.graphs.features.events.reading import Events, read_events
from warpwood.graphs.features.table import Features
from warpwood.support.memory import check_fits, memory_limit
from warpwood.support.progress import progress_bar

__all__ = ["event_features"]

WORKING_BYTES = 200  # for each event, beside the answer
PIECES_IN_MEMORY = 8  # a piece of a streamed answer takes at most this part of it

# Work is the cells of the answer.
OPERATION: Operation[Engines] = Operation(
    __name__, small=8_000, gpu_from=20_000_000, checks=["event_features"], same_bits=False
)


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
    progress: bool = False,
) -> Features:
    """Describe each event by the earlier events of its two ends, and never by a later one.

    An event at time t sees those at t' with t - window <= t' < t. They fall into six sets: those
    from and to its source (`source_out`, `source_in`), from and to its target (`target_out`,
    `target_in`), and between the two (`pair`, `reverse`). Each set gives the columns
    `{set}_count_{window}`, `{set}_distinct_{window}`, `{set}_{value}_{stat}_{window}` and
    `{set}_since`.

    Parameters
    ----------
    events : table or path
        A data frame, a dict of host or GPU columns, a file or a folder, in any order.
    source, target : str
        The columns of the two ends, which hold integers or text.
    time : str
        The column of datetimes, dates or numbers.
    values : sequence of str
        Columns of numbers to summarise. Missing values are left out.
    windows : sequence
        Each is a timedelta or a text such as "15min" or "7d" if the times are dates, a number if
        they are numbers, or None for all the past.
    delays : dict, optional
        For some of `values`, how long after its event a value is known, as in {"fraud": "30d"}.
    bipartite : bool
        Sources and targets are different kinds of node, such as cards and merchants. Only
        `source_out`, `target_in` and `pair` then exist.
    stats : sequence of str, optional
        Keep only these of "count", "distinct", "sum", "mean", "std", "min", "max" and "since".
    dtype : {"float32", "float64"}
    date_format : str, optional
        A `strptime` pattern, "excel", or "epoch-s", "-ms", "-us" or "-ns", for times that are
        numbers or that could be read in two ways.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
    progress : bool
        Show progress on standard error.

    Returns
    -------
    Features
        A row for each event, in the events' own order.

    Examples
    --------
    >>> events = {"card": [7, 7, 7], "shop": [1, 2, 1], "hour": [0, 1, 30], "paid": [5, 9, 2]}
    >>> f = ww.event_features(events, "card", "shop", "hour", values=["paid"], windows=[24, None])
    >>> f.to_dict()["source_out_paid_sum_24"], f.to_dict()["source_out_paid_sum_all"]
    (array([0., 5., 0.], dtype=float32), array([ 0.,  5., 14.], dtype=float32))
    """
    wanted = Definition(
        source, target, time, values, windows, delays, bipartite, stats, dtype, date_format
    )
    shown = scalars.flag(progress, "progress")
    return features_of(read_events(events, wanted, progress=shown), wanted, engine, shown)


def features_of(events: Events, wanted: Definition, engine: str | None, progress: bool) -> Features:
    n_events, device = len(events), arrays.on_device(events.times)
    cells = n_events * len(wanted.names)
    if not device:
        check_fits(
            cells * wanted.dtype.itemsize + n_events * WORKING_BYTES,
            f"only `warpwood features`, which streams to a file, can give an answer of "
            f"{n_events:,} rows and {len(wanted.names):,} columns",
        )

    def compute(chosen: Engine) -> Features:
        with progress_bar("Features", n_events * len(wanted.sets), enabled=progress) as advance:
            batch = Batch(events, wanted, chosen, OPERATION.module(chosen))
            found = arrays.placed(batch.features(0, n_events, advance), device=device)
        return Features(found, wanted.names, chosen, events.index)

    return OPERATION.run(engine, cells, compute, on_device=device)


def feature_pieces(events: Events, wanted: Definition, engine: str | None) -> Iterator[HostArray]:
    """The answer for events on the host, as many rows at a time as memory has room for."""
    row_bytes = len(wanted.names) * wanted.dtype.itemsize
    step = max(1, memory_limit() // PIECES_IN_MEMORY // row_bytes)
    with progress_bar("Features", len(events) * len(wanted.sets)) as advance:
        for first in range(0, len(events), step):

            def compute(chosen: Engine, first: int = first) -> HostArray:
                batch = Batch(events, wanted, chosen, OPERATION.module(chosen))
                return arrays.to_host(
                    batch.features(first, min(first + step, len(events)), advance)
                )

            yield OPERATION.run(engine, len(events) * len(wanted.names), compute)
