"""CatBoost's features: its columns, then the statistics (CTRs) that it keeps for categories.

A statistic belongs to a *table*, whose key hashes some *terms*: the categories of one or more
columns, and the answers to some tests on others.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from warpwood import arrays, device, scalars
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.category_statistics.index import MULTIPLIER, TableIndex, index_of
from warpwood.forests.city_hash import category_hash
from warpwood.forests.inputs import OwnStep, Sources, checked_feature_names
from warpwood.forests.nodes import offsets_of, owned
from warpwood.io import frames
from warpwood.runtime import cpu

FEW_ROWS = 64
LOOK_UP = device.Operation[Any](__name__, small=25_000, gpu_from=1 << 62, checks=["predict"])
#: CatBoost takes no missing category, so people write one of these, or read it back as missing.
_MISSING = (b"", b"nan", b"None", b"NA", b"NaN", b"<NA>", b"null", b"NULL", b"N/A")
_ARRAYS = {"table_sizes": np.int64, "keys": np.uint64, "table_of": np.int64, "values": np.float32}


class Term(NamedTuple):
    column: int
    #: "category"; "is", for one hash; "above", for a number; or "above or missing".
    kind: str
    value: float = 0


@dataclass(frozen=True, eq=False, kw_only=True)
class CategoryStatistics(OwnStep):
    n_features_in_: int
    column_names: tuple[str, ...] | None
    #: For each categorical column, the hashes that splits test. Its feature is a place among them.
    one_hot: Mapping[int, tuple[int, ...]]
    tables: tuple[tuple[Term, ...], ...]
    #: How many keys each table has, and all the keys, one table after another.
    table_sizes: HostArray
    keys: HostArray
    #: For each statistic in turn: its table, and its value at each key and then at any other.
    table_of: HostArray
    values: HostArray

    def __post_init__(self) -> None:
        for name, dtype in _ARRAYS.items():
            object.__setattr__(self, name, arrays.frozen(owned(getattr(self, name), name, dtype)))
        last = scalars.integer(self.n_features_in_, "the number of columns", low=1) - 1
        for column in (*self.one_hot, *(term.column for term in self._terms)):
            scalars.integer(column, "a statistic's column", high=last)
        arrays.check_length(self.table_sizes, "table_sizes", len(self.tables), "table")
        arrays.check_range(self.table_sizes, "table_sizes", len(self.keys) + 1)
        arrays.check_length(self.keys, "keys", int(self.table_sizes.sum()), "entry")
        arrays.check_range(self.table_of, "table_of", len(self.tables))
        n_values = int((self.table_sizes[self.table_of] + 1).sum())
        arrays.check_length(self.values, "values", n_values, "entry")

    def to_parts(self) -> tuple[dict[str, Any], dict[str, HostArray]]:
        described = {"n_columns": self.n_features_in_, "names": self.column_names}
        stored = {f"statistics_{name}": getattr(self, name) for name in _ARRAYS}
        return described | {"one_hot": list(self.one_hot.items()), "tables": self.tables}, stored

    @classmethod
    def from_parts(
        cls, described: Mapping[str, Any], stored: Mapping[str, HostArray]
    ) -> "CategoryStatistics":
        return cls(
            n_features_in_=described["n_columns"],
            column_names=checked_feature_names(described["names"], described["n_columns"]),
            one_hot={column: tuple(map(int, hashes)) for column, hashes in described["one_hot"]},
            tables=tuple(tuple(Term(*term) for term in table) for table in described["tables"]),
            **{name: stored[f"statistics_{name}"] for name in _ARRAYS},
        )

    @property
    def text_columns(self) -> tuple[int, ...]:  # type: ignore[override]
        return tuple(self.one_hot)

    def sources(self) -> Sources:
        of_table = [tuple(sorted({term.column for term in table})) for table in self.tables]
        own = ((column,) for column in range(self.n_features_in_))
        return (*own, *(of_table[table] for table in self.table_of))

    @cached_property
    def known_hashes(self) -> dict[int, set[int]]:
        """By column, the training categories that the model shows: not always all of them."""
        known = {column: set(hashes) for column, hashes in self.one_hot.items()}
        inverse, starts = np.uint64(pow(MULTIPLIER, -2, 2**64)), offsets_of(self.table_sizes)
        for table, terms in enumerate(self.tables):
            if len(terms) == 1:
                hashes = self.keys[starts[table] : starts[table + 1]] * inverse
                known[terms[0].column].update(hashes.astype(np.int32).tolist())
        return known

    def transform(self, rows: Any) -> HostArray:
        if frames.is_frame(rows):
            frame = frames.collect(rows, "X")
            n_rows, in_file = frame.n_rows, b"text" in (getattr(frame.schema, "metadata", {}) or {})
            columns = [frame.arrow(at) for at in range(len(frame.labels))]
        else:
            matrix = rows.toarray() if hasattr(rows, "toarray") else np.asarray(rows)
            n_rows, in_file, columns = len(matrix), False, list(matrix.T)
        arrays.check_length(columns, "a row", self.n_features_in_, "column")
        features = np.empty((len(columns) + len(self.table_of), n_rows), np.float32)
        hashes = {}
        for at, column in enumerate(columns):
            try:
                if at in self.one_hot:
                    hashes[at], features[at] = self._hashed(at, column, in_file)
                else:
                    features[at] = _numbers(column)
            except (ValueError, TypeError, NotImplementedError) as error:
                name = repr(self.column_names[at]) if self.column_names else at
                raise InputError(f"CatBoost cannot take column {name}: {error}") from error
        if self.tables:
            self._look_up(self._term_values(features, hashes), features[len(columns) :])
        return features.T

    def _hashed(self, at: int, column: Any, in_file: bool) -> tuple[HostArray, HostArray]:
        """Each row's hash, and its place in `one_hot` or NaN."""
        if isinstance(column, np.ndarray):
            names: Any = {}
            entries = np.array([names.setdefault(c, len(names)) for c in column.tolist()], np.intp)
        else:
            if hasattr(column, "dictionary"):  # which may list far more names than the rows hold
                column = column.dictionary_decode()
            coded = column.dictionary_encode(null_encoding="encode")
            names, entries = coded.dictionary.to_pylist(), np.asarray(coded.indices)
        hashes, known = [], self.known_hashes[at]
        for name in names:
            own = list(map(category_hash, _spellings(name, in_file)))
            hashes.append(next(filter(known.__contains__, own), own[0]))
        codes = dict(zip(self.one_hot[at], range(len(self.one_hot[at])), strict=True))
        places = np.array([codes.get(each, np.nan) for each in hashes], np.float32)
        return np.array(hashes, np.int64)[entries], places[entries]

    @cached_property
    def _terms(self) -> dict[Term, int]:
        distinct = dict.fromkeys(term for table in self.tables for term in table)
        return {term: number for number, term in enumerate(distinct)}

    def _term_values(self, features: HostArray, hashes: Mapping[int, HostArray]) -> HostArray:
        terms = np.empty((len(self._terms), features.shape[1]), np.int64)
        for (column, kind, value), number in self._terms.items():
            if kind in ("category", "is"):
                terms[number] = hashes[column] if kind == "category" else hashes[column] == value
            else:
                cells = features[column]
                terms[number] = cells > value if kind == "above" else ~(cells <= value)
        return terms.view(np.uint64)

    @cached_property
    def _index(self) -> TableIndex:
        tables = [[self._terms[term] for term in terms] for terms in self.tables]
        return index_of(tables, self.table_sizes, self.keys, self.table_of, self.values)

    def _look_up(self, terms: HostArray, out: HostArray, engine: str | None = None) -> None:
        """This is part of reading rows, which the CPU does for every engine."""
        if engine is None and terms.shape[1] < FEW_ROWS:
            engine = "numpy"  # a request that is being served must never wait for a compiler
        elif device.named_engine(engine) == "cuda":
            engine = device.best_host_engine() if engine else "auto"

        def look_up(chosen: device.Engine) -> None:
            module, index = LOOK_UP.module(chosen), self._index
            cpu.run_ranges(
                lambda start, stop, _: module.look_up(index, terms, start, stop, out),
                terms.shape[1],
                max(1, module.CELLS_PER_TASK // len(self.tables)),
            )

        LOOK_UP.run(engine, out.size, look_up)


def warm_look_up(engine: str) -> None:
    """Compile the look-up with a model of one table and one key."""
    stored = {"table_sizes": [1], "keys": [0], "table_of": [0], "values": [0, 0]}
    model = CategoryStatistics(
        n_features_in_=1,
        column_names=None,
        one_hot={0: ()},
        tables=((Term(0, "category"),),),
        **{name: np.array(stored[name], dtype) for name, dtype in _ARRAYS.items()},
    )
    model._look_up(np.zeros((1, 1), np.uint64), np.empty((1, 1), np.float32), engine)


def _numbers(column: Any) -> HostArray:
    if not isinstance(column, np.ndarray):
        column = column.cast("float64", safe=False).to_numpy(zero_copy_only=False)
    with np.errstate(over="ignore"):
        return np.asarray(column, dtype=np.float32)


def _spellings(name: object, in_file: bool) -> tuple[bytes, ...]:
    """What the model may know a category as. CatBoost itself takes only text and integers."""
    if isinstance(name, str) and in_file:  # whose writer may have padded or respelled it
        plain = normalize("NFC", name.strip()).replace("\N{MINUS SIGN}", "-")
        if plain.lower() in ("true", "false"):
            return name.encode(), plain.title().encode(), b"%d" % (plain.lower() == "true")
        others = (plain.encode(), plain.removesuffix(".0").encode()) if plain else _MISSING
        return (name.encode(), *others)
    if isinstance(name, str | bytes):
        return (name.encode() if isinstance(name, str) else name,)
    if isinstance(name, Integral | np.bool_):
        return (b"%d" % int(name),)
    if name is None or (isinstance(name, Real) and name != name):
        return _MISSING
    if isinstance(name, Real) and float(name).is_integer():
        return b"%d" % int(float(name)), str(name).encode()
    raise ValueError(f"its categories must be text or whole numbers, not {name!r:.40}")
