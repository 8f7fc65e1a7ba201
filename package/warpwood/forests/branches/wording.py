"""Figures as the report and the command line both write them."""

import math


def percent(share: float) -> str:
    """Never rounded to none or all, which here mean a dead branch or full coverage."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def p_value(p: float) -> str:
    return "<1e-99" if p < 1e-99 else f"{p:.2g}"


def whole_percent(share: float) -> str:
    """As `percent`, with a decimal only near the ends."""
    return percent(share) if 0 < min(share, 1 - share) < 0.0095 else f"{abs(share):.0%}"


def brief(value: float) -> str:
    """Four digits, but never rounded before the decimal point, which would blur dates and ids."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"


def output_name(n_outputs: int, output: int) -> str:
    return f" of output {output}" if n_outputs > 1 else ""


def aligned(value: float, largest: float, sign: str = "") -> str:
    """With the decimals that give `largest` three digits, so that figures line up beside it."""
    if not 1e-6 < abs(largest) < 1e15:
        return f"{value + 0.0:{sign}.3g}"
    return f"{value:{sign}z,.{max(2 - math.floor(math.log10(abs(largest))), 0)}f}"


def signed(value: float, largest: float) -> str:
    return aligned(value, largest, "+")
