"""Values that add up to the prediction itself, after the link and any calibration.

Against one background row, raw values add up to the difference of the two raw outputs. Each is
multiplied by a *slope*: the difference of the two predictions over that of the raw outputs. The
mean over the background is the answer, as with `model_output="probability"` in shap. Slopes differ
from pair to pair, so no table serves, and every leaf is walked in pairs as in `background.py`.

With several raw outputs the slope is a matrix, which takes the one difference to the other.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import HostArray
from warpwood.device import Engine
from warpwood.forests.explain import background, engines
from warpwood.forests.explain.engines import EXPLAIN, GROUP_NODES, Pairing, Rows, Totals
from warpwood.forests.explain.paths import groups_of
from warpwood.forests.explain.players import Players, players_of
from warpwood.forests.outputs import Outputs

TREE_NANOSECONDS = 50  # for one pair, roughly
SLOPE_ROWS = 256  # of the background, whose slopes against a whole piece may be in hand
TIE, NUDGE = 1e-10, 1e-6  # raw outputs that are as near as the first are parted by the second


class ByRescaling:
    """The background's rows, and the sums of their leaves."""

    output = "probability"

    def __init__(self, players: Players, X: Any, engine: str | None) -> None:
        forest = players.forest
        self.players = players
        # Calibrated members keep their outputs apart in this forest. Its columns are the same.
        scoring = forest._for_predictions
        self._scoring = players if scoring is forest else players_of(scoring, players.by)
        self._batches: list[tuple[HostArray, bool, HostArray]] = []
        total: Any = 0
        for rows in background.read_background(forest, X):
            work, on_device = len(rows.values) * forest.n_nodes, arrays.on_device(rows.values)
            sums = EXPLAIN.run(engine, work, rows.leaf_sums, on_device=on_device)
            total += scoring.outputs.finish(sums, raw=False).sum(axis=0)
            used = arrays.to_host(rows.used_columns())
            self._batches.append((used, rows.forest is not forest, sums))
        self._n_rows = sum(len(sums) for *_, sums in self._batches)
        background.check_not_empty(self._n_rows)
        self.base_value = np.asarray(total / self._n_rows)
        self.values_per_row = SLOPE_ROWS * scoring.n_outputs * self.base_value.size

    def work(self, n_rows: int) -> int:
        return n_rows * self._n_rows * self.players.forest.n_trees * TREE_NANOSECONDS

    def advice(self, n_rows: int) -> str | None:
        if self.work(n_rows) < background.SLOW_NANOSECONDS or self._n_rows <= 2 * SLOPE_ROWS:
            return None
        return (
            f"probabilities take each row with each of the {self._n_rows:,} background rows, "
            "which will be slow. A random sample of a few hundred would be much faster"
        )

    def add(self, engine: Engine, rows: Rows, into: Totals) -> Iterator[float]:
        kernels, paths, forest = EXPLAIN.module(engine), self._scoring.paths, self._scoring.forest
        groups, tile = groups_of(forest, GROUP_NODES), kernels.TILE_ROWS
        step = engines.rows_per_step(kernels, forest, max(group.n_nodes for group in groups))
        for start in range(0, len(rows.values), step):
            ours = rows.cut(start, step)
            n_rows, our_sums = len(ours.values), ours.leaf_sums(engine)
            own = into.cut(slice(start // tile, (start + step) // tile))
            fitting = engines.PIECE_VALUES * SLOPE_ROWS // (2 * n_rows * self.values_per_row)
            their_step = min(step, fitting, 2 * kernels.TILE_PAIRS // min(n_rows, tile))
            for theirs, their_sums in self._background(max(1, their_step // tile) * tile):
                n_theirs, theirs = len(their_sums), theirs.placed(engine)
                n_padded = n_theirs + -n_theirs % tile
                slopes = np.zeros((n_rows, forest.n_outputs, self.base_value.size, n_padded))
                slopes[..., :n_theirs] = _slopes(forest.outputs, our_sums, their_sums)
                slopes = arrays.placed(slopes, device=engine == "cuda")
                for group in groups:
                    one, other = (kernels.route(paths, group, each) for each in (ours, theirs))
                    kernels.add_by_pairs(Pairing(one, other, 1 / self._n_rows, slopes=slopes), own)
                    yield n_rows * n_theirs / self._n_rows * group.n_nodes / len(paths.child)

    def _background(self, step: int) -> Iterator[tuple[Rows, HostArray]]:
        forest = self.players.forest
        for values, sparse, sums in self._batches:
            for start in range(0, len(sums), step):
                part = slice(start, start + step)
                yield Rows(values[part], forest._for_sparse_rows if sparse else forest), sums[part]


def _slopes(outputs: Outputs, ours: HostArray, theirs: HostArray) -> HostArray:
    """(row, the trees' output, prediction, background row), from the sums of both sides' leaves."""
    if outputs.link == "softmax" and outputs.n_targets == 1 and outputs.final_step is None:
        return _softmax_slopes(outputs, ours, theirs)
    n_rows, n_theirs, n_outputs = len(ours), len(theirs), len(outputs)
    ends = ours.repeat(n_theirs, axis=0), np.tile(theirs, (n_rows, 1))
    slopes = _stepwise_slopes(outputs, *ends)
    if n_outputs > 1:  # there and back, so that no output is always first
        slopes = (slopes + _stepwise_slopes(outputs, *reversed(ends))) / 2
    return slopes.reshape(n_outputs, n_rows, n_theirs, -1).transpose(1, 0, 3, 2)


def _stepwise_slopes(outputs: Outputs, starts: HostArray, ends: HostArray) -> HostArray:
    """(the trees' output, pair, prediction): the slopes met in changing one output at a time."""

    def predict(sums: HostArray) -> HostArray:
        return np.asarray(outputs.finish(sums, raw=False)).reshape(len(sums), -1)

    sums, slopes = starts.copy(), []
    before = predict(sums)
    for output, (start, end) in enumerate(zip(starts.T, ends.T, strict=True)):
        size = 1 + abs(start)
        tied = abs(end - start) < TIE * size
        sums[:, output] = np.where(tied, start + NUDGE * size, end)
        after = predict(sums)
        slopes.append((after - before) / (sums[:, output] - start)[:, None])
        sums[:, output], before = np.where(tied, start, end), np.where(tied[:, None], before, after)
    return np.array(slopes)


def _softmax_slopes(outputs: Outputs, ours: HostArray, theirs: HostArray) -> HostArray:
    """Softmax's derivative, diag(p) - p p' / sum(p), with the logarithmic means of the two rows' p.

    That is exact, treats the classes alike, and gives nothing for raising them all together.
    """
    from scipy.special import exprel, log_softmax

    margins = (outputs.link_scale * outputs.finish(each, raw=True) for each in (ours, theirs))
    ours, theirs = (log_softmax(each, axis=1) for each in margins)
    ours, theirs = ours[:, :, None], theirs.T
    means = np.exp(np.maximum(ours, theirs)) * exprel(-abs(ours - theirs))
    shares = means / means.sum(axis=1, keepdims=True)
    slopes = means[:, :, None] * (np.eye(len(outputs))[:, :, None] - shares[:, None])
    return np.asarray(slopes * outputs.link_scale / np.array(outputs.divisor)[:, None, None])
