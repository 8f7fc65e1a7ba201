"""Load or compile every kernel ahead of time, by running the table of operations.

A kernel is compiled for the dtypes and memory layouts of its arguments, so the table is run on
each that users' arrays ordinarily have.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np

import warpwood as ww
from warpwood import device, scalars
from warpwood.arrays import Array, HostArray
from warpwood.errors import EngineUnavailableError
from warpwood.forests.category_statistics import warm_look_up
from warpwood.forests.explain.tables import MAX_WIDTH
from warpwood.operations import OPERATIONS, Samples, Variant
from warpwood.runtime import verdicts
from warpwood.support.progress import progress_bar

SMALL_SCALE = 4
LARGE_SCALE = 12  # reaches the kernels that only large input takes
FLOATS = (np.float32, np.float64)
LAYOUTS = tuple(product(FLOATS, ("C", "F", "strided"), ("writable", "read-only")))


def warm_up(*, engine: str | None = None, progress: bool = False) -> tuple[str, ...]:
    """Load every operation, and compile what is not yet on disk, so that no later call waits.

    Afterwards `auto` gives even small work to a compiled engine. On a GPU, every operation is
    also checked against NumPy, unless its verdict is on disk already.

    Parameters
    ----------
    engine : {"auto", "numba", "cuda", "numpy"}, optional
        "auto" means the CPU's fastest engine, and the GPU too if one works. Name "numba" in a
        process that will fork, since CUDA does not survive that.
    progress : bool, default False
        Show progress on standard error.

    Returns
    -------
    tuple of str
        The engines that are now ready.

    Examples
    --------
    >>> ww.warm_up(engine="numpy")
    ('numpy',)
    """
    named, progress = device.named_engine(engine), scalars.flag(progress, "progress")
    engines = [named or device.best_host_engine()]
    if named is None and device.why_unavailable("cuda") is None:
        engines.insert(0, "cuda")
    if "cuda" in engines:
        _check_card(is_demanded=named == "cuda")
    operations = [*(entry.call for entry in OPERATIONS.values()), _other_options]
    samples = list(_samples())
    calls: list[Callable[[], object]] = [
        *(partial(call, *given) for call in operations for given in product(samples, engines)),
        *(partial(_explain_by_pairs, each) for each in engines),
        partial(warm_look_up, engines[-1]),
    ]
    with progress_bar("Warming up", len(calls), enabled=progress) as advance:
        for call in calls:
            with suppress(EngineUnavailableError):  # it failed its check, which has been told
                call()
            advance(1)
    return tuple(engines)


def _check_card(*, is_demanded: bool) -> None:
    """Record the card's missing verdicts."""
    dict(verdicts.check_again([name for name in OPERATIONS if verdicts.kept(name) is None]))
    failure = verdicts.first_failure(list(OPERATIONS))
    if failure is not None and is_demanded:
        raise EngineUnavailableError(f"{failure}. `warpwood device` lists every failure.")
    if failure is not None:
        message = f"{failure}, so it will run on the CPU. `warpwood device` lists every failure."
        warnings.warn(message, RuntimeWarning, stacklevel=3)


def _other_options(samples: Samples, engine: str | None) -> list[Array]:
    """Calls whose options select kernels that the table's do not."""
    rows, target = samples.rows, samples.target
    ww.boost(rows, target > 0, loss="logistic", n_trees=1, max_leaves=3, engine=engine)
    answers = [ww.scatter_add(samples.binned[:, 0], target, 256, engine=engine)]
    answers.append(ww.leiden(samples.roads, weighted=False, engine=engine).groups)
    for max_bins, hessians in product((255, 256), (None, samples.hessians)):  # one byte, and two
        binned = ww.fit_bins(rows[:300], max_bins=max_bins).transform(rows, engine=engine)
        builder = ww.HistogramBuilder(binned, target, hessians, n_bins=max_bins + 1, engine=engine)
        left, _ = builder.partition(None, 0, 100)
        for part, n_folds in ((None, 1), (None, 1), (left, 1), (left, 2)):  # a second root differs
            answers.append(builder.build(part, n_folds=n_folds).count)
    return answers


def _explain_by_pairs(engine: str) -> None:
    """A path of too many features for a table has a kernel of its own, whatever the rows' dtype."""
    rows = np.eye(MAX_WIDTH + 2)
    target = 2.0 ** np.arange(len(rows))  # each split sets one row apart
    chain = ww.boost(rows, target, n_trees=1, min_leaf_rows=1, engine="numpy")
    ww.shap_values(chain, rows, background=rows, engine=engine)


def _samples() -> Iterator[Samples]:
    yield Samples(LARGE_SCALE)
    for layout in LAYOUTS:
        yield Samples(SMALL_SCALE, put=partial(_laid_out, *layout))
    for dtype in FLOATS:
        put = partial(_laid_out, dtype, "C", "writable")
        yield Samples(SMALL_SCALE, put=put, variant=Variant(has_categories=True))


def _laid_out(dtype: type, order: str, access: str, array: HostArray) -> HostArray:
    array = array.astype(dtype if array.dtype.kind == "f" else array.dtype, order="C")
    if order == "F":
        array = np.asfortranarray(array)
    elif order == "strided":
        array = np.repeat(array, 2, axis=0)[::2]
    array.flags.writeable = access == "writable"
    return array
