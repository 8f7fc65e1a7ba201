"""The object that NetworkX dispatches to."""

from functools import cache
from importlib import import_module
from typing import Any

from warpwood.integrations.networkx.compat import SHADOWED_NAMES
from warpwood.integrations.networkx.conversion import as_networkx
from warpwood.integrations.networkx.dispatch import Function, Verdict
from warpwood.integrations.networkx.info import FUNCTIONS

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
        return as_networkx(value)


@cache
def _function(name: str) -> Function:
    return Function(
        name, getattr(import_module(f"{__package__}.algorithms.{_MODULES[name]}"), name)
    )


backend = Backend()
