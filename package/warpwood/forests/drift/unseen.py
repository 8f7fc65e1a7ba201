"""Category names that the model has never seen. They count as missing, so visits hide them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from warpwood.errors import InputError
from warpwood.forests.branches.conditions import feature_name
from warpwood.forests.branches.wording import percent
from warpwood.forests.forest import Forest
from warpwood.forests.rows import Batch
from warpwood.forests.rows.columns import UnknownNames
from warpwood.support.wording import listed

NAMES_KEPT = 100  # per feature, so that a column of ids cannot fill the memory
NAMES_SHOWN = 3
NAME_CHARACTERS = 80
#: Summaries draw attention to a feature whose unseen share rose by more than this.
NOTABLE_RISE = 0.01


@dataclass
class UnseenTally:
    """By feature: the rows that held an unknown name, exactly, and the commonest of the names."""

    rows: Counter[int] = field(default_factory=Counter)
    names: dict[int, Counter[str]] = field(default_factory=dict)

    def watch(self, batch: Batch) -> None:
        self.count(batch.unknown)

    def count(self, by_feature: Mapping[int, UnknownNames]) -> None:
        for feature, unknown in by_feature.items():
            found = unknown.names.value_counts()
            values, counts = found.field("values"), found.field("counts").to_numpy()
            commonest = (-counts).argsort(kind="stable")[:NAMES_KEPT].tolist()
            names: Counter[str] = Counter()
            for at in commonest:
                names[str(values[at].as_py())[:NAME_CHARACTERS]] += int(counts[at])
            self._add(feature, len(unknown.rows), names)

    def _add(self, feature: int, rows: int, names: Counter[str]) -> None:
        if not rows:  # `from_json` would refuse the entry
            return
        self.rows[feature] += rows
        self.names[feature] = _commonest(self.names.get(feature, Counter()) + names, NAMES_KEPT)

    def __add__(self, other: "UnseenTally") -> "UnseenTally":
        total = UnseenTally(self.rows.copy(), self.names.copy())
        for feature, rows in other.rows.items():
            total._add(feature, rows, other.names[feature])
        return total

    def examples(self, feature: int) -> tuple[str, ...]:
        return tuple(_commonest(self.names.get(feature, Counter()), NAMES_SHOWN))

    def entries(
        self, forest: Forest, n_rows: int, reference: "UnseenTally", reference_rows: int
    ) -> list["UnseenCategories"]:
        """The features that hold unknown names, those with the most rows first."""
        found = []
        for feature, rows in sorted(self.rows.items(), key=lambda item: (-item[1], item[0])):
            name, examples = feature_name(forest, feature), self.examples(feature)
            share, before = rows / n_rows, reference.rows[feature] / reference_rows
            found.append(UnseenCategories(feature, name, rows, share, before, examples))
        return found

    def to_json(self, n_names: int = NAMES_SHOWN) -> list[Any]:
        return [
            [feature, rows, dict(_commonest(self.names[feature], n_names))]
            for feature, rows in sorted(self.rows.items())
        ]

    @classmethod
    def from_json(
        cls, entries: object, forest: Forest, n_rows: int, file: str, n_columns: int = 0
    ) -> "UnseenTally":
        """The inverse of `to_json`. It does not trust `entries`."""
        tally = cls()
        for entry in entries if isinstance(entries, list) else [entries]:
            match entry:
                case [int(feature), int(rows), dict(names)] if (
                    0 <= feature < (n_columns or forest.n_features)
                    and 0 < rows <= n_rows
                    and all(type(count) is int for count in names.values())
                ):
                    tally._add(feature, rows, Counter(names))
                case _:
                    raise InputError(f"{file} is damaged: its list of unseen categories is garbled")
        return tally


def _commonest(names: Mapping[str, int], k: int) -> Counter[str]:
    """Ties go by name, so that the order of the rows does not matter."""
    return Counter(dict(sorted(names.items(), key=lambda item: (-item[1], item[0]))[:k]))


@dataclass(frozen=True)
class UnseenCategories:
    """The rows in which one feature holds a category name that the model has never seen.

    Get them from `Drift.unseen` or `BranchCounts.unseen_categories`.

    Parameters
    ----------
    feature : int
        The feature's number.
    name : str
        The feature's name.
    rows : int
        How many rows hold such a name.
    share, reference_share : float
        Their share of all rows, now and in the reference, which is 0 if there is none.
    examples : tuple of str
        The commonest of the names.

    Examples
    --------
    >>> from warpwood.forests.counts import UnseenCategories
    >>> print(UnseenCategories(0, "city", 18, 0.18, 0.0, ("OSLO",)))
    city holds a category that the model has never seen in 18.0% of rows, such as 'OSLO'
    """

    feature: int
    name: str
    rows: int
    share: float
    reference_share: float
    examples: tuple[str, ...]

    @property
    def notable(self) -> bool:
        """Whether the share is more than a percentage point above the reference's."""
        return self.share - self.reference_share > NOTABLE_RISE

    def __str__(self) -> str:
        return (
            f"{self.name} holds a category that the model has never seen in "
            f"{percent(self.share)} of rows, such as {listed(self.examples)}"
        )
