"""`warpwood branches`: where a file of rows goes in a model, and what has moved."""

# ruff: noqa: B008 (Typer takes a flag's description from its default)
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import warpwood as ww
from warpwood.cli import output
from warpwood.cli.options import CommonFlags, option
from warpwood.cli.row_input import ModelAndRows
from warpwood.errors import InputError
from warpwood.support.wording import counted

if TYPE_CHECKING:
    from warpwood.forests.counts import BranchCounts, Drift
    from warpwood.forests.drift.summary import ShiftSummary

DRIFT_FOUND = 1


def file_to_write(flag: str, about: str) -> Any:
    return typer.Option(flag, metavar="FILE", callback=output.check_folder, help=about)


def command(
    given: ModelAndRows,
    common: CommonFlags,
    reference: Path | None = option(
        "FILE", "Compare with these rows, saved counts, or TL2cgen annotations (.json)."
    ),
    fail_above: float | None = option(
        "X", "Exit with 1 if a feature moved significantly, by an effect above X. Try 0.05."
    ),
    report: Annotated[Path | None, file_to_write("--report", "Write an HTML report.")] = None,
    save: Annotated[
        Path | None, file_to_write("--save", "Save the counts, to be a later run's --reference.")
    ] = None,
    tl2cgen: Annotated[
        Path | None, file_to_write("--tl2cgen", "Write a TL2cgen annotation file.")
    ] = None,
    top: int = option("K", "How many entries of each list to show.", default=5, min=0),
) -> None:
    """Count rows through a tree model: hot paths, dead branches and drift."""
    from warpwood import scalars
    from warpwood.io.archive import archive_kind

    if fail_above is not None:
        scalars.real(fail_above, "--fail-above", low=0, high=1)
        if reference is None:
            raise InputError("--fail-above needs --reference: the rows or counts to compare with")
    reference_is_counts = reference is not None and (
        archive_kind(reference) is not None or reference.suffix.lower() == ".json"
    )
    given.refuse_to_overwrite(report, common.output_path, save, tl2cgen)
    if reference is not None:
        # A nightly job may replace yesterday's counts with today's.
        counts_files = () if reference_is_counts else (save, tl2cgen)
        for written in (report, common.output_path, *counts_files):
            output.check_not_input(written, reference)
    forest = given.forest()
    if reference is None:
        before = None
    elif reference_is_counts:
        before = ww.load_counts(reference, forest)
    else:
        before = _count(forest, given.rows(reference), common.engine)
    counts = _count(forest, given.rows(), common.engine)
    drift = None if before is None else counts.compare(before)

    for path, write in (
        (report, lambda path: counts.report(path, before)),
        (save, counts.save),
        (tl2cgen, counts.to_tl2cgen),
    ):
        if path is not None:
            write(path)
            output.remark(f"Wrote {path}")
    if common.output_path is not None:
        table = counts.to_arrow()
        if before is not None:
            table = table.append_column("reference_visits", before.to_arrow()["visits"])
        output.write_table(table, common.output_path)

    failed = drift is not None and fail_above is not None and drift.exceeds(fail_above)
    if common.as_json:
        result = _as_json(counts, drift, top)
        if before is not None and drift is not None:
            result["drift"] = {
                "reference_rows": before.n_rows,
                "failed": failed,
                "shift": asdict(drift.shift),
                "features": [asdict(each) | {"verdict": each.verdict} for each in drift.features],
                "splits": list(map(asdict, drift.splits[:top])),
            }
        output.print_json(result)
    else:
        _print_summary(counts, before, drift, top)
    if failed:
        output.remark(f"Drift is above {fail_above:g}")
        raise typer.Exit(DRIFT_FOUND)


def _count(forest: "ww.Forest", rows: object, engine: str | None) -> "BranchCounts":
    counts = ww.branch_counts(forest, rows, engine=engine, progress=True)
    if counts.n_rows == 0:
        raise InputError(f"{rows} holds no rows")
    return counts


