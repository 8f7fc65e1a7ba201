"""With this folder on PYTHONPATH, `import cupy` gives the emulator's stand-in."""

import sys
from importlib import import_module
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[3]))
try:
    sys.modules["cupy"] = import_module("tests.emulator.stand_in").cupy
finally:
    del sys.path[0]
