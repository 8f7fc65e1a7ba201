"""A script in a process of its own, which gets ready and then waits to be told to start.

One of our four builds its graph first. One of `programs` only imports its library.
"""

import io
import pickle
import subprocess
import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

FILES = {
    "social": "wiki-Vote.txt",
    "roads": "minnesota.smat",
    "fraud": "wiki-Vote.txt",
    "retriever": "wiki-Vote.txt",
}


class Script:
    """`by` is "warpwood", "NetworkX" or "igraph". `given` is the folder of graphs, or a scale."""

    def __init__(self, name, by, given, scratch, environment=None):
        from tests.workload import python  # not in the script's process, which it would warm up

        self._answers = Path(scratch) / "answers.pickle"
        priority = {"NETWORKX_BACKEND_PRIORITY": "warpwood" if by == "warpwood" else ""}
        given = Path(given) / FILES[name] if name in FILES else given
        self._process = python(
            *("-m", __name__, name, by, given, self._answers),
            environment=priority | (environment or {}),
            stdin=subprocess.PIPE,
        )
        self._expect("ready")

    def run(self):
        """Return as soon as the last answer is there."""
        print(file=self._process.stdin, flush=True)
        self._expect("answered")
        return self

    def close(self):
        if self._process.returncode is None:
            self._process.communicate()

    def answers(self):
        self.close()
        return pickle.loads(self._answers.read_bytes())

    def _expect(self, word):
        """Anything else that the script prints, such as a warning, is a failure."""
        line = self._process.stdout.readline()
        assert line == f"{word}\n", line + self._process.communicate()[0]


def _prepare(name, by, given):
    """The timed function and its argument."""
    import networkx as nx

    if name not in FILES:
        with redirect_stdout(io.StringIO()):  # cdlib lists the optional packages that it misses
            return import_module(f"benchmarks.scripts.programs.{name}").run, float(given)
    script = import_module(f"benchmarks.scripts.{name}")
    with nx.config.backend_priority(algos=[]):  # so that all of the backend's loading is timed
        graph, analyse = script.build(given), script.analyse
    if by == "igraph":
        from benchmarks.scripts import with_igraph

        graph, analyse = with_igraph.build(graph), getattr(with_igraph, name)
    return analyse, graph


def _serve(name, by, given, answers_path):
    analyse, graph = _prepare(name, by, given)
    print("ready", flush=True)
    input()
    answers = analyse(graph)
    print("answered", flush=True)
    sys.stdin.read()  # saving would otherwise compete with the reading of the clock
    Path(answers_path).write_bytes(pickle.dumps(answers))


if __name__ == "__main__":
    _serve(*sys.argv[1:])
