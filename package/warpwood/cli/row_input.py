"""What the commands that send rows through a model share: their arguments and file flags."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from warpwood.cli import options, output

if TYPE_CHECKING:
    from warpwood.forests.forest import Forest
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
    table: options.TableFlags
    missing: Annotated[
        float | None,
        typer.Option("--missing", metavar="X", help="A value that means missing, such as -999."),
    ] = None
    trust_pickle: Annotated[
        bool,
        typer.Option(
            "--trust-pickle",
            help="Open MODEL if it is a pickle or joblib file, which can run any code.",
        ),
    ] = False

    def forest(self) -> "Forest":
        from warpwood.forests.loaders import load_forest

        return load_forest(self.model, missing=self.missing, trust_pickle=self.trust_pickle)

    def rows(self, other: Path | None = None) -> "TableFile":
        """The rows, or `other` rows under the same flags, as `predict` takes them."""
        from warpwood.io.tables import TableFile

        return TableFile(other or self.paths, self.table.options())

    def refuse_to_overwrite(self, *written: Path | None) -> None:
        for path in written:
            output.check_not_input(path, self.model)
            output.check_not_input(path, self.paths)
