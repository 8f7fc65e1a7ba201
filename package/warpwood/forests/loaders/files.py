"""Tell model files apart by their first bytes."""

import json
import os
import re
from collections.abc import Callable
from typing import Any

from warpwood.errors import InputError
from warpwood.forests.forest import ARCHIVE_KIND, ARCHIVE_VERSION, Forest
from warpwood.forests.loaders import lightgbm, treelite, ubjson, xgboost, xgboost_legacy
from warpwood.io.archive import load_archive
from warpwood.io.compression import CODECS
from warpwood.io.encoding import SAMPLE_BYTES, detect_encoding, is_wide
from warpwood.io.files import open_binary
from warpwood.io.signatures import signature_of
from warpwood.support.memory import check_fits, within_memory

_FORMATS = (
    "XGBoost's JSON, UBJSON and legacy binary, LightGBM's text, Treelite's checkpoints, and what "
    "Forest.save writes"
)
_EXPORT = (
    "A pickle is never opened, because it can run any code. If you trust it, load it yourself and "
    "export it: model.save_model('model.json') for XGBoost, booster.save_model('model.txt') for "
    "LightGBM, or warpwood.load_forest(model).save('model.forest') for any of them"
)
_REFUSED = {
    **dict.fromkeys(("pickle", "text pickle"), f"it is a pickle. {_EXPORT}"),
    **dict.fromkeys(
        CODECS, f"it is compressed; decompress it first, unless it holds a pickle. {_EXPORT}"
    ),
    "joblib": f"it looks like a compressed joblib pickle. {_EXPORT}",
    "CatBoost": "CatBoost models are not supported",
    "XML": "PMML and other XML models are not supported",
    "ONNX": "ONNX models are not supported",
    "Git LFS": "it is a Git LFS pointer; fetch the model with `git lfs pull`",
    "XGBoost dump": xgboost.DUMP_REFUSAL,
    "ZIP": "a saved forest is read from its path, not from bytes",
}


def from_path(path: str | os.PathLike[str]) -> Forest:
    name = os.fsdecode(path)
    if name.lstrip().startswith(("tree\n", "tree\r\n", '{"')):
        raise InputError("this looks like a model's text, not a path; pass text.encode() instead")
    with open_binary(path) as file, within_memory(name):
        try:
            head = file.read(SAMPLE_BYTES)
            if signature_of(head) != "ZIP":
                parse = _parser_for(head)  # first, so that a huge file of rows is never read
                check_fits(2 * os.fstat(file.fileno()).st_size, "it holds a model")
                return parse(head + file.read())
        except (InputError, OSError) as error:
            raise InputError(f"cannot load {name}: {error}") from error
    return _from_archive(name)


def from_bytes(content: bytes) -> Forest:
    try:
        return _parser_for(content[:SAMPLE_BYTES])(content)
    except InputError as error:
        raise InputError(f"cannot load the model: {error}") from error


def _from_archive(path: str) -> Forest:
    archive = load_archive(path, ARCHIVE_KIND, ARCHIVE_VERSION)
    try:
        return Forest._from_parts(archive.metadata, archive.arrays)
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from error


def _parser_for(head: bytes) -> Callable[[bytes], Forest]:
    if xgboost_legacy.recognises(head):
        return xgboost_legacy.from_binary
    if treelite.recognises(head):
        return treelite.from_checkpoint
    if re.match(rb"\{[iUIlL#]", head):
        return lambda content: xgboost.from_document(ubjson.parse(content))
    if refusal := _REFUSED.get(signature_of(head)):
        raise InputError(refusal)
    found = detect_encoding(head, "it")  # editors and shells on Windows may write UTF-16
    encoding = found if is_wide(found) else "utf-8-sig"
    start = head.decode(encoding, errors="replace").lstrip()
    if start.startswith(("{", "[")):
        return lambda content: xgboost.from_document(_parse_json(_text(content, encoding)))
    if re.match(r"tree[ \t]*[\r\n]", start):
        return lambda content: lightgbm.from_text(_text(content, encoding))
    if not start:
        raise InputError("it is empty")
    raise InputError(f"it starts with {head[:16]!r}, which is none of these formats: {_FORMATS}")


def _text(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding)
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
