import decimal
import pickle

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import warpwood as ww
from tests.io.saving import WAYS, as_csv, decoding, saved
from warpwood.io.lines import blocks
from warpwood.io.tables import Kind, TableFile, TableOptions, open_table

ROWS = [
    ["age", "net_income", "city"],
    [31, 1234.5, "Zürich"],
    [45, "NA", "New York"],
    [27, 52000.0, 'the "Hague", NL'.replace('"', "'")],
    [60, -0.125, "007"],
    [38, 1e-07, "€"],
]


def read(path, kinds, **options):
    """The columns named or numbered in `kinds`, as lists."""
    with open_table(path, TableOptions(**options), expected=map(str, kinds)) as table:
        at = {table.position(column, "column"): kind for column, kind in kinds.items()}
        batches = list(table.batches(at))
    return [[cell for batch in batches for cell in batch.columns[p].to_pylist()] for p in at]


def numbers(folder, text, column="x", **options):
    return read(saved(folder, text), {column: Kind.NUMBER}, **options)[0]


@pytest.fixture(params=[2**22, 23], ids=["one block", "many blocks"])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", request.param)


@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, any_block_size, way):
    kinds = {"age": Kind.NUMBER, "net_income": Kind.NUMBER, "city": Kind.TEXT}
    with decoding(way):
        ages, incomes, cities = read(saved(tmp_path, WAYS[way](ROWS)), kinds)
    assert ages == [31, 45, 27, 60, 38]
    assert incomes == [1234.5, None, 52000, -0.125, 1e-7]
    assert cities == [row[2] for row in ROWS[1:]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "", "NA", "n/a", "null", "#N/A", "?"], [1, *[None] * 6]),
        (["True", "FALSE", "1"], [1, 0, 1]),
        (["1,234.5", "12,000", "3"], [1234.5, 12000, 3]),
        (["1.234,5", "12.000", "3"], [1234.5, 12000, 3]),
        (["1 234,5", "1'000", "\u22122"], [1234.5, 1000, -2]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1.250", "+2E3", ".5", "-inf"], [1.25, 2000, 0.5, -np.inf]),
    ],
)
@pytest.mark.parametrize("delimiter", ",;\t")
def test_spellings_of_numbers(tmp_path, cells, expected, delimiter):
    text = as_csv([["k", "x"], *enumerate(cells)], delimiter=delimiter)
    assert numbers(tmp_path, text) == expected


@pytest.mark.parametrize("mark", ".,")
def test_doubles_come_back_to_the_last_bit(tmp_path, mark):
    values = np.random.default_rng(0).integers(2**63 - 2**52, size=2000).view(np.float64).tolist()
    text = "k;x\n" + "".join(f"0;{value!r}\n" for value in values).replace(".", mark)
    assert numbers(tmp_path, text) == values
    assert numbers(tmp_path, text + "0;true\n") == [*values, 1]


def test_a_comma_that_could_be_either_needs_the_option(tmp_path):
    text = "k;x\n1;2\n2;1,234\n"
    with pytest.raises(ww.InputError, match=r"line 3: column 'x'.*1\.234 or 1234.*--decimal"):
        numbers(tmp_path, text)
    assert numbers(tmp_path, text, decimal=",") == [2, 1.234]
    assert numbers(tmp_path, text, decimal=".") == [2, 1234]


@pytest.mark.parametrize("late", ["0.5", "0,5"])
def test_a_column_that_looks_like_integers_for_a_million_rows(tmp_path, late):
    path = saved(tmp_path, "k;x\n" + "1;2\n" * 1_100_000 + f"1;{late}\n")
    with open_table(path) as table:
        column = np.concatenate([batch.numbers(1) for batch in table.batches({1: Kind.NUMBER})])
    assert (len(column), column[-1], column[:-1].sum()) == (1_100_001, 0.5, 2_200_000)


def test_windows_1252_may_first_show_late(tmp_path, any_block_size):
    path = saved(tmp_path, ("k,x\n" + "1,a\n" * 300 + "2,é\n").encode("cp1252"))
    with decoding("1252"):
        assert read(path, {"x": Kind.TEXT})[0][-2:] == ["a", "é"]


def test_other_encodings_need_the_option(tmp_path):
    pytest.importorskip("chardet")
    path = saved(tmp_path, "k,x\n1,東京、大阪\n".encode("shift_jis"))
    with pytest.raises(ww.InputError, match=r"line 2.*--encoding"):
        read(path, {"x": Kind.TEXT})
    assert read(path, {"x": Kind.TEXT}, encoding="shift_jis") == [["東京、大阪"]]


