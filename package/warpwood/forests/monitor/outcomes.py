"""Predictions beside their labels: a summary that adds across batches, and the metrics it gives."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from warpwood import arrays
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.monitor.disorder import Disorder, savage_score
from warpwood.forests.monitor.scores import is_classifier
from warpwood.io.lines.numbers import MISSING
from warpwood.support.wording import counted, listed

#: Probabilities are counted in bins of their log odds, so close ones tie in the AUC.
MAX_LOG_ODDS, BINS_PER_UNIT = 32, 1024
N_BINS = 2 * MAX_LOG_ODDS * BINS_PER_UNIT + 1
_TERMS = ("loss", "error", "label", "first error")  # the last two are of the first output
SUMS = ("rows", *(term + power for term in _TERMS for power in ("", " squared")), "product")


def exact_sums(matrix: HostArray) -> HostArray:
    """Each column's sum as a fraction, which no order of rows changes. Terms keep 24 bits."""
    sums = np.zeros(matrix.shape[1], dtype=object)
    for i, column in enumerate(matrix.T):
        mantissas, exponents = np.frexp(np.nan_to_num(column, posinf=1e300, neginf=-1e300))
        lowest = int(exponents.min(initial=0))
        by_exponent = np.bincount(exponents - lowest, np.rint(mantissas * 2**24))
        whole = sum(int(by_exponent[at]) << at for at in np.flatnonzero(by_exponent).tolist())
        sums[i] = whole * Fraction(2) ** (lowest - 24)
    return sums


class Ranking(NamedTuple):
    """Each figure is a mean over the classes that some rows have and some lack, or NaN."""

    auc: float = math.nan
    #: The AUC if the probabilities were true, and the standard error of the real one.
    claimed_auc: float = math.nan
    auc_noise: float = math.nan
    #: Savage's score of the rarer side's rows: minus the log of the share of rows that the model
    #: finds less likely to be on that side. Its mean is 1 at random, and the worst rows weigh most.
    depth: float = math.nan
    depth_variance: float = math.nan
    n_rarer: float = math.nan


