"""The object that NetworkX dispatches to."""

import os
from functools import cache
from importlib import import_module
from typing import Any

from warpwood.errors import InputError
from warpwood.graphs.graph import Graph
from warpwood.integrations.networkx import report
from warpwood.integrations.networkx.compat import SHADOWED_NAMES
from warpwood.integrations.networkx.conversion import as_networkx
from warpwood.integrations.networkx.dispatch import Function, Verdict
from warpwood.integrations.networkx.info import FUNCTIONS, OFF

_MODULES = {name: module for module, names in FUNCTIONS.items() for name in names}


class Backend:
    """Its other attributes are the functions, whose modules load on first use."""

    def __getattr__(self, name: str) -> Function:
        if name not in _MODULES or name in SHADOWED_NAMES:
            raise AttributeError(name)
        setattr(self, name, _function(name))
        return _function(name)

    def can_run(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Verdict:
        return _function(name).can_run(args, kwargs)

    def should_run(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Verdict:
        return _function(name).should_run(args, kwargs)

    def convert_from_nx(self, G: Any, **options: object) -> Any:
        """The functions take NetworkX's own graphs, and convert only what they need."""
        return G

    def convert_to_nx(self, value: Any, **options: object) -> Any:
        """For `fallback_to_nx`, which does not say what the weights are to be used for."""
        if isinstance(value, Graph) and value._adjacency.by_length() is not value._adjacency:
            raise InputError(
                "this graph keeps both the sum and the least of its repeated edges' weights, and "
                "NetworkX takes only one. Build it with repeats='min' or repeats='sum'"
            )
        return as_networkx(value)


@cache
def _function(name: str) -> Function:
    return Function(
        name, getattr(import_module(f"{__package__}.algorithms.{_MODULES[name]}"), name)
    )


backend = Backend()
if os.environ.get("WARPWOOD_REPORT", "").lower() not in ("", *OFF):
    report.start()
