"""Choose the columns of an edge list that hold the source, the target and the weight."""

from collections.abc import Sequence
from dataclasses import dataclass

from warpwood.errors import InputError
from warpwood.graphs.files.gephi import find_type_column
from warpwood.graphs.files.request import Request
from warpwood.io.tables import Table, plain_name
from warpwood.support.wording import counted

# Names that give the direction wherever their columns stand, the most telling first.
_ENDS = [
    (source + suffix, target + suffix)
    for suffix in ("", "id", "node", "nodeid", "vertex", "name", "label", "user", "page", "url")
    for source, target in (
        *(("source", "target"), ("src", "dst"), ("from", "to"), ("source", "destination")),
        *(("src", "dest"), ("src", "tgt"), ("src", "trg"), ("origin", "destination")),
        ("origin", "dest"),
    )
]
# Names that only show a row to be a header.
_PLAIN_WORDS = """
    start end head tail parent child sender receiver recipient follower followee followed following
    caller callee citing cited buyer seller subject object user item person friend employee manager
    left right package dependency weight type label timestamp quelle ziel von nach origen destino
    cible
"""
_NUMBERED = ("node", "id", "vertex", "user", "person", "name", "gene", "protein", "col", "column")
HEADER_WORDS = frozenset(
    [name for pair in _ENDS for name in pair]
    + [word + suffix for word in _PLAIN_WORDS.split() for suffix in ("", "id", "node")]
    + [word + suffix for word in _NUMBERED for suffix in "12ab"]
)
_ROW_NUMBERS = frozenset({"id", "index", "row", "no", "edge", "edgeid", "unnamed:0"})


@dataclass(frozen=True)
class EdgeColumns:
    source: int
    target: int
    weight: int | None
    direction: int | None  # Gephi's `Type`
    #: If the ends were only assumed, the other columns of data that nothing explains.
    spare: tuple[int, ...]

    def notes(self, table: Table) -> list[str]:
        weights = "no weights" if self.weight is None else f"weight {table.describe(self.weight)}"
        notes = [
            f"source {table.describe(self.source)}, target {table.describe(self.target)}, {weights}"
        ]
        used = (self.source, self.target, self.weight, self.direction)
        ignored = [at for at in range(table.n_columns) if at not in used and not table.is_blank(at)]
        return [*notes, f"ignored {_described(table, ignored)}"] if ignored else notes

    def assumption(self, table: Table, request: Request) -> str | None:
        """What to warn of, if other columns could have been the ends or the weights."""
        if not self.spare:
            return None
        taken = (
            f"edges were read from {table.describe(self.source)} to {table.describe(self.target)}"
        )
        ignored = f"ignored {_described(table, self.spare)}"
        name_ends = "source_column= and target_column= (--source-column, --target-column)"
        ends_come_first = max(self.source, self.target) < min(self.spare)
        if not (
            ends_come_first and len(self.spare) <= 2 and all(map(table.holds_numbers, self.spare))
        ):
            return f"{taken}, which is only assumed; {ignored}. Name the ends with {name_ends}"
        if self.weight is None and request.weighted:  # a weight or a time, by the look of it
            cure = (
                f"For weights, pass weight_column={self.spare[0]} (--weight-column {self.spare[0]})"
            )
            return f"{ignored}; {taken}. {cure}" + "; else weighted=False" * (table.names is None)
        if table.names is None and not request.weighted:
            return None
        return f"{ignored}; {taken}. If that is right, name them with {name_ends}"


def _described(table: Table, positions: Sequence[int]) -> str:
    more = f" and {len(positions) - 12:,} more" if len(positions) > 12 else ""
    return ", ".join(map(table.describe, positions[:12])) + more


def choose_columns(table: Table, request: Request, weight_by_format: int | None) -> EdgeColumns:
    """Go by the request, then by the header, then take the first two columns that hold data."""

    def requested(argument: str) -> int | None:
        column = getattr(request, argument)
        return None if column is None else table.position(column, argument)

    source, target, weight = map(requested, ("source_column", "target_column", "weight_column"))
    given = [position for position in (source, target, weight) if position is not None]
    if len(set(given)) < len(given):
        raise InputError("source_column, target_column and weight_column must all differ")
    if weight is None:
        weight = table.find("weight") if weight_by_format is None else weight_by_format
        weight = None if weight in given else weight

    free = [at for at in _likely_ends(table) if at not in (source, target, weight)]
    if len(free) < (source is None) + (target is None):
        raise InputError(
            f"{table.name} has {counted(len(table.filled_columns()), 'column')} of data, but an "
            "edge list needs a source and a target beside any weight. If its delimiter is "
            "unusual, pass delimiter= (--delimiter); if each line lists a node's neighbours, "
            "format='adjlist' (--format)"
        )
    certain = {source, target, *_named_ends(table)}
    source = free.pop(0) if source is None else source
    target = free.pop(0) if target is None else target
    direction = find_type_column(table)
    direction = None if direction in (source, target, weight) else direction
    spare = () if {source, target} <= certain else tuple(sorted(set(free) - {direction}))
    weight = weight if request.weighted else None
    return EdgeColumns(
        source, target, weight, None if request.directed is not None else direction, spare
    )


def _likely_ends(table: Table) -> list[int]:
    """The columns that hold data, those likeliest to be the source and the target first."""
    named = _named_ends(table)
    others = [position for position in table.filled_columns() if position not in named]
    if table.names is not None and not named:
        names = [plain_name(table.names[position]) for position in others]
        ends = [name for name in names if name != "weight"]
        if len(ends) > 2 and ends[0] in _ROW_NUMBERS:
            return others[1:] + others[:1]
        if len(ends) == 2 and any(ends[0] == to or ends[1] == start for start, to in _ENDS):
            return others[::-1]  # one telling name, such as `target` before `author`
    return named + others


def _named_ends(table: Table) -> list[int]:
    for names in _ENDS:
        source, target = map(table.find, names)
        if source is not None and target is not None:
            return [source, target]
    return []
