import random
import sys

import pytest

import warpwood as ww
from tests.io.saving import saved

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("encoding", ["ascii", "utf-8", "utf-8-sig"])
def test_utf_8_needs_no_chardet(tmp_path, monkeypatch, encoding):
    monkeypatch.setitem(sys.modules, "chardet", None)
    name = "a" if encoding == "ascii" else "東" * 3000  # a sample of it ends inside a character
    assert name in ww.read_graph(saved(tmp_path, f"{name},b\n".encode(encoding)))
    with pytest.raises(ww.InputError, match="need chardet"):
        ww.read_graph(saved(tmp_path, "é,b\n".encode("cp1252")))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("n_edges", [1, 3, 100])
def test_numbers_in_utf_16_without_a_byte_order_mark(tmp_path, encoding, n_edges):
    ids = random.Random(0).sample(range(10 ** n_edges.bit_length()), 2 * n_edges)
    text = "".join(f"{a} {b}\n" for a, b in zip(ids[::2], ids[1::2], strict=True))
    assert ww.read_graph(saved(tmp_path, text.encode(encoding))).labels.tolist() == sorted(ids)


@pytest.mark.parametrize("gap", [0, 5000])
@pytest.mark.parametrize("stray_first", [False, True])
def test_utf_8_with_a_stray_byte_is_refused(tmp_path, stray_first, gap):
    lines = ["Zürich,Bern\n".encode(), *[b"a,b\n"] * gap, b"Gen\xe8ve,Bern\n"]
    path = saved(tmp_path, b"".join(lines[::-1] if stray_first else lines))
    line = 1 if stray_first else len(lines)
    with pytest.raises(ww.InputError, match=f"line {line}: byte 0xe8 does not fit utf-8"):
        ww.read_graph(path)


def test_a_chance_utf_8_character_does_not_make_utf_8(tmp_path):
    pytest.importorskip("chardet")
    with pytest.warns(UserWarning, match="Windows-1252 was assumed"):
        ww.read_graph(saved(tmp_path, "Москва,Мёд\n".encode("cp1251")))
