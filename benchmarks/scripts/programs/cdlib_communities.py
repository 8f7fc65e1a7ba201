"""cdlib: greedy modularity, mean distances within its communities, and Girvan-Newman."""

import networkx as nx
from cdlib import algorithms, evaluation


def run(scale):
    G = nx.powerlaw_cluster_graph(round(2000 * scale), 4, 0.3, seed=0)
    found = algorithms.greedy_modularity(G)
    distances = evaluation.avg_distance(G, found, summary=False)
    small = nx.planted_partition_graph(4, round(40 * scale), 0.2, 0.006, seed=0)
    return repr(
        (found.communities, distances, algorithms.girvan_newman(small, level=3).communities)
    )
