"""Benchmark results in the short form that is committed, and their ratios."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks" / "results"

Measurement = dict[str, Any]


def condense(benchmark_json: Path) -> list[Measurement]:
    """One small record per contender, from pytest-benchmark's file. Times are per call."""
    if not benchmark_json.exists() or not benchmark_json.stat().st_size:
        return []
    records = []
    for entry in json.loads(benchmark_json.read_text())["benchmarks"]:
        figures = {key: value for key, value in entry["extra_info"].items() if value is not None}
        calls, stats = figures.pop("calls", 1), entry["stats"]
        peer = figures.pop("separate_run", None)
        area = Path(entry["fullname"].split("::")[0]).stem.removeprefix("test_")
        times = {"seconds": stats["median"] / calls, "spread": stats["iqr"] / stats["median"]}
        times |= {name: figures[name] for name in ("first_seconds", "ratio") if name in figures}
        records.append(
            {"area": area, "work": entry["group"], **figures, "rounds": stats["rounds"]}
            | {name: _rounded(value) for name, value in times.items()}
        )
        if peer:
            records.append({"area": area, "work": entry["group"], "against": figures["by"], **peer})
    return records


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def by_work(records: list[Measurement]) -> Iterator[tuple[str, list[Measurement]]]:
    """Each work's contenders, with `ratio`: how many times faster their subject is.

    A run whose contenders did not take turns has no ratios of its own, and gets those of its times.
    """
    works: dict[str, list[Measurement]] = {}
    for record in records:
        works.setdefault(record["work"], []).append(dict(record))
    for work, contenders in works.items():
        seconds = {record["by"]: record["seconds"] for record in contenders}
        for record in contenders:
            if record["against"] in seconds and record["against"] != record["by"]:
                record.setdefault("ratio", record["seconds"] / seconds[record["against"]])
        yield work, contenders


def meets_target(record: Measurement) -> bool | None:
    if "target_ms" in record:
        return bool(record["seconds"] * 1e3 <= record["target_ms"])
    if "target" in record and "ratio" in record:
        return bool(record["ratio"] >= record["target"])
    return None


def three_digits(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{three_digits(seconds / size)} {unit}"
    return f"{three_digits(seconds * 1e6)} µs"


def summary(records: list[Measurement], *, only_targets: bool = False) -> str:
    """A line per work, for the terminal."""
    lines = []
    for work, contenders in by_work(records):
        if not only_targets or any(meets_target(record) is not None for record in contenders):
            lines.append(f"{work}: {'; '.join(map(_brief, contenders))}")
    return "\n".join(lines)


def _brief(record: Measurement) -> str:
    ratio = f" ({three_digits(record['ratio'])}x)" if "ratio" in record else ""
    verdict = {True: " met", False: " MISSED", None: ""}[meets_target(record)]
    return f"{record['by']} {duration(record['seconds'])}{ratio}{verdict}"


def write_results(path: Path, facts: dict[str, Any], records: list[Measurement]) -> None:
    """JSON with a measurement per line, so that a new run is a readable diff."""
    head = json.dumps(facts, indent=1).removesuffix("\n}")
    rows = ",\n".join(f"  {json.dumps(record)}" for record in records)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'{head},\n "measurements": [\n{rows}\n ]\n}}\n', encoding="utf-8")


def keep(
    folder: Path, facts: dict[str, Any], records: list[Measurement], *, is_part: bool = False
) -> None:
    """Replace the results of each area that was measured, or only of the works in a part of one.

    A part has a file of its own, since it may be from another commit and machine.
    """
    for area in {record["area"] for record in records}:
        new = [record for record in records if record["area"] == area]
        works = {record["work"] for record in new}
        path = folder / (f"{area}.{facts['commit']}.json" if is_part else f"{area}.json")
        for earlier in [*folder.glob(f"{area}.json"), *folder.glob(f"{area}.*.json")]:
            run = json.loads(earlier.read_text(encoding="utf-8"))
            others = [old for old in run.pop("measurements") if old["work"] not in works]
            if not (is_part and others):
                earlier.unlink()
            elif earlier == path:
                new = others + new
            else:
                write_results(earlier, run, others)
        write_results(path, facts, new)


def kept(machine: str) -> dict[str, dict[str, Any]]:
    """The committed results of each area, for "cpu" or "gpu"."""
    paths = sorted((RESULTS / machine).glob("*.json"))
    runs = {path.stem: json.loads(path.read_text(encoding="utf-8")) for path in paths}
    if any(run.get("emulated") for run in runs.values()):
        raise ValueError("some results are from the emulator, whose times mean nothing")
    return runs
