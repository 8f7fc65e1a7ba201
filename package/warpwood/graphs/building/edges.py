"""Turn two columns of node ids into labels and edges between their positions."""

import numbers
from collections.abc import Hashable, Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.graphs import csr
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.building.compressed import edge_weights
from warpwood.graphs.labels import Labels, as_arrow, as_list, label_array, widened
from warpwood.runtime import cpu

# A column is an integer array on the host or the GPU, an Arrow chunked array of strings, or a
# NumPy array of other objects.
Column = Any

# Hashing or sorting one id takes as long as several of the items that `cpu.interruptibly` counts.
_WORK_PER_ID = 8


def convert(
    sources: object,
    targets: object,
    weights: object | None,
    *,
    directed: bool,
    nodes: object | None,
    repeats: str | None,
    names: Sequence[str] = ("sources", "targets", "weights"),
    kinds: Sequence[Hashable] | None = None,
) -> tuple[Adjacency, Labels]:
    """`names` are what errors call the three columns. Two `kinds` make the graph bipartite."""
    directed, repeats = scalars.flag(directed, "directed"), csr.check_repeats(repeats)
    labels, edges = _encode_edges(
        sources, targets, nodes, names, kinds, room_to_mirror=not directed
    )
    n_edges, device = len(edges) if directed else len(edges) // 2, arrays.on_device(edges)
    values = edge_weights(weights, n_edges, device=device, copy=False, name=names[2])
    build = csr.from_edge_list if directed else csr.from_undirected_edge_list
    return Adjacency(build(edges, values, labels.size, repeats), symmetric=not directed), labels


def both_ways(sources: Column, targets: Column, weights: Any, undirected: HostArray) -> list[Any]:
    """A mixed graph's edges as directed ones: each undirected edge is also listed backwards."""
    if isinstance(sources, np.ndarray):
        ends = np.concatenate([sources, targets])
    else:
        import pyarrow as pa

        ends = pa.chunked_array([*sources.chunks, *targets.chunks])
    rows, mirrored = (
        np.arange(len(sources)),
        np.flatnonzero(undirected & np.not_equal(sources, targets)),
    )
    return [
        ends.take(np.r_[rows, mirrored + len(rows)]),
        ends.take(np.r_[rows + len(rows), mirrored]),
        None if weights is None else weights[np.r_[rows, mirrored]],
    ]


def _encode_edges(
    sources: object,
    targets: object,
    nodes: object | None,
    names: Sequence[str],
    kinds: Sequence[Hashable] | None,
    *,
    room_to_mirror: bool,
) -> tuple[Labels, Array]:
    """The labels, and an edge list that lives where `sources` does."""
    columns = [_id_column(sources, names[0]), _id_column(targets, names[1])]
    n_edges = len(columns[0])
    arrays.check_length(columns[1], "targets", n_edges, per="source")
    device = arrays.on_device(columns[0])
    if arrays.on_device(columns[1]) != device:
        raise InputError("sources and targets must both be on the GPU, or both on the host")
    xp = arrays.namespace(columns[0])
    edges = csr.new_edge_list(xp, n_edges, room_to_mirror)
    outputs = [edges[:n_edges, end] for end in (csr.SOURCE, csr.TARGET)]
    if not n_edges:
        labels = Labels(0)
    elif kinds is None:
        labels = _encode(columns, outputs)
    else:
        labels = _encode_apart(columns, outputs, kinds)
    if nodes is not None:
        listed = Labels.checked(nodes, "nodes")
        _refuse_null_and_float(listed.array, "nodes")
        moved = listed.find(labels.array)
        if (moved < 0).any():
            absent = labels.at(np.flatnonzero(moved < 0)[:1])[0]
            raise InputError(f"nodes must list every node, but lacks {absent!r}, which has an edge")
        for output in outputs:
            _look_up(xp.asarray(moved), output, 0, output)
        labels = listed
    csr.check_node_count(labels.size)
    return labels, edges


