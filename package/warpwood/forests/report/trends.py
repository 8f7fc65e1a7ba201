"""Where the marks of a line through periods go. `templates/charts.html` draws them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from warpwood.arrays import HostArray


class Dot(NamedTuple):
    x: float
    y: float
    look: str
    title: str


class Trend:
    WIDTH, HEIGHT = 560, 170
    LEFT, RIGHT, TOP, BOTTOM = 62, 548, 10, 146  # which leave room for the labels

    def __init__(
        self,
        title: str,
        periods: Sequence[str],
        values: HostArray,
        alarmed: Sequence[bool],
        show: Callable[[float], str],
        band: Sequence[HostArray] = (),
    ) -> None:
        """`band` may have a lower and an upper line. Periods without a value are skipped."""
        self.title, self.periods, known = title, periods, np.flatnonzero(np.isfinite(values))
        extent = np.concatenate([line[known] for line in (values, *band)])
        low, high = (extent.min(), extent.max()) if len(known) else (0, 0)
        x = np.linspace(self.RIGHT, self.LEFT, len(values))[::-1].round(1)

        def y(value: float) -> float:
            below_top = (self.BOTTOM - self.TOP) * (high - value) / (high - low or 1)
            return round(self.TOP + below_top, 1)

        self.grid = [(y(level), show(level)) for level in np.unique([low, (low + high) / 2, high])]
        edges = zip(band, (known, known[::-1]), strict=False)
        self.band = " ".join(f"{x[i]},{y(line[i])}" for line, order in edges for i in order)
        self.dots = []
        for i in known.tolist():
            look = "alarmed" if alarmed[i] else "last" if i == len(values) - 1 else "quiet"
            self.dots.append(Dot(x[i], y(values[i]), look, f"{periods[i]}: {show(values[i])}"))
