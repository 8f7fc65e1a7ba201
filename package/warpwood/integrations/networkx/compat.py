"""The release of NetworkX in use, for the few details in which releases differ."""

import re

import networkx as nx

RELEASE = tuple(int(part) for part in re.findall(r"\d+", nx.__version__)[:2])
# Ours by name only: before 3.7, `centroid` is a function of trees and not the barycentre.
SHADOWED_NAMES = frozenset(["centroid"] if RELEASE < (3, 7) else [])
