"""One self-contained HTML page about a set of counts.

The tables are written here. The trees travel as JSON, and `report.js` draws one at a time.
"""

import base64
import hashlib
from importlib.resources import files
from string import Template

import numpy as np

import warpwood
from warpwood.arrays import HostArray
from warpwood.forests.branches.routes import Coverage, hot_paths
from warpwood.forests.drift.comparison import Drift, significant_effects
from warpwood.forests.forest import Forest
from warpwood.forests.report import sections
from warpwood.forests.report.trees import encode_trees
from warpwood.io.files import PathLike, write_whole

MAX_BYTES = 4_500_000
LISTED = 20


def write_report(
    path: PathLike,
    forest: Forest,
    visits: HostArray,
    coverage: Coverage,
    before: HostArray | None,
    drift: Drift | None,
) -> None:
    hot = hot_paths(forest, visits, LISTED)
    dead, impossible = (coverage.branches(possible)[:LISTED] for possible in (True, False))
    moved = [] if drift is None else [split for split in drift.splits[:LISTED] if split.significant]

    script = _asset("report.js")
    parts = {
        "version": warpwood.__version__,
        "style": _asset("report.css"),
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "subtitle": sections.subtitle(forest, int(visits[0]), before),
        "summary": sections.summary(coverage, drift),
        "drift": "" if drift is None else sections.features(drift),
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
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
