"""A file reaches the model as its own library would have seen it, with every row."""

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

import warpwood as ww
from tests.forests.handmade import among, forest_of, leaf, split
from tests.forests.rows.shop import COLUMNS, ROWS, shop
from tests.forests.traversal.checks import assert_same_leaves
from tests.io.saving import saved
from warpwood.io.tables import TableFile, TableOptions

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

NAMELESS = forest_of(split(1, 5, leaf(), leaf()), n_features=3)


def pipeline(X, y):
    pytest.importorskip("sklearn")
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    encoder = (OneHotEncoder(handle_unknown="ignore"), ["kind"])
    steps = make_column_transformer(encoder, remainder="passthrough")
    return make_pipeline(steps, RandomForestRegressor(3, random_state=0)).fit(X, y)


def histogram_boosting(X, y):
    ensemble = pytest.importorskip("sklearn.ensemble")
    model = ensemble.HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=2)
    return model.fit(X.astype({"kind": "category"}), y)


@pytest.mark.parametrize("fit", [pipeline, histogram_boosting])
@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("{x}, {kind}", ["Private", "State", "?"]),
        ("{x},{kind}", ["Oslo", "Oslo ", " Oslo", " "]),
        ("{kind},{x}", ["Oslo", " Oslo", '"a, b"', ' "c"']),
        ("{kind},{x}", ["# 1", "# 2", "other"]),
        ("{kind},{x}", ["# 1", "# 2", "## 3"]),
    ],
)
def test_categories_as_pandas_reads_them(tmp_path, fit, line, names):
    pandas = pytest.importorskip("pandas")
    rows = [line.format(x=n % 7, kind=names[n % len(names)]) for n in range(60)]
    path = saved(tmp_path, "\n".join([line.replace(" ", "").format(x="x", kind="kind"), *rows]))
    frame = pandas.read_csv(path)
    model = fit(frame, np.arange(60) % len(names) * 10 + frame["x"])
    np.testing.assert_allclose(ww.predict(ww.load_forest(model), path), model.predict(frame))


def test_a_line_that_could_be_a_comment_or_a_row_is_refused(tmp_path):
    tree = among(0, [1], leaf(), leaf())
    forest = forest_of(tree, n_features=2, feature_names=("k", "j"), categories={0: ("a", "# 1")})
    path = saved(tmp_path, "k,j\na,x\n# 1,y\n")
    with pytest.raises(ww.InputError, match=r"line 3 could be a comment or data.*comments="):
        ww.apply(forest, path)
    assert ww.apply(forest, TableFile(path, TableOptions(comments=""))).tolist() == [[2], [1]]
    assert len(ww.apply(forest, TableFile(path, TableOptions(comments="#")))) == 1
    path = saved(tmp_path, "a,b,c\n1,2,3\n# 4,5,6\n7,8,9\n")
    with pytest.raises(ww.InputError, match="line 3 could be a comment or data"):
        ww.apply(NAMELESS, path)
    assert len(ww.apply(NAMELESS, TableFile(path, TableOptions(comments="#")))) == 2


def test_a_first_column_whose_name_starts_like_a_comment(tmp_path):
    tree = split(0, 5, leaf(), leaf())
    forest = forest_of(tree, n_features=2, feature_names=("# of rooms", "price"))
    assert ww.apply(forest, saved(tmp_path, "# of rooms,price\n9,1\n")).tolist() == [[2]]


@pytest.mark.parametrize(
    "text",
    [
        "2019,2020,2021\n1,2,3\n",
        "2019,2020,2021\n1500,3100,2400\n2600,1900,2050\n",
        "2021,2019,2020\n1500.5,3100.5,2400.5\n",
        "400.5,433.1,502.7\n0.1,0.7,0.3\n0.2,0.4,0.9\n",
    ],
)
def test_a_header_of_numbers_for_a_model_without_names(tmp_path, text):
    path, n_lines = saved(tmp_path, text), text.count("\n")
    with pytest.raises(ww.InputError, match=r"could be a header.*header=True"):
        ww.apply(NAMELESS, path)
    for header in (True, False):
        rows = TableFile(path, TableOptions(header=header))
        assert len(ww.apply(NAMELESS, rows)) == n_lines - header


def test_ordinary_first_rows_are_rows(tmp_path):
    random = np.random.default_rng(0)
    for rows in [*random.normal(size=(20, 30, 3)), *random.integers(5, size=(20, 30, 3))]:
        np.savetxt(tmp_path / "rows.csv", rows, "%g", ",")
        assert len(ww.apply(NAMELESS, tmp_path / "rows.csv")) == 30


