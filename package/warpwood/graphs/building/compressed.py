"""Check a caller's CSR arrays or sparse matrix, and copy them into canonical form."""

import numbers
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array
from warpwood.errors import InputError
from warpwood.graphs import csr
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.csr import Csr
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
    rows = Csr(
        arrays.contiguous(offsets, csr.offset_dtype(len(targets)), copy=True),
        arrays.contiguous(targets, np.int32, copy=True),
        edge_weights(weights, len(targets), device=device, copy=True),
    )
    if repeats != "count" and _rows_ascend(rows):
        return rows
    return csr.from_edge_list(rows.edge_list(), rows.weights, rows.n_nodes, repeats)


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
    csr.check_node_count(len(indptr) - 1)
    first, last = int(indptr[0]), int(indptr[-1])
    if (first, last) != (0, n_entries):
        raise InputError(
            f"indptr runs from {first} to {last}, but must run from 0 to {n_entries}, "
            "the length of indices"
        )
    falls = indptr[1:] < indptr[:-1]
    if bool(falls.any()):
        arrays.refuse_first(indptr[:-1], falls, "indptr", "the next is less; it must never fall")


def _rows_ascend(rows: Csr) -> bool:
    in_order = arrays.namespace(rows.indices).empty(rows.n_entries + 1, dtype=bool)
    in_order[1:-1] = rows.indices[1:] > rows.indices[:-1]
    in_order[rows.indptr] = True  # where a row starts or ends
    return bool(in_order.all())


def as_symmetric(rows: Csr) -> Csr:
    """Rows that must be symmetric. An edge's length is the least that either of its ends lists."""
    check_symmetric(rows)
    if rows.lengths is None:
        return rows
    mirrored = rows.by_length().transposed().weights
    return rows.with_lengths(arrays.namespace(mirrored).minimum(rows.lengths, mirrored))


def check_symmetric(rows: Csr) -> None:
    mirror = rows.transposed()
    differs = rows.indices != mirror.indices
    if not bool((rows.indptr == mirror.indptr).all()) or bool(differs.any()):
        keys = [arrays.to_host(side.edge_list()).view(np.int64) for side in (rows, mirror)]
        source, target = divmod(int(np.setdiff1d(keys[0], keys[1])[0]), 1 << 32)
        problem = f"it has the edge {source} -> {target} and not the reverse"
    elif rows.weights is None:
        return
    else:
        xp = arrays.namespace(rows.weights)
        both_nan = xp.isnan(rows.weights) & xp.isnan(mirror.weights)
        differs = (rows.weights != mirror.weights) & ~both_nan
        if not bool(differs.any()):
            return
        entry = int(arrays.to_host(differs).argmax())
        source, target = int(rows.edge_rows()[entry]), int(rows.indices[entry])
        problem = f"the edge {source} -> {target} and its reverse differ in weight"
    raise InputError(
        f"directed=False needs a symmetric matrix, but {problem}. "
        "Pass directed=True, then call to_undirected()"
    )


def from_matrix(matrix: Any, repeats: str | None) -> Csr:
    """The matrix's arrays are checked here: SciPy's own conversions trust them, and can crash."""
    if not hasattr(matrix, "tocsr"):
        raise InputError(
            f"matrix must be a sparse matrix, not {type(matrix).__name__}; "
            "wrap a dense one in scipy.sparse.csr_array"
        )
    if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"matrix must be square, but has shape {matrix.shape}")
    n_nodes = matrix.shape[0]
    csr.check_node_count(n_nodes)
    if matrix.format in ("csr", "csc"):
        arrays.check_length(matrix.indptr, "indptr", n_nodes + 1, per="row, and one more")
        rows = from_arrays(matrix.indptr, matrix.indices, _values(matrix), repeats)
        rows = rows.carried(Csr.transposed) if matrix.format == "csc" else rows
    else:
        listed = matrix if matrix.format == "coo" else matrix.tocoo()
        rows = _from_coordinates(listed, n_nodes, repeats)
    if repeats == "count" or rows.weights is None or rows.lengths is not None:
        return rows
    return Csr(rows.indptr, rows.indices, None) if bool((rows.weights == 1).all()) else rows


def _values(matrix: Any) -> Any | None:
    return None if matrix.dtype == np.bool_ and bool(matrix.data.all()) else matrix.data


def _from_coordinates(matrix: Any, n_nodes: int, repeats: str | None) -> Csr:
    device = arrays.on_device(matrix.data)
    edges = csr.new_edge_list(arrays.namespace(matrix.data), len(matrix.data), room_to_mirror=False)
    for end, name in ((csr.SOURCE, "row"), (csr.TARGET, "col")):
        ids = arrays.integer_array(getattr(matrix, name), f"matrix.{name}")
        arrays.check_length(ids, f"matrix.{name}", len(edges), per="value")
        arrays.check_range(ids, f"matrix.{name}", n_nodes)
        edges[:, end] = ids
    weights = edge_weights(_values(matrix), len(edges), device=device, copy=False)
    return csr.from_edge_list(edges, weights, n_nodes, repeats)
