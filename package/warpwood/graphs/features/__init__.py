"""Facts about a graph, as columns for a model: of events, of nodes and of pairs."""
