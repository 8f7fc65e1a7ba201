"""`warpwood explain`: which features matter over a file of rows, or why one row got its score."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from warpwood.cli import options, output
from warpwood.cli.row_input import ModelAndRows
from warpwood.errors import InputError
from warpwood.support.wording import counted

if TYPE_CHECKING:
    from warpwood.forests.explain.running import Method
    from warpwood.forests.forest import Forest


def command(
    given: ModelAndRows,
    background: Annotated[
        Path | None,
        typer.Option(
            "--background",
            metavar="FILE",
            help="Explain against all these rows, or by these saved counts.",
        ),
    ] = None,
    row: Annotated[
        int | None,
        typer.Option("--row", metavar="N", min=0, help="Explain only this row, counting from 0."),
    ] = None,
    top: Annotated[
        int, typer.Option("--top", metavar="K", min=0, help="How many features to show.")
    ] = 10,
    engine: options.Engine = None,
    as_json: options.Json = False,
    output_path: options.Output = None,
) -> None:
    """Explain a tree model with exact SHAP values: its features' importance, or one row's score."""
    from warpwood.forests.counts import load_counts
    from warpwood.forests.explain.running import prepare
    from warpwood.io.archive import archive_kind

    given.refuse_to_overwrite(output_path)
    forest, against = given.forest(), None
    if background is not None:
        output.check_not_input(output_path, background)
        is_counts = archive_kind(background) is not None
        against = load_counts(background, forest) if is_counts else given.rows(background)
    method = prepare(forest, against, engine, progress=True)
    if row is None:
        result, show = _importance(method, given.rows(), engine, output_path), _print_importance
    else:
        result, show = _reasons(method, given.rows(), row, engine, output_path), _print_reasons
    if as_json:
        output.print_json(result)
    else:
        show(result, top)


def _importance(method: "Method", X: object, engine: str | None, path: Path | None) -> Any:
    from warpwood.forests.explain import running
    from warpwood.forests.explain.importance import Importance

    importance = Importance(method.forest)
    pieces = running.explain_pieces(method, X, engine, whole=path is not None, progress=True)

    def tables() -> Iterator[Any]:
        for piece in pieces:
            importance.add(piece)
            if path is not None:
                yield running.gathered(method, [piece], engine).to_arrow()
        if importance.n_rows == 0:
            raise InputError(f"{X} holds no rows")

    if path is None:
        list(tables())
    else:
        output.write_tables(running.gathered(method, [], engine).to_arrow().schema, tables(), path)
    return {
        "engine": "+".join(sorted(importance.engines)),
        "n_rows": importance.n_rows,
        "base_value": method.base_value,
        "importance": importance.by_name(),
    }


def _print_importance(result: dict[str, Any], top: int) -> None:
    from warpwood.forests.branches.wording import percent

    sizes = result["importance"]
    total = sum(sizes.values()) or 1
    output.say(f"{counted(result['n_rows'], 'row')} explained, on the {result['engine']} engine")
    output.say()
    lines = [[name, size, percent(size / total)] for name, size in sizes.items()]
    output.print_table(["feature", "mean |SHAP value|", "share"], lines[:top])


def _reasons(method: "Method", X: object, row: int, engine: str | None, path: Path | None) -> Any:
    from warpwood.forests.explain.running import explain_row
    from warpwood.forests.rows.columns import used_features

    forest = method.forest
    explanation, inputs = explain_row(method, X, row, engine)
    if path is not None:
        output.write_table(explanation.to_arrow(), path)
    raw = (explanation.base_values + explanation.values.sum(axis=1)).ravel()
    chosen = int(raw.argmax())
    values = explanation.values.reshape(forest.n_features, -1)[:, chosen]
    reasons = [
        {"feature": explanation.feature_names[f], "input": _input(forest, f, x), "value": values[f]}
        for f, x in zip(used_features(forest).tolist(), inputs, strict=True)
    ]
    return {
        "engine": explanation.engine,
        "row": row,
        "output": chosen if forest.n_outputs > 1 else None,
        "raw_prediction": raw[chosen],
        "base_value": explanation.base_values.ravel()[chosen],
        "reasons": sorted(reasons, key=lambda reason: -abs(reason["value"])),
    }


def _input(forest: "Forest", feature: int, number: Any) -> object:
    """What the row holds: a category's name, a number, or None if it is missing."""
    names, x = forest.inputs.categories.get(feature, ()), float(str(number))  # no float32 noise
    if x.is_integer() and 0 <= x < len(names) and names[int(x)] is not None:
        return names[int(x)]
    return None if math.isnan(x) else x


def _print_reasons(result: dict[str, Any], top: int) -> None:
    which = "" if result["output"] is None else f" for output {result['output']}, its highest"
    output.say(
        f"Row {result['row']:,} has a raw prediction of {result['raw_prediction']:.6g}{which}, "
        f"from a base value of {result['base_value']:.6g}"
    )
    output.say()
    shown, others = result["reasons"][:top], result["reasons"][top:]
    lines = [
        [each["feature"], "missing" if each["input"] is None else each["input"], each["value"]]
        for each in shown
    ]
    if others:
        lines.append([counted(len(others), "other"), None, sum(each["value"] for each in others)])
    output.print_table(["feature", "input", "SHAP value"], lines)
