"""warpwood's operations over a Dask cluster.

Each chunk of rows, or block of sources, runs on whichever engine its worker chooses. Counts and
histograms are integers, whose sums do not depend on order, so they equal one machine's bit for bit.
Every step is a task in the graph, so Dask can redo the work of a worker that dies.
"""

try:
    import dask.array  # noqa: F401
except ImportError as error:
    raise ImportError("this needs Dask; install it with `pip install 'warpwood[dask]'`") from error

from warpwood.integrations.dask.counts import branch_counts
from warpwood.integrations.dask.distances import (
    betweenness_centrality,
    closeness_centrality,
    edge_betweenness_centrality,
    harmonic_centrality,
)
from warpwood.integrations.dask.events import event_features
from warpwood.integrations.dask.explain import shap_values
from warpwood.integrations.dask.histograms import histogram

__all__ = [
    "betweenness_centrality",
    "branch_counts",
    "closeness_centrality",
    "edge_betweenness_centrality",
    "event_features",
    "harmonic_centrality",
    "histogram",
    "shap_values",
]
