"""Gather a graph from a format that lists its nodes and edges one by one, with attributes."""

import math
import warnings
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from warpwood.errors import InputError
from warpwood.graphs.building.edges import both_ways
from warpwood.graphs.building.unused import EDGES_SAMPLED, Unused
from warpwood.graphs.files.request import Reading, Request
from warpwood.graphs.graph import Graph
from warpwood.graphs.labels import Labels
from warpwood.io.files import Source
from warpwood.io.lines.blocks import BLOCK_BYTES
from warpwood.support.memory import check_fits
from warpwood.support.wording import listed, quoted


class Collector:
    """Collects a file's nodes and edges, keeping one attribute of each and skipping the others."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.directed = False  # for the edges that do not say
        self.labels: dict[Hashable, Any] = {}  # by id, for each node that was declared
        self._weight = "weight" if request.weight_column is None else request.weight_column
        self._edges: list[tuple[Hashable, Hashable, Any, bool | None]] = []
        self._node_names: set[str] = set()
        self._sample: dict[str, Any] = {}

    def node(self, node: Hashable, attributes: Mapping[str, Any]) -> None:
        self._node_names.update(attributes)
        self.labels[node] = attributes.get(self.request.label_attribute or "label")

    def edge(self, a: Hashable, b: Hashable, attributes: Any, directed: bool | None = None) -> None:
        if len(self._edges) < EDGES_SAMPLED:
            self._sample.update(attributes)
        self._edges.append((a, b, attributes.get(self._weight), directed))

    def reading(self, name: str, title: str, *, is_xml: bool) -> Reading:
        """XML's nodes are known by their ids, and need not be declared."""
        request, edges = self.request, self._edges
        ends = [edge[side] for side in (0, 1) for edge in edges]
        ids = {node: at for at, node in enumerate(self.labels | dict.fromkeys(ends))}
        if len(ids) > len(self.labels) and not is_xml:
            raise ValueError(f"an edge has the undeclared node {list(ids)[len(self.labels)]!r}")
        sources, targets = np.fromiter(map(ids.get, ends), np.int32, len(ends)).reshape(2, -1)
        weights, unused = self._weights(name) if request.weighted else (None, Unused())
        one_way = np.array([self.directed if edge[3] is None else edge[3] for edge in edges], bool)
        if (directed := request.directed) is None:
            directed = bool(one_way.any()) if edges else self.directed
        if directed:
            sources, targets, weights = both_ways(sources, targets, weights, ~one_way)
        options: dict[str, Any] = {"directed": directed, "repeats": request.repeats}
        graph = Graph.from_edges(sources, targets, weights, nodes=np.arange(len(ids)), **options)
        note = "no weights" if weights is None else f"weighted by the attribute {self._weight!r}"
        graph = Graph(graph._adjacency, self._node_labels(list(ids), is_xml), unused)
        return Reading(graph, [title, note], len(sources) - graph.n_edges)

    def _node_labels(self, ids: list[Hashable], is_xml: bool) -> Labels:
        asked, labels = self.request.label_attribute, list(map(self.labels.get, ids))
        if asked is None:
            are_names = not is_xml and len(set(labels) - {None}) == len(ids)
            return Labels.checked(labels if are_names else ids, "the file")
        if None in labels:
            node, there = ids[labels.index(None)], listed(sorted(self._node_names)) or "none"
            raise ValueError(f"node {node!r} has no {asked!r}; the nodes' attributes are {there}")
        return Labels.checked(labels, f"label_attribute {asked!r}")

    def _weights(self, name: str) -> tuple[Any, Unused]:
        if any(edge[2] is not None for edge in self._edges):
            return np.array([self._number(*edge[:3]) for edge in self._edges]), Unused()
        unused = Unused.among(self._sample, sought=True)
        if self.request.weight_column is not None:
            there = listed(unused.names) or "no attributes"
            raise ValueError(f"no edge has {self._weight!r}; the edges have {there}")
        if unused.numeric:
            cure = "For weights, name one with weight_column= (--weight-column)"
            warnings.warn(f"{name}: ignored {listed(unused.numeric)}. {cure}", stacklevel=2)
        return None, unused

    def _number(self, a: Hashable, b: Hashable, value: Any) -> float:
        with suppress(TypeError, ValueError, OverflowError):
            if math.isfinite(number := 1.0 if value is None else float(value)):
                return number
        found = f"edge ({a!r}, {b!r}) has {self._weight!r} {quoted(str(value))}"
        raise ValueError(f"{found}, but a weight must be one finite number")


def read_collected(
    title: str, parse: Callable[[Source, Collector], None], source: Source, request: Request
) -> Reading:
    is_xml, collector = title in ("GraphML", "GEXF"), Collector(request)
    n_bytes = sum(map(len, source.chunks(BLOCK_BYTES))) if source.codec else source.size
    check_fits(n_bytes * (4 if is_xml else 20), f"{source.name} is read into Python's objects")
    try:
        parse(source, collector)
        return collector.reading(source.name, title, is_xml=is_xml)
    except (ValueError, SyntaxError, LookupError) as error:
        cause = f"an entry lacks {error}" if type(error) is KeyError else str(error)
        raise InputError(f"{source.name} cannot be read as {title}: {cause:.400}") from error
