"""A shift as the report and the command line both tell it."""

from typing import NamedTuple

import numpy as np

from warpwood.forests.branches.wording import aligned, output_name, signed
from warpwood.forests.drift.shift import Shift
from warpwood.forests.forest import Forest

# The links whose value a reader knows better than the raw prediction, and what to call it.
_SCORES = {
    **dict.fromkeys(("sigmoid", "two_classes", "softmax"), "a probability"),
    **dict.fromkeys(("exp", "softplus", "signed_square"), "a prediction"),
}


class ShiftSummary(NamedTuple):
    #: The output that moved most, which the rest is about.
    output: int
    sentence: str
    #: Names and their parts, the largest in size first.
    parts: list[tuple[str, float]]


def summarise(forest: Forest, shift: Shift) -> ShiftSummary:
    output = int(np.abs(shift.total).argmax())
    total, now, before = (
        np.ravel(raw)[output] for raw in (shift.total, shift.mean, shift.reference_mean)
    )
    size = max(abs(total), abs(now) / 100)  # enough decimals to show the move, and no dust
    sentence = (
        f"The mean raw prediction{output_name(forest.n_outputs, output)} moved by "
        f"{signed(total, size)}, from {aligned(before, size)} to {aligned(now, size)}."
    )
    if score := _SCORES.get(forest.outputs.link):
        scores = forest.outputs.predictions(np.array([shift.reference_mean, shift.mean]))
        # Of a link that makes two classes from one output, the second is the one of interest.
        before, now = scores.reshape(2, -1)[:, output if forest.n_outputs > 1 else -1]
        sentence += (
            f" As {score}, that is from {aligned(before, before)} to {aligned(now, before)}."
        )
    parts = [(name, float(np.ravel(part)[output])) for name, part in shift.by_feature.items()]
    return ShiftSummary(output, sentence, sorted(parts, key=lambda part: -abs(part[1])))
