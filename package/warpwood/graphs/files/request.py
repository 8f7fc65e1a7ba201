"""What the graph readers are asked, and what they answer."""

from dataclasses import dataclass, field

from warpwood.errors import InputError
from warpwood.graphs.graph import Graph
from warpwood.io.tables import TableOptions


@dataclass(frozen=True)
class Request:
    """The arguments of `read_graph`."""

    directed: bool | None = None
    source_column: str | int | None = None
    target_column: str | int | None = None
    weight_column: str | int | None = None
    weighted: bool = True
    table: TableOptions = field(default_factory=TableOptions)
    progress: bool = False

    def refuse_columns(self, why: str) -> None:
        for argument in ("source_column", "target_column", "weight_column"):
            if getattr(self, argument) is not None:
                raise InputError(f"{why}, which has no columns to choose; leave out {argument}")


@dataclass(frozen=True)
class Reading:
    graph: Graph
    notes: list[str]  # the format, the header, the columns used and ignored, what was skipped
    n_repeats: int = 0  # rows that were merged into an earlier edge
