"""The table of model files, which are told apart by their first bytes."""

import io
import json
import os
import pickle
import re
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from warpwood.errors import InputError
from warpwood.forests.forest import ARCHIVE_KIND, ARCHIVE_VERSION, Forest
from warpwood.forests.loaders import catboost, lightgbm, treelite, xgboost
from warpwood.forests.loaders.xgboost import legacy, ubjson
from warpwood.io.archive import load_archive
from warpwood.io.compression import CODECS
from warpwood.io.files import open_binary
from warpwood.io.signatures import signature_of
from warpwood.support.memory import check_fits, within_memory
from warpwood.support.wording import quoted

_HEAD_BYTES = 4096


class Format(NamedTuple):
    name: str
    recognises: Callable[[bytes], object]
    #: It gives a `Forest`, or a library's model object.
    read: Callable[[bytes], object]


FORMATS = (
    Format("XGBoost's legacy binary", legacy.recognises, legacy.from_binary),
    Format("Treelite's checkpoints", treelite.recognises, treelite.from_checkpoint),
    Format("CatBoost's .cbm", lambda head: signature_of(head) == "CatBoost", catboost.open_binary),
    Format(
        "XGBoost's UBJSON",
        re.compile(rb"\{[iUIlL#]").match,
        lambda content: xgboost.from_document(ubjson.parse(content)),
    ),
    Format(
        "XGBoost's and CatBoost's JSON",
        lambda head: _start(head).startswith(("{", "[")),
        lambda content: _from_json(_text(content)),
    ),
    Format(
        "LightGBM's text",
        lambda head: re.match(r"tree[ \t]*[\r\n]", _start(head)),
        lambda content: lightgbm.from_text(_text(content)),
    ),
)
_TRUST = (
    "Opening a pickle can run any code, so do it only for a file that you trust: pass "
    "trust_pickle=True to load_forest, or --trust-pickle on the command line"
)
_PICKLES = {
    **dict.fromkeys(("pickle", "text pickle"), f"it is a pickle. {_TRUST}"),
    **dict.fromkeys(
        CODECS, f"it is compressed; decompress it first, unless it holds a pickle. {_TRUST}"
    ),
    "joblib": f"it looks like a compressed joblib pickle. {_TRUST}",
}
_REFUSED = {
    **_PICKLES,
    "XML": "PMML and other XML models are not supported",
    "ONNX": "ONNX models are not supported",
    "Git LFS": "it is a Git LFS pointer; fetch the model with `git lfs pull`",
    "XGBoost dump": xgboost.DUMP_REFUSAL,
    "ZIP": "a saved forest is read from its path, not from bytes",
}


def from_path(path: str | os.PathLike[str], *, trust_pickle: bool, verify: bool) -> object:
    """A `Forest`, or else the object in a `.cbm` file or a trusted pickle."""
    name = os.fsdecode(path)
    if name.lstrip().startswith(("tree\n", "tree\r\n", '{"')):
        raise InputError("this looks like a model's text, not a path; pass text.encode() instead")
    with open_binary(path) as file, within_memory(name):
        try:
            head = file.read(_HEAD_BYTES)
            if signature_of(head) != "ZIP":
                # First, so that a huge file of rows is never read.
                read = _reader_of(head, trust_pickle, verify)
                check_fits(2 * os.fstat(file.fileno()).st_size, "it holds a model")
                return read(head + file.read())
        except (InputError, OSError) as error:
            raise InputError(f"cannot load {name}: {error}") from error
    archive = load_archive(name, ARCHIVE_KIND, ARCHIVE_VERSION)
    try:
        return Forest._from_parts(archive.metadata, archive.arrays)
    except InputError as error:
        raise InputError(f"cannot load {name}: {error}") from error


def from_bytes(content: bytes, *, trust_pickle: bool, verify: bool) -> object:
    try:
        return _reader_of(content[:_HEAD_BYTES], trust_pickle, verify)(content)
    except InputError as error:
        raise InputError(f"cannot load the model: {error}") from error


def _reader_of(head: bytes, trust_pickle: bool, verify: bool) -> Callable[[bytes], object]:
    if known := next((each for each in FORMATS if each.recognises(head)), None):
        return (lambda content: _with_known_base(known.read(content))) if verify else known.read
    if trust_pickle and signature_of(head) in _PICKLES:
        return _unpickle
    if refusal := _REFUSED.get(signature_of(head)):
        raise InputError(refusal)
    if not _start(head):
        raise InputError("it is empty")
    raise InputError(
        f"it starts with {head[:16]!r}, which is none of these formats: "
        f"{', '.join(each.name for each in FORMATS)}, and what Forest.save writes"
    )


def _with_known_base(model: object) -> object:
    if not isinstance(model, Forest) or model.library != "xgboost":
        return model
    if objective := model.outputs.unknown_objective:
        raise InputError(
            f"its objective, {quoted(objective)}, is not known to warpwood, so neither is the "
            "margin that its base_score stands for. Give load_forest the Booster itself, or pass "
            "verify=False if you need only its leaves and counts"
        )
    return model


def _unpickle(content: bytes) -> object:
    load = import_module("joblib").load if find_spec("joblib") else pickle.load
    try:
        return load(io.BytesIO(content))
    except Exception as error:  # a pickle may raise anything
        raise InputError(
            f"it could not be unpickled ({type(error).__name__}: {error!s:.300}). A pickle needs "
            "the libraries, classes and functions that it was made with"
        ) from error


def _start(head: bytes) -> str:
    return head.decode(json.detect_encoding(head), errors="replace").lstrip()


def _text(content: bytes) -> str:
    try:
        return content.decode(json.detect_encoding(content))  # tools on Windows may write UTF-16
    except UnicodeDecodeError as error:
        raise InputError(f"byte {error.start:,} is not valid text; save it as UTF-8") from error


def _from_json(text: str) -> Forest:
    try:
        # The parser sees Ctrl-C only while it runs Python, which the hook makes it do per tree.
        document: Any = json.loads(text, object_hook=lambda entries: entries)
    except RecursionError:
        raise InputError("its JSON is nested far deeper than any model's") from None
    except ValueError as error:
        raise InputError(f"its JSON is cut short or damaged: {error}") from error
    if isinstance(document, dict) and "features_info" in document:
        return catboost.from_document(document)
    return xgboost.from_document(document)
