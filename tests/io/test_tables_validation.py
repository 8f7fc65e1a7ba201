"""Arrow's fast path agrees with the row splitter, and both with Python's csv module."""

import csv
from unittest import mock

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import warpwood as ww
from tests.io.saving import as_csv, saved
from warpwood.io.files import open_source
from warpwood.io.lines import blocks
from warpwood.io.tables import Conventions, Kind, TableOptions, parser, table_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)

PIECES = ["1", "0", "07", "-", "x", ".", "NA", "é", '"', '"a"', '""', " ", "\t", "\xa0", "#", ","]
cells = st.lists(st.sampled_from(PIECES), max_size=3).map("".join) | st.sampled_from(["1", "20"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


def outcome(path, delimiter, kinds, edge_list=False):
    options = TableOptions(delimiter, header=False, skip_rows=0, comments=None if edge_list else "")
    try:
        with open_source(path) as source:
            table = table_of(source, options, Conventions(edge_list=edge_list))
            wanted = dict(zip(range(table.n_columns), kinds, strict=False))
            return [
                row
                for batch in table.batches(wanted)
                for row in zip(*(batch.columns[at].to_pylist() for at in wanted), strict=True)
            ]
    except ww.InputError as error:
        return str(error)


@seeded
@example(rows=[["", "\xa0"]], delimiter=",", kinds=[Kind.NUMBER], edge_list=False)
@given(
    rows=st.lists(st.lists(cells, min_size=1, max_size=2), min_size=1, max_size=3),
    delimiter=st.sampled_from(",;\t "),
    kinds=st.lists(st.sampled_from(Kind), min_size=1, max_size=2),
    edge_list=st.booleans(),
)
def test_the_fast_path_changes_nothing(folder, rows, delimiter, kinds, edge_list):
    lines = [["1", "2"][: len(rows[0])], *rows]
    path = saved(folder, "".join(delimiter.join(row) + "\n" for row in lines))
    fast = outcome(path, delimiter, kinds, edge_list)
    with mock.patch.object(parser, "parse_regular", return_value=None):
        assert fast == outcome(path, delimiter, kinds, edge_list)


@seeded
@given(
    rows=st.lists(st.tuples(*[st.text('a,;"\n\t é#', min_size=1, max_size=6)] * 2), min_size=1),
    delimiter=st.sampled_from(",;\t"),
    block_bytes=st.integers(1, 60),
)
def test_whatever_the_csv_module_writes_comes_back(folder, rows, delimiter, block_bytes):
    path = saved(folder, as_csv(rows, delimiter=delimiter, quoting=csv.QUOTE_ALL))
    with mock.patch.object(blocks, "BLOCK_BYTES", block_bytes):
        assert outcome(path, delimiter, [Kind.TEXT] * 2) == rows


@pytest.mark.parametrize(
    "wrong",
    [
        *({"delimiter": value} for value in ("", ",,", '"', "a", "é", 5, b",")),
        *({"skip_rows": value} for value in (-1, 1.5, True, "1")),
        *({"encoding": value} for value in ("nonsense", "hex", 8, "\0")),
        *({"header": 0}, {"header": "yes"}, {"decimal": ";"}, {"comments": "rem"}, {"comments": 1}),
    ],
    ids=str,
)
def test_wrong_options_are_named(wrong):
    with pytest.raises(ww.InputError, match=f"^{next(iter(wrong))} must"):
        TableOptions(**wrong)
