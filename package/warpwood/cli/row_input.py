"""What the commands that send rows through a model share: their arguments and file flags."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import warpwood as ww
from warpwood.cli import output
from warpwood.cli.options import TableFlags, option, switch

if TYPE_CHECKING:
    from warpwood.io.tables import TableFile


@dataclass(frozen=True)
class ModelAndRows:
    model: Annotated[
        Path,
        typer.Argument(
            metavar="MODEL", help="An XGBoost, LightGBM, CatBoost, Treelite or warpwood model."
        ),
    ]
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="ROWS",
            help="CSV, Parquet, Feather, NPY or LibSVM: files, a folder, a glob, or - for "
            "standard input.",
        ),
    ]
    table: TableFlags
    missing: float | None = option("X", "A value that means missing, such as -999.")
    trust_pickle: bool = switch(
        "--trust-pickle", "Open MODEL if it is a pickle or joblib file, which can run any code."
    )

    def forest(self) -> "ww.Forest":
        return ww.load_forest(self.model, missing=self.missing, trust_pickle=self.trust_pickle)

    def rows(self, other: Path | None = None) -> "TableFile":
        """The rows, or `other` rows under the same flags, as `predict` takes them."""
        from warpwood.io.tables import TableFile

        return TableFile(other or self.paths, self.table.options())

    def refuse_to_overwrite(self, *written: Path | None) -> None:
        for path in written:
            output.check_not_input(path, self.model)
            output.check_not_input(path, self.paths)
