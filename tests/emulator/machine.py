"""The emulated machine's settings and counters, which tests change and read."""

import threading
from dataclasses import dataclass, field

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


class _PerThread(threading.local):
    def __init__(self):
        self.device_id = 0
        self.streams = {}  # the current stream, by device


class Machine:
    def __init__(self):
        self.multiprocessors = 2
        self.shared_bytes = 227 * 1024  # per block, as on an H100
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

    def synchronised(self):
        for traffic in self.watchers:
            traffic.synchronisations += 1

    def launched_on(self, stream):
        for traffic in self.watchers:
            traffic.streams.add(stream.ptr)


machine = Machine()
