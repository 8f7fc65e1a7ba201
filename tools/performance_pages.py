"""Write the generated parts of the README and the manual from the kept results."""

import re
import tomllib
from pathlib import Path
from typing import Any

from tools import charts, kernel_status, measurements
from tools.measurements import ROOT, Measurement, by_work, duration, meets_target, three_digits

AREAS = {
    "graphs": "BFS and rankings",
    "personalized": "PageRank from many seeds",
    "distances": "Distances",
    "structure": "Cohesion and communities",
    "graph_building": "Building graphs",
    "features": "Graph features",
    "programs": "Programs on other libraries",
    "scripts": "Whole NetworkX scripts",
    "networkx": "The NetworkX backend",
    "networkx_functions": "Slow functions through the backend",
    "reading": "Reading graphs",
    "histograms": "Histograms",
    "boosting": "Boosting",
    "sklearn": "Inside scikit-learn",
    "traversal": "Branch counts, apply and predict",
    "compiled_trees": "Beside compiled trees",
    "predictor": "Single requests",
    "explain": "SHAP values",
    "monitor": "The monitor",
    "auto": "`auto` beside each engine",
    "uploads": "Uploads to the GPU",
    "models": "Loading models",
    "startup": "Starting and compiling",
}
PAGES = ("README.md", "docs/performance.md", "docs/benchmarks.md")
HEADLINES = ROOT / "benchmarks" / "headlines.toml"
COPY = "Copy in GPU memory"
OURS = ("numba", "cuda", "auto", "warpwood")  # subjects that a multiple need not name


def write_pages() -> None:
    for machine in ("cpu", "gpu"):
        bars = [peer for _, peer in _headlines(machine) if peer]
        hardware = sorted(set(map(_hardware, measurements.kept(machine).values())))
        charts.draw(bars, machine, " or ".join(hardware))
    for page in PAGES:
        (ROOT / page).write_text(regenerated(ROOT / page), encoding="utf-8")


def regenerated(page: Path) -> str:
    """The page, with what stands between each pair of markers made afresh."""

    def section(found: re.Match[str]) -> str:
        kind, *arguments = found[1].split()
        return f"<!-- {found[1]} -->\n{_SECTIONS[kind](*arguments)}<!-- end -->"

    text = page.read_text(encoding="utf-8")
    return re.sub(r"<!-- ([\w ]+) -->\n.*?<!-- end -->", section, text, flags=re.DOTALL)


def _headlines(machine: str, *, readme: bool = False) -> list[tuple[Measurement, Measurement]]:
    """Each headline's subject, and its named peer or else the fastest one; {} if it has none."""
    runs = measurements.kept(machine).values()
    records = [record | {"cpu": _cpu(run)} for run in runs for record in run["measurements"]]
    works, pairs = dict(by_work(records)), []
    for line in tomllib.loads(HEADLINES.read_text(encoding="utf-8"))[machine]:
        if line.get("readme") or not readme:
            title = {"title": line.get("title", line["work"])}
            contenders = {record["by"]: record | title for record in works[line["work"]]}
            peers = [r for r in contenders.values() if "target" in r and "ratio" in r]
            fastest = min(peers, key=lambda record: record["ratio"], default={})
            peer = contenders[line["peer"]] if "peer" in line else fastest
            pairs.append((contenders[(peer or works[line["work"]][0])["against"]], peer))
    return pairs


def _headline_table(machine: str, *scope: str) -> str:
    titles = ["Work", "Time", "Against", "CPU"][: 4 if machine == "cpu" else 3]
    rows = [titles]
    for subject, peer in _headlines(machine, readme="readme" in scope):
        against = f"{three_digits(peer['ratio'])}x {peer['by']}" if peer else ""
        rows.append([subject["title"], duration(subject["seconds"]), against, subject["cpu"]])
    lines = [f"| {' | '.join(row[: len(titles)])} |" for row in rows]
    lines.insert(1, "|---" * len(titles) + "|")
    return "\n".join(lines) + "\n"


