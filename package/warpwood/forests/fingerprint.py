"""The digest by which counts recognise their model.

Saved counts carry a forest of their own, which must match the same model as any later release
loads it. So whatever loaders have learnt to read since format 1 is left out here.
"""

import hashlib
import json
from dataclasses import asdict
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.cut_names import CutNames
from warpwood.forests.outputs import UNKNOWN_LINK

_UNKNOWN_IN_FORMAT_1 = {"mean_and_log_variance": "reg:normal", "expm1": "reg:squaredlog1perror"}


def fingerprint_of(metadata: dict[str, Any], columns: dict[str, HostArray]) -> str:
    """The digest of what `Forest._to_parts` returns. It changes both arguments."""
    inputs, outputs = metadata["inputs"], metadata["outputs"]
    del inputs["missing"], metadata["transformed_names"], metadata["classes"], columns["cover"]
    if metadata["library"] == "xgboost":
        _as_if_cut(inputs)
    if outputs["link"] == "sorted":
        outputs["link"] = "identity"
    if outputs["link"] in _UNKNOWN_IN_FORMAT_1:
        outputs["link"] = UNKNOWN_LINK + _UNKNOWN_IN_FORMAT_1[outputs["link"]]
    if outputs["link"].startswith(UNKNOWN_LINK):
        outputs["base"] = []  # a live model tells it, but its file may not
    # Loaders take logarithms, whose last bit may differ between machines.
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        columns["value"] = columns["value"].astype(np.float32)
        for own in (outputs, *(member for _, member in outputs.get("members", ()))):
            for name in ("base", "link_scale"):
                own[name] = np.float32(own[name]).tolist()
    digest = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for array in columns.values():
        digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return digest.hexdigest()


def _as_if_cut(inputs: dict[str, Any]) -> None:
    """Restate XGBoost's whole names as they read when they may have been cut."""
    categories, cut_names = dict(inputs["categories"]), dict(inputs["cut_names"])
    for feature, names in categories.items():
        if feature not in cut_names and not all(str(name).isascii() for name in names):
            text = CutNames.of(map(str, names))
            categories[feature], cut_names[feature] = text.likeliest(), asdict(text)
    inputs["categories"], inputs["cut_names"] = list(categories.items()), sorted(cut_names.items())
