"""Per-row work of boosting, as ElementwiseKernels and the kernel of margins.cu."""

from warpwood.arrays import Array, HostArray
from warpwood.boosting.losses import MAX_MARGIN, SERIES, SQUARINGS
from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile, blocks_for

KERNELS = KernelFile("margins.cu")

BLOCK = 256

_squared_gradient = cuda.Elementwise(
    "squared_gradient", "float64 y, float64 margin", "float64 gradient", "gradient = margin - y"
)
# __dmul_rn is never fused with an addition, so this rounds as the CPU does.
_logistic_derivatives = cuda.Elementwise(
    "logistic_derivatives",
    "float64 y, float64 margin",
    "float64 gradient, float64 hessian",
    f"""
    const double series[] = {{{", ".join(map(repr, SERIES))}}};
    const double reduced = fmin(fabs(margin), {MAX_MARGIN}) / {2**SQUARINGS};
    double odds = 0;
    for (const double coefficient : series) odds = __dmul_rn(odds, reduced) + coefficient;
    for (int round = 0; round < {SQUARINGS}; ++round) odds = __dmul_rn(odds, odds);
    const double unlikely = 1 / (1 + odds);
    gradient = margin > 0 ? (1 - y) - unlikely : unlikely - y;
    hessian = unlikely * (1 - unlikely);
    """,
)
_DECREASE_ARGUMENTS = ("float64 y, float64 margin, float64 step", "float64 decrease")
_squared_decrease = cuda.Elementwise(
    "squared_decrease", *_DECREASE_ARGUMENTS, "decrease = step * (y - margin - step / 2)"
)
_logistic_decrease = cuda.Elementwise(
    "logistic_decrease",
    *_DECREASE_ARGUMENTS,
    """
    const double moved = margin + step;
    const double tails = log1p(exp(-fabs(margin))) - log1p(exp(-fabs(moved)));
    decrease = fmax(margin, 0.0) - fmax(moved, 0.0) + y * step + tails;
    """,
)


def derivatives(loss: str, y: Array, margins: Array) -> tuple[Array, Array | None]:
    if loss == "squared":
        return _squared_gradient(y, margins), None
    gradients, hessians = _logistic_derivatives(y, margins)
    return gradients, hessians


def loss_decrease(loss: str, y: Array, margins: Array, steps: Array) -> Array:
    return (_squared_decrease if loss == "squared" else _logistic_decrease)(y, margins, steps)


def add_to_margins(margins: Array, leaves: Array, values: HostArray) -> None:
    arguments = (margins, leaves, len(leaves), cuda.cupy().asarray(values))
    KERNELS.launch("add_to_margins", blocks_for(len(leaves), BLOCK), BLOCK, *arguments)
