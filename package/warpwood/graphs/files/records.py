"""Read GraphML, GEXF, GML and Pajek, which list nodes and edges as records with attributes.

Each parser feeds a `Collector`. Values stay as they are written, whatever type the file declares.
"""

import html
import math
import re
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any
from xml.etree.ElementTree import Element, XMLPullParser

import numpy as np

from warpwood.errors import InputError
from warpwood.graphs.building.edges import both_ways, from_columns
from warpwood.graphs.building.unused import EDGES_SAMPLED, Unused
from warpwood.graphs.files.request import Reading, Request, text_lines
from warpwood.graphs.graph import Graph
from warpwood.graphs.labels import Labels
from warpwood.io.files import Source
from warpwood.io.lines.blocks import BLOCK_BYTES
from warpwood.support.memory import check_fits
from warpwood.support.wording import listed, quoted

_DIRECTED = {"directed": True, "true": True, "1": True, "": None}
_DIRECTED |= dict.fromkeys(("undirected", "mutual", "false", "0"), False)
# A comment; or a key with a list, a string, an integer or another word; or anything else.
_GML = re.compile(r'#.*|(\w++)\s*+(?:(\[)|"([^"]*+)"|([-+]?\d++)(?![^\s\]])|([^\s\]"]++))|(\S)')

# Pajek's syntax.
_VERTEX = re.compile(r"""(\S+)\s*(?:"((?:\\"|[^"])*)"|'([^']*)'(?!\S)|(\S*))""")
_OPTION = re.compile(r"(?i)(?!inf|na)[a-z]{1,4}[12]?")
# A project also has partitions and vectors, which list the vertices again.
_PROJECT_PART = re.compile(
    r"(?im)^(?=\*(?:network|partition|vector|permutation|cluster|hierarchy))"
)
_EDGE_SECTIONS = ("*arcs", "*edges", "*arcslist", "*edgeslist", "*matrix")
_OTHER_SECTIONS = ("*network", "*vertices", "*description")
_RELATION = re.compile(r"\*\w+\s*:(\d+)(.*)")
_BYTES_PER_NODE = 400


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
        nodes, repeats = np.arange(len(ids)), request.repeats
        adjacency, _ = from_columns(sources, targets, weights, directed, repeats, nodes=nodes)
        note = "no weights" if weights is None else f"weighted by the attribute {self._weight!r}"
        graph = Graph(adjacency, self._node_labels(list(ids), is_xml), unused)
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


def read_records(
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


def _direction(word: object) -> bool | None:
    if (plain := str(word).strip().lower()) not in _DIRECTED:
        raise ValueError(f"{word!r} is no direction")
    return _DIRECTED[plain]


def _only(graphs: list[Any]) -> Any:
    if len(graphs) != 1:
        raise ValueError(f"it holds {len(graphs)} graphs, and must hold one")
    return graphs[0]


def _elements(source: Source, found: Collector, default: str) -> Iterator[tuple[str, Element]]:
    """Each element as it ends, by its name in any namespace. `default` gives the direction."""
    parser: Any = XMLPullParser()
    for chunk in chain(source.chunks(2**16), [b""]):
        parser.feed(chunk) if chunk else parser.close()
        for _, element in parser.read_events():
            yield (tag := element.tag.rpartition("}")[2]), element
            if tag in ("node", "edge"):
                element.clear()
    found.directed = bool(_direction(_only(element.findall("{*}graph")).get(default, "")))


def _add(found: Collector, tag: str, own: dict[str, str], values: dict[str, Any], way: str) -> None:
    if tag == "node":
        found.node(own["id"], values)
    else:
        found.edge(own["source"], own["target"], values, _direction(own.get(way, "")))


def parse_graphml(source: Source, found: Collector) -> None:
    names: dict[str, dict[str | None, str]] = {"node": {}, "edge": {}}
    defaults: dict[str, dict[str, Any]] = {"node": {}, "edge": {}}
    ways: set[bool | None] = set()  # of the graphs that hold edges, nested ones too
    for tag, element in _elements(source, found, "edgedefault"):
        if tag in names:
            values = defaults[tag].copy()
            for data in element:
                if (key := data.get("key")) is not None:
                    values[names[tag].get(key, key)] = data.text or ""
                    if len(data) and (drawn := data.findtext(".//{*}NodeLabel")):  # by yEd
                        values.setdefault("label", drawn)
            _add(found, tag, element.attrib, values, "directed")
        elif tag == "key":
            key, scope = element.attrib["id"], element.get("for", "all")
            for kind in names if scope == "all" else names.keys() & {scope}:
                name = names[kind][key] = element.get("attr.name", key)
                if (default := element.findtext("{*}default")) is not None:
                    defaults[kind][name] = default
        elif tag == "hyperedge":
            raise ValueError("it has a hyperedge")
        elif tag == "graph" and element.find("{*}edge") is not None:
            ways.add(_direction(element.get("edgedefault", "")))
    if ways - {None, found.directed} and found.request.directed is not False:
        raise ValueError(
            "a nested graph has another edgedefault than the outer one. Make them alike and mark "
            "the edges that differ with 'directed', or pass directed=False (--undirected)"
        )


def parse_gexf(source: Source, found: Collector) -> None:
    names: dict[str, dict[str, str]] = {"node": {}, "edge": {}}
    defaults: dict[str, dict[str, Any]] = {"node": {}, "edge": {}}
    for tag, element in _elements(source, found, "defaultedgetype"):
        if tag in names:
            own = element.attrib
            values: dict[str, Any] = {}
            for data in element.iterfind("{*}attvalues/{*}attvalue") if len(element) else ():
                key = data.get("for") or data.attrib["id"]
                name, value = names[tag].get(key, key), data.attrib["value"]
                # One that changes over time is listed, and so is no number.
                values[name] = f"{values[name]}, {value}" if name in values else value
            values |= {name: own[name] for name in ("label", "weight") if name in own}
            _add(found, tag, own, defaults[tag] | values, "type")
        elif tag == "attributes" and (kind := element.get("class", "")) in names:
            for each in element:
                key = each.attrib["id"]  # Gephi gives a weight that changes the title "Weight"
                name = names[kind][key] = key if key == "weight" else each.get("title", key)
                if (default := each.findtext("{*}default")) is not None:
                    defaults[kind][name] = default


def parse_gml(source: Source, found: Collector) -> None:
    graphs: list[dict[str, Any]] = []
    stack: list[tuple[str, dict[str, Any]]] = [("", {})]  # the lists that are open
    for token in _GML.finditer("\n".join(text_lines(source, found.request))):
        key, opens, text, integer, word, other = token.groups()
        if opens:
            stack.append((key, {}))
        elif key:
            if text and "&" in text:
                text = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), text)
            stack[-1][1][key] = int(integer) if integer else word or text
        elif other and (other != "]" or len(stack) == 1):
            raise ValueError(f"{token.string[token.start() :][:40]!r} is out of place")
        elif other:
            key, values = stack.pop()
            place = (stack[-1][0], key) if len(stack) <= 2 else None
            if place == ("", "graph"):
                graphs.append(values)
            elif place == ("graph", "edge"):
                found.edge(values.pop("source"), values.pop("target"), values)
            elif place == ("graph", "node"):
                if values["id"] in found.labels and not graphs:
                    raise ValueError(f"two nodes have the id {values['id']!r}")
                found.node(values["id"], values)
    if len(stack) > 1:
        raise ValueError(f"the list {stack[-1][0]!r} is never closed; it may have been cut short")
    found.directed = bool(_direction(_only(graphs).get("directed", 0)))


