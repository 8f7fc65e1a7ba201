"""A matrix of features with its column names."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.device import Engine
from warpwood.graphs.labels import Labels
from warpwood.graphs.results.tables import ROWS_SHOWN, Preview, Tabular
from warpwood.support.wording import counted, listed

_COLUMNS_SHOWN = 4
_ROWS_PER_COPY = 1024  # so that turning rows into columns stays within the cache


@dataclass(eq=False, repr=False)
class Features(Tabular):
    """A row of features for each event or node. Pass it wherever a table or an array is taken.

    `f["name"]` is a column, and `f[["one", "other"]]` keeps some. `f[rows]` keeps some rows, by a
    slice, a mask or their positions.

    Attributes
    ----------
    values : array
        Shaped (rows, features), and on the GPU if the input was.
    feature_names : list of str
    engine : str
        The engine that ran.

    Examples
    --------
    >>> events = {"a": [1, 1], "b": [2, 3], "t": [10, 25]}
    >>> f = ww.event_features(events, "a", "b", "t", stats=["count"], bipartite=True)
    >>> f.feature_names[0], f["source_out_count_all"].tolist()
    ('source_out_count_all', [0.0, 1.0])
    """

    values: Array
    _names: tuple[str, ...]
    engine: Engine
    _index: Any = None  # a pandas index, or a graph's labels
    _is_record: bool = False

    @property
    def feature_names(self) -> list[str]:
        """The name of each column of `values`."""
        return list(self._names)

    columns = feature_names  # where a model's `fit` looks for names

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of features."""
        return len(self.values), len(self._names)

    def __len__(self) -> int:
        return len(self.values)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def _place(self, name: str) -> int:
        if name not in self._names:
            raise KeyError(f"there is no feature {name!r}; they are {listed(self._names)}")
        return self._names.index(name)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self.values[:, self._place(key)]
        if isinstance(key, tuple):
            raise TypeError("features are indexed by rows or by names; `values` takes both axes")
        if np.ndim(key) == 1 and isinstance(next(iter(key), None), str):
            values = self.values[:, list(map(self._place, key))]
            return replace(self, values=values, _names=tuple(map(str, key)))
        rows, index = np.atleast_1d(np.arange(len(self))[key]), self._index
        if index is not None:
            index = index.taken(rows) if isinstance(index, Labels) else index[rows]
        values = self.values[key if isinstance(key, slice) else rows]
        return Features(values, self._names, self.engine, index, isinstance(key, int | np.integer))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray:
        return np.array(arrays.to_host(self.values), dtype=dtype, copy=copy)

    def to_dict(self) -> dict[str, Any]:
        """Map each name to its value for a record, and to its column for a table.

        Returns
        -------
        dict
            A `Predictor` takes it as it is.

        Examples
        --------
        >>> stream = ww.EventStream("a", "b", "t", stats=["count"], bipartite=True)
        >>> stream.features({"a": 1, "b": 2, "t": 0}).to_dict()
        {'source_out_count_all': 0.0, 'target_in_count_all': 0.0, 'pair_count_all': 0.0}
        """
        cells = self.values[0].tolist() if self._is_record else np.asarray(self).T
        return dict(zip(self._names, cells, strict=True))

    def to_arrow(self) -> Any:
        """Make a table with a column for each feature.

        Returns
        -------
        pyarrow.Table

        Examples
        --------
        >>> ww.neighbor_features(ww.generators.grid(1, 2), [3, 5]).to_arrow().to_pydict()
        {'x0_mean_1': [5.0, 3.0], 'x0_mean_2': [3.0, 5.0]}
        """
        return arrow_table(np.asarray(self), self._names)

    def to_pandas(self) -> Any:
        """Make a data frame, indexed as the frame of events was, or by node.

        Returns
        -------
        pandas.DataFrame
            On the host, it shares its memory with `values`.

        Examples
        --------
        >>> ww.neighbor_features(ww.generators.grid(1, 2), [3, 5]).to_pandas().index.name
        'node'
        """
        import pandas as pd

        index = self._index
        index = index.to_pandas(slice(None), "node") if isinstance(index, Labels) else index
        return pd.DataFrame(np.asarray(self), index, self.feature_names, copy=False)

    def _preview(self) -> Preview:
        shape = f"{counted(len(self), 'row')} of {counted(len(self._names), 'feature')}"
        rows = self.values[:ROWS_SHOWN, :_COLUMNS_SHOWN].tolist()
        return Preview(f"{shape}, on {self.engine}", self._names[:_COLUMNS_SHOWN], rows, len(self))


def arrow_table(values: HostArray, names: tuple[str, ...]) -> Any:
    import pyarrow as pa

    from warpwood.io.columns import from_numpy

    columns = np.empty(values.shape[::-1], values.dtype)
    for start in range(0, len(values), _ROWS_PER_COPY):
        columns[:, start : start + _ROWS_PER_COPY] = values[start : start + _ROWS_PER_COPY].T
    return pa.table(list(map(from_numpy, columns)), list(names))
