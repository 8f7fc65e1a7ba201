"""With this folder on PYTHONPATH, cupy is as good as not installed."""

raise ModuleNotFoundError("No module named 'cupy'", name="cupy")
