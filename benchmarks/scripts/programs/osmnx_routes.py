"""OSMnx: 1,500 routes and 25 alternatives in a town of 3,600 junctions."""

import random

import networkx as nx
import osmnx as ox

from benchmarks.scripts.programs.town import junctions_and_streets


def build(side):
    places, streets = junctions_and_streets(side)
    G, draw = nx.MultiDiGraph(crs="EPSG:32633"), random.Random(1)
    G.add_nodes_from((node, {"x": x, "y": y}) for node, (x, y) in places.items())
    for number, (start, end, length, is_one_way) in enumerate(streets):
        speed = draw.choice([30.0, 30.0, 50.0])
        tags = {"osmid": number, "oneway": is_one_way, "length": length, "speed_kph": speed}
        tags["travel_time"] = 3.6 * length / speed
        G.add_edge(start, end, **tags)
        if not is_one_way:
            G.add_edge(end, start, **tags)
    return G


def run(scale):
    side = round(60 * scale)
    G, draw = build(side), random.Random(2)
    starts, ends = (draw.choices(list(G), k=round(1500 * scale)) for _ in range(2))
    routes = ox.routing.shortest_path(G, starts, ends, weight="travel_time", cpus=1)
    longest = max(filter(None, routes), key=len)
    others = ox.routing.k_shortest_paths(G, longest[0], longest[-1], 25, weight="travel_time")
    return repr((routes, list(others)))
