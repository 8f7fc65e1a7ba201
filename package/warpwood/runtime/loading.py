"""Import the engines so that a fork is safe at any moment.

A child inherits every lock but only one thread, so a lock that another thread held, to import or
to compile, would never be released. A fork therefore waits for that work to end.
"""

import logging  # noqa: F401  (see the end of this file)
import os
import sys
import threading
from contextlib import ExitStack
from importlib import import_module
from types import ModuleType

importing = threading.RLock()
_forking = threading.local()


def load(name: str) -> ModuleType:
    with importing:
        return import_module(name)


def _hold_locks() -> None:
    """Take the import and compiler locks in the order that a thread loading an engine does."""
    _forking.held = held = ExitStack()
    held.enter_context(importing)
    if "warpwood.runtime.jit" in sys.modules:
        held.enter_context(import_module("numba.core.compiler_lock").global_compiler_lock)
        held.enter_context(import_module("llvmlite.binding.ffi").lib._lock)


def _release_locks() -> None:
    vars(_forking).pop("held", ExitStack()).close()  # none if this was imported during the fork


# The handler that is registered last runs first. This one must run before logging's, which takes a
# lock that a compiling thread needs.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_hold_locks, after_in_parent=_release_locks, after_in_child=_release_locks
    )
