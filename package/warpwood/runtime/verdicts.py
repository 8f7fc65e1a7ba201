"""Whether an operation gives right answers on this card, found out once and kept on disk.

The check is `operations/checking.py`. It runs in a child process, because an illegal address
ruins a CUDA context and a kernel that hangs cannot be interrupted. A verdict holds for one model
of card, driver, CuPy, NVRTC and version of the kernels and their launch code.
"""

import hashlib
import json
import os
import signal
import subprocess
import sys
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from warpwood import __version__
from warpwood.errors import InputError
from warpwood.runtime import cuda
from warpwood.runtime.loading import load

AGREES, DIFFERS = "agrees", "DIFFERS"
HANGS = "FAILS: it did not finish in time"
CHECKER = "warpwood.operations.checking"
REPORT_PREFIX = "warpwood check: "
DEFAULT_SECONDS = 120  # for one operation, whose kernels may have to be compiled first
# What a verdict depends on, besides the kernels and the files with "cuda" in their names.
_OTHER_CODE = (
    "runtime/cuda", "runtime/launcher", "runtime/staging", "arrays", "graphs/csr",
    "graphs/primitives/occurrences", "operations/__init__", "operations/checking",
)  # fmt: skip
_HOST_FOLDERS = {"__pycache__", "loaders", "files", "report"}


class Report(NamedTuple):
    """What the checker says of an operation. The last that it says is the verdict."""

    name: str
    verdict: str
    is_lasting: bool = True  # False if the card is not to blame, as when memory is short


class _ThisThread(threading.local):
    is_checking = False


this_thread = _ThisThread()


def failure(error: Exception) -> str:
    """The verdict on an operation that raised `error`."""
    return f"FAILS: {type(error).__name__}: {cuda.gist(error)}"


def first_failure(names: Sequence[str]) -> str | None:
    """Why one of these operations is not trusted, else None. Runs the checks that are due."""
    if this_thread.is_checking:
        return None
    if not are_settled(names):
        with cuda.session.checking:
            for name in names:
                if kept(name) is None:  # another process may have found it since
                    cuda.session.verdicts[cuda.current_device(), name] = _read(name)
            while not are_settled(names):
                _check([name for name in names if kept(name) is None])
    for name in names:
        if (verdict := kept(name)) not in (AGREES, None):
            what = "its answers differ from NumPy's" if verdict == DIFFERS else verdict
            return f"{name} failed its check on this GPU ({str(what).removeprefix('FAILS: ')})"
    return None


def are_settled(names: Sequence[str]) -> bool:
    """Whether `first_failure` would answer without running a check."""
    found = set(map(kept, names))
    return None not in found or bool(found - {AGREES, None})


