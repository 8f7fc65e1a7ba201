"""Turn two columns of node ids, or a frame's, into labels and edges between their positions."""

import numbers
from collections.abc import Hashable, Sequence
from contextlib import suppress
from itertools import chain, repeat
from typing import Any

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.graphs import csr
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.building.compressed import edge_weights
from warpwood.graphs.building.unused import Unused
from warpwood.graphs.labels import Labels, as_arrow, as_list, label_array, widened
from warpwood.io import frames
from warpwood.runtime import cpu

# A column is an integer array on the host or the GPU, an Arrow chunked array of strings, or a
# NumPy array of other objects.
Column = Any

# Hashing or sorting one id takes as long as several of the items that `cpu.interruptibly` counts.
_WORK_PER_ID = 8


def from_columns(
    sources: object,
    targets: object,
    weights: object | None,
    directed: bool,
    repeats: str | None,
    *,
    nodes: object | None = None,
    kinds: Sequence[Hashable] | None = None,
    names: Sequence[str] = ("sources", "targets", "weights"),
) -> tuple[Adjacency, Labels]:
    """Two `kinds` make the graph bipartite. `names` are what errors call the three columns."""
    directed, repeats = scalars.flag(directed, "directed"), csr.check_repeats(repeats)
    columns = [_id_column(sources, names[0]), _id_column(targets, names[1])]
    n_edges, device = len(columns[0]), arrays.on_device(columns[0])
    arrays.check_length(columns[1], "targets", n_edges, per="source")
    if arrays.on_device(columns[1]) != device:
        raise InputError("sources and targets must both be on the GPU, or both on the host")
    edges = csr.new_edge_list(arrays.namespace(columns[0]), n_edges, room_to_mirror=not directed)
    outputs = [edges[:n_edges, end] for end in (csr.SOURCE, csr.TARGET)]
    labels = Labels(0)
    if n_edges:
        labels = _encode_apart(columns, outputs, kinds) if kinds else _encode(columns, outputs)
    del columns  # they may be copies, and sorting needs the memory
    if nodes is not None:
        labels = _renumber(outputs, labels, Labels.checked(nodes, "nodes"))
    csr.check_node_count(labels.size)
    values = edge_weights(weights, n_edges, device=device, copy=False, name=names[2])
    build = csr.from_edge_list if directed else csr.from_undirected_edge_list
    return Adjacency(build(edges, values, labels.size, repeats), symmetric=not directed), labels


def from_frame(
    frame: Any,
    source: Hashable,
    target: Hashable,
    weight: Hashable | None,
    directed: bool,
    repeats: str | None,
    bipartite: bool,
) -> tuple[Adjacency, Labels, Unused]:
    if not all(isinstance(name, Hashable) for name in (source, target, weight)):
        raise InputError(
            "from_frame takes the names of columns; for columns, call Graph.from_edges"
        )
    # Without weights, the other columns' names are wanted too.
    table = frames.collect(frame, "frame", () if weight is None else (source, target, weight))
    sources = table.columns[table.position(source, "source")]
    targets = table.columns[table.position(target, "target")]
    names = [f"frame[{name!r}]" for name in (source, target, weight)]
    weights = None
    if bipartite and source == target:
        raise InputError(f"a bipartite graph needs two columns, but both ends are {source!r}")
    if weight is not None:
        column = table.columns[table.position(weight, "weight")]
        device = arrays.on_device(column)
        weights = edge_weights(column, len(sources), device=device, copy=False, name=names[2])
        missing = arrays.namespace(weights).isnan(weights)
        if bool(missing.any()):
            arrays.refuse_first(weights, missing, names[2], "every edge needs a weight")
    kinds = (source, target) if bipartite else None
    adjacency, labels = from_columns(
        sources, targets, weights, directed, repeats, kinds=kinds, names=names
    )
    others = tuple(str(name) for name in table.labels if name not in (source, target))
    return adjacency, labels, Unused(others if adjacency.csr.weights is None else ())


def both_ways(sources: Column, targets: Column, weights: Any, undirected: Any) -> list[Any]:
    """Directed edges, followed by the reverse of each that `undirected` marks and is no loop."""
    mirrored = undirected & np.not_equal(sources, targets)

    def extended(column: Column, other: Column) -> Column:
        if isinstance(column, np.ndarray):
            return np.concatenate([column, other[mirrored]])
        import pyarrow as pa

        return pa.chunked_array([*column.chunks, *other.filter(mirrored).chunks])

    weights = None if weights is None else extended(weights, weights)
    return [extended(sources, targets), extended(targets, sources), weights]


def _renumber(outputs: Sequence[Array], labels: Labels, nodes: Labels) -> Labels:
    """Turn positions in `labels` into positions in the caller's `nodes`, and return those."""
    _refuse_null_and_float(nodes.array, "nodes")
    moved = nodes.find(labels.array)
    if (moved < 0).any():
        absent = labels.at(np.flatnonzero(moved < 0)[:1])[0]
        raise InputError(f"nodes must list every node, but lacks {absent!r}, which has an edge")
    for output in outputs:
        _look_up(arrays.namespace(output).asarray(moved), output, 0, output)
    return nodes


def _id_column(value: Any, name: str) -> Column:
    is_numeric = isinstance(value, np.ndarray) and value.dtype.kind not in "OUST"
    if is_numeric or arrays.on_device(value):
        ids = arrays.as_array(value, name, ndim=1)
        if ids.size and ids.dtype.kind not in "iu":
            raise InputError(_wrong_type(name, ids.dtype))
        return ids
    if isinstance(value, set | frozenset):
        raise InputError(f"{name} is a set, whose order cannot pair it with the other ends")
    import pyarrow as pa

    from warpwood.io.columns import from_strings, to_numpy

    if (column := as_arrow(value)) is None:
        items = as_list(value, name)
        if set(map(type, items)) <= {str, np.str_}:
            with suppress(UnicodeError):  # lone surrogates, which Arrow cannot hold
                return pa.chunked_array([from_strings(items)])
        objects = label_array(items)
        _refuse_null_and_float(objects, name)
        return objects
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
    return _encode_by_hashing([ids.astype(dtype, copy=False) for ids in columns], outputs)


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

    from warpwood.io.columns import from_numpy, to_numpy, to_strings

    if isinstance(columns[0], np.ndarray):
        ids = pa.chunked_array([from_numpy(column) for column in columns])
    else:
        ids = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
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
