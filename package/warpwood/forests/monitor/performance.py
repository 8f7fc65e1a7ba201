"""Judge a period's outcomes against those of earlier periods, leaving out the training rows."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.branches.wording import brief, whole_percent
from warpwood.forests.forest import Forest
from warpwood.forests.monitor.limits import (
    FALSE_ALARMS,
    HANDFUL,
    LEAST_LOSS,
    LEAST_RATIO,
    LEAST_ROWS_RATIO,
    OVERFIT,
    SIZEABLE,
    STANDARD_ERRORS,
    excess,
)
from warpwood.forests.monitor.outcomes import Outcomes
from warpwood.forests.monitor.period import Period, leaves_of

METRICS = {"auc": "AUC", "log_loss": "log loss", "calibration": "calibration error"}
METRICS |= {"rmse": "RMSE", "bias": "bias"}


def training_periods(forest: Forest, periods: Sequence[Period]) -> int:
    """How many of the first `periods` are the rows that the model was trained on.

    Those fit the covers of the first tree more closely than any fresh sample would, by Pearson's
    chi-squared test in its lower tail.
    """
    from scipy.special import chdtr

    leaves = leaves_of(forest)
    cover = forest.nodes.cover[leaves[leaves < forest.tree_offsets[1]]].astype(np.float64)
    if not (periods and np.count_nonzero(cover > 0) > 1):
        return 0
    visits = np.array([p.leaf_visits(len(leaves))[: len(cover)][cover > 0] for p in periods], float)
    shares, n_rows = cover[cover > 0] / cover.sum(), visits.sum(axis=1)
    residuals = (visits - np.outer(n_rows, shares)) / np.sqrt(shares)
    totals, degrees = np.maximum(n_rows.cumsum(), 1), len(shares) - 1
    variances = totals * (1 + totals / _rows_behind(forest, cover))
    misfits = (residuals.cumsum(axis=0) ** 2).sum(axis=1) / variances / degrees
    misfits[totals <= degrees] = np.inf
    n_periods = int(misfits.argmin()) + 1
    # Sparse leaves make the test too keen, so the misfit is taken as a quarter larger.
    fits = chdtr(degrees, degrees * misfits.min() * 1.25) < FALSE_ALARMS / 10
    if n_periods > 2:  # periods differ beyond sampling noise, so a few left out spoil the fit
        own, sizes = residuals[:n_periods], n_rows[:n_periods]
        own = own - np.outer(sizes / totals[n_periods - 1], own.sum(axis=0))
        products = own @ own.T
        if (dispersion := products.trace() / totals[n_periods - 1] / degrees) > 1:
            degrees = products.trace() ** 2 / (products**2).sum()  # Satterthwaite's
            fits |= chdtr(degrees, degrees * misfits.min() / dispersion) < FALSE_ALARMS
    return n_periods if fits else 0


def _rows_behind(forest: Forest, cover: HostArray) -> float:
    """How many rows the first tree's covers stand for; infinite if weights hide that.

    XGBoost's covers are sums of hessians, which in the first tree are those at the base score.
    """
    if forest.library == "xgboost" and forest.outputs.link == "sigmoid":
        cover = cover * (2 + 2 * math.cosh(min(abs(forest.outputs.base[0]), 100)))
    is_whole = np.allclose(cover, cover.round(), rtol=1e-5, atol=0.01)
    return float(cover.sum()) if is_whole and cover.sum() > 1 else math.inf


def worst_metric(
    training: list[Outcomes], fresh: list[Outcomes], now: Outcomes
) -> tuple[float, str]:
    """A severity and a message. The metric that tells most is preferred to the most severe."""
    earlier = fresh or training
    usual = Outcomes.pooled(earlier)
    if (alike := _one_class([usual, *earlier], now))[0] > 1 or not earlier:
        return alike
    found = list(_severities([*fresh, now], usual) if fresh else _lost_skill(usual, now))
    metric, severity = next((each for each in found if each[1] > 1), found[0])
    cause = ""
    if not now.cells.size and fresh:
        series = [*fresh, now]
        noise = np.array([max(each.n_rows - 3, 1) ** -0.5 for each in series])  # Fisher's
        weakness = -np.arctanh(np.clip([each.correlation for each in series], -0.999, 0.999))
        lost = excess(weakness, noise, LEAST_RATIO, FALSE_ALARMS).severity
        if lost > 1 and now.metrics["rmse"] > usual_metrics(fresh)["rmse"]:
            metric, severity = "rmse", max(lost, severity)
            cause = (
                f". As after a bad join, the labels' correlation with the predictions is "
                f"{now.correlation:.2f}; it is usually {usual.correlation:.2f}"
            )
    elif now.cells.size and not _is_harder(earlier, now):
        mixed, evidence = max(_signs_of_a_bad_join(training, fresh, now))
        if mixed > 1:
            metric, severity = "auc", max(mixed, np.nan_to_num(severity))
            cause = f". As after a bad join, {evidence}"
    figures = [
        brief(float(f"{each:.3g}"))
        for each in (now.metrics[metric], usual_metrics(earlier)[metric])
    ]
    before = "it is usually" if fresh else "on its training rows it is"
    return severity, (
        f"The model's {METRICS[metric]} is {figures[0]} on {now.n_rows:,} labelled rows; "
        f"{before} {figures[1]}{cause}"
    )


def _signs_of_a_bad_join(
    training: list[Outcomes], fresh: list[Outcomes], now: Outcomes
) -> Iterator[tuple[float, str]]:
    figures = np.array([each.disorder for each in (*training, *fresh, now)])
    n_rarer, n_sampled, score, variance, random_share = figures.T
    # Fewer rows have fewer neighbours, so a much larger sample is no standard.
    is_comparable = (n_rarer > 0) & (n_sampled < n_sampled[-1] * math.exp(LEAST_ROWS_RATIO))
    added = np.where(is_comparable, 0, np.nan)
    # The splits were chosen to suit the training labels, the more so the fewer those are.
    added[: len(training)] += OVERFIT / max(n_rarer[: len(training)].sum(), OVERFIT)
    usual_variance = variance[:-1] @ n_rarer[:-1] / max(n_rarer[:-1].sum(), 1)
    # Alike rows come in groups, so more of them than is usual bring little more certainty.
    n_rarer = n_rarer.clip(1, max(np.median(n_rarer[:-1]), 1))
    # Each label counts twice: for its own row, and as a neighbour.
    noise = np.sqrt(2 * usual_variance / n_rarer + n_rarer**-2.0)
    found = excess(score + added, noise, LEAST_LOSS / 2, 2 * FALSE_ALARMS)
    yield (
        found.severity,
        (
            f"similar rows' labels disagree: their disorder is {found.now:.2f}, where 1 is random; "
            f"it is usually at most {found.top:.2f}"
        ),
    )
    # Even a pure group could have held a handful by chance, and the purest is the most overfitted.
    found = excess(random_share + np.sqrt(added), HANDFUL / n_rarer, LEAST_LOSS, FALSE_ALARMS)
    yield (
        found.severity,
        (
            f"up to {whole_percent(min(found.now, 1))} of the labels could be those of other rows; "
            f"that bound is usually at most {whole_percent(found.top)}"
        ),
    )


def _one_class(earlier: list[Outcomes], now: Outcomes) -> tuple[float, str]:
    """As when a join fills in 0 for all. Such labels have no AUC, and may lower the log loss."""
    if not (now.cells.size and math.isnan(now.ranking.auc)):
        return 0.0, ""
    own = now.class_shares.argmax()
    sizeable = [each for each in earlier if each.n_rows > SIZEABLE * now.n_rows] or earlier[:1]
    if earlier[0].n_rows:
        others = min(1 - each.class_shares[own] for each in sizeable)
        usual = f"usually at least {whole_percent(others)} are"
    else:
        others = abs(now.mean("error"))
        usual = f"the model expects {whole_percent(others)} to be"
    message = f"All {now.n_rows:,} labels are of one class; {usual} of another"
    return math.sqrt(others * now.n_rows) / STANDARD_ERRORS, message


def _is_harder(earlier: list[Outcomes], now: Outcomes) -> bool:
    """Whether the model itself expects less of these rows, as when only risky ones get labels."""
    claimed = np.fmin.reduce([each.ranking.claimed_auc for each in earlier])
    return bool(now.ranking.claimed_auc < claimed - 2 * LEAST_LOSS)


def usual_metrics(earlier: list[Outcomes]) -> dict[str, float]:
    """Each metric's mean over the periods, which weigh by their labels."""
    usual = {}
    for metric in earlier[0].metrics if earlier else ():
        figures = np.array([each.metrics[metric] for each in earlier])
        weights = np.array([each.n_rows for each in earlier]) * ~np.isnan(figures)
        usual[metric] = float(np.nan_to_num(figures) @ weights / (weights.sum() or np.nan))
    return usual


