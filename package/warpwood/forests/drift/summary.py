"""A shift as the report and the command line both tell it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from warpwood.forests.branches.wording import aligned, output_name, signed
from warpwood.forests.drift.comparison import Drift
from warpwood.forests.drift.shift import Shift
from warpwood.forests.forest import Forest


class Part(NamedTuple):
    name: str
    size: float
    #: What to say of the feature's own values.
    note: str


class ShiftSummary(NamedTuple):
    #: The output that moved most, which the rest is about.
    output: int
    sentence: str
    #: Those of the features that moved, and then the others, each with the largest first.
    parts: list[Part]


def summarise(forest: Forest, shift: Shift, steady: Mapping[str, str]) -> ShiftSummary:
    """`steady` has a note for each feature whose own values did not move.

    Such a feature may still have a large part: below a split on one that did move, other rows
    reach its splits.
    """
    moves = np.abs(np.ravel(shift.total))
    # Two classes' shares move alike, and probabilities are given of the second.
    are_alike = len(moves) == 2 and np.isclose(moves[0], moves[1], atol=0)
    output = 1 if are_alike else int(moves.argmax())
    total, now = np.ravel(shift.total)[output], np.ravel(shift.mean)[output]
    before = np.ravel(shift.reference_mean)[output]
    size = max(abs(total), abs(now) / 100)  # enough decimals to show the move, and no dust
    sentence = (
        f"The mean raw prediction{output_name(forest.n_outputs, output)} moved by "
        f"{signed(total, size)}, from {aligned(before, size)} to {aligned(now, size)}."
    )
    parts = [
        Part(name, float(np.ravel(part)[output]), steady.get(name, "moved"))
        for name, part in shift.by_feature.items()
    ]
    parts.sort(key=lambda part: (part.name in steady, -abs(part.size)))
    return ShiftSummary(output, sentence, parts)


def summarise_drift(forest: Forest, drift: Drift) -> ShiftSummary:
    notes = {"slight": "barely moved", "steady": "did not move", "downstream": "did not move"}
    steady = {each.name: notes[each.verdict] for each in drift.features if each.verdict in notes}
    return summarise(forest, drift.shift, steady)
