"""Find every kernel that the package can launch."""

import re
from functools import cache
from importlib import import_module
from pathlib import Path

import warpwood
from warpwood.runtime.cuda import Elementwise
from warpwood.runtime.launcher import KernelFile

PACKAGE = Path(warpwood.__file__).parent


def _within(value, kind):
    if isinstance(value, kind):
        yield value
    elif isinstance(value, dict | tuple | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _within(member, kind)


@cache
def declared(kind):
    """The objects of `kind` among the globals of each module that makes one."""
    found = {}
    for path in sorted(PACKAGE.rglob("*.py")):
        if re.search(
            rf"(?<!class )\b{kind.__name__}(\[[\w.]+\])?\(", path.read_text(encoding="utf-8")
        ):
            name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
            members = vars(import_module(name.removesuffix(".__init__")))
            values = [value for key, value in members.items() if not key.startswith("__")]
            objects = dict.fromkeys(_within(values, kind))
            assert objects, f"{name} keeps its {kind.__name__} where the tests cannot find it"
            found |= objects
    return list(found)


def kernel_files():
    return declared(KernelFile)


def elementwise_kernels():
    return declared(Elementwise)


def instances():
    """The name of every template instance and elementwise kernel."""
    names = [name for file in kernel_files() for name in file.instances()]
    return names + [kernel.name for kernel in elementwise_kernels()]
