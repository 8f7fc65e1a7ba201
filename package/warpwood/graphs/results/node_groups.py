"""A partition of the nodes into groups."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.device import Engine
from warpwood.errors import InputError
from warpwood.graphs.csr import running_totals
from warpwood.graphs.labels import Labels
from warpwood.graphs.results.node_values import NodeValues
from warpwood.graphs.results.tables import ROWS_SHOWN, Preview
from warpwood.support.wording import counted

MEMBERS_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class NodeGroups(NodeValues):
    """A group for each node of a graph. Index it by label, or iterate over (label, group) pairs.

    Groups are numbered from the largest. Of two of one size, the one that holds the lower
    position comes first.

    Attributes
    ----------
    groups : array of int32
        Each node's group, by position in `labels`, on the host or the GPU as the graph is.
    sizes : array of int64
        The number of nodes in each group.
    engine : str
        The engine that ran.

    Examples
    --------
    >>> parts = ww.connected_components(ww.Graph.from_edges(["a", "c", "d"], ["b", "d", "e"]))
    >>> parts["a"]
    1
    >>> parts
    NodeGroups: 5 nodes in 2 groups, on numpy
    group  size  members
    0      3     c, d, e
    1      2     a, b
    """

    groups: Array
    sizes: Array
    engine: Engine
    _labels: Labels

    _COLUMN = "group"

    @property
    def _values(self) -> Array:
        return self.groups

    @property
    def n_groups(self) -> int:
        """The number of groups."""
        return len(self.sizes)

    def members(self, group: int) -> list[Any]:
        """List the nodes of one group.

        Parameters
        ----------
        group : int
            Its number. Group 0 is the largest.

        Returns
        -------
        list
            Labels, in order of position, as `Graph.subgraph` takes them.

        Examples
        --------
        >>> g = ww.Graph.from_edges(["a", "c", "d"], ["b", "d", "e"])
        >>> ww.connected_components(g).members(0)
        ['c', 'd', 'e']
        """
        if not self.n_groups:
            raise InputError("the graph has no nodes, so it has no groups")
        group = scalars.integer(group, "group", high=self.n_groups - 1)
        return self._labels.at(self._positions(group))

    def to_sets(self) -> list[set[Any]]:
        """List every group as a set of labels, which is how NetworkX takes a partition.

        Returns
        -------
        list of set
            The largest comes first.

        Examples
        --------
        >>> ww.connected_components(ww.Graph.from_edges([0, 2, 3], [1, 3, 4])).to_sets()
        [{2, 3, 4}, {0, 1}]
        """
        positions, offsets = self._by_group
        labels = self._labels.at(positions)
        return [set(labels[start:stop]) for start, stop in pairwise(offsets.tolist())]

    @cached_property
    def _by_group(self) -> tuple[HostArray, HostArray]:
        """The positions, sorted by group, and where each group starts among them."""
        positions = np.argsort(arrays.to_host(self.groups), kind="stable")
        return positions, running_totals(arrays.to_host(self.sizes))

    def _positions(self, group: int) -> HostArray:
        positions, offsets = self._by_group
        return positions[offsets[group] : offsets[group + 1]]

    def _largest(self, k: int) -> list[tuple[int, int, list[Any]]]:
        """The number, the size and the first few members of each of the `k` largest groups."""
        return [
            (group, size, self._labels.at(self._positions(group)[:MEMBERS_SHOWN]))
            for group, size in enumerate(self.sizes[:k].tolist())
        ]

    def _summary(self) -> str:
        return f"{counted(len(self), 'node')} in {counted(self.n_groups, 'group')}"

    def _preview(self, k: int = ROWS_SHOWN) -> Preview:
        rows = [
            (group, size, ", ".join(map(str, first)) + ", ..." * (size > len(first)))
            for group, size, first in self._largest(k)
        ]
        title = f"{self._summary()}, on {self.engine}"
        return Preview(title, ["group", "size", "members"], rows, self.n_groups)
