"""`warpwood histogram`: each feature's gradient sums, bin by bin."""

# ruff: noqa: B008 (Typer takes a flag's description from its default)
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import warpwood as ww
from warpwood.cli import output
from warpwood.cli.options import REQUIRED, CommonFlags, TableFlags, option
from warpwood.errors import InputError
from warpwood.support.wording import counted, listed

if TYPE_CHECKING:
    from warpwood.arrays import HostArray
    from warpwood.io.tables import Table

BINS_SHOWN = 16  # per feature; more are drawn merged, and --json and --output keep them apart


def command(
    rows: Annotated[
        list[Path],
        typer.Argument(
            metavar="ROWS",
            help="CSV, Parquet or Feather: files, a folder, a glob, or - for standard input.",
        ),
    ],
    table_flags: TableFlags,
    common: CommonFlags,
    gradient: str = option("COLUMN", "The column to sum: a name or a number.", default=REQUIRED),
    hessian: str | None = option("COLUMN", "The hessians; by default 1 per row."),
    feature: list[str] | None = option("COLUMN", "A column to bin; by default every numeric one."),
    max_bins: int = option("N", "Bins per feature, beside the missing.", default=255),
) -> None:
    """Bin the numeric columns of a table, and sum a gradient column in each bin."""
    from warpwood.io.tables import open_table

    output.check_not_input(common.output_path, rows)
    expected = [name for name in (gradient, hessian, *(feature or ())) if name is not None]
    with open_table(rows, table_flags.options(), expected=expected) as table:
        names, columns = _read(table, gradient, hessian, feature)
    X, sums = columns[: len(names)].T, columns[len(names) :]
    bins = ww.fit_bins(X, max_bins=max_bins)
    binned = bins.transform(X, engine=common.engine)
    histogram = ww.HistogramBuilder(binned, *sums, n_bins=bins.n_bins, engine=common.engine).build()
    named = [(name, _bin_records(bins, histogram, index)) for index, name in enumerate(names)]

    if common.output_path is not None:
        import pyarrow as pa

        flat = [{"feature": name} | record for name, records in named for record in records]
        output.write_table(pa.Table.from_pylist(flat), common.output_path)
    if common.as_json:
        features = [{"name": name, "bins": records} for name, records in named]
        output.print_json({"engine": histogram.engine, "n_rows": len(binned), "features": features})
        return
    output.say(f"{counted(len(binned), 'row')}, on the {histogram.engine} engine")
    for name, records in named:
        _print_feature(name, records)


def _read(
    table: "Table", gradient: str, hessian: str | None, chosen: list[str] | None
) -> tuple[list[str], "HostArray"]:
    """The features' names, and an array with a row for each, the gradients and any hessians."""
    import numpy as np

    from warpwood.io.tables import Kind
    from warpwood.support.memory import check_fits

    if not table.n_columns:
        raise InputError(f"{table.name} holds no rows")
    summed = [table.position(gradient, "--gradient")]
    summed += [] if hessian is None else [table.position(hessian, "--hessian")]
    others = [position for position in table.filled_columns() if position not in summed]
    features = [table.position(name, "--feature") for name in chosen or ()]
    features = features or [position for position in others if not table.holds_text(position)]
    wanted = [*features, *summed]

    pieces, n_rows = [], 0
    for batch in table.batches(dict.fromkeys(wanted, Kind.NUMBER), progress=True):
        for position in summed:
            if not (finite := np.isfinite(batch.numbers(position))).all():
                raise InputError(
                    f"{batch.where(int(finite.argmin()))}: {table.describe(position)} is missing "
                    "or infinite, but every row needs a finite value there"
                )
        pieces.append(np.stack([batch.numbers(position) for position in wanted]))
        n_rows += batch.n_rows
        check_fits(2 * 8 * n_rows * len(wanted), f"{table.name} has at least {n_rows:,} rows")
    if not n_rows or not features:
        lacking = "numeric column to bin" if n_rows else "rows"
        raise InputError(f"{table.name} holds no {lacking}")

    def name(position: int) -> str:
        return (table.names[position] if table.names else "") or str(position)

    output.remark(
        f"Read {table.name}: {counted(n_rows, 'row')}, {counted(len(features), 'feature')}"
    )
    skipped = [name(position) for position in others if position not in features]
    ignored = f"ignored {'columns' if chosen else 'text in'} {listed(skipped)}"
    for note in [*table.notes, ignored] if skipped else table.notes:
        output.remark(f"  {note}")
    return list(map(name, features)), np.concatenate(pieces, axis=1)


def _bin_records(bins: "ww.Bins", histogram: "ww.Histogram", feature: int) -> list[dict[str, Any]]:
    """One record per bin, holding lower < x <= upper. The bin of missing values has no bounds."""
    edges = [-float("inf"), *bins.thresholds[feature].tolist(), float("inf")]
    bounds: dict[int, tuple[float | None, float | None]] = dict(enumerate(pairwise(edges)))
    if histogram.count[feature, bins.missing_bin]:
        bounds[bins.missing_bin] = None, None
    return [
        {
            "bin": index,
            "lower": lower,
            "upper": upper,
            "missing": index == bins.missing_bin,
            "count": int(histogram.count[feature, index]),
            "sum_gradients": float(histogram.sum_gradients[feature, index]),
            "sum_hessians": float(histogram.sum_hessians[feature, index]),
        }
        for index, (lower, upper) in bounds.items()
    ]


def _print_feature(name: str, records: list[dict[str, Any]]) -> None:
    present = [record for record in records if not record["missing"]]
    step = -(-len(present) // BINS_SHOWN)
    groups = [present[start : start + step] for start in range(0, len(present), step)]
    groups += [[record] for record in records if record["missing"]]
    rows = []
    for group in groups:
        first, last = group[0], group[-1]
        count, gradients, hessians = (
            sum(record[key] for record in group)
            for key in ("count", "sum_gradients", "sum_hessians")
        )
        span = str(first["bin"]) if first is last else f"{first['bin']}-{last['bin']}"
        values = "missing" if last["missing"] else f"{first['lower']:.6g} to {last['upper']:.6g}"
        mean = gradients / count if count else None
        rows.append([span, values, f"{count:,}", gradients, hessians, mean])
    output.say()
    output.say(f"{name}: {counted(len(present), 'bin')}")
    output.print_table(["bins", "values", "rows", "gradients", "hessians", "mean gradient"], rows)
