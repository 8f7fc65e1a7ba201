"""With this folder on PYTHONPATH, `import cupy` gives the emulator's stand-in."""

import os
import sys
from importlib import import_module
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[3]))
try:
    sys.modules["cupy"] = import_module("tests.emulator.stand_in").cupy
finally:
    del sys.path[0]

# The check of a card, when `make gpu-rehearsal` runs it, takes one small sample.
if os.environ.get("WARPWOOD_REHEARSAL") and hasattr(sys.modules["__main__"], "SMALL_CASES"):
    sys.modules["__main__"].LARGE_SCALE, sys.modules["__main__"].SMALL_CASES = 4, ()
