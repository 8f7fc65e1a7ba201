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
