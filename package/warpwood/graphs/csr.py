"""Compressed sparse rows in canonical form, built on the host or on the GPU."""

import numbers
import sys
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array
from warpwood.errors import InputError
from warpwood.runtime import cpu, cuda

# More edges than this need 64-bit offsets.
MAX_NARROW_EDGES = arrays.INT32_MAX
# Edges handled at a time on the host, where a whole pass would need large temporaries.
CHUNK = 1 << 18

# An edge list is an (n_edges, 2) int32 array. With the source in the high word, its rows read as
# int64 keys that sort into CSR order.
SOURCE, TARGET = (1, 0) if sys.byteorder == "little" else (0, 1)


@dataclass(frozen=True)
class Csr:
    """Each row's neighbours ascend, with no repeats. All three arrays live in one place."""

    indptr: Array  # int32, or int64 above MAX_NARROW_EDGES
    indices: Array  # int32
    weights: Array | None  # float64

    def __post_init__(self) -> None:
        for array in (self.indptr, self.indices, self.weights):
            arrays.frozen(array)

    def __reduce__(self) -> tuple[Any, ...]:
        return Csr, (self.indptr, self.indices, self.weights)  # unpickled arrays are frozen too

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
        xp = arrays.namespace(self.indptr)
        if not self.on_device:
            return np.repeat(np.arange(self.n_nodes, dtype=np.int32), self.degrees())
        entries = xp.arange(self.n_entries, dtype=self.indptr.dtype)
        return xp.searchsorted(self.indptr[1:], entries, side="right").astype(np.int32)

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


def _offset_dtype(n_entries: int) -> type[np.signedinteger[Any]]:
    return np.int32 if n_entries <= MAX_NARROW_EDGES else np.int64


def _from_scipy(matrix: Any, *, weighted: bool) -> Csr:
    return Csr(
        matrix.indptr.astype(_offset_dtype(matrix.nnz), copy=False),
        matrix.indices.astype(np.int32, copy=False),
        matrix.data if weighted else None,
    )


def new_edge_list(xp: Any, n_edges: int, room_to_mirror: bool) -> Array:
    return xp.empty((n_edges * (2 if room_to_mirror else 1), 2), dtype=np.int32)


def from_edge_list(edges: Array, weights: Array | None, n_nodes: int) -> Csr:
    """Merge repeats: once if unweighted, else by adding. Reorders `edges` in place."""
    if weights is None:
        keys = edges.view(np.int64).reshape(-1)
        _sort(keys)
        return _from_sorted_keys(_without_repeats(keys), None, n_nodes)
    if arrays.on_device(edges):
        return _merge_weighted_on_device(edges.view(np.int64).reshape(-1), weights, n_nodes)
    from scipy.sparse import coo_array

    matrix = coo_array((weights, (edges[:, SOURCE], edges[:, TARGET])), shape=(n_nodes, n_nodes))
    return _from_scipy(cpu.interruptibly(matrix.tocsr, len(edges)), weighted=True)


def from_undirected_edge_list(edges: Array, weights: Array | None, n_nodes: int) -> Csr:
    """As `from_edge_list`, for edges in the first half of a list with room to mirror them."""
    xp = arrays.namespace(edges)
    half = len(edges) // 2
    if weights is None:
        edges[half:, SOURCE] = edges[:half, TARGET]
        edges[half:, TARGET] = edges[:half, SOURCE]
        return from_edge_list(edges, None, n_nodes)
    # Repeats are added before mirroring, so that both directions get the very same sum.
    edges[half:, SOURCE] = xp.minimum(edges[:half, SOURCE], edges[:half, TARGET])
    edges[half:, TARGET] = xp.maximum(edges[:half, SOURCE], edges[:half, TARGET])
    upper = from_edge_list(edges[half:], weights, n_nodes)
    assert upper.weights is not None
    rows = upper.edge_rows()
    mirrored = rows != upper.indices
    both_weights = xp.concatenate([upper.weights, upper.weights[mirrored]])
    both = edges[: len(both_weights)]
    both[:, SOURCE] = xp.concatenate([rows, upper.indices[mirrored]])
    both[:, TARGET] = xp.concatenate([upper.indices, rows[mirrored]])
    del upper, rows, mirrored
    return from_edge_list(both, both_weights, n_nodes)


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


def _run_starts(keys: Array) -> Array:
    starts = arrays.namespace(keys).ones(len(keys), dtype=bool)
    starts[1:] = keys[1:] != keys[:-1]
    return starts


def _without_repeats(keys: Array) -> Array:
    if arrays.on_device(keys):
        return keys[_run_starts(keys)]
    kept = 0
    for start in range(0, len(keys), CHUNK):  # in place, to halve the peak memory
        chunk = keys[start : start + CHUNK]
        is_new = _run_starts(chunk)
        is_new[0] = kept == 0 or chunk[0] != keys[kept - 1]
        distinct = chunk[is_new]
        keys[kept : kept + len(distinct)] = distinct
        kept += len(distinct)
    return keys[:kept]


