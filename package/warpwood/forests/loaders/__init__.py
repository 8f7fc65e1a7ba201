"""`load_forest`: recognise a model, and hand it to the loader for its library.

Loaders import no library: they read its files, or ask an object that it made to describe itself.
"""

import io
import json
import os
import pickle
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from itertools import islice
from typing import Any, NamedTuple

from warpwood import scalars
from warpwood.errors import InputError
from warpwood.forests.forest import ARCHIVE_KIND, ARCHIVE_VERSION, Forest
from warpwood.forests.loaders import (
    catboost,
    lightgbm,
    pipelines,
    sklearn,
    treelite,
    verification,
    xgboost,
)
from warpwood.forests.loaders.parsing import parse_ubjson
from warpwood.forests.objects import check_fitted, class_names, is_a
from warpwood.io.archive import load_archive
from warpwood.io.files import CODECS, open_binary
from warpwood.io.signatures import signature_of
from warpwood.support.memory import check_fits, within_memory
from warpwood.support.wording import quoted

_HEAD_BYTES = 4096
_MAX_OBJECTS = 1000  # that are searched for trees inside a model that is refused
_FIRST_ITEMS = 20  # of a list or a dict among them

_Reader = Callable[[Any], Forest]
#: A library, the classes of its models, the attribute that shows one to be fitted, and the reader.
_OBJECTS: tuple[tuple[str, str, str | None, _Reader], ...] = (
    ("xgboost", "XGBModel", "_Booster", xgboost.from_object),
    ("xgboost", "Booster", None, xgboost.from_object),
    ("lightgbm", "LGBMModel", "booster_", lightgbm.from_object),
    ("lightgbm", "Booster", None, lightgbm.from_object),
    ("catboost", "CatBoost", None, catboost.from_object),
    ("treelite", "Model", None, treelite.from_object),
    *(("sklearn", *row) for row in sklearn.ESTIMATORS),
)


class _Format(NamedTuple):
    name: str
    recognises: Callable[[bytes], object]
    #: It gives a `Forest`, or a library's model object.
    read: Callable[[bytes], object]


