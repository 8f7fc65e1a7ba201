"""Pajek's sections of edges, rewritten as the single section that NetworkX can read.

NetworkX takes everything below the first heading of edges to be of that kind.
"""

import re
import shlex
from collections.abc import Iterable, Iterator

Section = list[str]  # a heading, then its lines


def sections_of(lines: Iterable[str]) -> list[Section]:
    text = "".join(f"{line}\n" for line in lines if line[0] != "%")
    return [part.splitlines() for part in re.split(r"(?m)^(?=\*)", text) if part]


def edge_lines(sections: list[Section], n_first_mode: int, directed: bool | None) -> list[str]:
    """A heading and its rows. Among arcs, an edge gives an arc each way."""
    filled = [
        (found[1].lower(), lines)
        for heading, *lines in sections
        if lines and (found := re.match(r"(?i)\*((arcs|edges)(list)?|matrix)", heading))
    ]
    undirected = {kind.startswith("edges") for kind, _ in filled}
    as_edges = undirected == {True} or (len(undirected) > 1 and directed is False)
    rows = ["*edges" if as_edges else "*arcs"]
    for kind, lines in filled:
        own = list(_rows(kind, lines, n_first_mode))
        rows += own
        if kind.startswith("edges") and not as_edges:
            cells = (row for row in map(shlex.split, own) if len(row) > 1)
            rows += [shlex.join([b, a, *rest]) for a, b, *rest in cells if a != b]
    return rows


def _rows(kind: str, lines: list[str], n_first_mode: int) -> Iterator[str]:
    if kind == "matrix":  # in a two-mode network, its columns are the second mode
        for source, line in enumerate(lines, 1):
            cells = enumerate(line.split(), n_first_mode + 1)
            yield from (f"{source} {target} {cell}" for target, cell in cells if float(cell))
    elif kind.endswith("list"):
        for head, *neighbours in map(str.split, lines):
            yield from (f"{head} {neighbour}" for neighbour in neighbours)
    else:
        yield from lines
