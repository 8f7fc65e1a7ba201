"""Describe the public signatures and flags as plain data, to compare releases by."""

import inspect
from importlib import import_module

import typer

import warpwood as ww
from warpwood.cli.app import app

# What the manual shows outside the top level. None stands for every name in `__all__`.
MODULES = {
    "warpwood": None,
    "warpwood.device": ["info", "DeviceInfo"],
    "warpwood.graphs.generators": ["rmat", "rmat_edges", "barabasi_albert", "grid"],
    "warpwood.histograms.fixed_point": ["Scale", "count_exponents"],
    "warpwood.boosting": None,
    "warpwood.forests.counts": None,
    "warpwood.forests.monitor": None,
    "warpwood.io.tables": ["TableFile", "TableOptions"],
    "warpwood.integrations.dask": None,
    "warpwood.integrations.sklearn": ["accelerate", "Acceleration"],
}
# Users get these from functions, and never call their constructors.
_NOT_CONSTRUCTED = {
    "Graph",
    "BfsResult",
    "PageRankResult",
    "Histogram",
    "Drift",
    "Acceleration",
    "Verdict",
    "Explanation",
}


def public_objects():
    """Each public function, class and member of a class, by its dotted name."""
    for module_name, names in MODULES.items():
        module = import_module(module_name)
        for name in names or module.__all__:
            value = getattr(module, name)
            if not inspect.ismodule(value):
                yield f"{module_name}.{name}", value
            if inspect.isclass(value):
                yield from _members(f"{module_name}.{name}", value)


def _members(path, cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith(ww.__name__)]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    for name in sorted(names):
        member = getattr(cls, name, None)
        is_operator = name.endswith("__") and inspect.isfunction(member)
        if not name.startswith("_") or (is_operator and name.strip("_") in _OPERATORS):
            yield f"{path}.{name}", member


_OPERATORS = {"add", "radd", "sub", "len", "iter", "getitem", "contains", "call"}


def signatures():
    """Parameters as [name, kind, default]; None for what is not called."""
    return {path: _parameters(path, value) for path, value in public_objects()}


def _parameters(path, value):
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    if not callable(value) or is_error or path.rpartition(".")[2] in _NOT_CONSTRUCTED:
        return None
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(value).parameters.values()
    ]


def flags():
    """For each command, its flags and arguments with their defaults."""
    return {
        name: {
            spelling: repr(each.default)
            for each in command.params
            for spelling in (
                [each.metavar or each.name]
                if each.param_type_name == "argument"
                else [*each.opts, *each.secondary_opts]
            )
        }
        for name, command in typer.main.get_command(app).commands.items()
    }
