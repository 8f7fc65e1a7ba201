"""Write the tables and charts of docs/performance.md from the kept benchmark results."""

import json
import re
from typing import Any

from tools import measurements
from tools.measurements import ROOT, Measurement, by_work, duration, meets_target, three_digits

PAGE = ROOT / "docs" / "performance.md"
AREAS = {
    "graphs": "BFS and PageRank",
    "graph_building": "Building graphs",
    "networkx": "The NetworkX backend",
    "reading": "Reading graphs",
    "histograms": "Histograms",
    "boosting": "Boosting, and where a tree's time goes",
    "sklearn": "Inside scikit-learn",
    "traversal": "Branch counts, apply and predict",
    "auto": "`auto` beside each engine",
    "models": "Loading models",
    "startup": "Starting and compiling",
}
COPY = "Copy in GPU memory"
GPU_BASELINES = ("cupy", "cusparse", "xgboost on the gpu")
OURS = ("numba", "cuda", "auto", "warpwood")  # subjects that a multiple need not name


def write_page() -> None:
    """Replace what stands between each pair of markers, and leave the prose around them."""
    text = PAGE.read_text(encoding="utf-8")
    for name in ("cpu", "gpu"):
        results = json.loads((measurements.RESULTS / f"{name}.json").read_text(encoding="utf-8"))
        if results.get("emulated"):
            raise ValueError(f"{name}.json is from the emulator, whose times mean nothing")
        _draw(results["measurements"], name, results.get("card") or _machine(results))
        marked = re.compile(f"(?<=<!-- {name} -->\n).*(?=<!-- end of {name} -->)", re.DOTALL)
        start, stop = next(marked.finditer(text)).span()
        text = text[:start] + _section(results, name) + text[stop:]
    PAGE.write_text(text, encoding="utf-8")


def _machine(results: dict[str, Any]) -> str:
    threads = f"{results['threads']} threads of " if "threads" in results else ""
    return f"{threads}an {results['cpu']}"


def _section(results: dict[str, Any], name: str) -> str:
    records = results["measurements"]
    versions = ", ".join(f"{package} {version}" for package, version in results["packages"].items())
    hardware = _machine(results)
    if "card" in results:
        hardware = f"one {results['card']}, beside {hardware}"
    lines = [
        f"Measured on {hardware}, on {results['date']} at commit `{results['commit']}`.",
        f"Python {results['python']}, {versions}.",
        *_outcomes(results),
        "",
        f"![How many times faster warpwood is than each peer](images/{name}.svg)",
    ]
    copies = [
        record["bytes_moved"] / record["seconds"] for record in records if record["work"] == COPY
    ]
    for area, title in AREAS.items():
        works = list(by_work([record for record in records if record["area"] == area]))
        if works:
            lines += [
                "",
                f"### {title}",
                "",
                "| Work | warpwood | Others, and their time as a multiple |",
            ]
            lines += ["|---|---|---|", *(_row(*work, max(copies, default=None)) for work in works)]
    return "\n".join(lines) + "\n"


def _outcomes(results: dict[str, Any]) -> list[str]:
    """A warning, if the run that gave these figures did not pass whole."""
    steps = results.get("steps", {})
    bad = [
        f"{name} {step['outcome'].lower()}"
        for name, step in steps.items()
        if step["outcome"].isupper()
    ]
    return ["", f"**This run was not clean** ({', '.join(bad)}); see the README."] if bad else []


def _row(work: str, contenders: list[Measurement], bandwidth: float | None) -> str:
    subjects = [_cell(record, bandwidth) for record in contenders if "ratio" not in record]
    others = [_cell(record, None) for record in contenders if "ratio" in record]
    return f"| {work} | {'<br>'.join(subjects)} | {'<br>'.join(others)} |"


def _cell(record: Measurement, bandwidth: float | None) -> str:
    seconds, details = record["seconds"], []
    text = f"{record['by']} {duration(seconds)}"
    if "ratio" in record:
        versus = "" if record["against"] in OURS else f" {record['against']}"
        text += f", **{three_digits(record['ratio'])}x**{versus}"
    if (met := meets_target(record)) is not None:
        goal = duration(record["target_ms"] / 1e3) if "target_ms" in record else None
        goal = goal or f"{three_digits(record['target'])}x"
        details.append(f"target {goal}" + ("" if met else ": **missed**"))
    if "rows" in record:
        details.append(f"{three_digits(seconds * 1e9 / record['rows'])} ns a row")
    if bandwidth and "bytes_moved" in record:
        rate = record["bytes_moved"] / seconds
        is_copy = record["work"] == COPY
        details.append(
            f"{rate / 1e12:.2f} TB/s" if is_copy else f"{rate / bandwidth:.1%} of copy bandwidth"
        )
    if "shares" in record:
        details.append(", ".join(f"{step} {share:.0%}" for step, share in record["shares"].items()))
    elif "note" in record:
        details.append(record["note"])
    return f"{text} ({'; '.join(details)})" if details else text


def _is_charted(record: Measurement) -> bool:
    """The peers that a target names, and on the GPU the library baselines too."""
    if "ratio" not in record or record["against"] == "numpy":
        return False
    return "target" in record or record["by"].lower().startswith(GPU_BASELINES)


def _falls_short(record: Measurement) -> bool:
    return meets_target(record) is False or record["ratio"] < 1


def _draw(records: list[Measurement], name: str, hardware: str) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    bars = [record for _, group in by_work(records) for record in group if _is_charted(record)]
    figure = Figure(figsize=(10, 0.9 + 0.3 * len(bars)), layout="constrained")
    axes = figure.subplots()
    places, ratios = range(len(bars)), [record["ratio"] for record in bars]
    colours = ["#c0504d" if _falls_short(record) else "#2e7d6b" for record in bars]
    axes.barh(places, [ratio - 1 for ratio in ratios], left=1, color=colours)
    for place, record in enumerate(bars):
        end = 1.1 * max(record["ratio"], record.get("target", 1))
        axes.text(end, place, f"{three_digits(record['ratio'])}x", va="center", fontsize=9)
    targets = [(record["target"], place) for place, record in enumerate(bars) if "target" in record]
    axes.scatter(*zip(*targets, strict=True), marker="|", s=160, color="black", zorder=3)
    axes.set_yticks(places, [f"{record['work']}: {record['by']}" for record in bars], fontsize=9)
    axes.set(
        xscale="log",
        xlim=(min(0.8, min(ratios) / 2), 4 * max(ratios)),
        ylim=(len(bars) - 0.4, -0.6),
    )
    axes.xaxis.set_major_formatter("{x:,g}x")
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(
        f"The peer's time over warpwood's, on {hardware}. Ticks mark targets.", fontsize=10
    )
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
        figure.savefig(
            PAGE.parent / "images" / f"{name}.svg", metadata={"Date": None, "Creator": None}
        )