def _measured(area: str) -> list[Measurement]:
    """An area's records, from its whole run and from any parts that were measured since."""
    runs = measurements.kept("cpu").values()
    return [record for run in runs for record in run["measurements"] if record["area"] == area]


def _scripts_table() -> str:
    lines = [
        "| Script | NetworkX | With warpwood | Faster by | Rewritten for igraph |",
        "|---" * 5 + "|",
    ]
    for work, contenders in sorted(by_work(_measured("scripts"))):
        by = {record["by"]: record for record in contenders}
        if "NetworkX" in by:
            nx, ours, igraph = (
                duration(by[n]["seconds"]) for n in ("NetworkX", "warpwood", "igraph")
            )
            ratio = three_digits(by["NetworkX"]["ratio"])
            lines.append(
                f"| {work.removesuffix(' script')} | {nx} | {ours} | {ratio}x | {igraph} |"
            )
    return "\n".join(lines) + "\n"


def _programs_table() -> str:
    lines = ["| Program | NetworkX | With warpwood | Faster by |", "|---" * 4 + "|"]
    for work, (ours, nx) in by_work(_measured("programs")):
        times = " | ".join(duration(record["seconds"]) for record in (nx, ours))
        lines.append(f"| {work} | {times} | {three_digits(nx['ratio'])}x |")
    return "\n".join(lines) + "\n"


def _missed_targets() -> str:
    lines = ["| Work | Reached | Target |", "|---|---|---|"]
    for run in measurements.kept("cpu").values():
        for work, contenders in by_work(run["measurements"]):
            lines += [
                f"| {work} | {_figure(record)} | {_goal(record)} |"
                for record in contenders
                if meets_target(record) is False
            ]
    return "\n".join(lines) + "\n"


def _figure(record: Measurement) -> str:
    if "target_ms" in record:
        return duration(record["seconds"])
    return f"{three_digits(record['ratio'])}x {record['by']}"


def _goal(record: Measurement) -> str:
    if "target_ms" in record:
        return duration(record["target_ms"] / 1e3)
    return f"{three_digits(record['target'])}x"


def _cpu(run: dict[str, Any]) -> str:
    return re.sub(r"\(R\)| Processor.*", "", run["cpu"])


def _hardware(run: dict[str, Any]) -> str:
    return f"one {run['card']}" if "card" in run else f"{run['threads']} threads of an {_cpu(run)}"


def _full_tables(machine: str) -> str:
    runs, lines, said = measurements.kept(machine), [], ""
    copies = [
        record["bytes_moved"] / record["seconds"]
        for run in runs.values()
        for record in run["measurements"]
        if record["work"] == COPY
    ]
    for name in sorted(runs, key=lambda name: (list(AREAS).index(name.partition(".")[0]), name)):
        run, title = runs[name], f"### {AREAS[name.partition('.')[0]]}\n"
        host = f", beside {run['threads']} threads of an {run['cpu']}" if "card" in run else ""
        versions = ", ".join(f"{name} {version}" for name, version in run["packages"].items())
        setting = f"{_hardware(run)}{host}, with Python {run['python']}, {versions}"
        where = "the same kind of machine and libraries" if setting == said else setting
        said = setting
        lines += [
            *([] if title in lines else [title]),
            f"Measured on {run['date']} at commit `{run['commit']}`, on {where}.\n",
            "| Work | warpwood | Others, and their time as a multiple |\n|---|---|---|",
            *(_row(*work, max(copies, default=None)) for work in by_work(run["measurements"])),
            "",
        ]
    return "\n".join(lines)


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
        details.append(f"target {_goal(record)}" + ("" if met else ": **missed**"))
    if "node_steps" in record:
        rate = record["node_steps"] / seconds
        details.append(f"{three_digits(rate / 1e9)} billion node steps a second")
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


_SECTIONS: dict[str, Any] = {
    "headlines": _headline_table,
    "scripts": _scripts_table,
    "programs": _programs_table,
    "missed": _missed_targets,
    "tables": _full_tables,
    "kernels": kernel_status.table,
}
