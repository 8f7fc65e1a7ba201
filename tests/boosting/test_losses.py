"""Derivatives and loss decreases against SciPy."""

import numpy as np
import pytest
from scipy import special

from warpwood.boosting import derivatives, loss_decrease

MARGINS = np.r_[np.linspace(-40, 40, 1601), 0.0, -0.0, 1e-300, -1e-300]
LABELS = np.resize([0, 1, 1, 0.25, 0], len(MARGINS))


@pytest.mark.sanitize
def test_logistic_derivatives(engine):
    gradients, hessians = derivatives(LABELS, MARGINS, loss="logistic", engine=engine)
    likely, unlikely = special.expit(MARGINS), special.expit(-MARGINS)
    hard = LABELS != 0.25  # their gradients keep full relative precision, however small
    np.testing.assert_allclose(
        gradients[hard], np.where(LABELS, -unlikely, likely)[hard], rtol=1e-13
    )
    np.testing.assert_allclose(gradients, likely - LABELS, rtol=0, atol=1e-13)
    np.testing.assert_allclose(hessians, likely * unlikely, rtol=1e-13)
    specified = derivatives(LABELS, MARGINS, loss="logistic", engine="numpy")
    np.testing.assert_array_equal((gradients, hessians), specified)


def test_logistic_derivatives_far_out(engine):
    found = derivatives([0, 1, 0, 1], [1e308, 1e308, -800, -800], loss="logistic", engine=engine)
    np.testing.assert_allclose(found, [[1, 0, 0, -1], [0, 0, 0, 0]], atol=5e-18)


@pytest.mark.sanitize
def test_squared_derivatives(engine):
    gradients, hessians = derivatives([1, 2.5], np.float32([3, 2]), engine=engine)
    assert (gradients.tolist(), hessians) == ([2, -0.5], None)


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("loss", "of"),
    [
        ("squared", lambda m: (m - LABELS) ** 2 / 2),
        (
            "logistic",
            lambda m: -LABELS * special.log_expit(m) - (1 - LABELS) * special.log_expit(-m),
        ),
    ],
)
def test_loss_decrease(engine, loss, of):
    steps = np.random.default_rng(0).normal(size=len(MARGINS))
    steps[:2] = 1000, -1000
    found = loss_decrease(LABELS, MARGINS, steps, loss=loss, engine=engine)
    np.testing.assert_allclose(found, of(MARGINS) - of(MARGINS + steps), rtol=1e-12, atol=1e-12)


def test_device_input_gives_device_results(cp):
    margins = cp.asarray(MARGINS)
    results = (
        *derivatives(LABELS, margins, loss="logistic"),
        loss_decrease(LABELS, margins, margins),
    )
    assert all(isinstance(result, cp.ndarray) for result in results)
    np.testing.assert_array_equal(
        results[1].get(), derivatives(LABELS, MARGINS, loss="logistic")[1]
    )
