import random

import pytest

import warpwood as ww
from tests.io.saving import saved

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("name", ["é", "東" * 3000], ids=["short", "long"])
def test_utf_8_below_a_long_run_of_ascii(tmp_path, monkeypatch, encoding, name):
    monkeypatch.setattr("warpwood.io.lines.blocks.BLOCK_BYTES", 1000)
    assert name in ww.read_graph(saved(tmp_path, ("a,b\n" * 2000 + f"b,{name}").encode(encoding)))


def test_what_cannot_be_told_is_refused_with_the_option(tmp_path):
    path = saved(tmp_path, "1 2\n".encode("utf-16-le"))
    with pytest.raises(ww.InputError, match="encoding="):
        ww.read_graph(path)
    assert ww.read_graph(path, encoding="utf-16-le").n_edges == 1


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("n_edges", [3, 100])
def test_numbers_in_utf_16_without_a_byte_order_mark(tmp_path, encoding, n_edges):
    ids = random.Random(0).sample(range(10 ** n_edges.bit_length()), 2 * n_edges)
    text = "".join(f"{a} {b}\n" for a, b in zip(ids[::2], ids[1::2], strict=True))
    assert ww.read_graph(saved(tmp_path, text.encode(encoding))).labels.tolist() == sorted(ids)


@pytest.mark.parametrize("gap", [0, 5000])
def test_utf_8_with_a_stray_byte_is_refused(tmp_path, gap):
    lines = ["Zürich,Bern\n".encode(), *[b"a,b\n"] * gap, b"Gen\xe8ve,Bern\n"]
    path = saved(tmp_path, b"".join(lines))
    with pytest.raises(ww.InputError, match=f"line {len(lines)}: byte 0xe8 does not fit utf-8"):
        ww.read_graph(path)


def test_a_chance_utf_8_character_does_not_make_utf_8(tmp_path):
    with pytest.warns(UserWarning, match="Windows-1252 was assumed"):
        ww.read_graph(saved(tmp_path, "Москва,Мёд\n".encode("cp1251")))
