"""How sums of leaf values become margins and predictions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array
from warpwood.errors import InputError
from warpwood.forests.nodes import owned

MAX_OUTPUTS = 1_000_000


def _sigmoid(xp: Any, margins: Array) -> Array:
    return 1 / (1 + xp.exp(-margins))


def _softmax(xp: Any, margins: Array) -> Array:
    weights = xp.exp(margins - margins.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


_LINKS: dict[str, Callable[[Any, Array], Array]] = {
    "identity": lambda xp, m: m,
    "sigmoid": _sigmoid,
    "two_classes": lambda xp, m: xp.stack([_sigmoid(xp, -m), _sigmoid(xp, m)], axis=-1),
    "softmax": _softmax,
    "argmax": lambda xp, m: m.argmax(axis=-1).astype(np.float64),
    "step": lambda xp, m: (m > 0).astype(np.float64),
    "exp": lambda xp, m: xp.exp(m),
    "softplus": lambda xp, m: xp.maximum(m, 0) + xp.log1p(xp.exp(-xp.abs(m))),
    "signed_square": lambda xp, m: m * xp.abs(m),
    "negated_exp": lambda xp, m: -xp.exp(m),
}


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
        if not isinstance(self.link, str) or self.link not in _LINKS:
            raise InputError(f"link must be one of {', '.join(_LINKS)}, not {self.link!r}")
        object.__setattr__(self, "link_scale", scalars.real(self.link_scale, "link_scale"))
        object.__setattr__(self, "n_targets", scalars.integer(self.n_targets, "n_targets", low=1))
        if len(self) % self.n_targets:
            raise InputError(f"{len(self)} outputs cannot be shared by {self.n_targets} targets")
        if self.link in ("softmax", "argmax") and len(self) == self.n_targets:
            raise InputError(f"{self.link} needs two classes or more, but the model has one")

    def __len__(self) -> int:
        return len(self.base)

    def finish(self, sums: Array, *, raw: bool) -> Array:
        """Margins if `raw`, else predictions, from float64 (n_rows, n_outputs) sums of leaves.

        Takes NumPy or CuPy, and any batch of rows. One output gives shape (n_rows,).
        """
        xp = arrays.namespace(sums)
        with np.errstate(over="ignore", invalid="ignore"):
            margins = sums if self.divisor == (1.0,) else sums / xp.asarray(np.array(self.divisor))
            margins = margins + xp.asarray(np.array(self.base))
            axes = (self.n_targets, len(self) // self.n_targets)
            margins = margins.reshape(len(sums), *(size for size in axes if size > 1))
            if raw:
                return margins
            scaled = margins if self.link_scale == 1 else margins * self.link_scale
            return _LINKS[self.link](xp, scaled)
