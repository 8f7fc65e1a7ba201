"""A small model with named columns and categories, and rows for it in several forms."""

import numpy as np

from tests.forests.handmade import among, forest_of, leaf, split

NAMES = ("unit price", "colour", "unread", "size")
COLOURS = ("red", "grün", "NA", "007")
SIZES = (10, 20, 30)

COLUMNS = {
    "unit price": [1.25, 2.5, None, 1234.5, -0.5, 2.75],
    "colour": ["007", "red", "grün", None, "NA", "red"],
    "unread": [1, 2, 3, 4, 5, 6],
    "size": [30, 10, 20, 20, None, 10],
}
ROWS = np.array(
    [
        [1.25, 3, 1, 2],
        [2.5, 0, 2, 0],
        [np.nan, 1, 3, 1],
        [1234.5, np.nan, 4, 1],
        [-0.5, 2, 5, np.nan],
        [2.75, 0, 6, 0],
    ]
)


def shop(**inputs):
    """One stump for each distinction, so that any misread cell changes some leaf."""
    trees = [split(0, t, leaf(t), leaf(), missing_left=t > 2) for t in (0, 1.25, 2.5, 1234)]
    trees += [among(f, [code], leaf(1), leaf()) for f in (1, 3) for code in range(4)]
    inputs = {"feature_names": NAMES, "categories": {1: COLOURS, 3: SIZES}} | inputs
    return forest_of(*trees, n_features=4, **inputs)
