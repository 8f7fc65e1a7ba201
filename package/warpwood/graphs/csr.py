"""Compressed sparse rows in canonical form, built on the host or on the GPU."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.runtime import cpu, cuda

# More edges than this need 64-bit offsets.
MAX_NARROW_EDGES = arrays.INT32_MAX
# Edges handled at a time on the host, where a whole pass would need large temporaries.
CHUNK = 1 << 18

# How the weights of repeated edges merge. A caller may also ask for "count", or name no rule.
MERGES = {"sum": np.add, "min": np.minimum, "max": np.maximum}
# A subgraph with under one entry for this many nodes is renumbered by searching, with no table.
NODES_PER_SEARCH = 16

# An edge list is an (n_edges, 2) int32 array. With the source in the high word, its rows read as
# int64 keys that sort into CSR order.
SOURCE, TARGET = (1, 0) if sys.byteorder == "little" else (0, 1)


@dataclass(frozen=True)
class Csr:
    """Each row's neighbours ascend, with no repeats. All its arrays live in one place.

    Where repeated edges merged under no named rule, `weights` holds their sums and `lengths` their
    least. Engines see only `weights`, so the methods leave `lengths` behind; `carried` takes both.
    """

    indptr: Array  # int32, or int64 above MAX_NARROW_EDGES
    indices: Array  # int32
    weights: Array | None  # float64
    lengths_lost: bool = False  # stored by release 0.1, which kept only the sums
    lengths: Array | None = None  # float64; None if they equal the weights

    def __post_init__(self) -> None:
        for array in (self.indptr, self.indices, self.weights, self.lengths):
            arrays.frozen(array)

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, so that unpickled arrays are frozen too.
        return Csr, (self.indptr, self.indices, self.weights, self.lengths_lost, self.lengths)

    @property
    def n_nodes(self) -> int:
        return len(self.indptr) - 1

    @property
    def n_entries(self) -> int:
        return len(self.indices)

    @property
    def on_device(self) -> bool:
        return arrays.on_device(self.indptr)

    def degrees(self) -> Array:
        return self.indptr[1:] - self.indptr[:-1]

    def total_weights(self) -> Array:
        """The sum of each row's weights as float64; without weights, its length."""
        if self.weights is None:
            return self.degrees().astype(np.float64)
        if self.on_device:
            offsets = self.indptr.astype(np.int64)
            return _merge_runs(offsets[:-1], offsets[1:], self.weights, np.int32(0))
        totals, filled = np.zeros(self.n_nodes), self.degrees() > 0
        totals[filled] = np.add.reduceat(self.weights, self.indptr[:-1][filled])
        return totals

    def unsigned(self) -> tuple[HostArray, HostArray]:
        """`indptr` and `indices` as unsigned views, which spare Numba its test for negatives."""
        return self.indptr.view(f"u{self.indptr.itemsize}"), self.indices.view(np.uint32)

    def placed(self, *, device: bool) -> "Csr":
        if device == self.on_device:
            return self
        move = partial(arrays.placed, device=device)
        weights = None if self.weights is None else move(self.weights)
        return Csr(move(self.indptr), move(self.indices), weights)

    def to_scipy(self, values: Array) -> Any:
        """A host matrix that holds `values` and shares this structure."""
        from scipy.sparse import csr_array

        return csr_array((values, self.indices, self.indptr), shape=(self.n_nodes, self.n_nodes))

    def edge_rows(self) -> Array:
        """The row of each entry."""
        return owners_of(self.indptr, self.n_entries)

    def induced(self, nodes: Array) -> "Csr":
        """The edges among ascending `nodes`, renumbered. Reads only their rows."""
        xp = arrays.namespace(self.indptr)
        offsets, _, entries = entries_of(self.indptr, nodes)
        ends = self.indices[entries]
        if len(entries) * NODES_PER_SEARCH < self.n_nodes:
            targets = xp.searchsorted(nodes[:-1], ends).astype(np.int32)
            stays = nodes[targets] == ends
        else:
            renumbered = xp.full(self.n_nodes, -1, dtype=np.int32)
            renumbered[nodes] = xp.arange(len(nodes), dtype=np.int32)
            targets = renumbered[ends]
            stays = targets >= 0
        del ends
        indices = targets[stays]
        indptr = running_totals(stays)[offsets].astype(offset_dtype(len(indices)))
        weights = None if self.weights is None else self.weights[entries[stays]]
        return Csr(indptr, indices, weights)

    def filtered(self, stays: Array) -> "Csr":
        """The entries where `stays` is set."""
        indptr = running_totals(stays)[self.indptr].astype(self.indptr.dtype)
        weights = None if self.weights is None else self.weights[stays]
        return Csr(indptr, self.indices[stays], weights)

    def edge_list(self, *, room_to_mirror: bool = False) -> Array:
        edges = new_edge_list(arrays.namespace(self.indptr), self.n_entries, room_to_mirror)
        edges[: self.n_entries, SOURCE] = self.edge_rows()
        edges[: self.n_entries, TARGET] = self.indices
        return edges

    def transposed(self) -> "Csr":
        if self.on_device:
            edges = new_edge_list(cuda.cupy(), self.n_entries, room_to_mirror=False)
            edges[:, SOURCE] = self.indices
            edges[:, TARGET] = self.edge_rows()
            return from_edge_list(edges, self.weights, self.n_nodes)
        values = np.ones(self.n_entries, dtype=bool) if self.weights is None else self.weights
        by_column = cpu.interruptibly(self.to_scipy(values).tocsc, self.n_entries)
        return _from_scipy(by_column, weighted=self.weights is not None)

    def by_length(self) -> "Csr":
        """The same edges, with the weights that distances take."""
        return self if self.lengths is None else Csr(self.indptr, self.indices, self.lengths)

    def with_lengths(self, lengths: Array | None) -> "Csr":
        differ = lengths is not None and bool((lengths != self.weights).any())
        return replace(self, lengths=lengths if differ else None)

    def carried(self, change: Callable[["Csr"], "Csr"]) -> "Csr":
        """The result of a `change` that moves or drops entries, with the lengths that stay."""
        lengths = None if self.lengths is None else change(self.by_length()).weights
        return replace(change(self), lengths_lost=self.lengths_lost).with_lengths(lengths)

    def undirected(self, repeats: str | None) -> "Csr":
        """Each edge in both its ends' rows, where a->b and b->a merge as `repeats` says."""

        def merged(rows: Csr, rule: str | None) -> Csr:
            pairs = rows.edge_list(room_to_mirror=True)
            return from_undirected_edge_list(pairs, rows.weights, self.n_nodes, rule)

        if repeats is None and self.lengths is not None:
            return merged(self, "sum").with_lengths(merged(self.by_length(), "min").weights)
        if self.lengths_lost and repeats in (None, "min"):
            return replace(merged(self, repeats or "sum"), lengths_lost=True)
        return merged(self.by_length() if repeats == "min" else self, repeats)


