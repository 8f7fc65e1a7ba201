"""CSV, Parquet, NPY and LibSVM files."""

import gzip
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import warpwood as ww
from tests.forests.handmade import among, forest_of, hurtful_rows, leaf, random_forest, split
from tests.forests.rows.shop import COLUMNS, ROWS, shop
from tests.forests.traversal.checks import assert_all_agree, assert_same_leaves
from tests.io.saving import decoding
from warpwood.forests.rows import libsvm
from warpwood.forests.traversal import count_leaves
from warpwood.io.tables import TableFile, TableOptions

CSV = """\
size,colour,id,unit price,unread
30,007,a,1.25,1
10,red,b,2.5,2
20,grün,c,,3
20,,d,1234.5,4
,NA,e,-0.5,5
10,red,f,2.75,6
"""
SAVED = {
    "clean": CSV.encode(),
    "european, in 1252": CSV.replace(",", ";").replace(".", ",").encode("cp1252"),
    "tabs in utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "bom and crlf": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "title": ("Rows of March\n\n" + CSV).encode(),
    "header case": CSV.replace("size,colour,id,unit price", "Size,COLOUR,id,Unit_Price").encode(),
    "NA": CSV.replace(",,3", ",NA,3").replace(",,d", ",N/A,d").replace("\n,", "\nnull,").encode(),
    "sizes as floats": CSV.replace("0,", "0.0,").encode(),
    "decomposed accents": CSV.replace("ü", "u\u0308").encode(),
    "padded": CSV.replace(",", ", ").encode(),
    "gzip": gzip.compress(CSV.encode()),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="rows"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("way", SAVED)
def test_a_csv_as_people_save_it(saved, way):
    with decoding(way):
        assert_same_leaves(shop(), saved(SAVED[way]), ROWS)


def test_a_file_on_every_engine(saved, engine):
    assert_all_agree(shop(), ROWS, engine, str(saved(CSV)))


def test_a_list_of_files(saved):
    assert_same_leaves(shop(), [saved(CSV), saved(SAVED["gzip"], "more")], np.vstack([ROWS, ROWS]))


@pytest.mark.parametrize("header", ["", "a,b,c,d\n"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_digit_survives_a_csv(saved, header, dtype):
    forest = random_forest(1)
    rows = hurtful_rows(forest, 400, dtype=dtype)
    text = "".join(",".join(map(repr, row)) + "\n" for row in rows.tolist())
    assert_same_leaves(forest, saved(header + text), rows)


def test_a_column_that_looks_like_integers_for_a_million_rows(saved):
    forest = forest_of(split(0, 1.25, leaf(), leaf()), n_features=2, feature_names=("x", "y"))
    visits, n_rows, _ = count_leaves(forest, saved("x,y\n" + "1,0\n" * 1_000_000 + "1.5,0\n"))
    assert (visits.tolist(), n_rows) == ([0, 1_000_000, 1], 1_000_001)


def test_options_travel_with_the_path(saved):
    forest = forest_of(split(0, 2, leaf(), leaf()), n_features=2)
    path = saved("a;b\n1,234;1\n")
    assert ww.apply(forest, TableFile(path, TableOptions(decimal=","))).tolist() == [[1]]


def test_a_file_of_codes(saved):
    forest = forest_of(among(0, [1], leaf(), leaf()), n_features=2, categories={0: ("a", "b")})
    assert ww.apply(forest, saved("x,y\n0,5\n1,5\n")).tolist() == [[2], [1]]
    assert ww.apply(forest, saved("x,y\na,5\nb,5\n")).tolist() == [[2], [1]]


def test_an_empty_column_is_not_taken_for_the_categorical_one(saved):
    names = (10, 20)
    tree = among(0, [1], leaf(), leaf())
    forest = forest_of(tree, n_features=2, categories={0: names}, unplaced_categories=(names,))
    assert ww.apply(forest, saved("x,y\n10,\n20,\n")).tolist() == [[2], [1]]


def test_category_ids_beyond_a_double(saved):
    ids = (2**60, 2**60 + 1)
    forest = forest_of(among(0, [1], leaf(), leaf()), n_features=2, categories={0: ids})
    assert ww.apply(forest, saved(f"x,y\n{ids[0]},5\n{ids[1]},5\n")).tolist() == [[2], [1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV.replace("unit price", "cost"), "no column 'unit price'"),
        (CSV.replace("2.75", "cheap"), "line 7.*'cheap'"),
        ("", "is empty"),
        ("1,2,3\n4,5,6\n", "3 columns, but the model takes 4"),
    ],
)
def test_a_wrong_csv_names_the_cause(saved, content, message):
    with pytest.raises(ww.InputError, match=message):
        ww.apply(shop(), saved(content))


def test_a_file_that_is_not_there(tmp_path):
    with pytest.raises(ww.InputError, match="cannot read"):
        ww.apply(shop(), tmp_path / "absent.csv")


@pytest.mark.parametrize("coded", [False, True])
def test_parquet(tmp_path, coded):
    table = pa.table(dict(reversed(COLUMNS.items())) | {"tags": [[1]] * 6})
    if coded:
        table = table.set_column(2, "colour", table["colour"].dictionary_encode())
    pq.write_table(table, tmp_path / "rows", row_group_size=4)
    assert_same_leaves(shop(), tmp_path / "rows", ROWS)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["<f4", ">f8"])
@pytest.mark.parametrize("n_rows", [0, 6])
def test_npy(saved, order, dtype, n_rows):
    assert_same_leaves(shop(), saved(npy(ROWS[:n_rows].astype(dtype, order=order))), ROWS[:n_rows])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy(ROWS)[:-8], "cut off"),
        (npy(ROWS).replace(b"(6, 4), }" + b" " * 12, b"(6000000000000, 4), }"), "cut off"),
        (npy(ROWS).replace(b"(6, 4), } ", b"(-6, 4), }"), "shape"),
        (npy(ROWS)[:20], "damaged NPY header"),
        (npy(ROWS.astype(object)), "array of numbers"),
        (npy(ROWS[0]), "2-dimensional"),
        (npy(ROWS[:, :3]), "3 columns"),
        (gzip.compress(npy(ROWS)), "Unpack"),
    ],
    ids=range(8),
)
def test_a_wrong_npy(saved, content, message):
    with pytest.raises(ww.InputError, match=message):
        ww.apply(shop(), saved(content))


