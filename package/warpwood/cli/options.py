"""How a command declares its flags, and the flags that several commands share.

A command's own flag is a parameter whose default is an `option` or a `switch`. A shared flag is an
annotation, as in `engine: Engine = None`. Flags that go together are the fields of a dataclass,
which a command takes as one parameter.
"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import warpwood as ww
from warpwood.cli.output import check_output, write_table

if TYPE_CHECKING:
    from warpwood.io.tables import TableOptions

REQUIRED = ...  # as the default of an option that must be given


def option(metavar: str, about: str, *names: str, default: Any = None, **settings: Any) -> Any:
    """A flag that takes a value. With no `names`, it is named as its parameter is."""
    return typer.Option(default, *names, metavar=metavar, help=about, **settings)


def switch(name: str, about: str, *, default: bool | None = False) -> Any:
    """A flag that takes no value, or a pair of them named as "--this/--that"."""
    return typer.Option(default, name, show_default=False, help=about)


def _check_engine(engine: str | None) -> str | None:
    """Refuse an engine that cannot run before a long file is read."""
    ww.device.named_engine(engine)
    return engine


_ABOUT_ENGINE = "auto (the default), cuda, numba or numpy."
_ABOUT_OUTPUT = "Write the full result to a .csv, .parquet or .json file."
Engine = Annotated[
    str | None, typer.Option("--engine", metavar="NAME", callback=_check_engine, help=_ABOUT_ENGINE)
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", callback=check_output, help=_ABOUT_OUTPUT),
]


@dataclass(frozen=True)
class CommonFlags:
    """These say where a result is computed, and where it goes. A command's help lists them last."""

    engine: Engine = None
    as_json: Json = False
    output_path: Output = None

    def write(self, result: Any) -> None:
        """Write the table of `result` to any `--output`."""
        if self.output_path is not None:
            write_table(result.to_arrow(), self.output_path)


@dataclass(frozen=True)
class TableFlags:
    """These settle a table that could be read in more than one way."""

    delimiter: str | None = option("CHAR", "The delimiter: a character, 'tab' or 'space'.")
    header: bool | None = switch(
        "--header/--no-header", "Whether the first row names the columns.", default=None
    )
    skip_rows: int | None = option("N", "Skip the file's first N lines.")
    decimal: str | None = option("MARK", "The decimal mark: '.' or ','.")
    encoding: str | None = option("NAME", "The text encoding, such as cp1251.")
    comments: str | None = option("CHARS", "What starts a comment line.")
    format: str | None = option("NAME", "The format, if the file does not say.")

    def options(self) -> "TableOptions":
        from warpwood.io.tables import TableOptions

        return TableOptions(**asdict(self))
