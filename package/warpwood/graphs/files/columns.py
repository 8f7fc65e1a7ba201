"""Choose the columns of an edge list that hold the source, the target and the weight."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.graphs.building.unused import Unused
from warpwood.graphs.files.request import Request
from warpwood.io.tables import Batch, Table, plain_name
from warpwood.support.wording import counted

# Names that give the direction wherever their columns stand, the most telling first.
_ENDS = [
    (source + suffix, target + suffix)
    for suffix in ("", "id", "node", "nodeid", "vertex", "name", "label", "user", "page", "url")
    for source, target in (
        *(("source", "target"), ("src", "dst"), ("from", "to"), ("source", "destination")),
        *(("src", "dest"), ("src", "tgt"), ("src", "trg"), ("origin", "destination")),
        *(("origin", "dest"), ("sender", "receiver"), ("sender", "recipient"), ("payer", "payee")),
        *(("follower", "followee"), ("caller", "callee"), ("citing", "cited")),
    )
]
# Names that only show a row to be a header.
_PLAIN_WORDS = """
    start end head tail parent child followed following buyer seller subject object user item person
    friend employee manager left right package dependency weight type label timestamp quelle ziel
    von nach origen destino cible
"""
_NUMBERED = ("node", "id", "vertex", "user", "person", "name", "gene", "protein", "col", "column")
HEADER_WORDS = frozenset(
    [name for pair in _ENDS for name in pair]
    + [word + suffix for word in _PLAIN_WORDS.split() for suffix in ("", "id", "node")]
    + [word + suffix for word in _NUMBERED for suffix in "12ab"]
)
_ROW_NUMBERS = frozenset({"id", "index", "row", "no", "edge", "edgeid", "unnamed:0"})
# What Gephi's column `Type` says of an edge.
_IS_UNDIRECTED = {"directed": False, "": False, "undirected": True, "mutual": True}


@dataclass(frozen=True)
class EdgeColumns:
    source: int
    target: int
    weight: int | None
    direction: int | None  # Gephi's `Type`
    #: If the ends were only assumed, the other columns of data that nothing explains.
    spare: tuple[int, ...]

    def ignored(self, table: Table) -> list[int]:
        used = (self.source, self.target, self.weight, self.direction)
        return [at for at in range(table.n_columns) if at not in used and not table.is_blank(at)]

    def notes(self, table: Table) -> list[str]:
        ends = f"source {table.describe(self.source)}, target {table.describe(self.target)}"
        weights = "no weights" if self.weight is None else f"weight {table.describe(self.weight)}"
        ignored = _described(table, self.ignored(table))
        return [f"{ends}, {weights}", *([f"ignored {ignored}"] if ignored else [])]

    def unused(self, table: Table) -> Unused:
        others = sorted(set(self.ignored(table)) & set(table.filled_columns()))
        names = {at: table.names[at] if table.names else f"column {at}" for at in others}
        numeric = (names[at] for at in others if table.holds_numbers(at))
        kept = (name for name in numeric if plain_name(name) not in _ROW_NUMBERS)
        return Unused(tuple(names.values()), tuple(kept))

    def assumption(self, table: Table, request: Request) -> str | None:
        """Without a header, guess the two ends only if at most a weight and a time follow them."""
        taken = f"edges from {table.describe(self.source)} to {table.describe(self.target)}"
        ignored, first = _described(table, self.spare), min(self.spare)
        name_ends = "source_column= and target_column= (--source-column, --target-column)"
        are_alike = table.holds_text(self.source) == table.holds_text(self.target)  # not `1 -> 2`
        are_first = max(self.source, self.target) < first and (are_alike or request.bipartite)
        later = {plain_name(table.names[at]) for at in self.spare if table.names} - {"timestamp"}
        are_figures = len(self.spare) <= 2 and all(map(table.holds_numbers, self.spare))
        if not (are_first and are_figures and HEADER_WORDS.isdisjoint(later - {"label", "type"})):
            raise InputError(
                f"{table.name} could hold {taken}, but it also has {ignored}. "
                f"Name the two ends with {name_ends}"
            )
        cure = f"If that is right, name them with {name_ends}"
        if self.weight is None and request.weighted:
            cure = f"For weights, pass weight_column={first} (--weight-column {first})"
            cure += "; else weighted=False" * (table.names is None)
        elif table.names is None and not request.weighted:
            return None
        return f"ignored {ignored}, and read {taken}. {cure}"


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
    direction = _type_column(table)
    direction = None if direction in (source, target, weight) else direction
    spare = () if {source, target} <= certain else tuple(sorted(set(free) - {direction}))
    weight = weight if request.weighted else None
    direction = direction if request.directed is None else None
    return EdgeColumns(source, target, weight, direction, spare)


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


def _type_column(table: Table) -> int | None:
    """Gephi's column of that name, unless its first rows show that it holds something else."""
    for position, name in enumerate(table.names or ()):
        if plain_name(name) == "type" and table.holds_text(position):
            words = {cells[position].lower() for cells in table.sample}
            return position if words <= _IS_UNDIRECTED.keys() else None
    return None


def undirected_rows(batch: Batch, position: int) -> HostArray | None:
    """Whether each row is an undirected edge; None if the column holds other words."""
    cells = batch.columns[position]
    if cells.type not in (pa.string(), pa.large_string(), pa.string_view()):
        return None
    coded = cells.cast(pa.large_string()).fill_null("").dictionary_encode()
    meanings = [_IS_UNDIRECTED.get(word.lower()) for word in coded.dictionary.to_pylist()]
    return None if None in meanings else np.array(meanings, bool)[np.asarray(coded.indices)]