def running_totals(counts: Array) -> Array:
    totals = arrays.namespace(counts).zeros(len(counts) + 1, dtype=np.int64)
    totals[1:] = counts.cumsum(dtype=np.int64)
    return totals


def owners_of(offsets: Array, n_entries: int) -> Array:
    """For each entry, the int32 number of the run that `offsets` puts it in."""
    if not arrays.on_device(offsets):
        return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
    entries = cuda.cupy().arange(n_entries, dtype=offsets.dtype)
    return cuda.cupy().searchsorted(offsets[1:], entries, side="right").astype(np.int32)


def entries_of(indptr: Array, nodes: Array) -> tuple[Array, Array, Array]:
    """Some rows end to end: their offsets, then each entry's index into `nodes` and its number."""
    starts = indptr[nodes]
    offsets = running_totals(indptr[nodes + 1] - starts)
    owners = owners_of(offsets, int(offsets[-1]))
    places = arrays.namespace(indptr).arange(len(owners))
    return offsets, owners, (starts - offsets[:-1])[owners] + places


def offset_dtype(n_entries: int) -> type[np.signedinteger[Any]]:
    return np.int32 if n_entries <= MAX_NARROW_EDGES else np.int64


def _from_scipy(matrix: Any, *, weighted: bool) -> Csr:
    return Csr(
        matrix.indptr.astype(offset_dtype(matrix.nnz), copy=False),
        matrix.indices.astype(np.int32, copy=False),
        matrix.data if weighted else None,
    )


