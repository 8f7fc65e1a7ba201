import io
import json
import zipfile

import numpy as np
import pytest

import warpwood as ww
from warpwood.io.archive import archive_kind, load_archive, save_archive

ARRAYS = {
    "matrix": np.arange(6.0).reshape(2, 3).T,
    "strided": np.arange(9)[::2],
    "swapped": np.arange(3, dtype=">i4"),
    "empty": np.zeros((0, 4), dtype=bool),
    "scalar": np.array(7),
}


@pytest.fixture
def path(tmp_path):
    save_archive(tmp_path / "saved", "thing", 2, {"name": "é"}, ARRAYS)
    return tmp_path / "saved"


def npy(array, **options):
    content = io.BytesIO()
    np.save(content, array, **options)
    return content.getvalue()


def forge(path, member=None, manifest=None, compression=zipfile.ZIP_STORED):
    manifest = manifest or json.dumps({"kind": "thing", "version": 1, "metadata": {}})
    with zipfile.ZipFile(path, "w", compression) as members:
        members.writestr("warpwood.json", manifest)
        members.writestr("a.npy", member or npy(np.zeros(3)))


def test_everything_comes_back_and_numpy_reads_it_too(path):
    archive = load_archive(path, "thing", 3)
    assert (archive.version, archive.metadata, archive_kind(path)) == (2, {"name": "é"}, "thing")
    with np.load(path) as independent:
        for key, array in ARRAYS.items():
            np.testing.assert_array_equal(archive.arrays[key], array)
            np.testing.assert_array_equal(independent[key], array)
            assert archive.arrays[key].dtype == array.dtype.newbyteorder("=")


def test_the_wrong_file_is_refused_by_name(path):
    with pytest.raises(ww.InputError, match=r"newer warpwood.*version 2.*up to version 1"):
        load_archive(path, "thing", 1)
    with pytest.raises(ww.InputError, match="holds a saved thing, but a saved graph is needed"):
        load_archive(path, "graph", 2)
    with pytest.raises(ww.InputError, match="'matrix' has dtype float64 and shape"):
        load_archive(path, "thing", 2).array("matrix", np.float64)
    path.write_text("1 2\n")
    assert archive_kind(path) is None
    with pytest.raises(ww.InputError, match="not a file that warpwood saved"):
        load_archive(path, "thing", 2)


@pytest.mark.parametrize(
    ("forgery", "message"),
    [
        ({"member": npy(np.array([{}]), allow_pickle=True)}, "has dtype object"),
        (
            {"member": npy(np.zeros(3)).replace(b"(3,), }" + b" " * 12, b"(9999999999999,), }")},
            "claims shape",
        ),
        ({"compression": zipfile.ZIP_DEFLATED}, "compressed members"),
        ({"manifest": "[" * 1_000_000}, "recursion"),
        ({"manifest": '{"kind": "thing", "version": "1", "metadata": {}}'}, "lacks a kind"),
    ],
    ids=["pickle", "lying shape", "bomb", "nesting", "manifest"],
)
def test_forgeries_are_refused(path, forgery, message):
    forge(path, **forgery)
    with pytest.raises(ww.InputError, match=message):
        load_archive(path, "thing", 2)


def test_damage_anywhere_is_noticed_or_harmless(tmp_path):
    path = tmp_path / "saved"
    save_archive(path, "thing", 1, {"name": "x"}, {"a": np.arange(3), "b": np.ones(1)})
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at])
        with pytest.raises(ww.InputError):
            load_archive(path, "thing", 1)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x81]) + whole[at + 1 :])
        try:
            archive = load_archive(path, "thing", 1)
        except ww.InputError:
            continue
        assert archive.metadata == {"name": "x"}
        assert {k: a.tolist() for k, a in archive.arrays.items()} == {"a": [0, 1, 2], "b": [1]}
