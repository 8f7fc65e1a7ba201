"""However the work is cut up, and wherever the rows are, the values are the same."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import warpwood as ww
from tests.forests.explain.samples import assert_close, force, staircase, with_covers
from tests.forests.handmade import hurtful_rows, random_forest
from warpwood import arrays
from warpwood.forests.explain import covers, engines

METHODS = ["covers", "kept", "rebuilt", "paired", "mixed"]


def case(method):
    forest = with_covers(random_forest(5, n_trees=4, max_depth=4, n_features=5, n_outputs=2))
    rows = hurtful_rows(forest, 150, dtype=np.float32)
    return forest, rows, None if method == "covers" else hurtful_rows(forest, 133, seed=1)


@cache
def expected(by_covers):
    forest, rows, background = case("covers" if by_covers else "rows")
    return ww.shap_values(forest, rows, background=background, engine="numpy").values


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("cut", ["whole", "in small steps", "in pieces", "in one part"])
def test_many_rows(engine, method, cut, monkeypatch):
    wanted = expected(method == "covers")
    force(method, monkeypatch)
    kernels = engines.EXPLAIN.module(engine)
    monkeypatch.setattr(kernels, "PART_WORK", 1, raising=False)
    if cut == "in small steps":
        monkeypatch.setattr(kernels, "STEP_CELLS", 50_000 if engine == "numpy" else 1)
        for module in (covers, engines):
            monkeypatch.setattr(module, "GROUP_NODES", 1)
    elif cut == "in pieces":
        monkeypatch.setattr(engines, "PIECE_VALUES", 500)
    elif cut == "in one part":
        monkeypatch.setattr(kernels, "SCRATCH_BYTES", 1, raising=False)
        monkeypatch.setattr(kernels, "SHARED_STACK_SHARE", 0, raising=False)
    forest, rows, background = case(method)
    assert_close(ww.shap_values(forest, rows, background=background, engine=engine).values, wanted)


@pytest.mark.parametrize("method", ["covers", "mixed", "probability"])
def test_interactions_of_many_rows_in_small_steps(engine, method, monkeypatch):
    forest, rows, background = case(method)
    forest = replace(forest, outputs=replace(forest.outputs, link="softmax"))
    output = method if method == "probability" else "raw"
    rows, background = rows[:70], None if background is None else background[:70]
    wanted = ww.Explainer(forest, background, output=output, engine="numpy").interactions(rows)
    total = wanted.base_values + wanted.values.sum(axis=(1, 2))
    assert_close(total, ww.predict(forest, rows, raw=output == "raw", engine="numpy"))
    force(method, monkeypatch)
    kernels = engines.EXPLAIN.module(engine)
    cuts = {"STEP_CELLS": 20_000, "LAUNCH_CELLS": 1, "MIN_WARPS": 2, "SUBTREE_NODES": 1}
    for name, value in (cuts | {"GREATEST_SUBTREE": 1}).items():
        monkeypatch.setattr(kernels, name, value, raising=False)
    explainer = ww.Explainer(replace(forest), background, output=output, engine=engine)
    assert_close(explainer.interactions(rows).values, wanted.values)
    if engine == "numba":  # which has another way for the probabilities of narrow leaves
        monkeypatch.setattr(kernels, "MAX_SLOPED_WIDTH", 3)
        assert_close(explainer(rows).values, wanted.values.sum(axis=2))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_rows", [1, 700])
def test_threads_change_no_bit(method, n_rows, monkeypatch):
    pytest.importorskip("numba")
    force(method, monkeypatch)
    for name in ("SHARE_VISITS", "PART_WORK"):
        monkeypatch.setattr(engines.EXPLAIN.module("numba"), name, 1)
    forest = with_covers(random_forest(6, n_trees=20, n_features=6))
    rows, found = hurtful_rows(forest, 700), []
    for n_threads in (1, 2, 5):
        with ww.threads(n_threads):
            background = None if method == "covers" else rows[:200]
            explainer = ww.Explainer(forest, background, engine="numba")
            answers = explainer(rows[:n_rows]), explainer.interactions(rows[: min(n_rows, 130)])
            found.append(np.concatenate([each.values.ravel() for each in answers]))
    assert np.array_equal(found[0], found[1])
    assert np.array_equal(found[0], found[2])


@pytest.mark.parametrize("method", ["rebuilt", "paired"])
def test_tables_and_pairs_agree_on_a_wide_path(method, monkeypatch):
    rows = np.random.default_rng(0).normal(-0.5, size=(40, 17))
    kept = ww.shap_values(staircase(17), rows[:10], background=rows[10:])
    force(method, monkeypatch)
    assert_close(ww.shap_values(staircase(17), rows[:10], background=rows[10:]).values, kept.values)


@pytest.mark.sanitize
@pytest.mark.parametrize("method", ["covers", "mixed"])
def test_rows_on_the_gpu_give_values_there(cp, method, monkeypatch):
    wanted = expected(method == "covers")
    force(method, monkeypatch)
    forest, rows, background = case(method)
    explainer = ww.Explainer(forest, None if background is None else cp.asarray(background))
    on_gpu = cp.asarray(np.asfortranarray(rows[:40]))
    for X in (on_gpu, iter([on_gpu[:0], on_gpu[:33], on_gpu[33:35], rows[35:40]])):
        found = explainer(X)
        assert arrays.on_device(found.values)
        assert arrays.on_device(found.base_values)
        assert_close(found.values, wanted[:40])
    assert max(explainer.importance(on_gpu).values()) == pytest.approx(
        np.abs(wanted[:40]).mean(axis=(0, 2)).max()
    )
    assert_close(explainer(rows[:40]).values, wanted[:40])
    pairs = explainer.interactions(on_gpu[:8])
    assert arrays.on_device(pairs.values)
    assert_close(pairs.values.sum(axis=2), wanted[:8])
    assert pairs.top_pairs(1)[0][:2] == next(iter(explainer.interaction_importance(rows[:8])))
    assert explainer(on_gpu).reasons()["value"] == explainer(rows[:40]).reasons()["value"]


@pytest.mark.emulated
@pytest.mark.parametrize("cp", ["emulated"], indirect=True)
@pytest.mark.parametrize("method", ["covers", "kept"])
def test_a_prepared_explainer_copies_no_rows_or_values(cp, method):
    from tests.emulator import traffic

    forest, rows, background = case(method)
    explainer, on_gpu = ww.Explainer(forest, background), cp.asarray(rows[:64])
    explainer(on_gpu)
    with traffic() as seen:
        explainer(on_gpu)
    assert seen.bytes_to_host == 0
    assert seen.bytes_to_device < 100
