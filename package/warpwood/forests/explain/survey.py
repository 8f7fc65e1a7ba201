"""One pass over a stream of rows, for all that `warpwood explain` prints and draws.

Positions on the page are percentages, so that its charts fit any width.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.explain.engines import PIECE_VALUES, Rows, read_pieces
from warpwood.forests.explain.result import Explanation
from warpwood.forests.explain.row_values import RowValues, as_numbers, as_text, part_of, with_inputs
from warpwood.forests.explain.running import Importance, Job
from warpwood.forests.report.pages import render
from warpwood.forests.rows.fitted_steps import encoded_columns

SAMPLE_ROWS = 500  # that the page draws
LEADING = 12  # columns in the beeswarm, and steps in the waterfall
MAX_CATEGORIES = 7  # in one chart, before the others
SHADES = 5  # of a number in the beeswarm, by its rank
SWARM_BINS = 80
MISSING = "missing"


class _Drawn(NamedTuple):
    """Some rows of the sample. Those with the lowest random keys stay in it."""

    keys: HostArray
    used_columns: HostArray
    held: Any

    def below(self, limit: float) -> "_Drawn":
        at = np.flatnonzero(self.keys <= limit)
        held = self.held[at] if isinstance(self.held, np.ndarray) else self.held.take(at)
        return _Drawn(self.keys[at], self.used_columns[at], held)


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


class Survey:
    """Importance, that of pairs if the job has them, one row, and a sample if it is to be drawn."""

    def __init__(self, job: Job, row: int | None, *, for_page: bool) -> None:
        self.row, self._job, self._values = row, job, replace(job, pairs=False)
        self.importance = Importance(self._values)
        self.pairs = Importance(job) if job.pairs else None
        self._for_page, self._rng = for_page, np.random.default_rng(0)
        self._sample: list[_Drawn] = []
        self._routing = job.method.players.forest
        self._chosen: tuple[Explanation, Importance] | None = None

    def read(self, X: Any, *, tables: bool) -> Iterator[Explanation]:
        """If `tables` are wanted, it yields all the rows' explanations, or the chosen row's."""
        job, first, players = self._job, 0, self._job.method.players
        if self.row is not None and not self._for_page:  # later rows need never be read
            for rows in read_pieces(players.forest, with_inputs(players, X)):
                if self._choose(rows, first):
                    break
                first += len(rows.values)
        else:
            n_own = len(self._values.layout.places[0])
            for piece in job.pieces(X, whole=tables, shown=tables or self._for_page):
                own = piece._replace(values=piece.values[:, :n_own])
                self.importance.add(own)
                if self.pairs:
                    self.pairs.add(piece)
                if self._for_page:
                    self._choose(piece.rows, first)
                    self._draw(piece.rows)
                if tables and self.row is None and len(own.values):
                    yield self._values.explained(own, first)
                first += len(own.values)
        if self._chosen is not None:
            yield self._chosen[0]
        elif self.row is not None:
            raise InputError(
                f"there is no row {self.row:,}: rows count from 0, and {X} holds {first:,}"
            )
        elif first == 0:
            raise InputError(f"{X} holds no rows")

    def _choose(self, rows: Rows, first: int) -> bool:
        if self.row is None or not first <= self.row < first + len(rows.values):
            return False
        piece, pairs = self._job.piece(rows.cut(self.row - first, 1), 1), Importance(self._job)
        pairs.add(piece)
        own = piece._replace(values=piece.values[:, : len(self._values.layout.places[0])])
        self._chosen = self._values.explained(own, self.row), pairs
        return True

    def _draw(self, rows: Rows) -> None:
        self._routing = rows.forest
        drawn = _Drawn(self._rng.random(len(rows.values)), rows.used_columns(), part_of(rows))
        keys = np.sort(np.concatenate([each.keys for each in (*self._sample, drawn)]))
        thinned = [each.below(keys[:SAMPLE_ROWS].max(initial=0)) for each in (*self._sample, drawn)]
        self._sample = [each for each in thinned if len(each.keys)]

    def strongest_pairs(self) -> dict[tuple[str, str], float]:
        """The chosen row's, if there is one."""
        return (self._chosen[1] if self._chosen else self.pairs or self.importance).by_name()

    def chosen_row(self, *, beside_reasons: bool = False) -> dict[str, Any]:
        """Its highest output; but of two, the second wherever other figures speak of that one."""
        assert self._chosen is not None
        explanation, method = self._chosen[0], self._job.method
        (values,), (base_values,) = explanation._on_host()
        totals, held = base_values + values.sum(axis=0), explanation._row_values()
        assert held is not None
        takes_second = method.output != "raw" or beside_reasons or self._for_page
        output = 1 if takes_second and len(totals) == 2 else int(totals.argmax())
        reasons = [
            {
                "feature": explanation.feature_names[at],
                "input": _plain(held.column(at, np.zeros(1, dtype=np.int64))),
                "value": values.item(at, output),
            }
            for at in self._values.layout.places[0].tolist()
        ]
        return {
            "engine": explanation.engine,
            "row": self.row,
            "output": output if len(totals) > 1 else None,
            "raw_prediction" if method.output == "raw" else "prediction": totals.item(output),
            "base_value": base_values.item(output),
            "reasons": sorted(reasons, key=lambda reason: -abs(reason["value"])),
        }

    def page(self, *, probability: bool, against: str) -> str:
        """The report's HTML. `against` says what the background was."""
        job, players = replace(self._job, pairs=True), self._job.method.players
        used = np.concatenate([each.used_columns for each in self._sample], dtype=np.float64)
        rows, pairs, found = Rows(used, self._routing), Importance(job), []
        places, step = self._values.layout.places[0], max(1, PIECE_VALUES // job.values_per_row)
        for start in range(0, len(used), step):
            piece = job.piece(rows.cut(start, step), len(used))
            pairs.add(piece)
            found.append(piece.values[:, : len(places)].copy())
        values, row = np.concatenate(found), self.chosen_row() if self._chosen else None
        output = 1 if values.shape[2] == 2 else int(abs(values).sum(axis=(0, 1)).argmax())
        held = RowValues(players, [each.held for each in self._sample])
        importance = self.importance.by_name()
        column_of = {players.names[at]: column for column, at in enumerate(places.tolist())}
        leading = []
        for name in [name for name in importance if name in column_of][:LEADING]:
            at = int(places[column_of[name]])
            cells = held.column(at, np.arange(len(used)))
            numbers = None if self._is_category(at) else as_numbers(cells)
            texts = as_text(cells).to_pylist()
            leading.append(Column(name, values[:, column_of[name], output], texts, numbers))
        axis = Axis.over(np.concatenate([[0], *(column.shap_values for column in leading)]))
        return render(
            "explain.html",
            forest=players.forest,
            axis=axis,
            swarms=[(each.name, _swarm(each.shap_values, _shades(each), axis)) for each in leading],
            n_sampled=len(used),
            dependence=[_dependence(column) for column in leading if column.shap_values.any()],
            row=row and row | _waterfall(row),
            importance=importance,
            pairs=(self.pairs or pairs).by_name(),
            n_paired=(self.pairs or pairs).n_rows,
            n_rows=self.importance.n_rows,
            base_value=job.method.base_value.item(output),
            output=output if values.shape[2] > 1 else None,
            probability=probability,
            against=against,
        )

    def _is_category(self, at: int) -> bool:
        """Whether the model takes that name's numbers for labels, as with an agent's."""
        players, steps = self._job.method.players, self._job.method.players.forest.preprocessing
        position, *_ = (at,) if players.shown is None else (*players.shown[at], -1)
        if steps is not None and players.shown is not None:
            return position in (*steps.text_columns, *encoded_columns(steps))
        nodes = players.forest.nodes
        return bool((nodes.set_size[nodes.feature == position] > 0).any())


def _plain(cells: Any) -> object:
    """The only cell as a number, text or None. Through its text, float32 gains no noise."""
    text = as_text(cells)[0].as_py()
    if isinstance(value := cells[0].as_py(), float):
        return int(value) if value.is_integer() and abs(value) < 1e15 else float(text)
    return value if isinstance(value, int) else text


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
