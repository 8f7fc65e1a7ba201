"""Figures as the report and the command line both write them."""


def percent(share: float) -> str:
    """Never rounded to none or all, which here mean a dead branch or full coverage."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def p_value(p: float) -> str:
    return "<1e-99" if p < 1e-99 else f"{p:.2g}"
