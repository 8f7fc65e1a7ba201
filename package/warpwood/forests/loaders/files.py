"""Tell model files apart by their first bytes."""

import codecs
import json
import os
import re
from collections.abc import Callable
from typing import Any

from warpwood.errors import InputError
from warpwood.forests.forest import ARCHIVE_KIND, ARCHIVE_VERSION, Forest
from warpwood.forests.loaders import lightgbm, treelite, ubjson, xgboost, xgboost_legacy
from warpwood.io.archive import load_archive
from warpwood.io.files import open_binary
from warpwood.io.memory import check_fits, within_memory

_HEAD_BYTES = 4096
_ZIP = b"PK\x03\x04"
_FORMATS = (
    "XGBoost's JSON, UBJSON and legacy binary, LightGBM's text, Treelite's checkpoints, and what "
    "Forest.save writes"
)
_EXPORT = (
    "A pickle is never opened, because it can run any code. If you trust it, load it yourself and "
    "export it: model.save_model('model.json') for XGBoost, booster.save_model('model.txt') for "
    "LightGBM, or warpwood.load_forest(model).save('model.forest') for any of them"
)
_REFUSED = (
    (rb"\x80[\x02-\x05]|c[\w.]+\r?\n\w+\r?\n|\([dl]p0\r?\n", f"it is a pickle. {_EXPORT}"),
    (rb"\x78[\x01\x5e\x9c\xda]|ZF0x", f"it looks like a compressed joblib pickle. {_EXPORT}"),
    (
        rb"\x1f\x8b|BZh|\xfd7zXZ|\x5d\x00\x00\x40|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18",
        f"it is compressed; decompress it first, unless it holds a pickle. {_EXPORT}",
    ),
    (rb"CBM1", "CatBoost models are not supported"),
    (rb"\s*<(\?xml|PMML)", "PMML and other XML models are not supported"),
    (rb"\x08[\x03-\x10]\x12", "ONNX models are not supported"),
    (rb"version https://git-lfs", "it is a Git LFS pointer; fetch the model with `git lfs pull`"),
    (rb"booster\[0\]|0:(\[|leaf=)", xgboost.DUMP_REFUSAL),
    (re.escape(_ZIP), "a saved forest is read from its path, not from bytes"),
    (rb"\s*\Z", "it is empty"),
)


def from_path(path: str | os.PathLike[str]) -> Forest:
    name = os.fsdecode(path)
    if name.lstrip().startswith(("tree\n", "tree\r\n", '{"')):
        raise InputError("this looks like a model's text, not a path; pass text.encode() instead")
    with open_binary(path) as file, within_memory(name):
        try:
            head = file.read(_HEAD_BYTES)
            if not head.startswith(_ZIP):
                parse = _parser_for(head)  # first, so that a huge file of rows is never read
                check_fits(2 * os.fstat(file.fileno()).st_size, "it holds a model")
                return parse(head + file.read())
        except (InputError, OSError) as error:
            raise InputError(f"cannot load {name}: {error}") from error
    return _from_archive(name)


def from_bytes(content: bytes) -> Forest:
    try:
        return _parser_for(content[:_HEAD_BYTES])(content)
    except InputError as error:
        raise InputError(f"cannot load the model: {error}") from error


def _from_archive(path: str) -> Forest:
    archive = load_archive(path, ARCHIVE_KIND, ARCHIVE_VERSION)
    try:
        return Forest.from_parts(archive.metadata, archive.arrays)
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from error


def _parser_for(head: bytes) -> Callable[[bytes], Forest]:
    if xgboost_legacy.recognises(head):
        return xgboost_legacy.from_binary
    if treelite.recognises(head):
        return treelite.from_checkpoint
    if re.match(rb"\{[iUIlL#]", head):
        return lambda content: xgboost.from_document(ubjson.parse(content))
    start = head.decode(_encoding(head), errors="replace").lstrip()
    if start.startswith(("{", "[")):
        return lambda content: xgboost.from_document(_parse_json(_text(content)))
    if re.match(r"tree[ \t]*[\r\n]", start):
        return lambda content: lightgbm.from_text(_text(content))
    for signature, reason in _REFUSED:
        if re.match(signature, head):
            raise InputError(reason)
    raise InputError(f"it starts with {head[:16]!r}, which is none of these formats: {_FORMATS}")


def _encoding(content: bytes) -> str:
    """Editors and shells on Windows add a byte-order mark, or write UTF-16."""
    utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return "utf-16" if utf16 else "utf-8-sig"


def _text(content: bytes) -> str:
    try:
        return content.decode(_encoding(content))
    except UnicodeDecodeError as error:
        raise InputError(f"byte {error.start:,} is not valid text; save it as UTF-8") from error


def _parse_json(text: str) -> Any:
    try:
        # The parser sees Ctrl-C only while it runs Python, which the hook makes it do per tree.
        return json.loads(text, object_hook=lambda entries: entries)
    except RecursionError:
        raise InputError("its JSON is nested far deeper than any model's") from None
    except ValueError as error:
        raise InputError(f"its JSON is cut short or damaged: {error}") from error
