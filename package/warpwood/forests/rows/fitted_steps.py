"""What a Pipeline's fitted steps tell about the columns that they take."""

from collections.abc import Sequence
from typing import Any

from warpwood.forests.inputs import Preprocessing
from warpwood.forests.objects import is_a


def columns_read(steps: Preprocessing) -> list[int]:
    """The columns that a leading ColumnTransformer does not drop. Empty for any other step."""
    branches = _branches(steps.steps[0]) if steps.steps else []
    return sorted({column for _, columns in branches for column in columns})


def encoded_columns(steps: Preprocessing) -> dict[int, list[object]]:
    """The categories of each column that goes to an encoder as it is, or only imputed."""
    found: dict[int, list[object]] = {}
    waiting: list[tuple[Sequence[Any], Sequence[int]]] = [
        (steps.steps or (), range(steps.n_columns or 0))
    ]
    while waiting:
        chain, columns = waiting.pop()
        step = next((s for s in chain if not is_a(s, "sklearn", "SimpleImputer")), None)
        if step is None or getattr(step, "n_features_in_", None) != len(columns):
            continue
        if is_a(step, "sklearn", "Pipeline"):
            waiting.append(([inner for _, inner in step.steps], columns))
        elif is_a(step, "sklearn", "_BaseEncoder"):
            found.update(zip(columns, map(list, step.categories_), strict=True))
        else:
            waiting += [([inner], [columns[i] for i in own]) for inner, own in _branches(step)]
    return found


def _branches(step: Any) -> list[tuple[Any, list[int]]]:
    """A ColumnTransformer's transformers, each with the positions of its columns."""
    positions = getattr(step, "_transformer_to_input_indices", None)
    if positions is None:
        return []
    return [(inner, positions[name]) for name, inner, _ in step.transformers_ if inner != "drop"]
