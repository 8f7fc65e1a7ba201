"""Path-dependent values: a player that is left out splits a row as the covers did.

A node's *share* r is the product of child over parent cover, over the tests on the way there that
belong to the same player as the last one. With c = 1 for a row that passes the node and 0 if not,
let h = (1 - t) r + t c. A leaf of value w gives each player on its path

    w (c - r) times the integral over t from 0 to 1 of the product of the other players' h,

taking each player at its last node. Gauss-Legendre quadrature with half as many points as the
path has players is exact, and no factor is negative, so deep trees stay stable.

One walk serves all the leaves. Going down, each node multiplies the product by its h over its
earlier node's. Coming up, S is the sum of w times the product over the leaves beneath. Since
(c - r) / h = (c / h - 1) / (1 - t), a node adds S (c / h - its earlier node's c / h) / (1 - t) to
its player, and along a path these add up to the last node's term.

An interaction leaves two factors out of the product. So a node's term, times that same difference
over 1 - t at each node above it, goes to the pair of their players.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import HostArray
from warpwood.device import Engine
from warpwood.forests.explain.engines import EXPLAIN, GROUP_NODES, Rows, Totals, route_in_steps
from warpwood.forests.explain.paths import PREPARED_NODES, groups_of, raw_output
from warpwood.forests.explain.players import Players, players_of
from warpwood.forests.traversal.packing import packed_forest
from warpwood.runtime import cuda


class ByCovers:
    """The shares that one cover for each of the forest's nodes gives."""

    output, values_per_row = "raw", 0

    def __init__(self, players: Players, covers: HostArray) -> None:
        self.players, forest = players, players.forest
        paths, origin = players.paths, packed_forest(forest).forest_nodes
        self._shares, reached = np.ones(len(origin)), np.ones(len(origin))
        for group in groups_of(forest, PREPARED_NODES):
            for nodes in paths.levels(group):
                parents = paths.parent[nodes]
                own, whole = covers[origin[nodes]], covers[origin[parents]]
                ratio = np.divide(own, whole, out=np.full(len(nodes), 0.5), where=whole > 0)
                self._shares[nodes] = self._shares[paths.earlier[nodes]] * ratio
                reached[nodes] = reached[parents] * ratio
        self.base_value = raw_output(forest, reached)
        self._device_cache = cuda.DeviceCache()

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "forest" in state:  # pickled by 0.1.0
            state["players"] = players_of(state.pop("forest"), "feature")
        vars(self).update(state)

    def work(self, n_rows: int) -> int:
        return n_rows * self.players.forest.n_nodes

    def advice(self, n_rows: int) -> str | None:
        return None

    def add(self, engine: Engine, rows: Rows, into: Totals) -> Iterator[float]:
        kernels = EXPLAIN.module(engine)
        paths, shares, n_rows = self.players.paths, self._shares, len(rows.values)
        if engine == "cuda":
            shares = self._device_cache.get("shares", lambda: arrays.to_device(self._shares))
        # Few rows take many trees at a time, since the trees are then what threads can share.
        fitting = kernels.STEP_CELLS >> (max(n_rows, kernels.TILE_ROWS) - 1).bit_length()
        for group in groups_of(self.players.forest, max(GROUP_NODES, min(fitting, PREPARED_NODES))):
            points = _quadrature(max(1, (int(paths.widest[group.roots].max()) + 1) // 2))
            for tiles, routed in route_in_steps(kernels, paths, group, rows):
                kernels.add_by_covers(routed, shares, points, into.cut(tiles))
                yield routed.n_rows * group.n_nodes / len(shares)


@cache
def _quadrature(n_points: int) -> HostArray:
    """(2, n_points): Gauss-Legendre's points t from 0 to 1, and their weights over 1 - t."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return np.stack([(1 + points) / 2, weights / (1 - points)])
