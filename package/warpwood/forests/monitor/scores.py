"""What a model predicts for a batch, as the monitor keeps it."""

from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.forests.forest import Forest
from warpwood.forests.rows import Batch
from warpwood.forests.traversal.dispatch import Stream


def is_classifier(forest: Forest) -> bool:
    """Whether its predictions are the probabilities of one target's classes."""

    def find() -> bool:
        outputs, leaves = forest.outputs, forest.nodes.value[forest.nodes.is_leaf]
        votes = leaves.shape[1] > 1 and leaves.min() >= 0 and np.allclose(leaves.sum(axis=1), 1)
        return bool(outputs.n_targets == 1 and (outputs.gives_probabilities or votes))

    return forest._cached(is_classifier, find)


def visits_and_predictions(stream: Stream, batch: Batch) -> tuple[HostArray, HostArray]:
    """The leaves' visits, and `predict` as a matrix, which is raw if the objective is unknown."""

    def walk(module: Any, forest: Forest, rows: Array) -> tuple[Array, Array]:
        sums = arrays.namespace(rows).empty((len(rows), forest.n_outputs), dtype=np.float64)
        return module.count(forest, rows, sums), sums

    forest = batch.forest._for_predictions
    visits, sums = map(arrays.to_host, stream.run(walk, batch._replace(forest=forest)))
    raw = batch.forest.outputs.unknown_objective is not None
    predictions = np.reshape(forest.outputs.finish(sums, raw=raw), (len(sums), -1))
    if predictions.shape[1] == 2 and is_classifier(batch.forest):
        predictions = predictions[:, 1:]  # of two classes, only the second's probability is kept
    return visits, predictions


def score_of(forest: Forest, predictions: HostArray) -> HostArray:
    """One number for each row, whose distribution the report draws."""
    return np.asarray(predictions.max(axis=1) if is_classifier(forest) else predictions[:, 0])


def score_name(forest: Forest) -> str:
    several = forest.n_outputs > 1 + is_classifier(forest)
    if is_classifier(forest):
        return "probability of the likeliest class" if several else "probability"
    return "prediction of output 0" if several else "prediction"
