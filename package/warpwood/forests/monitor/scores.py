"""What a model predicts for a batch, as the monitor keeps it."""

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.forests.forest import Forest
from warpwood.forests.rows import Batch
from warpwood.forests.traversal.dispatch import Engines, Stream


def is_classifier(forest: Forest) -> bool:
    """Whether its predictions are the probabilities of one target's classes."""

    def find() -> bool:
        outputs, leaves = forest.outputs, forest.nodes.value[forest.nodes.is_leaf]
        votes = leaves.shape[1] > 1 and leaves.min() >= 0 and np.allclose(leaves.sum(axis=1), 1)
        return bool(outputs.n_targets == 1 and (outputs.gives_probabilities or votes))

    return forest._cached(is_classifier, find)


def predictions_of(stream: Stream, batch: Batch) -> HostArray:
    """`predict` as a matrix, or the raw output where the model's objective is unknown."""

    def sum_leaves(module: Engines, forest: Forest, rows: Array) -> Array:
        sums = arrays.namespace(rows).empty((len(rows), forest.n_outputs), dtype=np.float64)
        module.sum_leaves(forest, rows, sums)
        return sums

    forest = batch.forest._for_predictions
    sums = arrays.to_host(stream.run(sum_leaves, batch._replace(forest=forest)))
    raw = batch.forest.outputs.unknown_objective is not None
    predictions = np.reshape(forest.outputs.finish(sums, raw=raw), (len(sums), -1))
    # Of two classes, only the second's probability is kept.
    return (
        predictions[:, 1:]
        if predictions.shape[1] == 2 and is_classifier(batch.forest)
        else predictions
    )


def score_of(forest: Forest, predictions: HostArray) -> HostArray:
    """One number for each row, whose distribution the report draws."""
    return np.asarray(predictions.max(axis=1) if is_classifier(forest) else predictions[:, 0])


def score_name(forest: Forest) -> str:
    several = forest.n_outputs > 1 + is_classifier(forest)
    if is_classifier(forest):
        return "probability of the likeliest class" if several else "probability"
    return "prediction of output 0" if several else "prediction"
