"""Programs written against a release keep working, and what they pickled still opens."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import warpwood as ww
from tests.released import interface, record

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
# Defaults that became None, so that naming one can be told from leaving it. See CHANGELOG.md.
NOW_NONE = {("repeats", "'sum'"), ("weighted", "True")}


@pytest.fixture(
    params=sorted(Path(__file__).parent.glob("*/flags.json")), ids=lambda p: p.parts[-2]
)
def release(request):
    return request.param.parent


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def accepts_old_calls(old, new):
    if old is None:
        return True
    open_now = [name for name, _, default in new or [] if default == "None"]
    old = [
        [name, kind, "None" if name in open_now and (name, default) in NOW_NONE else default]
        for name, kind, default in old
    ]
    positional = [each for each in old if each[1] in POSITIONAL]
    by_name = {name: default for name, _, default in new or []}
    added = by_name.keys() - {name for name, _, _ in old}
    return (
        new is not None
        and [each[:2] for each in new[: len(positional)]] == [each[:2] for each in positional]
        and all(name in by_name and default in (None, by_name[name]) for name, _, default in old)
        and all(by_name[name] is not None for name in added)
    )


def test_pickles_open_and_give_the_recorded_answers(release):
    held = pickle.loads((release / "objects.pickle").read_bytes())
    assert record.answers(held) == read(release / "answers.json")


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("*/results.pickle")), ids=lambda p: p.parts[-2]
)
def test_pickled_results_open_whole(path):
    held = pickle.loads(path.read_bytes())
    for name, fresh in record.results().items():
        for column, values in fresh.to_arrow().to_pydict().items():
            assert held[name].to_arrow()[column].to_pylist() == pytest.approx(values, abs=1e-5)


def test_objects_made_today_combine_with_pickled_ones(release):
    held, fresh = pickle.loads((release / "objects.pickle").read_bytes()), record.objects()
    assert held["counts"] == fresh["counts"]
    assert not (held["histogram"] - fresh["histogram"]).sum_gradients.any()


@pytest.mark.parametrize(
    "history", sorted(Path(__file__).parent.glob("*/history")), ids=lambda p: p.parts[-2]
)
def test_saved_files_and_a_monitor_s_history_open_whole(history, tmp_path):
    folder = shutil.copytree(history.parent, tmp_path / "release")
    forest = ww.load_forest(folder / "saved.forest")
    held = pickle.loads((folder / "objects.pickle").read_bytes()) | {
        "graph": ww.read_graph(folder / "saved.graph"),
        "forest": forest,
        "counts": ww.load_counts(folder / "saved.counts"),
    }
    assert record.answers(held) == read(folder / "answers.json")

    monitor = ww.Monitor(forest, folder / "history")
    assert dict(monitor.periods) == dict.fromkeys(record.PERIODS, True)
    verdict = monitor.check(record.rows_of_day(20), "2030-01-09")
    assert (verdict.alarms, verdict.n_periods) == ([], len(record.PERIODS))
    faulty = record.rows_of_day(21)
    faulty[:, 0] = np.nan
    assert monitor.check(faulty, "2030-01-10").alarms[0].kind == "missing"


def test_every_signature_accepts_its_old_calls(release):
    pytest.importorskip("dask")
    now = interface.signatures()
    broken = [
        name
        for name, old in read(release / "signatures.json").items()
        # An operator's arguments have no names to keep.
        if name not in now or not (name.endswith("__") or accepts_old_calls(old, now[name]))
    ]
    assert broken == []


def test_every_flag_is_there_with_its_default(release):
    now = {
        (command, flag.removesuffix("..."), default)
        for command, flags in interface.flags().items()
        for flag, default in flags.items()
    }
    old = read(release / "flags.json")
    assert {(name, *flag) for name, flags in old.items() for flag in flags.items()} <= now


@pytest.mark.parametrize(
    "new",
    [
        [["b", "POSITIONAL_OR_KEYWORD", None], ["k", "KEYWORD_ONLY", "1"]],
        [["a", "KEYWORD_ONLY", None], ["k", "KEYWORD_ONLY", "1"]],
        [["a", "POSITIONAL_OR_KEYWORD", None], ["k", "KEYWORD_ONLY", "2"]],
        [["a", "POSITIONAL_OR_KEYWORD", None]],
        [["a", POSITIONAL[1], None], ["k", "KEYWORD_ONLY", "1"], ["c", "KEYWORD_ONLY", None]],
    ],
)
def test_a_breaking_change_is_noticed(new):
    old = [["a", "POSITIONAL_OR_KEYWORD", None], ["k", "KEYWORD_ONLY", "1"]]
    assert accepts_old_calls(old, [*old, ["c", "KEYWORD_ONLY", "None"]])
    assert not accepts_old_calls(old, new)