def _from_sorted_keys(keys: Array, weights: Array | None, n_nodes: int) -> Csr:
    xp = arrays.namespace(keys)
    indptr = xp.searchsorted(keys, xp.arange(n_nodes + 1, dtype=np.int64) << 32)
    targets = keys.view(np.int32).reshape(-1, 2)[:, TARGET].copy()
    return Csr(indptr.astype(_offset_dtype(len(keys))), targets, weights)


_sum_runs = cuda.Elementwise(
    "sum_repeated_edges",
    "int64 start, int64 stop, raw float64 weights",
    "float64 total",
    "total = 0; for (i64 edge = start; edge < stop; ++edge) total += weights[edge]",
)


def _merge_weighted_on_device(keys: Array, weights: Array, n_nodes: int) -> Csr:
    cp = cuda.cupy()
    order = cp.argsort(keys)
    keys, weights = keys[order], weights[order]
    starts = cp.flatnonzero(_run_starts(keys))
    if len(starts) < len(keys):
        stops = cp.concatenate([starts[1:], cp.full(1, len(keys), dtype=np.int64)])
        keys, weights = keys[starts], _sum_runs(starts, stops, weights)
    return _from_sorted_keys(keys, weights, n_nodes)


def from_arrays(indptr: object, indices: object, weights: object | None) -> Csr:
    """Check and copy a caller's arrays. Rows may be unsorted and hold repeats."""
    targets = arrays.integer_array(indices, "indices")
    device = arrays.on_device(targets)
    offsets = arrays.placed(arrays.integer_array(indptr, "indptr"), device=device)
    _check_offsets(offsets, len(targets))
    arrays.check_range(targets, "indices", len(offsets) - 1)
    csr = Csr(
        arrays.contiguous(offsets, _offset_dtype(len(targets)), copy=True),
        arrays.contiguous(targets, np.int32, copy=True),
        edge_weights(weights, len(targets), device=device, copy=True),
    )
    return csr if _rows_ascend(csr) else from_edge_list(csr.edge_list(), csr.weights, csr.n_nodes)


def edge_weights(weights: object | None, n_edges: int, *, device: bool, copy: bool) -> Array | None:
    if weights is None:
        return None
    values = arrays.as_array(weights, "weights", ndim=1)
    if values.dtype == object:  # a database's decimals, or a pandas column of Python numbers
        values = np.array([_weight(*entry) for entry in enumerate(values)], dtype=np.float64)
    values = arrays.real_array(values, "weights")
    arrays.check_length(values, "weights", n_edges, per="edge")
    return arrays.contiguous(arrays.placed(values, device=device), np.float64, copy=copy)


def _weight(row: int, value: object) -> float:
    if isinstance(value, float | numbers.Real | Decimal):
        with suppress(OverflowError, ValueError, TypeError):
            return float(value)
    raise InputError(f"weights[{row}] is {value!r:.80}, but weights must hold real numbers")


def check_node_count(n_nodes: int) -> None:
    if n_nodes >= arrays.INT32_MAX:
        raise InputError(f"a graph holds under {arrays.INT32_MAX:,} nodes, not {n_nodes:,}")


def _check_offsets(indptr: Array, n_entries: int) -> None:
    if len(indptr) == 0:
        raise InputError("indptr is empty, but needs one entry per node and one more")
    check_node_count(len(indptr) - 1)
    first, last = int(indptr[0]), int(indptr[-1])
    if (first, last) != (0, n_entries):
        raise InputError(
            f"indptr runs from {first} to {last}, but must run from 0 to {n_entries}, "
            "the length of indices"
        )
    falls = indptr[1:] < indptr[:-1]
    if bool(falls.any()):
        arrays.refuse_first(indptr[:-1], falls, "indptr", "the next is less; it must never fall")


def _rows_ascend(csr: Csr) -> bool:
    in_order = arrays.namespace(csr.indices).empty(csr.n_entries + 1, dtype=bool)
    in_order[1:-1] = csr.indices[1:] > csr.indices[:-1]
    in_order[csr.indptr] = True  # where a row starts or ends
    return bool(in_order.all())


def check_symmetric(csr: Csr) -> None:
    mirror = csr.transposed()
    differs = csr.indices != mirror.indices
    if not bool((csr.indptr == mirror.indptr).all()) or bool(differs.any()):
        keys = [arrays.to_host(side.edge_list()).view(np.int64) for side in (csr, mirror)]
        source, target = divmod(int(np.setdiff1d(keys[0], keys[1])[0]), 1 << 32)
        problem = f"it has the edge {source} -> {target} and not the reverse"
    elif csr.weights is None:
        return
    else:
        xp = arrays.namespace(csr.weights)
        both_nan = xp.isnan(csr.weights) & xp.isnan(mirror.weights)
        differs = (csr.weights != mirror.weights) & ~both_nan
        if not bool(differs.any()):
            return
        entry = int(arrays.to_host(differs).argmax())
        source, target = int(csr.edge_rows()[entry]), int(csr.indices[entry])
        problem = f"the edge {source} -> {target} and its reverse differ in weight"
    raise InputError(
        f"directed=False needs a symmetric matrix, but {problem}. "
        "Pass directed=True, then call to_undirected()"
    )
