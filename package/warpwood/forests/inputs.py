"""What a forest expects of its rows: columns, category names and the marks for missing values."""

import math
import numbers
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, TypeAlias

import numpy as np

from warpwood import scalars
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.cut_names import CutNames
from warpwood.forests.nodes import through_float32

MAX_FEATURES = 2**28

_INTERVAL = re.compile(r"[(\[][^,]+, [^,]+[)\]]")

#: None stands for a name that the model's file has lost. It matches nothing.
CategoryName: TypeAlias = str | int | float | bool | None
CategoryNames: TypeAlias = tuple[CategoryName, ...]
#: For each feature, the positions of the columns that it derives from.
Sources: TypeAlias = tuple[tuple[int, ...], ...]


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """The columns that the trees read.

    Arrays, and a data frame's plain numeric columns, reach the trees as they are. For a column
    of text or of a categorical dtype:

    - if `category_names` has the feature, name i becomes the number i, and any other name NaN;
    - else a categorical column gives its own codes if `frame_codes`, and its values if not.
    """

    n_features: int
    #: None unless the model has real names; `Column_0` and the like do not count.
    feature_names: tuple[str, ...] | None = None
    #: The library wrote `_` for each space in a name, so column "a b" is feature "a_b".
    underscored_names: bool = False
    #: Category names by feature.
    categories: Mapping[int, CategoryNames] = field(default_factory=dict)
    #: LightGBM's names, which are for the first, second, ... categorical column of a frame.
    #: `categories` has them too, if the model's file tells which features those are.
    unplaced_categories: tuple[CategoryNames, ...] = ()
    #: Features whose stored names may be damaged. Match a column's names against `restored`.
    cut_names: Mapping[int, CutNames] = field(default_factory=dict)
    frame_codes: bool = False
    #: An entry left out of a sparse matrix or a LibSVM line is NaN if set, else 0.
    absent_is_missing: bool = False
    #: A value that means NaN. See `missing_range`.
    missing: float | None = None

    def __post_init__(self) -> None:
        n_features = scalars.integer(self.n_features, "n_features", low=1, high=MAX_FEATURES)
        vars(self).update(
            n_features=n_features,
            feature_names=checked_feature_names(self.feature_names, n_features),
            categories={
                scalars.integer(key, "a categorical feature", high=n_features - 1): _names(names)
                for key, names in sorted(self.categories.items())
            },
            unplaced_categories=tuple(map(_names, self.unplaced_categories)),
            missing=_checked_missing(self.missing),
        )

    @property
    def missing_range(self) -> tuple[float, float] | None:
        """Doubles from low to high, both included, that must become NaN before any split.

        They are those that equal `missing` in float32, which is XGBoost's rule. An absent sparse
        entry that stands for 0 is subject to it too.
        """
        if self.missing is None:
            return None
        with np.errstate(under="ignore"):
            ends = np.array([-self.missing, self.missing], dtype=np.float32)
        negated_low, high = through_float32(ends).tolist()
        return -negated_low, high

    def category_names(self, categorical: Sequence[int]) -> Mapping[int, CategoryNames]:
        """Names by feature, given the features whose columns are categorical or text."""
        if len(categorical) == len(self.unplaced_categories) > 0:
            return dict(zip(sorted(categorical), self.unplaced_categories, strict=True))
        if self.unplaced_categories and categorical and not self.categories:
            raise InputError(
                f"the rows have {len(categorical)} categorical columns, but the model was trained "
                f"on {len(self.unplaced_categories)}; give the same columns a categorical dtype"
            )
        return self.categories


class OwnStep(ABC):
    """A step of warpwood's, whose features the user never made, such as CatBoost's statistics."""

    n_features_in_: int | None
    #: A table can be given as an Arrow table of all the columns, in their order.
    takes_arrow = True
    #: The columns that hold categories, which a text file gives as they are written.
    text_columns: tuple[int, ...] = ()

    @abstractmethod
    def transform(self, rows: Any) -> HostArray: ...

    @abstractmethod
    def sources(self) -> Sources: ...


@dataclass(frozen=True)
class Preprocessing:
    """The steps that come before the trees: a scikit-learn Pipeline's, then any `OwnStep`."""

    #: The fitted steps, or None in a forest read back from saved counts.
    steps: tuple[Any, ...] | None
    #: The columns that the first step takes, where it says.
    n_columns: int | None = None
    column_names: tuple[str, ...] | None = None
    #: The columns that the last step gives, where it says.
    transformed_names: tuple[str, ...] | None = None

    @property
    def takes_arrow(self) -> bool:
        return any(isinstance(s, OwnStep) and s.takes_arrow for s in (self.steps or ())[:1])

    @property
    def text_columns(self) -> tuple[int, ...]:
        return self.fitted_steps()[0].text_columns if self.takes_arrow else ()

    def fitted_steps(self) -> tuple[Any, ...]:
        if self.steps is None:
            raise InputError(
                "this forest came from a Pipeline, whose transforms are not saved with its counts; "
                "pass the Pipeline itself to load_forest"
            )
        return self.steps

    def transform(self, batch: Any) -> Any:
        """The rows that `Inputs` describes, as an array, a sparse matrix or a data frame."""
        for step in self.fitted_steps():
            try:
                batch = step.transform(batch)
            except InputError:
                raise
            except (ValueError, TypeError, LookupError, AttributeError) as error:
                raise InputError(f"the Pipeline's transforms refused the rows: {error}") from error
        return batch


def checked_feature_names(names: Sequence[str] | None, n_features: int) -> tuple[str, ...] | None:
    if names is None:
        return None
    if len(names) != n_features:
        raise InputError(
            f"the model has {n_features:,} features, but {len(names):,} names for them"
        )
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise InputError("feature names must be a list of strings")
    return tuple(map(str, names))


def category_name(category: object) -> CategoryName:
    """Text and numbers as they are. Anything else, such as a date or an interval, as its text."""
    if isinstance(category, np.datetime64 | np.timedelta64):  # `item` keeps no nanoseconds
        category = category.astype(f"{category.dtype.kind}8[us]")
    plain = category.item() if isinstance(category, np.generic) else category
    if isinstance(plain, timedelta):  # pandas' subclass has other words
        return timedelta.__str__(plain)
    return plain if isinstance(plain, str | int | float | None) else plain_interval(str(plain))


def plain_interval(text: str) -> str:
    """pandas writes one interval as "(0, 5]" or as "(0.0, 5.0]", depending on its neighbours."""
    return re.sub(r"\.0\b", "", text) if _INTERVAL.fullmatch(text) else text


def _names(names: Sequence[object]) -> CategoryNames:
    plain = tuple(name.item() if isinstance(name, np.generic) else name for name in names)
    for name in plain:
        if not isinstance(name, str | int | float | None):
            raise InputError(f"categories of type {type(name).__name__} are not supported")
    return plain  # type: ignore[return-value]


def _checked_missing(missing: object) -> float | None:
    if missing is None:
        return None
    if isinstance(missing, numbers.Real) and not isinstance(missing, numbers.Integral):
        if math.isnan(missing):
            return None
        if math.isinf(missing):
            return float(missing)
    largest = float(np.finfo(np.float32).max)
    return scalars.real(missing, "missing", low=-largest, high=largest)
