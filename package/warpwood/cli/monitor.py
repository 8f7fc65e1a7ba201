"""`warpwood monitor`: judge a period's rows against the earlier periods in a history folder."""

import datetime
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from warpwood.cli import options, output
from warpwood.cli.branches import DRIFT_FOUND, file_to_write, print_shift
from warpwood.cli.row_input import ModelAndRows
from warpwood.errors import InputError
from warpwood.support.wording import counted

if TYPE_CHECKING:
    from warpwood.forests.monitor import Verdict

FEATURES_SHOWN = 3


def command(
    given: ModelAndRows,
    history: Annotated[
        Path,
        typer.Option("--history", metavar="DIR", help="This model's folder of earlier periods."),
    ],
    period: Annotated[
        str | None,
        typer.Option(
            "--period", metavar="P", help="The rows' period. The default is today's date."
        ),
    ] = None,
    period_column: Annotated[
        str | None,
        typer.Option(
            "--period-column", metavar="C", help="Take each row's period from this column."
        ),
    ] = None,
    learn: Annotated[
        bool,
        typer.Option("--learn", help="The rows are known to be good: learn, and do not judge."),
    ] = False,
    ignore: Annotated[
        list[str] | None,
        typer.Option(
            "--ignore", metavar="NAME", help="Raise no alarm for this column. Repeatable."
        ),
    ] = None,
    report: Annotated[Path | None, file_to_write("--report", "Write an HTML report.")] = None,
    engine: options.Engine = None,
    as_json: options.Json = False,
) -> None:
    """Check a period's rows against what is normal for a tree model. Exits with 1 on an alarm."""
    from warpwood.forests.monitor import Monitor

    if period is not None and period_column is not None:
        raise InputError("give --period or --period-column, not both")
    if learn and report is not None:
        raise InputError("--learn judges nothing, so there is nothing to --report")
    given.refuse_to_overwrite(report)
    monitor = Monitor(given.forest(), history, ignore=ignore or ())
    rows_by_period: dict[str, Any]
    if period_column is None:
        rows_by_period = {str(datetime.date.today()) if period is None else period: given.rows()}
    else:
        from warpwood.forests.monitor.splitting import profiles_by_period

        rows_by_period = profiles_by_period(monitor.forest, given.rows(), period_column, engine)

    if learn:
        for name, rows in rows_by_period.items():
            monitor.record(rows, name, engine=engine, progress=True)
        _print_learnt(list(rows_by_period), history, as_json)
        return

    results, shown = [], None
    for name, rows in rows_by_period.items():
        verdict = monitor.check(rows, name, engine=engine, progress=True)
        if as_json:
            results.append(_as_json(verdict))
        else:
            _print_alarms(verdict)
        if shown is None or verdict.alarms or not shown.alarms:
            shown = verdict  # the last that alarmed, or else the last
    assert shown is not None
    if as_json:
        output.print_json({"alarmed": bool(shown.alarms), "periods": results})
    else:
        if len(rows_by_period) == 1 and shown.shift_summary is not None:
            print_shift(shown.shift_summary, FEATURES_SHOWN)
        if verdict.caveat:
            output.say(verdict.caveat)
    if report is not None:
        shown.model, shown.files = str(given.model), list(map(str, given.paths))
        shown.report(report)
        output.remark(f"Wrote {report}, about {shown.period}")
    if shown.alarms:
        raise typer.Exit(DRIFT_FOUND)


def _print_learnt(periods: list[str], history: Path, as_json: bool) -> None:
    if as_json:
        output.print_json({"learnt": periods})
    else:
        span = " to ".join(dict.fromkeys([periods[0], periods[-1]]))
        output.say(f"Learnt {counted(len(periods), 'period')} ({span}) into {history}")


def _print_alarms(verdict: "Verdict") -> None:
    from warpwood.forests.monitor.alarms import grouped

    found = counted(len(verdict.alarms), "alarm") if verdict.alarms else "no alarms"
    output.say(
        f"{verdict.period}: {found} in {counted(verdict.n_rows, 'row')}, "
        f"against {counted(verdict.n_periods, 'earlier period')}"
    )
    for message in grouped(verdict.alarms):
        output.say(f"  {message}")


def _as_json(verdict: "Verdict") -> dict[str, Any]:
    return {
        **{name: getattr(verdict, name) for name in ("period", "n_rows", "n_periods", "caveat")},
        "engine": verdict.counts.engine,
        "alarms": list(map(asdict, verdict.alarms)),
        "shift": verdict.shift and asdict(verdict.shift),
        "columns": list(map(asdict, verdict.columns.values())),
    }
