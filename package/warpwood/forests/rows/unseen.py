"""One warning for all the unknown category names in a stream of rows."""

import warnings
from typing import Any, NamedTuple

from warpwood.arrays import HostArray
from warpwood.support.wording import quoted


class UnknownNames(NamedTuple):
    """The rows of a batch in which one feature holds a name that the model has never seen."""

    rows: HostArray
    #: An Arrow array: the name in each of those rows.
    names: Any


class Unseen:
    """Tracks a stream's categories, and above all the names that the model has never seen."""

    def __init__(self) -> None:
        self.n_rows = 0
        self.examples: dict[str, str] = {}  # by column
        self.code_checks: dict[int, Any] = {}  # a `CodeCheck` for each feature without names

    def finish(self, *, warn: bool) -> None:
        for check in self.code_checks.values():
            check.finish()
        if warn and self.n_rows:
            shown = list(self.examples.items())[:3]
            examples = ", ".join(f"{quoted(name)} in {column}" for column, name in shown)
            holds = "1 row holds" if self.n_rows == 1 else f"{self.n_rows:,} rows hold"
            warnings.warn(
                f"{holds} a category that the model has never seen, which counts as missing: "
                f"for example {examples}",
                RuntimeWarning,
                stacklevel=2,
            )
