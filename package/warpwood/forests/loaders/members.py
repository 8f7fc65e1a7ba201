"""Join the members of a calibrated model into one forest, whose raw output is their mean."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import Inputs, OwnStep, Preprocessing, Sources
from warpwood.forests.lineage import sources_of
from warpwood.forests.nodes import ARRAY_NAMES, Nodes, offsets_of
from warpwood.forests.outputs import Member
from warpwood.forests.rows import read_batches
from warpwood.forests.rows.columns import columns_of, used_features


class SideBySide(OwnStep):
    """The features that each member splits on, where each prepares the inputs in its own way."""

    def __init__(self, members: Sequence[Forest]) -> None:
        self._members, first = tuple(members), members[0]
        #: Each member's steps. Each chain takes all the inputs.
        self.chains = tuple(m.preprocessing.steps if m.preprocessing else () for m in members)
        if steps := first.preprocessing:
            self.n_features_in_ = steps.n_columns
            self.takes_arrow, self.text_columns = steps.takes_arrow, steps.text_columns
        else:
            self.n_features_in_, named = first.n_features, first.inputs.categories
            self.text_columns = tuple(f for f in named if str in map(type, named[f]))
        if first.input_names is not None:  # as on scikit-learn's steps, it is absent otherwise
            self.feature_names_in_ = first.input_names

    def sources(self) -> Sources:
        return tuple(sources_of(m)[f] for m in self._members for f in used_features(m))

    def transform(self, rows: Any) -> HostArray:
        blocks: list[HostArray] = []
        for member in self._members:
            batches = read_batches(member, rows, progress=False, warn_unseen=not blocks)
            used = used_features(member)
            parts = [b.values[:, columns_of(member, used, b.values.shape[1])] for b in batches]
            blocks.append(np.concatenate(parts))
        return np.hstack(blocks)


def joined(members: Sequence[Forest]) -> Forest:
    first = members[0]
    if len(members) == 1:
        return first
    if len({(m.n_outputs, m.outputs.divisor, m.nodes.value.shape[1]) for m in members}) > 1:
        raise InputError("calibrated members that differ in their outputs are not supported")
    columns = {n: np.concatenate([getattr(m.nodes, n) for m in members]) for n in ARRAY_NAMES}
    inputs, preprocessing = first.inputs, None
    if any(m.preprocessing or m.inputs != inputs for m in members):
        columns["feature"], inputs, preprocessing = _with_features_apart(members)
    outputs = replace(
        first.outputs,
        base=tuple(np.mean([m.outputs.base for m in members], axis=0)),
        divisor=tuple(len(members) * divisor for divisor in first.outputs.divisor),
        members=tuple(Member(m.n_trees, m.outputs) for m in members),
    )
    return Forest(
        nodes=Nodes(**columns),
        tree_offsets=offsets_of(np.concatenate([np.diff(m.tree_offsets) for m in members])),
        tree_output=np.concatenate([m.tree_output for m in members]),
        inputs=inputs,
        outputs=outputs,
        library=first.library,
        preprocessing=preprocessing,
    )


def _with_features_apart(members: Sequence[Forest]) -> tuple[HostArray, Inputs, Preprocessing]:
    """Each node's feature among those that `SideBySide` gives, and what describes them."""
    features, categories = [], {}
    names: list[str] = []
    for number, member in enumerate(members):
        used, own_names = used_features(member), member.feature_names
        features.append(len(names) + np.searchsorted(used, member.nodes.feature))
        for feature in used.tolist():
            if feature in member.inputs.categories:
                categories[len(names)] = member.inputs.categories[feature]
            name = own_names[feature] if own_names else f"x[{feature}]"
            names.append(f"{name} (member {number})")
    step, first = SideBySide(members), members[0]
    inputs = Inputs(n_features=len(names), categories=categories, missing=first.inputs.missing)
    preprocessing = Preprocessing((step,), step.n_features_in_, first.input_names, (*names,))
    return np.concatenate(features), inputs, preprocessing
