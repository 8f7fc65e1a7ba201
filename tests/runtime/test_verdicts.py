"""A card is trusted only once it has passed a check, which runs here in a real child process."""

import json
import pkgutil
import re
import sys
import warnings

import networkx as nx
import pytest

import warpwood as ww
from tests import emulator
from tests.cli.running import run
from tests.emulator import discovery
from warpwood import device
from warpwood.graphs.cohesion import triangles
from warpwood.graphs.cohesion.triangles import _cuda
from warpwood.operations import OPERATIONS, checking
from warpwood.runtime import cuda, launcher, verdicts

pytestmark = pytest.mark.emulated

# The child's `import cupy`: the stand-in, with a card that goes wrong in the chosen way.
FAULTY_CUPY = """
import os, sys, time
from tests.emulator.stand_in import cupy

sys.modules["cupy"] = cupy
sys.modules["__main__"].LARGE_SCALE, sys.modules["__main__"].SMALL_CASES = 4, ()
real = cupy.RawModule

def module(*, code, **options):
    {fault}
    return real(code=code, **options)

cupy.RawModule = module
"""
FAULTS = {
    "differ from NumPy's": "code = code.replace('++found;', 'found += 2;')",
    "CompileException": "code += 'this is not C++'",
    "died with status": "os.abort()",
    "did not finish in time": "time.sleep(600)",
}
G = nx.karate_club_graph()


@pytest.fixture
def card(emulated, trusted_card, monkeypatch, tmp_path):
    """A card that has no verdicts, and that `auto` wants for any triangle count."""
    trusted_card(monkeypatch)
    monkeypatch.setenv("WARPWOOD_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("WARPWOOD_ENGINE", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    operation = device.Operation(triangles.__name__, small=0)
    monkeypatch.setattr(triangles, "OPERATION", operation)

    def make(fault="pass"):
        (tmp_path / "cupy.py").write_text(FAULTY_CUPY.format(fault=fault))

    with emulator.card():
        yield make


def as_a_new_process():
    cuda.session.verdicts.clear()
    cuda.session.warnings.clear()


def forbid_checks(monkeypatch):
    monkeypatch.setattr(verdicts, "_check", lambda names: pytest.fail(f"{names} were checked"))


@pytest.mark.parametrize("phrase", FAULTS)
def test_a_faulty_kernel_never_answers(card, monkeypatch, capsys, launched, phrase):
    card(FAULTS[phrase])
    if "time" in phrase:
        monkeypatch.setenv("WARPWOOD_CHECK_SECONDS", "2")
    for _ in ("checks", "reads the verdict"):
        with pytest.warns(RuntimeWarning, match=f"triangles failed .*{phrase}") as caught:
            found = [ww.triangles(G) for _ in range(2)]
        assert [each.to_dict() for each in found] == [nx.triangles(G)] * 2
        assert [each.filename for each in caught] == [__file__]
        for graph, engine in ((G, "cuda"), (ww.Graph.from_networkx(G).to_device(), None)):
            with pytest.raises(ww.EngineUnavailableError, match=f"triangles failed .*{phrase}"):
                ww.triangles(graph, engine=engine)
        as_a_new_process()
        forbid_checks(monkeypatch)
    assert not launched()["triangles_count"]
    assert "triangles stays on the CPU" in run(capsys, "device")[1]


def test_a_sound_kernel_is_checked_once_and_out_of_this_process(card, monkeypatch, launched):
    card()
    monkeypatch.setattr(verdicts, "_own_reports", None)
    ww.triangles(G)
    as_a_new_process()
    forbid_checks(monkeypatch)
    found = ww.triangles(G)
    assert (found.engine, found.to_dict()) == ("cuda", nx.triangles(G))
    assert launched()["triangles_count"] == 2


@pytest.fixture
def checks(card, monkeypatch):
    """The names checked so far, with no child process to be had."""
    names = []
    monkeypatch.setattr(sys, "executable", "")
    monkeypatch.setattr(checking, "LARGE_SCALE", 4)
    monkeypatch.setattr(checking, "SMALL_CASES", ())
    real = verdicts._check
    monkeypatch.setattr(verdicts, "_check", lambda due: names.extend(due) or real(due))
    return names


def test_with_no_child_a_wrong_kernel_is_still_found(checks, monkeypatch):
    kernels = _cuda.KERNELS
    monkeypatch.setattr(kernels, "source", kernels.source.replace("++found;", "found += 2;"))
    with pytest.warns(RuntimeWarning, match="triangles failed .* differ"):
        assert ww.triangles(G).to_dict() == nx.triangles(G)


@pytest.mark.parametrize("damage", [b"", b"\xff\xfe", b"0\nagrees", None])
def test_a_damaged_or_unwritable_store_costs_another_check(checks, tmp_path, damage):
    if damage is None:
        (tmp_path / "cache").write_text("a file where the folder should be")
    assert ww.triangles(G).engine == "cuda"
    for file in tmp_path.rglob("*.txt"):
        file.write_bytes(damage)
    as_a_new_process()
    assert ww.triangles(G).engine == "cuda"
    assert checks == ["triangles"] * 2


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (emulator.machine, "driver", 13010),
        (emulator.machine, "nvrtc", (13, 1)),
        (emulator.machine, "multiprocessors", 3),
        (emulator.cupy, "__version__", "14.3.0"),
        (verdicts, "_code_digest", lambda: "another"),
    ],
)
def test_a_verdict_holds_for_one_setup(card, monkeypatch, owner, name, value):
    verdicts.keep(verdicts.Report("triangles", verdicts.AGREES))
    with emulator.card():
        assert verdicts.kept("triangles") == verdicts.AGREES
    monkeypatch.setattr(owner, name, value)
    with emulator.card():
        assert verdicts.kept("triangles") is None


