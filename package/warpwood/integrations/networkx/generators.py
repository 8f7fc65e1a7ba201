"""Generators whose graph may be edited between two items.

NetworkX's generators read the graph as they go: an edit ahead of one steers it, and an edit of a
row that it is reading raises RuntimeError. Ours work from arrays, and check before each item that
the rows behind it are unchanged. After an edit NetworkX's own generator takes over. It is first
run up to the same item on a stand-in that shows the edited rows as they were.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from itertools import islice, pairwise
from typing import Any, TypeVar

from warpwood.arrays import HostArray
from warpwood.graphs.graph import Graph
from warpwood.integrations.networkx import compat
from warpwood.integrations.networkx.cache import edit_check, entry_of
from warpwood.integrations.networkx.compat import AnyGraph
from warpwood.integrations.networkx.conversion import Conversion, last_conversion
from warpwood.integrations.networkx.edges import Edges
from warpwood.integrations.networkx.rules import NeedsNetworkX

_Item = TypeVar("_Item")
EDITED = "the graph was edited between two items"


def resumable(
    G: AnyGraph,
    name: str,
    items: Callable[[Conversion], Iterator[_Item]],
    *args: Any,
    local: bool = False,
    **kwargs: Any,
) -> Iterator[_Item]:
    """Yield `items(conversion)` until an edit, then the rest of `nx.name(G, *args, **kwargs)`.

    `items` raises NeedsNetworkX when it finds a changed row. Unless it is `local`, and checks all
    that it reads, the whole conversion is checked before the first item.
    """
    theirs: Any = compat.original(name)
    if not isinstance(G, Graph) and entry_of(G) is None:  # nothing could tell of an edit
        yield from theirs(G, *args, **kwargs)
        return
    conversion, is_current, n_given, last = last_conversion(G), edit_check(G), 0, None
    if not local:
        conversion.update()
    sides = conversion.sides
    try:
        for last in items(conversion):
            n_given += 1
            yield last
            if not is_current():
                break
        else:
            return
    except NeedsNetworkX:
        conversion.update()
    if isinstance(G, Graph):
        G, sides = G.to_networkx(), {}
    if not n_given:
        yield from theirs(G, *args, **kwargs)
        return
    past = _Past(G, conversion, sides)
    rest = theirs(past.graph, *args, **kwargs)
    their_last = deque(islice(rest, n_given), maxlen=1).pop()
    if isinstance(last, list):
        their_last[:] = last  # NetworkX goes on from a layer as the caller left it
    past.catch_up()
    for item in rest:
        yield item
        past.keep_up()


def row_check(nodes: HostArray, *sides: Edges) -> Callable[[int, int], None]:
    """A function that raises NeedsNetworkX if a row of `nodes[start:stop]` has another length."""
    tables = [side.rows_and_sizes(nodes) for side in sides]

    def check(start: int, stop: int) -> None:
        for rows, sizes in tables:
            if list(map(len, rows[start:stop])) != sizes[start:stop]:
                raise NeedsNetworkX(EDITED)

    return check


class _OldRows(dict[Any, Any]):
    """The rows that have been edited, as they were. Any other is the graph's own."""

    def __init__(self, live: compat.Rows) -> None:
        super().__init__()
        self.live = live

    def __missing__(self, node: Any) -> Mapping[Any, Any]:
        return self.live[node]

    def __contains__(self, node: object) -> bool:
        return node in self.live or super().__contains__(node)


class _LateRow(dict[Any, Any]):
    """A view of a multigraph opens a row only when its first neighbour is asked for."""

    live: Mapping[Any, Any] | None = None

    def __iter__(self) -> Iterator[Any]:
        yield from super().__iter__() if self.live is None else self.live


class _Past:
    """A stand-in for G as it was converted, which can be brought up to date in place."""

    def __init__(self, G: AnyGraph, conversion: Conversion, sides: dict[bool, Edges]) -> None:
        labels, self._live_nodes = conversion.nodes.labels, compat.node_table(G)
        same_nodes = list(self._live_nodes) == labels
        self._nodes: Any = self._live_nodes if same_nodes else dict.fromkeys(labels)
        self._sides = [_OldRows(compat.rows(G, reverse)) for reverse in (False, True)]
        is_late = G.is_multigraph() and compat.is_subgraph(G)
        for reverse, edges in sides.items():
            old = self._sides[reverse]
            for node, row in zip(labels, _rows_as_read(conversion, edges), strict=True):
                if node not in old.live or not _list_the_same(row, old.live[node]):
                    old[node] = _LateRow(row) if is_late else row
        self._still_open: list[tuple[Mapping[Any, Any], dict[Any, Any]]] = []
        self.graph = compat.stand_in(G, self._nodes, *self._sides)

    def catch_up(self) -> None:
        """Make the edits, so that an iterator which is open on an edited dictionary raises."""
        if self._nodes is not self._live_nodes:
            self._copy(self._live_nodes, self._nodes)
        for old in self._sides:
            for node, row in old.items():
                if node in old.live:  # the row of a removed node stays as it was
                    self._copy(old.live[node], row)
                    if isinstance(row, _LateRow):
                        row.live = old.live[node]
            old.clear()

    def keep_up(self) -> None:
        """Repeat later edits too, in the copies that an iterator could still be reading."""
        for source, copy in self._still_open:
            if len(source) != len(copy):
                copy.clear()

    def _copy(self, source: Mapping[Any, Any], copy: dict[Any, Any]) -> None:
        if len(source) == len(copy):
            self._still_open.append((source, copy))
        for key in copy.keys() - source.keys():
            del copy[key]
        for key in source:
            if copy.get(key):  # the keys of parallel edges
                self._copy(source[key], copy[key])
            copy[key] = source[key]


def _rows_as_read(conversion: Conversion, edges: Edges) -> Iterator[dict[Any, Any]]:
    """Each node's neighbours, with the keys of the edges to them if those were read."""
    heads = conversion.named(edges.indices)
    bundles: list[Any] = [None] * len(heads)
    if edges.keys is not None:
        starts = range(len(heads) + 1) if edges.bundles is None else edges.bundles.tolist()
        bundles = [dict.fromkeys(edges.keys[start:stop]) for start, stop in pairwise(starts)]
    for start, stop in pairwise(edges.indptr.tolist()):
        yield dict(zip(heads[start:stop], bundles[start:stop], strict=True))


def _list_the_same(old: dict[Any, Any], live: Mapping[Any, Any]) -> bool:
    keyed = ((head, keys) for head, keys in old.items() if keys)
    return list(old) == list(live) and all(list(keys) == list(live[head]) for head, keys in keyed)