def _as_json(counts: "BranchCounts", drift: "Drift | None", top: int) -> dict[str, Any]:
    totals = ("n_leaves", "leaves_visited", "n_unvisited", "n_impossible")
    return {
        "engine": counts.engine,
        "n_rows": counts.n_rows,
        "n_trees": len(counts),
        "coverage": {name: getattr(counts.coverage, name) for name in totals},
        "hot_paths": list(map(asdict, counts.hot_paths(top))),
        "unvisited": list(map(asdict, counts.unvisited()[:top])),
        "unseen": list(map(asdict, counts.unseen_categories if drift is None else drift.unseen)),
    }


def _print_summary(
    counts: "BranchCounts", before: "BranchCounts | None", drift: "Drift | None", top: int
) -> None:
    from warpwood.forests.branches.wording import percent
    from warpwood.forests.drift.summary import summarise_drift

    coverage = counts.coverage
    output.say(
        f"{counted(counts.n_rows, 'row')} through {counted(len(counts), 'tree')}, "
        f"on the {counts.engine} engine"
    )
    output.say(
        f"Leaves visited: {coverage.leaves_visited:,} of {coverage.n_leaves:,} "
        f"({percent(coverage.leaves_visited / coverage.n_leaves)})"
    )
    output.say(
        f"Branches never taken: {coverage.n_unvisited:,}, "
        f"of which {coverage.n_impossible:,} are impossible for any row"
    )
    for entry in (counts.unseen_categories if drift is None else drift.unseen)[:top]:
        output.say(str(entry))
    if before is not None and drift is not None:
        _print_drift(drift, before.n_rows, top)
        print_shift(summarise_drift(counts.forest, drift), top)
    hot = [[p.tree, p.node, f"{p.rows:,}", percent(p.share), p.rule] for p in counts.hot_paths(top)]
    _print_list("Hot paths", ["tree", "node", "rows", "share", "rule"], hot)
    dead = [
        [b.tree, b.node, f"{b.parent_rows:,}", "yes" if b.possible else "no", b.rule]
        for b in counts.unvisited()[:top]
    ]
    _print_list("Branches never taken", ["tree", "node", "passed by", "possible", "rule"], dead)


def _print_drift(drift: "Drift", reference_rows: int, top: int) -> None:
    from warpwood.forests.branches.wording import p_value, percent
    from warpwood.forests.drift.comparison import leading_splits

    drifted = sum(entry.verdict == "drifted" for entry in drift.features)
    output.say(
        f"Features that drifted from {counted(reference_rows, 'reference row')}: "
        f"{drifted:,} of {len(drift.features):,}"
    )
    _print_list(
        "Features, by how far they moved",
        ["feature", "effect", "p-value", "verdict"],
        [[f.name, f"{f.effect:.3f}", p_value(f.p_value), f.verdict] for f in drift.features[:top]],
    )
    splits = []
    for split in leading_splits(drift)[:top]:
        shares = percent(split.reference_share), percent(split.share)
        change = f"{split.effect:.3f}", p_value(split.p_value)
        splits.append([split.tree, split.node, *shares, *change, split.condition])
    headers = ["tree", "node", "reference", "now", "effect", "p-value", "condition"]
    _print_list("Splits that moved most", headers, splits)


def print_shift(summary: "ShiftSummary", top: int) -> None:
    from warpwood.forests.branches.wording import signed

    output.say()
    output.say(summary.sentence)
    largest = max((abs(part.size) for part in summary.parts), default=0)
    if rows := [[name, signed(size, largest), note] for name, size, note in summary.parts[:top]]:
        output.print_table(["feature", "its part", "its own values"], rows)


def _print_list(title: str, headers: list[str], rows: list[list[Any]]) -> None:
    if rows:
        output.say()
        output.say(title)
        output.print_table(headers, rows)
