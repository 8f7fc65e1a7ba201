"""Wording, dates, progress, memory checks and Dask chunks, for every layer above."""
