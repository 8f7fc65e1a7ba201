"""Damaged and hostile files give a sound graph or an InputError, in bounded memory."""

import gzip
import io
import os
import subprocess
import sys
import zipfile

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse
from pyarrow import feather, parquet

import warpwood as ww
from tests.io.saving import PACKERS, saved


def written(write):
    content = io.BytesIO()
    write(content)
    return content.getvalue()


def write_stream(file):
    options = pa.ipc.IpcWriteOptions(compression="lz4")
    with pa.ipc.new_stream(file, TABLE.schema, options=options) as writer:
        writer.write_table(TABLE)


TABLE = pa.table({"source": ["a", "b"], "target": [1, 2], "weight": [0.5, 1.0]})
PATH = nx.Graph([("a", "b", {"weight": 0.5}), ("b", "c", {"weight": 2.0})])
# By name, which gives the extension.
SEEDS = {
    "csv": b'Title\nsource;target;weight\n"a b";c;1,5\nc;007;2\n# note\n;;\n',
    "snap": b"# Nodes: 3 Edges: 3\n# FromNodeId\tToNodeId\n1\t2\r\n2\t3\r\n3\t1\r\n",
    "konect": b"% bip posweighted\n% 2 2 2\n1 2  0.5\n2 1  1\n",
    "mtx": b"%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 0.5\n3 3 1\n",
    "dense": b"%%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n0\n2\n",
    "utf-16": "a,b\nb,é\n".encode("utf-16"),
    **{name: pack(b"1 2\n2 3\n") for name, pack in PACKERS.items()},
    "gzip": gzip.compress(b"1 2\n2 3\n", mtime=0),
    "parquet": written(lambda file: parquet.write_table(TABLE, file)),
    "feather": written(lambda file: feather.write_feather(TABLE, file)),
    "arrow stream": written(write_stream),
    "gephi": b"Source,Target,Type\na,b,Directed\nb,c,Undirected\n",
    "a.gr": b"c roads\np sp 3 3\na 1 2 7\nc\na 2 3 4\na 3 1 9\n",
    "a.col": b"p edge 3 2\ne 1 2\ne 2 3\n",
    "a.graph": b"4 2\n2\n% c\n1 3\n2\n\n",
    "a.metis": b"3 2 11 1\n5 2 9\n5 1 9 3 8\n5 2 8\n",
    "a.adjlist": b"# c\na b c\nb c # d\nc\n",
    "labelled.adjacency": b",a,b,c\na,0,1,0\nb,0,0,2.5\nc,1,,0\n",
    "plain.adjacency": b"0 1 0\n0 0 2\n1 0 0\n",
    "a.net": b"*Vertices 3\n1 a\n2 b\n*Arcs\n*Edges\n1 2 .5\n2 3\n",
    "a.gml": "\n".join(nx.generate_gml(PATH)).encode(),
    "a.graphml": "\n".join(nx.generate_graphml(PATH)).encode(),
    "a.npz": written(lambda file: scipy.sparse.save_npz(file, nx.to_scipy_sparse_array(PATH))),
}
SPLINTERS = [bytes([byte]) for byte in b'\n\r\t ,;"#%-.09e\0\xff\xc3'] + [b""] * 4


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", SEEDS)
def test_damage_never_gets_past_the_reader(tmp_path, seed):
    if seed == "utf-16":
        pytest.importorskip("chardet")
    random, n_refused = np.random.default_rng(0), 0
    assert ww.read_graph(saved(tmp_path, SEEDS[seed], seed)).n_edges >= 2
    for _ in range(120):
        content = bytearray(SEEDS[seed])
        for at in random.integers(len(content), size=random.integers(1, 4)):
            content[at : at + random.integers(3)] = SPLINTERS[random.integers(len(SPLINTERS))]
        try:
            graph = ww.read_graph(saved(tmp_path, bytes(content), seed))
        except ww.InputError:
            n_refused += 1
        else:
            graph.to_scipy().check_format(full_check=True)
    assert n_refused


