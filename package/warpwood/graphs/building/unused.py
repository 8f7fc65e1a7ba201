"""What a graph without weights left behind in its source, in case the weights were meant."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from warpwood.errors import InputError
from warpwood.support.wording import listed

EDGES_SAMPLED = 200


class Unused(NamedTuple):
    """The columns or edge attributes that were passed over."""

    names: tuple[str, ...] = ()
    #: Those that hold numbers, if the builder looked for weights by their default name.
    numeric: tuple[str, ...] = ()

    @classmethod
    def among(cls, sample: Mapping[Any, object], *, sought: bool) -> "Unused":
        """`sample` holds one value of each attribute."""
        numeric = [name for name, value in sample.items() if name != "id" and _is_number(value)]
        return cls(tuple(map(str, sample)), tuple(map(str, numeric)) if sought else ())

    def refusal(self, user: str) -> InputError:
        return InputError(
            f"the graph has no weights for {user}, but its edges came with {listed(self.names)}. "
            "Name the one to use with weight= in Graph.from_networkx or Graph.from_frame, or with "
            "weight_column= (--weight-column) for a file. To count edges instead, pass "
            "weighted=False (--unweighted), or find routes with bfs"
        )


def _is_number(value: Any) -> bool:
    try:
        float(value)  # text too, which is how OSMnx and others save their lengths
    except (TypeError, ValueError, OverflowError):
        return False
    return not isinstance(value, bool)
