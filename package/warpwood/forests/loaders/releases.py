"""The newest release of each library whose files have been tested, and a warning beyond it."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from warpwood.errors import InputError

# LightGBM's files state only their format, which is numbered as its major releases are.
NEWEST_TESTED = {"XGBoost": (3, 5), "LightGBM": (4,), "Treelite": (4, 8)}


@contextmanager
def reading_file_of(library: str, version: Sequence[int]) -> Iterator[None]:
    tested = NEWEST_TESTED[library]
    stated = tuple(version[: len(tested)])
    newer = f"{library} {_dotted(stated)}, and warpwood is tested only up to {_dotted(tested)}"
    try:
        yield
    except InputError as error:
        if stated > tested:
            raise InputError(f"{error} (it was saved by {newer})") from error
        raise
    if stated > tested:
        warnings.warn(
            f"This model was saved by {newer}. Compare some predictions with {library}'s, or "
            "give load_forest the model object, which it checks",
            stacklevel=3,
        )


def _dotted(version: Sequence[int]) -> str:
    return ".".join(map(str, version))
