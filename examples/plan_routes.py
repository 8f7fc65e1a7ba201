"""Plan a trip through a town with a river, place a depot, and find the roads that it depends on."""

import numpy as np

import warpwood as ww

SIDE, BRIDGES = 30, (4, 21)


def town() -> ww.Graph:
    """A grid of streets in minutes, cut down the middle but for two bridges."""
    random, streets = np.random.default_rng(0), []
    for row, column in np.ndindex(SIDE, SIDE):
        if row + 1 < SIDE:
            streets.append((f"{row}/{column}", f"{row + 1}/{column}"))
        if column + 1 < SIDE and (column != SIDE // 2 or row in BRIDGES):
            streets.append((f"{row}/{column}", f"{row}/{column + 1}"))
    starts, ends = zip(*streets, strict=True)
    minutes = random.uniform(1, 3, len(streets))
    return ww.Graph.from_edges(starts, ends, minutes, directed=False, repeats="min")


def main() -> None:
    streets = town()
    trip = ww.shortest_paths(streets, "12/13", target="12/18")
    print(f"Across the river in {trip['12/18']:.0f} minutes:", *trip.path_to("12/18"))
    print(f"The longest trip takes {ww.diameter(streets, weighted=True):.0f} minutes")

    [(depot, _)] = ww.closeness_centrality(streets, weighted=True).top(1)
    nearby = ww.shortest_paths(streets, depot, cutoff=15)
    print(f"The best place for a depot is {depot}, within 15 minutes of {len(nearby)} corners")

    print("The busiest streets:")
    for (start, end), share in ww.edge_betweenness_centrality(streets, weighted=True, k=200).top(3):
        print(f"  {start} to {end} carries about {share:.0%} of all trips")


if __name__ == "__main__":
    main()
