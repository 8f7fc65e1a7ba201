"""`warpwood features`: what was known about each event's two ends, written to a file."""

# ruff: noqa: B008 (Typer takes a flag's description from its default)
from pathlib import Path
from typing import Annotated

import typer

from warpwood.cli import options, output
from warpwood.cli.options import REQUIRED, option, switch
from warpwood.errors import InputError
from warpwood.support.wording import counted


def command(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="EVENTS", help="Tables of events: files, a folder or a glob."),
    ],
    *,
    source: str = option("COLUMN", "Who each event is from.", default=REQUIRED),
    target: str = option("COLUMN", "Who it is to.", default=REQUIRED),
    time: str = option("COLUMN", "When it happened: a date or a number.", default=REQUIRED),
    output_path: options.Output,
    table: options.TableFlags,
    value: list[str] | None = option("COLUMN", "Numbers to summarise. Repeat for several."),
    window: list[str] | None = option(
        "W", "Such as 15min, 7d, 3600 or all (the default). Repeatable."
    ),
    delay: list[str] | None = option(
        "COLUMN=W", "A --value that is known only so much later. Repeatable."
    ),
    stat: list[str] | None = option(
        "NAME", "Keep only count, distinct, sum, mean, std, min, max or since."
    ),
    bipartite: bool = switch("--bipartite", "Sources and targets are different kinds of node."),
    dtype: str = option("NAME", "float32 or float64.", default="float32"),
    date_format: str | None = option("FORMAT", "Such as %d/%m/%Y, excel or epoch-s."),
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
    if wrong := [each for each in delay or () if "=" not in each]:
        raise InputError(f"--delay must be COLUMN=DURATION, as in fraud=30d, not {wrong[0]!r}")
    delays = dict(each.rsplit("=", 1) for each in delay or ())
    wanted = Definition(
        source, target, time, value or (), window or None, delays, bipartite, stat or None,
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
