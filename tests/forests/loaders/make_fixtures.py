"""Write the models in fixtures/, each with hurtful rows and its library's answers for them.

They let a machine that lacks XGBoost, LightGBM and Treelite, or their newest releases, test every
kind of split. Run `python -m tests.forests.loaders.make_fixtures` from the repository's root. If
some files are named for an installed release, such as XGBoost 1.7, it writes only those.
"""

import importlib
from pathlib import Path

import numpy as np

import warpwood as ww
from tests.forests.handmade import hurtful_rows
from tests.forests.loaders import stand_ins, zoo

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
UNVERSIONED = "lightgbm_2_0_categories.txt"
BY_VERSION = {
    "xgboost_1_7_categories.json": "xgboost categories",
    "xgboost_1_7_pruned.model": "xgboost pruned",
    "xgboost_1_7_dart.model": "xgboost dart",
    "xgboost_1_7_classes.model": "xgboost parallel trees",
    "xgboost_1_7_poisson.model": "xgboost count:poisson",
    "xgboost_2_1_vector_leaves.ubj": "xgboost vector leaves",
    "xgboost_2_1_two_targets.deprecated": "xgboost two targets",
    "xgboost_3_4_dart.ubj": "xgboost dart",
    "xgboost_3_4_quantiles.ubj": "xgboost crossing quantiles",
    "xgboost_3_4_expectiles.ubj": "xgboost expectiles",
    UNVERSIONED: "lightgbm categories",
}
STAND_INS = {
    "sklearn_1_10_bitsets.arrays": "sklearn forest categories",
    "sklearn_1_10_hashes.arrays": "sklearn hashed categories",
}
NAMED = "xgboost_3_4_names.ubj"
NAMED_COLUMNS = {"wind": ["Ö", "N", "S", "V"], "code": np.uint16([1, 7, 40000, 65535])}
# Written once, and never again: it stands for the files that users already have.
SAVED = {"version_1.forest": "sklearn histogram odd categories"}


def write(file_name, case):
    path = FOLDER / file_name
    if file_name in SAVED:
        ww.load_forest(case.model).save(path)
    elif file_name in STAND_INS:
        with path.open("wb") as file:
            np.savez_compressed(file, **stand_ins.arrays_of(case.model))
    else:
        (getattr(case.model, "serialize", None) or case.model.save_model)(str(path))
    write_answers(file_name, case)


def write_answers(file_name, case):
    path = FOLDER / file_name
    X = hurtful_rows(load(file_name), 500, infinite=case.infinite)
    leaf_ids = case.leaf_ids(X).astype(np.int16)
    np.savez_compressed(
        path.with_suffix(".npz"), X=X, leaf_ids=leaf_ids, predictions=case.predictions(X)
    )


def write_named_categories():
    """One tree that gives each row of `NAMED_COLUMNS` a leaf of its own."""
    import pandas
    import xgboost

    frame = pandas.DataFrame({name: pandas.Categorical(c, c) for name, c in NAMED_COLUMNS.items()})
    cells = pandas.merge(frame[["wind"]], frame[["code"]], how="cross")
    rows = xgboost.DMatrix(cells, np.arange(len(cells)) ** 2, enable_categorical=True)
    booster = xgboost.train({"eta": 1, "lambda": 0}, rows, 1)
    booster.save_model(FOLDER / NAMED)
    predictions = booster.predict(xgboost.DMatrix(frame, enable_categorical=True))
    np.savez_compressed((FOLDER / NAMED).with_suffix(".npz"), predictions=predictions)


def load(file_name):
    if file_name not in STAND_INS:
        return ww.load_forest(FOLDER / file_name)
    with np.load(FOLDER / file_name) as arrays:
        return ww.load_forest(stand_ins.forest_from(arrays), verify=False)


def is_installed(file_name):
    library, *release = file_name.split("_")[:3]
    return importlib.import_module(library).__version__.split(".")[:2] == release


def main():
    FOLDER.mkdir(exist_ok=True)
    unsaved = {file: name for file, name in SAVED.items() if not (FOLDER / file).exists()}
    old = {file: name for file, name in (BY_VERSION | STAND_INS).items() if is_installed(file)}
    for file_name, name in (old or CURRENT | unsaved).items():
        write(file_name, zoo.case(name))
    if not old:  # LightGBM 2.0 had a wider band of zeros; we read its files as today's does
        booster = importlib.import_module("lightgbm").Booster(model_file=FOLDER / UNVERSIONED)
        write_answers(UNVERSIONED, zoo.lightgbm_case(booster))
    if is_installed(NAMED):
        write_named_categories()


if __name__ == "__main__":
    main()
