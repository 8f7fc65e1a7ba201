"""Check a caller's CSR arrays and weights, and copy them into canonical form."""

import numbers
from contextlib import suppress
from decimal import Decimal

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array
from warpwood.errors import InputError
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.csr import Csr, check_node_count, from_edge_list, offset_dtype
from warpwood.graphs.labels import Labels


def with_labels(edges: Csr, directed: object, labels: object | None) -> tuple[Adjacency, Labels]:
    if not scalars.flag(directed, "directed"):
        edges = as_symmetric(edges)
    names = Labels(edges.n_nodes)
    if labels is not None:
        names = Labels.checked(labels, "labels")
        arrays.check_length(names.array, "labels", edges.n_nodes, per="node")
    return Adjacency(edges, symmetric=not directed), names


def from_arrays(
    indptr: object, indices: object, weights: object | None, repeats: str | None = "sum"
) -> Csr:
    """Check and copy a caller's arrays. Rows may be unsorted and hold repeats."""
    targets = arrays.integer_array(indices, "indices")
    device = arrays.on_device(targets)
    offsets = arrays.placed(arrays.integer_array(indptr, "indptr"), device=device)
    _check_offsets(offsets, len(targets))
    arrays.check_range(targets, "indices", len(offsets) - 1)
    csr = Csr(
        arrays.contiguous(offsets, offset_dtype(len(targets)), copy=True),
        arrays.contiguous(targets, np.int32, copy=True),
        edge_weights(weights, len(targets), device=device, copy=True),
    )
    if repeats != "count" and _rows_ascend(csr):
        return csr
    return from_edge_list(csr.edge_list(), csr.weights, csr.n_nodes, repeats)


def edge_weights(
    weights: object | None, n_edges: int, *, device: bool, copy: bool, name: str = "weights"
) -> Array | None:
    if weights is None:
        return None
    values = arrays.as_array(weights, name, ndim=1)
    if values.dtype == object:  # a database's decimals, or a pandas column of Python numbers
        values = np.array([_weight(name, *entry) for entry in enumerate(values)], dtype=np.float64)
    values = arrays.real_array(values, name)
    arrays.check_length(values, name, n_edges, per="edge")
    return arrays.contiguous(arrays.placed(values, device=device), np.float64, copy=copy)


def _weight(name: str, row: int, value: object) -> float:
    if isinstance(value, float | numbers.Real | Decimal):
        with suppress(OverflowError, ValueError, TypeError):
            return float(value)
    raise InputError(f"{name}[{row}] is {value!r:.80}, but weights must hold real numbers")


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


def as_symmetric(csr: Csr) -> Csr:
    """Rows that must be symmetric. An edge's length is the least that either of its ends lists."""
    check_symmetric(csr)
    if csr.lengths is None:
        return csr
    mirrored = csr.by_length().transposed().weights
    return csr.with_lengths(arrays.namespace(mirrored).minimum(csr.lengths, mirrored))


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
