"""The default number of threads keeps to a container's quota and to a worker's share."""

import os

import pytest

from warpwood.runtime import cpu

V1 = "5:memory:/other\n4:cpu,cpuacct:/pods/ours\n0::/"
V2 = "0::/pods/ours"


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A host with 64 CPUs, and a folder for its control groups."""
    for name in ("WARPWOOD_NUM_THREADS", *cpu.THREAD_LIMITS):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(cpu, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cpu, "CGROUPS", tmp_path)
    monkeypatch.setattr(cpu, "_quotas", cpu._quotas.__wrapped__)
    return tmp_path


def version_1(folder, microseconds):
    return {f"{folder}/cpu.cfs_quota_us": microseconds, f"{folder}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        (V2, {"pods/ours/cpu.max": "800000 100000", "pods/cpu.max": "300000 100000"}, 3),
        (V2, {"pods/theirs/cpu.max": "100000 100000"}, 64),
        (V1, version_1("cpu/pods/ours", "400000") | version_1("cpu", "-1"), 4),
        (V1, version_1("cpu", "500000"), 5),
        ("nonsense", {}, 64),
    ],
)
def test_a_containers_quota(host, membership, files, expected):
    for name, text in (files | {"membership": membership}).items():
        (host / name).parent.mkdir(parents=True, exist_ok=True)
        (host / name).write_text(text + "\n")
    assert cpu.n_threads() == expected


@pytest.mark.usefixtures("host")
@pytest.mark.parametrize("name", cpu.THREAD_LIMITS)
@pytest.mark.parametrize(("setting", "expected"), [("3", 3), ("4,2", 4), ("0", 64), ("x", 64)])
def test_a_limit_for_other_libraries_holds_unless_we_have_our_own(
    monkeypatch, name, setting, expected
):
    monkeypatch.setenv(name, setting)
    assert cpu.n_threads() == expected
    monkeypatch.setenv("WARPWOOD_NUM_THREADS", "7")
    assert cpu.n_threads() == 7


@pytest.mark.usefixtures("host")
def test_a_joblib_worker_that_is_held_to_one_thread():
    joblib = pytest.importorskip("joblib")
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)([joblib.delayed(cpu.n_threads)()]) == [1]
    joblib.externals.loky.get_reusable_executor().shutdown()
