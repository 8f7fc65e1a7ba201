import errno
import gzip
import os
import subprocess
import sys
import threading

import pytest

import warpwood as ww
from warpwood.io import files
from warpwood.support import progress
from warpwood.support.wording import printable

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links, modes and pipes")


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "result.csv"
    path.write_bytes(b"old")
    return path


def write(path, content, failure=None):
    with files.write_whole(path) as file:
        file.write(content)
        if failure:
            raise failure


def test_a_write_replaces_the_file_and_leaves_nothing_else(old):
    write(old, b"new")
    assert [path.read_bytes() for path in old.parent.iterdir()] == [b"new"]


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "disk full")])
def test_a_failed_write_leaves_the_old_file(old, failure):
    with pytest.raises(type(failure)):
        write(old, b"new", failure)
    assert [path.read_bytes() for path in old.parent.iterdir()] == [b"old"]


def test_a_process_that_dies_midway_leaves_the_old_file(old):
    script = (
        "import os, sys; from warpwood.io.files import write_whole\n"
        "with write_whole(sys.argv[1]) as file: file.write(b'new'); file.flush(); os._exit(9)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, "-c", script, old], env=environment).returncode == 9
    assert old.read_bytes() == b"old"


@posix_only
def test_links_and_permissions_are_kept(old):
    old.chmod(0o600)
    link = old.with_name("link.csv")
    link.symlink_to(old)
    write(link, b"new")
    assert (link.is_symlink(), old.read_bytes(), old.stat().st_mode & 0o777) == (
        True,
        b"new",
        0o600,
    )


@posix_only
def test_a_named_pipe_is_written_and_read_in_place(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    writer = threading.Thread(target=write, args=(pipe, gzip.compress(b"1 2\n2 3\n")), daemon=True)
    writer.start()
    assert ww.read_graph(pipe).n_edges == 2
    writer.join()
    assert pipe.is_fifo()


def test_places_that_cannot_be_used_are_named(tmp_path):
    with pytest.raises(ww.InputError, match=r"there is no folder .*absent"):
        write(tmp_path / "absent" / "x.csv", b"")
    with pytest.raises(ww.InputError, match="cannot write"):
        write(tmp_path, b"")
    with pytest.raises(ww.InputError, match=r"cannot read .*absent: No such file"):
        files.open_binary(tmp_path / "absent")


@pytest.mark.parametrize("path", [None, 3, "", "a\0b", ["a"]])
def test_only_a_path_is_a_path(path):
    with pytest.raises(ww.InputError, match="path must be the name of a file"):
        files.open_binary(path)


def test_control_characters_are_spelled_out():
    assert printable("é\x1b[2J\x9b\n\u202e\ud800 東") == "é\\x1b[2J\\x9b\\n\\u202e\\ud800 東"


def report(total):
    with progress.progress_bar("Reading [red]\x1b", total) as advance:
        advance(5)
        advance(15)


def test_quick_work_shows_no_progress(capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 3600)
    report(20)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(("total", "steps"), [(20, ["25%", "100%"]), (None, ["5", "20"])])
def test_progress_in_a_log_is_plain_lines(capsys, monkeypatch, total, steps):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "LOG_EVERY_SECONDS", 0)
    monkeypatch.setenv("TERM", "dumb")
    report(total)
    assert capsys.readouterr() == ("", "".join(f"Reading [red]\\x1b: {step}\n" for step in steps))


def test_progress_on_a_terminal_is_a_bar(capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    report(20)
    out, err = capsys.readouterr()
    assert out == ""
    assert "Reading [red]\\x1b" in err
    assert "━" in err
