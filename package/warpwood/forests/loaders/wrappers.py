"""Find the trees inside an estimator that is not supported, so that its refusal shows a way on."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice

_MAX_OBJECTS = 1000
_FIRST_ITEMS = 20  # of a list or a dict


def refusal(model: object, is_supported: Callable[[object], bool]) -> str:
    refused = f"{type(model).__name__} is not a supported model"
    waiting = deque(_parts(model, "model"))
    for _ in range(_MAX_OBJECTS):
        if not waiting:
            break
        path, part = waiting.popleft()
        if is_supported(part):
            return (
                f"{refused}, but it holds one: load_forest({path}) reads its "
                f"{type(part).__name__}. That gives the predictions of those trees alone"
            )
        waiting += _parts(part, path)
    return (
        f"{refused}. load_forest takes a file's path, an XGBoost, LightGBM or Treelite model, or "
        "scikit-learn's decision trees, random and extra forests, bagged trees, GradientBoosting, "
        "HistGradientBoosting and IsolationForest"
    )


def _parts(whole: object, path: str) -> Iterator[tuple[str, object]]:
    """Its items or public attributes, each with the expression that gets it."""
    if isinstance(whole, dict | list | tuple):
        items = whole.items() if isinstance(whole, dict) else enumerate(whole)
        yield from ((f"{path}[{key!r}]", item) for key, item in islice(items, _FIRST_ITEMS))
    else:
        attributes = getattr(whole, "__dict__", {}).items()
        yield from ((f"{path}.{name}", part) for name, part in attributes if name[:1] != "_")
