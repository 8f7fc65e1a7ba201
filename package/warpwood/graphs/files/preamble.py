"""What the comments at the top of a SNAP or KONECT file say about its graph."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_KONECT = re.compile(r"%\s*(sym|asym|bip)\s+([a-z]+)\b", re.IGNORECASE)
_KONECT_SIZES = re.compile(r"%\s*(\d{1,20})\s+\d+\s+\d+\s*$")
_SNAP_DIRECTION = re.compile(r"#\s*(un)?directed graph\b", re.IGNORECASE)
_SNAP_SIZES = re.compile(r"#\s*Nodes:\s*\d+\s+Edges:\s*(\d{1,20})", re.IGNORECASE)


@dataclass(frozen=True)
class Preamble:
    note: str | None = None
    directed: bool = True
    weighted: bool = False  # the third column, if there is one, holds weights
    bipartite: bool = False  # each column numbers its nodes from 1 again
    dynamic: bool = False  # rows remove edges as well as add them
    n_edges: int = 0  # as many as it announces
    fixes_columns: bool = False  # the format says what each column holds


def read_preamble(comments: Sequence[str]) -> Preamble:
    if comments and (konect := _KONECT.match(comments[0])):
        structure, weights = konect[1].lower(), konect[2].lower()
        sizes = _KONECT_SIZES.match("".join(comments[1:2]))
        return Preamble(
            note=f"KONECT, {structure} {weights}",
            directed=structure == "asym",
            weighted=weights != "unweighted",
            bipartite=structure == "bip",
            dynamic=weights == "dynamic",
            n_edges=int(sizes[1]) if sizes else 0,
            fixes_columns=True,
        )
    direction = next(filter(None, map(_SNAP_DIRECTION.match, comments)), None)
    sizes = next(filter(None, map(_SNAP_SIZES.match, comments)), None)
    note = direction and f"SNAP, {direction[0].lstrip('# ').lower()}"
    return Preamble(note, not (direction and direction[1]), n_edges=int(sizes[1]) if sizes else 0)
