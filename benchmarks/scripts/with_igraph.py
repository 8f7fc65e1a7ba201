"""The scripts' work in igraph. Answers that mean what NetworkX's do are given under its names."""

import random

import igraph

from benchmarks.scripts import fraud as fraud_script
from benchmarks.scripts import retriever as retriever_script
from benchmarks.scripts import roads as roads_script


def build(G):
    return igraph.Graph.from_networkx(G, vertex_attr_hashable="node")


def social(g):
    n = g.vcount()
    cliques = g.transitivity_local_undirected(mode="zero")
    return {
        "betweenness": _by_node(g, g.betweenness(), scale=2 / ((n - 1) * (n - 2))),
        "closeness": _by_node(g, g.closeness()),
        "diameter": g.diameter(),
        "average path length": g.average_path_length(),
        "clustering": _by_node(g, cliques),
        "triangles": _by_node(
            g,
            [round(share * d * (d - 1) / 2) for share, d in zip(cliques, g.degree(), strict=True)],
        ),
        "core number": _by_node(g, g.coreness()),
        "eigenvector, unscaled": _by_node(g, g.eigenvector_centrality()),
    }


def roads(g):
    g = g.connected_components("strong").giant()
    n, nodes, times = g.vcount(), g.vs["node"], g.es["travel_time"]
    position = {node: index for index, node in enumerate(nodes)}
    routes = [
        g.get_shortest_path(position[start], position[end], times)
        for start, end in roads_script.trips(sorted(nodes))
    ]
    return {
        "routes": [[nodes[index] for index in route] for route in routes],
        "betweenness": _by_node(g, g.betweenness(weights=times), scale=1 / ((n - 1) * (n - 2))),
        "closeness": _by_node(g, g.closeness(mode="in", weights=times)),
        "eccentricity": _by_node(g, g.eccentricity(mode="out", weights=times)),
    }


def fraud(g):
    """igraph's clustering and Louvain are for undirected graphs only."""
    sample = random.Random(fraud_script.SAMPLE_SEED).sample(
        range(g.vcount()), fraud_script.N_SAMPLES
    )
    nodes, undirected = g.vs["node"], g.as_undirected(combine_edges="sum")
    return {
        "components": [{nodes[i] for i in part} for part in g.connected_components("weak")],
        "pagerank, converged": _by_node(g, g.pagerank(weights="amount")),
        "betweenness, unscaled": _by_node(g, g.betweenness(weights="amount", sources=sample)),
        "clustering, undirected": _by_node(
            g, undirected.transitivity_local_undirected(mode="zero")
        ),
        "communities, undirected": list(undirected.community_multilevel("amount")),
    }


def retriever(g):
    position = {node: index for index, node in enumerate(g.vs["node"])}
    return {
        f"query {number}, converged": _by_node(
            g, g.personalized_pagerank(reset_vertices=[position[seed] for seed in seeds])
        )
        for number, seeds in enumerate(retriever_script.queries(sorted(position)))
    }


def _by_node(g, values, scale=1):
    return {node: value * scale for node, value in zip(g.vs["node"], values, strict=True)}
