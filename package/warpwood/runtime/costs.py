"""Estimate a call's time on the CPU and on a card, from counted work alone.

The constants are fitted to the benchmarks in benchmarks/results: the card's to an H100, where its
kernels have been timed. `make gpu-check` prints where they lead `auto` astray.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from warpwood.runtime.cuda import Card

LAUNCH_SECONDS = 15e-6
WAIT_SECONDS = 30e-6
ROUND_SECONDS = 5e-6  # a step that must end before the next begins, however little it does
COPIED_BYTES_PER_SECOND = 6e9

START_SECONDS = 1.0  # to import CuPy and start CUDA
CHECK_SECONDS = 3.0  # for the child process that checks an operation, besides its compiling
COMPILE_SECONDS, LOAD_SECONDS = 0.16, 0.004  # for one module, by NVRTC and from CuPy's cache

THREAD_SCALING = 0.75  # n threads are n to this power times as fast as one
THREAD_SECONDS = 1e-4  # of work, for each thread that is worth waking in a round

H100 = Card("H100", 80 << 30, 132, 232_448, 233_472, (9, 0))


class Cost(NamedTuple):
    """What an operation costs. A unit is one of its own units of work."""

    cpu_ns: float  # for a unit, on one thread of the numba engine
    gpu_ns: float  # for a unit, on an H100
    launches: float = 10  # in a call, whatever its size
    waits: float = 2
    float64_ops: float = 0  # for a unit; most cards do these 32 times slower than an H100
    modules: int = 10  # to compile, CuPy's own included


class Call(NamedTuple):
    """What one call asks of a card, besides its work."""

    upload_bytes: float = 0
    download_bytes: float = 0
    rounds: Callable[[], float] = lambda: 0  # dependent steps; asked only if the card may win
    blocks: float = math.inf  # that can work side by side
    stays_on_host: bool = False  # as a search does that may end near its source
    cost: Cost | None = None  # in place of the operation's


def seconds_saved(cost: Cost, call: Call, work: float, card: Card, n_threads: int) -> float:
    """How much sooner the card would finish than the CPU, once both have their code loaded."""
    serial = work * cost.cpu_ns * 1e-9
    on_gpu = cost.launches * LAUNCH_SECONDS + cost.waits * WAIT_SECONDS
    on_gpu += (call.upload_bytes + call.download_bytes) / COPIED_BYTES_PER_SECOND
    busy_share = min(1, max(call.blocks, 1) / (2 * card.multiprocessors))
    seconds_each = max(cost.gpu_ns * 1e-9 * _slowdown(card), cost.float64_ops / _float64_rate(card))
    on_gpu += work * seconds_each / busy_share
    if on_gpu >= serial:
        return serial - on_gpu
    rounds = call.rounds()
    # Searches that run side by side on the card do so on the CPU's threads too.
    shares = serial / THREAD_SECONDS / (max(rounds, 1) if call.blocks == math.inf else 1)
    on_cpu: float = serial / max(1, min(n_threads, shares, call.blocks)) ** THREAD_SCALING
    return on_cpu - on_gpu - rounds * ROUND_SECONDS


def _is_for_computing(card: Card) -> bool:
    """Whether it has HBM and full-rate float64, as the V100, A100, H100 and B200 do."""
    return card.capability in ((7, 0), (8, 0), (9, 0), (10, 0))


def _slowdown(card: Card) -> float:
    """How many times slower than an H100 this card runs memory-bound kernels: ten, for a T4."""
    size = min(max(H100.multiprocessors / card.multiprocessors, 1), 4)
    return size * (1 if _is_for_computing(card) else 3)


def _float64_rate(card: Card) -> float:
    return card.multiprocessors * (32 if _is_for_computing(card) else 2) * 1.5e9