def _id_column(value: Any, name: str) -> Column:
    if arrays.on_device(value) or (
        isinstance(value, np.ndarray) and value.dtype.kind not in "OUST"
    ):
        return _integer_column(arrays.as_array(value, name, ndim=1), name)
    if isinstance(value, set | frozenset):
        raise InputError(f"{name} is a set, whose order cannot pair it with the other ends")
    import pyarrow as pa

    from warpwood.io.columns import from_strings

    if (column := as_arrow(value)) is not None:
        return _arrow_column(column, name)
    items = as_list(value, name)
    if set(map(type, items)) <= {str, np.str_}:
        try:
            return pa.chunked_array([from_strings(items)])
        except UnicodeError:
            pass  # lone surrogates, which Arrow cannot hold
    objects = label_array(items)
    _refuse_null_and_float(objects, name)
    return objects


def _integer_column(ids: Array, name: str) -> Array:
    if ids.size and ids.dtype.kind not in "iu":
        raise InputError(_wrong_type(name, ids.dtype))
    return ids


def _arrow_column(column: Any, name: str) -> Column:
    import pyarrow as pa

    from warpwood.io.columns import to_numpy

    if column.null_count:
        row = int(column.is_null().to_numpy().argmax())
        raise InputError(f"{name}[{row}] is null, but every edge needs both its nodes")
    if pa.types.is_integer(column.type):
        return to_numpy(column.chunk(0) if column.num_chunks == 1 else column.combine_chunks())
    if column.type == pa.large_string():
        return column
    if len(column) and not (pa.types.is_temporal(column.type) or "binary" in str(column.type)):
        raise InputError(_wrong_type(name, column.type))
    return label_array(column.to_pylist())


def _wrong_type(name: str, found: object) -> str:
    return f"{name} holds {found} values, but node ids must be integers or strings; convert them"


def _refuse_null_and_float(ids: HostArray, name: str) -> None:
    def is_refused(kind: type) -> bool:
        inexact = issubclass(kind, numbers.Real) and not issubclass(kind, numbers.Integral)
        return inexact or kind.__name__ in ("NoneType", "NAType", "NaTType")

    if ids.dtype == object and any(map(is_refused, set(map(type, ids)))):
        row = next(row for row, label in enumerate(ids) if is_refused(type(label)))
        raise InputError(
            f"{name}[{row}] is {ids[row]!r}, but a node id can be neither null nor floating-point"
        )


def _encode(columns: Sequence[Column], outputs: Sequence[Array]) -> Labels:
    """Write each id's position among the sorted labels into `outputs`."""
    if not any(hasattr(column, "dtype") for column in columns):
        return _encode_by_hashing(columns, outputs)
    if all(hasattr(column, "dtype") and column.dtype != object for column in columns):
        low = min(int(column.min()) for column in columns)
        high = max(int(column.max()) for column in columns)
        if high < 2**63 or low >= 0:
            return _encode_integers(columns, outputs, low, high)
        if arrays.on_device(columns[0]):
            raise InputError(f"ids on the GPU must fit one 64-bit type, but span {low} to {high}")
    return _encode_objects([as_list(column, "ids") for column in columns], outputs)


def _encode_apart(
    columns: Sequence[Column], outputs: Sequence[Array], kinds: Sequence[Hashable]
) -> Labels:
    """Each column has nodes of its own, labelled (kind, id). The sources' come first."""
    pairs: list[tuple[Hashable, Hashable]] = []
    for column, output, kind in zip(columns, outputs, kinds, strict=True):
        ids = _encode([column], [output])
        csr.check_node_count(len(pairs) + ids.size)
        output[:] = output + np.int32(len(pairs))
        pairs += zip(repeat(kind), ids.at(slice(None)))
    return Labels(len(pairs), label_array(pairs))


