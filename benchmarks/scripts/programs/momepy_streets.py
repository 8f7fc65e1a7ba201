"""momepy: global and local betweenness, and closeness, of a town of 625 junctions."""

import geopandas
import momepy
import shapely

from benchmarks.scripts.programs.town import junctions_and_streets

WALK_METRES = 500


def run(scale):
    places, streets = junctions_and_streets(round(25 * scale))
    lines = shapely.linestrings([[places[start], places[end]] for start, end, *_ in streets])
    G = momepy.gdf_to_nx(geopandas.GeoDataFrame(geometry=lines, crs="EPSG:32633"))
    G = momepy.betweenness_centrality(G, name="through", verbose=False)
    G = momepy.betweenness_centrality(
        G, name="local", radius=WALK_METRES, distance="mm_len", verbose=False
    )
    G = momepy.closeness_centrality(G, name="near", verbose=False)
    return repr([(found["through"], found["local"], found["near"]) for found in G.nodes.values()])
