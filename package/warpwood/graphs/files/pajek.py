"""Parse Pajek's networks and projects: `*Vertices`, then sections of arcs, edges or a matrix."""

import re

from warpwood.graphs.files.collector import Collector
from warpwood.graphs.files.request import text_lines
from warpwood.io.files import Source
from warpwood.support.memory import check_fits
from warpwood.support.wording import listed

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


def parse_pajek(source: Source, found: Collector) -> None:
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
