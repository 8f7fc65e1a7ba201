"""`make gpu-check` records what happened to each kernel file, and nothing better."""

import json

import pytest

from tools import gpu_check, kernel_status
from tools.gpu_check import Ended

GOOD = {"a": ("passed", ["a.cu"]), "s": ("skipped", ["s.cu"])}


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([], ["not run"] * 3),
        (
            [Ended("FAILED", "", GOOD | {"b": ("failed", ["b.cu"])})],
            ["passed", "failed", "not run"],
        ),
        ([Ended("FAILED", "", GOOD)], ["failed", "not run", "not run"]),  # by a sanitizer
        (
            [Ended("passed", "", GOOD), Ended("TIMED OUT", "", {"b": ("unfinished", ["b.cu"])})],
            ["passed", "unfinished", "not run"],
        ),
    ],
)
def test_each_kernel_file_has_its_own_outcome(runs, expected):
    assert [gpu_check.outcome_of(name, runs) for name in ("a.cu", "b.cu", "s.cu")] == expected


def measured(area, by, seconds, work="BFS"):
    return {"area": area, "work": work, "by": by, "against": "cuda", "seconds": seconds}


def write_run(folder, *, emulated):
    facts = {"card": "Some Card", "emulated": emulated}
    passed = {"tests": "passed", "memcheck": "not run", "racecheck": "not run"}
    files = {name: hashes | passed for name, hashes in kernel_status.fingerprints().items()}
    files["cores.cu"]["tests"] = "failed"
    figures = [measured("graphs", "cuda", 1), measured("boosting", "cuda", 1)]
    parts = [{"files": files}, {"measurements": figures, "incomplete": ["boosting"]}]
    for number, part in enumerate(parts, 1):
        (folder / f"part{number}.json").write_text(json.dumps({"facts": facts, "steps": {}} | part))


def test_a_run_is_taken_as_it_was_and_a_rehearsal_is_refused(tmp_path, monkeypatch):
    fingerprints = dict.fromkeys(["bfs.cu", "cores.cu"], {"kernels": "1", "launch code": "2"})  # noqa: RUF024
    monkeypatch.setattr(kernel_status, "fingerprints", lambda: fingerprints)
    monkeypatch.setattr(kernel_status, "CARDS", tmp_path / "results" / "cards")
    write_run(tmp_path, emulated=True)
    with pytest.raises(SystemExit, match="no results from a real GPU"):
        gpu_check.take(tmp_path, tmp_path / "results")
    write_run(tmp_path, emulated=False)
    gpu_check.take(tmp_path, tmp_path / "results")
    assert [path.name for path in (tmp_path / "results" / "gpu").iterdir()] == ["graphs.json"]
    assert kernel_status.table().splitlines()[2:] == [
        "| `bfs.cu` | Passed, without memcheck or racecheck |",
        "| `cores.cu` | Failed |",
    ]


def test_wrong_choices_of_auto_are_named():
    records = [
        measured("auto", by, seconds, work)
        for work, times in {"small": (0.01, 0.001, 0.01), "large": (0.1, 3, 0.11)}.items()
        for by, seconds in zip(("cuda", "numba", "auto"), times, strict=True)
    ]
    assert gpu_check.wrong_choices(records) == ["small: auto took 10 ms, and numba 1 ms"]
