"""Whole NetworkX scripts, each in a fresh process, from the built graph to the last answer.

That takes in the backend's imports, the conversion, and loading kernels from Numba's cache.
"""

import json
from collections import defaultdict
from contextlib import ExitStack, closing

import networkx as nx
import pytest

from benchmarks.scripts import fraud, record
from benchmarks.scripts.process import FILES, Script
from tests.integrations.networkx.parity import needs_entry_point

TARGETS = {"social": 200, "roads": 30, "fraud": 10, "retriever": 15}
IGRAPH_NOTES = {"fraud": "its clustering and Louvain ignore directions"}

pytestmark = needs_entry_point


@pytest.fixture(scope="module")
def graphs(public_data, size, tmp_path_factory):
    """The folder of graphs. A rehearsal has the first lines of each."""
    if size(True, tiny=False):
        return public_data / "graphs"
    folder = tmp_path_factory.mktemp("graphs")
    for name in set(FILES.values()):
        lines = (public_data / "graphs" / name).read_text().splitlines()
        (folder / name).write_text("\n".join(lines[:1200]))
    return folder


@pytest.fixture(scope="module")
def social_by_networkx(graphs, size, tmp_path_factory):
    path = size(record.RECORD, tiny=tmp_path_factory.mktemp("record") / "social.json")
    if path != record.RECORD:
        record.record(graphs, path)
    assert path.exists(), "run `python -m benchmarks.scripts.record` first"
    return json.loads(path.read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def start(graphs, tmp_path_factory):
    """Start a script's process. Each script has a kernel cache of its own, at first empty."""
    caches = tmp_path_factory.mktemp("kernels")
    with ExitStack() as running:

        def start(name, by):
            running.close()
            cache = {"NUMBA_CACHE_DIR": str(caches / name)}
            script = Script(name, by, graphs, tmp_path_factory.mktemp(name), cache)
            return running.enter_context(closing(script))

        yield start


@pytest.fixture(scope="module")
def check(graphs):
    """Compare a script's answers with those that it first gave, which were warpwood's."""
    first = defaultdict(dict)

    def check(name, script):
        answers = script.answers()
        for key, answer in answers.items():
            expected = first[name].setdefault(key, answer)
            if key == "communities":
                assert_as_good(fraud.build(graphs / FILES[name]), expected, answer)
            elif key.endswith(", converged"):  # NetworkX's PageRank stops sooner than igraph's
                early = first[name].get(key.removesuffix(", converged"), answer)
                assert sum(abs(answer[node] - early[node]) for node in early) < 0.05
            else:
                assert_close(answer, expected, key)
        return answers

    return check


def assert_close(found, expected, name):
    if isinstance(expected, dict):
        assert list(found) == list(expected), name
    exact = isinstance(expected, list)
    assert found == (expected if exact else pytest.approx(expected, rel=1e-9, abs=1e-12)), name


def assert_as_good(G, ours, other):
    """With no seed, Louvain gives another partition each time."""
    quality = nx.community.modularity.orig_func
    assert quality(G, ours, weight="amount") > quality(G, other, weight="amount") - 0.02


@pytest.mark.parametrize("name", TARGETS)
def test_first_ever_run(measure, start, check, name):
    measure(
        f"{name.title()} script, with nothing compiled",
        "warpwood",
        Script.run,
        setup=lambda: start(name, "warpwood"),
        check=lambda script: check(name, script),
        slow=True,
    )


@pytest.mark.parametrize("name", TARGETS)
def test_warpwood(measure, request, start, check, name):
    separate_run = {}
    if name == "social":
        kept = request.getfixturevalue("social_by_networkx")
        note = f"from a separate full run on {kept['date']}"
        peer = {"by": "NetworkX", "seconds": kept["seconds"], "target": TARGETS[name], "note": note}
        separate_run = {"separate_run": peer}

    def check_all(script):
        answers = check(name, script)
        if separate_run:
            for key, found in record.summary(answers).items():
                assert_close(found, kept["answers"][key], key)

    measure(
        f"{name.title()} script",
        "warpwood",
        Script.run,
        setup=lambda: start(name, "warpwood"),
        check=check_all,
        against="warpwood",
        **separate_run,
    )


@pytest.mark.parametrize(
    ("name", "by"),
    [(name, "NetworkX") for name in TARGETS if name != "social"]
    + [(name, "igraph") for name in TARGETS],
)
def test_peer(measure, start, check, name, by):
    if by == "igraph":
        pytest.importorskip("igraph")
    measure(
        f"{name.title()} script",
        by,
        Script.run,
        setup=lambda: start(name, by),
        check=lambda script: check(name, script),
        against="warpwood",
        slow=True,
        target=TARGETS[name] if by == "NetworkX" else None,
        note=IGRAPH_NOTES.get(name) if by == "igraph" else None,
    )
