"""The release of NetworkX in use, for the few details in which releases differ."""

import re

import networkx as nx

RELEASE = tuple(int(part) for part in re.findall(r"\d+", nx.__version__)[:2])
