"""Write the models in fixtures/, each with hurtful rows and its library's answers for them.

They let a machine that lacks XGBoost, LightGBM and Treelite test every kind of split. Run
`python -m tests.forests.loaders.make_fixtures` from the repository's root. Under XGBoost 1.7,
2.1 or 3.4 it writes only the files named for that version, whose formats the others cannot write.
"""

from pathlib import Path

import numpy as np

import warpwood as ww
from tests.forests.handmade import hurtful_rows
from tests.forests.loaders import zoo

FOLDER = Path(__file__).with_name("fixtures")
CURRENT = {
    "xgboost_categories.json": "xgboost categories",
    "xgboost_pruned.json": "xgboost pruned",
    "xgboost_dart.ubj": "xgboost dart",
    "xgboost_vector_classes.ubj": "xgboost vector classes",
    "lightgbm_categories.txt": "lightgbm categories and zero as missing",
    "lightgbm_no_nan.txt": "lightgbm trained without NaN",
    "lightgbm_classes.txt": "lightgbm one against all",
    "treelite_float64.checkpoint": "treelite matrix leaves",
    "treelite_float32.checkpoint": "treelite float32 operators",
}
BY_XGBOOST_VERSION = {
    "xgboost_1_7_categories.json": "xgboost categories",
    "xgboost_1_7_pruned.model": "xgboost pruned",
    "xgboost_1_7_dart.model": "xgboost dart",
    "xgboost_1_7_classes.model": "xgboost parallel trees",
    "xgboost_1_7_poisson.model": "xgboost count:poisson",
    "xgboost_2_1_vector_leaves.ubj": "xgboost vector leaves",
    "xgboost_2_1_two_targets.deprecated": "xgboost two targets",
    "xgboost_3_4_dart.ubj": "xgboost dart",
}
# Written once, and never again: it stands for the files that users already have.
SAVED = {"version_1.forest": "sklearn histogram odd categories"}


def write(file_name, case):
    path = FOLDER / file_name
    if file_name in SAVED:
        ww.load_forest(case.model).save(path)
    else:
        (getattr(case.model, "serialize", None) or case.model.save_model)(path)
    X = hurtful_rows(ww.load_forest(path), 500, infinite=case.infinite)
    leaf_ids = case.leaf_ids(X).astype(np.int16)
    np.savez_compressed(
        path.with_suffix(".npz"), X=X, leaf_ids=leaf_ids, predictions=case.predictions(X)
    )


def main():
    import xgboost

    FOLDER.mkdir(exist_ok=True)
    unsaved = {file: name for file, name in SAVED.items() if not (FOLDER / file).exists()}
    prefix = "xgboost_{}_{}_".format(*xgboost.__version__.split("."))
    old = {file: name for file, name in BY_XGBOOST_VERSION.items() if file.startswith(prefix)}
    for file_name, name in (old or CURRENT | unsaved).items():
        write(file_name, zoo.case(name))


if __name__ == "__main__":
    main()