def new_edge_list(xp: Any, n_edges: int, room_to_mirror: bool) -> Array:
    return xp.empty((n_edges * (2 if room_to_mirror else 1), 2), dtype=np.int32)


def check_repeats(repeats: object) -> str | None:
    if repeats is None or (isinstance(repeats, str) and repeats in (*MERGES, "count")):
        return repeats
    raise InputError(f"repeats must be 'sum', 'min', 'max' or 'count', not {repeats!r}")


def from_edge_list(
    edges: Array, weights: Array | None, n_nodes: int, repeats: str | None = "sum"
) -> Csr:
    """Merge repeats: once if unweighted, else as `repeats` says. Reorders `edges` in place."""
    xp, keys = arrays.namespace(edges), edges.view(np.int64).reshape(-1)
    if repeats == "count":
        weights, repeats = xp.ones(len(edges)), "sum"
    if weights is None:
        _sort(keys)
        return _from_sorted_keys(_without_repeats(keys), None, n_nodes)
    if xp is np:
        rows = cpu.interruptibly(lambda: _sorted_rows(edges, weights, n_nodes), len(edges))
    else:
        order = xp.argsort(keys)
        rows = _from_sorted_keys(keys[order], weights[order], n_nodes)
    return _merged(rows, repeats)


def from_undirected_edge_list(
    edges: Array, weights: Array | None, n_nodes: int, repeats: str | None = "sum"
) -> Csr:
    """As `from_edge_list`, for edges in the first half of a list with room to mirror them."""
    xp = arrays.namespace(edges)
    half = len(edges) // 2
    if weights is None and repeats != "count":
        edges[half:, SOURCE] = edges[:half, TARGET]
        edges[half:, TARGET] = edges[:half, SOURCE]
        return from_edge_list(edges, None, n_nodes)
    # Repeats are added before mirroring, so that both directions get the very same sum.
    edges[half:, SOURCE] = xp.minimum(edges[:half, SOURCE], edges[:half, TARGET])
    edges[half:, TARGET] = xp.maximum(edges[:half, SOURCE], edges[:half, TARGET])
    upper = from_edge_list(edges[half:], weights, n_nodes, repeats)
    rows = upper.edge_rows()
    mirrored = rows != upper.indices
    entries = xp.arange(upper.n_entries, dtype=upper.indptr.dtype)
    entries = xp.concatenate([entries[mirrored], entries])
    both = edges[: len(entries)]
    # With the lower triangle first, each row's neighbours arrive in order.
    both[:, SOURCE] = xp.concatenate([upper.indices[mirrored], rows])
    both[:, TARGET] = xp.concatenate([rows[mirrored], upper.indices])
    sums, least = upper.weights, upper.lengths
    assert sums is not None
    del upper, rows, mirrored
    whole = from_edge_list(both, entries, n_nodes)  # its "weights" index the real ones
    del entries
    lengths = None if least is None else least[whole.weights]
    return replace(whole, weights=sums[whole.weights], lengths=lengths)


def _sorted_rows(edges: HostArray, weights: HostArray, n_nodes: int) -> Csr:
    """Rows whose repeats stand side by side, not yet merged."""
    from scipy.sparse import coo_array

    listed = coo_array((weights, (edges[:, SOURCE], edges[:, TARGET])), shape=(n_nodes,) * 2)
    listed.has_canonical_format = True  # or SciPy would add the repeats up
    matrix = listed.tocsr()
    matrix.sort_indices()
    return _from_scipy(matrix, weighted=True)


