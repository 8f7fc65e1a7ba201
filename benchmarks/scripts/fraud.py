"""Rings and go-betweens among accounts that pay each other. Give it wiki-Vote.txt."""

import random
import sys

import networkx as nx

N_SAMPLES, SAMPLE_SEED = 200, 0


def build(path):
    draw, G = random.Random(0), nx.DiGraph()
    for payer, payee in nx.read_edgelist(path, create_using=nx.DiGraph).edges:
        amount = round(1 + draw.lognormvariate(4, 1), 2)
        G.add_edge(f"account-{payer}", f"account-{payee}", amount=amount)
    return G


def analyse(G):
    return {
        "components": list(nx.weakly_connected_components(G)),
        "pagerank": nx.pagerank(G, weight="amount"),
        "betweenness": nx.betweenness_centrality(G, k=N_SAMPLES, weight="amount", seed=SAMPLE_SEED),
        "clustering": nx.clustering(G),
        "communities": nx.community.louvain_communities(G, weight="amount"),
    }


if __name__ == "__main__":
    answers = analyse(build(sys.argv[1]))
    print(f"{len(answers['components'])} components, {len(answers['communities'])} communities")
    for name in ("pagerank", "betweenness", "clustering"):
        print(f"{name}: highest at {max(answers[name], key=answers[name].get)}")
