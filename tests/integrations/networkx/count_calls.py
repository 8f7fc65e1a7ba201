"""A pytest plugin for NetworkX's own suite: records which tests got an answer from warpwood."""

import json
from collections import defaultdict
from pathlib import Path

import pytest

from warpwood.integrations.networkx.compat import SHADOWED_NAMES
from warpwood.integrations.networkx.info import get_info
from warpwood.integrations.networkx.interface import backend

# NetworkX's tests that pin what the manual says may differ, with the reason.
EXPECTED_TO_DIFFER = dict.fromkeys(
    [
        "test_karate_club_partition",
        "test_undirected_selfloops",
        "test_directed_selfloops",
        "test_directed_partition",
        "test_none_weight_param",
        "test_threshold",
    ],
    "it pins NetworkX's own Louvain partition for a seed, which by priority NetworkX still gives",
)

started_tests = []
tests_by_function = defaultdict(set)


def counted(name, function):
    def call(*args, **kwargs):
        result = function(*args, **kwargs)
        tests_by_function[name].add(started_tests[-1])
        return result

    return call


def pytest_configure():
    for name in get_info()["functions"].keys() - SHADOWED_NAMES:
        setattr(backend, name, counted(name, getattr(backend, name)))


def pytest_collection_modifyitems(items):
    for item in items:
        if item.name in EXPECTED_TO_DIFFER:
            item.add_marker(pytest.mark.xfail(reason=EXPECTED_TO_DIFFER[item.name]))


def pytest_runtest_protocol(item):
    started_tests.append(f"{item.path.name}{item.nodeid}")


def pytest_sessionfinish():
    record = {name: sorted(tests) for name, tests in tests_by_function.items()}
    Path("calls.json").write_text(json.dumps(record))
