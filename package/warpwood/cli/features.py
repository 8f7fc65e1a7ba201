"""`warpwood features`: what was known about each event's two ends, written to a file."""

from pathlib import Path
from typing import Annotated, Any

import typer

from warpwood.cli import options, output
from warpwood.errors import InputError
from warpwood.support.wording import counted


def _option(flag: str, metavar: str, about: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=about)


def command(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="EVENTS", help="Tables of events: files, a folder or a glob."),
    ],
    source: Annotated[str, _option("--source", "COLUMN", "Who each event is from.")],
    target: Annotated[str, _option("--target", "COLUMN", "Who it is to.")],
    time: Annotated[str, _option("--time", "COLUMN", "When it happened: a date or a number.")],
    output_path: options.Output,
    table: options.TableFlags,
    values: Annotated[
        list[str] | None, _option("--value", "COLUMN", "Numbers to summarise. Repeat for several.")
    ] = None,
    windows: Annotated[
        list[str] | None,
        _option("--window", "W", "Such as 15min, 7d, 3600 or all (the default). Repeatable."),
    ] = None,
    delays: Annotated[
        list[str] | None,
        _option("--delay", "COLUMN=W", "A --value that is known only so much later. Repeatable."),
    ] = None,
    stats: Annotated[
        list[str] | None,
        _option("--stat", "NAME", "Keep only count, distinct, sum, mean, std, min, max or since."),
    ] = None,
    bipartite: Annotated[
        bool, typer.Option("--bipartite", help="Sources and targets are different kinds of node.")
    ] = False,
    dtype: Annotated[str, _option("--dtype", "NAME", "float32 or float64.")] = "float32",
    date_format: Annotated[
        str | None, _option("--date-format", "FORMAT", "Such as %d/%m/%Y, excel or epoch-s.")
    ] = None,
    engine: options.Engine = None,
) -> None:
    """Describe each event by the earlier events of its two ends, in the events' own order."""
    import numpy as np

    from warpwood.graphs.features.events import feature_pieces
    from warpwood.graphs.features.events.definition import Definition
    from warpwood.graphs.features.events.reading import read_events
    from warpwood.graphs.features.table import arrow_table
    from warpwood.io.tables import TableFile

    assert output_path is not None
    if wrong := [delay for delay in delays or () if "=" not in delay]:
        raise InputError(f"--delay must be COLUMN=DURATION, as in fraud=30d, not {wrong[0]!r}")
    by_column = {name: delay for name, _, delay in (each.rpartition("=") for each in delays or ())}
    wanted = Definition(
        source, target, time, values or (), windows or None, by_column, bipartite, stats or None,
        dtype, date_format,
    )  # fmt: skip
    output.check_not_input(output_path, paths)
    file = TableFile(paths, table.options())
    events = read_events(file, wanted, progress=True)
    if not len(events):
        raise InputError(f"{file} holds no events")
    output.remark(
        f"Read {counted(len(events), 'event')}, for {counted(len(wanted.names), 'feature')}"
    )
    schema = arrow_table(np.empty((0, len(wanted.names)), wanted.dtype), wanted.names).schema
    pieces = feature_pieces(events, wanted, engine)
    output.write_tables(schema, (arrow_table(piece, wanted.names) for piece in pieces), output_path)
