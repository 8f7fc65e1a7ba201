"""`warpwood explain`: which features matter over a file of rows, or why one row got its score."""

# ruff: noqa: B008 (Typer takes a flag's description from its default)
import math
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import warpwood as ww
from warpwood.cli import output
from warpwood.cli.options import CommonFlags, option, switch
from warpwood.cli.row_input import ModelAndRows
from warpwood.errors import InputError
from warpwood.support.wording import counted, quoted

if TYPE_CHECKING:
    from warpwood.forests.explain.players import By
    from warpwood.forests.explain.survey import Survey


def command(
    given: ModelAndRows,
    common: CommonFlags,
    background: Path | None = option(
        "FILE", "Explain against all these rows, or by these saved counts."
    ),
    row: int | None = option("N", "Explain only this row, counting from 0.", min=0),
    by: list[str] | None = option(
        "WHAT",
        "feature, input, or a group as NAME=COLUMN,COLUMN, which may be repeated. "
        "A Pipeline is explained by input unless you say otherwise.",
    ),
    probability: bool = switch(
        "--probability",
        "Explain the prediction itself, after any calibration, against --background.",
    ),
    reasons: int | None = option("K", "List what raised each row's score most.", min=1),
    lowering: bool = switch("--lowering", "With --reasons, list what lowered it instead."),
    interactions: bool = switch("--interactions", "Also find the pairs that interact most."),
    report: Path | None = option("FILE", "Write a page of charts, in HTML."),
    top: int = option("K", "How many features, pairs or rows to show.", default=10, min=0),
) -> None:
    """Explain a tree model with exact SHAP values: its features' importance, or one row's score."""
    from warpwood.forests.explain.players import players_of
    from warpwood.forests.explain.running import Job, prepare
    from warpwood.forests.explain.survey import Survey
    from warpwood.forests.report.pages import write_page
    from warpwood.io.archive import archive_kind

    if lowering and reasons is None:
        raise InputError("--lowering needs --reasons K")
    if probability and background is None:
        raise InputError("--probability needs --background FILE, such as 100 training rows")
    if common.output_path and report and report.resolve() == common.output_path.resolve():
        raise InputError("--report and --output name the same file")
    given.refuse_to_overwrite(common.output_path, output.check_folder(report))
    forest, against, source = given.forest(), None, "the model's own covers"
    players = players_of(forest, _grouping(by or ["input" if forest.preprocessing else "feature"]))
    if background is not None:
        for written in (common.output_path, report):
            output.check_not_input(written, background)
        is_counts = archive_kind(background) is not None
        against = ww.load_counts(background, forest) if is_counts else given.rows(background)
        source = f"the {'counts' if is_counts else 'rows'} in {background.name}"
    scale = "probability" if probability else "raw"
    method = prepare(players, against, common.engine, output=scale, progress=True)
    survey = Survey(
        Job(method, common.engine, True, interactions), row, for_page=report is not None
    )
    wanted = None if reasons is None else (reasons, -1 if lowering else 1)
    listed = _read(
        survey, given.rows(), wanted, common.output_path, None if common.as_json else top
    )
    if row is not None:
        result = survey.chosen_row(beside_reasons=reasons is not None)
    else:
        result = {
            "engine": "+".join(sorted(survey.importance.engines)),
            "n_rows": survey.importance.n_rows,
            "base_value": method.base_value,
            "importance": survey.importance.by_name(),
        }
    if interactions:
        result["interactions"] = [
            {"features": names, "size": size} for names, size in survey.strongest_pairs().items()
        ]
    if listed is not None:
        result["ranked_reasons"] = listed
    if report is not None:
        write_page(report, survey.page(probability=probability, against=source))
        output.remark(f"Wrote {report}")
    if common.as_json:
        output.print_json(result)
    else:
        _print(result, top)


def _grouping(words: list[str]) -> "By":
    if words in (["feature"], ["input"]):
        return words[0]
    groups: dict[str, list[str]] = {}
    for word in words:
        name, is_group, columns = word.partition("=")
        if not (is_group or word == "input"):
            raise InputError(
                f"--by takes feature, input, or groups as NAME=COLUMN,COLUMN, not {quoted(word)}"
            )
        if is_group:
            groups.setdefault(name, []).extend(map(str.strip, columns.split(",")))
    return groups


def _read(
    survey: "Survey",
    X: object,
    reasons: tuple[int, int] | None,
    path: Path | None,
    n_listed: int | None,
) -> list[dict[str, Any]] | None:
    """Explain every row, and write the values or reasons to a file or list the first reasons."""
    explanations = survey.read(X, tables=path is not None or reasons is not None)
    tables: Iterator[Any] = (
        each.to_arrow() if reasons is None else each.reasons(reasons[0], sign=reasons[1])
        for each in explanations
    )
    if path is not None:
        first = next(tables)
        output.write_tables(first.schema, chain([first], tables), path)
        return None
    if reasons is None:
        list(explanations)
        return None
    listed, end = [], math.inf if n_listed is None else n_listed + (survey.row or 0)
    for table in tables:
        listed += table.filter(table["row"].to_numpy() < end).to_pylist()
    return listed


def _print(result: dict[str, Any], top: int) -> None:
    (_print_row if "row" in result else _print_importance)(result, top)
    if "interactions" in result:
        output.say()
        lines = [[*pair["features"], pair["size"]] for pair in result["interactions"][:top]]
        size = "|interaction|" if "row" in result else "mean |interaction|"
        output.print_table(["feature", "with", size], lines)
    if "ranked_reasons" in result:
        output.say()
        if listed := result["ranked_reasons"]:
            lines = [list(map(_or_missing, each.values())) for each in listed]
            output.print_table(list(listed[0]), lines)
        else:
            output.say("There are no reasons to list")
        if result.get("n_rows", 0) > top:
            output.remark(f"This covers the first {counted(top, 'row')}; --output FILE writes all")


def _or_missing(value: object) -> object:
    return "missing" if value is None else value


def _print_importance(result: dict[str, Any], top: int) -> None:
    from warpwood.forests.branches.wording import percent

    sizes = result["importance"]
    total = sum(sizes.values()) or 1
    output.say(f"{counted(result['n_rows'], 'row')} explained, on the {result['engine']} engine")
    output.say()
    lines = [[name, size, percent(size / total)] for name, size in sizes.items()]
    output.print_table(["feature", "mean |SHAP value|", "share"], lines[:top])


def _print_row(result: dict[str, Any], top: int) -> None:
    which = "" if result["output"] is None else f" for output {result['output']}"
    kind = "raw_prediction" if "raw_prediction" in result else "prediction"
    output.say(
        f"Row {result['row']:,} has a {kind.replace('_', ' ')} of {result[kind]:.6g}{which}, "
        f"from a base value of {result['base_value']:.6g}"
    )
    output.say()
    shown, others = result["reasons"][:top], result["reasons"][top:]
    lines = [[each["feature"], _or_missing(each["input"]), each["value"]] for each in shown]
    if others:
        lines.append([counted(len(others), "other"), None, sum(each["value"] for each in others)])
    output.print_table(["feature", "input", "SHAP value"], lines)
