"""With this folder on PYTHONPATH, numba is as good as not installed."""

raise ModuleNotFoundError("No module named 'numba'", name="numba")
