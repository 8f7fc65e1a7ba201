"""Wording, progress, memory checks and Dask chunks, which every layer above may use."""
