"""Read the kernels' source, and the signature of each `__global__` function in it."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

COMPILER_OPTIONS = ("--std=c++17",)

# The names that common.cuh gives to the types a kernel may take.
DTYPES: dict[str, np.dtype[Any]] = {
    "bool": np.dtype(np.bool_),
    "i8": np.dtype(np.int8),
    "u8": np.dtype(np.uint8),
    "i16": np.dtype(np.int16),
    "u16": np.dtype(np.uint16),
    "i32": np.dtype(np.int32),
    "u32": np.dtype(np.uint32),
    "i64": np.dtype(np.int64),
    "u64": np.dtype(np.uint64),
    "float": np.dtype(np.float32),
    "double": np.dtype(np.float64),
}
TYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}

_INCLUDE = re.compile(r'^#include "(\w+\.cuh)"$', re.MULTILINE)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_KERNEL = re.compile(
    r"(?:template\s*<(?P<template>[^>]*)>\s*)?__global__\s+void\s+"
    r"(?:__launch_bounds__\([^)]*\)\s*)?(?P<name>\w+)\s*\((?P<parameters>[^)]*)\)"
)
_PARAMETER = re.compile(r"(?:const\s+)?(\w+)\s*(\*?)\s*(?:__restrict__\s+)?(\w+)")


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str  # a key of DTYPES, or a template parameter
    is_pointer: bool


@dataclass(frozen=True)
class Signature:
    name: str
    template: tuple[str, ...]
    parameters: tuple[Parameter, ...]


@cache
def kernel_folder() -> Path:
    """Where the .cu files are: inside an installed package, or at the top of a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "gpu_kernels"
    return installed if installed.is_dir() else package.parents[1] / "gpu_kernels"


def read_source(file_name: str) -> str:
    """A file's text with its headers inlined, since CuPy's disk cache ignores included files."""
    included: set[str] = set()

    def expand(name: str) -> str:
        if name in included:
            return ""
        included.add(name)
        text = (kernel_folder() / name).read_text(encoding="utf-8")
        return _INCLUDE.sub(lambda match: expand(match[1]), text)

    return expand(file_name)


def parse_signatures(source: str) -> dict[str, Signature]:
    code = _COMMENT.sub("", source)
    signatures = {match["name"]: _signature(match) for match in _KERNEL.finditer(code)}
    if len(signatures) != code.count("__global__"):
        raise TypeError(f"a kernel besides {sorted(signatures)} has an unreadable signature")
    return signatures


def _signature(kernel: re.Match[str]) -> Signature:
    template = tuple(part.split()[-1] for part in _split(kernel["template"] or ""))
    parameters = []
    for text in _split(kernel["parameters"]):
        match = _PARAMETER.fullmatch(text)
        if match is None or match[1] not in (*DTYPES, *template):
            raise TypeError(f"{kernel['name']}: `{text}` must use one of {', '.join(DTYPES)}")
        parameters.append(Parameter(match[3], match[1], bool(match[2])))
    return Signature(kernel["name"], template, tuple(parameters))


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