@dataclass(frozen=True)
class Outcomes:
    #: Of the labelled rows, in the order of `SUMS`.
    sums: HostArray = field(default_factory=lambda: np.zeros(len(SUMS), dtype=object))
    #: For a classifier: rising numbers that tell a class, a bin and whether the row is of that
    #: class, above the count of each.
    cells: HostArray = field(default_factory=lambda: np.zeros((2, 0), dtype=np.int64))
    disorder: Disorder = field(default_factory=Disorder)

    @classmethod
    @np.errstate(over="ignore", divide="ignore")
    def of(cls, predictions: HostArray, labels: HostArray, classes: bool) -> "Outcomes":
        """Rows whose label is NaN are left out."""
        width = 1 if classes else predictions.shape[1]
        if labels.shape[1] != width:
            raise InputError(f"each row needs {counted(width, 'label')}, but has {labels.shape[1]}")
        known = ~np.isnan(labels).any(axis=1)
        predictions, labels, cells = predictions[known], labels[known], cls().cells
        if classes:
            is_own = labels == (np.arange(predictions.shape[1]) if predictions.shape[1] > 1 else 1)
            chances = predictions.clip(0, 1)
            odds = (np.log(chances) - np.log1p(-chances)).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
            bins = np.rint((odds + MAX_LOG_ODDS) * BINS_PER_UNIT).astype(np.int64)
            keys = (np.arange(odds.shape[1]) * N_BINS + bins) * 2 + is_own
            cells = np.array(np.unique(keys, return_counts=True))
            losses = np.logaddexp(0, np.where(is_own, -odds, odds))
            loss = losses[is_own] if odds.shape[1] > 1 else losses[:, 0]
            error = (chances - is_own)[np.arange(len(labels)), chances.argmax(axis=1)]
        else:
            loss, error = (
                ((predictions - labels) ** 2).mean(axis=1),
                (predictions - labels).mean(axis=1),
            )
        label, first_error = labels[:, 0], predictions[:, 0] - labels[:, 0]
        terms = [term**power for term in (loss, error, label, first_error) for power in (1, 2)]
        return cls(
            exact_sums(np.array([np.ones(len(label)), *terms, label * first_error]).T), cells
        )

    def __add__(self, other: "Outcomes") -> "Outcomes":
        return Outcomes.pooled([self, other])

    @classmethod
    def pooled(cls, parts: "list[Outcomes]") -> "Outcomes":
        if len(parts) == 1:
            return parts[0]
        keys, counts = np.hstack([part.cells for part in (cls(), *parts)])
        distinct, which = np.unique(keys, return_inverse=True)
        cells = np.array([distinct, np.bincount(which, counts).astype(np.int64)])
        return cls(sum((part.sums for part in parts), cls().sums), cells)

    @property
    def n_rows(self) -> int:
        return int(self.sums[0])

    @property
    def class_shares(self) -> HostArray:
        keys, counts = self.cells
        shares = np.bincount(keys // (2 * N_BINS), counts * (keys % 2)) / self.n_rows
        return shares if len(shares) > 1 else np.append(1 - shares, shares)

    def mean(self, of: str) -> float:
        return float(self.sums[SUMS.index(of)] / self.sums[0])

    def deviation(self, of: str) -> float:
        return math.sqrt(max(self.mean(f"{of} squared") - self.mean(of) * self.mean(of), 0))

    @property
    def correlation(self) -> float:
        """Of the first output with its label; NaN if either varies too little to tell."""
        labels, errors = (self.deviation(of) ** 2 for of in ("label", "first error"))
        both = self.mean("product") - self.mean("label") * self.mean("first error")
        predictions = labels + errors + 2 * both
        if not min(labels, predictions) > 2**-20 * self.mean("label squared"):
            return math.nan
        return (labels + both) / math.sqrt(labels * predictions)

    @cached_property
    def ranking(self) -> Ranking:
        found = []
        cuts = np.flatnonzero(np.diff(self.cells[0] // (2 * N_BINS))) + 1
        for keys, counts in np.split(self.cells, cuts, axis=1):
            bins, which = np.unique(keys // 2 % N_BINS, return_inverse=True)
            rows, own = np.bincount(which, counts), np.bincount(which, counts * (keys % 2))
            if pairs := own.sum() * (rows - own).sum():
                claimed = rows / (1 + np.exp(MAX_LOG_ODDS - bins / BINS_PER_UNIT))
                noise = math.sqrt((rows.sum() + 1) / (12 * pairs))  # Mann and Whitney's
                aucs = _auc(own, rows - own), _auc(claimed, rows - claimed)
                found.append(Ranking(*aucs, noise, *_depth(own, rows)))
        return Ranking(*np.mean(found or [Ranking()], axis=0).tolist())

    @property
    def metrics(self) -> dict[str, float]:
        if not self.n_rows:
            return {}
        loss, error = self.mean("loss"), self.mean("error")
        if self.cells.size:
            return {"auc": self.ranking.auc, "log_loss": loss, "calibration": error}
        return {"rmse": math.sqrt(loss), "bias": error}


def _auc(positive: HostArray, negative: HostArray) -> float:
    below = np.cumsum(negative) - negative / 2
    return float(positive @ below / (positive.sum() * negative.sum()))


def _depth(own: HostArray, rows: HostArray) -> tuple[float, float, float]:
    if 2 * own.sum() > rows.sum():
        own, rows = (rows - own)[::-1], rows[::-1]
    return *savage_score(own, rows), float(own.sum())


def coded_labels(forest: Forest, y: Any, place: str) -> HostArray:
    """A matrix of numbers, with NaN for no label. A class is its place among the model's."""
    outputs, classes = forest.outputs, is_classifier(forest)
    if not classes and (
        outputs.unknown_objective
        or outputs.classes
        or outputs.link in ("argmax", "step", "negated_exp")
    ):
        raise InputError("labels need a model that gives the probabilities or values of one target")
    cells = np.asarray(arrays.to_host(y) if arrays.on_device(y) else y)
    if cells.ndim not in (1, 2):
        raise InputError(f"{place} must hold a label for each row, or name the column that does")
    is_numeric = cells.dtype.kind in "biuf"
    if is_numeric and not classes:
        numbers = cells.astype(np.float64)
    else:
        names = outputs.classes or range(max(forest.n_outputs, 2))
        codes = {_spelling(name): code for code, name in enumerate(names)}
        distinct, which = np.unique(cells if is_numeric else cells.astype(str), return_inverse=True)
        found = [_spelling(cell) for cell in distinct.tolist()]
        for cell, label in zip(distinct.tolist(), found, strict=True):
            if label not in codes and label is not None and (classes or isinstance(label, str)):
                wanted = (
                    f"classes are {listed(list(map(str, names)))}"
                    if classes
                    else "labels are numbers"
                )
                raise InputError(f"{place} holds {cell!r:.60}, but the model's {wanted}")
        numbers = np.array([codes.get(label) if classes else label for label in found], np.float64)[
            which
        ]
    if np.isinf(numbers).any():
        raise InputError(f"{place} holds an infinite label")
    return numbers.reshape(len(cells), cells.shape[1] if cells.ndim == 2 else 1)


def _spelling(label: object) -> float | str | None:
    """The same for a label however a file writes it, and None for none."""
    text = str(label).strip()
    if text in MISSING or text.lower() in ("", "nan", "none", "<na>"):
        return None
    with suppress(ValueError):
        return float({"true": "1", "false": "0"}.get(text.lower(), text))
    return text.casefold()
