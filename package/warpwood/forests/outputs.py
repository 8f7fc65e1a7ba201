"""How sums of leaf values become margins and predictions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array
from warpwood.errors import InputError
from warpwood.forests.nodes import owned
from warpwood.support.wording import quoted

MAX_OUTPUTS = 1_000_000
#: Followed by the library's own name for it, this is the link of an objective not known here.
UNKNOWN_LINK = "unknown: "
#: What XGBoost adds to each gap between expectiles.
LEAST_GAP = 1e-6


def _sigmoid(xp: Any, margins: Array) -> Array:
    return 1.0 / (1.0 + xp.exp(-margins))


def _softmax(xp: Any, margins: Array) -> Array:
    weights = xp.exp(margins - margins.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def _softplus(xp: Any, margins: Array) -> Array:
    return xp.maximum(margins, 0) + xp.log1p(xp.exp(-xp.abs(margins)))


def _rising(xp: Any, margins: Array) -> Array:
    """The first margin is a value, and each of the others stands for the gap to the next."""
    gaps = _softplus(xp, margins[:, 1:]) + LEAST_GAP
    return xp.cumsum(xp.concatenate([margins[:, :1], gaps], axis=1), axis=1)


_LINKS: dict[str, Callable[[Any, Array], Array]] = {
    "identity": lambda xp, m: m,
    "sigmoid": _sigmoid,
    "two_classes": lambda xp, m: xp.stack([_sigmoid(xp, -m), _sigmoid(xp, m)], axis=-1),
    "softmax": _softmax,
    "argmax": lambda xp, m: m.argmax(axis=-1).astype(np.float64),
    "step": lambda xp, m: (m > 0).astype(np.float64),
    "exp": lambda xp, m: xp.exp(m),
    "softplus": _softplus,
    "signed_square": lambda xp, m: m * xp.abs(m),
    "negated_exp": lambda xp, m: -xp.exp(m),
    "sorted": lambda xp, m: xp.sort(m, axis=-1),
    "rising": _rising,
}
_ACROSS_OUTPUTS = ("softmax", "argmax", "sorted", "rising")


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """margins = base + sums / divisor, and predictions = link(link_scale * margins)."""

    #: One per output.
    base: tuple[float, ...] = (0.0,)
    #: One per output, or one for all: the number of trees where a forest averages them.
    divisor: tuple[float, ...] = (1.0,)
    link: str = "identity"
    link_scale: float = 1.0
    #: Above 1, the outputs are this many targets of equally many classes each.
    n_targets: int = 1

    def __post_init__(self) -> None:
        for name in ("base", "divisor"):
            values = owned(getattr(self, name), name, np.float64)
            object.__setattr__(self, name, tuple(values.tolist()))
        scalars.integer(len(self), "the number of outputs", low=1, high=MAX_OUTPUTS)
        if len(self.divisor) not in (1, len(self)) or not all(d > 0 for d in self.divisor):
            raise InputError("divisor must hold one positive number, or one for each output")
        if any(map(math.isnan, self.base)):
            raise InputError("the base margin is NaN")
        if not isinstance(self.link, str) or (
            self.link not in _LINKS and self.unknown_objective is None
        ):
            raise InputError(f"link must be one of {', '.join(_LINKS)}, not {self.link!r}")
        object.__setattr__(self, "link_scale", scalars.real(self.link_scale, "link_scale"))
        object.__setattr__(self, "n_targets", scalars.integer(self.n_targets, "n_targets", low=1))
        if len(self) % self.n_targets:
            raise InputError(f"{len(self)} outputs cannot be shared by {self.n_targets} targets")
        if self.link in _ACROSS_OUTPUTS and len(self) == self.n_targets:
            raise InputError(f"{self.link} needs two classes or more, but the model has one")

    def __len__(self) -> int:
        return len(self.base)

    @property
    def unknown_objective(self) -> str | None:
        """The library's name for the link, if it is not one of ours."""
        return self.link.removeprefix(UNKNOWN_LINK) if self.link.startswith(UNKNOWN_LINK) else None

    @cached_property
    def _base_row(self) -> Array:
        return np.array([self.base])

    @cached_property
    def _row_shape(self) -> tuple[int, ...]:
        return tuple(size for size in (self.n_targets, len(self) // self.n_targets) if size > 1)

    # A `Predictor` calls this for single rows, where each microsecond shows.
    @np.errstate(over="ignore", invalid="ignore")
    def finish(self, sums: Array, *, raw: bool) -> Array:
        """Margins if `raw`, else predictions, from float64 (n_rows, n_outputs) sums of leaves.

        Takes NumPy or CuPy, and any batch of rows. One output gives shape (n_rows,).
        """
        xp = arrays.namespace(sums)
        margins = sums if self.divisor == (1.0,) else sums / xp.asarray(np.array(self.divisor))
        margins = (margins + xp.asarray(self._base_row)).reshape((len(sums), *self._row_shape))
        return margins if raw else self._linked(xp, margins)

    @np.errstate(over="ignore", invalid="ignore")
    def predictions(self, margins: Array) -> Array:
        return self._linked(arrays.namespace(margins), margins)

    def _linked(self, xp: Any, margins: Array) -> Array:
        if self.link not in _LINKS:
            raise InputError(
                f"warpwood does not know how {quoted(str(self.unknown_objective))} turns "
                "the model's raw output into predictions. Pass raw=True, or upgrade warpwood"
            )
        scaled = margins if self.link_scale == 1 else margins * self.link_scale
        return _LINKS[self.link](xp, scaled)
