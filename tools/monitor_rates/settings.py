"""The data, models and periods on which the rates are measured."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import warpwood as ww

FIRST_CHECKED = "2013-10-01"


@dataclass(frozen=True)
class Setting:
    #: Names the training rows and their labels, which several settings share.
    task: str
    labels: Any
    #: The rows of each period.
    learnt: dict[str, Any]
    checked: dict[str, Any]
    training: Any


def flights(
    data: Path, *, days: int = 273, rows: int | None = None, classes: bool = False
) -> Setting:
    """Learn from the last `days` of January to September, and check the other 92."""
    import pandas

    table = pandas.read_parquet(data / "forests" / "flights" / "flights.parquet")
    features, early = table.loc[:, "carrier":], table["date"] < FIRST_CHECKED
    by_day = {
        f"{day:%Y-%m-%d}": part if rows is None else part.sample(rows, random_state=day.dayofyear)
        for day, part in features.groupby(table["date"])
    }
    learnt = [day for day in by_day if day < FIRST_CHECKED][-days:]
    labels = np.digitize(table["arr_delay"], [0, 15, 60]) if classes else table["late"].to_numpy()
    return Setting(
        task="flights-classes" if classes else "flights",
        labels=labels[early],
        learnt={day: by_day[day] for day in learnt},
        checked={day: part for day, part in by_day.items() if day >= FIRST_CHECKED},
        training=features[early],
    )


def housing(data: Path) -> Setting:
    """The districts have no dates, so they are dealt at random into 100 periods."""
    import pandas

    table = pandas.read_csv(data / "forests" / "california" / "housing.csv")
    table = table.sample(frac=1, random_state=0)
    value = table.pop("median_house_value").to_numpy()
    periods = [(f"period {i}", table.iloc[i::100]) for i in range(100)]
    early = np.arange(len(table)) % 100 < 40
    return Setting("housing", value[early], dict(periods[:40]), dict(periods[40:]), table[early])


SETTINGS: dict[str, Callable[[Path], Setting]] = {
    "flights": flights,
    "first-week": lambda data: flights(data, days=7),
    "50-rows": lambda data: flights(data, rows=50),
    "four-classes": lambda data: flights(data, classes=True),
    "housing": housing,
}


def trained(setting: Setting, library: str, n_trees: int = 200) -> ww.Forest:
    """The library's default model, with `n_trees` in all and a learning rate of 0.1."""
    rows, n_labels = setting.training, len(np.unique(setting.labels))
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    kind = "Classifier" if n_labels < 10 else "Regressor"
    rounds = n_trees // n_labels if 2 < n_labels < 10 else n_trees
    options = {"n_estimators": rounds, "learning_rate": 0.1, "n_jobs": 1}
    if library == "lightgbm":
        import lightgbm

        model = getattr(lightgbm, f"LGBM{kind}")(**options, verbose=-1)
    else:
        import xgboost

        model = getattr(xgboost, f"XGB{kind}")(**options, enable_categorical=True)
    return ww.load_forest(model.fit(rows, setting.labels))