#: The model files, which are told apart by their first bytes.
_FORMATS = (
    _Format("XGBoost's legacy binary", xgboost.is_legacy_binary, xgboost.from_legacy_binary),
    _Format("Treelite's checkpoints", treelite.recognises, treelite.from_checkpoint),
    _Format("CatBoost's .cbm", lambda head: signature_of(head) == "CatBoost", catboost.open_binary),
    _Format(
        "XGBoost's UBJSON",
        re.compile(rb"\{[iUIlL#]").match,
        lambda content: xgboost.from_document(parse_ubjson(content)),
    ),
    _Format(
        "XGBoost's and CatBoost's JSON",
        lambda head: _start(head).startswith(("{", "[")),
        lambda content: _from_json(_text(content)),
    ),
    _Format(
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


def load_forest(
    model_or_path: Any,
    *,
    missing: float | None = None,
    verify: bool = True,
    trust_pickle: bool = False,
) -> Forest:
    """Read a trained tree model, so that every row goes where the model's own library sends it.

    Parameters
    ----------
    model_or_path : object, path or bytes
        An XGBoost, LightGBM, CatBoost, scikit-learn or Treelite model, which may be inside a
        Pipeline, a search, a calibrator, a threshold classifier or a `TransformedTargetRegressor`;
        or a `Forest`. Or the path, or the bytes, of a file: XGBoost's JSON, UBJSON or legacy
        binary, LightGBM's text, CatBoost's JSON or `.cbm`, a Treelite checkpoint, or what
        `Forest.save` wrote. Files are told apart by content, and only `.cbm` needs its library.
    missing : float, optional
        A value that means "missing" in the rows, as NaN always does. By default, the `missing=`
        of an XGBoost estimator; XGBoost's files do not record it.
    verify : bool, default True
        Check a library's model object against its own predictions, on a few rows made from its
        splits.
    trust_pickle : bool, default False
        Open a pickle or joblib file that holds a model object. Opening one can run any code.

    Returns
    -------
    Forest

    Raises
    ------
    InputError
        The model is unsupported, unfitted, truncated or inconsistent, is a pickle that is not
        trusted, or does not predict what its trees, as read here, do.

    Warns
    -----
    UserWarning
        A file is from a newer release of its library than any that has been tested.

    Examples
    --------
    >>> X = np.arange(100.0).reshape(50, 2)
    >>> ww.boost(X, X[:, 0], n_trees=3).save("model.forest")
    >>> ww.load_forest("model.forest").n_trees
    3
    """
    verify = scalars.flag(verify, "verify")
    trust_pickle = scalars.flag(trust_pickle, "trust_pickle")
    model = model_or_path
    if isinstance(model, str | os.PathLike):
        model = _from_path(model, trust_pickle, verify)
    elif isinstance(model, bytes | bytearray | memoryview):
        model = _from_bytes(bytes(model), trust_pickle, verify)
    forest = model if isinstance(model, Forest) else _from_object(model, verify)
    if missing is None:
        return forest
    if forest.library == "catboost" and forest.preprocessing is not None:
        raise InputError(
            "missing= is not supported for CatBoost's categories and Pipelines, whose features are "
            "made from the rows. Replace that value with NaN in the rows"
        )
    return replace(forest, inputs=replace(forest.inputs, missing=missing))


def _from_object(model: Any, verify: bool) -> Forest:
    estimator, steps = pipelines.unwrap(model)
    if holder := pipelines.holder_of(estimator):
        models = pipelines.held_models(estimator, holder)
        inner = [pipelines.as_in_scikit_learn(_from_object(each, verify)) for each in models]
        forest = pipelines.wrapped(estimator, holder, inner)
        if verify:
            verification.verify_wrapper(estimator, holder, forest, inner)
    elif read := _reader_of(estimator):
        forest = read(estimator)
        if verify:
            verification.verify(estimator, forest, read)
        if (classes := class_names(estimator)) is not None:
            forest = forest._with(outputs=replace(forest.outputs, classes=classes))
    else:
        raise InputError(_refusal(estimator))
    return pipelines.after_steps(steps, forest) if steps else forest


def _reader_of(model: Any) -> _Reader | None:
    for library, class_name, fitted, read in _OBJECTS:
        if is_a(model, library, class_name):
            if fitted:
                check_fitted(model, fitted)
            return read
    return None


def _refusal(model: object) -> str:
    """Say where its trees are, if it holds a model that is supported."""
    refused = f"{type(model).__name__} is not a supported model"
    waiting = deque(_parts(model, "model"))
    for _ in range(_MAX_OBJECTS):
        if not waiting:
            break
        path, part = waiting.popleft()
        with suppress(InputError):  # such as the unfitted estimator that a wrapper clones
            if _reader_of(pipelines.unwrap(part)[0]):
                return (
                    f"{refused}, but it holds one: load_forest({path}) reads its "
                    f"{type(part).__name__}. That gives the predictions of those trees alone"
                )
        waiting += _parts(part, path)
    return (
        f"{refused}. load_forest takes a file's path, an XGBoost, LightGBM, CatBoost or Treelite "
        "model, or scikit-learn's decision trees, random and extra forests, bagged trees, "
        "GradientBoosting, HistGradientBoosting and IsolationForest"
    )


def _parts(whole: object, path: str) -> Iterator[tuple[str, object]]:
    """Its items or public attributes, each with the expression that gets it."""
    if isinstance(whole, dict | list | tuple):
        items = whole.items() if isinstance(whole, dict) else enumerate(whole)
        yield from ((f"{path}[{key!r}]", item) for key, item in islice(items, _FIRST_ITEMS))
    else:
        attributes = getattr(whole, "__dict__", {}).items()
        yield from ((f"{path}.{name}", part) for name, part in attributes if name[:1] != "_")


def _from_path(path: str | os.PathLike[str], trust_pickle: bool, verify: bool) -> object:
    """A `Forest`, or else the object in a `.cbm` file or a trusted pickle."""
    name = os.fsdecode(path)
    if name.lstrip().startswith(("tree\n", "tree\r\n", '{"')):
        raise InputError("this looks like a model's text, not a path; pass text.encode() instead")
    with open_binary(path) as file, within_memory(name):
        try:
            head = file.read(_HEAD_BYTES)
            if signature_of(head) != "ZIP":
                # First, so that a huge file of rows is never read.
                read = _file_reader(head, trust_pickle, verify)
                check_fits(2 * os.fstat(file.fileno()).st_size, "it holds a model")
                return read(head + file.read())
        except (InputError, OSError) as error:
            raise InputError(f"cannot load {name}: {error}") from error
    archive = load_archive(name, ARCHIVE_KIND, ARCHIVE_VERSION)
    try:
        return Forest._from_parts(archive.metadata, archive.arrays)
    except InputError as error:
        raise InputError(f"cannot load {name}: {error}") from error


def _from_bytes(content: bytes, trust_pickle: bool, verify: bool) -> object:
    try:
        return _file_reader(content[:_HEAD_BYTES], trust_pickle, verify)(content)
    except InputError as error:
        raise InputError(f"cannot load the model: {error}") from error


def _file_reader(head: bytes, trust_pickle: bool, verify: bool) -> Callable[[bytes], object]:
    if known := next((each for each in _FORMATS if each.recognises(head)), None):
        return (lambda content: _with_known_base(known.read(content))) if verify else known.read
    if trust_pickle and signature_of(head) in _PICKLES:
        return _unpickle
    if refusal := _REFUSED.get(signature_of(head)):
        raise InputError(refusal)
    if not _start(head):
        raise InputError("it is empty")
    raise InputError(
        f"it starts with {head[:16]!r}, which is none of these formats: "
        f"{', '.join(each.name for each in _FORMATS)}, and what Forest.save writes"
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
