"""The data, models and periods on which the rates are measured."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import warpwood as ww


class Source(NamedTuple):
    file: str
    label: str
    first_feature: str
    #: Rules are chosen on the days before the first checked one, split at `design_checked`.
    design_checked: str
    first_checked: str


SOURCES = {
    "flights": Source("flights/flights.parquet", "late", "carrier", "2013-06-03", "2013-10-01"),
    "hotels": Source("hotels/bookings.parquet", "is_canceled", "hotel", "2016-08-01", "2016-10-01"),
    "electricity": Source(
        "electricity/electricity.parquet", "class", "period", "1997-12-01", "1998-06-01"
    ),
}


@dataclass(frozen=True)
class Setting:
    #: The rows of each period. The model is trained on the learnt ones.
    learnt: dict[str, Any]
    checked: dict[str, Any]
    #: By the rows' index.
    labels: Any
    training: Any


def setting(data: Path, name: str, *, weekly: bool, design: bool = False) -> Setting:
    """Weeks start on a Monday, and those that the data or the training rows cut are left out."""
    import pandas

    source = SOURCES[name]
    table = pandas.read_parquet(data / "forests" / source.file)
    days = pandas.to_datetime(table["date"])
    if design:
        table, days = table[days < source.first_checked], days[days < source.first_checked]
    early = days < (source.design_checked if design else source.first_checked)
    features = table.loc[:, source.first_feature :]
    starts = days - pandas.to_timedelta(days.dt.day_of_week * weekly, "D")
    parts: dict[bool, dict[str, Any]] = {True: {}, False: {}}
    for (is_early, start), rows in features.groupby([early, starts]):
        if not weekly or days[rows.index].nunique() == 7:
            parts[is_early][f"{start:%Y-%m-%d}"] = rows
    return Setting(parts[True], parts[False], table[source.label], features[early])


def trained(setting: Setting, n_trees: int = 100) -> ww.Forest:
    """LightGBM's default classifier."""
    import lightgbm

    rows = setting.training
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    model = lightgbm.LGBMClassifier(n_estimators=n_trees, n_jobs=1, verbose=-1)
    return ww.load_forest(model.fit(rows, setting.labels[rows.index]))
