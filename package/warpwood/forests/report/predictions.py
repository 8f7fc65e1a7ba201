"""The report's section on how far the predictions moved, and which features moved them."""

from warpwood.forests.drift.summary import ShiftSummary
from warpwood.forests.report import charts
from warpwood.forests.report.markup import with_code

FEATURES_SHOWN = 6


def predictions(summary: ShiftSummary, trend: str = "") -> str:
    """`trend` is a figure to put beside the features."""
    parts, rest = summary.parts[:FEATURES_SHOWN], summary.parts[FEATURES_SHOWN:]
    if rest:
        parts.append((f"{len(rest):,} more", sum(part for _, part in rest)))
    bars = f"<h3>Each feature's part in the move</h3>{charts.signed_bars(parts)}"
    return (
        '<section id="predictions"><h2>Predictions</h2>'
        f'<p class="lead">{with_code(summary.sentence)}</p>'
        f'<div class="halves"><figure>{bars}</figure>{trend}</div></section>'
    )
