"""Count branches and build a histogram on two Dask workers, and compare with one machine."""

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import warpwood as ww
from warpwood.integrations.dask import branch_counts, histogram


def main() -> None:
    # Stands in for dask.dataframe.read_parquet or dask.array.from_zarr.
    X = da.random.default_rng(0).normal(size=(80_000, 6), chunks=(10_000, 6))
    y = X[:, 0] * X[:, 1]

    # A model and bins from a sample that fits on this machine.
    sample = X[:5_000].compute()
    forest = ww.boost(sample, y[:5_000].compute(), n_trees=5)
    bins = ww.fit_bins(sample)
    binned = X.map_blocks(bins.transform, dtype=np.uint8)

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
        counts = branch_counts(forest, X)
        sums = histogram(binned, y)

    busiest = counts.hot_paths(1)[0]
    print(f"{counts.n_rows:,} rows; {busiest.share:.0%} end where {busiest.rule}")
    print(f"Sum of y in the first feature's lowest bin: {sums.sum_gradients[0, 0]:.3f}")

    assert counts == ww.branch_counts(forest, X.compute())
    alone = ww.HistogramBuilder(binned.compute(), y.compute()).build()
    assert np.array_equal(sums.sum_gradients, alone.sum_gradients)
    print("One machine gives the same bits.")


if __name__ == "__main__":
    main()
