"""A missing wait between streams is reported, and each way of waiting mends it."""

import numpy as np
import pytest

from tests.emulator import StreamFault
from warpwood.runtime.staging import pinned_like

pytestmark = pytest.mark.emulated

WAITS = {
    "the host for the stream": lambda first, second: first.synchronize(),
    "the host for an event": lambda first, second: first.record().synchronize(),
    "the stream for an event": lambda first, second: second.wait_event(first.record()),
}


@pytest.fixture
def streams(emulated):
    return [emulated.cuda.Stream(non_blocking=True) for _ in range(2)]


@pytest.mark.parametrize("wait", WAITS)
def test_overwriting_what_another_stream_reads(emulated, streams, wait):
    (first, second), array = streams, emulated.empty(4)
    WAITS[wait](first, second)  # too early to help
    with first:
        array.sum()
    with second:
        with pytest.raises(StreamFault, match="overwrote"):
            array.fill(1)
        WAITS[wait](first, second)
        array.fill(1)


@pytest.mark.parametrize("wait", WAITS)
def test_reading_what_another_stream_uploads(emulated, streams, wait):
    (first, second), array = streams, emulated.empty(4)
    array.set(pinned_like(np.zeros(4)), stream=first)
    with second:
        with pytest.raises(StreamFault, match="being uploaded"):
            array.sum()
        WAITS[wait](first, second)
        array.sum()


def test_refilling_pinned_memory_too_soon(emulated, streams):
    pinned = pinned_like(np.zeros(4))
    emulated.empty(4).set(pinned, stream=streams[0])
    pinned[0] = 1
    with pytest.raises(StreamFault, match="pinned memory was changed"):
        streams[0].synchronize()


def test_the_null_stream_waits_for_blocking_streams_unasked(emulated):
    array = emulated.empty(4)
    with emulated.cuda.Stream():
        array.sum()
    array.fill(1)
    assert array.tolist() == [1] * 4
