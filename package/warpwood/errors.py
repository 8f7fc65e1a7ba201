"""Every exception that warpwood raises on purpose."""


class WarpwoodError(Exception):
    """The base of all warpwood's errors.

    Examples
    --------
    >>> issubclass(ww.InputError, ww.WarpwoodError)
    True
    """


class InputError(WarpwoodError, ValueError):
    """An argument or a file is wrong. The message says what was found and what would be right.

    Examples
    --------
    >>> try:
    ...     ww.bfs(ww.generators.grid(2, 2), 0, engine="gpu")
    ... except ww.InputError as error:
    ...     print(error)
    engine must be 'auto', 'cuda', 'numba' or 'numpy', not 'gpu'
    """


class EngineUnavailableError(WarpwoodError):
    """The engine asked for cannot run here. The message gives the cause and the cure.

    Examples
    --------
    >>> graph = ww.generators.grid(2, 2)
    >>> try:
    ...     search = ww.bfs(graph, 0, engine="cuda")
    ... except ww.EngineUnavailableError:
    ...     search = ww.bfs(graph, 0, engine="numpy")
    >>> search.distances.tolist()
    [0, 1, 1, 2]
    """


class ConvergenceError(WarpwoodError):
    """An iteration reached its step limit before its tolerance.

    Examples
    --------
    >>> try:
    ...     ww.pagerank(ww.generators.grid(3, 3), max_iter=1)
    ... except ww.ConvergenceError:
    ...     print("one step is too few")
    one step is too few
    """
