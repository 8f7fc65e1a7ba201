def edges_of(graph):
    """{(source, target): weight} by label; the weight is None in an unweighted graph."""
    labels, entries = graph.labels.tolist(), graph.to_scipy().tocoo()
    weights = [None] * entries.nnz if graph.weights is None else entries.data.tolist()
    ends = zip(entries.row.tolist(), entries.col.tolist(), strict=True)
    return {(labels[a], labels[b]): w for (a, b), w in zip(ends, weights, strict=True)}
