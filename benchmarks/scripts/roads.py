"""Routes, bottlenecks and remote places on a road map. Give it minnesota.smat."""

import random
import sys
from pathlib import Path

import networkx as nx

N_ROUTES = 500


def build(path):
    draw, G = random.Random(0), nx.MultiDiGraph()
    for line in Path(path).read_text().splitlines()[1:]:
        start, end, _ = map(int, line.split())
        G.add_edge(start, end, travel_time=draw.uniform(30, 600))
        if draw.random() < 0.02:  # a second road between the same junctions
            G.add_edge(start, end, travel_time=draw.uniform(30, 600))
    return G


def trips(junctions):
    draw = random.Random(1)
    return [draw.sample(junctions, 2) for _ in range(N_ROUTES)]


def analyse(G):
    parts = list(nx.strongly_connected_components(G))
    roads = G.subgraph(max(parts, key=len)).copy()
    return {
        "strong components": parts,
        "routes": [
            nx.shortest_path(roads, start, end, weight="travel_time")
            for start, end in trips(sorted(roads))
        ],
        "betweenness": nx.betweenness_centrality(roads, weight="travel_time"),
        "closeness": nx.closeness_centrality(roads, distance="travel_time"),
        "eccentricity": nx.eccentricity(roads, weight="travel_time"),
    }


if __name__ == "__main__":
    answers = analyse(build(sys.argv[1]))
    print(f"the longest route passes {max(map(len, answers['routes']))} junctions")
    for name in ("betweenness", "closeness", "eccentricity"):
        print(f"{name}: highest at {max(answers[name], key=answers[name].get)}")
