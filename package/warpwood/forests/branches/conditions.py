"""What a run of branches demands of one feature: in words, and whether any value meets it."""

import math
from collections.abc import Sequence

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.branches.ancestry import accumulate, ancestry_of, climb
from warpwood.forests.forest import Forest
from warpwood.forests.nodes import ZERO_BAND, Kind, rounded

MAX_CATEGORIES_NAMED = 12
THRESHOLD_DIGITS = 7


class Condition:
    """The values that take all of `branches`, which test the same feature."""

    def __init__(self, forest: Forest, branches: Sequence[int]) -> None:
        self._forest, self._nodes = forest, forest.nodes
        self._splits = forest.parent[branches]
        self._left = ancestry_of(forest).is_left[branches]
        self._numerical = self._nodes.kind[self._splits] == Kind.THRESHOLD
        self._feature = int(self._nodes.feature[self._splits[0]])
        self._with_missing = self._nodes.missing_left[self._splits] == self._left
        sets = self._splits[~self._numerical]
        inside = self._nodes.members_left[sets] == self._left[~self._numerical]
        #: For each set split: the split, and whether the branch is the members' one.
        self._sets = list(zip(sets, inside, strict=True))

    def is_possible(self) -> bool:
        return bool(self._with_missing.all() or self._admits(self._landmarks()).any())

    def _admits(self, values: HostArray) -> HostArray:
        """Which of `values`, none of them NaN, take every branch."""
        splits, x = self._splits[self._numerical], values[:, None]
        as_missing = self._nodes.zero_missing[splits] & (np.abs(x) <= ZERO_BAND)
        follows = (x <= self._nodes.threshold[splits]) == self._left[self._numerical]
        admitted = np.where(as_missing, self._with_missing[self._numerical], follows).all(axis=1)
        for split, inside in self._sets:
            categories = rounded(values, self._nodes.rounding[split])
            admitted &= np.isin(categories, self._nodes.members_of(split)) == inside
        low, high = self._forest.inputs.missing_range or (math.inf, -math.inf)
        admitted[(low <= values) & (values <= high)] = self._with_missing.all()
        return np.asarray(admitted)

    def _landmarks(self) -> HostArray:
        """The values on both sides of every point at which `_admits` can change."""
        points = [-math.inf, -ZERO_BAND, ZERO_BAND, *(self._forest.inputs.missing_range or ())]
        thresholds = self._nodes.threshold[self._splits]
        zero_missing = self._nodes.zero_missing[self._splits]
        for group in (self._numerical & zero_missing, self._numerical & ~zero_missing):
            points.append(thresholds[group & self._left].min(initial=math.inf))
            points.append(thresholds[group & ~self._left].max(initial=-math.inf))
        members = [self._nodes.members_of(at) + step for at, _ in self._sets for step in (-1, 0, 1)]
        edges = np.unique(np.concatenate([points, *members]))
        with np.errstate(over="ignore", under="ignore"):
            return np.append(edges, np.nextafter(edges, [[-math.inf], [math.inf]]))

    def __str__(self) -> str:
        name = feature_name(self._forest, self._feature)
        tests = [self._range(name)] if self._numerical.any() else []
        tests += [self._categories(name)] if self._sets else []
        text = " and ".join(tests)
        if self._nodes.zero_missing[self._splits].any():
            in_range = ((self._nodes.threshold[self._splits] >= 0) == self._left)[self._numerical]
            admitted = self._admits(np.zeros(1))[0]
            if admitted != in_range.all():
                text += " or 0" if admitted else " except 0"
        if not self._with_missing.all():
            return text
        only_missing = self._nodes.threshold[self._splits][~self._left] == math.inf
        return f"{name} is missing" if only_missing.any() else f"{text} or missing"

    def _range(self, name: str) -> str:
        nodes = self._nodes
        lower = self._splits[self._numerical & ~self._left]
        upper = self._splits[self._numerical & self._left]
        high = low = None
        if len(upper):
            high = stated_test(self._forest, upper[nodes.threshold[upper].argmin()])
        if len(lower):
            low = stated_test(self._forest, lower[nodes.threshold[lower].argmax()])
        if low is None and nodes.threshold[upper].min() == math.inf:
            return f"{name} is present"
        if high == (0, False) and low in (None, (0, True)) and nodes.stated_threshold[upper].all():
            return f"{name} is 0" if low else f"{name} is 0 or less"
        text = name if high is None else f"{name} {'<' if high[1] else '<='} {number(high[0])}"
        if low is None:
            return text
        bound, closed = number(low[0]), "=" * low[1]
        return f"{bound} <{closed} {text}" if high else f"{name} >{closed} {bound}"

    def _categories(self, name: str) -> str:
        inside, words = self.categories()
        if len(words) == 1:
            return f"{name} {'=' if inside else '!='} {words[0]}"
        return f"{name} {'in' if inside else 'not in'} {{{', '.join(words)}}}"

    def categories(self) -> tuple[bool, list[str]]:
        """Whether the value must be among some categories or outside them, and their names."""
        members = [(set(self._nodes.members_of(at).tolist()), inside) for at, inside in self._sets]
        wanted = [each for each, inside in members if inside]
        barred = {code for each, inside in members if not inside for code in each}
        listed = sorted(set.intersection(*wanted) - barred if wanted else barred)
        words = [self._category_name(code) for code in listed[:MAX_CATEGORIES_NAMED]]
        if len(listed) > len(words):
            words.append(f"and {len(listed) - len(words):,} more")
        return bool(wanted), words

    def _category_name(self, code: float) -> str:
        names = self._forest.inputs.categories.get(self._feature, ())
        if code.is_integer() and 0 <= code < len(names) and names[int(code)] is not None:
            return str(names[int(code)])
        return f"#{number(code)}" if names else number(code)


