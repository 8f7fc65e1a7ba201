"""The report's tables, as HTML."""

from collections.abc import Sequence

from warpwood.arrays import HostArray
from warpwood.forests.branches.routes import Coverage, HotPath, Route, UnvisitedBranch
from warpwood.forests.branches.wording import p_value, percent
from warpwood.forests.drift.comparison import Drift
from warpwood.forests.drift.entries import NOTABLE_EFFECT, SplitDrift
from warpwood.forests.drift.unseen import UnseenCategories
from warpwood.forests.forest import Forest
from warpwood.forests.report.markup import bar, card, section, text
from warpwood.support.wording import counted, listed

MAX_CONDITIONS = 12
MAX_FEATURES = 100
MAX_UNSEEN_CARDS = 5

_MISSING = " or missing"


def place(forest: Forest, route: Route) -> int:
    """Where a route ends in any per-node array."""
    return int(forest.tree_offsets[route.tree]) + route.node


def model(forest: Forest) -> str:
    trees = f"{counted(forest.n_trees, 'tree')} from {text(forest.library)}"
    return f"{trees} · {counted(forest.n_features, 'feature')}"


def coverage_cards(coverage: Coverage) -> str:
    visited = coverage.leaves_visited / coverage.n_leaves
    of_leaves = f"{coverage.leaves_visited:,} of {coverage.n_leaves:,} leaves"
    return card("Leaf coverage", percent(visited), f"{of_leaves} visited {bar(visited)}") + card(
        "Branches never taken",
        f"{coverage.n_unvisited:,}",
        f"{coverage.n_impossible:,} of them impossible for any row",
    )


def drift_card(drift: Drift) -> str:
    """Nothing, rather than a green light, if the only trouble is unseen categories."""
    if drifted := [entry for entry in drift.features if entry.verdict == "drifted"]:
        note = f"effect {drifted[0].effect:.3f} · {len(drifted):,} of "
        note += f"{counted(len(drift.features), 'feature')} drifted"
        return card("Largest drift", text(drifted[0].name), note, "alarm")
    if any(entry.notable for entry in drift.unseen):
        return ""
    return card("Drift", "None found", f"no significant effect above {NOTABLE_EFFECT}", "calm")


def unseen_cards(unseen: Sequence[UnseenCategories]) -> str:
    return "".join(
        card(
            "Unseen categories",
            text(entry.name),
            text(f"{percent(entry.share)} of rows, such as {listed(entry.examples)}"),
            "alarm" if entry.notable else "",
        )
        for entry in sorted(unseen, key=lambda entry: not entry.notable)[:MAX_UNSEEN_CARDS]
    )


def features(drift: Drift) -> str:
    shown = drift.features[:MAX_FEATURES]
    scale = max([4 * NOTABLE_EFFECT, *(entry.effect for entry in shown)])
    rows = [
        [
            f"<b>{text(entry.name)}</b>",
            f'<span class="tag {entry.verdict}">{entry.verdict}</span>',
            bar(entry.effect / scale, entry.verdict),
            f"{entry.effect:.3f}",
            p_value(entry.p_value),
            f"{entry.n_splits:,}",
        ]
        for entry in shown
    ]
    about = (
        "Effect is how far a feature moved, from 0 to 1; the p-value is whether chance could "
        "explain it. A <i>downstream</i> feature seems to move only because one above it did."
    )
    headers = ["Feature", "", "~", "#Effect", "#p-value", "#Splits"]
    return section("features", "Feature drift", about, headers, rows, len(drift.features))


def moved_splits(splits: Sequence[SplitDrift]) -> str:
    rows = [
        [
            _link(split),
            _rule([split.condition]),
            _rule(split.conditions),
            percent(split.reference_share),
            percent(split.share),
            f"{split.effect:.3f}",
            p_value(split.p_value),
        ]
        for split in splits
    ]
    about = "One for each feature: of the rows that reach it, the share that meets its condition."
    headers = [
        "Split",
        "Condition",
        "~Among rows with",
        "#Reference",
        "#Current",
        "#Effect",
        "#p-value",
    ]
    return section("moved", "Splits that moved most", about, headers, rows) if rows else ""


def hot_paths(forest: Forest, paths: Sequence[HotPath], reference: HostArray | None) -> str:
    headers = ["Leaf", "~Rule", "#Rows", "#Share"]
    rows = [[_link(p), _rule(p.conditions), f"{p.rows:,}", percent(p.share)] for p in paths]
    if reference is not None:
        headers.append("#Reference")
        for row, path in zip(rows, paths, strict=True):
            row.append(percent(reference[place(forest, path)] / reference[0]))
    return section("hot", "Hot paths", "The leaves in which the most rows end.", headers, rows)


def dead_paths(
    forest: Forest,
    coverage: Coverage,
    branches: Sequence[UnvisitedBranch],
    reference: HostArray | None,
) -> str:
    headers = ["Branch", "~Rule", "", "#Passed by", "#Leaves"]
    rows = [
        [
            _link(branch),
            _rule(branch.conditions),
            "" if branch.possible else '<span class="tag impossible">impossible</span>',
            f"{branch.parent_rows:,}",
            f"{branch.n_leaves:,}",
        ]
        for branch in branches
    ]
    if reference is not None:
        headers.append("#Reference rows")
        for row, branch in zip(rows, branches, strict=True):
            row.append(f"{reference[place(forest, branch)]:,}")
    about = (
        "The topmost branches that no row took, by the rows that passed them by. "
        "An <i>impossible</i> one has a rule that contradicts itself. "
        "The fewer the rows, the more branches they miss by chance."
    )
    return section("dead", "Dead paths", about, headers, rows, coverage.n_unvisited)


def _link(route: Route) -> str:
    return f'<a href="#tree-{route.tree}-{route.node}">tree {route.tree}, node {route.node}</a>'


def _rule(conditions: Sequence[str]) -> str:
    chips = [
        f"<code>{text(condition.removesuffix(_MISSING))}"
        f"{f'<i>{_MISSING}</i>' if condition.endswith(_MISSING) else ''}</code>"
        for condition in conditions[:MAX_CONDITIONS]
    ]
    if len(conditions) > len(chips):
        chips.append(f"<i>and {len(conditions) - len(chips):,} more</i>")
    return " ".join(chips) or "<i>all rows</i>"
