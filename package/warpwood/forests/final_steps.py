"""What a wrapper does to its model's answers: calibrate them, or undo a transform of the target."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from warpwood import scalars
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError

_LEAST_PROBABILITY = 1e-12  # what scikit-learn adds before it takes a logarithm


def sigmoid(xp: Any, margins: Array) -> Array:
    return 1.0 / (1.0 + xp.exp(-margins))


def softmax(xp: Any, margins: Array) -> Array:
    weights = xp.exp(margins - margins.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """One fitted member of a `CalibratedClassifierCV`. It gives (n_rows, n_classes)."""

    #: "sigmoid", "isotonic" or "temperature".
    method: str
    #: The model's "margins", its "probabilities", or the "logits" of those.
    reads: str
    #: The model's library rounds its answers to float32.
    float32: bool
    n_classes: int
    #: One for each class, or one in all for two classes or a temperature: an isotonic curve's
    #: x and y, a sigmoid's (a,) and (b,), or (1 / temperature,) and (0,).
    curves: tuple[tuple[tuple[float, ...], ...], ...]

    def __post_init__(self) -> None:
        curves = tuple(tuple(tuple(map(float, axis)) for axis in curve) for curve in self.curves)
        object.__setattr__(self, "curves", curves)
        n_classes = scalars.integer(self.n_classes, "the number of classes", low=2)
        if not (
            self.method in ("sigmoid", "isotonic", "temperature")
            and self.reads in ("margins", "probabilities", "logits")
            and len(curves) == (1 if n_classes == 2 or self.method == "temperature" else n_classes)
            and all(len(x) == len(y) > 0 for x, y in curves)
        ):
            raise InputError(
                f"a calibration by {self.method!r:.40} with {len(curves)} curves for {n_classes} "
                "classes is not supported. Each member must have been trained on every class"
            )

    @cached_property
    def _arrays(self) -> list[HostArray]:
        return list(map(np.array, self.curves))

    def __call__(self, answers: HostArray) -> Array:
        scores = answers[:, None] if answers.ndim == 1 else answers
        scores = scores[:, -1:] if self.n_classes == 2 else scores
        if self.float32:
            scores = scores.astype(np.float32).astype(np.float64)
        if self.reads == "logits":
            least = float(np.finfo(np.float32 if self.float32 else np.float64).eps)
            scores = np.clip(scores, least, 1 - least)
        if self.method == "temperature":
            return softmax(np, self.curves[0][0][0] * self._class_logits(scores))
        if self.reads == "logits":
            scores = np.log(scores / (1 - scores))
        each = [self._along(scores[:, i], curve) for i, curve in enumerate(self._arrays)]
        if self.n_classes == 2:
            return np.stack([1 - each[0], each[0]], axis=1)
        shares = np.stack(each, axis=1)
        total = shares.sum(axis=1, keepdims=True)
        return np.where(total == 0, 1 / self.n_classes, shares / total)

    def _class_logits(self, scores: HostArray) -> Array:
        if self.n_classes == 2:
            scores = np.concatenate([-scores if self.reads == "margins" else 1 - scores, scores], 1)
        if self.reads == "margins":
            return scores
        return np.log(scores if self.reads == "logits" else scores + _LEAST_PROBABILITY)

    def _along(self, scores: HostArray, curve: HostArray) -> Array:
        if self.method == "isotonic":
            return np.interp(scores, curve[0], curve[1])
        return sigmoid(np, -(float(curve[0, 0]) * scores + float(curve[1, 0])))


@dataclass(frozen=True)
class InverseTransform:
    """The way back from the scale on which a `TransformedTargetRegressor` trained its model."""

    #: Fitted, or None in a forest read back from saved counts.
    transformer: Any = None
    #: The target was a vector, and not a table of one column.
    flat: bool = True

    def __call__(self, answers: HostArray) -> HostArray:
        if self.transformer is None:
            raise InputError(
                "this forest came from a TransformedTargetRegressor, whose transform is not saved "
                "with its counts; pass the model itself to load_forest"
            )
        table = np.array(answers[:, None] if answers.ndim == 1 else answers)
        if len(table):
            table = np.asarray(self.transformer.inverse_transform(table), dtype=np.float64)
        return table[:, 0] if self.flat else table
