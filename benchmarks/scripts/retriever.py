"""What is related to each query's nodes, in the part that may be shown. Give it wiki-Vote.txt."""

import random
import sys

import networkx as nx

N_QUERIES = 100


def build(path):
    G, draw = nx.read_edgelist(path, nodetype=int, create_using=nx.DiGraph), random.Random(0)
    return G.subgraph([node for node in G if draw.random() < 0.8])


def queries(nodes):
    draw = random.Random(1)
    return [draw.sample(nodes, 3) for _ in range(N_QUERIES)]


def analyse(view):
    return {
        f"query {number}": nx.pagerank(view, personalization=dict.fromkeys(seeds, 1))
        for number, seeds in enumerate(queries(sorted(view)))
    }


if __name__ == "__main__":
    for query, scores in analyse(build(sys.argv[1])).items():
        print(f"{query}: {sorted(scores, key=scores.get, reverse=True)[:5]}")
