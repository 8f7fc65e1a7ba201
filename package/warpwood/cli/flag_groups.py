"""Flags that several commands take together, declared once as the fields of a dataclass.

A command takes a group as one parameter, annotated with its class. Typer sees each field.
"""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import update_wrapper
from typing import Any


def with_groups_spread(command: Callable[..., None]) -> Callable[..., None]:
    """`command`, with the fields of each group in place of the group."""

    def run(**arguments: Any) -> None:
        _call(command, arguments)

    update_wrapper(run, command)
    parameters = _spread(command)
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _spread(function: Any) -> list[inspect.Parameter]:
    return [
        field.replace(kind=field.KEYWORD_ONLY)
        for each in inspect.signature(function).parameters.values()
        for field in (_spread(each.annotation) if is_dataclass(each.annotation) else [each])
    ]


def _call(function: Any, arguments: dict[str, Any]) -> Any:
    given = {
        name: _call(each.annotation, arguments)
        if is_dataclass(each.annotation)
        else arguments[name]
        for name, each in inspect.signature(function).parameters.items()
    }
    return function(**given)
