"""How sums of leaf values become margins and predictions."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array
from warpwood.errors import InputError
from warpwood.forests.final_steps import Calibration, InverseTransform, sigmoid, softmax
from warpwood.forests.inputs import CategoryNames
from warpwood.forests.nodes import owned
from warpwood.support.wording import quoted

MAX_OUTPUTS = 1_000_000
#: Followed by the library's own name for it, this is the link of an objective not known here.
UNKNOWN_LINK = "unknown: "
#: What XGBoost adds to each gap between expectiles.
LEAST_GAP = 1e-6

_IN_FORMAT_1 = ("base", "divisor", "link", "link_scale", "n_targets")


def _softplus(xp: Any, margins: Array) -> Array:
    return xp.maximum(margins, 0) + xp.log1p(xp.exp(-xp.abs(margins)))


def _rising(xp: Any, margins: Array) -> Array:
    """The first margin is a value, and each of the others stands for the gap to the next."""
    gaps = _softplus(xp, margins[:, 1:]) + LEAST_GAP
    return xp.cumsum(xp.concatenate([margins[:, :1], gaps], axis=1), axis=1)


_LINKS: dict[str, Callable[[Any, Array], Array]] = {
    "identity": lambda xp, m: m,
    "sigmoid": sigmoid,
    "two_classes": lambda xp, m: xp.stack([sigmoid(xp, -m), sigmoid(xp, m)], axis=-1),
    "softmax": softmax,
    "argmax": lambda xp, m: m.argmax(axis=-1).astype(np.float64),
    "step": lambda xp, m: (m > 0).astype(np.float64),
    "exp": lambda xp, m: xp.exp(m),
    "expm1": lambda xp, m: xp.exp(m) - 1,
    "softplus": _softplus,
    "signed_square": lambda xp, m: m * xp.abs(m),
    "negated_exp": lambda xp, m: -xp.exp(m),
    "sorted": lambda xp, m: xp.sort(m, axis=-1),
    "rising": _rising,
    "mean_and_log_variance": lambda xp, m: m,
    "mean_and_variance": lambda xp, m: xp.stack([m[:, 0], xp.exp(2 * m[:, 1])], axis=1),
}
_ACROSS_OUTPUTS = ("softmax", "argmax", "sorted", "rising", "mean_and_variance")


class Member(NamedTuple):
    """One of the models, each with its own calibration, whose predictions a forest averages."""

    n_trees: int
    outputs: "Outputs"


@dataclass(frozen=True)
class MeanOfMembers:
    """The final step of a forest whose outputs are all its members' sums, side by side."""

    members: tuple[Member, ...]

    def __call__(self, sums: Array) -> Array:
        width = sums.shape[1] // len(self.members)
        each = (
            member.outputs.finish(sums[:, i * width : (i + 1) * width], raw=False)
            for i, member in enumerate(self.members)
        )
        return sum(each) / len(self.members)


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """margins = base + sums / divisor, and predictions = final_step(link(link_scale * margins))."""

    #: One per output.
    base: tuple[float, ...] = (0.0,)
    #: One per output, or one for all: the number of trees where a forest averages them.
    divisor: tuple[float, ...] = (1.0,)
    link: str = "identity"
    link_scale: float = 1.0
    #: Above 1, the outputs are this many targets of equally many classes each.
    n_targets: int = 1
    final_step: Calibration | InverseTransform | MeanOfMembers | None = None
    #: If there are any, the margins are the mean of theirs, and only they can give predictions.
    members: tuple[Member, ...] = ()
    #: A classifier's labels in the order of its probabilities, where the model says.
    classes: CategoryNames | None = None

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
        if any(len(member.outputs) != len(self) for member in self.members):
            raise InputError("each member must have as many outputs as the forest")
        if isinstance(step := self.final_step, Calibration) and step.n_classes != max(2, len(self)):
            raise InputError(
                f"{len(self)} outputs cannot be calibrated as {step.n_classes} classes"
            )

    def to_json(self) -> dict[str, Any]:
        """Entries beyond those of format 1 are there only where needed. `classes` is left out."""
        entries = {name: getattr(self, name) for name in _IN_FORMAT_1}
        if isinstance(self.final_step, Calibration):
            entries["calibration"] = asdict(self.final_step)
        elif self.final_step is not None:
            entries["transformed_target"] = True
        if self.members:
            entries["members"] = [(n_trees, own.to_json()) for n_trees, own in self.members]
        return entries

    @classmethod
    def from_json(cls, entries: Mapping[str, Any], classes: CategoryNames | None) -> "Outputs":
        step: Calibration | InverseTransform | None = None
        if "calibration" in entries:
            step = Calibration(**entries["calibration"])
        elif "transformed_target" in entries:
            step = InverseTransform()
        members = tuple(
            Member(scalars.integer(n_trees, "a member's trees", low=1), cls.from_json(own, classes))
            for n_trees, own in entries.get("members", ())
        )
        plain = {name: entries[name] for name in _IN_FORMAT_1}
        return cls(**plain, final_step=step, members=members, classes=classes)

    @property
    def gives_probabilities(self) -> bool:
        if self.final_step is not None:
            return not isinstance(self.final_step, InverseTransform)
        averages_classes = self.link == "identity" and len(self.classes or ()) == len(self) > 1
        return averages_classes or self.link in ("sigmoid", "two_classes", "softmax")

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
        if self.members:
            raise InputError(
                "this model calibrates each of its members apart, so its predictions do not follow "
                "from its raw output"
            )
        scaled = margins if self.link_scale == 1 else margins * self.link_scale
        linked = _LINKS[self.link](xp, scaled)
        if self.final_step is None:
            return linked
        return arrays.placed(self.final_step(arrays.to_host(linked)), device=xp is not np)
