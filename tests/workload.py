"""Every operation on one set of shared objects, for the tests of threads and processes."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

import warpwood as ww

ROOT = Path(__file__).resolve().parents[1]


class Workload:
    def __init__(self, engine, scale=12):
        random = np.random.default_rng(0)
        self.engine = engine
        self.graph = ww.generators.rmat(scale, directed=True)
        self.rows = random.normal(size=(16 << scale, 6))
        self.target = self.rows[:, 0] * self.rows[:, 1]
        self.forest = ww.boost(self.rows[:500], self.target[:500], n_trees=4, engine="numpy")
        self.bins = ww.fit_bins(self.rows)
        self.binned = self.bins.transform(self.rows, engine="numpy")
        self.builder = ww.HistogramBuilder(self.binned, self.target, engine=engine)

    def run(self):
        on, graph = {"engine": self.engine}, self.graph
        search = ww.bfs(graph, int(np.diff(graph.indptr).argmax()), parents=True, **on)
        left, _ = self.builder.partition(None, 2, 100)
        return {
            "distances": search.distances,
            "parents": search.parents,
            "pagerank": ww.pagerank(graph, iterations=3, **on).scores,
            "binning": self.bins.transform(self.rows, **on),
            "scatter_add": ww.scatter_add(self.binned[:, 0], self.target, 256, **on),
            "histogram": (self.builder.build() - self.builder.build(left)).sum_gradients,
            "boost": ww.boost(self.rows, self.target, n_trees=1, max_leaves=3, **on).nodes.value,
            "apply": ww.apply(self.forest, self.rows, **on),
            "predict": ww.predict(self.forest, self.rows, **on),
            "branch_counts": ww.branch_counts(self.forest, self.rows, **on)[3],
        }


def assert_same(answers, expected):
    for name, right in expected.items():
        slack = 1e-14 if name == "pagerank" else 0
        assert_allclose(answers[name], right, rtol=0, atol=slack, err_msg=name)


def python(*arguments, environment=None, package=ROOT / "package", **options):
    """Start a new interpreter that finds `package` and the tests."""
    paths = [os.environ.get("PYTHONPATH"), str(package), str(ROOT)]
    paths = paths if package == ROOT / "package" else [str(package), *paths]
    settings = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, paths))}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, env=settings | (environment or {}), **streams, **options)


def output_of(process):
    try:
        output = process.communicate(timeout=300)[0]
    finally:
        process.kill()
    assert process.returncode == 0, output
    return output
