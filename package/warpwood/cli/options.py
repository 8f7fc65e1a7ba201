"""Flags that several commands share. Use each as an annotation: `engine: Engine = None`."""

from pathlib import Path
from typing import Annotated

import typer

from warpwood.cli.output import check_output


def _check_engine(engine: str | None) -> str | None:
    """Refuse an engine that cannot run before a long file is read."""
    from warpwood.device import named_engine

    named_engine(engine)
    return engine


Engine = Annotated[
    str | None,
    typer.Option(
        "--engine",
        metavar="NAME",
        callback=_check_engine,
        help="auto (the default), cuda, numba or numpy.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        callback=check_output,
        help="Write the full result to a .csv, .parquet or .json file.",
    ),
]

# These settle a table that could be read in more than one way: see `io.tables.TableOptions`.
Delimiter = Annotated[
    str | None,
    typer.Option(
        "--delimiter", metavar="CHAR", help="What parts the cells: a character, 'tab' or 'space'."
    ),
]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header", show_default=False, help="Whether the first row names the columns."
    ),
]
SkipRows = Annotated[
    int | None,
    typer.Option("--skip-rows", metavar="N", help="Skip the file's first N lines."),
]
Decimal = Annotated[
    str | None, typer.Option("--decimal", metavar="MARK", help="The decimal mark: '.' or ','.")
]
Encoding = Annotated[
    str | None,
    typer.Option("--encoding", metavar="NAME", help="The text encoding, such as cp1251."),
]
