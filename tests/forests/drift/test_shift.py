import pickle

import numpy as np
import pytest

import warpwood as ww
from tests.forests.handmade import chain, forest_of, hurtful_rows, leaf, random_forest, split
from tests.forests.monitor.shop import FOREST, in_part, orders
from warpwood.forests.outputs import Outputs


def assert_exact(forest, now, before):
    shift = ww.branch_counts(forest, now).compare(ww.branch_counts(forest, before)).shift
    means = [ww.predict(forest, rows, raw=True).mean(axis=0) for rows in (now, before)]
    assert np.shape(shift.total) == np.shape(means[0])
    found = [shift.mean, shift.reference_mean, shift.total, sum(shift.by_feature.values())]
    np.testing.assert_allclose(found, [*means, *[means[0] - means[1]] * 2], rtol=1e-12, atol=1e-12)
    sizes = [np.abs(part).sum() for part in shift.by_feature.values()]
    assert sizes == sorted(sizes, reverse=True)
    return shift


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "outputs", [{}, {"n_outputs": 3}, {"n_outputs": 3, "vector": True}], ids=str
)
def test_the_parts_sum_to_the_move_of_the_mean_prediction(seed, outputs):
    forest = random_forest(seed, **outputs)
    rows = hurtful_rows(forest, 300)
    assert_exact(forest, rows[:7], rows[7:])  # seven rows leave most nodes unreached


def test_averaged_trees_several_targets_deep_trees_and_no_splits():
    tree = split(0, 0.0, leaf([1.0, 2, 3, 4]), leaf([0.0, 5, 1, 9]))
    outputs = Outputs(base=(1.0, 2, 3, 4), divisor=(2.0,), n_targets=2)
    now, before = np.array([[-1.0], [1], [700]]), np.array([[-1.0], [-2], [900]])
    for forest in (forest_of(tree, tree, outputs=outputs), chain(1000), forest_of(leaf(1.0))):
        assert_exact(forest, now, before)


def test_in_an_additive_model_each_feature_gets_its_own_term():
    forest = forest_of(
        split(0, 0.0, split(1, 0.0, leaf(0.0), leaf(10.0)), split(1, 0.0, leaf(1.0), leaf(11.0)))
    )
    grid = lambda a, b: np.array([[x, y] for x in a for y in b], dtype=float)  # noqa: E731
    shift = assert_exact(forest, grid([-1, 1, 1, 1], [-1]), grid([-1, 1], [-1, 1]))
    assert shift.by_feature == {"x[1]": -5, "x[0]": 0.25}


def test_a_planted_column_gets_most_of_the_shift():
    before, now = np.random.default_rng(0).normal(size=(2, 5000, 3))
    forest = ww.boost(
        before, before.sum(axis=1) + before[:, 0] * before[:, 1], n_trees=10, engine="numpy"
    )
    shift = assert_exact(forest, now + np.array([0, 0, 1]), before)
    assert shift.by_feature["x[2]"] > 0.9 * shift.total > 0


@pytest.mark.filterwarnings("ignore:.*never seen")
def test_unseen_categories_are_added_compared_saved_and_pickled(tmp_path):
    def counts(share, name):
        rows = orders(0)
        return ww.branch_counts(FOREST, rows | {"city": in_part(rows["city"], share, name)})

    now = counts(0.1, "Bern") + counts(0.26, "Riga")
    now.save(tmp_path / "counts")
    for same in (now, ww.load_counts(tmp_path / "counts"), pickle.loads(pickle.dumps(now))):
        (unseen,) = same.compare(counts(0.01, "Bern")).unseen
        assert (unseen.name, unseen.rows, unseen.examples) == ("city", 144, ("Riga", "Bern"))
        assert (unseen.share, unseen.reference_share, unseen.notable) == (0.18, 0.01, True)
    assert not now.compare(now).unseen[0].notable
    assert counts(0, "").unseen_categories == []
