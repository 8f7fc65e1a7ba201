"""Every exception that warpwood raises on purpose."""


class WarpwoodError(Exception):
    """The base of all warpwood's errors."""


class InputError(WarpwoodError, ValueError):
    """An argument or a file is wrong. The message says what was found and what would be right."""


class EngineUnavailableError(WarpwoodError):
    """The engine asked for cannot run here. The message gives the cause and the cure."""


class ConvergenceError(WarpwoodError):
    """An iteration reached its step limit before its tolerance."""
