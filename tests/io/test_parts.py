"""Folders, globs and lists of files, read as one table."""

import gzip

import pyarrow as pa
import pytest
from pyarrow import feather, parquet

import warpwood as ww
from tests.io.saving import decoding, saved
from warpwood.io.tables import Kind, open_table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TABLE = pa.table(
    {"x": [0.5, 1.5, 2.5, 3.5], "day": [1, 2, 2, None], "city": ["a/b", "c", "c", "é"]}
)
KINDS = {"x": Kind.NUMBER, "day": Kind.NUMBER, "city": Kind.TEXT}


def read(path, kinds=KINDS):
    with open_table(path, expected=kinds) as table:
        at = dict(zip(table.match(list(kinds)), kinds.values(), strict=True))
        batches = list(table.batches(at))
    return [[cell for batch in batches for cell in batch.columns[p].to_pylist()] for p in at]


@pytest.mark.parametrize("format", ["parquet", "csv", "feather"])
@pytest.mark.parametrize("pattern", ["", "*", "day=*/*/part-*", "**"])
def test_a_hive_folder_as_arrow_writes_it(tmp_path, format, pattern):
    from pyarrow import dataset

    keys = {"partitioning": ["day", "city"], "partitioning_flavor": "hive"}
    dataset.write_dataset(TABLE, tmp_path, format=format, **keys)
    saved(tmp_path, "done", "_SUCCESS")
    saved(tmp_path, b"\0", ".part-0.crc")
    assert read(tmp_path / pattern) == [column.to_pylist() for column in TABLE]
    assert read(tmp_path / pattern, {"day": Kind.TEXT})[0][0] == ("1" if format == "csv" else 1)
    with pytest.raises(ww.InputError, match=r"part-0.*column 'city' holds 'a/b'"):
        read(tmp_path / pattern, {"city": Kind.NUMBER})


def test_parts_may_differ_in_all_but_their_columns(tmp_path):
    saved(tmp_path, "", "0")
    saved(tmp_path, "x,day,city\n", "1")
    saved(tmp_path, gzip.compress(b"x,day,city\n0.5,1,a/b\n"), "2")
    saved(tmp_path, "City;X;Day\nc;1,5;2\n", "3")
    parquet.write_table(TABLE[2:3], tmp_path / "4")
    feather.write_feather(TABLE[3:], tmp_path / "5")
    assert read(tmp_path) == [column.to_pylist() for column in TABLE]
    assert read([tmp_path / "3", tmp_path / "2"])[0] == [1.5, 0.5]


@pytest.mark.parametrize(
    "odd", ["x,day\n1,2\n", "x,day,town\n1,2,a\n", "1,2,a\n", "x,day,city,y\n"]
)
def test_a_part_that_disagrees_is_named(tmp_path, odd):
    saved(tmp_path, "x,day,city\n1,2,a\n", "first.csv")
    saved(tmp_path, odd, "odd.csv")
    with pytest.raises(ww.InputError, match=r"odd\.csv has .*but .*first\.csv has the columns"):
        read(tmp_path)


def test_a_name_with_brackets_is_no_glob_and_nothing_is_no_table(tmp_path):
    assert read(saved(tmp_path, "x\n1\n", "a[1].csv"), {"x": Kind.NUMBER}) == [[1]]
    (tmp_path / "empty").mkdir()
    for nothing in (tmp_path / "*.tsv", tmp_path / "empty"):
        with pytest.raises(ww.InputError, match="no file was found"):
            read(nothing)
    with pytest.raises(ww.InputError, match="at least one file"):
        read([])


def test_an_assumed_encoding_gives_one_warning_for_all_parts(tmp_path):
    for name in "abc":
        saved(tmp_path, "x,day,city\n1,2,é\n".encode("cp1252"), name)
    with decoding("1252") as caught:
        assert read(tmp_path)[2] == ["é"] * 3
    assert len(caught) == 1


def test_an_edge_list_in_parts(tmp_path):
    for texts in (
        ["to,from\n2,1\n", "from,to\n2,3\n"],
        ["# Directed graph\n1 2\n", "2\t3\n"],
        ["1 2 {}\n", "2 3 {}\n"],
    ):
        paths = [saved(tmp_path, text, name) for name, text in zip("ab", texts, strict=True)]
        for given in (paths, tmp_path):
            assert ww.read_graph(given).to_arrow().to_pydict() == {
                "source": [1, 2],
                "target": [2, 3],
            }
    saved(tmp_path, "p sp 2 1\na 1 2 1\n", "a")
    with pytest.raises(ww.InputError, match="only an edge list can come in parts"):
        ww.read_graph(tmp_path)


X = {"x": Kind.NUMBER}


def numbered(folder, *names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        parquet.write_table(pa.table({"x": [number]}), folder / name)


@pytest.mark.parametrize("pattern", ["", "**/*.parquet", "**", "*/*.parquet", "*"])
def test_drafts_and_links_add_no_rows(tmp_path, pattern):
    folder = tmp_path / ".cache" / "_s"
    drafts = ("_temporary/0/a.parquet", "year=2024/.ipynb_checkpoints/a.parquet", "_old/a.parquet")
    numbered(folder, "year=2024/a.parquet", *drafts)
    (folder / "latest").symlink_to("year=2024")
    (folder / "year=2024" / "b.parquet").symlink_to("a.parquet")
    assert read(folder / pattern, X | {"year": Kind.NUMBER}) == [[0], [2024]]


def test_a_link_to_a_folder_above_and_a_key_that_starts_as_drafts_do(tmp_path):
    numbered(tmp_path, "_day=1/a.parquet", "_day=NULL/a.parquet")
    (tmp_path / "_day=1" / "up").symlink_to(tmp_path)
    assert read(tmp_path, {"_day": Kind.NUMBER}) == [[1, None]]


def test_parts_come_in_the_order_of_their_numbers(tmp_path):
    numbered(tmp_path, *(f"m={m}/part.{n}.parquet" for m in (9, 10) for n in range(12)))
    assert read(tmp_path, X) == read(tmp_path / "*/part*", X) == [list(range(24))]


@pytest.mark.parametrize("pattern", ["", "**/*.parquet", "data"])
@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/00000000000000000000.json", "Delta Lake"),
        ("metadata/00001-a.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
def test_a_table_with_a_log_is_refused_but_not_its_files(tmp_path, log, kind, pattern):
    numbered(tmp_path, "data/dropped.parquet", "data/live.parquet", log)
    with pytest.raises(ww.InputError, match=f"{kind} table.*Read it with"):
        read(tmp_path / pattern)
    assert read([tmp_path / "data/live.parquet"], X) == [[1]]


@pytest.mark.parametrize("pattern", ["", "*/*.parquet", "**/*.parquet"])
@pytest.mark.parametrize("lost", ["a/empty.parquet", "a/link.parquet", "link"])
def test_a_lost_part_is_refused(tmp_path, lost, pattern):
    numbered(tmp_path, "a/0.parquet")
    if "link" in lost:
        (tmp_path / lost).symlink_to("gone")
    else:
        (tmp_path / lost).touch()
    with pytest.raises(ww.InputError, match=f"{lost}.* lost"):
        read(tmp_path / pattern)


@pytest.mark.parametrize("copy", ["part.csv~", "part.csv._COPYING_"])
def test_a_backup_or_half_an_upload_is_no_part(tmp_path, copy):
    for name in ("part.csv", copy):
        saved(tmp_path, "x\n1\n", name)
    assert read(tmp_path, {"x": Kind.NUMBER}) == [[1]]
