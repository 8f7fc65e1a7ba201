"""XGBoost's objectives: the margin that its trees start from, and what becomes of their sum."""

import numpy as np

from warpwood import arrays
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.loaders.document import Section, as_float32
from warpwood.forests.outputs import LEAST_GAP, MAX_OUTPUTS, UNKNOWN_LINK, Outputs

_LINKS = {
    "binary:hinge": "step",
    "binary:logistic": "sigmoid",
    "binary:logitraw": "identity",
    "count:poisson": "exp",
    "multi:softmax": "argmax",
    "multi:softprob": "softmax",
    "rank:map": "identity",
    "rank:ndcg": "identity",
    "rank:pairwise": "identity",
    "reg:absoluteerror": "identity",
    "reg:expectileerror": "identity",
    "reg:gamma": "exp",
    "reg:linear": "identity",
    "reg:logistic": "sigmoid",
    "reg:normal": "mean_and_log_variance",
    "reg:pseudohubererror": "identity",
    "reg:quantileerror": "identity",
    "reg:squarederror": "identity",
    "reg:squaredlog1perror": "expm1",
    "reg:squaredlogerror": "identity",
    "reg:tweedie": "exp",
    "survival:aft": "exp",
    "survival:cox": "exp",
}
_LEAST_PROBABILITY = np.float32(1e-6)
_SORTS_QUANTILES_FROM = (3, 4)


def outputs_of(learner: Section, version: tuple[int, ...]) -> Outputs:
    objective = learner.section("objective").get("name", str)
    parameters = learner.section("learner_model_param")
    n_classes = parameters.count("num_class", high=MAX_OUTPUTS)
    n_outputs = max(1, n_classes, parameters.count("num_target", default=1, high=MAX_OUTPUTS))
    stated = parameters.get("base_score", str)
    try:
        base = as_float32(np.array([float(part) for part in stated.strip("[]").split(",")]))
    except ValueError:
        raise InputError(f"base_score must hold numbers, not {stated[:40]!r}") from None
    if len(base) != 1:
        arrays.check_length(base, "base_score", n_outputs, "output")
    base, link = np.broadcast_to(base, n_outputs), _link(objective, n_outputs, version)
    return Outputs(base=tuple(base if version[:1] == (0,) else _margin_of(base, link)), link=link)


def _link(objective: str, n_outputs: int, version: tuple[int, ...]) -> str:
    if n_outputs > 1 and objective == "reg:expectileerror":
        return "rising"
    if n_outputs > 1 and objective == "reg:quantileerror" and version >= _SORTS_QUANTILES_FROM:
        return "sorted"
    return _LINKS.get(objective, UNKNOWN_LINK + objective)


def _margin_of(base: HostArray, link: str) -> HostArray:
    """In float32, as XGBoost does: near a probability of 1, float64 would differ visibly."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if link == "sigmoid":
            if ((base < 0) | (base > 1)).any():
                raise InputError(f"base_score must be a probability, but is {base.tolist()}")
            probability = np.clip(base, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
            return np.asarray(-np.log((1 / probability - 1).astype(np.float64)))
        if link == "rising":
            gaps = np.maximum(np.diff(base) - np.float32(LEAST_GAP), LEAST_GAP).astype(np.float64)
            return np.concatenate([base[:1], gaps + np.log(-np.expm1(-gaps))])
        if link == "expm1":
            return np.log1p(base.astype(np.float64))
        return np.log(base.astype(np.float64)) if link == "exp" else base
