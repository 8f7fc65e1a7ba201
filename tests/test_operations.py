"""Every operation in the table gives NumPy's answer on every engine."""

import inspect

import numpy as np
import pytest

import warpwood as ww
from tests.emulator import discovery
from warpwood.operations import OPERATIONS, Entry, Samples, checking
from warpwood.runtime import verdicts
from warpwood.runtime.launcher import KernelFile


@pytest.mark.parametrize("name", OPERATIONS)
def test_engines_agree(engine, name):
    samples, entry = Samples(5 if engine == "cuda" else 11), OPERATIONS[name]
    assert entry.agree(entry.call(samples, engine), entry.call(samples, "numpy"))


def test_every_function_that_takes_an_engine_is_in_the_table():
    functions = {name: getattr(ww, name) for name in ww.__all__}
    wanted = [
        name
        for name, value in functions.items()
        if inspect.isfunction(value) and "engine" in inspect.signature(value).parameters
    ]
    assert len(wanted) > 10
    assert set(wanted) - OPERATIONS.keys() == {"warm_up"}  # which runs the table


@pytest.mark.parametrize("tolerance", [0, 1e-9])
@pytest.mark.parametrize("wrong", [[1, 2 + 1e-8], [1, np.nan], [1], [[1, 2]]])
def test_a_wrong_answer_does_not_agree(tolerance, wrong):
    entry, right = Entry(list, tolerance), np.array([1.0, 2.0])
    assert entry.agree([right + tolerance], [right])
    assert not entry.agree([np.array(wrong)], [right])


@pytest.mark.gpu
def test_the_check_of_a_card_passes_and_reaches_every_kernel(monkeypatch):
    reached, function, reports = set(), KernelFile._function, []

    def noting(file, instance, device):
        reached.add(instance)
        return function(file, instance, device)

    monkeypatch.setattr(KernelFile, "_function", noting)
    monkeypatch.setattr(verdicts.this_thread, "is_checking", False)  # to be put back
    names = {name for each in discovery.declared(ww.device.Operation) for name in each.checks}
    checking.check(sorted(names), reports.append, is_child=True)
    assert {report.name: report.verdict for report in reports} == dict.fromkeys(names, "agrees")
    every = {instance for file in discovery.kernel_files() for instance in file.instances()}
    assert every - reached == {"expand_rows<float>", "expand_rows<double>"}  # in no operation
