"""One self-contained HTML page about a set of counts.

The tables are written here. The trees travel as JSON, and `report.js` draws one at a time.
"""

import base64
import hashlib
from importlib.resources import files
from string import Template
from typing import TYPE_CHECKING

import numpy as np

import warpwood
from warpwood.forests.counts.drift import significant_effects
from warpwood.forests.counts.report import sections
from warpwood.forests.counts.report.trees import encode_trees
from warpwood.io.files import PathLike, write_whole

if TYPE_CHECKING:
    from warpwood.forests.counts.result import BranchCounts

MAX_BYTES = 4_500_000
LISTED = 20


def write_report(path: PathLike, counts: "BranchCounts", reference: "BranchCounts | None") -> None:
    forest = counts.forest
    drift = None if reference is None else counts.compare(reference)
    before = None if reference is None else reference.visits
    hot = counts.hot_paths(LISTED)
    dead, impossible = (counts.unvisited(possible=kind)[:LISTED] for kind in (True, False))
    moved = [] if drift is None else [split for split in drift.splits[:LISTED] if split.significant]

    script = _asset("report.js")
    parts = {
        "version": warpwood.__version__,
        "style": _asset("report.css"),
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "subtitle": sections.subtitle(forest, counts.n_rows, before),
        "summary": sections.summary(counts.coverage, drift),
        "drift": "" if drift is None else sections.features(drift),
        "moved": sections.moved_splits(moved),
        "hot": sections.hot_paths(forest, hot, before),
        "dead": sections.dead_paths(forest, counts.coverage, [*dead, *impossible], before),
    }
    page = Template(_asset("page.html"))
    linked = [sections.place(forest, route) for route in (*moved, *hot, *dead, *impossible)]
    effects = np.zeros(forest.n_nodes) if drift is None else significant_effects(drift)
    room = MAX_BYTES - len(page.substitute(parts, trees="").encode())
    trees = encode_trees(forest, counts.visits, before, effects, linked, room)
    with write_whole(path) as file:
        file.write(page.substitute(parts, trees=trees).encode())


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