def test_quoted_cells_keep_everything(tmp_path, any_block_size):
    cells = ["a,b", 'say "hi"', "two\nlines\n\nand, more\n" * 3, " padded ", "x\n# no comment"]
    path = saved(tmp_path, as_csv([["k", "x"], *enumerate(cells)], quoting=1))
    assert read(path, {"x": Kind.TEXT}) == [cells]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("7,oops", "line 45: column 'x' holds 'oops', which is not a number"),
        ("7", "line 45 has 1 cell"),
        ("7,8,9", "line 45 has 3 cells"),
        ('"7,8', "line 45: a cell opens with a quote"),
        ("7,\0", "line 45: this is not text"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_messages_name_the_line(tmp_path, any_block_size, line, message, ending):
    text = 'Title\nk,x\n"two\nlines",1\n' + "1,2\n\n" * 20 + f"{line}\n" + "1,2\n" * 9
    with pytest.raises(ww.InputError, match=message):
        numbers(tmp_path, text.replace("\n", ending))


def test_rows_of_empty_cells_count_unless_they_end_the_file(tmp_path):
    with pytest.warns(UserWarning, match="empty cells") as caught:
        assert numbers(tmp_path, "k,x\n1,2\n,\n3,4\n,\n,\n") == [2, None, 4]
    assert "1 line of empty cells as missing values, first on line 3" in str(caught[0].message)
    assert "2 lines of empty cells at the end, from line 5" in str(caught[1].message)
    assert numbers(tmp_path, 'x\n1\n5\n""\n') == [1, 5, None]


def test_a_row_may_start_with_a_hash(tmp_path):
    assert numbers(tmp_path, "k,x\n# 1,5\n# 2,NA\nb,6\n# 1,7\n", comments="") == [5, None, 6, 7]
    assert numbers(tmp_path, "k,x\n#N/A,1\n# a remark, no more\n#12,2\n") == [1, 2]


@pytest.mark.parametrize(
    ("text", "names", "filled"),
    [
        ("a,b\n1,2\n", ["a", "b"], [0, 1]),
        ("1,2\n3,4\n", None, [0, 1]),
        ("NA,2\n3,4\n", None, [0, 1]),
        ("0,1\n0.5,2.5\n", ["0", "1"], [0, 1]),
        (",a,b\n0,1,2\n", ["", "a", "b"], [1, 2]),
        ("1,2,\n3,4,\n", None, [0, 1]),
        ("x\n1\n", ["x"], [0]),
    ],
)
def test_the_header_is_found_without_expected_names(tmp_path, text, names, filled):
    with open_table(saved(tmp_path, text)) as table:
        assert (table.names, table.filled_columns()) == (names, filled)


def test_names_match_exactly_first_and_loosely_second(tmp_path):
    with open_table(saved(tmp_path, "Net Income,a,A,b,b\n1,2,3,4,5\n")) as table:
        assert table.match(["net_income", "A", "a"]) == [0, 2, 1]
        with pytest.raises(ww.InputError, match=r"no column 'x', 'y'\. Its columns are 'Net Inc"):
            table.match(["x", "a", "y"])
        with pytest.raises(ww.InputError, match="more than one column called 'b'"):
            table.find("b")


def test_a_table_file_carries_its_options(tmp_path):
    carried = TableFile(saved(tmp_path, "a:b\n1:2\n"), TableOptions(delimiter=":"))
    with open_table(pickle.loads(pickle.dumps(carried))) as table:
        assert table.names == ["a", "b"]


def test_parquet_columns_of_every_kind(tmp_path):
    columns = {
        "whole": pa.array([2**53 + 2, None], pa.int64()),
        "single": pa.array([0.1, None], pa.float32()),
        "flag": [True, False],
        "money": [decimal.Decimal("0.30"), None],
        "text": ["1,5", "NA"],
        "category": pa.array(["b", None]).dictionary_encode(),
        "list": [[1], [2]],
    }
    path = tmp_path / "no-extension"
    parquet.write_table(pa.table(columns), path, row_group_size=1)
    kinds = dict.fromkeys(list(columns)[:5], Kind.NUMBER) | {"category": Kind.TEXT}
    assert read(path, kinds) == [
        *([2**53 + 2, None], [float(np.float32(0.1)), None], [1, 0]),
        *([0.3, None], [1.5, None], ["b", None]),
    ]
    with pytest.raises(ww.InputError, match="row 1: column 'list' holds values of type list"):
        read(path, {"list": Kind.NUMBER})


@pytest.mark.parametrize("as_parquet", [False, True])
def test_rows_are_counted_with_no_column_wanted(tmp_path, as_parquet):
    path = saved(tmp_path, "a,b\n1,2\n3,4\n")
    if as_parquet:
        parquet.write_table(pa.table({"a": [1, 3]}), path)
    with open_table(path) as table:
        assert sum(batch.n_rows for batch in table.batches({})) == 2


@pytest.mark.parametrize("delimiter", ",\t;|")
def test_california_housing_reads_as_in_pandas(public_data, tmp_path, delimiter):
    pandas = pytest.importorskip("pandas")
    path = public_data / "forests/california/housing.csv"
    frame = pandas.read_csv(path, engine="python").select_dtypes("number")
    saved = tmp_path / "housing.txt"  # its last column holds spaces
    saved.write_text(path.read_text().replace(",", delimiter))
    columns = read(saved, dict.fromkeys(frame.columns, Kind.NUMBER))
    np.testing.assert_array_equal(np.array(columns, dtype=float).T, frame.to_numpy())
