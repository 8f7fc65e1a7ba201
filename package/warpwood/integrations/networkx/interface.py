"""The object that NetworkX dispatches to."""

from importlib import import_module
from types import SimpleNamespace
from typing import Any

from warpwood.integrations.networkx.info import FUNCTIONS
from warpwood.integrations.networkx.policy import can_run, should_run


def _unchanged(value: Any, **options: object) -> Any:
    """The functions take and return NetworkX's own graphs, and convert only what they need."""
    return value


backend = SimpleNamespace(
    can_run=can_run,
    should_run=should_run,
    convert_from_nx=_unchanged,
    convert_to_nx=_unchanged,
    **{
        name: getattr(import_module(f"{__package__}.{module}"), name)
        for module, names in FUNCTIONS.items()
        for name in names
    },
)
