"""A child that is forked while another thread loads an engine can use that engine."""

import os

import pytest

from tests.workload import output_of, python

SCRIPT = """
import os, signal, sys, threading, time, warnings
import numpy as np
import warpwood as ww

warnings.simplefilter("ignore", DeprecationWarning)
add, busy = ww.scatter_add, threading.Event()

def work():
    return add(np.array([0, 0]), np.array([1.0, 2.0]), 1, engine="numba").tolist()

def linger(frame, event, argument):
    if {moment} and not busy.is_set():
        busy.set()
        time.sleep(0.3)

threading.settrace(linger)
thread = threading.Thread(target=work)
thread.start()
assert busy.wait(200)
if (child := os.fork()) == 0:
    signal.alarm(200)
    later = threading.Thread(target=lambda: print(work(), flush=True))
    later.start()
    later.join()
    os._exit(0)
print(os.waitpid(child, 0)[1], work())
"""
MOMENTS = {
    "importing": "frame.f_globals.get('__name__') == 'numba'",
    "compiling": "frame.f_code.co_name == 'load_overload'",
}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("moment", MOMENTS)
def test_a_fork_while_another_thread_is(moment, tmp_path):
    pytest.importorskip("numba")
    script = SCRIPT.format(moment=MOMENTS[moment])
    cold = {"NUMBA_CACHE_DIR": str(tmp_path)} if moment == "compiling" else {}
    assert output_of(python("-c", script, environment=cold)) == "[3.0]\n0 [3.0]\n"
