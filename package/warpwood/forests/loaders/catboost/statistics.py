"""CatBoost's counts for each category, worked out into the values that its trees compare."""

from collections.abc import Mapping, Sequence

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.category_statistics import CategoryStatistics, Term
from warpwood.forests.city_hash import name_with_hash
from warpwood.forests.loaders.document import Section

_EMPTY_SLOT = np.uint64(2**64 - 1)  # of a hash table. It is saved with another slot's counts


def missing_goes_right(number: Section) -> bool:
    treatment = number.entries.get("nan_value_treatment")
    return bool(number.entries.get("has_nans")) and treatment == "AsTrue"


def read(
    root: Section,
    numbers: Sequence[Section],
    categories: Sequence[Section],
    statistics: Sequence[Section],
    names: tuple[str, ...] | None,
) -> CategoryStatistics:
    by_table = {each.get("identifier", str): each for each in statistics}
    stored = {key: _counts(root.section("ctr_data").section(key)) for key in by_table}
    places = {key: place for place, key in enumerate(by_table)}
    keys = [each.get("identifier", str) for each in statistics]
    values = [_values(each, *stored[key][1:]) for each, key in zip(statistics, keys, strict=True)]
    return CategoryStatistics(
        n_features_in_=len(numbers) + len(categories),
        column_names=names,
        one_hot={_position(c): tuple(map(int, c.entries.get("values", ()))) for c in categories},
        tables=tuple(
            tuple(_term(element, numbers, categories) for element in each.sections("elements"))
            for each in by_table.values()
        ),
        table_sizes=np.array([len(own[0]) for own in stored.values()], np.int64),
        keys=np.concatenate([np.empty(0, np.uint64), *(own[0] for own in stored.values())]),
        table_of=np.array([places[key] for key in keys], np.int64),
        values=np.concatenate([np.empty(0, np.float32), *values]),
    )


def _position(column: Section) -> int:
    return column.count("flat_feature_index")


def _term(element: Section, numbers: Sequence[Section], categories: Sequence[Section]) -> Term:
    kind = element.get("combination_element", str)
    if kind == "float_feature":
        number = numbers[element.count("float_feature_index")]
        test = "above or missing" if missing_goes_right(number) else "above"
        return Term(_position(number), test, float(np.float32(element.entries["border"])))
    column = _position(categories[element.count("cat_feature_index")])
    if kind == "cat_feature_value":
        return Term(column, "category")
    return Term(column, "is", int(element.entries["value"]))


def _counts(table: Section) -> tuple[HostArray, HostArray, int]:
    """The keys; a row of counts for each, then zeros for any other key; and the counters' total."""
    stride, entries = table.count("hash_stride"), table.get("hash_map", list)
    keys = np.array(list(map(int, entries[::stride])), np.uint64)
    counts = np.array([entries[i::stride] for i in range(1, stride)], np.float64).T
    filled = keys != _EMPTY_SLOT
    counts = np.vstack([counts[filled], np.zeros(stride - 1)])
    return keys[filled], counts, table.count("counter_denominator")


def _values(statistic: Section, counts: HostArray, denominator: int) -> HostArray:
    kind, target = statistic.get("ctr_type", str), statistic.count("target_border_idx")
    if kind in ("Counter", "FeatureFreq"):
        part, whole = counts[:, 0], np.float64(denominator)
    elif kind in ("BinarizedTargetMeanValue", "FloatTargetMeanValue"):
        part, whole = counts.T
    elif kind in ("Borders", "Buckets"):
        part = counts[:, target] if kind == "Buckets" else counts[:, target + 1 :].sum(axis=1)
        whole = counts.sum(axis=1)
    else:
        raise InputError(f"CatBoost's statistics of type {kind!r:.40} are not supported")
    names = ("prior_numerator", "prior_denomerator", "shift", "scale")  # so CatBoost spells it
    above, below, shift, scale = (np.float32(statistic.entries[name]) for name in names)
    with np.errstate(divide="ignore", invalid="ignore"):  # in float32 throughout, as CatBoost is
        share = (part.astype(np.float32) + above) / (whole.astype(np.float32) + below)
    return np.asarray((share + shift) * scale)


def name_of(statistic: Section, terms: Sequence[Term], names: Sequence[str]) -> str:
    """Such as "Borders(country, lead_time > 7.5; target 0, prior 0.5)"."""
    tests: Mapping[str, str] = {"category": "", "is": " is #{:.0f}"}
    parts = (names[c] + tests.get(kind, " > {:.7g}").format(value) for c, kind, value in terms)
    target, prior = statistic.count("target_border_idx"), statistic.entries["prior_numerator"]
    return f"{statistic.get('ctr_type', str)}({', '.join(parts)}; target {target}, prior {prior:g})"


def probe_inputs(step: CategoryStatistics, probes: HostArray) -> HostArray:
    """The numbers of these probe rows, with names for known categories and some that are not."""
    rows, rng = probes[:, : step.n_features_in_].astype(object), np.random.default_rng(0)
    for column, known in step.known_hashes.items():
        hashes = rng.choice(sorted(known) or [0], len(rows)) + (rng.random(len(rows)) < 0.1)
        rows[:, column] = np.array(list(map(name_with_hash, hashes.tolist())), object)
    return rows
