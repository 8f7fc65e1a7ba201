"""Devices, streams and events. All work is done at once, so these only keep the timeline."""

from collections import Counter
from itertools import count

from tests.emulator.machine import CARD_MEMORY, CARD_NAME, N_DEVICES, machine
from tests.emulator.timeline import timeline


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__(status)
        self.status = status


def getDeviceCount():
    return N_DEVICES


def getDevice():
    return machine.thread.device_id


def setDevice(device):
    if not 0 <= device < N_DEVICES:
        raise CUDARuntimeError(101)  # cudaErrorInvalidDevice
    machine.thread.device_id = device


def getDeviceProperties(device):
    return {
        "name": CARD_NAME.encode(),
        "totalGlobalMem": CARD_MEMORY,
        "multiProcessorCount": machine.multiprocessors,
        "sharedMemPerBlockOptin": machine.shared_bytes,
        "sharedMemPerMultiprocessor": machine.shared_bytes + 1024 * (machine.shared_bytes > 65536),
        "major": machine.capability[0],
        "minor": machine.capability[1],
    }


def driverGetVersion():
    return machine.driver


def getVersion():
    return machine.nvrtc


class Device:
    def __init__(self, device=None):
        self.id = getDevice() if device is None else int(device)
        self._outer = []

    def __int__(self):
        return self.id

    def __eq__(self, other):
        return isinstance(other, Device) and self.id == other.id

    def __enter__(self):
        self._outer.append(getDevice())
        return self.use()

    def __exit__(self, *error):
        setDevice(self._outer.pop())

    def use(self):
        setDevice(self.id)
        return self

    def synchronize(self):
        machine.synchronised(timeline.everything())


class Event:
    done = True

    def __init__(self, block=False, disable_timing=False, interprocess=False):
        self._clock = Counter()

    def record(self, stream=None):
        self._clock = timeline.clock(stream or machine.stream)

    def synchronize(self):
        machine.synchronised(self._clock)


class Stream:
    done = True
    _handles = count(0x100)

    def __init__(self, null=False, non_blocking=False, ptds=False, priority=None):
        self.ptr = 0 if null else next(self._handles)
        self.device_id = -1 if null else getDevice()
        self.is_non_blocking = non_blocking
        self._outer = []

    def __enter__(self):
        self._outer.append(get_current_stream())
        return self.use()

    def __exit__(self, *error):
        self._outer.pop().use()

    def use(self):
        if self.device_id not in (-1, getDevice()):
            raise RuntimeError(f"This stream was not created on device {getDevice()}")
        machine.thread.streams[getDevice()] = self
        return self

    def synchronize(self):
        machine.synchronised(timeline.clock(self))

    def record(self, event=None):
        event = event or Event(disable_timing=True)
        event.record(self)
        return event

    def wait_event(self, event):
        if not isinstance(event, Event):
            raise TypeError(f"{event!r} is not an event")
        timeline.stream_waits(self, event._clock)


Stream.null = machine.null_stream = Stream(null=True)


def get_current_stream(device_id=-1):
    return machine.thread.streams.get(getDevice() if device_id == -1 else device_id, Stream.null)
