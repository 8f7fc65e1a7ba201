"""The frame: exit statuses, output files, and names that stay text."""

import csv
import json
import os
import signal
from unittest import mock

import pytest
from pyarrow import parquet

import warpwood as ww
from tests.cli.running import run, start
from tests.io.saving import as_csv, saved

NAMES = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=cmd", "[red]x[/red]", "\x1b[2J\x9b", "é\n東"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.fixture
def ring(tmp_path):
    edges = zip(NAMES, NAMES[1:] + NAMES[:1], strict=True)
    return saved(
        tmp_path, as_csv([("from", "to", "\x1b[31m"), *((*e, "") for e in edges)], quoting=1)
    )


@pytest.fixture
def long_path(tmp_path):
    return saved(tmp_path, "".join(f"{node} {node + 1}\n" for node in range(20_000)))


def test_version_and_help(capsys):
    assert run(capsys, "--version") == (0, f"warpwood {ww.__version__}\n", "")
    status, out, _ = run(capsys)
    assert status == 0
    for command in ("demo", "device", "bfs", "pagerank", "histogram", "branches"):
        assert f"\n  {command} " in out
        assert run(capsys, command, "-h")[1].startswith(f"Usage: warpwood {command}")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nonsense"], "No such command"),
        (["bfs", "GRAPH"], "--source"),
        (["bfs", "GRAPH", "--source", "\x1b[2J"], r"--source '\x1b[2J' is not a node"),
        (["pagerank", "absent\x1b.txt"], r"cannot read absent\x1b.txt"),
        (["pagerank", "GRAPH", "--top", "many"], "--top"),
        (["pagerank", "GRAPH", "--engine", "gpu"], "engine must be"),
        (["pagerank", "GRAPH", "--alpha", "nan"], "alpha must be"),
        (["pagerank", "GRAPH", "--personalize", "=1+1", "--max-iter", "1"], "max_iter"),
        (["pagerank", "GRAPH", "--output", "x.xlsx"], "must end in .csv, .parquet or .json"),
        (["pagerank", "GRAPH", "--output", "absent/x.csv"], "there is no folder absent"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(capsys, ring, arguments, message):
    status, out, err = run(capsys, *(ring if word == "GRAPH" else word for word in arguments))
    assert (status, out, err.count("error: ")) == (2, "", 1)
    assert message in err.splitlines()[-1]
    assert "\x1b" not in err


@pytest.mark.parametrize(
    "arguments", [["pagerank"], ["bfs", "--source", "=1+1", "--target", NAMES[-1]]]
)
def test_names_reach_the_terminal_as_text(capsys, ring, arguments):
    status, out, err = run(capsys, *arguments, ring)
    assert status == 0
    assert (out + err).replace("\n", "").isprintable()
    for shown in ("[red]x[/red]", r"\x1b[2J\x9b", r"é\n東"):
        assert shown in out


def test_csv_holds_no_formulas_and_the_other_formats_hold_names_exactly(capsys, ring):
    for suffix in (".csv", ".json", ".parquet"):
        assert run(capsys, "pagerank", ring, "-o", ring.with_name("out" + suffix))[0] == 0
    records = [{"node": name, "score": pytest.approx(1 / 8)} for name in sorted(NAMES)]
    assert json.loads(ring.with_name("out.json").read_text()) == records
    assert parquet.read_table(ring.with_name("out.parquet")).to_pylist() == records
    assert json.loads(run(capsys, "pagerank", ring, "--json")[1])["top"] == records
    with ring.with_name("out.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["node", "score"]
    assert {name for name, _ in rows} == {"'" + name for name in NAMES[:5]} | set(NAMES[5:])


def test_negative_integers_are_no_formulas(capsys, tmp_path):
    run(capsys, "bfs", saved(tmp_path, "-1 -2\n"), "--source=-1", "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "node,distance\n-2,1\n-1,0\n"


@pytest.mark.parametrize("fault", [TypeError("\x1b[2J"), EOFError(), UserWarning("as an error")])
def test_no_failure_has_the_status_of_drift(capsys, monkeypatch, ring, fault):
    monkeypatch.setattr("warpwood.graphs.files.read", mock.Mock(side_effect=fault))
    status, out, err = run(capsys, "pagerank", ring)
    assert (status, out) == (3, "")
    assert type(fault).__name__ in err
    assert "\x1b" not in err


def test_a_console_that_lacks_a_character_gets_its_escape(ring):
    out, _ = start("pagerank", ring, PYTHONIOENCODING="ascii").communicate()
    assert r"\xe9\n\u6771" in out


@posix_only
@pytest.mark.parametrize("top", [1, 20_000])
def test_a_closed_pipe_is_quiet(long_path, top):
    process = start("pagerank", long_path, "--top", top, "--iterations", 1)
    process.stdout.close()
    assert process.stderr.read().splitlines()[-1].startswith("PageRank took")
    assert process.wait() == 141


@posix_only
def test_ctrl_c_is_quiet(long_path):
    script = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from warpwood.cli.app import main; sys.exit(main())"
    )
    endless = ("--iterations", 10**9, "--engine", "numpy")
    process = start("pagerank", long_path, *endless, python=("-c", script))
    try:
        next(line for line in process.stderr if "merged" in line)
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=60), process.returncode) == (("", ""), 130)
    finally:
        process.kill()


@posix_only
@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_full_disk_leaves_the_old_output(long_path, name):
    old = saved(long_path.parent, "old", name)
    script = (
        "import resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))\n"
        "from warpwood.cli.app import main; sys.exit(main())"
    )
    process = start("pagerank", long_path, "-o", old, python=("-B", "-c", script))
    _, err = process.communicate()
    assert (process.returncode, err.splitlines()[-1]) == (2, f"error: {old}: File too large")
    assert (old.read_text(), len(list(old.parent.iterdir()))) == ("old", 2)


@pytest.mark.parametrize("text", ["Zoë,b\nb,c\nc,Zoë\n", "5,9000000000\n9000000000,7\n"])
def test_names_and_output_files_do_not_import_pandas(tmp_path, text):
    path = tmp_path / "edges.csv"
    path.write_text(text, encoding="utf-8")
    script = f"""
import sys; from warpwood.cli.app import main
path, source = {str(path)!a}, {text.split(",")[0]!a}
for suffix in (".out.csv", ".json", ".parquet"):
    assert main(["pagerank", path, "-o", path + suffix]) == 0
    assert main(["bfs", path, "--source", source, "--parents", "-o", path + suffix]) == 0
print("pandas" in sys.modules)
"""
    out, err = start(python=("-c", script), WARPWOOD_ENGINE="numpy").communicate()
    assert out.split()[-1] == "False", err


def test_a_small_job_imports_nothing_heavy(long_path):
    script = (
        "import sys; from warpwood.cli.app import main\n"
        "assert 'numpy' not in sys.modules; main(); print(*sys.modules)"
    )
    out, _ = start("pagerank", long_path, python=("-c", script), WARPWOOD_ENGINE="").communicate()
    assert "warpwood.graphs.files" in out.split()
    assert not {"numba", "pandas", "networkx", "cupy"} & set(out.split())
