"""The page of `warpwood explain --report`. Positions are percentages, so charts fit any width."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.forest import Forest
from warpwood.forests.report.pages import render

LEADING = 12  # columns in the beeswarm, and steps in the waterfall
MAX_CATEGORIES = 7  # in one chart, before the others
SHADES = 5  # of a number in the beeswarm, by its rank
SWARM_BINS = 80
MISSING = "missing"


class Column(NamedTuple):
    """One feature in the sampled rows."""

    name: str
    shap_values: HostArray
    #: What the rows hold, and the same as numbers unless they are categories.
    texts: Sequence[str | None]
    numbers: HostArray | None


class Axis(NamedTuple):
    low: float
    high: float

    @classmethod
    def over(cls, values: HostArray) -> "Axis":
        finite = values[np.isfinite(values)]
        return cls(float(finite.min()), float(finite.max())) if len(finite) else cls(0, 0)

    def at(self, values: Any) -> Any:
        """From 0 to 100."""
        if self.low == self.high:
            return np.full(np.shape(values), 50.0)[()]
        shares = (np.nan_to_num(values) / 2 - self.low / 2) / (self.high / 2 - self.low / 2)
        return np.round(100 * np.clip(shares, 0, 1), 1)


def explanation_page(
    forest: Forest, leading: list[Column], row: dict[str, Any] | None, **facts: Any
) -> str:
    axis = Axis.over(np.concatenate([[0], *(column.shap_values for column in leading)]))
    return render(
        "explain.html",
        forest=forest,
        axis=axis,
        swarms=[(each.name, _swarm(each.shap_values, _shades(each), axis)) for each in leading],
        n_sampled=len(leading[0].shap_values),
        dependence=[_dependence(column) for column in leading if column.shap_values.any()],
        row=row and row | _waterfall(row),
        **facts,
    )


def _shades(column: Column) -> HostArray:
    """From 0 for the lowest numbers; -1 for categories and missing values."""
    shades = np.full(len(column.texts), -1)
    if column.numbers is not None and (present := ~np.isnan(column.numbers)).any():
        distinct, ranks = np.unique(column.numbers[present], return_inverse=True)
        shades[present] = np.round(ranks * (SHADES - 1) / max(1, len(distinct) - 1))
    return shades


def _swarm(values: HostArray, shades: HostArray, axis: Axis) -> list[tuple[float, float, int]]:
    """Dots as x, y and shade. Those of nearly one value pile up to both sides."""
    x = axis.at(values)
    bins = (x * SWARM_BINS // 100).astype(np.int64)
    order = np.argsort(bins, kind="stable")
    pile = np.empty(len(x))
    pile[order] = np.arange(len(x)) - np.searchsorted(bins[order], bins[order])
    offsets = (pile + 1) // 2 * (-1) ** pile
    y = np.round(50 + 40 * offsets / abs(offsets).max(initial=5))
    return list(zip(x.tolist(), y.tolist(), shades.tolist(), strict=True))


def _dependence(column: Column) -> dict[str, Any]:
    """A scatter of numbers, and a swarm for each common category or for what is missing."""
    name, values, texts, numbers = column
    axis, labels = Axis.over(np.append(values, 0)), np.array(texts, dtype=object)
    chart: dict[str, Any] = {"name": name, "axis": axis, "dots": []}
    counts = Counter(texts)
    if numbers is not None and len(counts) > MAX_CATEGORIES:
        present = ~np.isnan(numbers)
        across = Axis.over(numbers)
        x, y = across.at(numbers[present]), np.round(100 - axis.at(values[present]), 1)
        chart |= {"across": across, "dots": list(zip(x.tolist(), y.tolist(), strict=True))}
        strips = [(MISSING, ~present)]
    else:
        common = [text for text, _ in counts.most_common(MAX_CATEGORIES)]
        if numbers is not None:
            common.sort(key=lambda text: np.nan_to_num(numbers[texts.index(text)], nan=np.inf))
        strips = [(MISSING if text is None else text, labels == text) for text in common]
        others = ~np.any([chosen for _, chosen in strips], axis=0)
        strips.append((f"{len(counts) - len(common):,} more", others))
    plain = np.zeros(len(values), dtype=np.int64)
    swarms = [(label, _swarm(values[at], plain[at], axis)) for label, at in strips if at.any()]
    return chart | {"swarms": swarms}


def _waterfall(row: dict[str, Any]) -> dict[str, Any]:
    steps, rest = row["reasons"][:LEADING], row["reasons"][LEADING:]
    if rest:
        others = sum(each["value"] for each in rest)
        steps = [*steps, {"feature": f"{len(rest):,} more", "input": "", "value": others}]
    levels = np.cumsum([row["base_value"], *(each["value"] for each in steps)])
    at = Axis.over(levels).at(levels).tolist()
    bars = [step | {"ends": sorted(at[i : i + 2])} for i, step in enumerate(steps)]
    return {"steps": bars, "start": at[0], "end": at[-1], "total": levels.item(-1)}