def test_the_digest_covers_every_file_that_launches_a_kernel():
    read = set(verdicts._code_files())
    for path in discovery.PACKAGE.rglob("*.py"):
        if re.search(r" = (KernelFile|cuda.Elementwise)\(", path.read_text(encoding="utf-8")):
            assert str(path) in read
    for file in discovery.kernel_files():
        assert any(name.endswith(file.file_name) for name in read)
    assert launcher.__file__ in read


def test_a_shortage_of_memory_is_not_held_against_the_card(checks, tmp_path):
    with emulator.memory_limit(1024), pytest.warns(RuntimeWarning, match="Out of memory"):
        assert ww.triangles(G).engine != "cuda"
    as_a_new_process()
    assert ww.triangles(G).engine == "cuda"


def test_checking_again_replaces_a_failure(checks, monkeypatch, capsys):
    table = {"triangles": OPERATIONS["triangles"]}
    monkeypatch.setattr(checking, "OPERATIONS", table)
    verdicts.keep(verdicts.Report("triangles", verdicts.HANGS))
    status, printed, _ = run(capsys, "device", "--check", "--engine", "cuda", "--json")
    assert (status, json.loads(printed)["gpu_verdicts"]["triangles"]) == (0, "agrees")
    as_a_new_process()
    with warnings.catch_warnings(action="error"):
        assert ww.triangles(G).engine == "cuda"


def test_warm_up_records_verdicts_and_goes_on_past_a_failure(checks, monkeypatch):
    table = {name: OPERATIONS[name] for name in ("triangles", "core_number")}
    monkeypatch.setattr("warpwood.warming.OPERATIONS", table)
    monkeypatch.setattr("warpwood.warming._samples", lambda: [checking.Samples(4)])
    monkeypatch.setattr("warpwood.warming._other_options", lambda *_: [])
    monkeypatch.setattr("warpwood.warming._explain_by_pairs", lambda _: None)
    monkeypatch.setattr(device, "best_host_engine", lambda: "numpy")
    verdicts.keep(verdicts.Report("triangles", verdicts.DIFFERS))
    with pytest.warns(RuntimeWarning, match="triangles failed"):
        assert ww.warm_up() == ("cuda", "numpy")
    assert (checks, verdicts.kept("core_number")) == (["core_number"], verdicts.AGREES)
    with pytest.raises(ww.EngineUnavailableError, match="triangles failed"):
        ww.warm_up(engine="cuda")


def test_every_operation_names_rows_of_the_table():
    operations = discovery.declared(device.Operation)
    assert len(operations) > 15
    assert {name for each in operations for name in each.checks} - OPERATIONS.keys() == set()


def test_the_limits_that_the_check_lowers_exist():
    for name, _ in checking._ALL_LARGE:
        assert isinstance(pkgutil.resolve_name(f"warpwood.{name}"), int | float | tuple)
