"""warpwood inside other libraries: a NetworkX backend, scikit-learn's boosting, and Dask."""

# `import networkx` runs this file, so it imports nothing: each integration loads on first use.
__all__ = ["dask", "networkx", "sklearn"]


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