def parse_pajek(source: Source, found: Collector) -> None:
    """A network or a project: `*Vertices`, then sections of arcs, edges or a matrix."""
    text = "\n".join(line for line in text_lines(source, found.request) if line[0] != "%")
    parts = _PROJECT_PART.split(text)
    networks = [part for part in parts if re.match(r"(?i)\*(network|vertices)", part)]
    if len(networks) > 1:
        titles = listed([part.partition("\n")[0][len("*network") :].strip() for part in networks])
        raise ValueError(f"it holds {len(networks)} networks, {titles}. Save one by itself")
    sections = [part.split("\n") for part in re.split(r"\n(?=\*)", "".join(networks).strip())]
    vertices = [lines for lines in sections if lines[0].lower().startswith("*vertices")]
    if len(vertices) != 1:
        raise ValueError(f"it has {len(vertices)} *Vertices lines, and must have one")
    n_nodes, first_mode, *_ = map(int, [*re.findall(r"\s(\d+)", vertices[0][0]), 0, 0])
    check_fits(n_nodes * _BYTES_PER_NODE, f"it claims {n_nodes:,} nodes")
    described = filter(None, map(_VERTEX.match, vertices[0][1:]))
    labels = {line[1]: "".join(line.groups("")[1:]).replace('\\"', '"') for line in described}
    for node in map(str, range(1, n_nodes + 1)):
        found.node(node, {"label": labels.pop(node, "") or node})
    if labels:
        raise ValueError(f"it announces {n_nodes:,} vertices, but lists {listed(list(labels))}")
    headings = (_RELATION.match(lines[0]) for lines in sections if lines[1:])
    relations = {heading[1]: heading[2] for heading in headings if heading}
    if len(relations) > 1:
        titles = listed([title.strip(" \"'") or number for number, title in relations.items()])
        raise ValueError(f"it holds {len(relations)} relations, {titles}. Save one by itself")
    found.directed = True
    for heading, *lines in sections:
        if (kind := re.split(r"[\s:]", heading)[0].lower()) in _EDGE_SECTIONS:
            _add_edges(kind, list(map(str.split, lines)), n_nodes, first_mode, found)
        elif lines and kind not in _OTHER_SECTIONS:
            known = "*Arcs, *Edges, their lists or *Matrix"
            raise ValueError(f"it has the section {heading!r}, but edges must be under {known}")


def _add_edges(kind: str, rows: list[list[str]], n: int, first_mode: int, found: Collector) -> None:
    directed = not kind.startswith("*edges")
    if kind == "*matrix":  # in a two-mode network, its columns are the second mode
        cells, width = [cell for row in rows for cell in row], n - first_mode
        if len(cells) != width * (first_mode or n):
            raise ValueError(f"its matrix has {len(cells):,} cells, in rows of {width:,}")
        places = ((*divmod(at, width), cell) for at, cell in enumerate(cells) if float(cell))
        rows = [[str(a + 1), str(b + 1 + first_mode), cell] for a, b, cell in places]
    for head, *rest in rows:
        # Drawing options, such as `c Red`, have short names and may follow with no weight.
        has_weight = len(rest) > 1 and not kind.endswith("list") and not _OPTION.fullmatch(rest[1])
        for other in rest if kind.endswith("list") else rest[:1] or [""]:
            found.edge(head, other, {"weight": rest[1]} if has_weight else {}, directed)
