"""Read a SciPy or cupyx sparse matrix as a graph's rows."""

from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.errors import InputError
from warpwood.graphs import csr
from warpwood.graphs.building import compressed


def matrix_rows(matrix: Any, repeats: str | None) -> csr.Csr:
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
        rows = compressed.from_arrays(matrix.indptr, matrix.indices, _values(matrix), repeats)
        rows = rows.carried(csr.Csr.transposed) if matrix.format == "csc" else rows
    else:
        listed = matrix if matrix.format == "coo" else matrix.tocoo()
        rows = _from_coordinates(listed, n_nodes, repeats)
    if repeats == "count" or rows.weights is None or rows.lengths is not None:
        return rows
    return csr.Csr(rows.indptr, rows.indices, None) if bool((rows.weights == 1).all()) else rows


def _values(matrix: Any) -> Any | None:
    return None if matrix.dtype == np.bool_ and bool(matrix.data.all()) else matrix.data


def _from_coordinates(matrix: Any, n_nodes: int, repeats: str | None) -> csr.Csr:
    device = arrays.on_device(matrix.data)
    edges = csr.new_edge_list(arrays.namespace(matrix.data), len(matrix.data), room_to_mirror=False)
    for end, name in ((csr.SOURCE, "row"), (csr.TARGET, "col")):
        ids = arrays.integer_array(getattr(matrix, name), f"matrix.{name}")
        arrays.check_length(ids, f"matrix.{name}", len(edges), per="value")
        arrays.check_range(ids, f"matrix.{name}", n_nodes)
        edges[:, end] = ids
    weights = compressed.edge_weights(_values(matrix), len(edges), device=device, copy=False)
    return csr.from_edge_list(edges, weights, n_nodes, repeats)