def _severities(series: list[Outcomes], usual: Outcomes) -> Iterator[tuple[str, float]]:
    *_, loss_name, error_name = usual.metrics
    n_rows, rarely = np.array([each.n_rows for each in series]), FALSE_ALARMS / 4
    one_row = 0.0
    if usual.cells.size:
        auc, claimed, noise, depth, _, n_rarer = np.array([each.ranking for each in series]).T
        # Some periods are easier than others, and the probabilities themselves tell which.
        short = excess(claimed - auc, noise, LEAST_LOSS, rarely).severity
        if not _is_harder(series[:-1], series[-1]):
            spread = np.sqrt(usual.ranking.depth_variance / n_rarer + n_rarer**-2.0)
            short = max(short, excess(depth, spread, LEAST_LOSS, FALSE_ALARMS).severity)
        is_lower = auc[-1] < usual_metrics(series[:-1])["auc"]
        yield "auc", max(short * is_lower, excess(-auc, noise, LEAST_LOSS, rarely).severity)
        one_row = 0.5  # a few rows of a rare class are far from normally distributed
    losses = np.log([max(each.mean("loss"), 1e-30) for each in series])
    noise = usual.deviation("loss") / max(usual.mean("loss"), 1e-30) / np.sqrt(n_rows)
    yield loss_name, excess(losses, noise, 2 * LEAST_LOSS, rarely).severity
    errors, scale = np.abs([each.mean("error") for each in series]), usual.deviation("error")
    noise = scale / np.sqrt(n_rows) + one_row / n_rows
    yield error_name, excess(errors, noise, 2 * LEAST_LOSS * scale, rarely).severity


def _lost_skill(usual: Outcomes, now: Outcomes) -> Iterator[tuple[str, float]]:
    """Any model does worse on new rows, so only the loss of two thirds of its skill alarms."""
    if usual.cells.size:
        metric, before = "auc", usual.ranking.auc - 0.5
        fall, noise = usual.ranking.auc - now.ranking.auc, now.ranking.auc_noise
    else:  # skill is the part of the labels' variance that the model explains
        variance = usual.deviation("label") ** 2
        metric, before = "rmse", variance - usual.mean("loss")
        fall, noise = now.mean("loss") - usual.mean("loss"), variance * math.sqrt(2 / now.n_rows)
    yield metric, fall / (max(2 / 3 * before, STANDARD_ERRORS * noise) or math.nan)
