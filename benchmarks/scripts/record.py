"""Keep NetworkX's time for Social, which takes many minutes, and a summary of its answers.

Run `python -m benchmarks.scripts.record FOLDER_OF_GRAPHS` on the machine that runs the benchmarks.
"""

import hashlib
import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.scripts.process import Script
from tools import measurements, provenance

RECORD = measurements.RESULTS / "social_by_networkx.json"


def summary(answers):
    """Numbers as they are. For scores, a digest of the nodes in order, and three weighted sums."""
    return {
        name: _summary_of_scores(answer) if isinstance(answer, dict) else answer
        for name, answer in answers.items()
    }


def _summary_of_scores(scores):
    values, places = np.array(list(scores.values())), np.arange(len(scores))
    digest = hashlib.sha256(repr(list(scores)).encode()).hexdigest()[:16]
    return {f"{digest} % {period}": float(values @ (1 + places % period)) for period in (1, 7, 101)}


def record(graphs, path):
    with TemporaryDirectory() as scratch:
        script, start = Script("social", "NetworkX", graphs, scratch), time.perf_counter()
        script.run()
        seconds = round(time.perf_counter() - start, 3)
        answers = summary(script.answers())
    facts = provenance.describe()
    facts["packages"] = {"networkx": facts["packages"]["networkx"]}
    label = "One full run of benchmarks/scripts/social.py by NetworkX alone, apart from the others"
    kept = {"what": label, **facts, "seconds": seconds, "answers": answers}
    Path(path).write_text(json.dumps(kept, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    record(sys.argv[1], RECORD)