@pytest.mark.parametrize("new_writer", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize("in_dictionary", [False, True])
def test_a_feather_bomb_is_refused(tmp_path, new_writer, in_dictionary):
    def write(n_bytes):
        names = pa.array(["a" * n_bytes])
        table = pa.table({"a": names.dictionary_encode() if in_dictionary else names, "b": ["b"]})
        options = pa.ipc.IpcWriteOptions(compression="zstd")
        with new_writer(tmp_path / "edges", table.schema, options=options) as writer:
            writer.write_table(table)
        return tmp_path / "edges"

    assert ww.read_graph(write(2**10)).n_edges == 1
    with pytest.raises(ww.InputError, match="bomb"):
        ww.read_graph(write(2**25))


READ_UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30, 2 * 2**30))
import warpwood as ww
for path in sys.argv[1:]:
    try:
        print(ww.read_graph(path))
    except ww.InputError as error:
        print(error)
"""


def _in_other_formats(bomb, ones):
    """Each file's content and extension, and what its refusal says."""

    def write_feather(file):
        options = pa.ipc.IpcWriteOptions(compression="zstd")
        with pa.ipc.new_file(file, ones.schema, options=options) as writer:
            for _ in range(100):
                writer.write_table(ones)

    def write_npz(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as members:
            members.writestr("data.npy", bytes(2**26))

    vast = scipy.sparse.coo_array((2_000_000_000, 2_000_000_000))
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    noise = np.random.default_rng(0).bytes(2**13).hex().encode()
    return [
        *(
            (bomb(b"1 2\n", PACKERS[name]), "", f"{name} bomb")
            for name in ("bzip2", "xz", "Zstandard")
        ),
        (written(write_feather), "", "bomb"),
        (written(write_npz), ".npz", "bomb"),
        (written(lambda file: scipy.sparse.save_npz(file, vast)), ".npz", "MB of memory"),
        (b"p sp 2000000000 1\na 1 2 1\n", "", "MB of memory"),
        (b"p edge 3 1000000000\ne 1 2\n", "", "MB of memory"),
        (b"2000000000 1\n2\n1\n", ".metis", "MB of memory"),
        (b"30000000 1\n2\n1\n", ".metis", "cut short"),
        (b"2 1\n" + b"2 " * 7_000_000, ".metis", "the file holds more"),
        (b"*Vertices 2000000000\n", "", "MB of memory"),
        (b"graph [\n" + b"a [\n" * 100_000, "", "cannot be read as GML"),
        (f'<!DOCTYPE g [<!ENTITY e0 "ha">{laughs}]><graphml>&e10;</graphml>', "", "as GraphML"),
        (PACKERS["Zstandard"](noise + b"\n" * 2**21) * 60, ".adjlist", "MB of memory"),
        (b"1 1 1\n" * 3_000_000, ".adjacency", "has no more rows"),
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
def test_bombs_and_lying_headers_are_refused_under_a_2_gb_cap(tmp_path):
    def bomb(unit, pack=gzip.compress):
        return pack(unit * (2**22 // len(unit))) * 2000

    banner = b"%%MatrixMarket matrix coordinate pattern general\n"
    endless = io.BytesIO()
    ones = pa.table(dict.fromkeys("ab", np.ones(2**20, np.int8)))
    cases = [
        *((bomb(unit), "gzip bomb") for unit in (b"1 2\n", b"\n", b"#\n", b"a", b"\0")),
        (banner + b"2000000000 2000000000 1\n1 2\n", "MB of memory"),
        (banner + b"3 3 1000000000\n1 2\n", "MB of memory"),
        (b"%%MatrixMarket matrix array real general\n900000 900000\n1\n", "MB of memory"),
        (b"a" * 20_000_000, "a line of over 16 MB"),
        (b"1," * 3_000_000, "more than 100,000 columns"),
        (b"\n" * 20_000_000, "no row in its first 100,000 lines"),
        (b'a,b\n"c,d\n' + b"e,f\n" * 6_000_000, "line 2: a cell opens with a quote"),
    ]
    with parquet.ParquetWriter(endless, ones.schema, write_statistics=False) as writer:
        for _ in range(110):
            writer.write_table(ones)
    cases += [(endless.getvalue(), "MB of memory"), (b"1 2\n" * 3_000_000, "2 nodes, 1 edge")]
    cases = [(content, "", message) for content, message in cases] + _in_other_formats(bomb, ones)
    paths = [saved(tmp_path, case[0], f"{index}{case[1]}") for index, case in enumerate(cases)]
    environment = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    finished = subprocess.run(
        [sys.executable, "-c", READ_UNDER_A_CAP, *paths],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert finished.returncode == 0, finished.stderr
    for line, (*_, message) in zip(finished.stdout.splitlines(), cases, strict=True):
        assert message in line
