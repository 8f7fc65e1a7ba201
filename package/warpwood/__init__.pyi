# What type checkers and editors see of the names that __init__.py loads lazily.
from warpwood import device as device
from warpwood import integrations as integrations
from warpwood.boosting import boost as boost
from warpwood.errors import ConvergenceError as ConvergenceError
from warpwood.errors import EngineUnavailableError as EngineUnavailableError
from warpwood.errors import InputError as InputError
from warpwood.errors import WarpwoodError as WarpwoodError
from warpwood.forests.counts import BranchCounts as BranchCounts
from warpwood.forests.counts import branch_counts as branch_counts
from warpwood.forests.counts import load_counts as load_counts
from warpwood.forests.explain import Explainer as Explainer
from warpwood.forests.explain import Explanation as Explanation
from warpwood.forests.explain import Interactions as Interactions
from warpwood.forests.explain import shap_interactions as shap_interactions
from warpwood.forests.explain import shap_values as shap_values
from warpwood.forests.forest import Forest as Forest
from warpwood.forests.loaders import load_forest as load_forest
from warpwood.forests.monitor import Monitor as Monitor
from warpwood.forests.predictor import Predictor as Predictor
from warpwood.forests.traversal import apply as apply
from warpwood.forests.traversal import predict as predict
from warpwood.graphs import generators as generators
from warpwood.graphs.centrality.betweenness import betweenness_centrality as betweenness_centrality
from warpwood.graphs.centrality.betweenness import (
    edge_betweenness_centrality as edge_betweenness_centrality,
)
from warpwood.graphs.centrality.closeness import closeness_centrality as closeness_centrality
from warpwood.graphs.centrality.closeness import harmonic_centrality as harmonic_centrality
from warpwood.graphs.centrality.eigenvector import eigenvector_centrality as eigenvector_centrality
from warpwood.graphs.centrality.hits import hits as hits
from warpwood.graphs.centrality.katz import katz_centrality as katz_centrality
from warpwood.graphs.centrality.pagerank import PageRankResult as PageRankResult
from warpwood.graphs.centrality.pagerank import pagerank as pagerank
from warpwood.graphs.centrality.personalized import PersonalizedPageRank as PersonalizedPageRank
from warpwood.graphs.centrality.personalized import personalized_pagerank as personalized_pagerank
from warpwood.graphs.cohesion.components import connected_components as connected_components
from warpwood.graphs.cohesion.cores import core_number as core_number
from warpwood.graphs.cohesion.triangles import clustering as clustering
from warpwood.graphs.cohesion.triangles import triangles as triangles
from warpwood.graphs.communities.detection import leiden as leiden
from warpwood.graphs.communities.detection import louvain as louvain
from warpwood.graphs.communities.quality import modularity as modularity
from warpwood.graphs.communities.result import Communities as Communities
from warpwood.graphs.features.events import event_features as event_features
from warpwood.graphs.features.neighbors import neighbor_features as neighbor_features
from warpwood.graphs.features.similarity import SimilarNodes as SimilarNodes
from warpwood.graphs.features.similarity import most_similar as most_similar
from warpwood.graphs.features.similarity import similarity as similarity
from warpwood.graphs.features.stream import EventStream as EventStream
from warpwood.graphs.features.stream import load_stream as load_stream
from warpwood.graphs.features.table import Features as Features
from warpwood.graphs.files import read_graph as read_graph
from warpwood.graphs.graph import Graph as Graph
from warpwood.graphs.paths.all_pairs import distance_matrix as distance_matrix
from warpwood.graphs.paths.bfs import BfsResult as BfsResult
from warpwood.graphs.paths.bfs import bfs as bfs
from warpwood.graphs.paths.eccentricity import (
    average_shortest_path_length as average_shortest_path_length,
)
from warpwood.graphs.paths.eccentricity import diameter as diameter
from warpwood.graphs.paths.eccentricity import eccentricity as eccentricity
from warpwood.graphs.paths.shortest import ShortestPaths as ShortestPaths
from warpwood.graphs.paths.shortest import shortest_paths as shortest_paths
from warpwood.graphs.results.edge_scores import EdgeScores as EdgeScores
from warpwood.graphs.results.node_groups import NodeGroups as NodeGroups
from warpwood.graphs.results.node_scores import NodeScores as NodeScores
from warpwood.histograms.binning import Bins as Bins
from warpwood.histograms.binning import fit_bins as fit_bins
from warpwood.histograms.builder import HistogramBuilder as HistogramBuilder
from warpwood.histograms.histogram import Histogram as Histogram
from warpwood.histograms.scatter_add import scatter_add as scatter_add
from warpwood.runtime.cpu import threads as threads

__version__: str
from warpwood.warming import warm_up as warm_up
