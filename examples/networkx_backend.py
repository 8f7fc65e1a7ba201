"""Speed up existing NetworkX code: which papers matter, and what did the top one influence?"""

import networkx as nx


def study(citations: nx.DiGraph) -> tuple[int, dict[int, int], int]:
    """Plain NetworkX code, with no mention of warpwood."""
    scores = nx.pagerank(citations)
    top_paper = max(scores, key=scores.__getitem__)
    hops = nx.single_target_shortest_path_length(citations, top_paper)
    return top_paper, hops, nx.number_weakly_connected_components(citations)


# Each paper cites three earlier ones, and prefers those that are often cited.
links = nx.barabasi_albert_graph(20_000, 3, seed=0).edges
citations = nx.DiGraph((max(link), min(link)) for link in links)

with nx.config.backend_priority(algos=["warpwood"]):  # or NETWORKX_BACKEND_PRIORITY=warpwood
    top_paper, hops, n_fields = study(citations)

print(f"Paper {top_paper} ranks highest.")
print(f"{len(hops) - 1:,} papers build on it, through at most {max(hops.values())} citations.")
print(f"Unconnected fields: {n_fields}")

assert (top_paper, hops, n_fields) == study(citations)
print("NetworkX alone gives the same answers.")
