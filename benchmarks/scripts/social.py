"""Who matters in a social network, and how close-knit it is. Give it wiki-Vote.txt."""

import sys

import networkx as nx


def build(path):
    G = nx.read_edgelist(path, nodetype=int)
    return G.subgraph(max(nx.connected_components(G), key=len)).copy()


def analyse(G):
    return {
        "betweenness": nx.betweenness_centrality(G),
        "closeness": nx.closeness_centrality(G),
        "diameter": nx.diameter(G),
        "average path length": nx.average_shortest_path_length(G),
        "clustering": nx.clustering(G),
        "triangles": nx.triangles(G),
        "core number": nx.core_number(G),
        "eigenvector": nx.eigenvector_centrality(G),
    }


if __name__ == "__main__":
    for name, answer in analyse(build(sys.argv[1])).items():
        if isinstance(answer, dict):
            answer = f"highest at {sorted(answer, key=answer.get, reverse=True)[:5]}"
        print(f"{name}: {answer}")