def stated_test(forest: Forest, split: int) -> tuple[float, bool]:
    """A split's threshold, and whether a value that equals it goes right.

    LightGBM sets 0 apart by thresholds of 1e-35 to either side of it, which here read as 0.
    """
    threshold = float(forest.nodes.stated_threshold[split])
    if np.float32(min(abs(threshold), 1)) == np.float32(ZERO_BAND):
        return 0.0, threshold < 0
    return threshold, bool(forest.nodes.strict[split])


def categorical_features(forest: Forest) -> HostArray:
    """The features whose values stand for categories: they have names, or are tested by sets."""

    def find() -> HostArray:
        named = np.array(list(forest.inputs.categories), dtype=np.int32)
        return np.union1d(forest.nodes.feature[forest.nodes.kind == Kind.SET], named)

    return forest._cached(categorical_features, find)


def feature_name(forest: Forest, feature: int) -> str:
    return f"x[{feature}]" if forest.feature_names is None else forest.feature_names[feature]


def can_be_taken(forest: Forest, branches: HostArray) -> HostArray:
    """Whether some row could take each of `branches`, given that one reaches its parent."""
    ancestry, nodes = ancestry_of(forest), forest.nodes
    # Most branches leave a plain interval open, which shows for all of them at once.
    low, high = np.full(forest.n_nodes, -math.inf), np.full(forest.n_nodes, math.inf)
    numerical = nodes.kind[ancestry.splits] == Kind.THRESHOLD
    low[ancestry.right] = np.where(numerical, nodes.threshold[ancestry.splits], math.inf)
    high[ancestry.left] = np.where(numerical, nodes.threshold[ancestry.splits], -math.inf)
    low = accumulate(ancestry.earlier, low, np.maximum)[branches]
    high = accumulate(ancestry.earlier, high, np.minimum)[branches]
    possible = (low < high) & (np.abs(high) > ZERO_BAND)
    if missing := forest.inputs.missing_range:
        possible &= (high < missing[0]) | (high > missing[1])
    possible |= forest.parent[branches] < 0
    for doubtful in np.flatnonzero(~possible):
        run = climb(ancestry.earlier, int(branches[doubtful]))
        possible[doubtful] = Condition(forest, run).is_possible()
    return np.asarray(possible)


def number(value: float) -> str:
    """Short, but never rounded before the decimal point, which would blur dates and ids."""
    whole_digits = len(f"{abs(value):.0f}") if abs(value) < 1e16 else 0
    return f"{value + 0.0:.{max(THRESHOLD_DIGITS, whole_digits + 1)}g}"
