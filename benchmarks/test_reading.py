"""From a file to a Graph, against NetworKit's and NetworkX's edge-list readers."""

import shutil
from functools import cache

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, dataset, feather, parquet

import warpwood as ww
from warpwood.runtime import cpu


@pytest.fixture(scope="module")
def edge_file(size, tmp_path_factory):
    """A file of R-MAT edges in some form, and how many distinct undirected edges it holds."""
    folder = tmp_path_factory.mktemp("edges")

    @cache
    def edges(scale):
        sources, targets = ww.generators.rmat_edges(size(scale, tiny=7))
        keys = np.minimum(sources, targets).astype(np.int64) << 32 | np.maximum(sources, targets)
        keys.sort()
        return pa.table({"source": sources, "target": targets}), 1 + np.count_nonzero(np.diff(keys))

    @cache
    def edge_file(scale, form):
        (table, n_edges), path = edges(scale), folder / f"{scale} {form}"
        if form == "Parquet":
            parquet.write_table(table, path)
        elif form == "a saved graph":
            ww.Graph.from_edges(*table.columns, directed=False).save(path)
        elif form == "Feather":
            feather.write_feather(table, path)
        elif form == "a folder of Parquet":
            dataset.write_dataset(
                table, path, format="parquet", max_rows_per_file=2**20, max_rows_per_group=2**20
            )
        elif form == "DIMACS":
            with path.open("wb") as file:
                file.write(f"p edge {2 ** size(scale, tiny=7)} {len(table)}\n".encode())
                ends = [column.to_numpy() + 1 for column in table]
                lines = pa.table([pa.repeat("e", len(table)), *ends], ["e", "u", "v"])
                csv.write_csv(
                    lines,
                    file,
                    csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none"),
                )
        elif form == "text":
            csv.write_csv(table, path, csv.WriteOptions(include_header=False, delimiter=" "))
        else:
            import pyarrow.compute as pc

            names = [pc.binary_replace_slice(ids.cast(pa.string()), 0, 0, "user ") for ids in table]
            weights = np.random.default_rng(0).random(len(table)).round(4)
            csv.write_csv(pa.table([*names, weights], ["source", "target", "weight"]), path)
        return path, n_edges

    yield edge_file
    shutil.rmtree(folder)


def reader(by, path):
    """A function that reads the file and returns the number of edges."""
    if by == "NetworKit":
        nk = pytest.importorskip("networkit")
        nk.setNumberOfThreads(cpu.n_threads())
        return lambda: nk.graphio.EdgeListReader(" ", 0).read(str(path)).numberOfEdges()
    if by == "NetworkX":
        import networkx as nx

        return lambda: nx.read_edgelist(path, nodetype=int).number_of_edges()
    return lambda: ww.read_graph(path, directed=False).n_edges


@pytest.mark.parametrize(
    ("scale", "form", "by", "target"),
    [
        (20, "text", "warpwood", None),
        (20, "text", "NetworKit", 5),
        (20, "Parquet", "warpwood", None),
        (20, "a folder of Parquet", "warpwood", None),
        (20, "Feather", "warpwood", None),
        (20, "DIMACS", "warpwood", None),
        (20, "a saved graph", "warpwood", None),
        (16, "text", "warpwood", None),
        (16, "text", "NetworkX", None),
        (16, "CSV with quoted names and weights", "warpwood", None),
    ],
)
def test_read_graph(measure, edge_file, scale, form, by, target):
    path, n_edges = edge_file(scale, form)

    def check(found):
        assert found == n_edges

    work = f"Read R-MAT {scale} from {form}"
    measure(
        work,
        by,
        reader(by, path),
        check=check,
        against="warpwood",
        target=target,
        slow=by != "warpwood",
    )
