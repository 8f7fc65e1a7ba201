"""Who shares a prediction: single features, the user's input columns, or groups of those.

A group is one player in the game, so its value is not the sum of its parts' own values. Inputs
that a Pipeline mixes cannot be left out one at a time, and so play together. CatBoost's rule is
different: each combination of categories is a player, whose value its members then share equally.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.branches.conditions import feature_name
from warpwood.forests.category_statistics import CategoryStatistics
from warpwood.forests.explain.paths import PREPARED_NODES, Paths, groups_of
from warpwood.forests.forest import Forest
from warpwood.forests.lineage import sources_of
from warpwood.forests.loaders.members import SideBySide
from warpwood.forests.rows.columns import used_features
from warpwood.runtime import cuda
from warpwood.support.memory import check_fits
from warpwood.support.wording import listed, quoted

By: TypeAlias = str | Mapping[str, Sequence[str | int]] | None
#: A name, and the positions of the inputs behind it.
_Named: TypeAlias = tuple[str, tuple[int, ...]]
_Value = TypeVar("_Value")


class Layout(NamedTuple):
    """Where the columns that the engines sum go in an answer."""

    n_columns: int
    #: For each of the answer's axes of names, each column's place there, after any sharing.
    places: tuple[HostArray, ...]
    #: A sparse matrix that turns the engines' columns into others, if players share their values.
    sharing: Any = None
    #: int32 (player, player): the column of each pair that meets on some path.
    pair_columns: HostArray | None = None


class Players:
    """Get these from `players_of`."""

    def __init__(self, forest: Forest, by: By) -> None:
        self.forest, self.by = forest, by
        self.device_cache = cuda.DeviceCache()
        self._cache: dict[object, Any] = {}
        used = used_features(forest)
        #: The positions of the inputs behind each name; None if the names are the features'.
        self.members: list[tuple[int, ...]] | None = None
        if by == "feature":
            self.n_names, self._columns = forest.n_features, np.arange(len(used))
            self.values_layout = Layout(len(used), (used,))
            return
        credited = _credited(forest)
        groups = _groups(forest, by if isinstance(by, Mapping) else {})
        groups = _joined(groups, list(chain.from_iterable(credited)))
        self.members, self._names = [members for _, members in groups], [n for n, _ in groups]
        place = {member: at for at, members in enumerate(self.members) for member in members}
        teams = [tuple(sorted({place[member] for member in chain(*each)})) for each in credited]
        for at in (at for at, team in enumerate(teams) if not team):  # it has no inputs
            teams[at] = (len(self._names),)
            self.members.append(())
            self._names.append(feature_name(forest, used[at]))
        distinct = {team: at for at, team in enumerate(sorted(set(teams)))}
        self.n_names, self._columns = len(self._names), np.array([distinct[t] for t in teams])
        self.values_layout = _layout(list(distinct))

    def __reduce__(self) -> tuple[Any, ...]:
        return players_of, (self.forest, self.by)

    def cached(self, build: Callable[["Players"], _Value]) -> _Value:
        if build not in self._cache:
            self._cache.setdefault(build, build(self))
        value: _Value = self._cache[build]
        return value

    @cached_property
    def names(self) -> tuple[str, ...]:
        if self.members is not None:
            return tuple(self._names)
        return tuple(feature_name(self.forest, feature) for feature in range(self.n_names))

    @cached_property
    def shown(self) -> Sequence[tuple[int, ...]] | None:
        """The inputs whose values stand beside each name; None if the features' own do."""
        if self.members is None and self.forest._by_input:  # a category's hash tells nobody much
            with suppress(InputError):
                return sources_of(self.forest)
        return self.members

    @cached_property
    def paths(self) -> Paths:
        return Paths(self.forest, self._columns)

    @cached_property
    def pairs_layout(self) -> Layout:
        """The players' own columns, then one for each pair that meets on some path."""
        paths, (n_players, (places,), sharing, _) = self.paths, self.values_layout
        check_fits(5 * n_players**2, f"interactions need a table of {n_players:,} columns' pairs")
        meet = np.zeros((n_players, n_players), dtype=bool)
        for group in groups_of(self.forest, PREPARED_NODES):
            for pair in paths.with_ancestors(paths.child[paths.splits(group)]):
                below, above = paths.column[pair[0]], paths.column[pair[1]]
                meet[np.minimum(below, above), np.maximum(below, above)] = True
        first, second = (np.append(np.arange(n_players), each) for each in np.nonzero(meet))
        columns = np.full(meet.shape, -1, dtype=np.int32)
        columns[first, second] = columns[second, first] = np.arange(len(first))
        if sharing is None:
            return Layout(len(first), (places[first], places[second]), None, columns)
        sharing, first, second = _shared_by_pairs(sharing, first, second)
        return Layout(sharing.shape[0], (places[first], places[second]), sharing, columns)