def check_again(names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each name and its new verdict, which replaces any that was kept."""
    waiting = list(names)
    while waiting:
        with cuda.session.checking:
            done = _check(waiting)
        yield from done.items()
        waiting = [name for name in waiting if name not in done]


def kept(name: str) -> str | None:
    """The verdict for the current card, or None if there is none yet."""
    key, known = (cuda.current_device(), name), cuda.session.verdicts
    if key not in known:
        known.setdefault(key, _read(name))
    return known[key]


def _read(name: str) -> str | None:
    try:
        seal, _, verdict = _file(name).read_text(encoding="utf-8").partition("\n")
    except (OSError, RuntimeError, UnicodeError):  # a RuntimeError if there is no home folder
        return None
    return verdict if seal == _seal(name, verdict) else None


def keep(report: Report) -> None:
    cuda.session.verdicts[cuda.current_device(), report.name] = report.verdict
    if report.is_lasting:
        with suppress(OSError, RuntimeError):
            file = _file(report.name)
            file.parent.mkdir(parents=True, exist_ok=True)
            draft = file.with_suffix(f".{uuid.uuid4().hex}.tmp")
            try:
                text = f"{_seal(report.name, report.verdict)}\n{report.verdict}"
                draft.write_text(text, encoding="utf-8", errors="replace")
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)


def _file(name: str) -> Path:
    folder = os.environ.get("WARPWOOD_CACHE_DIR") or Path(
        os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "warpwood"
    )
    return Path(folder, "verdicts", setup_digest(), f"{name}.txt")


def _seal(name: str, verdict: str) -> str:
    return hashlib.sha256(f"{setup_digest()} {name} {verdict}".encode(errors="replace")).hexdigest()


def setup_digest() -> str:
    """Stands for everything that a verdict depends on."""
    cp = cuda.cupy()
    versions = cp.cuda.runtime.driverGetVersion(), cp.__version__, cp.cuda.nvrtc.getVersion()
    described = repr((cuda.card(), versions, _driver_release(), _code_digest()))
    return hashlib.sha256(described.encode()).hexdigest()[:24]


@cache
def _driver_release() -> bytes:
    """Such as 580.65.06. CUDA tells only the API version, which many releases share."""
    with suppress(OSError):
        return Path("/sys/module/nvidia/version").read_bytes()
    return b""


@cache
def _code_digest() -> str:
    """A digest of this release's kernels, their launch code and the checks."""
    digest = hashlib.blake2b(__version__.encode())
    for file in _code_files():
        with open(file, "rb", buffering=0) as source:  # noqa: PTH123
            digest.update(source.read())
    return digest.hexdigest()


def _code_files() -> Iterator[str]:
    """The files to digest, as strings: pathlib would make a verdict several times slower."""
    package, kernels = str(Path(__file__).parents[1]), str(cuda.kernel_folder())
    yield from (f"{kernels}/{name}" for name in sorted(os.listdir(kernels)) if ".cu" in name)  # noqa: PTH208
    yield from (f"{package}/{name}.py" for name in _OTHER_CODE)
    folders = [f"{package}/{name}" for name in ("graphs", "histograms", "forests", "boosting")]
    for folder in folders:
        for name in sorted(os.listdir(folder)):  # noqa: PTH208
            if "." not in name and name not in _HOST_FOLDERS and os.path.isdir(f"{folder}/{name}"):  # noqa: PTH112
                folders.append(f"{folder}/{name}")
            elif "cuda" in name and name.endswith(".py"):
                yield f"{folder}/{name}"


def time_limit() -> float:
    """The seconds that the check of one operation may take."""
    setting = os.environ.get("WARPWOOD_CHECK_SECONDS") or str(DEFAULT_SECONDS)
    if not setting.isdecimal() or not 0 < int(setting) <= 86_400:
        raise InputError(f"WARPWOOD_CHECK_SECONDS must be from 1 to 86400, not {setting!r}")
    return int(setting)


def _check(names: list[str]) -> dict[str, str]:
    """Keep verdicts for one or more of `names`: all, unless one may have ruined the context."""
    latest = {report.name: report for report in _reports_of_child(names) or _own_reports(names)}
    for report in latest.values():
        keep(report)
    return {name: report.verdict for name, report in latest.items()}


def _reports_of_child(names: list[str]) -> list[Report]:
    """A child process's reports. There are none if the card serves only one process at a time."""
    if not sys.executable or getattr(sys, "frozen", False):  # that would start the user's program
        return []
    arguments = [str(cuda.current_device()), setup_digest(), *names]
    search_path = os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path)
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", CHECKER, *arguments],
            env=os.environ | {"PYTHONPATH": search_path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=time_limit() * (2 * len(names) + 1),  # its own watchdog comes first
            start_new_session=True,  # Ctrl-C is for this process, which then kills the child
            check=False,
        )
        printed, errors, status = child.stdout, child.stderr, child.returncode
    except subprocess.TimeoutExpired as late:
        printed, errors, status = late.stdout or b"", b"Timeout (", 0
    except OSError:
        return []
    lines = (line.partition(REPORT_PREFIX) for line in printed.decode(errors="replace").split("\n"))
    reports = [Report(*json.loads(report)) for _, prefix, report in lines if prefix]
    if reports and reports[-1].verdict == HANGS and b"Timeout (" not in errors:
        was_stopped = -status in (signal.SIGTERM, getattr(signal, "SIGKILL", None))
        verdict = f"FAILS: the checking process died with status {status}"
        reports.append(Report(reports[-1].name, verdict, is_lasting=not was_stopped))
    return reports


def _own_reports(names: list[str]) -> list[Report]:
    """Check on a thread of this process, which is left behind if a kernel hangs."""
    checker, device = load(CHECKER), cuda.cupy().cuda.Device()
    reports: list[Report] = []

    def check() -> None:
        with device:
            checker.check(names, reports.append)

    thread = threading.Thread(target=check, name="warpwood check", daemon=True)
    thread.start()
    n_seen = -1
    while thread.is_alive() and len(reports) > n_seen:
        n_seen = len(reports)
        thread.join(time_limit())
    return list(reports) or [Report(names[0], HANGS, is_lasting=False)]
