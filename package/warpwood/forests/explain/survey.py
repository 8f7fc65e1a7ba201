"""One pass over a stream of rows, for all that `warpwood explain` prints and draws."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.explain.engines import PIECE_VALUES, Rows, read_pieces
from warpwood.forests.explain.result import Explanation
from warpwood.forests.explain.row_values import RowValues, as_numbers, as_text, part_of, with_inputs
from warpwood.forests.explain.running import Importance, Job
from warpwood.forests.report import explain as page
from warpwood.forests.rows.fitted_steps import encoded_columns

SAMPLE_ROWS = 500  # that the page draws


class _Drawn(NamedTuple):
    """Some rows of the sample. Those with the lowest random keys stay in it."""

    keys: HostArray
    used_columns: HostArray
    held: Any

    def below(self, limit: float) -> "_Drawn":
        at = np.flatnonzero(self.keys <= limit)
        held = self.held[at] if isinstance(self.held, np.ndarray) else self.held.take(at)
        return _Drawn(self.keys[at], self.used_columns[at], held)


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
        for name in [name for name in importance if name in column_of][: page.LEADING]:
            at = int(places[column_of[name]])
            cells = held.column(at, np.arange(len(used)))
            numbers = None if self._is_category(at) else as_numbers(cells)
            texts = as_text(cells).to_pylist()
            leading.append(page.Column(name, values[:, column_of[name], output], texts, numbers))
        return page.explanation_page(
            players.forest,
            leading,
            row,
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
