"""A result with one value for each node."""

from abc import abstractmethod
from collections.abc import Hashable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.graphs.labels import Labels, UnknownNodeError
from warpwood.graphs.results.tables import LabelledResult


class NodeValues(LabelledResult):
    _COLUMN: ClassVar[str]  # what tables call the value
    _labels: Labels

    @property
    @abstractmethod
    def _values(self) -> Array:
        """By position, on the host or the GPU."""

    def _is_listed(self, values: Array) -> Array | None:
        """Which of some values belong in `to_dict` and the tables; None for all."""
        return None

    def _listed(self) -> tuple[HostArray | slice, HostArray]:
        values = arrays.to_host(self._values)
        is_listed = self._is_listed(values)
        positions = slice(None) if is_listed is None else np.flatnonzero(is_listed)
        return positions, values[positions]

    @property
    def labels(self) -> HostArray:
        """The graph's label at each position."""
        return self._labels.array

    def __getitem__(self, label: Hashable) -> Any:
        value = self._values[self._labels.position(label, "label")].item()
        is_listed = self._is_listed(value)
        if is_listed is not None and not is_listed:
            raise UnknownNodeError(f"{label!r} was not reached, so it has no {self._COLUMN}")
        return value

    def __len__(self) -> int:
        is_listed = self._is_listed(self._values)
        return len(self._values) if is_listed is None else int(is_listed.sum())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray:
        return np.array(arrays.to_host(self._values), dtype=dtype, copy=copy)

    def to_dict(self) -> dict[Any, Any]:
        """Map each label to its value. A search lists only the nodes that it reached.

        Returns
        -------
        dict

        Examples
        --------
        >>> ww.bfs(ww.Graph.from_edges(["a", "b"], ["b", "c"]), "b").to_dict()
        {'b': 0, 'c': 1}
        """
        positions, values = self._listed()
        return dict(zip(self._labels.at(positions), values.tolist(), strict=True))

    def to_arrow(self) -> Any:
        """Make a table of the nodes in `to_dict` and their values.

        Returns
        -------
        pyarrow.Table
            Labels that are not all integers or all strings become their text.

        Examples
        --------
        >>> ww.Graph.from_edges(["a"], ["b"]).degrees().to_arrow().to_pydict()
        {'node': ['a', 'b'], 'score': [1, 0]}
        """
        import pyarrow as pa

        from warpwood.io.columns import from_numpy

        positions, values = self._listed()
        nodes = self._labels.to_arrow(positions)
        return pa.table({"node": nodes, self._COLUMN: from_numpy(values)})

    def to_pandas(self) -> Any:
        """Make a Series of the values in `to_dict`, ready to join to a data frame.

        Returns
        -------
        pandas.Series
            Its index is called `node` and holds the labels.

        Examples
        --------
        >>> ww.Graph.from_edges(["a"], ["b"]).degrees().to_pandas().idxmax()
        'a'
        """
        import pandas as pd

        positions, values = self._listed()
        index = self._labels.to_pandas(positions, "node")
        return pd.Series(values, index=index, name=self._COLUMN, copy=True)
