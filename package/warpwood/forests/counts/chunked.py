"""The earlier home of these."""

from warpwood.forests.rows.partitions import sum_over_rows
from warpwood.io.frames import is_dask_collection

__all__ = ["is_dask_collection", "sum_over_rows"]