def _encode_integers(
    columns: Sequence[Array], outputs: Sequence[Array], low: int, high: int
) -> Labels:
    dtype = np.int64 if high < 2**63 else np.uint64
    if arrays.on_device(columns[0]):
        cp = arrays.namespace(columns[0])
        ids = [column.astype(dtype, copy=False) for column in columns]
        distinct = cp.unique(cp.concatenate(ids))
        for column, output in zip(ids, outputs, strict=True):
            output[:] = cp.searchsorted(distinct, column)
        return Labels(len(distinct), distinct)
    # A table over the range of ids is the fastest lookup, where it is no larger than the input.
    if dtype is np.int64 and high - low < max(len(columns[0]), 1 << 16):
        return _encode_by_table(columns, outputs, low, high)
    import pyarrow as pa

    from warpwood.io.columns import from_numpy

    columns = [pa.chunked_array([from_numpy(ids.astype(dtype, copy=False))]) for ids in columns]
    return _encode_by_hashing(columns, outputs)


def _encode_by_table(
    columns: Sequence[HostArray], outputs: Sequence[HostArray], low: int, high: int
) -> Labels:
    occurs = np.zeros(high - low + 1, dtype=bool)
    for column in columns:
        for start in range(0, len(column), csr.CHUNK):
            occurs[column[start : start + csr.CHUNK].astype(np.int64, copy=False) - low] = True
    table = np.cumsum(occurs, dtype=np.int32) - np.int32(1)
    for column, output in zip(columns, outputs, strict=True):
        _look_up(table, column, low, output)
    distinct = np.flatnonzero(occurs) + low
    return Labels(len(distinct), None if low == 0 and occurs.all() else distinct)


def _look_up(table: Array, ids: Array, low: int, output: Array) -> None:
    """`output[:] = table[ids - low]`, with no temporary of that size on the host."""
    if arrays.on_device(ids):
        output[:] = table[ids - low]
        return

    def look_up(start: int, stop: int, _worker: int) -> None:
        output[start:stop] = table.take(ids[start:stop].astype(np.int64, copy=False) - low)

    cpu.run_ranges(look_up, len(ids), csr.CHUNK)


def _encode_by_hashing(columns: Sequence[Any], outputs: Sequence[HostArray]) -> Labels:
    """Arrow's hash table, for strings and for scattered integers."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from warpwood.io.columns import to_numpy, to_strings

    chunks = [chunk for column in columns for chunk in column.chunks]
    ids = pa.chunked_array(chunks)
    encoded = cpu.interruptibly(ids.dictionary_encode, len(ids) * _WORK_PER_ID)
    dictionary = encoded.chunks[-1].dictionary
    order = cpu.interruptibly(lambda: pc.sort_indices(dictionary), len(dictionary) * _WORK_PER_ID)
    rank = np.empty(len(order), dtype=np.int32)
    rank[to_numpy(order)] = np.arange(len(order), dtype=np.int32)
    codes = pa.chunked_array([chunk.indices for chunk in encoded.chunks])
    n_edges = len(outputs[0])
    for end, output in enumerate(outputs):
        done = 0
        for chunk in codes.slice(end * n_edges, n_edges).chunks:
            _look_up(rank, to_numpy(chunk), 0, output[done : done + len(chunk)])
            done += len(chunk)
    distinct = cpu.interruptibly(lambda: dictionary.take(order), len(dictionary) * _WORK_PER_ID)
    is_text = distinct.type == pa.large_string()
    return Labels(len(distinct), to_strings(distinct) if is_text else widened(to_numpy(distinct)))


def _encode_objects(columns: Sequence[list[Any]], outputs: Sequence[HostArray]) -> Labels:
    try:
        distinct = list(dict.fromkeys(chain.from_iterable(columns)))
    except TypeError as error:
        raise InputError(f"node ids must be hashable: {error}") from error
    try:
        distinct = sorted(distinct)
    except (TypeError, ArithmeticError):  # labels of several types: group them by type
        distinct.sort(key=lambda label: (type(label).__name__, _sortable(label)))
    position = {label: index for index, label in enumerate(distinct)}
    for column, output in zip(columns, outputs, strict=True):
        output[:] = np.fromiter(map(position.__getitem__, column), np.int32, len(column))
    return Labels(len(distinct), label_array(distinct))


def _sortable(label: object) -> Any:
    return label if isinstance(label, numbers.Integral | str) else repr(label)