def players_of(forest: Forest, by: By) -> Players:
    if by is None:
        by = "input" if forest._by_input else "feature"
    if isinstance(by, Mapping):
        return Players(forest, {name: _listed(name, members) for name, members in by.items()})
    if not (isinstance(by, str) and by in ("feature", "input")):
        raise InputError(
            f"by must be 'feature', 'input' or a mapping from a group's name to its columns, "
            f"not {by!r}"
        )
    return forest._cached((Players, by), lambda: Players(forest, by))


def input_names(forest: Forest) -> Sequence[str]:
    return forest.input_names or [f"x[{position}]" for position in range(forest._n_inputs)]


def _listed(name: object, members: Any) -> tuple[str | int, ...]:
    if not isinstance(name, str):
        raise InputError(f"the name of a group must be text, not {name!r}")
    if isinstance(members, str) or not hasattr(members, "__iter__"):
        return (members,)
    return tuple(members)


def _groups(forest: Forest, named: Mapping[str, Sequence[str | int]]) -> list[_Named]:
    """The user's groups and the other inputs, each with its members, in the order of the inputs."""
    names = input_names(forest)
    known: dict[object, int] = {at: at for at in range(len(names))}
    known |= {name: at for at, name in enumerate(names)}
    groups, owner = [], dict[int, str]()
    for group, members in named.items():
        if not members:
            raise InputError(f"the group {quoted(group)} has no columns")
        for member in members:
            underscored = str(member).replace(" ", "_") if forest.inputs.underscored_names else None
            is_key = isinstance(member, str | int | np.integer)
            at = known.get(member, known.get(underscored)) if is_key else None
            if at is None:
                raise InputError(
                    f"the group {quoted(group)} lists {member!r}, which is not one of the model's "
                    f"inputs. Those are {listed(names)}"
                )
            if owner.setdefault(at, group) != group:
                both = listed([owner[at], group])
                raise InputError(f"{quoted(names[at])} is in two groups: {both}")
        groups.append((group, tuple(at for at in owner if owner[at] == group)))
    single = [(name, (at,)) for at, name in enumerate(names) if at not in owner]
    if taken := [name for name, _ in single if name in named]:
        raise InputError(f"the group {quoted(taken[0])} has the name of a column that is not in it")
    return sorted([*groups, *single], key=lambda group: min(group[1]))


def _credited(forest: Forest) -> list[list[tuple[int, ...]]]:
    """For each used feature, the inputs behind each of the model's columns that share its value."""
    *before, last = forest.preprocessing.fitted_steps() if forest.preprocessing else (None,)
    if isinstance(last, SideBySide) and not before:
        return [each for member in last._members for each in _credited(member)]
    sources, used = sources_of(forest), used_features(forest).tolist()
    if not isinstance(last, CategoryStatistics):
        return [[sources[feature]] for feature in used]
    # CatBoost credits a combination's categories, and not the columns that it only tests.
    tables = [[t.column for t in table if t.kind == "category"] for table in last.tables]
    columns = [*([c] for c in range(last.n_features_in_)), *(tables[t] for t in last.table_of)]
    return [[sources[column] for column in columns[feature]] for feature in used]


def _joined(groups: list[_Named], mixtures: list[tuple[int, ...]]) -> list[_Named]:
    """The groups, with those made one that some feature derives from together."""
    label = np.empty(sum(len(members) for _, members in groups), dtype=np.int64)
    for at, (_, members) in enumerate(groups):
        label[list(members)] = at
    for mixed in {each for each in mixtures if len(each) > 1}:
        labels = label[list(mixed)]
        label[np.isin(label, labels)] = labels.min()
    joined: dict[int, _Named] = {}
    for name, members in groups:
        if earlier := joined.get(at := int(label[members[0]])):
            name, members = f"{earlier[0]} + {name}", earlier[1] + members
        joined[at] = name, members
    return list(joined.values())


def _layout(teams: list[tuple[int, ...]]) -> Layout:
    """For players that each stand for some of the names."""
    sizes, names = np.array(list(map(len, teams))), np.concatenate(teams)
    if sizes.max() == 1:
        return Layout(len(teams), (names,))
    from scipy.sparse import csr_array

    places, columns = np.unique(names, return_inverse=True)
    cells = (np.arange(len(teams)).repeat(sizes), columns)
    return Layout(len(teams), (places,), csr_array(((1 / sizes).repeat(sizes), cells)))


def _shared_by_pairs(
    sharing: Any, first: HostArray, second: HostArray
) -> tuple[Any, HostArray, HostArray]:
    """How the columns of players and their pairs are shared among names and pairs of names."""
    from scipy import sparse

    n_players, n_names = sharing.shape
    a, b = (sharing[each[n_players:]].tocsc() for each in (first, second))
    blocks = [
        a[:, at + 1 :].multiply(b[:, [at]]) + b[:, at + 1 :].multiply(a[:, [at]])
        for at in range(n_names - 1)
    ]
    matrix = sparse.block_diag([sharing, sparse.hstack(blocks)], "csc")
    kept = np.flatnonzero(np.diff(matrix.indptr))
    first, second = (np.append(np.arange(n_names), each) for each in np.triu_indices(n_names, 1))
    return matrix[:, kept], first[kept], second[kept]
