"""`warpwood monitor`: judge a period's rows against the earlier periods in a history folder."""

# ruff: noqa: B008 (Typer takes a flag's description from its default)
import datetime
import sys
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from warpwood.cli import options, output
from warpwood.cli.branches import DRIFT_FOUND, file_to_write, print_shift
from warpwood.cli.options import REQUIRED, option, switch
from warpwood.cli.row_input import ModelAndRows
from warpwood.errors import InputError
from warpwood.support.wording import counted

if TYPE_CHECKING:
    from warpwood.forests.monitor import Alarm, Monitor, Verdict
    from warpwood.forests.monitor.splitting import RowPeriods
    from warpwood.io.tables import Table

FEATURES_SHOWN = 3
MENDED_SHARE = 0.1  # of the rows of a period that alarmed: fewer are late ones


def command(
    given: ModelAndRows,
    history: Path = option("DIR", "This model's folder of earlier periods.", default=REQUIRED),
    period: str | None = option("P", "The rows' period. The default is today's date."),
    period_column: str | None = option("C", "Take each row's period from this column."),
    every: str | None = option(
        "LENGTH", "Put its dates into an hour, a day (the default), a week or a month."
    ),
    date_format: str | None = option(
        "F", "How ambiguous dates are written: %d/%m/%Y, excel, epoch-s..."
    ),
    learn: bool = switch("--learn", "The rows are known to be good: learn, and do not judge."),
    label: str | None = option("C", "The column of labels, by which the model is judged too."),
    outcomes: bool = switch("--outcomes", "The rows only bring labels for periods already kept."),
    ignore: list[str] | None = option("NAME", "Raise no alarm for this column. Repeatable."),
    report: Annotated[Path | None, file_to_write("--report", "Write an HTML report.")] = None,
    rows_path: Annotated[
        Path | None,
        file_to_write("--rows", "Write the rows behind the alarms: CSV, Parquet or JSON."),
    ] = None,
    engine: options.Engine = None,
    as_json: options.Json = False,
) -> None:
    """Check a period's rows against what is normal for a tree model. Exits with 1 on an alarm."""
    from warpwood.forests.monitor import Monitor, splitting
    from warpwood.io.tables import open_table

    for wrong, message in (
        ("" in (period_column, label), "--period-column and --label need a column's name"),
        (period is not None and period_column, "give --period or --period-column, not both"),
        (
            learn and (report or rows_path),
            "--learn judges nothing, so there is nothing to --report, and no --rows",
        ),
        (outcomes and not label, "--outcomes needs --label, the column that holds them"),
        (
            outcomes and period is None and not period_column,
            "--outcomes needs --period or --period-column",
        ),
        (every and not period_column, "--every needs --period-column"),
        (every and every not in splitting.LENGTHS, "--every must be hour, day, week or month"),
        (
            rows_path and rows_path.suffix.lower() not in (".csv", ".parquet", ".json"),
            "--rows must end in .csv, .parquet or .json",
        ),
    ):
        if wrong:
            raise InputError(message)
    given.refuse_to_overwrite(report, rows_path)
    monitor = Monitor(given.forest(), history, ignore=ignore or (), date_format=date_format)
    others = tuple(name for name in (period_column, label) if name is not None)
    with ExitStack() as stack:
        rows: Any = given.rows()
        if period_column or rows_path:  # these read it twice
            expected = [*others, *(monitor.forest.input_names or ())]
            rows = stack.enter_context(open_table(rows, expected=expected))
        by_period: Any = [(str(datetime.date.today()) if period is None else period, rows)]
        periods = None
        if period_column is not None:
            periods = splitting.read_periods(rows, period_column, every, date_format)
            splitting.refuse_longer_periods(periods.names, every, monitor.periods)
            by_period = splitting.profiles_by_period(
                monitor.forest, rows, periods, period_column, label, engine
            )
            if n_totals := int((periods.of_rows == splitting.NO_PERIOD).sum()):
                output.remark(f"Left out {counted(n_totals, 'total line')}")
        job = _Job(monitor, label, engine, learn, outcomes, named=periods is None)
        with monitor._history.holding_back():  # the alarms are printed even if the disk is full
            shown, alarms = _judge(job, by_period, as_json)
        if learn:
            _print_learnt(job.learnt, history, as_json)
        if report is not None and shown is not None:
            shown.model, shown.files = str(given.model), list(map(str, given.paths))
            shown.report(report)
            output.remark(f"Wrote {report}, about {shown.period}")
        if rows_path is not None:
            _write_rows(rows, alarms, periods, others, rows_path)
    if alarms:
        raise typer.Exit(DRIFT_FOUND)


@dataclass
class _Job:
    monitor: "Monitor"
    label: str | None
    engine: str | None
    learn: bool
    outcomes: bool
    #: Whether the user named the period, which then replaces any that is stored.
    named: bool
    learnt: list[str] = field(default_factory=list)

    def run(self, name: str, rows: Any) -> "Verdict | None":
        monitor = self.monitor
        if self.outcomes:
            if not self.named and not rows.outcomes.n_rows:
                output.remark(f"{name} has no labels yet")
                return None
            verdict = monitor.outcomes(rows, self.label, name, engine=self.engine, progress=True)
            if not self.learn:
                return verdict
            monitor.accept(name)
        else:
            profile, now, delivery = monitor._read(rows, name, self.label, self.engine, True)
            stored = None if self.named else monitor._history.get(name)
            # Mending a period that alarmed may well take rows out of it.
            if stored and now.n_rows < stored.n_rows * (1 if stored.good else MENDED_SHARE):
                output.remark(
                    f"{stored.name} stays as it is stored, with {counted(stored.n_rows, 'row')}, "
                    f"since this file has only {now.n_rows:,}. To replace it, name it with --period"
                )
                is_first = next(iter(monitor.periods)) == stored.name
                return (
                    None
                    if self.learn or is_first
                    else monitor._check(rows, profile, now, None, keep=False)
                )
            if not self.learn:
                return monitor._check(rows, profile, now, delivery)
            monitor._keep(now, delivery, good=True)
            name = now.name
        self.learnt.append(name)
        return None


