"""The emulated machine's settings and counters, which tests change and read."""

import threading
from dataclasses import dataclass, field

from tests.emulator.timeline import timeline

N_DEVICES = 2
CARD_NAME = "warpwood CUDA emulator (CPU)"
CARD_MEMORY = 16 * 2**30


@dataclass
class Traffic:
    """What has passed between host and device."""

    copies_to_device: int = 0
    bytes_to_device: int = 0
    copies_to_host: int = 0
    bytes_to_host: int = 0
    synchronisations: int = 0  # every wait for the device, that of a blocking copy included
    streams: set = field(default_factory=set)  # the `ptr` of each stream that ran a kernel
    bytes_within_device: int = 0  # assigned from one device array to another
    bytes_pinned: int = 0  # allocated


class _PerThread(threading.local):
    def __init__(self):
        self.device_id = 0
        self.streams = {}  # the current stream, by device


class Machine:
    def __init__(self):
        self.multiprocessors = 2
        self.shared_bytes = 227 * 1024  # per block, as on an H100
        self.capability = (9, 0)
        self.nvrtc = (13, 0)
        self.driver = 13000
        self.null_stream = None  # the stand-in's
        self.memory_limit = CARD_MEMORY
        self.memory_used = 0
        self.steps_per_launch = 2 * 10**9
        self.seed = 0
        self.thread = _PerThread()
        self.watchers = []

    def next_seed(self):
        self.seed += 1
        return self.seed * 0x9E3779B97F4A7C15 % 2**64

    def copied_to_device(self, n_bytes):
        for traffic in self.watchers:
            traffic.copies_to_device += 1
            traffic.bytes_to_device += n_bytes

    def copied_to_host(self, n_bytes):
        for traffic in self.watchers:
            traffic.copies_to_host += 1
            traffic.bytes_to_host += n_bytes

    def copied_within_device(self, n_bytes):
        for traffic in self.watchers:
            traffic.bytes_within_device += n_bytes

    def pinned(self, n_bytes):
        for traffic in self.watchers:
            traffic.bytes_pinned += n_bytes

    @property
    def stream(self):
        return self.thread.streams.get(self.thread.device_id, self.null_stream)

    def synchronised(self, clock=None):
        """The host waits for the current stream, or for all that `clock` has seen."""
        timeline.host_waits(timeline.clock(self.stream) if clock is None else clock)
        for traffic in self.watchers:
            traffic.synchronisations += 1

    def launched_on(self, stream):
        for traffic in self.watchers:
            traffic.streams.add(stream.ptr)


machine = Machine()
