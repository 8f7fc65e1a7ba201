"""One self-contained HTML page about a set of counts.

The tables are written here. The trees travel as JSON, and `report.js` draws one at a time.
"""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import NamedTuple

import numpy as np

import warpwood
from warpwood.arrays import HostArray
from warpwood.forests.branches.routes import Coverage, HotPath, hot_paths
from warpwood.forests.drift.comparison import Drift, leading_splits, significant_effects
from warpwood.forests.drift.summary import summarise
from warpwood.forests.drift.unseen import UnseenCategories
from warpwood.forests.forest import Forest
from warpwood.forests.report import sections
from warpwood.forests.report.predictions import predictions
from warpwood.forests.report.trees import encode_trees
from warpwood.io.files import PathLike, write_whole
from warpwood.support.wording import counted

MAX_BYTES = 4_500_000
LISTED = 20
#: With less than this share of the reference's rows, coverage says little but how few they are.
SMALL_SAMPLE = 0.1


class Heading(NamedTuple):
    """What a page says above the trees, as HTML."""

    title: str
    subtitle: str
    sections: str


def heading_of_counts(
    forest: Forest,
    coverage: Coverage,
    n_rows: int,
    reference_rows: int,
    unseen: Sequence[UnseenCategories],
    drift: Drift | None,
) -> Heading:
    rows, cards, features, moved = counted(n_rows, "row"), sections.unseen_cards(unseen), "", ""
    if drift is not None:
        rows += f" against {counted(reference_rows, 'reference row')}"
        cards, features = sections.drift_card(drift) + cards, sections.features(drift)
        moved = predictions(summarise(forest, drift.shift))
    if SMALL_SAMPLE * reference_rows <= n_rows:
        cards += sections.coverage_cards(coverage)
    overview = f'<div class="overview"><div class="cards">{cards}</div>{features}</div>'
    return Heading("Branch traffic", f"{rows} · {sections.model(forest)}", overview + moved)


def write_report(
    path: PathLike,
    heading: Heading,
    forest: Forest,
    visits: HostArray,
    coverage: Coverage,
    before: HostArray | None,
    drift: Drift | None,
) -> None:
    by_rule: dict[str, HotPath] = {}
    for leaf in hot_paths(forest, visits, 5 * LISTED):
        by_rule.setdefault(leaf.rule, leaf)  # boosted trees repeat each other
    hot = list(by_rule.values())[:LISTED]
    dead, impossible = (coverage.branches(possible)[:LISTED] for possible in (True, False))
    moved = [] if drift is None else leading_splits(drift)[:LISTED]

    script = _asset("report.js")
    parts = {
        "version": warpwood.__version__,
        "style": _asset("report.css"),
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **heading._asdict(),
        "moved": sections.moved_splits(moved),
        "hot": sections.hot_paths(forest, hot, before),
        "dead": sections.dead_paths(forest, coverage, [*dead, *impossible], before),
    }
    page = Template(_asset("page.html"))
    linked = [sections.place(forest, route) for route in (*moved, *hot, *dead, *impossible)]
    effects = np.zeros(forest.n_nodes) if drift is None else significant_effects(drift)
    room = MAX_BYTES - len(page.substitute(parts, trees="").encode())
    trees = encode_trees(forest, visits, before, effects, linked, room)
    with write_whole(path) as file:
        file.write(page.substitute(parts, trees=trees).encode())


def _asset(name: str) -> str:
    return (
        files(__name__)
        .joinpath(name if name == "page.html" else f"templates/{name}")
        .read_text(encoding="utf-8")
    )