def _judge(
    job: _Job, by_period: Any, as_json: bool
) -> tuple["Verdict | None", list[tuple[int, "Alarm"]]]:
    """The verdict to report (the last that alarmed, if any), and all alarms with their periods."""
    results, alarms, shown, last = [], list[tuple[int, "Alarm"]](), None, None
    for place, (name, rows) in enumerate(by_period):
        if (verdict := job.run(name, rows)) is None:
            continue
        if as_json:
            results.append(_as_json(verdict))
        else:
            _print_alarms(verdict)
        shown, last = verdict if verdict.alarms or not alarms else shown, verdict
        alarms += [(place, alarm) for alarm in verdict.alarms]
    if job.outcomes and last is None and not job.learnt:
        raise InputError(f"no row has a label in {job.label!r}")
    if as_json and not job.learn:
        output.print_json({"alarmed": bool(alarms), "periods": results})
    elif last is not None:
        if place == 0 and not job.outcomes and last.shift_summary is not None:
            print_shift(last.shift_summary, FEATURES_SHOWN)
        if last.caveat:
            output.say(last.caveat)
    sys.stdout.flush()
    return shown, alarms


def _print_learnt(periods: list[str], history: Path, as_json: bool) -> None:
    if as_json:
        output.print_json({"learnt": periods})
    else:
        span = f" ({' to '.join(dict.fromkeys([periods[0], periods[-1]]))})" if periods else ""
        output.say(f"Learnt {counted(len(periods), 'period')}{span} into {history}")


def _print_alarms(verdict: "Verdict") -> None:
    from warpwood.forests.monitor.alarms import grouped
    from warpwood.forests.monitor.performance import METRICS

    found = counted(len(verdict.alarms), "alarm") if verdict.alarms else "no alarms"
    output.say(
        f"{verdict.period}: {found} in {counted(verdict.n_rows, 'row')}, "
        f"against {counted(verdict.n_periods, 'earlier period')}"
    )
    for message in grouped(verdict.alarms):
        output.say(f"  {message}")
    usual = {metric: f" (usually {each:.3g})" for metric, each in verdict.usual_performance.items()}
    if figures := [
        f"{METRICS[m]} {each:.3g}{usual.get(m, '')}" for m, each in verdict.performance.items()
    ]:
        # Labels of one class have no AUC.
        output.say(f"  Performance: {', '.join(figures)}".replace(" nan", " unknown"))


def _as_json(verdict: "Verdict") -> dict[str, Any]:
    plain = ("period", "n_rows", "n_periods", "caveat", "moved", "performance", "usual_performance")
    return {
        **{name: getattr(verdict, name) for name in plain},
        "engine": verdict.counts.engine,
        "alarms": list(map(asdict, verdict.alarms)),
        "shift": verdict.shift and asdict(verdict.shift),
        "columns": list(map(asdict, verdict.columns.values())),
    }


def _write_rows(
    table: "Table",
    alarms: list[tuple[int, "Alarm"]],
    periods: "RowPeriods | None",
    others: tuple[str, ...],
    path: Path,
) -> None:
    """Each offending row once: its position, its cells as they were, and what is wrong with it."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    from warpwood.forests.monitor.alarms import rows_behind
    from warpwood.io.tables import Kind
    from warpwood.io.tables.cells import CellError, to_numbers
    from warpwood.io.tables.parquet import is_text

    faults: dict[int, list[str]] = {}
    for (place, alarm), found in zip(
        alarms, rows_behind([a for _, a in alarms], table, others), strict=True
    ):
        if found is not None:
            for row in (
                found if periods is None else found[periods.of_rows[found] == place]
            ).tolist():
                faults.setdefault(row, []).append(f"{alarm.feature}: {alarm.kind}")
    wanted, start, parts = np.array(sorted(faults), dtype=np.int64), 0, []
    kept = [at for at in range(table.n_columns) if not table.is_blank(at)]
    names = [table.names[at] if table.names else f"x[{at}]" for at in kept]
    added = ["_" * (name in names) + name for name in ("row", "alarm")]
    for batch in table.batches(dict.fromkeys(kept, Kind.TEXT)):
        own = wanted[(start <= wanted) & (wanted < start + batch.n_rows)]
        notes = pa.array(["; ".join(faults[row]) for row in own.tolist()], pa.string())
        cells = [batch.columns[at].take(own - start) for at in kept]
        parts.append(pa.table([own, *cells, notes], names=[added[0], *names, added[1]]))
        start += batch.n_rows
    rows = pa.concat_tables(parts, promote_options="permissive")
    for at, cells in enumerate(rows.columns):
        # As text, a negative number would be taken for a formula.
        if table.is_text and is_text(cells.type) and pc.any(pc.starts_with(cells, "-")).as_py():
            with suppress(CellError):
                rows = rows.set_column(
                    at, rows.field(at).name, to_numbers(cells.combine_chunks(), None)
                )
    output.write_table(rows, path)
