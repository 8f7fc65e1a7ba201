"""Which queued work is sure to have ended, so that a missing wait is noticed.

The stand-in does all work at once. Beside that, each stream, each event and the host keep a
clock: for every stream, the number of its last piece of work that they have waited for.
"""

import threading
from collections import Counter, defaultdict
from itertools import count


class StreamFault(AssertionError):
    """Memory was used while work on another stream, which nothing waited for, may be using it."""


class Timeline:
    def __init__(self):
        self._numbers = count(1)
        self._lock = threading.RLock()
        self._host = Counter()
        self._clocks = defaultdict(Counter)  # by stream
        self._uploads = []  # of pinned memory: stream, number, the host's array, what it held

    def clock(self, stream):
        """All that has ended once the work queued on `stream` so far has."""
        return self._clocks[stream].copy()

    def everything(self):
        return Counter({stream: clock[stream] for stream, clock in [*self._clocks.items()]})

    def stream_waits(self, stream, clock):
        _merge(self._clocks[stream], clock)

    def host_waits(self, clock):
        with self._lock:
            _merge(self._host, clock)
            uploads, self._uploads = self._uploads, []
            for stream, number, pinned, held in uploads:
                if self._host[stream] < number:
                    self._uploads.append((stream, number, pinned, held))
                elif pinned.tobytes() != held:
                    raise StreamFault("pinned memory was changed before its upload was waited for")

    def uses(self, stream, memory):
        if memory.upload is not None:
            self._require(stream, *memory.upload, "used device memory that is being uploaded")
        memory.users[stream] = self._clocks[stream][stream] = next(self._numbers)

    def overwrites(self, stream, memory):
        for user in list(memory.users.items()):
            self._require(stream, *user, "overwrote device memory that is in use")
        self.uses(stream, memory)

    def uploads(self, stream, memory, pinned):
        """The last write of `memory` was an upload from pinned memory, which returns at once."""
        memory.upload = stream, memory.users[stream]
        with self._lock:
            self._uploads.append((*memory.upload, pinned, pinned.tobytes()))

    def _require(self, stream, other, number, deed):
        # The null stream and the blocking streams wait for each other unasked.
        implied = not (stream.ptr and other.ptr) and not (
            stream.is_non_blocking or other.is_non_blocking
        )
        if number > max(self._host[other], self._clocks[stream][other]) and not implied:
            raise StreamFault(f"a stream {deed} on another, which it has not waited for")


def _merge(clock, later):
    for stream, number in later.items():
        clock[stream] = max(clock[stream], number)


timeline = Timeline()
