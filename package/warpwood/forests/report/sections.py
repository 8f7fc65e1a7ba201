"""The report's tables, as HTML. Every text that comes from a model passes through `_text`."""

from collections.abc import Iterable, Sequence
from html import escape

from warpwood.arrays import HostArray
from warpwood.forests.branches.routes import Coverage, HotPath, Route, UnvisitedBranch
from warpwood.forests.branches.wording import p_value, percent
from warpwood.forests.drift.comparison import NOTABLE_EFFECT, Drift, SplitDrift
from warpwood.forests.forest import Forest
from warpwood.io.text import counted, printable

MAX_CHARACTERS = 160
MAX_CONDITIONS = 12
MAX_FEATURES = 100
ROWS_UNFOLDED = 6

_MISSING = " or missing"


def shortened(text: str) -> str:
    text = printable(text)
    return text if len(text) <= MAX_CHARACTERS else text[: MAX_CHARACTERS - 1] + "…"


def place(forest: Forest, route: Route) -> int:
    """Where a route ends in any per-node array."""
    return int(forest.tree_offsets[route.tree]) + route.node


def subtitle(forest: Forest, n_rows: int, reference: HostArray | None) -> str:
    against = "" if reference is None else f" against {counted(int(reference[0]), 'reference row')}"
    model = f"{counted(forest.n_trees, 'tree')} from {_text(forest.library)}"
    return f"{counted(n_rows, 'row')}{against} · {model} · {counted(forest.n_features, 'feature')}"


def summary(coverage: Coverage, drift: Drift | None) -> str:
    visited = coverage.leaves_visited / coverage.n_leaves
    of_leaves = f"{coverage.leaves_visited:,} of {coverage.n_leaves:,} leaves"
    cards = [
        _card("Leaf coverage", percent(visited), f"{of_leaves} visited {_bar(visited)}"),
        _card(
            "Branches never taken",
            f"{coverage.n_unvisited:,}",
            f"{coverage.n_impossible:,} of them impossible for any row",
        ),
    ]
    if drift is not None:
        drifted = [entry for entry in drift.features if entry.verdict == "drifted"]
        if drifted:
            note = f"effect {drifted[0].effect:.3f} · {len(drifted):,} of "
            note += f"{counted(len(drift.features), 'feature')} drifted"
            cards.insert(0, _card("Largest drift", _text(drifted[0].name), note, "alarm"))
        else:
            note = f"no significant effect above {NOTABLE_EFFECT}"
            cards.insert(0, _card("Drift", "None found", note, "calm"))
    return "".join(cards)


def features(drift: Drift) -> str:
    listed = drift.features[:MAX_FEATURES]
    scale = max([4 * NOTABLE_EFFECT, *(entry.effect for entry in listed)])
    rows = [
        [
            f"<b>{_text(entry.name)}</b>",
            f'<span class="tag {entry.verdict}">{entry.verdict}</span>',
            _bar(entry.effect / scale, entry.verdict),
            f"{entry.effect:.3f}",
            p_value(entry.p_value),
            f"{entry.n_splits:,}",
        ]
        for entry in listed
    ]
    about = (
        "Effect is how far a feature moved, from 0 to 1; the p-value is whether chance could "
        "explain it. A <i>downstream</i> feature seems to move only because one above it did."
    )
    headers = ["Feature", "", "~", "#Effect", "#p-value", "#Splits"]
    return _section("features", "Feature drift", about, headers, rows, len(drift.features))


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
    about = "Of the rows that reach each split, the share that meets its condition."
    headers = [
        "Split",
        "Condition",
        "~Among rows with",
        "#Reference",
        "#Current",
        "#Effect",
        "#p-value",
    ]
    return _section("moved", "Splits that moved most", about, headers, rows) if rows else ""


def hot_paths(forest: Forest, paths: Sequence[HotPath], reference: HostArray | None) -> str:
    headers = ["Leaf", "~Rule", "#Rows", "#Share"]
    rows = [[_link(p), _rule(p.conditions), f"{p.rows:,}", percent(p.share)] for p in paths]
    if reference is not None:
        headers.append("#Reference")
        for row, path in zip(rows, paths, strict=True):
            row.append(percent(reference[place(forest, path)] / reference[0]))
    return _section("hot", "Hot paths", "The leaves in which the most rows end.", headers, rows)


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
        "An <i>impossible</i> one has a rule that contradicts itself."
    )
    return _section("dead", "Dead paths", about, headers, rows, coverage.n_unvisited)


def _text(text: str) -> str:
    return escape(shortened(text))


def _card(title: str, figure: str, note: str, mood: str = "") -> str:
    return f'<div class="card {mood}"><h3>{title}</h3><strong>{figure}</strong><p>{note}</p></div>'


def _bar(fraction: float, kind: str = "") -> str:
    return f'<span class="bar {kind}"><span style="width:{100 * fraction:.1f}%"></span></span>'


def _link(route: Route) -> str:
    return f'<a href="#tree-{route.tree}-{route.node}">tree {route.tree}, node {route.node}</a>'


def _rule(conditions: Sequence[str]) -> str:
    chips = [
        f"<code>{_text(text.removesuffix(_MISSING))}"
        f"{f'<i>{_MISSING}</i>' if text.endswith(_MISSING) else ''}</code>"
        for text in conditions[:MAX_CONDITIONS]
    ]
    if len(conditions) > len(chips):
        chips.append(f"<i>and {len(conditions) - len(chips):,} more</i>")
    return " ".join(chips) or "<i>all rows</i>"


def _section(
    name: str,
    title: str,
    about: str,
    headers: Sequence[str],
    rows: Sequence[Sequence[str]],
    total: int = 0,
) -> str:
    """A titled table. A header starts with # over numbers, and with ~ over the widest column."""
    kinds = [{"#": "number", "~": "wide"}.get(header[:1], "") for header in headers]

    def line(tag: str, cells: Iterable[str]) -> str:
        pairs = zip(kinds, cells, strict=True)
        return (
            f"<tr>{''.join(f'<{tag} class={kind!r}>{cell}</{tag}>' for kind, cell in pairs)}</tr>"
        )

    lines = [line("td", row) for row in rows]
    body = f"<table><thead>{line('th', (header.lstrip('#~') for header in headers))}</thead>"
    body += f"<tbody>{''.join(lines[:ROWS_UNFOLDED])}</tbody>"
    body += f'<tbody class="rest">{"".join(lines[ROWS_UNFOLDED:])}</tbody></table>'
    if len(rows) > ROWS_UNFOLDED:
        extent = f"{len(rows):,} of {total:,}" if total > len(rows) else f"{len(rows):,}"
        body += f'<label class="more"><input type="checkbox"> Show {extent}</label>'
    content = f'<div class="scroll">{body}</div>' if rows else "<p><i>None.</i></p>"
    return f'<section id="{name}"><h2>{title}</h2><p>{about}</p>{content}</section>'
