"""A graph's edges in other libraries' forms."""

from typing import Any

from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.labels import Labels


def to_networkx(graph: Adjacency, labels: Labels) -> Any:
    import networkx as nx

    G = nx.Graph() if graph.symmetric else nx.DiGraph()
    G.add_nodes_from((label, {}) for label in labels.at(slice(None)))  # a label may be a pair
    edges = graph.edges_once()
    ends = labels.at(edges.edge_rows()), labels.at(edges.indices)
    if edges.weights is None:
        G.add_edges_from(zip(*ends, strict=True))
    else:
        G.add_weighted_edges_from(zip(*ends, edges.weights.tolist(), strict=True))
    return G


def to_arrow(graph: Adjacency, labels: Labels) -> Any:
    import pyarrow as pa

    from warpwood.io.columns import from_numpy

    edges, names = graph.edges_once(), labels.to_arrow()
    columns = {
        "source": names.take(from_numpy(edges.edge_rows())),
        "target": names.take(from_numpy(edges.indices)),
    }
    return pa.table(
        columns | ({} if edges.weights is None else {"weight": from_numpy(edges.weights)})
    )
