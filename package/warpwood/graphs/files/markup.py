"""Parse GraphML, GEXF and GML. Values stay as they are written, whatever type the file declares."""

import html
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any
from xml.etree.ElementTree import Element, XMLPullParser

from warpwood.graphs.files.collector import Collector
from warpwood.graphs.files.request import text_lines
from warpwood.io.files import Source

_DIRECTED = {"directed": True, "true": True, "1": True, "": None}
_DIRECTED |= dict.fromkeys(("undirected", "mutual", "false", "0"), False)
# A comment; or a key with a list, a string, an integer or another word; or anything else.
_GML = re.compile(r'#.*|(\w++)\s*+(?:(\[)|"([^"]*+)"|([-+]?\d++)(?![^\s\]])|([^\s\]"]++))|(\S)')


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