def _merged(rows: Csr, repeats: str | None) -> Csr:
    """Merge the repeats that stand side by side in weighted rows."""
    xp, weights = arrays.namespace(rows.indices), rows.weights
    assert weights is not None
    is_first = xp.ones(rows.n_entries + 1, dtype=bool)
    is_first[1:-1] = rows.indices[1:] != rows.indices[:-1]
    is_first[rows.indptr] = True
    later = xp.flatnonzero(~is_first)
    if not len(later):
        return rows

    def merge(rule: str) -> Array:
        if xp is not np:
            bounds = xp.flatnonzero(is_first)
            return _merge_runs(bounds[:-1], bounds[1:], weights, np.int32(list(MERGES).index(rule)))
        merged = weights[is_first[:-1]]
        with np.errstate(over="ignore", invalid="ignore"):
            MERGES[rule].at(merged, later - np.arange(1, len(later) + 1), weights[later])
        return merged

    indices = rows.indices[is_first[:-1]]
    indptr = (rows.indptr - xp.searchsorted(later, rows.indptr)).astype(offset_dtype(len(indices)))
    merged_rows = Csr(indptr, indices, merge(repeats or "sum"))
    return merged_rows if repeats else merged_rows.with_lengths(merge("min"))


def _sort(keys: Array) -> None:
    """In place. On the host, halve around medians until each thread has a part to sort."""
    if arrays.on_device(keys):
        keys.sort()
        return
    workers = cpu.n_threads()

    def sort_in_parts() -> None:
        parts = [keys]
        while len(parts) < workers and len(parts[0]) > CHUNK:
            cpu.run_tasks(lambda k, _: parts[k].partition(len(parts[k]) // 2), len(parts), workers)
            parts[:] = [half for part in parts for half in np.split(part, [len(part) // 2])]
        cpu.run_tasks(lambda k, _: parts[k].sort(), len(parts), workers)

    cpu.interruptibly(sort_in_parts, len(keys))


def run_starts(keys: Array) -> Array:
    starts = arrays.namespace(keys).ones(len(keys), dtype=bool)
    starts[1:] = keys[1:] != keys[:-1]
    return starts


def _without_repeats(keys: Array) -> Array:
    if arrays.on_device(keys):
        return keys[run_starts(keys)]
    kept = 0
    for start in range(0, len(keys), CHUNK):  # in place, to halve the peak memory
        chunk = keys[start : start + CHUNK]
        is_new = run_starts(chunk)
        is_new[0] = kept == 0 or chunk[0] != keys[kept - 1]
        distinct = chunk[is_new]
        keys[kept : kept + len(distinct)] = distinct
        kept += len(distinct)
    return keys[:kept]


def _from_sorted_keys(keys: Array, weights: Array | None, n_nodes: int) -> Csr:
    xp = arrays.namespace(keys)
    indptr = xp.searchsorted(keys, xp.arange(n_nodes + 1, dtype=np.int64) << 32)
    targets = keys.view(np.int32).reshape(-1, 2)[:, TARGET].copy()
    return Csr(indptr.astype(offset_dtype(len(keys))), targets, weights)


# `rule` counts through MERGES. NaN spreads under each, as it does in NumPy.
_merge_runs = cuda.Elementwise(
    "merge_runs",
    "int64 start, int64 stop, raw float64 weights, int32 rule",
    "float64 merged",
    """
    merged = rule == 0 ? 0 : weights[start];
    for (i64 edge = start; edge < stop; ++edge) {
        const double weight = weights[edge];
        if (rule == 0) merged += weight;
        else if (isnan(weight) || (rule == 1 ? weight < merged : weight > merged)) merged = weight;
    }
    """,
)


def check_node_count(n_nodes: int) -> None:
    if n_nodes >= arrays.INT32_MAX:
        raise InputError(f"a graph holds under {arrays.INT32_MAX:,} nodes, not {n_nodes:,}")
