"""One self-contained HTML page about a set of counts.

The tables are in `templates/forest.html`. The trees travel as JSON, and `report.js` draws one at a
time.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.branches.routes import Coverage, HotPath, Route, hot_paths
from warpwood.forests.drift.comparison import Drift, leading_splits, significant_effects
from warpwood.forests.drift.entries import NOTABLE_EFFECT
from warpwood.forests.drift.summary import summarise_drift
from warpwood.forests.drift.unseen import UnseenCategories
from warpwood.forests.forest import Forest
from warpwood.forests.report.pages import render, write_page
from warpwood.forests.report.trees import encode_trees
from warpwood.io.files import PathLike

MAX_BYTES = 4_500_000
LISTED = 20
#: With less than this share of the reference's rows, coverage says little but how few they are.
SMALL_SAMPLE = 0.1


class Heading(NamedTuple):
    """What a page says above the trees: a template that extends `forest.html`, and its values."""

    template: str
    context: dict[str, object]


def heading_of_counts(
    forest: Forest,
    coverage: Coverage,
    n_rows: int,
    reference_rows: int,
    unseen: Sequence[UnseenCategories],
    drift: Drift | None,
) -> Heading:
    context = {
        "n_rows": n_rows,
        "reference_rows": reference_rows,
        "unseen": sorted(unseen, key=lambda entry: not entry.notable),
        "shows_coverage": SMALL_SAMPLE * reference_rows <= n_rows,
        "notable_effect": NOTABLE_EFFECT,
        "summary": drift and summarise_drift(forest, drift),
    }
    return Heading("counts.html", context)


def write_report(
    path: PathLike,
    heading: Heading,
    forest: Forest,
    visits: HostArray,
    coverage: Coverage,
    before: HostArray | None,
    drift: Drift | None,
) -> None:
    def place(route: Route) -> int:
        return int(forest.tree_offsets[route.tree]) + route.node

    by_rule: dict[str, HotPath] = {}
    for leaf in hot_paths(forest, visits, 5 * LISTED):
        by_rule.setdefault(leaf.rule, leaf)  # boosted trees repeat each other
    hot = list(by_rule.values())[:LISTED]
    dead = [branch for possible in (True, False) for branch in coverage.branches(possible)[:LISTED]]
    moved = [] if drift is None else list(leading_splits(drift)[:LISTED])
    page = partial(
        render,
        heading.template,
        script="report.js",
        forest=forest,
        coverage=coverage,
        drift=drift,
        moved=moved,
        hot=hot,
        dead=dead,
        before=before,
        place=place,
        **heading.context,
    )
    linked = [place(route) for route in (*moved, *hot, *dead)]
    effects = np.zeros(forest.n_nodes) if drift is None else significant_effects(drift)
    room = MAX_BYTES - len(page(trees="").encode())
    write_page(path, page(trees=encode_trees(forest, visits, before, effects, linked, room)))