LIBSVM = "1 0:1.25 1:3 3:2\n0\n-1.5 3:0 0:nan\n1 0:1e3 2:8\n"
LIBSVM_FORMS = {
    "clean": LIBSVM,
    "comments": "# made by hand\n\n" + LIBSVM.replace("\n", " # 9:9\n"),
    "blanks": LIBSVM.replace(" ", " \t").replace("\n", "  \r\n ").rstrip(),
    "queries": LIBSVM.replace("1 0:", "1 qid:7 0:"),
    "labels": LIBSVM.replace("1 0:1.25", "2,5 0:+1.25").replace("\n1 ", "\n"),
    "NA": LIBSVM.replace("nan", "NA"),
    "bom": LIBSVM.encode("utf-8-sig"),
    "gzip": gzip.compress(LIBSVM.encode()),
}


@pytest.mark.filterwarnings("ignore:.*open with a pair")
@pytest.mark.parametrize("absent", [0, np.nan])
@pytest.mark.parametrize("content", LIBSVM_FORMS.values(), ids=LIBSVM_FORMS)
@pytest.mark.parametrize("block_bytes", [8, 1000])
def test_libsvm(saved, monkeypatch, content, absent, block_bytes):
    monkeypatch.setattr(libsvm, "BLOCK_BYTES", block_bytes)
    _ = absent
    rows = np.array([[1.25, 3, _, 2], [_, _, _, _], [np.nan, _, _, 0], [1000, _, 8, _]])
    assert_same_leaves(shop(absent_is_missing=bool(np.isnan(absent))), saved(content), rows)


def test_libsvm_as_scikit_learn_writes_it(tmp_path):
    datasets = pytest.importorskip("sklearn.datasets")
    forest = random_forest(2, n_features=30, n_trees=20)
    rng = np.random.default_rng(0)
    rows = rng.normal(2, 3, (200, 30)).round(6) * (rng.random((200, 30)) < 0.1)
    datasets.dump_svmlight_file(rows, rng.normal(size=200), str(tmp_path / "rows"), comment="c")
    assert_same_leaves(forest, tmp_path / "rows", rows)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 0:1 4:1", "'4:1' is beyond the model's features, 0 to 3.*counts from 1"),
        ("1 99999999999999999999999:1", "has no whole index"),
        ("1 -1:1", "'-1:1' has no whole index"),
        ("1 0:1 1:x 2:1", "'1:x' has no number"),
        ("1 0:", "'0:' has no number"),
        ("1 0:1 7", "'7' is not an index:value pair"),
        ("total", "'total' is not an index:value pair"),
        ("1 2:1 0:1 2:5", "'2:5' repeats an index"),
    ],
)
def test_a_wrong_libsvm_line_is_named(saved, line, message):
    with pytest.raises(ww.InputError, match=f"line 6: .*{message}"):
        ww.apply(shop(), saved(f"{LIBSVM}\n{line}\n{LIBSVM}"))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("content", [npy(ROWS), LIBSVM.encode()], ids=["npy", "libsvm"])
def test_damaged_files_are_read_or_refused(saved, content):
    rng, forest, refused = np.random.default_rng(0), shop(), 0
    for _ in range(250):
        damaged = np.frombuffer(content, np.uint8).copy()
        places = rng.integers(min(len(content), 140), size=2)
        damaged[places] = rng.choice(list(b"019-.,:#'(){}e \n\\\xff\0"), 2)
        try:
            assert ww.apply(forest, saved(damaged.tobytes()), engine="numpy").shape[1] == 12
        except ww.InputError:
            refused += 1
    assert 0 < refused < 250


def test_a_header_of_numbers_is_not_counted_as_a_row(tmp_path):
    forest = forest_of(split(1, 5, leaf(), leaf()), feature_names=("2023", "2024"))
    path = tmp_path / "rows.csv"
    for text in ("2024,2023\n9,1\n1,9\n", "1,9\n9,1\n"):
        path.write_text(text)
        assert ww.apply(forest, path).tolist() == [[2], [1]]
