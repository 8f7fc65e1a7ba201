"""Flags that several commands share. Use each as an annotation: `engine: Engine = None`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from warpwood.cli.output import check_output

if TYPE_CHECKING:
    from warpwood.io.tables import TableOptions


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


@dataclass(frozen=True)
class TableFlags:
    """These settle a table that could be read in more than one way."""

    delimiter: Annotated[
        str | None,
        typer.Option(
            "--delimiter", metavar="CHAR", help="The delimiter: a character, 'tab' or 'space'."
        ),
    ] = None
    header: Annotated[
        bool | None,
        typer.Option(
            "--header/--no-header",
            show_default=False,
            help="Whether the first row names the columns.",
        ),
    ] = None
    skip_rows: Annotated[
        int | None,
        typer.Option("--skip-rows", metavar="N", help="Skip the file's first N lines."),
    ] = None
    decimal: Annotated[
        str | None, typer.Option("--decimal", metavar="MARK", help="The decimal mark: '.' or ','.")
    ] = None
    encoding: Annotated[
        str | None,
        typer.Option("--encoding", metavar="NAME", help="The text encoding, such as cp1251."),
    ] = None
    comments: Annotated[
        str | None,
        typer.Option("--comments", metavar="CHARS", help="What starts a comment line."),
    ] = None
    format: Annotated[
        str | None,
        typer.Option("--format", metavar="NAME", help="The format, if the file does not say."),
    ] = None

    def options(self) -> "TableOptions":
        from warpwood.io.tables import TableOptions

        return TableOptions(**asdict(self))
