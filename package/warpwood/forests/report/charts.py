"""Small charts that need no script: lines in SVG, and bars in tables."""

from collections.abc import Callable, Sequence

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.branches.wording import signed, whole_percent
from warpwood.forests.report.markup import bar, text

WIDTH, HEIGHT = 560, 170
LEFT, RIGHT, TOP, BOTTOM = 58, 12, 10, 24  # room for the labels


def trend(
    periods: Sequence[str],
    values: HostArray,
    alarmed: Sequence[bool],
    show: Callable[[float], str],
    band: tuple[HostArray, HostArray] | None = None,
) -> str:
    """A line through the periods, with a dot on the last and on any that alarmed."""
    known = np.flatnonzero(np.isfinite(values))
    if not len(known):
        return ""
    extent = np.concatenate([line[known] for line in (values, *(band or ()))])
    low, high = extent.min(), extent.max()
    x = np.linspace(WIDTH - RIGHT, LEFT, len(values))[::-1]

    def y(value: HostArray) -> HostArray:
        return np.asarray(TOP + (HEIGHT - TOP - BOTTOM) * (high - value) / (high - low or 1))

    def points(line: HostArray, at: HostArray) -> str:
        return " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x[at], y(line[at]), strict=True))

    parts = []
    for level in np.unique([low, (low + high) / 2, high]):
        parts.append(f'<path class="grid" d="M{LEFT},{y(level):.1f}H{WIDTH - RIGHT}"></path>')
        parts.append(_label(LEFT - 6, float(y(level)) + 4, "end", show(level)))
    if band is not None:
        outline = f"{points(band[0], known)} {points(band[1], known[::-1])}"
        parts.append(f'<polygon class="band" points="{outline}"></polygon>')
    parts.append(f'<polyline points="{points(values, known)}"></polyline>')
    for i in known.tolist():
        is_last = i == len(values) - 1
        look = "alarmed" if alarmed[i] else "last" if is_last else "quiet"
        parts.append(
            f'<circle class="{look}" cx="{x[i]:.1f}" cy="{y(values[i]):.1f}" r="{3 + 2 * is_last}">'
            f"<title>{text(periods[i])}: {text(show(values[i]))}</title></circle>"
        )
    parts.append(_label(WIDTH - RIGHT, HEIGHT - 4, "end", periods[-1]))
    if len(periods) > 1:
        parts.append(_label(LEFT, HEIGHT - 4, "start", periods[0]))
    return f'<svg class="trend" role="img" viewBox="0 0 {WIDTH} {HEIGHT}">{"".join(parts)}</svg>'


def _label(x: float, y: float, anchor: str, words: str) -> str:
    return f'<text x="{x}" y="{y:.1f}" text-anchor="{anchor}">{text(words)}</text>'


def paired_bars(shares: Sequence[tuple[str, float, float]]) -> str:
    """For each label, the usual share of rows above the present one."""
    scale = max(max(usual, now) for _, usual, now in shares) or 1
    rows = "".join(
        f"<tr><td><b>{text(label)}</b></td>"
        f'<td class="wide">{bar(usual / scale, "usual")}{bar(now / scale)}</td>'
        f'<td class="number"><i>{text(whole_percent(usual))}</i></td>'
        f'<td class="number">{text(whole_percent(now))}</td></tr>'
        for label, usual, now in shares
    )
    head = '<th colspan="2">Share of rows</th><th class="number">Usual</th>'
    head += '<th class="number now">Now</th>'
    return f'<table class="paired"><tr>{head}</tr>{rows}</table>'


def signed_bars(parts: Sequence[tuple[str, float]]) -> str:
    """Bars to either side of a middle line."""
    largest = max((abs(part) for _, part in parts), default=0)
    rows = []
    for label, part in parts:
        width = 50 * part / (largest or 1)
        style = f"margin-left:{50 + min(width, 0):.1f}%;width:{abs(width):.1f}%"
        rows.append(
            f'<tr><td><b>{text(label)}</b></td><td class="wide">'
            f'<span class="bar signed"><span style="{style}"></span></span></td>'
            f'<td class="number">{signed(part, largest)}</td></tr>'
        )
    return f'<table class="paired">{"".join(rows)}</table>'