def test_a_libsvm_label_with_a_weight_as_xgboost_reads_it(tmp_path):
    xgboost = pytest.importorskip("xgboost")
    rows = np.random.default_rng(0).random((80, 3)).round(2)
    model = xgboost.train({}, xgboost.DMatrix(rows, rows.sum(axis=1)), 3)
    forest = ww.load_forest(model)

    def assert_as_xgboost(path, given):
        with xgboost.config_context(verbosity=0):  # it deprecates text files
            expected = model.predict(xgboost.DMatrix(f"{path}?format=libsvm"))
        np.testing.assert_allclose(ww.predict(forest, given), expected, rtol=1e-6)

    plain = saved(tmp_path, "-1:0.5 0:0.9 2:0.1\n1:2 1:0.7\n0:1 2:0.8\n", "plain")
    assert_as_xgboost(plain, plain)
    doubtful = saved(tmp_path, "1:1.0 2:0.3\n", "doubtful")
    with pytest.raises(ww.InputError, match=r"a label and its weight.*libsvm-unlabeled"):
        ww.predict(forest, doubtful)
    assert_as_xgboost(doubtful, TableFile(doubtful, TableOptions(format="libsvm")))
    features = ww.predict(forest, TableFile(doubtful, TableOptions(format="libsvm-unlabeled")))
    assert features == ww.predict(forest, np.array([[np.nan, 1, 0.3]]))


@pytest.fixture
def folder(tmp_path):
    for index, start in enumerate((0, 4)):
        parquet.write_table(pa.table(COLUMNS).slice(start, 4), tmp_path / f"part-{index}.parquet")
    return tmp_path


def test_folders_and_lazy_tables(folder):
    from pyarrow import dataset

    lazy = dataset.dataset(folder)
    for given in (folder, str(folder / "*.parquet"), lazy, lazy.scanner(), [lazy]):
        assert_same_leaves(shop(), given, ROWS)
    parquet.write_table(pa.table(COLUMNS).drop_columns("size"), folder / "part-2.parquet")
    for given in (folder, dataset.dataset(folder), sorted(folder.iterdir())):
        with pytest.raises(ww.InputError, match=r"part-2\.parquet"):
            ww.apply(shop(), given)


def test_a_pipeline_takes_a_hive_key_with_its_type(tmp_path):
    frame = pytest.importorskip("pandas").DataFrame({"kind": np.arange(30) // 10, "x": 0.5})
    model = pipeline(frame, frame["kind"])
    frame.to_parquet(tmp_path, partition_cols=["kind"])
    np.testing.assert_allclose(ww.predict(ww.load_forest(model), tmp_path), model.predict(frame))


@pytest.mark.parametrize("stored", [False, True])
def test_listed_files_get_the_keys_of_their_folders(tmp_path, stored):
    """A column of the file's own comes first, however it is spelt."""
    paths = []
    for row, size in enumerate(COLUMNS["size"]):
        key = -7 if stored else "__HIVE_DEFAULT_PARTITION__" if size is None else size
        paths.append(tmp_path / str(row) / f"size={key}" / "rows.parquet")
        paths[-1].parent.mkdir(parents=True)
        table = pa.table(COLUMNS).slice(row, 1)
        table = table.rename_columns({"size": "Size"}) if stored else table.drop_columns("size")
        parquet.write_table(table, paths[-1])
    for given in (paths, tmp_path):
        assert_same_leaves(shop(), given, ROWS)


def test_a_polars_lazy_frame(folder):
    polars = pytest.importorskip("polars")
    lazy = polars.scan_parquet(folder)
    assert_same_leaves(shop(), lazy, ROWS)
    assert ww.apply(shop(), lazy.head(0)).shape == (0, 12)
    with pytest.raises(ww.InputError, match=r"X cannot be read.*absent"):
        ww.apply(shop(), lazy.select("absent"))


@pytest.mark.parametrize("compression", ["uncompressed", "lz4", "zstd", "stream"])
def test_feather(tmp_path, compression):
    table = pa.table(COLUMNS | {"colour": pa.array(COLUMNS["colour"]).dictionary_encode()})
    if compression == "stream":
        with pa.ipc.new_stream(tmp_path / "rows", table.schema) as writer:
            writer.write_table(table, 4)
    else:
        feather.write_feather(table, tmp_path / "rows", compression, chunksize=4)
    assert_same_leaves(shop(), tmp_path / "rows", ROWS)


@pytest.mark.parametrize("write", ["write_ipc", "write_ipc_stream"])
def test_feather_with_categories_from_polars(tmp_path, write):
    polars = pytest.importorskip("polars")
    frame = polars.from_arrow(pa.table(COLUMNS)).cast({"colour": polars.Categorical})
    getattr(frame, write)(tmp_path / "rows", compression="zstd")
    assert_same_leaves(shop(), tmp_path / "rows", ROWS)


def test_parts_that_match_by_position_need_one_order(tmp_path):
    paths = [saved(tmp_path, f"{names}\n1,2,3\n", names) for names in ("a,b,c", "b,a,c")]
    for given in (paths, tmp_path):
        with pytest.raises(ww.InputError, match="b,a,c has the columns 'b', 'a', 'c', but"):
            ww.apply(NAMELESS, given)


@pytest.mark.parametrize("write", [np.save, lambda path, row: path.write_text(f"0 1:{row[0][1]}")])
def test_a_folder_of_npy_or_libsvm_files(tmp_path, write):
    for value in (1, 9):
        write(tmp_path / str(value), [[0, value, 0]])
    assert ww.apply(NAMELESS, tmp_path).tolist() == [[1], [2]]
